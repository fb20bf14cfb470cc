"""The contract between the engine and a node type: what an operator does, and what it sees."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, ClassVar, NamedTuple

from agenarc.engine.errors import NodeFailure
from agenarc.engine.events import Event, Listener, Printed, Scope, Status
from agenarc.engine.journal import RunJournal
from agenarc.engine.plan import NodeSettings, Plan, Step, Traits
from agenarc.engine.state import ExecutionContext, Held, Outputs
from agenarc.protocol import ProblemLog
from agenarc.protocol.schema import Node
from agenarc.vfs import BundleFiles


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
    load_child: Callable[[str, str], Plan | None]
    """Takes a reference to a bundle and this node's id. None means that a problem was reported."""
    check_key: Callable[[tuple[str, ...], str, str], None]
    """Takes a dotted key, how it was written and this node's id, and warns if it is never set."""

    def error(self, message: str) -> None:
        self.report.error(message, self.node.id)

    def warn(self, message: str) -> None:
        self.report.warn(message, self.node.id)

    def will_fail(self, message: str) -> None:
        """Reports that the node cannot succeed, which is an error unless the flow expects it."""
        (self.warn if self.handles_failure else self.error)(message)


class RunResources(NamedTuple):
    """What a run has in common with the runs of its SubGraphs."""

    run_id: str
    journal: RunJournal
    listener: Listener | None
    concurrency: int
    services: Any
    """What the operators need from outside. The engine does not look inside."""
    environment: Mapping[str, str]
    rerun_in_flight: bool = False


class Run:
    """The state of one run of one flow. `caller` is the SubGraph node that it runs for, if any."""

    def __init__(
        self,
        plan: Plan,
        context: ExecutionContext,
        shared: RunResources,
        caller: "NodeCall | None" = None,
    ) -> None:
        self.plan = plan
        self.context = context
        self.shared = shared
        self.listener = shared.listener
        self.parent = caller.run if caller else None
        self.scope: Scope = (*caller.run.scope, caller.step.id) if caller else ()
        self.path: str = f"{caller.run.path}{caller.step.number}#{caller.number}/" if caller else ""
        self.replay_only = bool(caller and caller.replayed)
        self.attempts = [0] * len(plan.steps)
        self.status: Status = "success"
        self.error: str | None = None
        # The latest outputs of each node that ran, and the nodes in the order that they finished.
        self.outputs: dict[str, Outputs] = {}
        self.order: list[str] = []
        self.held: Held = {}
        context.facts = _facts(plan, shared.run_id)

    def emit(self, event: Event) -> None:
        if self.listener:
            self.listener(event)


class NodeCall:
    """One attempt at a node."""

    def __init__(self, run: Run, step: Step, inputs: dict[str, Any]) -> None:
        self.run = run
        self.step = step
        self.operator: Operator = step.operator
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
    def services(self) -> Any:
        """What the runtime offers to operators, as `agenarc.operators.Services` describes it."""
        return self.run.shared.services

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
