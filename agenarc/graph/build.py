"""Builds the graph of a flow, decides which fallback nodes stand by, and checks its shape."""

from collections import defaultdict
from collections.abc import Collection

from agenarc.graph.loops import find_loops
from agenarc.graph.structure import ERROR_PORTS, Graph
from agenarc.protocol import ProblemLog
from agenarc.protocol.schema import Flow


def build_graph(flow: Flow, report: ProblemLog, routers: Collection[int]) -> Graph:
    graph = Graph(flow, report, routers)
    _place_handlers(graph)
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


def _place_handlers(graph: Graph) -> None:
    """Puts each fallback on standby, unless the flow plainly gives it ordinary work too."""
    if graph.error_node is not None:
        graph.standby.add(graph.error_node)
    guarded_by: dict[int, list[int]] = defaultdict(list)
    for node, fallback in graph.fallback_of.items():
        guarded_by[fallback].append(node)
    if not guarded_by:
        return
    leading = _on_the_only_way_to_their_nodes(graph, set(guarded_by))
    for fallback in guarded_by.keys() - leading:
        if not _has_ordinary_work(graph, fallback, guarded_by[fallback]):
            graph.standby.add(fallback)
    for node, fallback in graph.fallback_of.items():
        if fallback not in leading:
            graph.link(node, fallback)


def _on_the_only_way_to_their_nodes(graph: Graph, fallbacks: set[int]) -> set[int]:
    """The fallbacks that come before all that they guard, so that nothing runs if they wait."""
    pending = [
        node
        for node, links in enumerate(graph.incoming)
        if node not in fallbacks
        if not any(link.source_port or link.source in fallbacks for link in links)
    ]
    reached = set(pending)
    leading: set[int] = set()
    while True:
        while pending:
            node = pending.pop()
            following = {link.target for link in graph.outgoing[node]} - fallbacks
            if node in graph.fallback_of:
                following.add(graph.fallback_of[node])
            pending.extend(following - reached)
            reached |= following
        if not (unreached := sorted(fallbacks - reached)):
            return leading
        fed = (n for n in unreached if any(link.source in reached for link in graph.incoming[n]))
        pending.append(first := next(fed, unreached[0]))
        leading.add(first)
        reached.add(first)


def _has_ordinary_work(graph: Graph, fallback: int, guarded: list[int]) -> bool:
    """Whether it is a Router's branch of its own, or takes the results of what it guards."""
    shared = {(link.source, link.source_port) for node in guarded for link in graph.incoming[node]}
    links = graph.incoming[fallback]
    own = (link for link in links if (link.source, link.source_port) not in shared)
    feeds = [link for link in own if link.source_port not in ("", *ERROR_PORTS)]
    if not feeds:
        return False
    after = graph.reachable(guarded)
    return any(graph.is_choice(link) or link.source in after for link in feeds)
