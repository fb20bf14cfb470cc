"""Whether a trajectory meets a case's `tools`."""

from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches

from agenarc._base.values import json_or_none
from agenarc.cases.checks.matchers import Inapplicable, describe, is_forbidden, mismatch, show
from agenarc.cases.checks.trajectory import ToolUse
from agenarc.cases.file.placeholders import Values, fill, fill_text
from agenarc.cases.file.schema import ExpectedTool, Trajectory
from agenarc.errors import RunFailed
from agenarc.reports import Failure

# How pydantic-ai and AgentScope receive a structured reply. Nothing runs.
_CARRY_THE_REPLY = ("final_result", "generate_structured_output")
_DISCOUNTED = (
    "A call that failed, was denied or was never answered meets an expectation only with "
    "failed: true or answered: false."
)


def trajectory_failures(
    rules: Trajectory | list[ExpectedTool], uses: list[ToolUse], values: Values
) -> Iterator[Failure]:
    rules = Trajectory.model_construct(exact=rules) if isinstance(rules, list) else rules
    for rule, expected in vars(rules).items():
        if expected is None:
            continue
        if rule == "never":
            holds = not any(_is_forbidden(tool, use, values) for tool in expected for use in uses)
        else:
            holds = _holds(rule, expected, uses, values)
        if not holds:
            listed = ", ".join(_describe(tool, values) for tool in expected)
            discounted = rule != "never" and any(u.state not in ("done", "waiting") for u in uses)
            made = f"[{', '.join(map(str, uses))}]"
            yield Failure(
                f"tools, {rule.replace('_', ' ')}: [{listed}]", made, _DISCOUNTED * discounted
            )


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
        is_reply = use.state == "unanswered" and use.name.startswith(_CARRY_THE_REPLY)
        return use.state == "denied" or was_a_try or is_reply

    counted = [use for use in uses if not is_excused(use) or any(fits(t, use) for t in expected)]
    if rule == "exact":
        return len(counted) == len(expected) and all(map(fits, expected, counted))
    if rule == "in_order":
        remaining = iter(counted)
        return all(any(fits(tool, use) for use in remaining) for tool in expected)
    return _each_has_its_own([[i for i, u in enumerate(counted) if fits(t, u)] for t in expected])


def _is_forbidden(tool: ExpectedTool, use: ToolUse, values: Values) -> bool:
    """Raises RunFailed for a rule that, as it is written, could not catch this call."""
    name = _name_of(tool, values)
    if name not in use.offered and _is_typo(name, use.name):
        raise RunFailed(f"never names '{name}', which is no tool here. Did you mean '{use.name}'?")
    if name != use.name or use.state == "denied":
        return False
    if isinstance(tool.args, dict) and isinstance(use.args, dict):
        given = {key for key, value in use.args.items() if value is not None}
        left_out = tool.args.keys() & (use.offered.get(name, set()) - given)
        if any(tool.args[key] not in (None, {"equals": None}) for key in left_out):
            return False
    try:
        return all(is_forbidden(*pair, values) for pair in _compared(tool, use))
    except Inapplicable as reason:
        raise RunFailed(f"never {_describe(tool, values)} cannot be checked: {reason}") from None


def _is_typo(written: str, name: str) -> bool:
    """Letters swapped, or one too many or too few. `get_x` and `set_x` are different tools."""
    ours, theirs = Counter(written.lower()), Counter(name.lower())
    is_near = get_close_matches(written.lower(), [name.lower()], cutoff=0.8)
    return written != name and bool(is_near) and ((ours - theirs) + (theirs - ours)).total() <= 1


def _name_of(tool: ExpectedTool, values: Values) -> str:
    if not isinstance(name := fill(tool.name, values), str):
        raise RunFailed(f"A tool's name is text, but {tool.name} is {show(name)}.")
    return name


def _compared(tool: ExpectedTool, use: ToolUse) -> Iterator[tuple[object, object]]:
    """Each matcher of the expectation, with the value that it is for."""
    if tool.args is not None:
        yield tool.args, use.args
    if (wanted := tool.result) is not None:
        # As data if it is JSON and the matcher looks inside it, and else as the text that was sent.
        is_for_text = isinstance(wanted, str) or (
            isinstance(wanted, dict) and bool({"contains", "matches", "not"} & wanted.keys())
        )
        data = json_or_none(use.result or "")
        yield wanted, use.result if is_for_text or data is None else data


def _each_has_its_own(options: list[list[int]]) -> bool:
    """Bipartite matching: a loose expectation must not take a strict one's only call."""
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
