"""The text of a file that an agent wrote, or a mark that no matcher takes for text."""

import codecs
from pathlib import Path

from agenarc._base.process.group import MAX_OUTPUT_BYTES
from agenarc._base.values import UNREADABLE

_WIDE_ENCODINGS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def text_of_file(path: Path) -> str:
    """Reads UTF-8, or what a byte order mark names. Lines end in a plain line feed."""
    try:
        if not path.is_file():
            return f"{UNREADABLE}{'folder' if path.is_dir() else 'link or special file'}>"
        if path.stat().st_size > MAX_OUTPUT_BYTES:
            return f"{UNREADABLE}data of over {MAX_OUTPUT_BYTES // 2**20} MiB>"
        data = path.read_bytes()
        marked = (name for name, marks in _WIDE_ENCODINGS.items() if data.startswith(marks))
        text = data.decode(next(marked, "utf-8-sig"))
    except OSError as error:
        return f"{UNREADABLE}file: {error.strerror}>"
    except UnicodeError:
        return f"{UNREADABLE}data that is not UTF-8>"
    if "\0" in text:
        return f"{UNREADABLE}binary data>"
    return text.replace("\r\n", "\n").replace("\r", "\n")
