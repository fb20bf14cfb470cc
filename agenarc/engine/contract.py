"""The contract between the engine and a node type: plans, runs, and what an operator does.

These classes share a module because each is defined in terms of the others.
"""

from asyncio import Event as Signal
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from functools import cache, cached_property
from hashlib import sha256
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from agenarc.engine.approvals import ApprovalStore
from agenarc.engine.errors import NodeFailure
from agenarc.engine.events import Event, Listener, Printed, Scope, Status
from agenarc.engine.journal import Origin, RunJournal
from agenarc.engine.state import ExecutionContext, Held, Inputs, Outputs
from agenarc.engine.templates import Expandable, Key
from agenarc.graph import Graph, Loop
from agenarc.protocol import Problem, ProblemLog
from agenarc.protocol.schema import Node
from agenarc.vfs import BundleFiles, DraftCheck

DEFAULT_MAX_ITERATIONS = 100


class NodeSettings(BaseModel):
    """A node's `config`. Values are coerced, because a template always gives text."""

    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    timeout: float | None = Field(None, gt=0, description="Seconds that one attempt may take.")
    max_iterations: int | None = Field(
        None, ge=1, description="How often this node may send its loop round."
    )
    output_to_context: dict[str, dict[str, str]] = Field(
        default_factory=dict, description='{"key": {"ref": "outputs.port"}} stores an output.'
    )


@cache
def _default_settings(model: type[NodeSettings]) -> NodeSettings:
    return model.model_construct()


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
    waits: bool = False
    """It may stop the run until someone decides."""
    keeps: bool = False
    """It keeps something from run to run, under a context key of its own: see `NodeCall.kept`."""


class Step:
    """A node, with its operator and its templates parsed."""

    def __init__(self, number: int, node: Node, operator: "Operator") -> None:
        self.number = number
        self.id = node.id
        self.node = node
        self.operator = operator
        self.traits = operator.traits
        # The constant config keys, also as the operator's Settings; and the other keys.
        self.config: dict[str, Any] = {}
        self.settings = _default_settings(operator.Settings)
        self.templated: dict[str, Expandable] = {}
        self.defaults: dict[str, Expandable] = {}
        # The context keys that `output_to_context` fills, each with its port.
        self.stores: dict[str, str] = {}
        self.failure_is_data = False
        self.saves = False

    @property
    def may_change_files(self) -> bool:
        """Whether it has an effect that is neither a model call nor a write to memory."""
        return self.traits.effect and not (self.traits.calls_model or self.traits.uses_memory)

    @property
    def writes_outside(self) -> bool:
        """Whether it may change what another run can see, such as memory or a file."""
        return self.traits.effect and not self.traits.overlaps

    @property
    def sees_outside(self) -> bool:
        """Whether it matters if it runs before or after a node that `writes_outside`."""
        return self.writes_outside or self.traits.uses_memory or bool(self.operator.addresses)

    @property
    def own_key(self) -> str:
        """The context key of what it `keeps`."""
        return f"_kept.{self.id}"


