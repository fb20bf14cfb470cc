"""Everything that the page can ask for. Each public method is `POST api/NAME`."""

import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from agenarc._base.text_edits import apply_edits
from agenarc._base.values import MAX_NESTING, nested_too_deeply, parse_json
from agenarc.engine import NodeSettings
from agenarc.engine.state import ExecutionContext
from agenarc.errors import AgenArcError, FileError
from agenarc.protocol.schema import Node
from agenarc.runtime import learn_secrets
from agenarc.tape import Call, accept_drift, why_none_are_kept
from agenarc.visualization.analysis import analyse, preview
from agenarc.visualization.cases import save_case
from agenarc.visualization.catalog import node_kinds
from agenarc.visualization.chat import Mode
from agenarc.visualization.questions import Answers
from agenarc.visualization.renaming import rename_file, rename_in_flow
from agenarc.visualization.trace import Data
from agenarc.visualization.workbench import Workbench
from agenarc.visualization.workspace import LAYOUT_SUFFIX

_MASK = re.compile(r"\[hidden key [0-9a-f]{8}\]")


class PageCalls:
    """Answers the page. Arguments are checked against the annotations, and results sent as JSON."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._workspace = bench.workspace
        self._keys: dict[str, str] = {}
        # These methods of others need no translation, so the page calls them as they are.
        self.delete = bench.workspace.delete
        self.stop, self.resume, self.decide = bench.stop, bench.resume, bench.decide
        self.tests, self.test_details = bench.cases.tests, bench.cases.test_details
        self.start_tests, self.stop_tests = bench.cases.start_tests, bench.cases.stop_tests
        self.start_events, self.stop_events = bench.start_events, bench.stop_events

    def project(self) -> Data:
        workspace = self._workspace
        flow = workspace.reference(workspace.location_of("").path)
        if flow is None:
            raise FileError(workspace.location.name, "its manifest's entry leaves the bundle.")
        self._bench.history.keep_flow_on_disk(self._bench.chat.runtime)
        return {
            "name": workspace.location.path.name,
            "identity": workspace.location.identity,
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
        self._learn_secrets()
        return {"text": self._masked(text), "version": version}

    def versions(self, paths: list[str]) -> list[str | None]:
        """Gives each file's version, or for one that cannot be read the reason."""

        def version(path: str) -> str | None:
            try:
                return self._workspace.version(path)
            except FileError as error:
                return str(error)

        return list(map(version, paths))

    def save(self, path: str, text: str, version: str | None) -> str | None:
        # The page may have read the file from an earlier server, which gave the same masks.
        as_on_disk = []
        with suppress(FileError):  # What is no longer text holds no key, and may be replaced.
            as_on_disk = _MASK.findall(self.read(path)["text"]) if _MASK.search(text) else []
        if unknown := set(_MASK.findall(text)).difference(self._keys, as_on_disk):
            problem = f"the key behind {min(unknown)} is no longer known. Type it again."
            raise FileError(path, problem)
        if path.endswith(".json") and not path.endswith(LAYOUT_SUFFIX):
            self._bench.history.keep_flow_on_disk(self._bench.chat.runtime)
        text = _MASK.sub(lambda found: self._keys.get(found[0], found[0]), text)
        return self._workspace.save(path, text, version)

    def _learn_secrets(self) -> None:
        # The flow may not load, so its secrets are taken from the manifests as they stand.
        files = filter(Path.is_file, map(self._workspace.root.joinpath, self._workspace.files()))
        learn_secrets(self._bench.secrets, config=self._bench.chat.config, files=files)

    def _masked(self, text: str) -> str:
        masks = []
        for start, end, _ in self._bench.secrets.edits(text):
            name = sha256(ascii(text[start:end]).encode()).hexdigest()[:8]
            self._keys[mask := f"[hidden key {name}]"] = text[start:end]
            masks.append((start, end, mask))
        return apply_edits(text, masks)

    def renaming_in_flow(
        self, file: str, node: str, port: str | None, to: str, unsaved: dict[str, str]
    ) -> Data:
        """Says what a new name for a node, or for its branch `port`, would change and leave."""
        return rename_in_flow(self._texts(unsaved), file, node, port, to)

    def renaming_file(self, path: str, to: str, unsaved: dict[str, str]) -> Data:
        self._workspace.check_rename(path, to)
        return rename_file(self._texts(unsaved), path, to)

    def _texts(self, unsaved: dict[str, str]) -> dict[str, str]:
        self._learn_secrets()
        texts = {}
        for name in self._workspace.files():
            with suppress(FileError):  # What is not text names nothing.
                texts[name] = self._masked(self._workspace.read(name)[0])
        texts |= {name: self._masked(text) for name, text in unsaved.items()}
        return {name: text for name, text in texts.items() if not name.endswith(LAYOUT_SUFFIX)}

    def rename(self, path: str, to: str) -> list[list[str]]:
        """Gives the old and the new name of each folder that has moved with the file."""
        workspace = self._workspace
        was = workspace.locate(path)
        _, *folders = workspace.rename(path, to).items()
        for old, new in ((was, workspace.locate(to)), *folders):
            self._bench.tapes.follow_rename(old, new)
        return [list(map(workspace.name_of, move)) for move in folders]

    async def choose(self, mode: Mode, tape: str | None = None, answers: Answers = ()) -> None:
        await self._bench.new_chat(mode, tape, answers=answers)

    async def reset(self, answers: Answers = ()) -> None:
        await self._bench.new_chat(self._bench.chat.mode, answers=answers)

    def send(self, text: str, user: str = "") -> None:
        """Sends a message. As in `agenarc shell`, it is JSON if it starts with a brace."""
        if not (text := text.strip()):
            raise AgenArcError("The message is empty. To run the flow with no input, send {}.")
        payload = parse_json(text, "The message") if text.startswith("{") else text
        if nested_too_deeply(payload):
            raise AgenArcError(f"The message is nested more than {MAX_NESTING} levels deep.")
        self._bench.send(payload, user=user.strip())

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

    def save_case(self, answers: Answers = ()) -> Data:
        self._bench.require_idle()
        with self._workspace.open_plan() as plan:
            return save_case(self._workspace, self._bench.chat, plan, answers)
