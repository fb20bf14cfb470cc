"""A validated bundle, with everything worked out that does not depend on a run."""

from collections.abc import Collection, Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from agenarc.engine.events import Scope
from agenarc.engine.templates import Expandable
from agenarc.graph import Graph, Loop
from agenarc.protocol import Bundle, Problem
from agenarc.protocol.schema import Node
from agenarc.vfs import BundleFiles

DEFAULT_MAX_ITERATIONS = 100


class NodeSettings(BaseModel):
    """A node's `config`. Values are coerced, because a template always gives text."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    timeout: float | None = Field(
        default=None, gt=0, description="Seconds that one attempt may take."
    )
    max_iterations: int | None = Field(
        default=None, ge=1, description="How often this node may send its loop round."
    )
    output_to_context: dict[str, dict[str, str]] = Field(
        default_factory=dict, description='{"key": {"ref": "outputs.port"}} stores an output.'
    )


class Traits(NamedTuple):
    """What the engine needs to know of a node before running it."""

    inputs: Collection[str] | None = ()
    """The names of its ports. None accepts any name, here and in `outputs`."""
    outputs: Collection[str] | None = ()
    routes: bool = False
    """It chooses branches: an edge from a port that its outputs lack is dead."""
    joins: bool = False
    """Its inputs are its live edges in file order, named `source.port`."""
    overlaps: bool = False
    """It only waits, and never touches the context, so it may run beside other nodes."""
    effect: bool = False
    """It acts on the world, so the run is saved before and after it."""
    safe_to_repeat: bool = False
    """Its effect stays within the bundle, its memory and its provider, and may happen twice."""
    calls_model: bool = False
    uses_memory: bool = False
    """It reads or writes what the bundle remembers between runs."""
    uses_context: bool = False
    """It may change any key of the context, or ask which node is running."""
    unconfined: bool = False
    """It runs the bundle's own code with the user's rights."""
    timeout: float | None = 300
    child: "Plan | None" = None
    plugin: Any = None
    """The plugin that it names. The engine does not look inside."""
    ports_are_hints: bool = False
    """It may have outputs that it does not list, so an edge from another only warns."""


class Step:
    """A node, with its operator and its templates parsed."""

    def __init__(self, number: int, node: Node, operator: Any, settings: NodeSettings) -> None:
        self.number = number
        self.id = node.id
        self.node = node
        self.operator = operator  # An `Operator`, which is defined in terms of plans.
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
    """A validated bundle, ready to run. It holds no run's state, so it may serve many at once."""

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

    def step_at(self, scope: Scope, node: str) -> Step:
        """The step that an event's `scope` and `node` name."""
        plan = self
        for name in (*scope, node):
            step = plan.steps[plan.graph.numbers[name]]
            plan = step.traits.child or plan
        return step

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
        """A hash that changes when this flow or a child's does."""
        return sha256("".join(plan.bundle.digest for plan in self.family()).encode()).hexdigest()

    @cached_property
    def loop_limits(self) -> dict[Loop, int]:
        """How often each loop may go round: its nodes' highest `max_iterations`, or the default."""
        limits: dict[Loop, int] = {}
        for number, innermost in self.graph.loop_of.items():
            stated = self.steps[number].settings.max_iterations or 0
            loop: Loop | None = innermost
            while loop:
                limits[loop] = max(limits.get(loop, DEFAULT_MAX_ITERATIONS), stated)
                loop = loop.outer
        return limits
