"""Which nodes of a round may start before their turn without changing any result.

A round means "one after another, in file order". A node that only waits may start early if the
nodes before it cannot change what its templates give.
"""

from agenarc.engine.plan import Plan, Step
from agenarc.engine.templates import Key

_ERROR_KEYS = ("_error_node_id", "_error_message", "_error_type")


class PendingWrites:
    """What the nodes that have not had their turn yet may still change."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._added: set[int] = set()
        self._anything = False
        self._keys: set[str] = set()
        self._nodes: set[str] = set()

    def add(self, step: Step) -> None:
        """Counts in `step`, and the fallbacks that may run in its place."""
        while step.number not in self._added:
            self._added.add(step.number)
            traits = step.traits
            self._anything |= traits.uses_context or (traits.effect and not traits.overlaps)
            self._nodes.add(_root(step.id))
            self._keys.update(map(_root, step.stores))
            if step.node.error_handling:
                self._keys.update((_root(f"retry_{step.id}"), *_ERROR_KEYS))
            step = self._plan.steps[self._plan.graph.fallback_of.get(step.number, step.number)]

    def may_affect(self, step: Step) -> bool:
        varying = [value for value in step.expandables() if not value.is_constant]
        if not varying:
            return False
        return self._anything or any(
            self._may_change(key)
            for value in varying
            for template in value.templates()
            for key in template.keys()  # noqa: SIM118  (not a dictionary)
        )

    def _may_change(self, key: Key) -> bool:
        if key[0] in self._keys:
            return True
        if key[0] == "context":
            return self._may_change(key[1:]) if key[1:] else bool(self._keys)
        return key[0] == "nodes" and bool(self._nodes if len(key) == 1 else key[1] in self._nodes)


def _root(name: str) -> str:
    return name.partition(".")[0]
