"""The player: answers each request from the tape, and keeps the ledger."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from agenarc.tape.format import TapeFile
from agenarc.tape.history import history_fault
from agenarc.tape.ledger import Call, Ledger, LedgerError, Outcome
from agenarc.tape.script import explain_unmet, perform, unmet_conditions
from agenarc.tape.wire import Request, Response, rejection
from agenarc.tape.wording import describe_request, describe_scripted, plural

if TYPE_CHECKING:
    from agenarc.tape.transport import TapeTransport


class Player:
    """One playing of a tape. Any thread may use it."""

    def __init__(self, tape: TapeFile, path: Path) -> None:
        self.tape = tape
        self.path = path
        self.calls: list[Call] = []
        self._plays = [0] * len(tape.turns)
        self._open = dict.fromkeys(range(len(tape.turns)))
        self._lock = threading.Lock()

    def transport(self) -> "TapeTransport":
        """An httpx2 transport, sync and async, to inject into a client."""
        from agenarc.tape.transport import TapeTransport

        return TapeTransport(self)

    def respond(self, request: Request) -> Response:
        with self._lock:
            call = self._answer(request)
            self.calls.append(call)
        return call.response

    @property
    def ledger(self) -> Ledger:
        with self._lock:
            unused = {i + 1: self._describe(i) for i in self._open if self._is_owed(i)}
            return Ledger(str(self.path), list(self.calls), unused)

    def verify(self) -> None:
        """Raises LedgerError unless every call was answered and every turn was used."""
        if not (ledger := self.ledger).clean:
            raise LedgerError(ledger)

    def _answer(self, request: Request) -> Call:
        if reason := request.over_limit():
            return self._reject(request, "refusal", f"{reason}.")
        if not (request.dialect and request.prompt):
            detail = f"{describe_request(request)} is not a model call, so no turn answers it."
            return self._reject(request, "miss", detail)
        if fault := history_fault(request.prompt, request.dialect.results_follow_calls):
            return self._reject(request, "refusal", fault)
        earlier_are_used = True
        for index in self._open:
            turn = self.tape.turns[index]
            if not unmet_conditions(turn.when, request.prompt) and (turn.when or earlier_are_used):
                self._plays[index] += 1
                if self._plays[index] == turn.times:
                    del self._open[index]
                response = perform(turn, f"{index + 1}_{self._plays[index]}", request)
                return Call(request, response, "played", index + 1)
            earlier_are_used = earlier_are_used and not self._is_owed(index)
        detail = f"no turn answers {describe_request(request)}. "
        if not self._open:
            detail += f"The tape has {plural(len(self._plays), 'turn')}, and none is left. Add one."
            return self._reject(request, "miss", detail)
        index = next(filter(self._is_owed, self._open), next(iter(self._open)))
        detail += f"Turn {index + 1} {explain_unmet(self.tape.turns[index].when, request.prompt)}."
        return self._reject(request, "miss", detail)

    def _reject(self, request: Request, outcome: Outcome, detail: str) -> Call:
        return Call(request, rejection(outcome, detail), outcome, None, detail)

    def _is_owed(self, index: int) -> bool:
        return self.tape.turns[index].times != "any"

    def _describe(self, index: int) -> str:
        return " -> ".join(describe_scripted(self.tape.turns[index]))
