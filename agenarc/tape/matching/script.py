"""Finds the scripted turn that a request gets, and makes its response."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from agenarc._base.lenient import arguments_text, mapping
from agenarc._base.secrets import Secrets
from agenarc._base.text import plural, shorten
from agenarc.tape.dialects.base import Dialect, Json, ProviderRequest
from agenarc.tape.dialects.neutral import ErrorReport, Prompt, Reply, ToolCall, Usage
from agenarc.tape.dialects.registry import all_dialects
from agenarc.tape.dialects.stand_ins import estimate_tokens, tokens_for
from agenarc.tape.file.descriptions import quote
from agenarc.tape.file.format import Tape
from agenarc.tape.file.turns import JUDGE_HEADER, USER_HEADER, ScriptedTurn, When
from agenarc.tape.matching.results import why_results_differ
from agenarc.tape.wire import Request, Response, encode_error, encode_reply, json_response

_LONGEST_LIST = 300
_CALLERS = {USER_HEADER: "user", JUDGE_HEADER: "judge"}


class _Play(NamedTuple):
    """One playing of a turn. `serial` is unique to it, and goes into the ids."""

    turn: ScriptedTurn
    serial: str
    request: Request


class Script:
    """The scripted turns of one playing."""

    def __init__(self, tape: Tape, used_recorded: Container[int], secrets: Secrets) -> None:
        self._turns, self._volatile, self._secrets = tape.turns, tape.volatile, secrets
        self._used_recorded = used_recorded
        self._open = {i: t for i, t in enumerate(tape.turns) if isinstance(t, ScriptedTurn)}
        self._plays = Counter[int]()
        callers = [None, *(turn.by for turn in self._open.values())]
        self._first_owed: dict[str | None, int] = dict.fromkeys(callers, 0)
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
        caller = self._caller_of(request)
        first = self._first_owed_to(caller)
        for index, turn in self._open.items():
            is_due = turn.by == caller and (turn.when or index <= first)
            if not is_due or unmet_conditions(turn.when, request.prompt):
                continue
            if not self._why_results_differ(turn, request.prompt):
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

    def explain_miss(self, request: Request) -> str:
        prompt, secrets, caller = request.prompt, self._secrets, self._caller_of(request)
        assert prompt
        waiting = [*self.owed().items(), *self._open.items()]
        if not (waiting := [(index, turn) for index, turn in waiting if turn.by == caller]):
            whose = f" for the {caller or 'agent'}" * (len(self._first_owed) > 1)
            size = plural(len(self._turns), "turn")
            return f"The tape has {size}, and none is left{whose}. Add one."
        index, turn = waiting[0]
        verb = "be" if turn.when and turn.when.whole else "contain"
        unmet = [
            f"wants {key} to {verb} {quote(wanted, secrets)}, but "
            + (f"it is {quote(sent, secrets)}" if sent else "the request has none")
            for key, wanted, sent in unmet_conditions(turn.when, prompt)
        ]
        why = "; ".join(unmet) or self._why_results_differ(turn, prompt)
        return f"Turn {index + 1} {why or f'waits for turn {self._first_owed_to(caller) + 1}'}."

    def _caller_of(self, request: Request) -> str | None:
        """Names who asks, if the tape has turns for that caller. Others get the unmarked turns."""
        named = (caller for header, caller in _CALLERS.items() if header in request.headers)
        return next((caller for caller in named if caller in self._first_owed), None)

    def _first_owed_to(self, caller: str | None) -> int:
        first = self._first_owed[caller]
        while first < len(self._turns) and not self._is_owed(first, caller):
            first = self._first_owed[caller] = first + 1
        return first

    def _why_results_differ(self, turn: ScriptedTurn, prompt: Prompt) -> str | None:
        if turn.results is None:
            return None
        return why_results_differ(turn.results, prompt, self._secrets, self._volatile)

    def _recalled(self, dialect: Dialect, request: ProviderRequest) -> Json | None:
        """Writes again the reply that a request names, if this script gave it whole."""
        play = self._by_reply_id.get(dialect.recalled_id(request) or "")
        if play is None or play.turn.error or play.turn.cut:
            return None
        return dialect.write_reply(_reply_of(play), play.request.for_dialect)

    def _is_owed(self, index: int, caller: str | None) -> bool:
        if isinstance(turn := self._turns[index], ScriptedTurn):
            return turn.by == caller and index in self._open and turn.times != "any"
        return caller is None and index not in self._used_recorded and not turn.spare


def unmet_conditions(when: When | None, prompt: Prompt) -> list[tuple[str, str, str]]:
    """Lists each condition that fails: its key, the text it wants and the text that was sent."""
    unmet = []
    is_whole = when and when.whole
    for key, wanted in vars(when).items() if when else ():
        if isinstance(wanted, str):
            sent = _result_texts(prompt) if key == "tool_result" else [getattr(prompt, key)]
            if not any(wanted.strip() == t.strip() if is_whole else wanted in t for t in sent):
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
        asked = sum(message.word_count for message in request.prompt.messages)
        usage = Usage(tokens_for(asked), estimate_tokens(written))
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
