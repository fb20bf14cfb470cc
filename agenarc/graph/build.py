"""Builds the graph of a flow and checks its shape."""

from collections.abc import Collection

from agenarc.graph.handlers import place_handlers
from agenarc.graph.loops import find_loops
from agenarc.graph.structure import Graph
from agenarc.protocol import ProblemLog
from agenarc.protocol.schema import Flow


def build_graph(flow: Flow, report: ProblemLog, routers: Collection[int]) -> Graph:
    graph = Graph(flow, report, routers)
    place_handlers(graph)
    find_loops(graph, report)
    _check_entries(graph, report)
    return graph


def _check_entries(graph: Graph, report: ProblemLog) -> None:
    entries = [
        node
        for node, links in enumerate(graph.incoming)
        if all(link.back and not link.source_port for link in links)
    ]
    if not graph.ids:
        report.error("the flow has no nodes.")
    elif all(node in graph.standby for node in entries):
        report.error("the flow has no entry node: every node waits for another. Add a Trigger.")
    elif graph.loop_of:
        reached = graph.reachable(entries)
        for node, node_id in enumerate(graph.ids):
            if node not in reached:
                say = report.warn if node in graph.loop_of else report.error
                say("no entry node leads to it, so it never runs.", node_id)
