"""Checking one `expect` against what the target did."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agenarc._base.values import as_text
from agenarc.cases.checks.matchers import describe, literals_in, mismatch, show
from agenarc.cases.checks.rubric import judge
from agenarc.cases.checks.tools import trajectory_failures
from agenarc.cases.checks.trajectory import read_trajectory
from agenarc.cases.file.placeholders import Values, fill, fill_text
from agenarc.cases.file.schema import Expect
from agenarc.cases.sweep.faults import is_agents_model_call
from agenarc.cases.targets.base import Driver, Seen
from agenarc.errors import RunFailed, did_you_mean
from agenarc.reports import Failure
from agenarc.tape import Call, Player

# A malformed call and its answer rightly stay in the history, which the case cannot foresee.
_OF_THE_WHOLE_HISTORY = ("sent", "tokens", "path", "messages")
_NO_USAGE = (
    "A reply reports no token usage, so the budget cannot be checked. An OpenAI stream reports it "
    "with stream_options={'include_usage': True}."
)


def tokens_of(calls: list[Call]) -> int:
    return sum(call.reply.usage.input + call.reply.usage.output for call in calls if call.reply)


@dataclass
class Evidence:
    """What one step, or the whole case, has shown."""

    driver: Driver
    player: Player
    seen: Seen
    first_call: int
    asked: list[str]
    values: Values
    verdicts: list[str] = field(default_factory=list)
    """What the judge said."""

    def failures(self, expect: Expect) -> Iterator[Failure]:
        fault = self.driver.job.fault
        for key, matcher in expect.given().items():
            if fault and fault.kind == "bad-args" and key in _OF_THE_WHOLE_HISTORY:
                continue
            if key == "tools":
                uses = read_trajectory(self.player.calls, self.driver.tool_reports())
                own = [u for u in uses if max(u.asked_in, u.answered_in or 0) >= self.first_call]
                yield from trajectory_failures(matcher, own, self.values)
            elif key == "files":
                for name, content in matcher.items():
                    name = fill_text(name, self.values)
                    yield from self._compare(f"file {name}", content, self._file(name))
            elif key == "rubric":
                yield from self._judge(fill_text(matcher, self.values))
            else:
                self._check_names(key, matcher)
                yield from self._compare(key, matcher, self._value(key))

    def _check_names(self, key: str, matcher: Any) -> None:
        """Under `not`, a status or node that does not exist would always pass."""
        possible = self.driver.possible_values(key)
        for name in literals_in(fill(matcher, self.values)) if possible else ():
            if isinstance(name, str) and name not in possible:
                advice = did_you_mean(name, possible) or f" It can have: {', '.join(possible)}."
                raise RunFailed(f"{key} can never have '{name}'.{advice}")

    def _compare(self, label: str, matcher: Any, actual: Any) -> Iterator[Failure]:
        values = self.values
        if isinstance(actual, str):  # a row's number stands for the text that spells it
            values = {k: as_text(v) if isinstance(v, int | float) else v for k, v in values.items()}
        if found := mismatch(matcher, actual, values):
            yield Failure(f"{label} {describe(matcher, values)}", found)

    def _value(self, key: str) -> Any:
        calls = list(filter(is_agents_model_call, self.player.calls[self.first_call :]))
        if key == "calls":
            return len(calls)
        if key == "tokens":
            if any(call.reply and call.reply.finish and not tokens_of([call]) for call in calls):
                raise RunFailed(_NO_USAGE)
            return tokens_of(calls)
        if key == "sent":
            every = [_as_sent(call) for call in calls]
            return every[-1] | {"all": every} if calls else None
        if key in ("reply", "json", "http", "finish", "error"):
            return getattr(self.seen, key)
        return self.driver.read(key)

    def _file(self, name: str) -> str | None:
        for folder in (self.driver.workspace, self.driver.job.work):
            if (path := folder / name).is_file():
                return path.read_text("utf-8-sig", errors="replace")
        return None

    def _judge(self, rubric: str) -> Iterator[Failure]:
        meets, reason = judge(self.player, rubric, self.asked, as_text(self.seen.reply))
        self.verdicts.append(f"{'PASS' if meets else 'FAIL'}: {reason}")
        if not meets:
            expected = f"rubric (model-graded) {show(rubric)}"
            yield Failure(expected, show(self.seen.reply), f"The judge said: {reason}")


def _as_sent(call: Call) -> dict[str, Any]:
    """The request's own fields, with the ones that differ between dialects made alike."""
    assert call.prompt
    return {
        **call.body,
        "system": call.prompt.system,
        "user": call.prompt.user,
        "tools": list(call.prompt.tools),
        "messages": [{"role": message.role, "text": message.text} for message in call.messages],
        "body": call.body,
    }
