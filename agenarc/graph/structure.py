"""A flow's nodes and edges as numbers, ready to be scheduled. A node's number is its file order."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from agenarc.protocol import UNREADABLE, ProblemLog
from agenarc.protocol.schema import Flow

# The ports on which a node speaks of its own failure.
ERROR_PORTS = ("error", "success", "_error")
# The one port on which a Router sends something whatever it selects.
SELECTED = "_selected"


@dataclass(slots=True, eq=False)
class Link:
    """An edge between two known nodes. Both ports are empty on a control edge."""

    number: int
    source: int
    target: int
    source_port: str
    target_port: str
    edge: int | None
    """Its position in the file. The link that makes a fallback wait for its node has none."""
    back: bool = False
    """Whether it returns to the head of a loop."""
    exits: "Loop | None" = None
    """The outermost loop that a Router ends by choosing this link."""


@dataclass(slots=True, eq=False)
class Loop:
    """Nodes that lead to each other, entered at `head`. `members` includes inner loops' nodes."""

    head: int
    members: frozenset[int]
    outer: "Loop | None"


class Graph:
    """The links of a flow, by node. `build_graph` adds its loops and its standby nodes."""

    def __init__(self, flow: Flow, report: ProblemLog, routers: Collection[int]) -> None:
        self.ids = [node.id for node in flow.nodes]
        self.numbers: dict[str, int] = {}
        for number, node_id in enumerate(self.ids):
            if (first := self.numbers.setdefault(node_id, number)) != number:
                problem = f"duplicate id: nodes[{first}] and nodes[{number}] both have it."
                report.error(problem, node_id)
        self.routers = routers
        self.links: list[Link] = []
        self.incoming: list[list[Link]] = [[] for _ in self.ids]
        self.outgoing: list[list[Link]] = [[] for _ in self.ids]
        # The innermost loop of each node that is in one.
        self.loop_of: dict[int, Loop] = {}
        self.fallback_of: dict[int, int] = {}
        # Nodes that run only when another fails.
        self.standby: set[int] = set()
        self._add_edges(flow, report)
        handler = flow.error_node
        self.error_node = self._find(handler, "errorNode", report, None, None) if handler else None
        for number, node in enumerate(flow.nodes):
            if node.error_handling and node.fallback_id:
                fallback = self._find(node.fallback_id, "fallbackNode", report, node.id, None)
                if fallback == number:
                    report.error("a node cannot be its own fallbackNode; use 'retry'.", node.id)
                elif fallback is not None:
                    self.fallback_of[number] = fallback

    def _add_edges(self, flow: Flow, report: ProblemLog) -> None:
        for position, edge in enumerate(flow.edges):
            if edge.source == UNREADABLE:
                continue
            source = self._find(edge.source, "source", report, None, position)
            target = self._find(edge.target, "target", report, None, position)
            if source is None or target is None:
                continue
            if port := edge.source_port:
                self.link(source, target, position, (port, edge.target_port or port))
                continue
            if edge.target_port:
                message = f"{edge} has no sourcePort, so it orders the nodes and carries nothing."
                report.warn(message, edge=position)
            # A control edge into a Trigger only means "wait for the next input".
            if flow.nodes[target].type != "Trigger":
                self.link(source, target, edge=position)

    def _find(
        self, name: str, role: str, report: ProblemLog, node: str | None, edge: int | None
    ) -> int | None:
        if (number := self.numbers.get(name)) is None:
            hint = report.suggest(name, self.numbers)
            report.error(f"the {role} '{name}' is not a node.{hint}", node, edge)
        return number

    def link(
        self, source: int, target: int, edge: int | None = None, ports: tuple[str, str] = ("", "")
    ) -> None:
        link = Link(len(self.links), source, target, ports[0], ports[1], edge)
        self.links.append(link)
        self.outgoing[source].append(link)
        self.incoming[target].append(link)

    def is_choice(self, link: Link) -> bool:
        """Whether `link` is live only when a Router selects it."""
        return link.source in self.routers and link.source_port not in ("", SELECTED)

    def reachable(self, starts: Iterable[int]) -> set[int]:
        """`starts`, and every node that links lead to from them without going round a loop."""
        pending = list(starts)
        found = set(pending)
        while pending:
            for link in self.outgoing[pending.pop()]:
                if link.target not in found and not link.back:
                    found.add(link.target)
                    pending.append(link.target)
        return found

    def is_terminal(self, node: int) -> bool:
        return all(link.edge is None for link in self.outgoing[node])
