"""Finds the scripted turn that a request gets, and makes its response."""

from collections import Counter
from collections.abc import Container

from agenarc._base.secrets import Secrets
from agenarc._base.text import plural
from agenarc.tape.dialects.lenient import arguments_text
from agenarc.tape.dialects.neutral import Prompt, Reply, ToolCall, Usage
from agenarc.tape.file.descriptions import quote
from agenarc.tape.file.format import Tape
from agenarc.tape.file.turns import ScriptedTurn, When
from agenarc.tape.wire import Request, Response, encode_error, encode_reply


class Script:
    """The scripted turns of one playing."""

    def __init__(self, tape: Tape, used_recorded: Container[int]) -> None:
        self._turns = tape.turns
        self._used_recorded = used_recorded
        self._open = {i: t for i, t in enumerate(tape.turns) if isinstance(t, ScriptedTurn)}
        self._plays = Counter[int]()
        self._first_owed = 0

    def owed(self) -> dict[int, ScriptedTurn]:
        return {index: turn for index, turn in self._open.items() if turn.times != "any"}

    def due(self, request: Request) -> tuple[int, Response] | None:
        """Finds the first turn that is due and whose conditions hold, and makes its response."""
        assert request.prompt
        while self._first_owed < len(self._turns) and not self._is_owed(self._first_owed):
            self._first_owed += 1
        for index, turn in self._open.items():
            is_due = turn.when or index <= self._first_owed
            if is_due and not unmet_conditions(turn.when, request.prompt):
                return index, perform(turn, f"{index + 1}_{self._plays[index] + 1}", request)
        return None

    def take(self, index: int) -> None:
        self._plays[index] += 1
        if self._plays[index] == self._open[index].times:
            del self._open[index]

    def explain_miss(self, prompt: Prompt, secrets: Secrets) -> str:
        waiting = self.owed() or self._open
        if not waiting:
            return f"The tape has {plural(len(self._turns), 'turn')}, and none is left. Add one."
        index, turn = next(iter(waiting.items()))
        unmet = [
            f"wants {key} to contain {quote(wanted, secrets)}, but "
            + (f"it is {quote(sent, secrets)}" if sent else "the request has none")
            for key, wanted, sent in unmet_conditions(turn.when, prompt)
        ]
        return f"Turn {index + 1} {'; '.join(unmet) or f'waits for turn {self._first_owed + 1}'}."

    def _is_owed(self, index: int) -> bool:
        if isinstance(self._turns[index], ScriptedTurn):
            return index in self._open and self._open[index].times != "any"
        return index not in self._used_recorded


def unmet_conditions(when: When | None, prompt: Prompt) -> list[tuple[str, str, str]]:
    """Lists each condition that fails: its key, the text it wants and the text that was sent."""
    unmet = []
    for key, wanted in vars(when).items() if when else ():
        if wanted is not None:
            is_result = key == "tool_result"
            sent = [m.text for m in prompt.tool_results] if is_result else [getattr(prompt, key)]
            if not any(wanted in text for text in sent):
                unmet.append((key, wanted, "\n".join(sent)))
    return unmet


def perform(turn: ScriptedTurn, serial: str, request: Request) -> Response:
    """Makes a turn's response. `serial` is unique to this play of it, and goes into the ids."""
    if isinstance(turn.error, int):
        return encode_error(turn.error, turn.message or f"Scripted error {turn.error}.", request)
    if turn.error:
        return Response(None, breaks=turn.error)
    assert request.prompt
    chunks = [turn.say] if isinstance(turn.say, str) else turn.say or []
    calls = tuple(
        ToolCall(call.id or f"call_{serial}_{number}", call.name, arguments_text(call.args))
        for number, call in enumerate(turn.call or [], 1)
    )
    written = [*chunks, turn.think or "", *(call.arguments for call in calls)]
    asked = [message.text for message in request.prompt.messages]
    usage = turn.usage or Usage(_tokens(asked), _tokens(written))
    reply = Reply(
        chunks=tuple(chunks),
        thinking=turn.think or "",
        calls=calls,
        usage=Usage(usage.input, usage.output),
        finish=None if turn.cut else turn.finish or ("tool_calls" if calls else "stop"),
        id=f"tape_{serial}",
    )
    return encode_reply(reply, request)


def _tokens(texts: list[str]) -> int:
    """Counts words, not bytes, so that a folder's name or an id in a prompt changes nothing."""
    return max(1, sum(len(text.split()) for text in texts) * 4 // 3)
