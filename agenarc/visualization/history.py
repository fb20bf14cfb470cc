"""Earlier runs, read back from their checkpoints. Nothing that they did is done again."""

from contextlib import suppress
from typing import Any, NoReturn

from agenarc.engine import RunJournal, StoredRun, events
from agenarc.errors import AgenArcError, Halt
from agenarc.runtime import Runtime, TapeLink
from agenarc.visualization.trace import MOST_TRACES, Data, Trace, shown_as_text
from agenarc.visualization.workspace import Workspace

_LONGEST_SUMMARY = 100


class _CaughtUp(Halt):
    """The checkpoints of an unfinished run end here."""


class RunHistory:
    """The stored runs of one bundle, and the traces of the latest that were run or opened."""

    def __init__(self, workspace: Workspace) -> None:
        self.traces: dict[str, Trace] = {}
        self._workspace = workspace
        self._payloads: dict[str, Any] = {}

    def keep(self, trace: Trace) -> None:
        self.traces[trace.id] = trace
        if len(self.traces) > MOST_TRACES:
            del self.traces[next(iter(self.traces))]

    def summaries(self, runtime: Runtime) -> list[Data]:
        bundle, secrets = self._workspace.location.identity, runtime.secrets
        runs = [run for run in runtime.checkpoints.runs() if run.bundle == bundle]
        self._payloads = {
            run.id: self._payloads.get(run.id) or _payload_of(runtime, run) for run in runs
        }
        return [
            {
                "id": run.id,
                "status": run.status,
                "started": round(run.started * 1000),
                "input": secrets.shorten(shown_as_text(payload, secrets), _LONGEST_SUMMARY),
            }
            for run, payload in zip(runs, self._payloads.values(), strict=True)
        ]

    async def trace(self, runtime: Runtime, run_id: str) -> Trace:
        if run_id not in self.traces:
            self.keep(await self._read_back(runtime, runtime.checkpoints.find(run_id)))
        return self.traces[run_id]

    async def _read_back(self, runtime: Runtime, run: StoredRun) -> Trace:
        if run.bundle != self._workspace.location.identity:
            raise AgenArcError(f"Run {run.id} belongs to another bundle.")

        def listener(event: events.Event) -> None:
            trace(event)
            if isinstance(event, events.NodeStarted) and not event.replayed:
                raise _CaughtUp

        # A run that played a tape asks for one, though it stops before any call.
        unused = TapeLink(None, providers=lambda choices, messages: ())
        with self._workspace.open_plan(run) as plan:
            trace = Trace(run.id, plan, _payload_of(runtime, run), runtime.secrets)
            replay = runtime.resume(plan, run.id, tape=unused, listener=listener, verify=_halt)
            try:
                trace.finish(await replay)
            except _CaughtUp:
                trace.end(run.status, None)
        return trace


def _halt(has_failed: bool) -> NoReturn:
    """Stops an unfinished run just before it would be stored as finished."""
    raise _CaughtUp


def _payload_of(runtime: Runtime, run: StoredRun) -> Any:
    with suppress(Halt):  # It handled a secret.
        return RunJournal(runtime.checkpoints, run.id, {}).load().values.get("payload")
    return None
