"""Everything that the page can ask for. Each public method is `POST api/NAME`."""

import re
from pathlib import Path
from secrets import token_hex

from agenarc._base.secrets import apply_edits
from agenarc._base.values import MAX_NESTING, nested_too_deeply, parse_json
from agenarc.engine import NodeSettings
from agenarc.engine.state import ExecutionContext
from agenarc.errors import AgenArcError, FileError
from agenarc.protocol.schema import Node
from agenarc.runtime import learn_secrets
from agenarc.tape import Call, accept_drift, why_none_are_kept
from agenarc.visualization.analysis import analyse, preview
from agenarc.visualization.cases import run_case, save_case
from agenarc.visualization.catalog import node_kinds
from agenarc.visualization.chat import Mode
from agenarc.visualization.trace import Data
from agenarc.visualization.workbench import Workbench

_MASK = re.compile(r"\[hidden key [0-9a-f]{8}\]")


class PageCalls:
    """Answers the page. Arguments are checked against the annotations, and results sent as JSON."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._workspace = bench.workspace
        self._masks: dict[str, str] = {}
        # These methods of others need no translation, so the page calls them as they are.
        self.delete = bench.workspace.delete
        self.stop, self.resume = bench.stop, bench.resume
        self.start_events, self.stop_events = bench.start_events, bench.stop_events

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
        return list(node_kinds(folder if folder.is_dir() else None))

    def analyse(self, bundle: str, text: str) -> Data:
        return analyse(self._workspace, bundle, text)

    def preview(self, template: str, samples: dict[str, str], run: str | None) -> Data:
        trace = self._bench.history.traces.get(run or "")
        context = trace.context if trace else None
        return preview(template, context or ExecutionContext(), samples)

    def files(self) -> list[str]:
        """Lists the files. The page asks often, which is also how changes to tapes are noticed."""
        if self._bench.tapes.have_changed():
            self._bench.announce()
        return self._workspace.files()

    def read(self, path: str) -> Data:
        """Gives a file with a mask in place of each key. `save` turns the masks back into keys."""
        text, version = self._workspace.read(path)
        # The flow may not load, so its secrets are taken from the manifests as they stand.
        files = filter(Path.is_file, map(self._workspace.root.joinpath, self._workspace.files()))
        learn_secrets(self._bench.secrets, config=self._bench.chat.config, files=files)
        masks = [
            (start, end, self._masks.setdefault(text[start:end], f"[hidden key {token_hex(4)}]"))
            for start, end, _ in self._bench.secrets.edits(text)
        ]
        return {"text": apply_edits(text, masks), "version": version}

    def versions(self, paths: list[str]) -> list[str | None]:
        return [self._workspace.version(path) for path in paths]

    def save(self, path: str, text: str, version: str | None) -> str | None:
        keys = {mask: key for key, mask in self._masks.items()}
        text = _MASK.sub(lambda found: keys.get(found[0], found[0]), text)
        return self._workspace.save(path, text, version)

    def rename(self, path: str, to: str) -> None:
        was = self._workspace.locate(path)
        self._workspace.rename(path, to)
        self._bench.tapes.follow_rename(was, self._workspace.locate(to))

    async def choose(self, mode: Mode, tape: str | None = None) -> None:
        await self._bench.new_chat(mode, tape)

    async def reset(self) -> None:
        await self._bench.new_chat(self._bench.chat.mode)

    def send(self, text: str) -> None:
        """Sends a message. As in `agenarc shell`, it is JSON if it starts with a brace."""
        text = text.strip()
        payload = parse_json(text, "The message") if text.startswith("{") else text
        if nested_too_deeply(payload):
            raise AgenArcError(f"The message is nested more than {MAX_NESTING} levels deep.")
        self._bench.send(payload, None)

    def runs(self) -> list[Data]:
        return self._bench.history.summaries(self._bench.chat.runtime)

    async def run(self, id: str) -> Data:
        return (await self._bench.history.trace(self._bench.chat.runtime, id)).as_data()

    def add_reply(self, text: str) -> None:
        """Answers the last run's miss with a new scripted turn, and sends its message again."""
        prompt = self._last_fault("miss", self._workspace.takes_files).prompt
        assert prompt
        self._bench.tapes.add_reply(prompt, text)
        self._bench.retry()

    def accept_drift(self) -> None:
        """Does `agenarc tape accept` for the last run, and sends its message again."""
        chat = self._bench.chat
        self._last_fault("drift", self._bench.tapes.is_writable(chat.tape))
        assert chat.tape
        if not accept_drift(chat.tape):
            gone = "The tape has changed since the last run. Send the message again."
            raise AgenArcError(why_none_are_kept() or gone)
        self._bench.retry()

    def _last_fault(self, outcome: str, may_write: bool) -> Call:
        self._bench.require_idle()
        if not may_write:
            raise AgenArcError("The IDE changes only tapes that are inside the bundle's folder.")
        with self._workspace.open_plan():  # The tape is left alone unless the flow can run on it.
            for call in self._bench.chat.conversation.latest_faults:
                if call.outcome == outcome:
                    return call
        raise AgenArcError(f"The last run had no {outcome}.")

    def save_case(self) -> Data:
        self._bench.require_idle()
        with self._workspace.open_plan() as plan:
            return save_case(self._workspace, self._bench.chat, plan)

    async def run_case(self, path: str) -> Data:
        return await run_case(self._workspace, path)
