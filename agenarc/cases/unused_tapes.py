"""Finds the tapes that nothing in the project uses, or might use."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from agenarc._base.paths import BUNDLE_SUFFIX, CASE_SUFFIXES, TAPE_SUFFIX, lineage_of
from agenarc._base.project_files import (
    files_around,
    holds_many_projects,
    is_report,
    project_of,
    repository_of,
)
from agenarc._base.text import with_short_paths
from agenarc.cases.file.loader import load_cases
from agenarc.tape import tapes_under

_LARGEST_READ = 2**23
_MOST_BESIDE = 20_000
_LONGEST_NAME = 300
_LITERAL = r"[\w.@/\\\[\]-]*"
_VARIABLE = re.compile(r"\{\{[^{}]*\}\}|\$?\{[^{}]*\}|\$\([^()]*\)|\$\w+|%(?:\(\w+\))?[sd]|\*+|\?")
_ONLY_TALKS_OF_TAPES = re.compile(r"\.(?:md|rst)$|^\.(?:git|pre-commit|editorconfig|\w+ignore)")
_PLAYS_BY_NAME = re.compile(r"mark\.tape|[(,]\s*tape\s*[,):]|fixture\w*\(\s*.tape|AGENARC_TAPES")
_LISTS_FILES = re.compile(r"tapes_in|glob|iterdir|listdir|scandir|walk\(|AGENARC_TAPES")
_OPENS_A_TAPE = re.compile(
    r"\b(?:play|record|read_tape|open_player|tapes_in)\(|\btape (?:run|serve)"
)


class TapeUses:
    """Sorts the tapes under some folders into the used, the unused, and those that may be used.

    Every case of the project counts, whichever are selected. Any other file counts if it names a
    tape, or builds a name that a tape's could be.
    """

    def __init__(self, folders: Sequence[Path], played: Collection[Path] = ()) -> None:
        folders = [folder.resolve() for folder in folders]
        tapes = [tape for folder in folders for tape in tapes_under(folder)]
        used = set(map(_key, played))
        self._left = {tape: None for tape in tapes if _key(tape) not in used}
        self._used = used
        self._suite_folders: set[Path] = set()
        self.doubtful: dict[Path, str] = {}
        """The tapes that no case uses but something else might, each with the reason."""
        files = {
            file: folder.name if is_outside else None
            for folder in (folders if self._left else ())
            for file, is_outside in self._files_around(folder)
        }
        cases = [
            f for f, outside in files.items() if f.name.endswith(CASE_SUFFIXES) and not outside
        ]
        self._loaded = set(filter(self._load, cases))
        self._left = {tape: None for tape in self._left if _key(tape) not in used}
        for file, only_if_it_names in files.items():
            if self._left:
                self._read(file, only_if_it_names)
        for tape in list(self._left):
            if reason := _why_no_cases(tape, folders, self._suite_folders):
                self._keep(tape, reason)
        self.doubtful = {t: why for t, why in self.doubtful.items() if _key(t) not in used}
        kept = used | set(map(_key, self.doubtful))  # with what links to them, or they link to
        self.unused = [tape for tape in self._left if _key(tape) not in kept]
        """The tapes that nothing uses."""

    def _files_around(self, folder: Path) -> Iterator[tuple[Path, bool]]:
        """Lists the project's files. Without git its top is a guess, so those beside it too."""
        top = project_of(folder, [Path.cwd()] * folder.is_relative_to(Path.cwd()))
        is_sure = repository_of(folder) is not None or holds_many_projects(top.parent)
        unseen: list[Path] = []
        yield from ((file, False) for file in files_around(folder, top, unseen))
        beside = (f for f in files_around(top.parent, top.parent) if not f.is_relative_to(top))
        yield from ((file, True) for file in islice(beside, 0 if is_sure else _MOST_BESIDE))
        for hidden in unseen:
            self._keep_like("*", f"{_shown(hidden)} cannot be searched")

    def _read(self, file: Path, only_if_it_names: str | None) -> None:
        if TAPE_SUFFIX in file.name:
            if file.is_symlink() and file not in self._left and file.resolve() in self._left:
                self._keep(file.resolve(), f"{_shown(file)} links to it")
            return
        try:
            with file.open("rb") as opened:
                content = opened.read(4096)
                if b"\0\0" in content:  # no text, in any usual encoding
                    return
                content += opened.read(_LARGEST_READ)
        except OSError:
            if not only_if_it_names:
                self._keep_like("*", f"{_shown(file)} cannot be read")
            return
        is_case = file.name.endswith(CASE_SUFFIXES)
        is_like_case = ".case" in file.name.lower() or (
            b"target" in content and b"steps" in content
        )
        content = content.replace(b"\0", b"")  # it may be UTF-16
        if not (is_like_case or b"tape" in content or b"TAPE" in content) or is_report(
            file, content
        ):
            return
        text = content.decode(errors="replace")
        if only_if_it_names and not re.search(rf"\b{re.escape(only_if_it_names)}[/\\\"']", text):
            return
        if file in self._loaded or (is_case and only_if_it_names and self._load(file)):
            self._note_names(file, text, with_patterns=False)
            return
        if is_like_case and not _ONLY_TALKS_OF_TAPES.search(file.name):
            self._note_unloaded(file, text)
        self._note_names(file, text, with_patterns=not _ONLY_TALKS_OF_TAPES.search(file.name))
        self._note_other_players(file, text)

    def _load(self, file: Path) -> bool:
        try:
            cases = load_cases(file.resolve()) + (load_cases(file) if file.is_symlink() else [])
            found = [(case.tapes(), case.tape_path()) for case in cases]
        except Exception:  # an installed check may fail in any way, and only this case is unknown
            return False
        self._suite_folders.add(file.parent)
        for tapes, first in found:
            self._used.update(map(_key, tapes))
            self._suite_folders.update(path.resolve().parent for path in tapes)
            if first is None:
                continue
            self._suite_folders.add(lineage_of(first)[-1].resolve().parent)
            if cases[0].spec.tape and not first.exists():
                self._keep_own(file, f"{_shown(file)} names a tape that is missing")
        return True

    def _note_unloaded(self, file: Path, text: str) -> None:
        """Keeps what a case that does not load, is misnamed or is set aside might use."""
        reason = f"{_shown(file)} may be its case, and does not load as one"
        self._keep_own(file, reason)
        for named in re.findall(r"""(?:^|[{,])[ \t"']*tape["']?[ \t]*:(.*)""", text, re.MULTILINE):
            if "{{" in named and TAPE_SUFFIX not in named:
                self._keep_like("*", reason)

    def _keep_own(self, case: Path, reason: str) -> None:
        stem = re.split(r"(?i)[._-]case|\.ya?ml|\.json", case.name)[0]
        start = re.sub(r"[*?[]", "?", str(case.with_name("_"))[:-1] + stem)
        self._keep_like(start + TAPE_SUFFIX, reason)

    def _note_names(self, file: Path, text: str, with_patterns: bool) -> None:
        """Keeps the tapes that a text names, and those that it could name with a variable."""
        if TAPE_SUFFIX not in text:
            return
        for tape in list(self._left):
            names = [one.name for one in (lineage_of(tape) if with_patterns else [tape])]
            if any(n in text and re.search(rf"(?<![\w.-]){re.escape(n)}", text) for n in names):
                self._keep(tape, f"{_shown(file)} names it")
        for before in text.split(TAPE_SUFFIX)[:-1] if with_patterns else ():
            line = _VARIABLE.sub("*", before[-_LONGEST_NAME:].rpartition("\n")[2])
            found = re.search(rf"(?:{_LITERAL}\*)*{_LITERAL}$", line.replace("\\", "/"))
            name = re.sub(r"^.*\./|^/", "", found[0] if found else "").replace("[", "?")
            # A name that begins with a dash or the like is the end of one that is put together.
            if "*" in name.rpartition("/")[2] or not name.rpartition("/")[2][:1].isalnum():
                self._keep_like(f"*{name}{TAPE_SUFFIX}", f"{_shown(file)} may build its name")

    def _note_other_players(self, file: Path, text: str) -> None:
        """Keeps the tapes that programs find by rule, by a bare name or by their folder."""
        if _ONLY_TALKS_OF_TAPES.search(file.name):
            return
        by_name, opens = _PLAYS_BY_NAME.search(text), _OPENS_A_TAPE.search(text)
        lists_files = (opens or "AGENARC_TAPES" in text) and _LISTS_FILES.search(text)
        for tape in list(self._left):
            name = re.escape(tape.name.removesuffix(TAPE_SUFFIX))
            holders = [up.parent for up in tape.parents if up.name == "tapes"]
            near = [up for up in holders if up.is_relative_to(file.parent) or up in file.parents]
            is_named = (holders or opens) and re.search(
                rf"""["'/]{name}["']|tape\W+{name}\b""", text
            )
            folder = re.escape(tape.parent.name)
            in_its_folder = lists_files and (
                file.parent in tape.parents or re.search(rf"(?i)\b{folder}\b", text)
            )
            if (
                (near and (by_name or opens or "TapeCredential" in text))
                or is_named
                or in_its_folder
            ):
                self._keep(tape, f"{_shown(file)} may play it")

    def _keep_like(self, pattern: str, reason: str) -> None:
        for tape in list(self._left):
            names = lineage_of(tape)
            if any(fnmatchcase(n.as_posix().casefold(), _folded(pattern)) for n in names):
                self._keep(tape, reason)

    def _keep(self, tape: Path, reason: str) -> None:
        del self._left[tape]
        self.doubtful[tape] = reason


