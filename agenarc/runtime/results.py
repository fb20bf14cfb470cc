"""What a run gives back."""

from typing import Any, NamedTuple

from agenarc.engine import ApprovalRequest, Origin, Outputs, Plan, Run
from agenarc.engine.events import RunFinished, Status
from agenarc.engine.state import ExecutionContext
from agenarc.operators import Log, bundle_of


class RunResult(NamedTuple):
    """What a run gives back. It is true only if the run was a success."""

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
    approvals: tuple[ApprovalRequest, ...] = ()
    """What it waits for, if its status is `waiting`."""
    origin: Origin | None = None
    """Whom it was for. None for a run that 1.0.0 stored."""
    event: dict[str, Any] | None = None
    """The event that started it, if one did and it has ended."""

    def __bool__(self) -> bool:
        return self.status == "success"

    @property
    def answer(self) -> Any:
        """The flow's answer: the message, else the data, of the last Log that had either.

        With no Log, it is the outputs of the last nodes, or None while the run waits.
        """
        graph, steps = self.plan.graph, self.plan.steps
        logs = [n for n in self.order if isinstance(steps[graph.numbers[n]].operator, Log)]
        if said := [Log.said(self.outputs[node]) for node in reversed(logs)]:
            return next((value for value in said if value is not None and value != ""), said[0])
        if self.status == "waiting":
            return None
        last = (node for node in self.outputs if graph.is_terminal(graph.numbers[node]))
        return {node: self.outputs[node] for node in last}


def result_of(run: Run, event: dict[str, Any] | None) -> RunResult:
    """Tells the listener that the run is over, and gives its result."""
    run_id, identity = run.shared.run_id, run.plan.bundle.location.identity
    for store, writes in run.held.items() if run.status in ("success", "partial") else ():
        for key, box in writes.items() if bundle_of(store) == identity else ():
            if box is not None:
                run.context.set(key, box[0])
    run.emit(RunFinished(run_id, run.status, run.error))
    outcome = run.status, run.error, run.outputs, run.order, run.context
    return RunResult(run.plan, run_id, *outcome, (), run.shared.journal.origin, event)
