"""Checks that edges and declarations name ports that exist."""

from collections.abc import Callable, Collection

from agenarc.engine.plan import Step
from agenarc.graph import Graph
from agenarc.protocol import ProblemLog
from agenarc.protocol.schema import Edge, Flow

_FAILURE_TEXT = "_error"


def check_wiring(graph: Graph, steps: list[Step], flow: Flow, report: ProblemLog) -> None:
    for link in graph.links:
        if link.source_port and link.edge is not None:
            edge = flow.edges[link.edge]
            if problem := _missing_output(steps[link.source], link.source_port, report):
                _about_outputs(steps[link.source], report)(problem, edge.source, link.edge)
            target = steps[link.target]
            # A Router's edge with no targetPort only lets a node run that has inputs of its own.
            is_fed = target.defaults or len(graph.incoming[link.target]) > 1
            if edge.target_port or not (is_fed and graph.is_choice(link)):
                _check_target(target, edge, link.target_port, link.edge, report)
    for step in steps:
        for key, port in step.stores.items():
            if problem := _missing_output(step, port, report):
                _about_outputs(step, report)(f"output_to_context.{key}: {problem}", step.id)
        for name in step.defaults:
            if step.traits.inputs is not None and name not in step.traits.inputs:
                report.warn(_no_port(step, "input", name, step.traits.inputs, report), step.id)
        for declared in step.node.outputs:
            if (real := step.traits.outputs) is not None and declared.name not in real:
                report.warn(_no_port(step, "output", declared.name, real, report), step.id)


def _about_outputs(step: Step, report: ProblemLog) -> Callable[..., None]:
    return report.warn if step.traits.ports_are_hints and not step.node.outputs else report.error


def _missing_output(step: Step, port: str, report: ProblemLog) -> str | None:
    known = [declared.name for declared in step.node.outputs] or step.traits.outputs
    if known is None or port in known or port == _FAILURE_TEXT:
        return None
    return _no_port(step, "output", port, known, report)


def _check_target(step: Step, edge: Edge, port: str, position: int, report: ProblemLog) -> None:
    declared = [declared.name for declared in step.node.inputs]
    known = declared or step.traits.inputs
    if known is not None and port not in known and not step.traits.joins:
        say = report.error if declared and edge.target_port else report.warn
        say(_no_port(step, "input", port, known, report), step.id, position)


def _no_port(step: Step, kind: str, port: str, known: Collection[str], report: ProblemLog) -> str:
    listing = f" It has: {', '.join(known)}." if known else ""
    return f"'{step.id}' has no {kind} '{port}'.{report.suggest(port, known) or listing}"
