"""A case's playing of its tape: with a fault in it, or taken back after a crash."""

from collections import Counter
from dataclasses import replace
from os import PathLike
from pathlib import Path

from agenarc.cases.run.jobs import Fault
from agenarc.tape import (
    Call,
    Player,
    Reply,
    Request,
    Response,
    Tape,
    encode_reply,
    json_response,
    write_error,
)

JUDGE_HEADER = "x-agenarc-judge"
MODEL_FAULTS = ("429", "500", "timeout", "cut", "bad-args")
FAULTY_CALL_ID = "call_malformed"




def first_half(text: str) -> str:
    return text[: len(text) // 2]


class FaultyPlayer(Player):
    """A fault fires once, in place of a turn, and leaves that turn unused."""

    def __init__(self, tape: Tape, path: Path, fault: Fault) -> None:
        super().__init__(replace(tape, digest=""), path)  # what a fault causes is not for `accept`
        self.fired = False
        self._fault = fault
        self._made: list[tuple[str, str | PathLike[str]]] = []
        # Hears each request first, to tell which turn it would get without using that turn up.
        self._scout = Player(tape, path)
        self._plays = Counter[int | None]()

    def made(self, kind: str, value: str | PathLike[str]) -> None:
        self._made.append((kind, value))
        self._scout.made(kind, value)
        super().made(kind, value)

    def respond(self, request: Request) -> Response:
        with self._lock:
            if not self.fired and self._fault.kind in MODEL_FAULTS:
                self._scout.respond(request)
                would = self._scout.calls[-1]
                self._plays[would.turn] += 1
                if would.reply and (would.turn, self._plays[would.turn]) == self._fault.at:
                    self.fired = True
                    self.calls.append(Call(request, self._failing(request, would.reply), "played"))
                    return self.calls[-1].response
            response = super().respond(request)
            assert isinstance(response, Response)
            return response

    def rewind(self, kept: int) -> None:
        """Gives back the turns of all but the first calls, whose answers a crash has lost."""
        with self._lock:
            requests = [call.request for call in self.calls[:kept]]
            Player.__init__(self, self.tape, self.path)
            for kind, value in self._made:
                super().made(kind, value)
            for request in requests:
                super().respond(request)

    def _failing(self, request: Request, reply: Reply) -> Response:
        kind = self._fault.kind
        if kind.isdigit():
            body = write_error(int(kind), "A fault of the sweep.")
            return json_response(int(kind), body, {"retry-after-ms": "1"})
        if kind == "timeout":
            return Response(None, breaks="timeout")
        first = reply.calls[:1]
        if kind == "bad-args":
            calls = tuple(replace(call, id=FAULTY_CALL_ID, arguments='{"') for call in first)
            return encode_reply(replace(reply, calls=calls), request)
        halved = (replace(c, arguments=first_half(c.arguments)) for c in first)
        cut = replace(reply, chunks=(first_half(reply.text),), calls=tuple(halved), finish=None)
        return encode_reply(cut, request)
