"""Everything that the page can ask for. Each public method is `POST api/NAME`."""

from contextlib import suppress
from typing import Any

from agenarc._base.documents import read_text
from agenarc._base.paths import TAPE_SUFFIX
from agenarc.engine import NodeSettings
from agenarc.engine.state import ExecutionContext
from agenarc.errors import AgenArcError, FileError
from agenarc.protocol import MAX_NESTING, nested_too_deeply, parse_json
from agenarc.protocol.schema import Node
from agenarc.tape import Call, accept_drift
from agenarc.visualization import analysis, cases, history, tapes
from agenarc.visualization.catalog import node_kinds
from agenarc.visualization.conversation import Mode
from agenarc.visualization.masking import Masks, declared_secrets
from agenarc.visualization.session import Session
from agenarc.visualization.trace import Data, shown_as_text

_LONGEST_SUMMARY = 100


class Api:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._workspace = session.workspace
        self._masks = Masks(session.redactor)
        self._payloads: dict[str, Any] = {}
        self._tape_stamps: object = None

    def project(self) -> Data:
        workspace = self._workspace
        flow = workspace.reference(workspace.location_of("").path)
        if flow is None:
            raise FileError(workspace.location.name, "its manifest's entry leaves the bundle.")
        return {
            "name": workspace.location.path.name,
            "readOnly": workspace.is_zipped,
            "takesFiles": workspace.takes_files,
            "flow": flow,
            "nodeSchema": Node.model_json_schema(),
            "commonSettings": list(NodeSettings.model_fields),
        }

    def catalog(self, bundle: str) -> list[Data]:
        folder = self._workspace.location_of(bundle).path
        return node_kinds(folder if folder.is_dir() else None)

    def analyse(self, bundle: str, text: str) -> Data:
        return analysis.analyse(self._workspace, bundle, text)

    def preview(self, template: str, samples: dict[str, str], run: str | None) -> Data:
        trace = self._session.traces.get(run or "")
        context = trace.context if trace else None
        return analysis.preview(template, context or ExecutionContext(), samples)

    def files(self) -> list[str]:
        """The page asks this often, which is also how changes to tapes are noticed."""
        with suppress(OSError):
            stamps = {name: path.stat().st_mtime_ns for name, path in self._session.tapes.items()}
            if stamps != self._tape_stamps:
                self._tape_stamps = stamps
                self._session.announce()
        return self._workspace.files()

    def read(self, path: str) -> Data:
        text, version = self._workspace.read(path)
        self._session.redactor.add(declared_secrets(self._workspace))
        return {"text": self._masks.hide(text), "version": version}

    def versions(self, paths: list[str]) -> list[str | None]:
        return [self._workspace.version(path) for path in paths]

    def save(self, path: str, text: str, version: str | None) -> str | None:
        return self._workspace.save(path, self._masks.restore(text), version)

    def rename(self, path: str, to: str) -> None:
        session, workspace = self._session, self._workspace
        was = workspace.locate(path)
        workspace.rename(path, to)
        if session.conversation.tape == was and not was.exists():
            session.play(workspace.locate(to))

    def delete(self, path: str) -> None:
        self._workspace.delete(path)

    async def choose(self, mode: Mode, tape: str | None = None) -> None:
        await self._session.restart(mode, tape)

    async def reset(self) -> None:
        await self._session.restart(self._session.conversation.mode)

    def send(self, text: str) -> None:
        """As in `agenarc shell`, a message is JSON if it starts with a brace."""
        text = text.strip()
        payload = parse_json(text, "The message") if text.startswith("{") else text
        if nested_too_deeply(payload):
            raise AgenArcError(f"The message is nested more than {MAX_NESTING} levels deep.")
        self._session.send(payload)

    async def stop(self) -> None:
        await self._session.stop()

    async def resume(self, id: str) -> None:
        await self._session.resume(id)

    def runs(self) -> list[Data]:
        runtime, redactor = self._session.conversation.runtime, self._session.redactor
        stored = history.stored_runs(runtime, self._workspace.location.identity)
        self._payloads = {
            run.id: self._payloads.get(run.id) or history.payload_of(runtime, run.id)
            for run in stored
        }
        return [
            {
                "id": run.id,
                "status": run.status,
                "started": round(run.started * 1000),
                "input": shown_as_text(self._payloads[run.id], redactor)[:_LONGEST_SUMMARY],
            }
            for run in stored
        ]

    async def run(self, id: str) -> Data:
        return (await self._session.trace(id)).as_data()

    def add_reply(self, text: str) -> None:
        """Answers the last run's miss with a new scripted turn, and sends its message again."""
        session, workspace = self._session, self._workspace
        prompt = self._last_fault("miss").prompt
        assert prompt
        tape = session.conversation.tape
        # A case fails if its tape has a turn that it does not use, so that tape is copied too.
        if tape and session.tape_is_writable and not tapes.belongs_to_a_case(tape):
            name = workspace.name_of(tape)
            old, version = workspace.read(name)
        else:
            name = tapes.free_name(workspace, "replies") + TAPE_SUFFIX
            old, version = read_text(tape) if tape else "", None
        workspace.save(name, tapes.with_reply(old, name, prompt, text, session.redactor), version)
        session.play(workspace.locate(name))
        session.retry()

    def accept_drift(self) -> None:
        """`agenarc tape accept` for the last run, whose message is then sent again."""
        session = self._session
        self._last_fault("drift")
        assert session.conversation.tape
        session.conversation.note_drift()
        accept_drift(session.conversation.tape)
        session.retry()

    def _last_fault(self, outcome: str) -> Call:
        session = self._session
        session.require_idle()
        if not (self._workspace.takes_files if outcome == "miss" else session.tape_is_writable):
            raise AgenArcError("The IDE changes only tapes that are inside the bundle's folder.")
        with session.plan():  # The tape is left alone unless the flow can then be run on it.
            for call in session.conversation.latest_faults:
                if call.outcome == outcome:
                    return call
        raise AgenArcError(f"The last run had no {outcome}.")

    def save_case(self) -> Data:
        session = self._session
        session.require_idle()
        with session.plan() as plan:
            return cases.save_case(self._workspace, session.conversation, plan, session.redactor)

    async def run_case(self, path: str) -> Data:
        return await cases.run_case(self._workspace, path)

    async def start_events(self) -> None:
        await self._session.start_events()

    async def stop_events(self) -> None:
        await self._session.stop_events()
