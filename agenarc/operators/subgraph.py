"""The SubGraph node, which runs one bundle inside another."""

from collections import Counter
from contextlib import suppress
from copy import deepcopy
from typing import Any

from pydantic import Field

from agenarc import engine
from agenarc.engine import NodeCall, NodeSettings, Operator, Outputs, Plan, Run, Site, Step, Traits
from agenarc.engine.state import ExecutionContext


class SubGraph(Operator):
    """Runs another bundle, in a context of its own that holds only this node's inputs."""

    group = "Logic"
    # Each of the child's nodes has its own time limit.
    traits = Traits(inputs=None, outputs=None, timeout=None, safe_to_repeat=True)
    verbatim = ("bundle",)
    usual_inputs = ("payload",)

    class Settings(NodeSettings):
        bundle: str = Field("", description="A path, tried in this bundle and then in its sub/.")
        inputs: dict[str, Any] = Field(default_factory=dict, description="Constant inputs.")

    def inspect(self, site: Site) -> Traits:
        if not site.settings.bundle:
            site.error("config.bundle is missing. Name the child, as in 'sub/child.agrc'.")
            return self.traits
        child = site.load_child(site.settings.bundle, site.node.id)
        if child is None:
            return self.traits
        # Two children that write files or memory at once would race.
        overlaps = not any(s.traits.effect and not s.traits.overlaps for s in child.all_steps())
        return self.traits._replace(outputs=_output_ports(child), overlaps=overlaps, child=child)

    async def run(self, call: NodeCall) -> Outputs:
        child = await _run_child(call)
        if child.status == "failed":
            raise engine.NodeFailure(f"in {call.settings.bundle}, {child.error}", "SubGraphError")
        call.held, call.partial = child.held, child.status == "partial"
        return _outputs(child)

    async def replay(self, call: NodeCall) -> None:
        # A child that timed out has no end in the journal.
        with suppress(engine.JournalEnded):
            await _run_child(call)


async def _run_child(call: NodeCall) -> Run:
    plan = call.step.traits.child
    assert plan is not None
    context = ExecutionContext(deepcopy(call.settings.inputs | call.inputs))
    child = Run(plan, context, call.run.shared, call)
    await engine.execute(child)
    return child


def _ends(plan: Plan) -> list[Step]:
    feeding = {link.source for link in plan.graph.links if link.source_port}
    return [s for s in plan.steps if s.number not in feeding and s.number != plan.graph.error_node]


def _sharing(plan: Plan) -> Counter[str]:
    """How many of the child's last nodes have each port name."""
    return Counter(port for step in _ends(plan) for port in step.traits.outputs or ())


def _output_ports(plan: Plan) -> list[str] | None:
    ends = _ends(plan)
    if any(step.traits.outputs is None for step in ends):
        return None
    # Where branches are alternatives, a shared name means the one that ran.
    has_alternatives = bool(plan.graph.routers or plan.graph.standby)
    sharing = _sharing(plan)
    plain = [port for port, count in sharing.items() if count == 1 or has_alternatives]
    ports = ((step.id, port) for step in ends for port in step.traits.outputs or ())
    return plain + [f"{node}.{port}" for node, port in ports if sharing[port] > 1]


def _outputs(child: Run) -> Outputs:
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
