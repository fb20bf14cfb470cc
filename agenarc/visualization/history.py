"""Earlier runs, read back from their checkpoints. Nothing that they did is done again."""

from contextlib import suppress
from typing import Any

from agenarc._base.secrets import Secrets
from agenarc.engine import Plan, RunJournal, StoredRun, events
from agenarc.errors import AgenArcError, Halt
from agenarc.runtime import Runtime, TapeLink
from agenarc.visualization.trace import Trace


class _CaughtUp(Halt):
    """The checkpoints of an unfinished run end here."""


def stored_runs(runtime: Runtime, bundle: str) -> list[StoredRun]:
    return [run for run in runtime.checkpoints.runs() if run.bundle == bundle]


def require_own(runtime: Runtime, bundle: str, run_id: str) -> None:
    if runtime.checkpoints.find(run_id).bundle != bundle:
        raise AgenArcError(f"Run {run_id} belongs to another bundle.")


def payload_of(runtime: Runtime, run_id: str) -> Any:
    with suppress(Halt):  # It handled a secret.
        return RunJournal(runtime.checkpoints, run_id, {}).load().values.get("payload")
    return None


async def read_back(runtime: Runtime, plan: Plan, run_id: str, redactor: Secrets) -> Trace:
    stored = runtime.checkpoints.find(run_id)
    trace = Trace(stored.id, plan, payload_of(runtime, stored.id), redactor)

    def listener(event: events.Event) -> None:
        trace(event)
        if isinstance(event, events.NodeStarted) and not event.replayed:
            raise _CaughtUp

    def never_finish(failed: bool) -> None:
        raise _CaughtUp

    # A run that played a tape asks for one, though it stops before any call.
    unused = TapeLink(None, providers=lambda choices, messages: ())
    try:
        trace.finish(
            await runtime.resume(
                plan, stored.id, tape=unused, listener=listener, verify=never_finish
            )
        )
    except _CaughtUp:
        trace.end(stored.status, None)
    return trace
