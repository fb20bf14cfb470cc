"""Notes, inside a worker, what an audit needs to know of one attempt."""

import json
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from agenarc._base.lenient import objects
from agenarc._base.trees import leaves, parts_of
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.attempt import Attempt
from agenarc.cases.audit.traces import traces_of
from agenarc.cases.auditions import Audition, Deed, Findings
from agenarc.cases.blind_spots import is_unread_model_call
from agenarc.cases.checks import Check, Context, read_check
from agenarc.cases.checks.tools import Tools
from agenarc.cases.trajectory import agents_calls, is_agents_model_call
from agenarc.errors import AgenArcError
from agenarc.tape import CARRY_THE_REPLY, Lines, Player, Understudy

_LEAST_WAIT, _WAIT_FACTOR = 2.0, 5


class Notebook:
    """Follows a plain replay, to learn its lines, or an audition, to see what catches it."""

    def __init__(self, player: Player, audition: Audition | None, databases: list[str]) -> None:
        self._player, self._audition, self._databases = player, audition, databases
        self._understudy = player if isinstance(player, Understudy) else None
        self._found, self._scenes, self._unanswered = Findings(), list[int](), 0

    def next_scene(self, step: int) -> None:
        self._scenes.append(len(self._player.calls))
        self._found.scene_steps.append(step)
        if self._understudy:
            self._understudy.next_scene()

    def aside(self) -> AbstractContextManager[None]:
        """Marks a block in which a check runs."""
        return self._understudy.aside() if self._understudy else nullcontext()

    def patience(self, step: int) -> float | None:
        """Gives how long an audition waits for an `until`, which under a mutant may never hold."""
        if self._audition is None:
            return None
        return _LEAST_WAIT + _WAIT_FACTOR * self._audition.waits.get(step, 0)

    def note_wait(self, step: int, seconds: float) -> None:
        self._found.waits[step] = seconds

    def note_verdict(self, name: str, check: Check, outcome: str) -> None:
        """Notes whether an expectation has caught the mutant. `outcome` is as `Checked` has it."""
        if not (understudy := self._understudy):
            return
        unanswered, self._unanswered = self._unanswered, understudy.unanswered
        if understudy.unanswered > unanswered:
            self._found.unasked.append(name)
        elif outcome == "cannot check":
            self._found.discounted.append(f"{name} could not be checked")
        elif outcome == "failed" and (why := self._why_unfair(check)):
            self._found.discounted.append(f"{name} failed, but {why}")
        elif outcome == "failed":
            self._found.caught_by.append(name)

    def note_step(self, step: int, context: Context) -> None:
        result, target = context.result, context.target
        assert target
        if context.action in ("confirm", "resume", "result"):
            self._found.resumptions[step] = context.first_call
        has_reply = result.reply is not None and not target.why_not("reply", context.action)
        key, said = ("reply", result.reply) if has_reply else ("json", result.json)
        if said is not None and not target.why_not(key, context.action):
            self._found.replies[step] = self._player.without_secrets(as_text(said))
            self._found.reply_keys[step] = key
        self._try_remedies(step, context)

    def note_end(self, context: Context) -> None:
        self._try_remedies(None, context)
        self._found.traces = traces_of(context, self._databases)
        if self._found.caught_by:
            return
        with suppress(AgenArcError):  # then no rule for tools could be suggested
            clean = self._player.secrets.data
            self._found.deeds = [Deed(u.name, clean(u.args), u.state) for u in context.tools]

    def close(self, attempt: Attempt, values: dict[str, Any]) -> Findings:
        found = self._found
        if self._understudy:
            found.fresh = self._understudy.fresh
            self._note_stop(attempt)
            return found
        found.lines = Lines.of(self._player, self._scenes, values)
        if any(map(is_unread_model_call, agents_calls(self._player.calls))):
            found.why_unseen = "its model answers in a protocol that no dialect reads."
        for call in filter(is_agents_model_call, self._player.calls):
            assert call.request.dialect
            history = call.request.dialect.history_key
            settings = {key: value for key, value in call.body.items() if key != history}
            if not found.offered >= call.offered_tools.keys() or not call.offered_tools:
                found.choices |= _choices_in(settings)
                found.may_call_in_parallel &= not _forbids_parallel_calls(settings)
            found.offered |= {n for n in call.offered_tools if not n.startswith(CARRY_THE_REPLY)}
            made = (*call.reply.calls, *call.reply.hosted) if call.reply else ()
            found.called |= {one.name for one in made}
            data = [json_or_none(call.reply.text) if call.reply else None, *(c.args for c in made)]
            for steps, value in leaves(data):
                found.secret_keys |= {key for key in map(str, steps) if self._is_secret(key)}
                if self._is_secret(text := json.dumps(value)):
                    found.choices[text] = "other"
        return found

    def _is_secret(self, text: str) -> bool:
        return self._player.without_secrets(text) != text

    def _note_stop(self, attempt: Attempt) -> None:
        """Counts a step that failed, which the case expects not to even if it does not say so."""
        for failure in attempt.failures:
            name = failure.expectation or failure.expected
            if name.startswith("step ") and name.endswith((": success", ": capture")):
                if why := self._why_unfair(None):
                    self._found.discounted.append(f"{name} failed, but {why}")
                else:
                    self._found.caught_by.append(name)

    def _why_unfair(self, check: Check | None) -> str:
        understudy = self._understudy
        assert understudy
        assert self._audition
        if understudy.ledger.faults:
            return "only after the agent had sent what the tape has nothing for"
        # Made-up words cannot explain a wrong set of calls, unless they took the place of some.
        if understudy.has_improvised and (understudy.owes_calls or not isinstance(check, Tools)):
            return "only after the agent had asked the model what the tape has nothing for"
        if check and check.subject == "budget":
            cues = sum(cue.speaker == "agent" for cue in self._audition.lines.cues)
            calls = sum(map(is_agents_model_call, understudy.calls))
            # Of a mutant, only the number of calls is known. Its tokens and time are made up.
            if check.reads_whole_history or self._audition.has_extra_call or calls > cues:
                return "a budget that the mutant's own calls break says nothing of the case"
        return ""

    def _try_remedies(self, step: int | None, context: Context) -> None:
        for place, remedy in enumerate(self._audition.remedies if self._audition else ()):
            if remedy.step == step and not self._found.caught_by:
                with suppress(AgenArcError, ValueError):
                    check = read_check(remedy.key, remedy.written)
                    holds = not any(check.failures(context))
                    if holds or not self._why_unfair(check):
                        self._found.remedy_holds[place] = holds


def _choices_in(settings: Any) -> dict[str, Any]:
    return {
        json.dumps(member): members[(at + 1) % len(members)]
        for holder in objects(list(parts_of(settings)))
        if isinstance(members := holder.get("enum"), list) and len(members) > 1
        for at, member in enumerate(members)
    }


def _forbids_parallel_calls(settings: dict[str, Any]) -> bool:
    choice = settings.get("tool_choice")
    is_off = isinstance(choice, dict) and bool(choice.get("disable_parallel_tool_use"))
    return is_off or settings.get("parallel_tool_calls") is False or "functions" in settings
