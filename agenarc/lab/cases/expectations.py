"""Checking one `expect` against what the target did."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agenarc.errors import RunFailed
from agenarc.lab.cases.judge import judge
from agenarc.lab.cases.matchers import describe, mismatch, show
from agenarc.lab.cases.placeholders import Values, as_text, fill_text
from agenarc.lab.cases.playing import is_agents_model_call
from agenarc.lab.cases.schema import Expect
from agenarc.lab.cases.targets.base import Driver, Seen
from agenarc.lab.cases.trajectory import read_trajectory, trajectory_failures
from agenarc.lab.results import Failure
from agenarc.tape import Call, Player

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
        for key, matcher in expect.given().items():
            if key == "tools":
                uses = read_trajectory(self.player.calls, self.driver.tool_states())
                own = [u for u in uses if max(u.asked_in, u.answered_in or 0) >= self.first_call]
                yield from trajectory_failures(matcher, own, self.values)
            elif key == "files":
                for name, content in matcher.items():
                    name = fill_text(name, self.values)
                    yield from self._compare(f"file {name}", content, self._file(name))
            elif key == "rubric":
                yield from self._judge(fill_text(matcher, self.values))
            else:
                yield from self._compare(key, matcher, self._value(key))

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
            return _as_sent(calls[-1]) if calls else None
        if key in ("reply", "json", "http", "finish", "error"):
            return getattr(self.seen, key)
        return self.driver.read(key)

    def _file(self, name: str) -> str | None:
        path = self.driver.workspace / name
        return path.read_text("utf-8-sig", errors="replace") if path.is_file() else None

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
