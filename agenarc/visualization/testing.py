"""The Tests panel: runs `agenarc lab` on a bundle's cases, and keeps what it found."""

import asyncio
import json
import os
import re
import shlex
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

from agenarc import tape
from agenarc._base.process.async_child import AsyncChild
from agenarc._base.secrets import REDACTED, Secrets
from agenarc._base.text import escape_braces, plural, some_of
from agenarc.config import get_config
from agenarc.errors import AgenArcError
from agenarc.reports import CaseResult, read_report
from agenarc.visualization import findings
from agenarc.visualization.case_text import WrittenText, texts_in, with_texts
from agenarc.visualization.chat import NO_PROVIDER
from agenarc.visualization.questions import Answers, answer_to
from agenarc.visualization.suite import CaseShelf, ListedFile, Surroundings
from agenarc.visualization.trace import Data, Publish
from agenarc.visualization.workspace import Workspace

Task = Literal["run", "sweep", "audit", "record", "accept", "expect"]
_TRIALS = ("sweep", "audit")
_Chosen = dict[str, ListedFile]
"""The ids of some cases, each with its file."""
_LONGEST_WHOLE_REPLY = 3000  # A transcript shortens a longer one.


class _Found(NamedTuple):
    result: CaseResult
    fingerprint: str
    """That of its file when the run began."""
    surroundings: Surroundings


