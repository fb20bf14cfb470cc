"""The SubGraph node, which runs one bundle inside another."""

from collections import Counter
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pydantic import Field

from agenarc import engine
from agenarc.engine import NodeCall, NodeSettings, Operator, Outputs, Plan, Run, Site, Step, Traits
from agenarc.engine.state import ExecutionContext
from agenarc.operators.basic import drop_inputs
from agenarc.operators.histories import HISTORY_PREFIX, is_named_history


class ChildSettings(NodeSettings):
    """The settings of a node that runs another bundle."""

    bundle: str = Field("", description="A path, tried in this bundle and then in its sub/.")
    inputs: dict[str, Any] = Field(default_factory=dict, description="Constant inputs.")


class SubGraph(Operator):
    """Runs another bundle, in a context of its own that starts with this node's inputs."""

    group = "Logic"
    # Each of the child's nodes has its own time limit.
    traits = Traits(inputs=None, outputs=None, timeout=None, safe_to_repeat=True)
    verbatim = ("bundle", "keep_context")
    usual_inputs = ("payload",)

    class Settings(ChildSettings):
        keep_context: bool | None = Field(
            None,
            description="Whether the child's context carries over to its next run in this session. "
            "By default only its histories whose names have placeholders do.",
        )

    def inspect(self, site: Site) -> Traits:
        traits, keeps = traits_with_child(self.traits, site), site.settings.keep_context
        if (child := traits.child) is None:
            return traits
        if keeps is None:
            keeps = any(is_named_history(step) or step.traits.keeps for step in child.steps)
        return traits._replace(outputs=child_ports(child), keeps=keeps)

    async def run(self, call: NodeCall) -> Outputs:
        child = await _run_child(call)
        if child.status == "failed":
            raise engine.NodeFailure(f"in {call.settings.bundle}, {child.error}", "SubGraphError")
        call.held = child.held
        if child.status == "partial":
            call.partial = f"SubGraph '{call.step.id}' skipped a node that failed."
        return child_outputs(child)

    async def replay(self, call: NodeCall) -> None:
        # A child that timed out has no end in the journal.
        with suppress(engine.JournalEnded):
            await _run_child(call)


def traits_with_child(traits: Traits, site: Site) -> Traits:
    """Loads the bundle that a node names, and adds what follows from it to the node's traits."""
    if not site.settings.bundle:
        site.error("config.bundle is missing. Name the child, as in 'sub/child.agrc'.")
        return traits
    child = site.load_child(site.settings.bundle, site.node.id)
    if child is None:
        return traits
    # Two children that write files or memory at once would race. And nobody should be asked to
    # approve ahead of a node that may yet fail the run.
    return traits._replace(child=child, overlaps=not (child.writes_outside or child.can_wait))


async def _run_child(call: NodeCall) -> Run:
    step, inputs = call.step, call.settings.inputs | call.inputs
    assert step.traits.child is not None
    kept = call.context.peek(step.own_key) if step.traits.keeps else None
    context = ExecutionContext(deepcopy((kept if isinstance(kept, dict) else {}) | inputs))
    child = Run(step.traits.child, context, call.run.shared, call)
    await engine.execute(child)
    if step.traits.keeps:
        values = dict(context.values)
        drop_inputs(values, inputs)
        if not call.settings.keep_context:
            inner = {each.own_key for each in child.plan.steps if each.traits.keeps}
            values = {
                k: v for k, v in values.items() if k in inner or str(k).startswith(HISTORY_PREFIX)
            }
        call.kept = values
    return child


def _ends(plan: Plan) -> list[Step]:
    feeding = {link.source for link in plan.graph.links if link.source_port}
    return [s for s in plan.steps if s.number not in feeding and s.number != plan.graph.error_node]


def _sharing(plan: Plan) -> Counter[str]:
    """How many of the child's last nodes have each port name."""
    return Counter(port for step in _ends(plan) for port in step.traits.outputs or ())


def child_ports(plan: Plan) -> list[str] | None:
    """Names the outputs of a child's last nodes, or gives None if they may be any."""
    ends = _ends(plan)
    if any(step.traits.outputs is None for step in ends):
        return None
    # Where branches are alternatives, a shared name means the one that ran.
    has_alternatives = bool(plan.graph.routers or plan.graph.standby)
    sharing = _sharing(plan)
    plain = [port for port, count in sharing.items() if count == 1 or has_alternatives]
    ports = ((step.id, port) for step in ends for port in step.traits.outputs or ())
    return plain + [f"{node}.{port}" for node, port in ports if sharing[port] > 1]


def child_outputs(child: Run) -> Outputs:
    given = [
        (step.id, port, value)
        for step in _ends(child.plan)
        for port, value in child.outputs.get(step.id, {}).items()
    ]
    declared, present = _sharing(child.plan), Counter(port for _, port, _ in given)
    outputs = {}
    for node, port, value in given:
        if present[port] == 1:
            outputs[port] = value
        if present[port] > 1 or declared[port] > 1:
            outputs[f"{node}.{port}"] = value
    return outputs
