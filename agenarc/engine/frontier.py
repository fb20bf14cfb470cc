"""Decides which nodes run next and with which inputs. It runs nothing, so timing cannot reach it.

A node *settles*, by running or by being gated, once the sources of all its forward links have.
When nothing is left to settle, each loop either jumps back to its head, which starts a new *wave*
through the nodes after it, or ends. Until it ends, the exits that its Routers did not take stay
undecided, and so whatever follows the loop waits for it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

from agenarc.graph import Graph, Link, Loop

_NEVER = -1


class Frontier:
    """Tracks, for one run, which links carry values and which nodes are ready."""

    def __init__(self, graph: Graph, joins: Collection[int]) -> None:
        self._graph = graph
        self._joins = joins
        self._wave = 0
        # For each link: its value, the wave in which that was sent, and whether it is decided.
        self._values: list[Any] = [None] * len(graph.links)
        self._sent = [_NEVER] * len(graph.links)
        self._decided = [False] * len(graph.links)
        # The links whose null stands in for the output of a node that failed.
        self._stand_ins: set[int] = set()
        # For each node: its undecided forward links, and the wave in which it last settled.
        self._waiting = [len(links) for links in graph.incoming]
        self._settled_in = [_NEVER] * len(graph.ids)
        self._settled = [False] * len(graph.ids)
        for link in graph.links:
            self._waiting[link.target] -= link.back
        self._ready = [node for node, count in enumerate(self._waiting) if not count]
        self._exits: dict[Loop, dict[int, Link]] = defaultdict(dict)
        self._jumps: dict[Loop, set[int]] = defaultdict(set)
        # How often each loop under way has jumped, and each of its nodes has kept it going.
        self.laps: dict[Loop, int] = {}
        self._stays: dict[Loop, Counter[int]] = defaultdict(Counter)

    def next_round(self) -> list[int]:
        """The nodes to settle now, in file order. An empty round ends the run."""
        while not self._ready and (self._jumps or self._exits or self.laps):
            if not self._turn_loops():
                break
        ready, self._ready = self._ready, []
        ready.sort()
        return ready

    def is_gated(self, node: int) -> bool:
        links = self._graph.incoming[node]
        sent, last = self._sent, self._settled_in[node]
        if len(links) == 1 and not links[0].back and links[0].edge is not None:
            return sent[links[0].number] <= last
        if any(link.back and sent[link.number] == self._wave > last for link in links):
            return False
        forward = [link for link in links if not link.back and link.edge is not None]
        if not forward:
            # A cycle that needs its own data to start never starts.
            return any(link.source_port for link in links)
        if all(sent[link.number] <= last for link in forward):
            return True
        if node in self._joins:
            return False
        live_ports = {link.target_port for link in forward if sent[link.number] != _NEVER}
        return any(link.target_port not in live_ports for link in forward)

    def inputs(self, node: int) -> dict[str, Any]:
        if node in self._joins:
            return self._joined(node)
        links = self._graph.incoming[node]
        if len(links) > 1 and len({link.target_port for link in links}) < len(links):
            links = sorted(links, key=self._precedence)
        inputs = {}
        for link in links:
            if link.source_port and self._sent[link.number] != _NEVER:
                inputs[link.target_port] = self._values[link.number]
        return inputs

    def _precedence(self, link: Link) -> tuple[int, bool, int]:
        """Ranks the links into one port: the newest wins, then a real value, then the later one."""
        return self._sent[link.number], link.number not in self._stand_ins, link.number

    def _joined(self, node: int) -> dict[str, Any]:
        return {
            f"{self._graph.ids[link.source]}.{link.source_port}": self._values[link.number]
            for link in self._graph.incoming[node]
            if link.source_port
            and self._sent[link.number] > (self._settled_in[node] if link.back else _NEVER)
        }

    def stays_in_loop(self, node: int, outputs: dict[str, Any]) -> int:
        """Counts the times that `node` has kept its loop going; 0 if `outputs` leave the loop."""
        loop = self._graph.loop_of[node]
        staying = (link for link in self._graph.outgoing[node] if link.target in loop.members)
        if not any(self._carries(link, outputs) for link in staying):
            return 0
        self.laps.setdefault(loop, 0)
        self._stays[loop][node] += 1
        return self._stays[loop][node]

    def _carries(self, link: Link, outputs: dict[str, Any]) -> bool:
        is_chosen = link.source_port in outputs or not self._graph.is_choice(link)
        return is_chosen and link.edge is not None

    def settle(self, node: int, outputs: dict[str, Any] | None, failed: bool = False) -> None:
        """Sends a node's outputs on. None gates it; a `failed` node sends on all its links."""
        self._settled[node] = True
        self._settled_in[node] = self._wave
        chooses = not failed and node in self._graph.routers
        for link in self._graph.outgoing[node]:
            number = link.number
            is_dead = not self._carries(link, outputs or {}) if chooses else link.edge is None
            if outputs is None or is_dead:
                if link.exits:
                    self._exits[link.exits][number] = link
                elif not link.back:
                    self._decide(link)
                continue
            self._values[number] = outputs.get(link.source_port)
            if failed and link.source_port not in outputs:
                self._stand_ins.add(number)
            elif self._stand_ins:
                self._stand_ins.discard(number)
            if link.back:
                self._jumps[self._graph.loop_of[link.target]].add(number)
                continue
            self._sent[number] = self._wave
            if link.exits and link.exits in self._exits:
                self._exits[link.exits].pop(number, None)
            self._decide(link)

    def _decide(self, link: Link) -> None:
        self._decided[link.number] = True
        self._waiting[link.target] -= 1
        if not self._waiting[link.target]:
            self._ready.append(link.target)

    def _turn_loops(self) -> bool:
        """Jumps or ends each loop that has finished a lap and has no other such loop after it."""
        finished = {
            loop: self._settled_from(loop.head)
            for loop in (*self._jumps, *self._exits, *self.laps)
            if all(self._settled[node] for node in loop.members)
        }
        heads = {loop.head for loop in finished}
        due = [loop for loop, after in finished.items() if len(after & heads) == 1]
        self._wave += 1
        for loop in due:
            if loop in self._jumps:
                self._jump(loop, finished[loop])
        for loop in due:
            if self._settled[loop.head]:
                self._end(loop)
        return bool(due)

    def _settled_from(self, head: int) -> set[int]:
        found, pending = {head}, [head]
        while pending:
            for link in self._graph.outgoing[pending.pop()]:
                target = link.target
                if self._decided[link.number] and self._settled[target] and target not in found:
                    found.add(target)
                    pending.append(target)
        return found

    def _jump(self, loop: Loop, after: set[int]) -> None:
        self.laps[loop] = self.laps.get(loop, 0) + 1
        for number in self._jumps.pop(loop):
            self._sent[number] = self._wave
        for node in after:
            self._settled[node] = False
            for link in self._graph.outgoing[node]:
                if not self._decided[link.number]:
                    continue
                self._decided[link.number] = False
                self._waiting[link.target] += 1
                # A value that its target has not taken yet is kept for when the loop ends.
                if self._sent[link.number] <= self._settled_in[link.target]:
                    self._sent[link.number] = _NEVER
        self._ready.append(loop.head)

    def _end(self, loop: Loop) -> None:
        self.laps.pop(loop, None)
        self._stays.pop(loop, None)
        for link in self._exits.pop(loop, {}).values():
            if self._settled[link.source] and not self._decided[link.number]:
                self._decide(link)

    def divert(self, handler: int) -> None:
        """Abandons all work but `handler` and the nodes that follow it."""
        following = self._graph.reachable([handler])
        self._wave += 1
        for state in (self._exits, self._jumps, self.laps, self._stays):
            state.clear()
        self._ready.clear()
        for node in following:
            self._settled[node] = False
            self._waiting[node] = 0
        for link in self._graph.links:
            if link.source in following and not link.back:
                self._sent[link.number] = _NEVER
                self._decided[link.number] = False
                self._waiting[link.target] += 1
