"""A validated bundle, with everything worked out that does not depend on a run."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any

from agenarc.engine.contract import NodeSettings, Operator, Traits
from agenarc.engine.events import Scope
from agenarc.engine.expansion import Expandable
from agenarc.graph import Graph, Loop
from agenarc.protocol import Bundle, Problem
from agenarc.protocol.schema import Node
from agenarc.vfs import BundleFiles

DEFAULT_MAX_ITERATIONS = 100


class Step:
    """A node, with its operator and its templates parsed."""

    __slots__ = (
        "config",
        "defaults",
        "failure_is_data",
        "id",
        "node",
        "number",
        "operator",
        "saves",
        "settings",
        "stores",
        "templated",
        "traits",
    )

    def __init__(self, number: int, node: Node, operator: Operator, settings: NodeSettings) -> None:
        self.number = number
        self.id = node.id
        self.node = node
        self.operator = operator
        self.traits: Traits = operator.traits
        # The constant config keys, also as the operator's Settings; and the other keys.
        self.config: dict[str, Any] = {}
        self.settings = settings
        self.templated: dict[str, Expandable] = {}
        self.defaults: dict[str, Expandable] = {}
        # The context keys that `output_to_context` fills, each with its port.
        self.stores: dict[str, str] = {}
        self.failure_is_data = False
        self.saves = False

    def expandables(self) -> list[Expandable]:
        return [*self.templated.values(), *self.defaults.values()]

    @property
    def may_change_files(self) -> bool:
        """Whether it has an effect that is neither a model call nor a write to memory."""
        return self.traits.effect and not (self.traits.calls_model or self.traits.uses_memory)


class Plan:
    """It holds no state of any run, so one plan may serve many at once."""

    def __init__(self, bundle: Bundle, files: BundleFiles, graph: Graph, steps: list[Step]) -> None:
        self.bundle = bundle
        self.files = files
        self.graph = graph
        self.steps = steps
        self.joins = {step.number for step in steps if step.traits.joins}
        self.warnings: list[Problem] = []
        # A Runtime_Reload node has asked that the next run use the bundle as it is on disk.
        self.is_outdated = False

    def family(self) -> Iterator["Plan"]:
        """This plan and those of its SubGraphs at any depth, each once."""
        return iter(self._family)

    @cached_property
    def _family(self) -> dict["Plan", None]:
        children = (step.traits.child for step in self.steps)
        return {self: None} | {p: None for child in children if child for p in child.family()}

    def all_steps(self) -> Iterator[Step]:
        """The steps of this plan and of its SubGraphs at any depth."""
        return (step for plan in self.family() for step in plan.steps)

    def plan_at(self, scope: Scope) -> "Plan":
        """The plan that an event's `scope` leads to."""
        plan = self
        for node in scope:
            plan = plan.step_at((), node).traits.child or plan
        return plan

    def step_at(self, scope: Scope, node: str) -> Step:
        """The step that an event's `scope` and `node` name."""
        plan = self.plan_at(scope)
        return plan.steps[plan.graph.numbers[node]]

    @cached_property
    def has_plugins(self) -> bool:
        return any(step.traits.plugin for step in self.all_steps())

    @cached_property
    def calls_model(self) -> bool:
        return any(step.traits.calls_model for step in self.all_steps())

    @cached_property
    def allowed_env(self) -> list[str]:
        """The variables that this flow or a child's may read."""
        manifests = (plan.bundle.manifest for plan in self.family())
        return list(dict.fromkeys(n for m in manifests for n in m.permissions.allowed_env))

    @cached_property
    def digest(self) -> str:
        """Changes when this flow or a child's does."""
        return sha256("".join(plan.bundle.digest for plan in self.family()).encode()).hexdigest()

    @cached_property
    def loop_limits(self) -> dict[Loop, int]:
        """A loop whose nodes set no higher `max_iterations` may go round the default number."""
        limits: dict[Loop, int] = {}
        for number, innermost in self.graph.loop_of.items():
            stated = self.steps[number].settings.max_iterations or 0
            loop: Loop | None = innermost
            while loop:
                limits[loop] = max(limits.get(loop, DEFAULT_MAX_ITERATIONS), stated)
                loop = loop.outer
        return limits
