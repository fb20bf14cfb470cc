"""Finds the labs, which are folders with `lab.yaml` and `checks.py`, and keeps their progress."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from agenarc import reports
from agenarc._base.documents import StrictModel, read_model, write_atomically
from agenarc._base.paths import BUNDLE_SUFFIX, BUNDLED
from agenarc.config import home
from agenarc.errors import AgenArcError, did_you_mean


class Edit(StrictModel):
    """Replaces text in a copy of one file."""

    file: str
    """`tape`, the assembly's file, or a file of the flow's bundle."""
    old: str = Field(min_length=1)
    new: str


class Mutant(StrictModel):
    """A deliberate fault, which proves that some checks can fail."""

    name: str
    app: str | None = None
    tape: str | None = None
    edits: list[Edit] = Field(default_factory=list)
    patch: str | None = None
    """FILE.py:FUNCTION of a context manager, inside which the lab is graded."""
    fails: list[str] = Field(min_length=1)
    """The checks that turn red. All others must pass."""
    saying: str | None = None
    """If given, only those checks run, and each must fail with this text."""


class LabFile(StrictModel):
    id: str = Field(pattern=r"^[a-z][a-z0-9-]*$")
    title: str
    role: str
    xp: int = Field(ge=0)
    minutes: int = Field(ge=1)
    app: str
    """What is graded without `--app`, in the lab's folder: FILE.py:FUNCTION, or a flow's bundle."""
    beside: list[str] = Field(default_factory=list)
    """Further files of the solution, in the lab's folder, which `start` copies too."""
    needs: list[Literal["postgresql", "redis", "bubblewrap"]] = Field(default_factory=list)
    processes: bool = False
    """The checks run the service in processes of its own."""
    scripted: bool = False
    """The checks rely on the tape's very words or faults, so a recording cannot replace it."""
    open_nodes: dict[str, str] = Field(default_factory=dict)
    """The nodes whose settings `start` leaves out, each with what the learner is to do."""
    pass_hash: str | None = None
    """The SHA-256 of the pass code, for the lesson page."""
    mutants: list[Mutant] = Field(default_factory=list)


@dataclass(frozen=True)
class Lab:
    """A lab's folder, and what its `lab.yaml` says."""

    folder: Path
    about: LabFile

    @property
    def id(self) -> str:
        return self.about.id

    @property
    def checks_file(self) -> Path:
        return self.folder / "checks.py"

    @property
    def grades_flow(self) -> bool:
        return names_flow(self.about.app)

    @property
    def solution(self) -> Path:
        """The lab's own assembly file or bundle."""
        return self.folder / self.about.app.partition(":")[0]

    @property
    def is_bundled(self) -> bool:
        return self.folder.parent == (BUNDLED / "labs").resolve()

    def app_at(self, path: Path) -> str:
        """Gives the `--app` that grades a copy of the solution."""
        return str(path) if self.grades_flow else f"{path}:{self.about.app.partition(':')[2]}"


def names_flow(app: str) -> bool:
    path = Path(app)
    return path.suffix in (BUNDLE_SUFFIX, ".json") or (path / "flow.json").is_file()


def load_lab(folder: Path) -> Lab:
    return Lab(folder.resolve(), read_model(folder / "lab.yaml", LabFile))


def bundled_folders() -> list[Path]:
    """Lists the bundled labs' folders, which are named by their ids, without reading them."""
    return [path.parent for path in sorted(BUNDLED.glob("labs/*/lab.yaml"))]


def bundled_labs() -> list[Lab]:
    """Reads the labs that come with AgenArc."""
    return list(map(load_lab, bundled_folders()))


def select_labs(targets: list[str]) -> list[Lab]:
    """Finds the labs that the targets name. A target is a lab's id, `all`, or a lab's folder."""
    bundled = {folder.name: folder for folder in bundled_folders()}
    chosen: list[Lab] = []
    for target in targets:
        if target == "all":
            chosen += bundled_labs()
        elif target.lower() in bundled:
            chosen.append(load_lab(bundled[target.lower()]))
        elif (Path(target) / "lab.yaml").is_file():
            chosen.append(load_lab(Path(target)))
        else:
            raise AgenArcError(
                f"There is no lab '{target}'.{did_you_mean(target, bundled)} Give one of "
                f"{', '.join(bundled)}, all, or a folder that holds a lab.yaml."
            )
    return list({lab.folder: lab for lab in chosen}.values())


class Progress(NamedTuple):
    passed: int = 0
    checks: int = 0

    @property
    def complete(self) -> bool:
        return 0 < self.passed == self.checks

    def __str__(self) -> str:
        if self.complete:
            return "passed"
        return f"{self.passed} of {self.checks} checks" if self.checks else "-"


def progress_of(lab: Lab) -> Progress:
    """Reads how many of the lab's checks the learner has passed on this machine."""
    try:
        stored = json.loads(_progress_file(lab).read_bytes())
        return Progress(int(stored["passed"]), int(stored["checks"]))
    except (OSError, RuntimeError, ValueError, KeyError, TypeError):
        return Progress()


def save_progress(lab: Lab, result: "reports.LabResult") -> None:
    """Stores the result, if the home folder can be written. A lab that was passed stays passed."""
    verdicts = [check.verdict for check in result.checks]
    if lab.is_bundled and set(verdicts) != {"skipped"} and not progress_of(lab).complete:
        with suppress(OSError, RuntimeError, AgenArcError):
            progress = Progress(verdicts.count("passed"), len(verdicts))
            stored = json.dumps({"version": 1, **progress._asdict()})
            write_atomically(_progress_file(lab), stored + "\n")


def _progress_file(lab: Lab) -> Path:
    return home() / "progress" / f"{lab.id}.json"  # one for each lab, so that runs cannot race
