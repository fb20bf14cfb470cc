"""The Router and Join nodes, which split a flow into branches and merge them."""

import operator
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from agenarc._base.text import shorten
from agenarc.engine import NodeCall, NodeFailure, NodeSettings, Operator, Outputs, Site, Traits
from agenarc.graph import SELECTED

Test = Callable[..., bool]

# Nothing else runs meanwhile, so this is far shorter than other nodes' limits.
_PATTERN_SECONDS = 1


def _contains(actual: Any, value: Any) -> bool:
    if isinstance(actual, str):
        return isinstance(value, str) and value in actual
    if isinstance(actual, dict):
        return value in actual.values()
    return isinstance(actual, list | tuple) and value in actual


def _is_in(actual: Any, value: Any) -> bool:
    return bool(value) and actual in value


def _matches(actual: Any, pattern: Any, seconds: float) -> bool:
    import regex  # Unlike `re`, it can be stopped when a pattern backtracks without end.

    try:
        return isinstance(actual, str) and bool(regex.search(pattern, actual, timeout=seconds))
    except (regex.error, TypeError):
        return False
    except TimeoutError:
        advice = "Simplify any repeat inside a repeat, or raise config.timeout."
        message = f"the pattern {pattern!r} took over {seconds:g} s. {advice}"
        raise NodeFailure(message, "timeout") from None


def _of_text(test: Test) -> Test:
    return lambda a, b: isinstance(a, str) and isinstance(b, str) and test(a, b)


def _negated(test: Test) -> Test:
    return lambda *arguments: not test(*arguments)


TESTS: dict[str, Test] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
    "contains": _contains,
    "notContains": _negated(_contains),
    "in": _is_in,
    "notIn": _negated(_is_in),
    "startsWith": _of_text(str.startswith),
    "endsWith": _of_text(str.endswith),
    "exists": lambda actual, _: actual is not None,
    "notExists": lambda actual, _: actual is None,
    "matchRegex": _matches,
    "notMatchRegex": _negated(_matches),
}
_NEED_NO_VALUE = {"eq", "ne", "exists", "notExists"}


class Condition(BaseModel):
    """A comparison, or a combination of other conditions."""

    model_config = ConfigDict(extra="allow", defer_build=True, coerce_numbers_to_str=True)

    ref: str | None = Field("input", description="input, context.KEY or nodes.ID.outputs.PORT")
    operator: str | None = Field("eq", json_schema_extra={"enum": [*TESTS, None]})
    value: Any = None
    all_of: "list[Condition] | None" = Field(None, alias="and")
    any_of: "list[Condition] | None" = Field(None, alias="or")
    negation: "Condition | None" = Field(None, alias="not")
    output: str | None = Field(None, description="The port that gets the input if this holds.")

    def holds(self, call: NodeCall) -> bool:
        if self.all_of is not None:
            return all(part.holds(call) for part in self.all_of)
        if self.any_of is not None:
            return any(part.holds(call) for part in self.any_of)
        if self.negation is not None:
            return not self.negation.holds(call)
        ref = self.ref or "input"
        if ref == "input":
            actual = call.inputs.get("input")
        else:
            actual = call.context.peek(ref.removeprefix("context."))
        name = self.operator or "eq"
        limit = [call.settings.timeout or _PATTERN_SECONDS] if name.endswith("Regex") else []
        try:
            return TESTS[name](actual, self.value, *limit)
        except TypeError:
            left, right = (shorten(repr(side), 60) for side in (actual, self.value))
            message = f"cannot test {ref}: {left} {self.operator} {right}."
            raise NodeFailure(message, "TypeError") from None


class Router(Operator):
    """Sends its input down every branch whose condition holds. The other branches do not run."""

    group = "Logic"
    traits = Traits(inputs=("input",), outputs=(SELECTED,), routes=True)
    verbatim = ("conditions", "default")

    class Settings(NodeSettings):
        conditions: list[Condition] = Field(default_factory=list)
        default: str | None = Field(None, description="The port to use if no condition holds.")

    def inspect(self, site: Site) -> Traits:
        conditions: list[Condition] = site.settings.conditions
        for position, condition in enumerate(conditions):
            if not condition.output:
                site.error(f"conditions[{position}] has no 'output' to name its port.")
            _check(condition, site)
        labels = [*(condition.output for condition in conditions), site.settings.default, SELECTED]
        return self.traits._replace(outputs=dict.fromkeys(filter(None, labels)))

    def run(self, call: NodeCall) -> Outputs:
        selected = [c.output for c in call.settings.conditions if c.holds(call)]
        if not selected and call.settings.default:
            selected = [call.settings.default]
        return dict.fromkeys(selected, call.inputs.get("input")) | {SELECTED: selected}


def _check(condition: Condition, site: Site) -> None:
    site.report.warn_of_keys(condition.model_extra or (), Condition, node=site.node.id)
    name = condition.operator or "eq"
    if name not in TESTS:
        hint = site.report.suggest(name, TESTS) or f" The operators are: {', '.join(TESTS)}."
        site.error(f"unknown operator '{name}'.{hint}")
    if name.endswith("Regex"):
        import regex

        try:
            regex.compile(condition.value)
        except (regex.error, TypeError) as error:
            site.warn(f"the pattern {condition.value!r} never matches: {error}.")
    elif condition.value is None and name in TESTS.keys() - _NEED_NO_VALUE:
        say = site.will_fail if name in ("gt", "gte", "lt", "lte") else site.warn
        say(f"'{name}' has no 'value' to test for.")
    if (ref := condition.ref or "").startswith("nodes."):
        site.check_key(tuple(ref.split(".")), f"ref '{ref}'", site.node.id)
    if ref.startswith("input."):
        site.warn(f"ref '{ref}' is a context key; pick a field with a Script_Node.")
    for part in (*(condition.all_of or ()), *(condition.any_of or ()), condition.negation):
        if part:
            _check(part, site)


_STRATEGIES = ("merge", "concat", "first", "last")


class Join(Operator):
    """Combines the values of the branches that ran, in the file order of their edges."""

    group = "Logic"
    traits = Traits(inputs=None, outputs=("output",), joins=True)

    class Settings(NodeSettings):
        strategy: str = Field("merge", json_schema_extra={"enum": list(_STRATEGIES)})

    def inspect(self, site: Site) -> Traits:
        if (strategy := site.settings.strategy) not in _STRATEGIES:
            hint = site.report.suggest(strategy, _STRATEGIES)
            site.warn(f"the unknown strategy '{strategy}' acts as 'merge'.{hint}")
        return self.traits

    def run(self, call: NodeCall) -> Outputs:
        inputs, defaults = call.inputs, call.step.defaults
        named = {name: v for name, v in inputs.items() if v is not None and name not in defaults}
        values = list(named.values())
        match call.settings.strategy:
            case "concat":
                lists = (value if isinstance(value, list) else [value] for value in values)
                return {"output": [item for items in lists for item in items]}
            case "first":
                return {"output": values[0] if values else None}
            case "last":
                return {"output": values[-1] if values else None}
        return {"output": named}
