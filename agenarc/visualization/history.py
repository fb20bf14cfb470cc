"""Earlier runs, read back from their checkpoints. Nothing that they did is done again."""

import json
import re
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from agenarc._base.documents import read_text, write_atomically
from agenarc._base.values import json_or_none
from agenarc.config import get_config
from agenarc.engine import Origin, Plan, RunJournal, StoredRun, events
from agenarc.errors import AgenArcError, Halt
from agenarc.runtime import Runtime, TapeLink, learn_secrets, open_flow
from agenarc.vfs import SCHEME, Pins
from agenarc.visualization.speakers import speaker_of
from agenarc.visualization.trace import MOST_TRACES, Data, Trace, shown_as_text
from agenarc.visualization.workspace import Workspace

_LONGEST_SUMMARY = 100
_ADDRESS = re.compile(rf'"{SCHEME}([^"\\]+)"')
_ANY_SOURCE = "{{payload}}"  # It is valid as a prompt, as a script and in place of JSON.
_FOR_PEOPLE = ("label", "description")


class _CaughtUp(Halt):
    """The checkpoints of an unfinished run end here."""


class _Start(NamedTuple):
    payload: Any = None
    session: str = ""
    event: Data | None = None


class RunHistory:
    """The stored runs of one bundle, and the traces of the latest that were run or opened.

    A run can be read only with the flow that it began with, so a copy of each is kept beside them.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.traces: dict[str, Trace] = {}
        self._workspace = workspace
        self._starts: dict[str, _Start] = {}

    def keep(self, trace: Trace) -> None:
        self.traces[trace.id] = trace
        if len(self.traces) > MOST_TRACES:
            del self.traces[next(iter(self.traces))]

    def summaries(self, runtime: Runtime) -> list[Data]:
        runs, secrets = self._runs(runtime), runtime.secrets
        self._starts = {run.id: self._starts.get(run.id) or _start_of(runtime, run) for run in runs}
        return [
            {
                "id": run.id,
                "status": run.status,
                "started": round(run.started * 1000),
                "input": secrets.shorten(shown_as_text(start.payload, secrets), _LONGEST_SUMMARY),
                "session": start.session,
                "wasLive": not run.settings["tape"],
            }
            for run, start in zip(runs, self._starts.values(), strict=True)
        ]

    async def trace(self, runtime: Runtime, run_id: str) -> Trace:
        known, stored = self.traces.get(run_id), runtime.checkpoints.get(run_id)
        # Another program may have resumed it since.
        if not known or (stored and known.status not in ("running", stored.status)):
            self.keep(known := await self._read_back(runtime, runtime.checkpoints.find(run_id)))
        return known

    def keep_flow(self, runtime: Runtime, plan: Plan) -> None:
        """Copies a flow for the runs that began with it, and drops the copies that none needs."""
        if self._workspace.is_zipped or (copy := _copy_for(plan.digest)).exists():
            return
        learn_secrets(runtime.secrets, plan, config=get_config())
        texts = _flow_texts(plan)
        needed = {run.settings["flow"] for run in runtime.checkpoints.runs()}
        with suppress(OSError, AgenArcError):
            if plan.digest in needed and not any(map(runtime.secrets.edits, texts.values())):
                write_atomically(copy, json.dumps(texts))
                for other in copy.parent.glob("*.json"):
                    if other.stem not in needed:
                        other.unlink()

    def keep_flow_on_disk(self, runtime: Runtime) -> None:
        """Does the same for the flow as it is now, in case the command line has run it."""
        with suppress(AgenArcError):
            if any(not _copy_for(run.settings["flow"]).exists() for run in self._runs(runtime)):
                with self._workspace.open_plan() as plan:
                    self.keep_flow(runtime, plan)

    def open_to_resume(self, run: StoredRun) -> AbstractContextManager[Plan]:
        """Plans a run's flow for the rest of it. Since then, only its wording may have changed."""
        texts = _copied_texts(run)
        with suppress(AgenArcError):
            if all(_meaning(read_text(Path(p))) == _meaning(text) for p, text in texts.items()):
                flows = {"flow_files": texts | run.settings.get("flow_files", {})}
                run = run._replace(settings=run.settings | flows)
        return self._workspace.open_plan(run)

    def _open_to_read(self, run: StoredRun) -> AbstractContextManager[Plan]:
        """Plans a run's flow. Reading needs none of its prompts or scripts, which may be gone."""
        if self._workspace.is_zipped:
            return self._workspace.open_plan()
        flows = _copied_texts(run) | run.settings.get("flow_files", {})
        drafts, pins = {Path(name): text for name, text in flows.items()}, Pins()
        for flow, text in drafts.items():
            pins.texts |= {flow.parent / name: _ANY_SOURCE for name in _ADDRESS.findall(text)}
        return open_flow(run.bundle, pins=pins, drafts=drafts)

    def _runs(self, runtime: Runtime) -> list[StoredRun]:
        bundle = self._workspace.location.identity
        return [run for run in runtime.checkpoints.runs() if run.bundle == bundle]

    async def _read_back(self, runtime: Runtime, run: StoredRun) -> Trace:
        if run.bundle != self._workspace.location.identity:
            raise AgenArcError(f"Run {run.id} belongs to another bundle.")

        def listener(event: events.Event) -> None:
            trace(event)
            if isinstance(event, events.NodeStarted) and not event.replayed:
                raise _CaughtUp

        # A run that played a tape asks for one, though it stops before any call.
        unused = TapeLink(None, providers=lambda choices, messages: ())
        payload, session, event = _start_of(runtime, run)
        with self._open_to_read(run) as plan:
            trace = Trace(run.id, plan, payload, runtime.secrets, event)
            trace.session, trace.user = session, speaker_of(plan, session, event)
            replay = runtime.resume(plan, run.id, tape=unused, listener=listener, verify=_halt)
            try:
                trace.finish(await replay)
            except _CaughtUp:
                trace.end(run.status, None)
        trace.note_approvals(runtime.checkpoints.approvals.pending(run.id))
        return trace


def _halt(has_failed: bool) -> NoReturn:
    """Stops an unfinished run just before it would be stored as finished."""
    raise _CaughtUp


def _start_of(runtime: Runtime, run: StoredRun) -> _Start:
    with suppress(Halt):  # It handled a secret.
        journal = RunJournal(runtime.checkpoints, run.id, {})
        values = journal.load().values
        session, keys = journal.origin or Origin()
        event = None if keys is None else {key: values.get(key) for key in keys}
        return _Start(values.get("payload"), session, event)
    return _Start()


def _copy_for(digest: str) -> Path:
    return get_config().checkpoint_dir / "flows" / f"{digest}.json"


def _flow_texts(plan: Plan) -> dict[str, str]:
    bundles = (member.bundle for member in plan.family() if not member.bundle.zipped)
    return {
        str((b.root / b.manifest.entry if b.root else b.location.path).resolve()): b.flow_text
        for b in bundles
    }


def _copied_texts(run: StoredRun) -> dict[str, str]:
    with suppress(AgenArcError):
        if isinstance(texts := json_or_none(read_text(_copy_for(run.settings["flow"]))), dict):
            return texts
    return {}


def _meaning(text: str) -> Any:
    """Reads a flow without its layout, labels and descriptions."""
    flow = json_or_none(text.removeprefix("\ufeff"))
    for parts in (flow.get("nodes"), flow.get("edges")) if isinstance(flow, dict) else ():
        for part in parts if isinstance(parts, list) else ():
            for key in _FOR_PEOPLE if isinstance(part, dict) else ():
                part.pop(key, None)
    return flow
