"""Fires a cell's fault, in the process that plays the tape."""

from collections import Counter
from dataclasses import replace

from agenarc.cases.sweep.faults import FAILING, OF_A_TOOL, Fault
from agenarc.cases.trajectory import MALFORMED_CALL_ID
from agenarc.tape import (
    TOOL_METHOD,
    Call,
    Reply,
    Request,
    Response,
    encode_error,
    encode_reply,
    raising,
)

MARK = "x-agenarc-fault"
"""On a response, tells the agent's own process that the fault is to strike there."""
_WHY = "A fault of the sweep."


class Saboteur:
    """Fires one fault, once. A failure takes the place of a turn, and leaves it unused."""

    def __init__(self, fault: Fault | None) -> None:
        self.has_fired = False
        self.failed: Request | None = None
        """The tool's request that was made to fail, until it has been sent again."""
        self._fault = fault
        self._plays = Counter[int | None]()

    def intervene(self, call: Call) -> Response | None:
        """Gives the failure that takes this call's place, if one is due."""
        fault = self._fault
        if fault is None or fault.kind not in FAILING:
            return None
        if self.failed and call.outcome == "played" and call.turn == fault.at[0]:
            self.failed = None
        if not self._is_due(call):
            return None
        if fault.kind in OF_A_TOOL:
            self.has_fired, self.failed = True, call.request
            return _failing_tool(fault.kind, call.request)
        self.has_fired = call.reply is not None
        return _failing(fault.kind, call.request, call.reply) if call.reply else None

    def mark(self, call: Call) -> None:
        """Marks the answer at which the agent is to be stopped, or its tools to be held."""
        fault = self._fault
        if fault and fault.kind not in FAILING and self._is_due(call):
            self.has_fired = True
            headers = {**call.response.headers, MARK: fault.kind}
            call.response = replace(call.response, headers=headers)

    def crashes_at(self, kind: str, checkpoint: int) -> bool:
        is_due = self._fault == Fault(kind, (checkpoint, 1))
        self.has_fired |= is_due
        return is_due

    def _is_due(self, call: Call) -> bool:
        assert self._fault
        self._plays[call.turn] += 1
        return not self.has_fired and (call.turn, self._plays[call.turn]) == self._fault.at


def first_half(text: str) -> str:
    return text[: len(text) // 2]


def _failing(kind: str, request: Request, reply: Reply) -> Response:
    if kind.isdigit():
        error = encode_error(int(kind), _WHY, request)
        # For the clients that do not know `retry-after-ms`, and those that count on this header.
        return replace(error, headers={**error.headers, "retry-after": "0"})
    if kind == "timeout":
        return Response(None, breaks="timeout")
    first = reply.calls[:1]
    if kind == "bad-args":
        calls = tuple(replace(call, id=MALFORMED_CALL_ID, arguments='{"') for call in first)
        return encode_reply(replace(reply, calls=calls), request)
    halved = (replace(call, arguments=first_half(call.arguments)) for call in first)
    cut = replace(reply, chunks=(first_half(reply.text),), calls=tuple(halved), finish=None)
    return encode_reply(cut, request)


def _failing_tool(kind: str, request: Request) -> Response:
    times_out = kind == "tool-timeout"
    if request.method == TOOL_METHOD:
        return raising(TimeoutError(_WHY) if times_out else ConnectionRefusedError(_WHY))
    return Response(None, breaks="timeout") if times_out else encode_error(503, _WHY, request)
