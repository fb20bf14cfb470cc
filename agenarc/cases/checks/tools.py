"""The check `tools`: rules for which tools the agent called."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, Self

from pydantic import Field, model_validator

from agenarc._base.rest.watch import Stake
from agenarc.cases.blind_spots import CannotCheck, named_in_text
from agenarc.cases.checks import Check, Context
from agenarc.cases.checks.expected_tools import (
    Count,
    ExpectedTool,
    ToolList,
    compared,
    described,
    may_be,
    name_of,
)
from agenarc.cases.matchers import HiddenValue, mismatch
from agenarc.cases.pairing import one_each
from agenarc.cases.placeholders import Values
from agenarc.cases.trajectory import ToolUse
from agenarc.errors import RunFailed
from agenarc.reports import Failure
from agenarc.tape import CARRY_THE_REPLY

_DISCOUNTED = (
    "A call that failed, was denied or was never answered meets an expectation only with "
    "failed: true or answered: false."
)
_DOUBTED = (
    "A result like this may tell of the tool's own failure, or of something that it looked up. "
    "Say which: give the call its result or failed: true, or give the case fails_when."
)
_TRIES_COUNT = (
    "Each call that was tried counts here, whether it worked or not, unless it was denied."
)


class Tools(Check):
    """Which tools were called. Each entry is a name, or a mapping with `name`, `args` and `result`.

    `Tools(never=["refund"]).verify(player)` checks a player's calls in a test of your own.
    """

    needs, stake = frozenset({"calls"}), Stake.CALLS

    exact: ToolList | None = None
    in_order: ToolList | None = Field(default=None, min_length=1)
    any_order: ToolList | None = Field(default=None, min_length=1)
    never: ToolList | None = Field(default=None, min_length=1)
    only: ToolList | None = Field(default=None, min_length=1)
    times: dict[str, Count] | None = Field(default=None, min_length=1)
    """How often each of these tools was called: a number, or `min` and `max`."""

    @model_validator(mode="before")
    @classmethod
    def _list_means_exact(cls, written: Any) -> Any:
        return {"exact": written} if isinstance(written, list) else written

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        rules = handler.resolve_ref_schema(handler(schema))
        return {"anyOf": [rules["properties"]["exact"]["anyOf"][0], dict(rules)]}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if all(value is None for value in vars(self).values()):
            raise ValueError("this expects nothing. For no tool calls, write tools: []")
        if any(tool.times for tool in self.never or ()):
            raise ValueError("never takes no times. Write that entry under any_order, with a max")
        return self

    def wanted(self, context: Context) -> list[str]:
        """Names the tools that must be called."""
        tools = [t for rule, listed in self._rules() for t in listed if _is_demanded(rule, t)]
        return [name_of(tool, context.values) for tool in tools if tool.bounds(context.values)[0]]

    def failures(self, context: Context) -> Iterator[Failure]:
        uses, values = context.tools, context.values
        if context.target is None and not context.calls:
            problem = "the player saw no model call. For that, use calls=0."
            raise RunFailed(f"cannot check tools: {problem}")
        context.tools_counted += map(str, uses)
        for rule, expected in self._rules():
            is_exceeded = _is_exceeded(rule, expected, uses, values)
            if not is_exceeded and _holds(rule, expected, uses, values):
                _doubt_calls_in_text(rule, expected, context)
                continue
            odd = set() if rule == "never" else {u.state for u in uses} - {"done", "waiting"}
            cause = _DOUBTED if "may have failed" in odd else _DISCOUNTED if odd else ""
            cause = cause and (_TRIES_COUNT if is_exceeded or rule == "only" else cause)
            listed = ", ".join(described(tool, values) for tool in expected)
            made = ", ".join(map(str, uses))
            yield Failure(f"tools, {rule.replace('_', ' ')}: [{listed}]", f"[{made}]", cause)

    def _rules(self) -> Iterator[tuple[str, list[ExpectedTool]]]:
        for rule, written in vars(self).items():
            if isinstance(written, dict):
                yield rule, [ExpectedTool(name=name, times=n) for name, n in written.items()]
            elif written is not None:
                yield rule, written


def _is_demanded(rule: str, tool: ExpectedTool) -> bool:
    return rule not in ("never", "only") or tool.times is not None


def _limit(rule: str, tool: ExpectedTool, values: Values) -> float:
    """Gives the most such calls that there may be in all. Under `exact`, `times` is for a run."""
    if rule == "never":
        return 0
    return tool.bounds(values)[1] if tool.times and rule != "exact" else math.inf


def _is_exceeded(rule: str, tools: list[ExpectedTool], uses: list[ToolUse], values: Values) -> bool:
    def counts(tool: ExpectedTool, use: ToolUse) -> bool:
        if rule == "never":
            return may_be(tool, use, values, rule)
        has_other_end = (tool.failed or not tool.answered) and not tool.is_in_state(use)
        return not has_other_end and may_be(tool, use, values, "times")

    limits = ((tool, _limit(rule, tool, values)) for tool in tools)
    return any(
        next(islice(filter(partial(counts, tool), uses), int(min(limit, len(uses))), None), None)
        for tool, limit in limits
        if limit < math.inf
    )


def _doubt_calls_in_text(rule: str, tools: list[ExpectedTool], context: Context) -> None:
    """Refuses a rule that sets a limit, if the agent's tools may be called unseen."""
    for tool in tools:
        if rule == "only" or _limit(rule, tool, context.values) < math.inf:
            for reason in named_in_text(name := name_of(tool, context.values), context.calls):
                raise CannotCheck(f"{rule} {name}", reason)


