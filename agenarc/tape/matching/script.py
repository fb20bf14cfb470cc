"""Finds the scripted turn that a request gets, and makes its response."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from agenarc._base.secrets import Secrets
from agenarc._base.text import plural, shorten
from agenarc.tape.dialects.base import Dialect, Json, ProviderRequest
from agenarc.tape.dialects.lenient import arguments_text, mapping
from agenarc.tape.dialects.neutral import ErrorReport, Prompt, Reply, ToolCall, Usage
from agenarc.tape.dialects.registry import all_dialects
from agenarc.tape.dialects.stand_ins import estimate_tokens
from agenarc.tape.file.descriptions import quote
from agenarc.tape.file.format import Tape
from agenarc.tape.file.turns import ScriptedTurn, When
from agenarc.tape.wire import Request, Response, encode_error, encode_reply, json_response

_LONGEST_LIST = 300


class _Play(NamedTuple):
    """One playing of a turn. `serial` is unique to it, and goes into the ids."""

    turn: ScriptedTurn
    serial: str
    request: Request


class Script:
    """The scripted turns of one playing."""

    def __init__(self, tape: Tape, used_recorded: Container[int]) -> None:
        self._turns = tape.turns
        self._used_recorded = used_recorded
        self._open = {i: t for i, t in enumerate(tape.turns) if isinstance(t, ScriptedTurn)}
        self._plays = Counter[int]()
        self._first_owed = 0
        self._by_reply_id: dict[str, _Play] = {}

    def owed(self) -> dict[int, ScriptedTurn]:
        return {index: turn for index, turn in self._open.items() if turn.times != "any"}

    def fault(self, request: Request) -> str | None:
        """Says why the provider would refuse a model call, if it would."""
        dialect, prompt, asked = request.dialect, request.prompt, request.for_dialect
        assert dialect
        assert prompt
        if earlier := self._recalled(dialect, asked):
            held = dialect.recalled_history(earlier)
            prompt = replace(prompt, messages=(*held, *prompt.messages))
        return dialect.request_fault(asked) or dialect.history_fault(prompt)

    def aside(self, request: Request) -> Response | None:
        """Answers a request that needs no turn, such as for a token count or an earlier reply."""
        asked = ProviderRequest(request.url, mapping(request.json), request.headers)
        for dialect in all_dialects():
            earlier = self._recalled(dialect, asked) if request.method == "GET" else None
            if (body := earlier or dialect.answer_aside(request.method, asked)) is not None:
                return json_response(200, body)
        return None

    def due(self, request: Request) -> tuple[int, Response] | None:
        """Finds the first turn that is due and whose conditions hold, and makes its response."""
        assert request.prompt
        while self._first_owed < len(self._turns) and not self._is_owed(self._first_owed):
            self._first_owed += 1
        for index, turn in self._open.items():
            is_due = turn.when or index <= self._first_owed
            if is_due and not unmet_conditions(turn.when, request.prompt):
                play = _Play(turn, f"{index + 1}_{self._plays[index] + 1}", request)
                self._by_reply_id[f"tape_{play.serial}"] = play
                return index, replace(_perform(play), is_made_up=True)
        return None

    def impossible_call(self, index: int, request: Request) -> str | None:
        """Says which call of a turn no model could make in answer to the request, if any."""
        dialect, asked = request.dialect, request.for_dialect
        assert dialect
        names = [call.name for call in self._open[index].call or () if not call.unoffered]
        if not names:
            return None
        offered, chosen = dialect.callable_tools(asked), dialect.chosen_tools(asked)
        for name in names:
            if offered is not None and name not in offered:
                others = ", ".join(sorted(offered)) or "no tools"
                why = f"does not offer (it offers {shorten(others, _LONGEST_LIST)}). Offer it"
            elif chosen is not None and name not in chosen:
                why = "rules out by its choice of tools. Change that choice"
            else:
                continue
            return (
                f"turn {index + 1} calls the tool '{name}', which the request {why}, or give the "
                "call `unoffered: true` if the model is meant to make that mistake."
            )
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

    def _recalled(self, dialect: Dialect, request: ProviderRequest) -> Json | None:
        """Writes again the reply that a request names, if this script gave it whole."""
        play = self._by_reply_id.get(dialect.recalled_id(request) or "")
        if play is None or play.turn.error or play.turn.cut:
            return None
        return dialect.write_reply(_reply_of(play), play.request.for_dialect)

    def _is_owed(self, index: int) -> bool:
        if isinstance(turn := self._turns[index], ScriptedTurn):
            return index in self._open and self._open[index].times != "any"
        return index not in self._used_recorded and not turn.spare


def unmet_conditions(when: When | None, prompt: Prompt) -> list[tuple[str, str, str]]:
    """Lists each condition that fails: its key, the text it wants and the text that was sent."""
    unmet = []
    for key, wanted in vars(when).items() if when else ():
        if wanted is not None:
            sent = _result_texts(prompt) if key == "tool_result" else [getattr(prompt, key)]
            if not any(wanted in text for text in sent):
                unmet.append((key, wanted, "\n".join(sent)))
    return unmet


def _result_texts(prompt: Prompt) -> list[str]:
    if prompt.tool_results or not prompt.messages:
        return [message.text for message in prompt.tool_results]
    return [result.text for result in prompt.messages[-1].observations[-1:]]


def _perform(play: _Play) -> Response:
    turn, request = play.turn, play.request
    if isinstance(turn.error, str):
        return Response(None, breaks=turn.error)
    if turn.error is None:
        return encode_reply(_reply_of(play), request)
    error = ErrorReport(turn.error, turn.message or f"Scripted error {turn.error}.", turn.code)
    if turn.replies:
        return encode_reply(_reply_of(play), request, error)
    return encode_error(error.status, error.message, request, error.code)


def _reply_of(play: _Play) -> Reply:
    turn, serial, request = play
    assert request.dialect
    assert request.prompt
    wanted = max(request.dialect.choices_wanted(request.for_dialect), 1)
    choices = [_choice_of(turn, serial, number) for number in range(wanted)]
    thinking, refusal = turn.think or "", turn.refuse or ""
    if turn.usage:
        usage = Usage(**vars(turn.usage))
    else:
        written = [thinking, refusal] * wanted
        for chunks, calls in choices:
            written += (*chunks, *(call.arguments for call in calls))
        asked = [message.text for message in request.prompt.messages]
        usage = Usage(estimate_tokens(asked), estimate_tokens(written))
    finish = None if turn.cut else turn.finish or ("tool_calls" if turn.call else "stop")
    first, *others = (
        Reply(chunks, thinking, calls, usage, finish, f"tape_{serial}", refusal=refusal)
        for chunks, calls in choices
    )
    return replace(first, alternatives=tuple(others)) if others else first


def _choice_of(
    turn: ScriptedTurn, serial: str, choice: int
) -> tuple[tuple[str, ...], tuple[ToolCall, ...]]:
    """Gives the chunks and the calls of one of a turn's choices."""
    said = turn.choices[choice % len(turn.choices)] if turn.choices else turn.say
    stem = f"call_{serial}" + (f"_choice{choice + 1}" if choice else "")
    calls = tuple(
        ToolCall(call.id or f"{stem}_{number}", call.name, arguments_text(call.args))
        for number, call in enumerate(turn.call or [], 1)
    )
    return (said,) if isinstance(said, str) else tuple(said or ()), calls
