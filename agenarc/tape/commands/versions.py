"""Pairs tapes with their earlier versions, in another folder or at a git revision."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from agenarc._base.documents import read_text
from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.project_files import repository_of
from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls, with_short_paths
from agenarc.errors import AgenArcError, FileError
from agenarc.tape.commands.diff import TapeChange, compare_tapes
from agenarc.tape.commands.leaks import secrets_around
from agenarc.tape.file.folder import tapes_under
from agenarc.tape.file.format import Tape, parse_tape, read_tape
from agenarc.tape.file.git import ask_git


class _Version(NamedTuple):
    text: Callable[[], str]
    tape: Callable[[], Tape]
    path: Path

    @classmethod
    def on_disk(cls, path: Path) -> "_Version":
        return cls(partial(read_text, path), partial(read_tape, path), path)


def changes_between(old: Path, new: Path) -> list[TapeChange]:
    """Compares two tapes, or the tapes of two folders by their paths."""
    if old.is_dir() != new.is_dir():
        if missing := next((path for path in (old, new) if not path.exists()), None):
            raise FileError(missing, "there is no such file or folder. Check the path.")
        raise AgenArcError("Compare a tape with a tape, or a folder with a folder.")
    if not old.is_dir():
        change = replace(
            _compare(_Version.on_disk(old), _Version.on_disk(new)), name=new.as_posix()
        )
        return [change] if change.remarks or change.turns else []
    before, after = (
        {path.relative_to(top).as_posix(): _Version.on_disk(path) for path in tapes_under(top)}
        for top in (old, new)
    )
    if not (before or after):
        raise FileError(new, f"holds no tapes. Their names end in {TAPE_SUFFIX}.")
    return list(_changes(before, after))


def changes_since(revision: str, targets: Sequence[Path]) -> list[TapeChange]:
    """Compares tapes and folders with what git has at a revision. `main...` is the fork from it."""
    before, after = dict[str, _Version](), dict[str, _Version]()
    for target in map(Path.resolve, targets):
        earlier = _Revision(revision, target)
        then = {path: earlier.version_of(path) for path in earlier.tapes_in(target)}
        now = tapes_under(target) if target.is_dir() else [target] * target.exists()
        if not (then or now):
            raise FileError(_name(target), f"holds no tapes, and held none at {revision}.")
        before |= {_name(path): version for path, version in then.items()}
        after |= {_name(path): _Version.on_disk(path) for path in now if not path.is_symlink()}
    return list(_changes(before, after))


def _name(path: Path) -> str:
    return Path(with_short_paths(str(path))).as_posix()


def _changes(before: Mapping[str, _Version], after: Mapping[str, _Version]) -> Iterator[TapeChange]:
    found = {name: _change(before.get(name), after.get(name)) for name in sorted({*before, *after})}
    gone = {before[name].text(): name for name, c in found.items() if c.status == "removed"}
    for name in [name for name, change in found.items() if change.status == "added"]:
        if was := gone.pop(after[name].text(), None):
            found[name] = TapeChange(status="moved", remarks=[f"from {escape_controls(was)}"])
            del found[was]
    for name, change in found.items():
        if change.remarks or change.turns or change.status != "changed":
            yield replace(change, name=name)


def _change(old: _Version | None, new: _Version | None) -> TapeChange:
    try:
        if old and new and old.text() == new.text():
            new.tape()  # a value that it shares may be lost
            return TapeChange()
        change = _compare(old, new)
    except FileError as error:
        secrets = Secrets()
        with suppress(FileError):  # it may be the suite's own file that cannot be read
            secrets = _secrets_of([old, new])
        lines = secrets.text(with_short_paths(str(error))).splitlines()
        return TapeChange(status="unreadable", remarks=list(map(escape_controls, lines)))
    return replace(change, status="changed" if old and new else "added" if new else "removed")


def _compare(old: _Version | None, new: _Version | None) -> TapeChange:
    tapes = [version.tape() if version else Tape() for version in (old, new)]
    return compare_tapes(tapes[0], tapes[1], _secrets_of([old, new], *tapes))


def _secrets_of(versions: list[_Version | None], *tapes: Tape) -> Secrets:
    return secrets_around([version.path for version in versions if version], tapes)


class _Revision:
    """The files of a git commit, by the paths that they have in the checkout."""

    def __init__(self, name: str, inside: Path) -> None:
        if (top := repository_of(inside)) is None:
            raise AgenArcError(f"{inside} is not in a git checkout, so it has no revision {name}.")
        self._top, self._name = top, name
        asked = ["rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"]
        if name.endswith("..."):
            asked = ["merge-base", "--end-of-options", name.removesuffix("..."), "HEAD"]
        if (commit := self._git(*asked)) is None:
            advice = "Name a branch, tag or commit, and in a shallow clone fetch it first."
            raise AgenArcError(f"'{name}' is no tape, folder or git revision. {advice}")
        self._commit = commit.decode().strip()
        self._read = cache(self._read_once)

    def tapes_in(self, target: Path) -> list[Path]:
        place = target.relative_to(self._top).as_posix()
        if (listing := self._git("ls-tree", "-rz", self._commit, "--", place)) is None:
            raise AgenArcError(f"git cannot list {place} at {self._name}. Fetch that revision.")
        entries = (
            e.split("\t", 1) for e in listing.decode(errors="surrogateescape").split("\0")[:-1]
        )
        paths = (self._top / name for about, name in entries if about.startswith("100"))
        return [path for path in paths if path.name.endswith(TAPE_SUFFIX) or path == target]

    def version_of(self, path: Path) -> _Version:
        def tape() -> Tape:
            try:
                return parse_tape(self._read(path), path, self._read)
            except FileError as error:
                raise FileError(f"{path} at {self._name}", error.problem, error.line) from None

        return _Version(partial(self._read, path), tape, path)

    def _read_once(self, path: Path) -> str:
        name = path.relative_to(self._top).as_posix()
        if (content := self._git("cat-file", "blob", f"{self._commit}:{name}")) is None:
            raise FileError(path, f"is not in {self._name}.")
        return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def _git(self, *arguments: str) -> bytes | None:
        try:
            return ask_git(self._top, "--literal-pathspecs", *arguments)
        except OSError as error:
            raise AgenArcError(f"git cannot be run: {error.strerror}. Install it.") from None
