"""The check `tools`: rules for which tools the agent called."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from agenarc._base.documents import StrictModel
from agenarc._base.values import as_text
from agenarc.cases.blind_spots import CannotCheck, named_in_text
from agenarc.cases.checks import Check, Context
from agenarc.cases.failure_rule import data_in
from agenarc.cases.matcher_mistakes import Matcher
from agenarc.cases.matchers import HiddenValue, Inapplicable, describe, is_forbidden, mismatch, show
from agenarc.cases.placeholders import Values, fill, fill_text
from agenarc.cases.places import meant_by
from agenarc.cases.trajectory import CARRY_THE_REPLY, ToolUse
from agenarc.errors import RunFailed
from agenarc.reports import Failure

_DISCOUNTED = (
    "A call that failed, was denied or was never answered meets an expectation only with "
    "failed: true or answered: false."
)
_DOUBTED = (
    "A result like this may tell of the tool's own failure, or of something that it looked up. "
    "Say which: give the call its result or failed: true, or give the case fails_when."
)


class ExpectedTool(StrictModel):
    """A tool call."""

    name: str
    args: Matcher = None
    result: Matcher = None
    failed: bool = False
    """Expect a call that the target reported as failed or denied."""
    answered: bool = True
    """With false, expect a call whose result never went to the model."""


_NAME_MEANS_TOOL = BeforeValidator(
    lambda tool: tool if isinstance(tool, dict) else {"name": tool}, str | ExpectedTool
)
ToolList = list[Annotated[ExpectedTool, _NAME_MEANS_TOOL]]


class Tools(Check):
    """Which tools were called. Each entry is a name, or a mapping with `name`, `args` and `result`.

    `Tools(never=["refund"]).verify(player)` checks a player's calls in a test of your own.
    """

    needs = frozenset({"calls"})

    exact: ToolList | None = None
    in_order: ToolList | None = Field(default=None, min_length=1)
    any_order: ToolList | None = Field(default=None, min_length=1)
    never: ToolList | None = Field(default=None, min_length=1)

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
        return self

    def wanted(self, context: Context) -> list[str]:
        """Names the tools that must be called."""
        tools = [*(self.exact or ()), *(self.in_order or ()), *(self.any_order or ())]
        return [_name_of(tool, context.values) for tool in tools]

    def failures(self, context: Context) -> Iterator[Failure]:
        uses, values = context.tools, context.values
        if context.target is None and not context.calls:
            problem = "the player saw no model call. For that, use calls=0."
            raise RunFailed(f"cannot check tools: {problem}")
        context.tools_counted += map(str, uses)
        for rule, expected in vars(self).items():
            if expected is None:
                continue
            if rule == "never":
                holds = not any(_is_forbidden(t, use, values) for t in expected for use in uses)
                for name in (_name_of(tool, values) for tool in expected if holds):
                    for reason in named_in_text(name, context.calls):
                        raise CannotCheck(f"never {name}", reason)
            else:
                holds = _holds(rule, expected, uses, values)
            if not holds:
                listed = ", ".join(_describe(tool, values) for tool in expected)
                odd = set() if rule == "never" else {u.state for u in uses} - {"done", "waiting"}
                cause = _DOUBTED if "may have failed" in odd else _DISCOUNTED if odd else ""
                made = ", ".join(map(str, uses))
                yield Failure(f"tools, {rule.replace('_', ' ')}: [{listed}]", f"[{made}]", cause)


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
    names = {_name_of(tool, values) for tool in expected}

    def fits(tool: ExpectedTool, use: ToolUse) -> bool:
        states = ("failed", "denied") if tool.failed else ("done", "waiting")
        if use.state == "may have failed":  # only the case can settle it
            is_in_state = tool.answered and (tool.failed or tool.result is not None)
        else:
            is_in_state = use.state in (states if tool.answered else ("unanswered",))
        if not is_in_state or _name_of(tool, values) != use.name:
            return False
        return all(matches(*pair) for pair in _compared(tool, use))

    def is_excused(use: ToolUse) -> bool:
        was_a_try = use.state == "failed" and use.name in names
        is_reply = use.state == "unanswered" and use.name.startswith(CARRY_THE_REPLY)
        return use.state == "denied" or was_a_try or is_reply

    counted = [use for use in uses if not is_excused(use) or any(fits(t, use) for t in expected)]
    if rule == "exact":
        return len(counted) == len(expected) and all(map(fits, expected, counted))
    if rule == "in_order":
        remaining = iter(counted)
        return all(any(fits(tool, use) for use in remaining) for tool in expected)
    return _each_has_its_own([[i for i, u in enumerate(counted) if fits(t, u)] for t in expected])


def _is_forbidden(tool: ExpectedTool, use: ToolUse, values: Values) -> bool:
    """Whether the call is the forbidden one. A rule that could never catch it is refused."""
    name = _name_of(tool, values)
    if name not in use.offered and meant_by(name, [use.name]):
        raise RunFailed(f"never names '{name}', which is no tool here. Did you mean '{use.name}'?")
    if name in (f"{use.name}_{ending}" for ending in ("call", "preview", "use_preview")):
        raise RunFailed(f"never names '{name}', whose calls are named '{use.name}'. Use that.")
    if name != use.name or use.state == "denied":
        return False
    if isinstance(tool.args, dict) and isinstance(use.args, dict):
        given = {key for key, value in use.args.items() if value is not None}
        left_out = tool.args.keys() & (use.offered.get(name, frozenset()) - given)
        if any(tool.args[key] not in (None, {"equals": None}) for key in left_out):
            return False
    try:
        return all(is_forbidden(*pair, values) for pair in _compared(tool, use))
    except Inapplicable as reason:
        raise CannotCheck(f"never {_describe(tool, values)}", str(reason)) from None


def _name_of(tool: ExpectedTool, values: Values) -> str:
    if not isinstance(name := fill(tool.name, values), str):
        raise RunFailed(f"A tool's name is text, but {tool.name} is {show(name)}.")
    return name


def _compared(tool: ExpectedTool, use: ToolUse) -> Iterator[tuple[object, object]]:
    """Pairs each matcher of the expectation with the value that it is for."""
    if tool.args is not None:
        yield tool.args, use.args
    if (wanted := tool.result) is not None:
        if use.result_is_hidden:
            raise CannotCheck(f"the result of {use.name}", "it is not shown on its own.")
        if use.result is None:
            raise CannotCheck(f"the result of {use.name}", "it never went to the model.")
        data = data_in(use.result)
        if data is not None and not _is_for_text(wanted):
            yield wanted, data
        else:  # an escape such as \u00e9 must not hide a word
            is_escaped = data is not None and "\\u" in use.result
            yield wanted, as_text(data) if is_escaped else use.result


def _is_for_text(matcher: Any) -> bool:
    """Whether a result's matcher is for the text that was sent, and not the data that it spells."""
    if not isinstance(matcher, dict):
        return isinstance(matcher, str)
    if not matcher.keys() <= {"contains", "matches", "not"}:
        return False
    operands = (part for one in matcher.values() for part in (one if type(one) is list else [one]))
    return all(map(_is_for_text, operands))


def _each_has_its_own(options: list[list[int]]) -> bool:
    """Pairs expectations with calls, so that a loose one takes no strict one's only call."""
    taken_by: dict[int, int] = {}

    def place(wanter: int, tried: set[int]) -> bool:
        for option in options[wanter]:
            if option not in tried:
                tried.add(option)
                if option not in taken_by or place(taken_by[option], tried):
                    taken_by[option] = wanter
                    return True
        return False

    return all(place(wanter, set()) for wanter in range(len(options)))


def _describe(tool: ExpectedTool, values: Values) -> str:
    args = "" if tool.args is None else f"({describe(tool.args, values)})"
    result = "" if tool.result is None else f" -> {describe(tool.result, values)}"
    return fill_text(tool.name, values) + args + result + " [failed]" * tool.failed
