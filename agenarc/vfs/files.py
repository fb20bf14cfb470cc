"""Reads and writes a bundle's files by their `agrc://` addresses."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from agenarc import protocol
from agenarc._base.documents import write_atomically
from agenarc._base.values import parse_json
from agenarc.errors import AgenArcError, FileError, did_you_mean
from agenarc.protocol import FLOW_FILE, MANIFEST_FILE, Bundle, ProblemLog
from agenarc.vfs.permissions import MAX_FILE_BYTES, SCHEME, Rules
from agenarc.vfs.pins import Pins

DraftCheck = Callable[[Bundle, Path, str], list[str]]
"""Gives the errors that a bundle would have with this text in its flow's or manifest's file."""


class AddressError(AgenArcError):
    """An `agrc://` address cannot be read or written."""


class LeavesBundle(AddressError):
    """The address leads out of the bundle, which no manifest can allow."""


class NoSuchFile(AddressError):
    """The address is allowed, and nothing is there."""

    def __init__(self, address: str, hint: str = "") -> None:
        super().__init__(f"{address}: no such file.{hint}")
        self.address = address


class BundleFiles:
    """One bundle's files, as far as its manifest lets the flow read and write them."""

    def __init__(self, bundle: Bundle, pins: Pins | None = None) -> None:
        self.pins = pins
        self.bundle = bundle
        self._rules = Rules(bundle.manifest)

    def locate(self, address: str, right: str = "r") -> Path:
        """The file at `address`, if the flow may read ("r") or write ("w") it. It may not exist."""
        root = self.bundle.root
        if not address.startswith(SCHEME):
            raise AddressError(f"'{address}' is not an address such as {SCHEME}assets/notes.txt.")
        if root is None:
            raise AddressError(f"{address}: a bare flow has no files; name its folder instead.")
        path = protocol.inside(root, address.removeprefix(SCHEME))
        if path is None:
            raise LeavesBundle(f"{address}: this path or link leaves the bundle.")
        if path == root:
            raise AddressError(f"{address} names no file.")
        # Judged by where the file really is, so that a link or `..` gains nothing.
        refusal = self._rules.refusal(self._relative(path), right)
        if not refusal and right == "w" and self.bundle.zipped:
            refusal = "a zipped bundle is read-only; unzip it first"
        if refusal:
            verb = "write" if right == "w" else "read"
            raise AddressError(f"cannot {verb} {address}: {refusal}.")
        return path

    def is_writable(self, address: str) -> bool:
        try:
            self.locate(address, "w")
        except AddressError:
            return False
        return True

    def read(self, address: str, encoding: str = "utf-8") -> str:
        path = self.locate(address)
        with _explained("read", address):
            if not path.is_file():
                hint = did_you_mean(path.name, (p.name for p in path.parent.glob("*")))
                raise NoSuchFile(address, hint)
            _check_size(address, path.stat().st_size)
            is_utf8 = encoding.lower().replace("_", "-") in ("utf-8", "utf8")
            return path.read_bytes().decode("utf-8-sig" if is_utf8 else encoding)

    def read_source(self, address: str) -> str:
        """Reads a prompt or script, with the same line ends whichever system saved it."""
        if self.pins is None:
            text = self.read(address)
        elif (path := self.locate(address)) in self.pins.texts:
            text = self.pins.texts[path]
        else:
            text = self.pins.texts[path] = self.read(address)
        return text.replace("\r\n", "\n")

    def write(self, address: str, text: str, encoding: str, check: DraftCheck) -> None:
        """Writes a file. A new flow or manifest is refused if `check` gives errors for it."""
        path = self.locate(address, "w")
        with _explained("write", address):
            content = text.encode(encoding)
            _check_size(address, len(content))
            if self._is_description(address, path):
                self._check_description(address, path, content.decode("utf-8-sig"), check)
            write_atomically(path, content)
        if self.pins:
            self.pins.replace(path, text)

    def delete(self, address: str) -> None:
        path = self.locate(address, "w")
        with _explained("delete", address):
            if self._is_description(address, path):
                raise AddressError(f"cannot delete {address}: the bundle needs it.")
            if not path.exists():
                raise NoSuchFile(address)
            path.unlink()
        if self.pins:
            self.pins.replace(path, None)

    def _relative(self, path: Path) -> PurePosixPath:
        assert self.bundle.root is not None
        # The flow under another name, by a link or a file system that ignores case, is the flow.
        for own in (self._rules.flow_file, PurePosixPath(MANIFEST_FILE)):
            real = os.path.realpath(self.bundle.root / own)
            if real.casefold() == str(path).casefold():
                return own
        return PurePosixPath(path.relative_to(self.bundle.root).as_posix())

    def _is_description(self, address: str, path: Path) -> bool:
        """Whether a file to be changed is the flow or the manifest. Raises if it is a child's."""
        if self._relative(path) in (self._rules.flow_file, PurePosixPath(MANIFEST_FILE)):
            return True
        is_childs = path.parent != self.bundle.root and (path.parent / FLOW_FILE).exists()
        if is_childs and path.name.casefold() in (FLOW_FILE, MANIFEST_FILE):
            raise AddressError(f"cannot change {address}: it belongs to another bundle.")
        return False

    def _check_description(self, address: str, path: Path, text: str, check: DraftCheck) -> None:
        """Keeps a flow from breaking its own bundle."""
        data, report = parse_json(text, address), ProblemLog(address, [])
        if self._relative(path) == self._rules.flow_file:
            old, new = self.bundle.flow.nodes, protocol.read_flow(data, report).nodes
            for node_id in self.bundle.manifest.immutable_ids:
                before = [node.model_dump() for node in old if node.id == node_id]
                if before != [node.model_dump() for node in new if node.id == node_id]:
                    report.error("the manifest makes this node immutable.", node_id)
        else:
            protocol.read_manifest(data, report)
        if errors := protocol.errors_in(report.problems) or check(self.bundle, path, text):
            raise AddressError(f"cannot write {' '.join(errors)}")


def _check_size(address: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise AddressError(f"{address}: {size:,} bytes is over the limit of 10 MB for a file.")


@contextmanager
def _explained(verb: str, address: str) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        raise AddressError(f"cannot {verb} {address}: {error.problem}") from error
    except OSError as error:
        raise AddressError(f"cannot {verb} {address}: {error.strerror}.") from error
    except (UnicodeError, LookupError) as error:
        raise AddressError(f"cannot {verb} {address} as text: {error}.") from error
