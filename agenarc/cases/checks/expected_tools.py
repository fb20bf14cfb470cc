"""One entry of a tool rule, and whether a call is the one that it means."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from agenarc._base.documents import StrictModel
from agenarc._base.text import plural
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.failure_rule import data_in
from agenarc.cases.matcher_mistakes import Matcher
from agenarc.cases.matchers import Inapplicable, describe, is_forbidden, show
from agenarc.cases.placeholders import Values, fill, fill_text
from agenarc.cases.places import meant_by
from agenarc.cases.trajectory import ToolUse
from agenarc.errors import RunFailed


class Times(StrictModel):
    """How often, with both ends included. Each is a whole number, or a placeholder for one."""

    min: int | str | None = None
    max: int | str | None = None

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        given = [bound for bound in (self.min, self.max) if bound is not None]
        if not all("{{" in bound if isinstance(bound, str) else bound >= 0 for bound in given):
            raise ValueError("expected a whole number from 0 up")
        if self.max is None and not self.min:
            raise ValueError("this allows any number of calls. Give a min above 0, or a max")
        if isinstance(self.min, int) and isinstance(self.max, int) and self.min > self.max:
            raise ValueError("min is above max")
        return self


Count = Annotated[
    Times,
    BeforeValidator(
        lambda n: n if isinstance(n, dict | Times) else {"min": n, "max": n}, int | str | Times
    ),
]


class ExpectedTool(StrictModel):
    """A tool call."""

    name: str
    args: Matcher = None
    result: Matcher = None
    failed: bool = False
    """Expect a call that the target reported as failed or denied."""
    answered: bool = True
    """With false, expect a call whose result never went to the model."""
    times: Count | None = None
    """How many such calls there are: a number, or `min` and `max`."""

    def bounds(self, values: Values) -> tuple[int, float]:
        """Gives the fewest and the most calls that it stands for."""
        if self.times is None:
            return 1, 1
        most = math.inf if self.times.max is None else _count(self.times.max, values)
        return _count(self.times.min or 0, values), most

    def is_in_state(self, use: ToolUse) -> bool:
        """Whether the call ended as this expects."""
        if use.state == "may have failed":  # only the case can settle it
            return self.answered and (self.failed or self.result is not None)
        states = ("failed", "denied") if self.failed else ("done", "waiting")
        return use.state in (states if self.answered else ("unanswered",))


_NAME_MEANS_TOOL = BeforeValidator(
    lambda tool: tool if isinstance(tool, dict) else {"name": tool}, str | ExpectedTool
)
ToolList = list[Annotated[ExpectedTool, _NAME_MEANS_TOOL]]


def _count(written: int | str, values: Values) -> int:
    filled = fill(written, values)
    count = json_or_none(filled) if isinstance(filled, str) else filled
    if type(count) is not int or count < 0:
        raise CannotCheck("times", f"{written} is {show(filled)}, and not a whole number.")
    return count


def refuse_misspelt(rule: str, name: str, use: ToolUse) -> None:
    """Raises `RunFailed` if the name was meant for this call, and so could never catch it."""
    if name not in use.offered and meant_by(name, [use.name]):
        raise RunFailed(f"{rule} names '{name}', which is no tool here. Did you mean '{use.name}'?")
    if name in (f"{use.name}_{ending}" for ending in ("call", "preview", "use_preview")):
        raise RunFailed(f"{rule} names '{name}', whose calls are named '{use.name}'. Use that.")


def may_be(tool: ExpectedTool, use: ToolUse, values: Values, rule: str) -> bool:
    """Whether the call was tried, and fits at the widest. It refuses a misspelt rule."""
    name = name_of(tool, values)
    refuse_misspelt(rule, name, use)
    if name != use.name or use.state == "denied":
        return False
    if isinstance(tool.args, dict) and isinstance(use.args, dict):
        given = {key for key, value in use.args.items() if value is not None}
        left_out = tool.args.keys() & (use.offered.get(name, frozenset()) - given)
        if any(tool.args[key] not in (None, {"equals": None}) for key in left_out):
            return False
    try:
        return all(is_forbidden(*pair, values) for pair in compared(tool, use))
    except Inapplicable as reason:
        raise CannotCheck(f"{rule} {described(tool, values)}", str(reason)) from None


def name_of(tool: ExpectedTool, values: Values) -> str:
    if not isinstance(name := fill(tool.name, values), str):
        raise RunFailed(f"A tool's name is text, but {tool.name} is {show(name)}.")
    return name


def compared(tool: ExpectedTool, use: ToolUse) -> Iterator[tuple[object, object]]:
    """Pairs each matcher of the expectation with the value that it is for."""
    if tool.args is not None:
        yield tool.args, use.args
    if (wanted := tool.result) is not None:
        data = data_in(result := use.shown_result())
        if data is not None and not _is_for_text(wanted):
            yield wanted, data
        else:  # an escape such as \u00e9 must not hide a word
            is_escaped = data is not None and "\\u" in result
            yield wanted, as_text(data) if is_escaped else result


def _is_for_text(matcher: Any) -> bool:
    """Whether a result's matcher is for the text that was sent, and not the data that it spells."""
    if not isinstance(matcher, dict):
        return isinstance(matcher, str)
    if not matcher.keys() <= {"contains", "matches", "not"}:
        return False
    operands = (part for one in matcher.values() for part in (one if type(one) is list else [one]))
    return all(map(_is_for_text, operands))


def described(tool: ExpectedTool, values: Values) -> str:
    args = "" if tool.args is None else f"({describe(tool.args, values)})"
    result = "" if tool.result is None else f" -> {describe(tool.result, values)}"
    return (
        fill_text(tool.name, values)
        + args
        + result
        + " [failed]" * tool.failed
        + _often(tool, values)
    )


def _often(tool: ExpectedTool, values: Values) -> str:
    if tool.times is None:
        return ""
    fewest, most = tool.bounds(values)
    if fewest == most or most == math.inf:
        return f" {'at least ' * (fewest != most)}{plural(fewest, 'time')}"
    return f" {f'{fewest} to' if fewest else 'at most'} {plural(int(most), 'time')}"
