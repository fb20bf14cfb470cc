"""Zips a bundle, and unpacks one within limits."""

import io
import stat
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from shutil import copyfileobj

from agenarc.errors import FileError

MAX_ENTRIES = 10_000
MAX_UNPACKED_BYTES = 200 * 2**20

_EARLIEST_ZIP_DATE = (1980, 1, 1, 0, 0, 0)
_UNIX = 3


def check_size(name: str, entries: int, unpacked_bytes: int) -> None:
    """Refuses a bundle that has too many files, or too many bytes, to be a zip."""
    if entries > MAX_ENTRIES:
        raise FileError(name, f"has {entries:,} files; a zipped bundle may have {MAX_ENTRIES:,}")
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        size, limit = unpacked_bytes / 2**20, MAX_UNPACKED_BYTES // 2**20
        raise FileError(name, f"expands to {size:,.0f} MB; a zipped bundle may hold {limit} MB")


def unpack(archive: Path, name: str, folder: Path) -> int:
    """Extracts `archive` into `folder`, and returns the number of bytes that it held."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            entries = zipped.infolist()
            # zipfile never yields more than an entry declares, so these sizes can be trusted.
            size = sum(entry.file_size for entry in entries)
            check_size(name, len(entries), size)
            targets = [folder / _path_of(entry, name) for entry in entries]
            for entry, target in zip(entries, targets, strict=True):
                if not entry.filename.endswith(("/", "\\")):
                    _extract(zipped, entry, target)
            return size
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise FileError(name, f"not a usable zip file: {error}") from error


def _path_of(entry: zipfile.ZipInfo, name: str) -> PurePosixPath:
    # Some Windows tools write backslashes.
    path = PurePosixPath(entry.filename.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or PureWindowsPath(entry.filename).drive:
        raise FileError(name, f"the entry '{entry.filename}' would land outside the bundle")
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise FileError(name, f"the entry '{entry.filename}' is a symbolic link")
    # zipfile expands the other methods in memory, without regard to the declared size.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FileError(name, "uses an unusual compression method; zip it again with Deflate")
    return path


def _extract(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipped.open(entry) as source, target.open("wb") as copy:
        copyfileobj(source, copy)
    if entry.external_attr >> 16 & stat.S_IXUSR:
        target.chmod(0o755)


def zip_files(files: Mapping[str, Path | bytes]) -> bytes:
    """Makes a zip whose bytes depend only on the names, contents and executable bits."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, source in sorted(files.items()):
            executable = isinstance(source, Path) and source.stat().st_mode & stat.S_IXUSR
            entry = zipfile.ZipInfo(name, _EARLIEST_ZIP_DATE)
            entry.create_system = _UNIX
            entry.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
            content = source.read_bytes() if isinstance(source, Path) else source
            zipped.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
