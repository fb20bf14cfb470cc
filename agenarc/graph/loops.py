"""Finds a graph's loops, their heads, the links that return to them and the links that leave."""

from collections.abc import Collection, Iterator

from agenarc.graph.structure import Graph, Loop
from agenarc.protocol import ProblemLog

MAX_LOOP_NESTING = 50


def find_loops(graph: Graph, report: ProblemLog) -> None:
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
    for node in loop.members:
        if node not in graph.routers:
            continue
        edges = (link for link in graph.outgoing[node] if link.edge is not None)
        staying = [link for link in edges if link.target in loop.members]
        if not all(map(graph.is_choice, staying)):
            continue  # The loop goes on whatever this Router selects.
        ports = {link.source_port for link in staying}
        for link in graph.outgoing[node]:
            if graph.is_choice(link) and link.source_port not in ports:
                link.exits = link.exits or loop