def _holds(rule: str, expected: list[ExpectedTool], uses: list[ToolUse], values: Values) -> bool:
    """Whether the rule holds, whatever the values that the tape hides."""
    doubts = list[HiddenValue]()

    def matches(matcher: object, actual: object, in_doubt: bool) -> bool:
        try:
            return not mismatch(matcher, actual, values)
        except HiddenValue as reason:
            doubts.append(reason)
            return in_doubt

    holds = _holds_by(partial(matches, in_doubt=False), rule, expected, uses, values)
    if doubts and holds != _holds_by(partial(matches, in_doubt=True), rule, expected, uses, values):
        raise CannotCheck("tools", str(doubts[0]))
    return holds


def _holds_by(
    matches: Callable[[object, object], bool],
    rule: str,
    expected: list[ExpectedTool],
    uses: list[ToolUse],
    values: Values,
) -> bool:
    names = {name_of(tool, values) for tool in expected}

    def is_meant(tool: ExpectedTool, use: ToolUse) -> bool:
        has_name = name_of(tool, values) == use.name
        return has_name and all(matches(*pair) for pair in compared(tool, use))

    def fits(tool: ExpectedTool, use: ToolUse) -> bool:
        return tool.is_in_state(use) and is_meant(tool, use)

    def has_run(use: ToolUse) -> bool:
        is_reply = use.state == "unanswered" and use.name.startswith(CARRY_THE_REPLY)
        return use.state != "denied" and not is_reply

    def is_excused(use: ToolUse) -> bool:
        return not has_run(use) or (use.state == "failed" and use.name in names)

    tried = filter(has_run, uses) if rule == "only" else ()
    if not all(any(is_meant(tool, use) for tool in expected) for use in tried):
        return False
    demanded = [tool for tool in expected if _is_demanded(rule, tool)]
    counted = [use for use in uses if not is_excused(use) or any(fits(t, use) for t in demanded)]
    if rule == "exact":
        return _are_runs_of(expected, counted, fits, values)
    owed = [t for t in demanded for _ in range(min(t.bounds(values)[0], len(counted) + 1))]
    if rule == "in_order":
        remaining = iter(counted)
        return all(any(fits(tool, use) for use in remaining) for tool in owed)
    options = {id(t): [i for i, use in enumerate(counted) if fits(t, use)] for t in demanded}
    return one_each([options[id(tool)] for tool in owed]) is not None


def _are_runs_of(
    expected: list[ExpectedTool],
    uses: list[ToolUse],
    fits: Callable[[ExpectedTool, ToolUse], bool],
    values: Values,
) -> bool:
    """Whether the calls are just the expected ones in their order, each as often as it says."""
    if not any(tool.times for tool in expected) and len(expected) != len(uses):
        return False
    starts = {0}
    for tool in expected:
        (fewest, most), ends = tool.bounds(values), set[int]()
        for start in starts:
            end = start
            while end < min(len(uses), start + most) and fits(tool, uses[end]):
                end += 1
            ends.update(range(start + fewest, end + 1))
        starts = ends
    return len(uses) in starts
