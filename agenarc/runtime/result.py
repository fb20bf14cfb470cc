"""What a run gives back."""

from typing import Any, NamedTuple

from agenarc.engine.events import Status
from agenarc.engine.operator import Outputs
from agenarc.engine.plan import Plan
from agenarc.engine.state import ExecutionContext
from agenarc.operators.basic import Log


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
        """The last Log's message, else its data. With no Log, the outputs of the last nodes."""
        graph = self.plan.graph
        for node in reversed(self.order):
            if isinstance(self.plan.steps[graph.numbers[node]].operator, Log):
                message, data = (self.outputs[node].get(port) for port in ("message", "data"))
                return data if message is None or (message == "" and data is not None) else message
        return {
            n: ports for n, ports in self.outputs.items() if graph.is_terminal(graph.numbers[n])
        }