class Plan:
    """A validated bundle, ready to run. It holds no run's state, so it may serve many at once."""

    def __init__(self, files: BundleFiles, graph: Graph, steps: list[Step]) -> None:
        self.bundle = files.bundle
        self.files = files
        self.graph = graph
        self.steps = steps
        self.joins = {step.number for step in steps if step.traits.joins}
        self.warnings: list[Problem] = []
        # A Runtime_Reload node has asked that the next run use the bundle as it is on disk.
        self.is_outdated = False
        children = (step.traits.child for step in steps)
        self._descendants = dict.fromkeys(p for child in children if child for p in child.family())

    def family(self) -> tuple["Plan", ...]:
        """This plan and those of its SubGraphs at any depth, each once."""
        return self, *self._descendants

    def all_steps(self) -> Iterator[Step]:
        """The steps of this plan and of its SubGraphs at any depth."""
        return (step for plan in self.family() for step in plan.steps)

    def step_at(self, scope: Scope, node: str) -> Step:
        """The step that an event's `scope` and `node` name."""
        plan = self
        for name in (*scope, node):
            numbers = plan.graph.numbers
            step = plan.steps[numbers[name if name in numbers else name.rpartition("[")[0]]]
            plan = step.traits.child or plan
        return step

    @cached_property
    def has_plugins(self) -> bool:
        return any(step.traits.plugin for step in self.all_steps())

    @cached_property
    def calls_model(self) -> bool:
        return any(step.traits.calls_model for step in self.all_steps())

    @cached_property
    def can_wait(self) -> bool:
        """Whether a run may stop to wait for an approval."""
        return any(step.traits.waits for step in self.all_steps())

    @cached_property
    def writes_outside(self) -> bool:
        return any(step.writes_outside for step in self.all_steps())

    @cached_property
    def sees_outside(self) -> bool:
        return any(step.sees_outside for step in self.all_steps())

    @cached_property
    def allowed_env(self) -> list[str]:
        """The variables that this flow or a child's may read."""
        manifests = (plan.bundle.manifest for plan in self.family())
        return list(dict.fromkeys(n for m in manifests for n in m.permissions.allowed_env))

    @cached_property
    def digest(self) -> str:
        """A hash that changes when this flow or a child's does."""
        parts = (sha256(plan.bundle.flow_text.encode()).hexdigest() for plan in self.family())
        return sha256("".join(parts).encode()).hexdigest()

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


LoadChild = Callable[[str, str], Plan | None]
"""Takes a reference to a bundle and a node's id. None means that a problem was reported."""


class Site(NamedTuple):
    """A node in its bundle, as an operator sees it during validation."""

    files: BundleFiles
    report: ProblemLog
    load_child: LoadChild
    check_key: Callable[[Key, str, str], None]
    """Takes a dotted key, how it was written and this node's id, and warns if it is never set."""
    node: Node
    settings: Any
    """The operator's `Settings`, from those config keys that hold no placeholder."""
    handles_failure: bool
    """Whether the flow has said what to do if the node fails."""
    may_receive: Callable[[str], bool]
    """Whether anything can come in on one of its ports."""

    def error(self, message: str) -> None:
        self.report.error(message, self.node.id)

    def warn(self, message: str) -> None:
        self.report.warn(message, self.node.id)

    def will_fail(self, message: str) -> None:
        """Reports that the node cannot succeed, which is an error unless the flow expects it."""
        (self.warn if self.handles_failure else self.error)(message)


class Services(NamedTuple):
    """What operators need from outside. The engine looks into none of it."""

    # A Models, a ScriptRunners and a MemoryStore, which `agenarc.operators` defines.
    models: Any
    scripts: Any
    memory: Any
    plugins: Callable[[], Any]
    reload: Callable[["NodeCall", str], Awaitable[None]]
    """Does the work of Runtime_Reload for a target."""
    check_draft: DraftCheck
    taped: bool = False
    """A tape is being played or recorded, so scripts get a fixed clock and seed."""
    rewinds_tape: bool = False
    """The run is resumed on the tape that it began on, whose used turns must be used again."""


class RunResources(NamedTuple):
    """What a run has in common with the runs of its SubGraphs."""

    run_id: str
    journal: RunJournal
    listener: Listener | None
    concurrency: int
    services: Services
    environment: Mapping[str, str]
    rerun_in_flight: bool = False
    origin: Origin = Origin()
    approvals: ApprovalStore | None = None


class Run:
    """The state of one run of one flow. A child runs for a `caller`, perhaps for one `item`."""

    def __init__(
        self,
        plan: Plan,
        context: ExecutionContext,
        shared: RunResources,
        caller: "NodeCall | None",
        item: int | None = None,
    ) -> None:
        self.plan = plan
        self.context = context
        self.shared = shared
        self.listener = shared.listener
        self.parent = caller.run if caller else None
        self.scope: Scope = ()
        self.path: str = ""
        # A node that `sees_outside` waits for these, so that a Map's items take their turns.
        self.turns: tuple[Signal, ...] = ()
        if caller:
            index = "" if item is None else f"[{item}]"
            self.scope = (*caller.run.scope, caller.step.id + index)
            self.path = f"{caller.run.path}{caller.step.number}#{caller.number}{index}/"
            self.turns = caller.run.turns
        self.replay_only = bool(caller and caller.replayed)
        self.attempts = [0] * len(plan.steps)
        self.status: Status = "success"
        self.error: str | None = None
        # The latest outputs of each node that ran, and the nodes in the order that they finished.
        self.outputs: dict[str, Outputs] = {}
        self.order: list[str] = []
        self.held: Held = {}
        # What the items before it hold back, if it is one of a Map's and they take turns.
        self.held_before: Held = {}
        context.facts = _facts(plan, shared.run_id)

    def emit(self, event: Event) -> None:
        if self.listener:
            self.listener(event)


