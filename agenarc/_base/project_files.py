"""Finds the user's project, and the files in it that someone wrote."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from agenarc._base.paths import SUITE_FILE
from agenarc._base.patterns import lazy_pattern

_MARKS_OF_A_PROJECT = (
    SUITE_FILE,
    "pyproject.toml",
    "setup.py",
    "package.json",
    "requirements.txt",
    "flow.json",
)
_OF_A_TOOL = lazy_pattern(
    r"\.(?:agenarc|git|hg|svn|[tn]ox|idea|vscode|hypothesis|.*cache)|__pycache__"
)
_BY_PRODUCT = lazy_pattern(
    r"\.(?:log(?:\.\d+)?|out|pid|lock|tmp|bak|orig|rej|journal|sw.|py[co]|DS_Store|coverage(?:\..*)?)$|~$"
)
_DATABASE = lazy_pattern(r"\.(?:db|sqlite3?)(?:-\w+)?$")
_OUR_OUTPUT = lazy_pattern(
    rb'\A\{\s+"verdict": |\A## AgenArc|<title>AgenArc: |\A<\?xml[^>]*>\s*<testsuites'
    rb"|\A=+ test session starts|^[E ]*(?:\w+: +)?call \d+: (?:drift|miss): |^Drift in [\d,]+ "
    rb"|%\. [\d,]+ calls?, [^.]*tokens?[ .]|^(?:Would remove|Removed) [\d,]+ tapes? and ",
    re.MULTILINE,
)


def is_foreign(folder: Path) -> bool:
    """Whether a folder is a virtual environment, `node_modules` or git's own."""
    marks = ["pyvenv.cfg", "conda-meta/history", *["HEAD"] * (folder.name == ".git")]
    return folder.name == "node_modules" or any(os.path.isfile(folder / mark) for mark in marks)  # noqa: PTH113


def holds_many_projects(folder: Path) -> bool:
    """Whether a folder is the home folder, the one for temporary files, or above either."""
    return folder in _common_folders()


def _common_folders() -> set[Path]:
    common = (os.path.expanduser("~"), tempfile.gettempdir())  # noqa: PTH111  # which cannot raise
    resolved = (Path(os.path.realpath(place)) for place in common)
    return {up for place in resolved for up in (place, *place.parents)}


def repository_of(folder: Path) -> Path | None:
    """Finds the top of the git checkout that a resolved folder is in."""
    return next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)  # noqa: PTH110


def project_of(folder: Path, related: Iterable[Path] = ()) -> Path:
    """Finds the checkout that a resolved folder is in.

    Without one, it is the highest folder that looks like a project's or holds a `related` path too.
    """
    if repository := repository_of(folder):
        return repository
    common = _common_folders()
    above = [up for up in folder.parents if up not in common]
    marked = [up for up in above if any(os.path.exists(f"{up}/{m}") for m in _MARKS_OF_A_PROJECT)]  # noqa: PTH110
    shared = [
        next((up for up in above if path.is_relative_to(up)), folder)
        for path in related
        if not path.is_relative_to(folder)
    ]
    return min([folder, *marked, *shared], key=lambda up: len(up.parts))


def files_around(
    folder: Path,
    top: Path,
    unseen: list[Path] | None = None,
    follows_links: bool = True,
    with_databases: bool = False,
    links: list[Path] | None = None,
) -> Iterator[Path]:
    """Lists the files under `top`, those nearest to `folder` first, without what tools leave.

    It adds to `unseen` the folders that cannot be searched, and to `links` the symbolic links.
    """
    seen: set[str] = set()
    waiting = [up for up in (*reversed(folder.parents), folder) if up.is_relative_to(top)]
    while waiting:
        here = waiting.pop()
        if (real := os.path.realpath(here)) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(here) as listing:
                entries = sorted((e.name, e.is_dir(), e.is_file(), e.is_symlink()) for e in listing)
        except OSError:
            if unseen is not None:
                unseen.append(here)
            continue
        for name, is_folder, is_file, is_link in entries:
            if is_folder and not (_OF_A_TOOL.fullmatch(name) or is_foreign(here / name)):
                if follows_links or not is_link:
                    waiting.append(here / name)
            elif is_file and (".case." in name or not _is_by_product(name, with_databases)):
                yield here / name
            else:
                continue
            if is_link and links is not None:
                links.append(here / name)


def _is_by_product(name: str, with_databases: bool) -> bool:
    return bool(_BY_PRODUCT.search(name) or (not with_databases and _DATABASE.search(name)))


def is_report(path: Path, content: bytes) -> bool:
    """Whether a file is a report of ours, or what a run printed."""
    may_be = path.suffix in ("", ".txt", ".json", ".md", ".html", ".xml")
    return may_be and _OUR_OUTPUT.search(content) is not None
