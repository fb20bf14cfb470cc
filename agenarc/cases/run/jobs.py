"""What goes to a worker, and what it says of itself."""

import mmap
import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from agenarc._base.process.channel import Channel
from agenarc.cases.file.case import Case
from agenarc.cases.file.loader import takes_of
from agenarc.cases.file.takes import MAX_TAKES
from agenarc.cases.harness_models import HarnessModels
from agenarc.cases.placeholders import fill_text
from agenarc.cases.run.launch import LOG_NAME
from agenarc.cases.run.providers import agents_provider, require_providers
from agenarc.cases.sweep.faults import Fault
from agenarc.errors import AgenArcError, FileError
from agenarc.reports import Trial

if TYPE_CHECKING:
    from agenarc.cases.auditions import Audition

IMPORTING = "importing"
"""Tells the pool that the case's deadline does not run for now."""
WAITING = "waiting for its threads and children"
"""Tells the pool the same, at the end of a case."""
RECORDING_SECONDS = 600
"""The least deadline of a case that is being recorded."""
POSTPONED = "postponed"
"""Tells the pool that a queued job has not begun, since the one before it has used the folders."""
ANY_WORK_FOLDER = "{{work}}"
"""Stands for the work folder, where two cases' variables are compared."""
_NOTE_BYTES = 128
_WORK, _TEMPORARY = "work", "tmp"


@dataclass(frozen=True)
class CaseMode:
    """What is done with a case besides playing it once. These are `agenarc lab`'s options."""

    sweep: bool = False
    cell: str | None = None
    repeat: int = 0
    record: Literal["all", "missing", "stale"] | None = None
    provider: str | None = None
    proves: bool = False
    keep_failures: bool = False
    refreshes: bool = False
    """The recording asks again for accepted turns."""
    max_age: float | None = None
    """If it refreshes, a tape that is older than so many days is recorded whole."""
    renews: bool = False
    take: int | None = None
    """The only take that is replayed."""
    takes: int | None = None
    """The recording adds takes until there are so many, and does not replace those there are."""
    audit: bool = False
    mutant: str | None = None
    """The only mutant that is played."""
    judge: str | None = None
    """The provider that judges a recording's rubrics, where the case names none."""
    notes_files: bool = False
    """Each attempt says which files it has opened."""

    @property
    def audits(self) -> bool:
        """Whether any mutant is played."""
        return self.audit or self.mutant is not None

    @property
    def trials(self) -> list[Trial]:
        """What it asks of a case besides a plain replay."""
        asked: dict[Trial, object] = {"repeat": self.repeat, "sweep": self.sweep or self.cell}
        asked["audit"] = self.audits
        return [trial for trial, is_asked in asked.items() if is_asked]

    def models_for(self, case: Case) -> HarnessModels:
        """Gives the case's judge and simulated user, which no variant's provider changes."""
        return HarnessModels(case.spec.judge, self.judge, self.provider)

    def require_tape(self, case: Case) -> None:
        """Raises a FileError unless the case's tapes can be played, or recorded, in this mode."""
        spec, tape, takes = case.spec, case.tape_path(), takes_of(case)
        if self.takes is not None and not 1 <= self.takes <= MAX_TAKES:
            raise AgenArcError(f"A case may have from 1 to {MAX_TAKES} takes, not {self.takes}.")
        if self.record and tape:
            require_providers(case, self.models_for(case))
        elif tape and spec.tape and len(takes) == 1 and not tape.exists():
            advice = f"Write it, or run: agenarc lab record {case.path.name}"
            raise FileError(case.path, f"tape: there is no {tape}. {advice}")


