"""Telling the labs from the cases among what a user asks to run."""

from pathlib import Path

from agenarc.errors import AgenArcError, FileError, did_you_mean
from agenarc.lab import Lab, bundled_folders, select_labs


def split_targets(targets: list[str]) -> tuple[list[Lab], list[str]]:
    """The labs, and the paths of cases. A path may end in `::ROW`."""
    ids = {"all", *(folder.name for folder in bundled_folders())}
    paths = [target for target in targets if target.lower() not in ids and _names_cases(target)]
    named = [target for target in targets if target not in paths]
    return select_labs(named) if named else [], paths


def _names_cases(target: str) -> bool:
    path = Path(target.partition("::")[0])
    if path.is_file() and not path.name.endswith((".case.yaml", ".case.yml")):
        raise FileError(path, "is not a case. A case's file is named NAME.case.yaml.")
    if not path.exists() and (path.suffix or len(path.parts) > 1):
        beside = (entry.name for entry in path.parent.glob("*"))
        raise FileError(path, f"there is no such case or folder.{did_you_mean(path.name, beside)}")
    return path.exists() and not (path / "lab.yaml").is_file()


def refuse_unused(kind: str, options: dict[str, object]) -> None:
    """An option that silently did nothing would promise a check that never ran."""
    if given := [name for name, value in options.items() if value]:
        raise AgenArcError(f"{given[0]} applies to {kind}, and none was named.")
