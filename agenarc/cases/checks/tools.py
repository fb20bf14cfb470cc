"""The check `tools`: rules for which tools the agent called."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from agenarc._base.documents import StrictModel
from agenarc._base.values import json_or_none
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.checks import Check, Context
from agenarc.cases.matcher_mistakes import Matcher
from agenarc.cases.matchers import Inapplicable, describe, is_forbidden, mismatch, show
from agenarc.cases.placeholders import Values, fill, fill_text
from agenarc.cases.trajectory import CARRY_THE_REPLY, ToolUse
from agenarc.errors import RunFailed
from agenarc.reports import Failure

_DISCOUNTED = (
    "A call that failed, was denied or was never answered meets an expectation only with "
    "failed: true or answered: false."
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

    def failures(self, context: Context) -> Iterator[Failure]:
        uses, values = context.tools, context.values
        if context.target is None and not context.calls:
            problem = "the player saw no model call. For that, use calls=0."
            raise RunFailed(f"cannot check tools: {problem}")
        for rule, expected in vars(self).items():
            if expected is None:
                continue
            if rule == "never":
                holds = not any(_is_forbidden(t, use, values) for t in expected for use in uses)
            else:
                holds = _holds(rule, expected, uses, values)
            if not holds:
                listed = ", ".join(_describe(tool, values) for tool in expected)
                discounted = any(use.state not in ("done", "waiting") for use in uses)
                cause = _DISCOUNTED if discounted and rule != "never" else ""
                made = ", ".join(map(str, uses))
                yield Failure(f"tools, {rule.replace('_', ' ')}: [{listed}]", f"[{made}]", cause)


def _holds(rule: str, expected: list[ExpectedTool], uses: list[ToolUse], values: Values) -> bool:
    names = {_name_of(tool, values) for tool in expected}

    def fits(tool: ExpectedTool, use: ToolUse) -> bool:
        states = ("failed", "denied") if tool.failed else ("done", "waiting")
        if use.state not in (states if tool.answered else ("unanswered",)):
            return False
        pairs = _compared(tool, use)
        return _name_of(tool, values) == use.name and not any(mismatch(*p, values) for p in pairs)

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
    if name not in use.offered and _is_typo(name, use.name):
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
        raise RunFailed(f"never {_describe(tool, values)} cannot be checked: {reason}") from None


def _is_typo(written: str, name: str) -> bool:
    """Whether letters are swapped, or there is one too many or too few. `get_x` is no `set_x`."""
    ours, theirs = Counter(written.lower()), Counter(name.lower())
    is_near = get_close_matches(written.lower(), [name.lower()], cutoff=0.8)
    return written != name and bool(is_near) and ((ours - theirs) + (theirs - ours)).total() <= 1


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
        # As data if it is JSON and the matcher looks inside it, and else as the text that was sent.
        keys = set(wanted) if isinstance(wanted, dict) else set()
        is_for_text = isinstance(wanted, str) or keys & {"contains", "matches", "not"}
        data = json_or_none(use.result or "")
        yield wanted, use.result if is_for_text or data is None else data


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
