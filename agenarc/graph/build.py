"""Builds the graph of a flow: places its fallbacks, finds its loops, and checks its shape."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from agenarc.graph.structure import ERROR_PORTS, Graph, Loop
from agenarc.protocol import ProblemLog
from agenarc.protocol.schema import Flow

MAX_LOOP_NESTING = 50


def build_graph(flow: Flow, report: ProblemLog, routers: Collection[int]) -> Graph:
    graph = Graph(flow, report, routers)
    _place_handlers(graph)
    _find_loops(graph, report)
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
    after = graph.reachable(guarded) if feeds else ()
    return any(graph.is_choice(link) or link.source in after for link in feeds)


def _find_loops(graph: Graph, report: ProblemLog) -> None:
    """Marks back links, so that all the other links form a graph without cycles."""
    everything = range(len(graph.ids))
    pending: list[tuple[Collection[int], Loop | None, int]] = [(everything, None, 0)]
    while pending:
        nodes, outer, depth = pending.pop()
        for members in _cycles(graph, nodes):
            loop = Loop(_choose_head(graph, members, nodes), members, outer)
            if depth == MAX_LOOP_NESTING:
                message = f"loops are nested more than {MAX_LOOP_NESTING} deep here."
                report.error(message, graph.ids[loop.head])
                return
            for link in graph.incoming[loop.head]:
                link.back = link.back or link.source in members
            graph.loop_of.update(dict.fromkeys(members, loop))
            _mark_exits(graph, loop)
            pending.append((members, loop, depth + 1))


def _cycles(graph: Graph, nodes: Collection[int]) -> Iterator[frozenset[int]]:
    """The strongly connected components that hold a cycle (Kosaraju's method, unrolled)."""
    if all(link.source < link.target for node in nodes for link in graph.outgoing[node]):
        return
    unclaimed = set(nodes)
    for root in reversed(_finishing_order(graph, nodes)):
        if root not in unclaimed:
            continue
        unclaimed.remove(root)
        component, cyclic = [root], False
        for node in component:
            for link in graph.incoming[node]:
                if link.back:
                    continue
                cyclic = cyclic or link.source == node
                if link.source in unclaimed:
                    unclaimed.remove(link.source)
                    component.append(link.source)
        if cyclic or len(component) > 1:
            yield frozenset(component)


def _finishing_order(graph: Graph, nodes: Collection[int]) -> list[int]:
    order: list[int] = []
    unseen = set(nodes)
    for root in nodes:
        if root not in unseen:
            continue
        unseen.remove(root)
        path = [(root, iter(graph.outgoing[root]))]
        while path:
            node, links = path[-1]
            for link in links:
                if link.target in unseen and not link.back:
                    unseen.remove(link.target)
                    path.append((link.target, iter(graph.outgoing[link.target])))
                    break
            else:
                order.append(node)
                path.pop()
    return order


def _choose_head(graph: Graph, members: frozenset[int], around: Collection[int]) -> int:
    """The member that is entered from outside and can best do without the loop's own results."""

    def unfitness(node: int) -> tuple[bool, ...]:
        links = [link for link in graph.incoming[node] if not link.back]
        inner = [link for link in links if link.source in members]
        outer = [link for link in links if link.source not in members]
        fed_ports = {"", *(link.target_port for link in outer)}
        return (
            not any(link.source in around for link in outer),
            any(link.edge is not None for link in inner),
            node in graph.standby,
            any(link.target_port not in fed_ports for link in inner),
            not any(link.source_port for link in outer),
        )

    return min(sorted(members), key=unfitness)


def _mark_exits(graph: Graph, loop: Loop) -> None:
    for node in loop.members.intersection(graph.routers):
        edges = (link for link in graph.outgoing[node] if link.edge is not None)
        staying = [link for link in edges if link.target in loop.members]
        if not all(map(graph.is_choice, staying)):
            continue  # The loop goes on whatever this Router selects.
        ports = {link.source_port for link in staying}
        for link in graph.outgoing[node]:
            if graph.is_choice(link) and link.source_port not in ports:
                link.exits = link.exits or loop
