"""The contract between the engine and a node type."""

from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from agenarc.engine.events import Printed, Scope
from agenarc.engine.state import ExecutionContext
from agenarc.errors import AgenArcError, Halt
from agenarc.protocol import ProblemLog
from agenarc.protocol.schema import Node
from agenarc.vfs import BundleFiles

if TYPE_CHECKING:
    from agenarc.engine.plan import Plan, Step
    from agenarc.engine.scheduler import Run

Outputs = dict[str, Any]

# Writes that wait for the run to succeed, by store and key. None deletes; a value is in a list.
Held = dict[str, dict[str, list[Any] | None]]


class NodeFailure(AgenArcError):
    """One attempt at a node failed. `details` is JSON data for `Operator.failure_outputs`."""

    def __init__(self, message: str, kind: str = "NodeFailure", details: Any = None) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.details = details


class Unresumable(Halt):
    """A stored run cannot go on as things stand. Nothing of it has been done again."""


class InFlight(Halt):
    """A resumed run has come to a node that may have had its effect, and must not have it twice."""

    def __init__(self, node: str, run_id: str) -> None:
        self.reason = (
            f"Node '{node}' was under way when the run stopped, and is marked "
            "idempotent: false, so it may already have had its effect."
        )
        advice = f"Check, and to run it again: agenarc resume {run_id} --rerun-in-flight"
        super().__init__(f"{self.reason} {advice}")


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
    """Its ports. None accepts any name."""
    outputs: Collection[str] | None = ()
    routes: bool = False
    """An edge from a port that is missing from its outputs is dead."""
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


class Site(NamedTuple):
    """A node in its bundle, as an operator sees it during validation."""

    node: Node
    settings: Any
    """The operator's `Settings`, from those config keys that hold no placeholder."""
    files: BundleFiles
    report: ProblemLog
    handles_failure: bool
    """Whether the flow has said what to do if the node fails."""
    may_receive: Callable[[str], bool]
    """Whether anything can come in on one of its ports."""
    load_child: Callable[[str, str], "Plan | None"]
    """Takes a reference to a bundle and this node's id. None means that a problem was reported."""
    check_key: Callable[[tuple[str, ...], str, str], None]
    """Takes a dotted key, how it was written and this node's id, and warns if it is never set."""

    def error(self, message: str) -> None:
        self.report.error(message, self.node.id)

    def warn(self, message: str) -> None:
        self.report.warn(message, self.node.id)

    def will_fail(self, message: str) -> None:
        """The node cannot succeed, which is an error unless the flow expects it."""
        (self.warn if self.handles_failure else self.error)(message)


class NodeCall:
    """One attempt at a node."""

    __slots__ = (
        "config",
        "held",
        "inputs",
        "interrupted",
        "number",
        "partial",
        "replayed",
        "run",
        "settings",
        "step",
    )

    def __init__(self, run: "Run", step: "Step", inputs: dict[str, Any]) -> None:
        self.run = run
        self.step = step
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
        # Set by the operator: writes to hold back, and whether part of its work was skipped.
        self.held: Held | None = None
        self.partial = False

    @property
    def context(self) -> ExecutionContext:
        return self.run.context

    @property
    def files(self) -> BundleFiles:
        return self.run.plan.files

    @property
    def place(self) -> tuple[Scope, str]:
        """The first two fields of this node's events."""
        return self.run.scope, self.step.id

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
        """Called instead of `run` when a checkpoint already holds the attempt's result."""