class CaseBench:
    """Does one task at a time, for some cases or all. `publish` tells the pages to look again."""

    def __init__(self, workspace: Workspace, secrets: Secrets, publish: Publish) -> None:
        self._workspace, self._secrets, self._publish = workspace, secrets, publish
        self._shelf = CaseShelf(workspace)
        self._reading = asyncio.Lock()
        self._found: dict[str, dict[str, _Found]] = defaultdict(dict)
        """For each case, its latest result under `run`, and that of each trial under its name."""
        self._unchanged: set[Surroundings] = set()
        self._working: asyncio.Task[None] | None = None
        self._busy: Data | None = None
        self._outcome: Data | None = None

    async def tests(self) -> Data:
        listed = await self._files()
        files = [
            {"name": file.name, "problem": file.problem}
            | {"cases": [self._summary(file, case) for case in file.cases]}
            for file in listed
        ]
        return {"files": files, "busy": self._busy, "outcome": self._outcome}

    async def test_details(self, id: str) -> Data:
        (file,) = (await self._choose([id])).values()
        found, path = self._found[id], Path(self._workspace.location.name, file.name)
        address = file.cases[id].address_in(os.path.normpath(path))
        details: Data = {"id": id, "command": shlex.join(["agenarc", "lab", "run", address])}
        details["replay"] = findings.replay_of(found["run"].result) if found else None
        for trial, groups in (("sweep", findings.sweep_of), ("audit", findings.audit_of)):
            details[trial] = list(groups(found[trial].result)) if trial in found else None
        return details

    async def start_tests(self, task: Task, ids: list[str] | None, answers: Answers = ()) -> None:
        """Starts a task for these cases or files, or with None for all."""
        await self._files(follows_children=True)
        chosen = await self._choose(ids)
        if self._working:
            raise AgenArcError("The tests are running. Wait for them, or stop them.")
        self._outcome = None
        work: Coroutine[Any, Any, None]
        if task == "record":
            work = self._record(chosen, self._how_to_record(chosen, answers))
        elif task == "accept":
            work = self._run(self._accept(chosen))
        elif task == "expect":
            if not (changed := self._expect_replies(chosen)):
                raise AgenArcError("Only a reply that is expected word for word can be replaced.")
            work = self._expect_the_rest(changed)
        else:
            work = self._run(chosen, task)
        self._busy = {"task": task, "ids": list(chosen)}
        self._working = asyncio.create_task(self._work(work))
        self._publish({"kind": "tests"})

    async def stop_tests(self) -> None:
        if working := self._working:
            await asyncio.sleep(0)  # A task that is cancelled before it begins cleans nothing up.
            working.cancel()
            await asyncio.wait([working])

    async def _files(self, follows_children: bool = False) -> list[ListedFile]:
        async with self._reading:
            if follows_children:
                self._shelf.follow_children()
            around = {one.surroundings for own in self._found.values() for one in own.values()}
            self._unchanged = await asyncio.to_thread(self._shelf.unchanged, around)
            return await asyncio.to_thread(self._shelf.files)

    def _holds(self, found: _Found, file: ListedFile) -> bool:
        return found.fingerprint == file.fingerprint and found.surroundings in self._unchanged

    async def _choose(self, ids: list[str] | None) -> _Chosen:
        files, wanted = await self._files(), set(ids or ())
        known = {case: file for file in files for case in file.cases}
        for name in wanted.difference(known, (file.name for file in known.values())):
            problem = next((file.problem for file in files if file.name == name), None)
            raise AgenArcError(problem or f"{name} is not one of this bundle's cases.")
        chosen = {c: f for c, f in known.items() if ids is None or c in wanted or f.name in wanted}
        if not chosen:
            raise AgenArcError("There is no case to run.")
        return chosen

    def _summary(self, file: ListedFile, case: str) -> Data:
        found, listed = self._found.get(case, {}), file.cases[case]
        summary: Data = {"id": case, "name": case.removeprefix(file.name).removeprefix("::")}
        summary |= {"title": listed.title, "replay": None, "sweep": None, "audit": None}
        for key, one in found.items():
            result, entry = one.result, dict[str, Any](isCurrent=self._holds(one, file))
            if key == "run":
                entry["verdict"] = findings.plain_verdict(result)
                entry["text"] = findings.summary_of(result)
                entry["canAccept"] = any(f.is_drift for f in result.failures)
                entry["canExpect"] = any(_new_replies(result)) and len(file.cases) == 1
            else:
                entry["verdict"] = "failed" if result.failed_trial else "passed"
            summary["replay" if key == "run" else key] = entry
        return summary

    async def _work(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except asyncio.CancelledError:
            self._outcome = {"tone": "warning", "text": "It was stopped before it had a result."}
        except Exception as error:
            text = str(error) if isinstance(error, AgenArcError) else repr(error)
            self._outcome = {"tone": "error", "text": text}
        finally:
            self._working = self._busy = None
            self._publish({"kind": "tests"})

    async def _run(self, ids: _Chosen, task: str = "run") -> None:
        began = time.time_ns()
        chosen = await self._choose(list(ids))  # They may have just been recorded or changed.
        with TemporaryDirectory(prefix="agenarc-") as folder:
            report, options = Path(folder, "report.json"), [f"--{task}"] * (task in _TRIALS)
            options += [f"--json={report}", f"--opened-files={(notes := Path(folder, 'opened'))}"]
            _, printed = await self._lab("run", chosen, *options)
            if not (report.exists() and notes.exists()):
                raise AgenArcError(printed)
            results = (await asyncio.to_thread(read_report, report)).cases
            opened = json.loads(notes.read_bytes())
        async with self._reading:
            around = await asyncio.to_thread(self._shelf.surroundings, **opened, since_ns=began)
        whole = {f"{self._workspace.root.as_posix()}/{case}": case for case in chosen}
        start = _start_of([result.id for result in results], set(whole))
        for result in results:
            if case := whole.get(start + result.id):
                found = self._found[case]
                found["run"] = _Found(result, chosen[case].fingerprint, around)
                if task in _TRIALS:
                    found.pop(task, None)
                    if findings.plain_verdict(result) == "passed":
                        found[task] = found["run"]

    def _how_to_record(self, chosen: _Chosen, answers: Answers) -> list[str]:
        if not (providers := get_config().provider_names()):
            raise AgenArcError(NO_PROVIDER)
        for case, file in chosen.items():
            self._require_inside(file.cases[case].tape_path(recording=True))
        text = (
            f"This calls your provider ({some_of(providers)}) for {plural(len(chosen), 'case')}, "
            "which may cost money, and replaces the recorded replies."
        )
        options = {"missing": "Record only what is missing", "all": "Record"}
        return ["--missing"] * (answer_to(answers, "Record live?", text, **options) == "missing")

    async def _record(self, chosen: _Chosen, options: list[str]) -> None:
        code, printed = await self._lab("record", chosen, *options)
        self._outcome = {"tone": "warning" if code else "good", "text": "Recorded.", "log": printed}
        if code:
            self._outcome["text"] = "The recording did not pass. The command's output says why."
        await self._run(chosen)

    def _accept(self, chosen: _Chosen) -> _Chosen:
        """Does `agenarc tape accept --from` with the latest results, and gives the cases in it."""
        runs: dict[Path, list[tape.LastRun]] = defaultdict(list)
        drifted = self._current(chosen, lambda result: any(f.is_drift for f in result.failures))
        for result in drifted.values():
            for drift in filter(None, (take.drift for take in result.all_takes)):
                runs[Path(drift.tape).resolve()].append(tape.LastRun.from_data(drift.run))
        accepted, refused = 0, []
        for path, own in runs.items():
            try:
                self._require_inside(path)
                accepted += len(tape.accept_drift(path, runs=own))
            except AgenArcError as error:
                refused.append(str(error).replace(f"{self._workspace.root}{os.sep}", ""))
        if not accepted:
            raise AgenArcError("\n".join(refused) or "These cases have no drift to accept.")
        said = f"Accepted {plural(accepted, 'turn')}. Their replies answer the old prompts."
        tone = "warning" if refused else "good"
        self._outcome = {"tone": tone, "text": "\n".join([said, *refused])}
        return {case: chosen[case] for case in drifted}

    def _expect_replies(self, chosen: _Chosen) -> _Chosen:
        """Makes each step that expects one plain text expect the reply that it got."""
        changed = {}
        for case, result in self._current(chosen, lambda r: any(_new_replies(r))).items():
            file, replies = chosen[case], dict(_new_replies(result))
            source, version = self._workspace.read(file.name)
            changes: dict[WrittenText, str] = {}
            for text in texts_in(source) if len(file.cases) == 1 else ():
                match text.place:
                    case ("steps", int(at), "expect", "reply") if not text.is_key and at in replies:
                        changes[text] = escape_braces(self._secrets.text(replies[at]))
            if (text_then := with_texts(source, changes)) != source:
                self._workspace.save(file.name, text_then, version)
                changed[case] = file
        return changed

    async def _expect_the_rest(self, changed: _Chosen) -> None:
        """A replay ends at the first step that fails, so each one may show another new reply."""
        self._outcome = {"tone": "good", "text": "The case now expects the new replies."}
        for _ in range(max(len(file.cases[case].spec.steps) for case, file in changed.items())):
            await self._run(changed)
            if not (changed := self._expect_replies(await self._choose(list(changed)))):
                return

    def _current(
        self, chosen: _Chosen, fits: Callable[[CaseResult], bool]
    ) -> dict[str, CaseResult]:
        """Gives the results that fit, of those that are for the files as they are now."""
        found = {case: self._found[case]["run"] for case in chosen if "run" in self._found[case]}
        current = {c: f.result for c, f in found.items() if self._holds(f, chosen[c])}
        if not current:
            raise AgenArcError("There is no result for the files as they are now. Run them first.")
        return {case: result for case, result in current.items() if fits(result)}

    def _require_inside(self, path: Path | None) -> None:
        if path and not path.resolve().is_relative_to(self._workspace.root):
            raise AgenArcError(
                f"{path.name}: the IDE changes only tapes inside the bundle's folder."
            )

    async def _lab(self, verb: str, chosen: _Chosen, *options: str) -> tuple[int, str]:
        """Runs the very command that the user could type, and gives its exit code and output."""
        targets: list[str] = []
        for name, file in {file.name: file for file in chosen.values()}.items():
            path = str(self._workspace.root / name)
            own = [case.address_in(path) for key, case in file.cases.items() if key in chosen]
            targets += [path] if len(own) == len(file.cases) else own
        child = AsyncChild()
        command = [sys.executable, "-m", "agenarc", "lab", verb, *options, *targets]
        await child.start(command, joins_guard=False, stdin=DEVNULL)
        try:
            await asyncio.wait([child.exited])
            await child.settle()
        finally:
            await child.stop(watches_stdin=False)
        return child.exit_code, child.output.decode(errors="replace").strip()


def _start_of(ids: list[str], paths: set[str]) -> str:
    """Finds the folder from which a report names its cases. It has to fit them all."""
    starts = (p.removesuffix(first) for first in ids[:1] for p in paths if p.endswith(f"/{first}"))
    return next((start for start in starts if all(start + each in paths for each in ids)), "")


def _new_replies(result: CaseResult) -> Iterator[tuple[int, str]]:
    """Gives the index and the reply of each step that only said something else than expected."""
    failures = result.failures if result.only_scored_low else []
    steps = (re.match(r"step (\d+)[^:]*: reply ", failure.expected) for failure in failures)
    missed, at = {int(found[1]) - 1 for found in steps if found}, -1
    for line in result.transcript:
        at += line.role == "step"
        is_whole = len(line.text) <= _LONGEST_WHOLE_REPLY and REDACTED not in line.text
        if line.role == "reply" and at in missed and is_whole:
            yield at, line.text
