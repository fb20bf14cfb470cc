"""The files of the bundle that is open. Every path from the page goes through `locate`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path, PurePath

from agenarc import protocol
from agenarc._base.documents import read_text, write_atomically
from agenarc._base.paths import BUNDLE_SUFFIX, TAPE_FOLDER_SUFFIXES, TAPE_SUFFIX, folder_beside
from agenarc._base.values import parse_json
from agenarc.engine import Plan, StoredRun
from agenarc.errors import AgenArcError, FileError
from agenarc.protocol import FLOW_FILE, MANIFEST_FILE, Location
from agenarc.runtime import open_flow, open_flow_of
from agenarc.vfs import MAX_FILE_BYTES

LAYOUT_SUFFIX = ".layout.json"

_MOST_LISTED = 5000
_NOT_THE_BUNDLES = ("__pycache__", "node_modules")
_BOM = "\ufeff"


class ChangedOnDisk(FileError):
    """Writing the file would lose what someone else wrote."""


class Workspace:
    """The open bundle: a folder, which may be empty or yet to be made, a zip, or a bare flow."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self.location = location = Location.of(path)
        self.is_bare = location.path.suffix.lower() == ".json" and not location.path.is_dir()
        self.is_zipped = location.path.is_file() and not self.is_bare
        self.takes_files = not self.is_bare and not self.is_zipped
        self.root = location.path.parent if self.is_bare else location.path
        self._cleanup = cleanup
        self._zipped_plan: Plan | None = None
        if self.is_zipped:
            self.root = protocol.Opener(cleanup, []).open(location).root or self.root
        elif self.takes_files and not _may_be_a_bundle(self.root):
            advice = "To start a new one, name an empty folder, or one whose name ends in .agrc."
            raise FileError(location.name, f"not a bundle: it has no {FLOW_FILE}. {advice}")

    def open_plan(self, run: StoredRun | None = None) -> AbstractContextManager[Plan]:
        """Plans the flow as it is on disk, or as a stored `run` began with it."""
        path = self.location.name
        if self.is_zipped:  # It is unpacked once, since its plugins' files must stay.
            self._zipped_plan = self._zipped_plan or self._cleanup.enter_context(open_flow(path))
            return nullcontext(self._zipped_plan)
        if not run and not self.files():
            raise AgenArcError("There is no flow to run yet. Add some nodes first.")
        return open_flow_of(run) if run else open_flow(path)

    def reference(self, bundle: Path) -> dict[str, str] | None:
        """Names a bundle and its flow's file for the page. None means it may not open them."""
        if self.is_bare:
            return {"bundle": "", "file": bundle.name} if bundle == self.location.path else None
        is_flow = bundle != self.root and bundle.suffix.lower() == ".json"
        if not bundle.is_relative_to(self.root) or (bundle.is_file() and not is_flow):
            return None
        flow = bundle if is_flow else Path(os.path.normpath(bundle / _entry_of(bundle)))
        if not flow.is_relative_to(self.root):
            return None
        folder = "" if bundle == self.root else self.name_of(bundle)
        return {"bundle": folder, "file": self.name_of(flow)}

    def location_of(self, bundle: str) -> Location:
        """Finds the bundle that the page has named: a child, or for "" the one that is open."""
        path = self.locate(bundle) if bundle else self.location.path if self.is_bare else self.root
        return Location(path, str(Path(self.location.name, bundle)), str(path), self.is_zipped)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def locate(self, name: str) -> Path:
        """Gives the real path of a file that the page may use. A link or `..` gains nothing."""
        path = None if PurePath(name).anchor else protocol.inside(self.root, name)
        if path is None or path == self.root:
            raise FileError(name, "this path or link leaves the bundle.")
        if self.is_bare:
            flow = self.location.path
            if path not in (flow, flow.with_suffix(LAYOUT_SUFFIX)):
                raise FileError(name, "a bare flow has no files; open its folder instead.")
        elif any(map(_is_hidden, path.relative_to(self.root).parts)):
            raise FileError(name, "the IDE leaves hidden files and caches alone.")
        return path

    def files(self) -> list[str]:
        if self.is_bare:
            return [self.location.path.name]
        return list(islice(self._walk(), _MOST_LISTED))

    def _walk(self) -> Iterator[str]:
        for folder, children, names in os.walk(self.root):
            children[:] = sorted(child for child in children if not _is_hidden(child))
            yield from (self.name_of(Path(folder, n)) for n in sorted(names) if not _is_hidden(n))

    def version(self, name: str) -> str | None:
        """Gives a digest that changes when the file does, or None if there is no such file."""
        return _version_of(self._content(name))

    def read(self, name: str) -> tuple[str, str | None]:
        """Gives the text and its version. `save` puts back the byte order mark and line ends."""
        content = self._content(name)
        with _explained(name):
            text = (content or b"").decode("utf-8-sig")
        return (text.replace("\r\n", "\n") if _is_crlf(text) else text), _version_of(content)

    def save(self, name: str, text: str, version: str | None) -> str | None:
        """Writes a file if it is still at `version` (None for a new one), and gives its next."""
        path, old = self._writable(name), self._content(name)
        if _version_of(old) != version:
            problem = "has changed on disk since it was opened." if version else "exists already."
            raise ChangedOnDisk(name, problem)
        with _explained(name):
            before = (old or b"").decode(errors="replace")
            text = text.replace("\n", "\r\n") if _is_crlf(before) else text
            content = (_BOM * before.startswith(_BOM) + text).encode()
        _check_size(name, len(content))
        write_atomically(path, content)
        return _version_of(content)

    def check_rename(self, name: str, to: str) -> dict[Path, Path]:
        """Raises if a file cannot get this name, and gives the new path of all that would move.

        A tape's takes, rows and variants are found by its name, so their folders go with it.
        """
        source, target = self._entry(name), self._writable(to)
        moves, taken = {source: target}, [target]
        for suffix in TAPE_FOLDER_SUFFIXES if name.endswith(TAPE_SUFFIX) else ():
            folder, then = folder_beside(source, suffix), folder_beside(target, suffix)
            taken += [then] * to.endswith(TAPE_SUFFIX)  # It must not gain another tape's takes.
            if os.path.lexists(folder):
                if not to.endswith(TAPE_SUFFIX) or target.is_relative_to(folder):
                    problem = f"{folder.name} goes with the tape, so it needs a name that ends in"
                    raise FileError(to, f"{problem} {TAPE_SUFFIX}, outside that folder.")
                moves[folder] = then
        for path in filter(os.path.lexists, taken):
            raise FileError(self.name_of(path), "exists already.")
        return moves

    def rename(self, name: str, to: str) -> dict[Path, Path]:
        moves = self.check_rename(name, to)
        with _explained(name), ExitStack() as undoing:
            for source, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
                undoing.callback(target.rename, source)
            undoing.pop_all()
        return moves

    def delete(self, path: str) -> None:
        with _explained(path):
            self._entry(path).unlink()

    def _entry(self, name: str) -> Path:
        """Gives the path to rename or delete: for a link, the link itself and not its file."""
        self._writable(name)
        entry = Path(name)
        folder = self.root if entry.parent == Path() else self.locate(str(entry.parent))
        return folder / entry.name

    def _writable(self, name: str) -> Path:
        if self.is_zipped:
            raise AgenArcError("A zipped bundle is read-only. Unzip it to edit it.")
        if name.endswith("/"):
            raise FileError(name, "this is a folder. Add the file's name.")
        path = self.locate(name)
        with _explained(name):
            if file := next(filter(Path.is_file, path.parents), None):
                raise FileError(name, f"{file.name} is a file, not a folder.")
        return path

    def _content(self, name: str) -> bytes | None:
        path = self.locate(name)
        with _explained(name):
            if not path.exists():
                return None
            if not path.is_file():
                raise FileError(name, "is not a file.")
            _check_size(name, path.stat().st_size)
            return path.read_bytes()


def _may_be_a_bundle(folder: Path) -> bool:
    """Tells a bundle from other folders, so that `visualize ~` does not show a whole home."""
    names = {path.name for path in folder.glob("*") if not _is_hidden(path.name)}
    has_a_flow = FLOW_FILE in names or MANIFEST_FILE in names
    return has_a_flow or not names or folder.suffix == BUNDLE_SUFFIX


def _entry_of(folder: Path) -> str:
    with suppress(FileError):  # Analysing the flow reports a broken manifest.
        data = parse_json(read_text(folder / MANIFEST_FILE), MANIFEST_FILE)
        return protocol.read_manifest(data, protocol.ProblemLog(MANIFEST_FILE, [])).entry
    return FLOW_FILE


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _NOT_THE_BUNDLES


def _is_crlf(text: str) -> bool:
    return 0 < text.count("\r\n") == text.count("\n")


def _version_of(content: bytes | None) -> str | None:
    return None if content is None else sha256(content).hexdigest()


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise FileError(name, f"{size:,} bytes is over the limit of 10 MB for a file.")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(name, f"{error.strerror}.") from error
    except UnicodeError as error:
        raise FileError(name, "is not UTF-8 text, so it cannot be edited here.") from error