def _why_no_cases(tape: Path, folders: list[Path], suite_folders: set[Path]) -> str | None:
    """Says why a tape was never a case's, or is in use by the look of its folder."""
    name = tape.name.removesuffix(TAPE_SUFFIX)
    if tape.with_name(name + BUNDLE_SUFFIX).exists() or any(
        (up / "flow.json").exists() or up.suffix == BUNDLE_SUFFIX for up in tape.parents
    ):
        return "it belongs to a flow"
    if (tape.parent / "lab.yaml").exists():
        return "it belongs to a lab"
    if any(tape.with_name(tape.name + end).exists() for end in (".journal", ".unproven")):
        return "its recording is not finished"
    by_name = Path(os.environ.get("AGENARC_TAPES") or "tapes").resolve()
    above = [up for up in tape.parents if any(map(up.is_relative_to, folders))]
    is_by_rule = len(lineage_of(tape)) > 1
    if tape.is_relative_to(by_name) or "tapes" in (up.name for up in above):
        above = above[:1]
    if suite_folders.isdisjoint(above) and not is_by_rule:
        return "no case keeps its tape there, so it may be played by hand or by name"
    return None


def _folded(pattern: str) -> str:
    return pattern.replace(os.sep, "/").casefold()


def _key(path: Path) -> str:
    """Names a file whatever the links to it, and the capitals, which some systems overlook."""
    with suppress(OSError, RuntimeError):
        path = path.resolve()
    return str(path).casefold()


def _shown(path: Path) -> str:
    return with_short_paths(str(path))
