"""A player that keeps to its tape, and stands in for the model once a fault has led off it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from agenarc._base.secrets import Secrets
from agenarc.tape.dialects.neutral import Prompt
from agenarc.tape.file.format import Tape
from agenarc.tape.ledger import Call
from agenarc.tape.player import Player
from agenarc.tape.understudy import Lines, Understudy
from agenarc.tape.wire import Request, Response, encode_reply

_Question = tuple[object, ...]


class Mishap(Protocol):
    """What goes wrong in a relief's playing."""

    has_fired: bool
    failed: Request | None
    """A tool's request that has failed, so that the tape's next words would be untrue."""

    def intervene(self, call: Call) -> Response | None: ...

    def mark(self, call: Call) -> None: ...


class Relief(Understudy):
    """After the mishap it refuses what providers refuse, and asks for no tool of its own accord.

    Only a question that was put before in the same turn gets tool calls again, as it would from a
    model, which cannot know that they were made.
    """

    def __init__(
        self,
        tape: Tape,
        path: Path,
        lines: Lines,
        values: Mapping[str, Any],
        secrets: Secrets,
        mishap: Mishap,
    ) -> None:
        super().__init__(tape, path, lines, values, secrets)
        self.has_stood_in = False
        self.refused = ""
        """Why providers would refuse the first request that they would."""
        self._mishap, self._intervene = mishap, mishap.intervene
        self._answered: dict[_Question, Call] = {}
        self._is_past_tape = False
        self._unplayed = []  # so an understudy has only each turn's last words to give

    @staticmethod
    def asked_again(calls: Iterable[Call]) -> Counter[int]:
        """Counts, by the turn that answered it, how often each question was put once more."""
        answered, again = dict[_Question, int](), Counter[int]()
        for call in calls:
            is_mishap = call.outcome == "played" and not call.turn
            if (prompt := call.prompt) and not is_mishap:
                if turn := answered.get(question := _question_of(prompt)):
                    again[turn] += 1
                elif call.turn and call.response.is_success:
                    answered[question] = call.turn
        return again

    def next_scene(self) -> None:
        super().next_scene()
        self._answered.clear()

    def leave_the_tape(self) -> None:
        """From now on gives only the words with which the present turn would have ended."""
        self._is_past_tape = self.has_stood_in = True

    def answer(self, request: Request) -> Response:
        is_after = self._mishap.has_fired or self._is_past_tape
        if is_after and not request.over_limit() and (call := self._stand_in(request)):
            self.has_stood_in = True
            self.calls.append(call)
            return call.response
        Player.answer(self, request)
        self._mishap.mark(call := self.calls[-1])
        if (prompt := request.prompt) and call.turn and call.response.is_success:
            self._hear(prompt)
            self._answered[_question_of(prompt)] = call
        return call.response

    def _stand_in(self, request: Request) -> Call | None:
        """Gives the answer, unless the tape's own will do."""
        offer, prompt = self.playback.cursor.find(request), request.prompt
        if prompt is None:
            is_read = offer or request.method == "GET"
            return None if is_read else self._from_the_tape(request)
        if request.is_of_harness:
            return None if offer and not self.has_stood_in else self._perform(request, prompt)
        is_recorded = bool(offer and offer.match)
        if not is_recorded and (reason := self.playback.cursor.request_fault(request)):
            self.refused = self.refused or reason
            return self.playback.cursor.reject(request, "refusal", reason).call
        if not self._is_past_tape:
            if not is_recorded and (earlier := self._answered.get(_question_of(prompt))):
                return self._again(request, earlier)
            if offer and offer.call.outcome == "played" and not self._mishap.failed:
                return None
        return self._perform(request, prompt)

    def _again(self, request: Request, earlier: Call) -> Call:
        if not (reply := earlier.reply):
            return replace(earlier, request=request, response=replace(earlier.response, hold=None))
        calls = (replace(c, id=c.id and f"{c.id}_{len(self.calls)}") for c in reply.calls)
        response = encode_reply(replace(reply, calls=tuple(calls)), request)
        return Call(request, response, "played", earlier.turn)


def _question_of(prompt: Prompt) -> _Question:
    """Leaves out the ids, and the instructions' digits, which may be the time."""
    said = (message for message in prompt.messages if message.role != "system")
    history = ((m.role, m.text, tuple((c.name, c.arguments) for c in m.calls)) for m in said)
    return prompt.tools, re.sub(r"\d", "", prompt.system), *history