class NodeCall:
    """One attempt at a node."""

    def __init__(self, run: Run, step: Step, inputs: Inputs) -> None:
        self.run = run
        self.step = step
        self.context = run.context
        self.services = run.shared.services
        self.files = run.plan.files
        # These may be shared with other nodes: copy a value before changing it.
        self.inputs = inputs
        # The config with its templates filled, as a dictionary and as the operator's Settings.
        self.config = step.config
        self.settings: Any = step.settings
        # Counts the attempts at this node in this run, from 1.
        self.number = 0
        # Whether a run that was killed had begun this very attempt, or had finished it.
        self.interrupted = False
        self.replayed = False
        # Set by the operator: writes to hold back, and what part of its work was skipped.
        self.held: Held | None = None
        self.partial: str | None = None
        # What it leaves under its `own_key`, if it succeeds. Its `replay` must set this too.
        self.kept: Any = None
        # What it has asked a tape. The journal keeps that, and gives it back for its `replay`.
        self.asked: list[Any] = []

    @property
    def place(self) -> tuple[Scope, str]:
        """The first two fields of this node's events."""
        return self.run.scope, self.step.id

    @property
    def key(self) -> tuple[str, str, int]:
        """Names this attempt, alike whenever its run is resumed."""
        return self.run.path, self.step.id, self.number

    def warn(self, message: str) -> None:
        self.run.emit(Printed(*self.place, f"warning: node '{self.step.id}': {message}\n"))

    def input_or_setting(self, name: str) -> Any:
        value = self.inputs.get(name)
        return getattr(self.settings, name) if value is None else value


class Operator:
    """A node type. One instance serves every node of its type, in every run."""

    Settings: ClassVar[type[NodeSettings]] = NodeSettings
    traits: ClassVar[Traits] = Traits()
    # Config keys and ports whose text is no template; those whose `agrc://` stays an address.
    verbatim: ClassVar[Collection[str]] = ()
    addresses: ClassVar[Collection[str]] = ()
    writes_files: ClassVar[bool] = False
    # For an editor: the heading that lists it, and the ports to draw if it accepts any.
    group: ClassVar[str] = "Other"
    usual_inputs: ClassVar[tuple[str, ...]] = ()

    def inspect(self, site: Site) -> Traits:
        """Reports what is wrong with one node, and gives its traits."""
        return self.traits

    def run(self, call: NodeCall) -> Outputs | Awaitable[Outputs]:
        """Does the node's work. Any exception but `Halt` fails the attempt."""
        raise NotImplementedError

    def failure_outputs(self, call: NodeCall, failure: NodeFailure) -> Outputs | None:
        """The outputs for a flow that wires `error` or `success`, if this type has such ports."""
        return None

    async def replay(self, call: NodeCall) -> None:
        """Takes the place of `run` when a checkpoint already holds the attempt's result."""


def _facts(plan: Plan, run_id: str) -> dict[str, Any]:
    graph, manifest = plan.graph, plan.bundle.manifest
    first = next(
        number
        for number, links in enumerate(graph.incoming)
        if number not in graph.standby and not any(link.source_port for link in links)
    )
    return {
        "execution_id": run_id,
        "graph_id": graph.ids[first],
        "_bundle_path": plan.bundle.root,
        "_gas_budget": manifest.permissions.gas_budget,
        "_max_memory_mb": manifest.permissions.max_memory_mb,
        "_manifest_autonomy_level": manifest.autonomy,
        "_vfs_permissions": manifest.permissions.paths,
    }