@dataclass(frozen=True)
class Job:
    case: Case
    mode: CaseMode
    fault: Fault | None = None
    only_teardown: bool = False
    is_pause: bool = False
    """It runs nothing, and leaves the worker with no fork, since files may be saved next."""
    is_proof: bool = False
    """It plays the recording that has just been set aside."""
    scratch: Path = Path()
    audition: "Audition | None" = None
    unforkable: frozenset[str] = frozenset()
    """The modules that each case must import for itself."""
    expected_folders: list[object] | None = None
    """For a job that was queued behind another, what `look_at_folders` must still give."""

    @cached_property
    def work(self) -> Path:
        return self.scratch / _WORK

    @cached_property
    def temporary(self) -> Path:
        return self.scratch / _TEMPORARY

    @property
    def provider(self) -> str | None:
        """The provider that takes the place of the agent's own, if any."""
        return agents_provider(self.case, self.mode.provider) if self.mode.record else None

    @property
    def sweeps(self) -> bool:
        return self.mode.sweep or self.mode.cell is not None

    @property
    def is_guarded(self) -> bool:
        """Whether the kernel is to show each connection that its process makes."""
        return not (self.mode.record or "*" in self.case.spec.allow_hosts)

    @property
    def dotfiles(self) -> tuple[Path, ...]:
        """The copied files, such as `.env`, that a library may look for as it is imported."""
        hidden = (name for name in self.case.spec.copy_ if Path(name).name.startswith("."))
        return tuple(filter(Path.is_file, ((self.case.folder / name).resolve() for name in hidden)))

    def make_folders(self) -> None:
        for folder in (self.scratch, self.work, self.temporary):
            folder.mkdir(exist_ok=True)

    def look_at_folders(self) -> list[object]:
        """Gives what a case could notice of them: their entries, rights and times of change."""
        seen: list[object] = []
        scratch = str(self.scratch)  # a Path is slow to make, and this is done for each case
        with suppress(OSError):
            for folder in (scratch, f"{scratch}/{_WORK}"):
                status = os.lstat(folder)
                seen += [status.st_mode, status.st_ctime_ns, os.listdir(folder)]  # noqa: PTH208
            # The seal itself may have had a file there, so this one's time of change says nothing.
            status = os.lstat(folder := f"{scratch}/{_TEMPORARY}")
            seen += [status.st_mode, status.st_uid, status.st_gid, os.listdir(folder)]  # noqa: PTH208
            seen += [os.listxattr(folder) if hasattr(os, "listxattr") else status.st_ctime_ns]
        return seen

    def is_scratch(self, path: str) -> bool:
        """Whether a file is in the folder of the job's worker."""
        return path.startswith(str(self.scratch.parent))

    def variables(self, work: str | None = None) -> dict[str, str]:
        """Gives the case's `env`, filled in with its row and with this or its own work folder."""
        if not self.case.spec.env:
            return {}
        values = {**self.case.row, "work": work or str(self.work)}
        return {name: fill_text(text, values) for name, text in self.case.spec.env.items()}


class ProgressNote:
    """What a worker's case is doing, for the pool to read if it dies or hangs.

    It lies in shared memory, since a message for each step would wake the pool each time.
    """

    def __init__(self, worker_folder: Path) -> None:
        self._log = worker_folder / LOG_NAME
        with (worker_folder / "progress").open("a+b", buffering=0) as file:
            file.write(bytes(_NOTE_BYTES - file.tell()))  # the first to come gives it its size
            self._memory = mmap.mmap(file.fileno(), _NOTE_BYTES)

    def begin_job(self) -> None:
        """Forgets what the last job did and printed."""
        with suppress(OSError):  # the last may have removed the log
            os.truncate(self._log, 0)
        self.write(IMPORTING)

    def write(self, doing: str) -> None:
        self._memory[:] = doing.encode().ljust(_NOTE_BYTES)

    def read(self) -> str:
        return self._memory[:].decode().rstrip()

    def close(self) -> None:
        self._memory.close()


def next_job(pool: Channel, note: ProgressNote) -> Job:
    """Waits in a worker for a job that may begin. Raises EOFError once the pool has gone."""
    has_postponed = False  # then none that was queued behind that one may overtake it
    while (job := pool.receive()).expected_folders is not None:
        if not has_postponed and job.look_at_folders() == job.expected_folders:
            note.begin_job()
            break
        has_postponed = True
        pool.send(POSTPONED)
    return cast("Job", job)


@dataclass
class Dependence:
    """What a worker's libraries have taken from a case's `env`, so that it suits only its like."""

    variables: dict[str, str] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)
    has_read_all: bool = False

    def suits(self, variables: dict[str, str]) -> bool:
        differing = {name for name, _ in variables.items() ^ self.variables.items()}
        return not (differing if self.has_read_all else differing & self.read)


@dataclass(frozen=True)
class Unforkable:
    """A worker's last word, if importing this module has left it unfit to be copied."""

    module: str | None
    """None if it is a saved file that has."""
