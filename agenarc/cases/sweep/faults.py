"""The faults of a sweep, and what brings one about."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from agenarc.cases.trajectory import MALFORMED_CALL_ID
from agenarc.tape import Call, Reply, Request, Response, encode_error, encode_reply

MODEL_FAULTS = ("429", "500", "timeout", "cut", "bad-args")
CRASHES = ("crash-before", "crash-after")


class Fault(NamedTuple):
    """A kind of fault, and where it fires: at a turn or checkpoint, and which of its playings."""

    kind: str
    at: tuple[int, int]


class Saboteur:
    """Fires one fault, once. A model fault takes the place of a turn, and leaves it unused."""

    def __init__(self, fault: Fault | None) -> None:
        self.has_fired = False
        self._fault = fault
        self._plays = Counter[int | None]()

    def intervene(self, call: Call) -> Response | None:
        fault = self._fault
        if self.has_fired or fault is None or fault.kind not in MODEL_FAULTS:
            return None
        self._plays[call.turn] += 1
        if call.reply is None or (call.turn, self._plays[call.turn]) != fault.at:
            return None
        self.has_fired = True
        return _failing(fault.kind, call.request, call.reply)

    def crashes_at(self, kind: str, checkpoint: int) -> bool:
        is_due = self._fault == (kind, (checkpoint, 1))
        self.has_fired |= is_due
        return is_due


def first_half(text: str) -> str:
    return text[: len(text) // 2]


def _failing(kind: str, request: Request, reply: Reply) -> Response:
    if kind.isdigit():
        return encode_error(int(kind), "A fault of the sweep.", request)
    if kind == "timeout":
        return Response(None, breaks="timeout")
    first = reply.calls[:1]
    if kind == "bad-args":
        calls = tuple(replace(call, id=MALFORMED_CALL_ID, arguments='{"') for call in first)
        return encode_reply(replace(reply, calls=calls), request)
    halved = (replace(call, arguments=first_half(call.arguments)) for call in first)
    cut = replace(reply, chunks=(first_half(reply.text),), calls=tuple(halved), finish=None)
    return encode_reply(cut, request)
