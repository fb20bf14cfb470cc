"""What a run gives back."""

from typing import Any, NamedTuple

from agenarc.engine import Outputs, Plan
from agenarc.engine.events import Status
from agenarc.engine.state import ExecutionContext
from agenarc.operators import Log


class RunResult(NamedTuple):
    plan: Plan
    run_id: str
    status: Status
    error: str | None
    """Why it failed or was partial, without secrets."""
    outputs: dict[str, Outputs]
    """The latest outputs of every node that ran."""
    order: list[str]
    """The nodes as they finished. One that a loop ran three times is here three times."""
    context: ExecutionContext
    """Give it to the next run to go on with the conversation."""

    @property
    def answer(self) -> Any:
        """The message, else the data, of the last Log that had either.

        With no Log, it is the outputs of the last nodes.
        """
        graph, steps = self.plan.graph, self.plan.steps
        logs = [n for n in self.order if isinstance(steps[graph.numbers[n]].operator, Log)]
        if said := [Log.said(self.outputs[node]) for node in reversed(logs)]:
            return next((value for value in said if value is not None and value != ""), said[0])
        return {
            n: ports for n, ports in self.outputs.items() if graph.is_terminal(graph.numbers[n])
        }
