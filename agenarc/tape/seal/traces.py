"""Reads in the memory of a process of the run what it wants of the servers that it has called.

Only the answers leave this module, and none of the memory's text.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from mmap import PAGESIZE
from pathlib import Path

_MODEL_PATHS = (
    b"/completions",
    b"/v1/messages",
    b"/v1/responses",
    b"/embeddings",
    b"enerateContent",
    b"/api/chat",
    b"/api/generate",
    b"/api/embed",
    b"/converse",
    b"-generation/generation",
)
_HOSTS = (b"127.0.0.1:", b"localhost:", b"0.0.0.0:", b"[::1]:")
_PORT_AND_PATH = re.compile(rb"(\d{2,5})(/[\w/.:%@-]*)?")
_BASE_OF_A_MODEL = re.compile(rb".*/(?:v1|v1beta|openai|responses|messages)/?")
_PROVIDERS_VARIABLE = re.compile(
    rb"(?:OPENAI|ANTHROPIC|OLLAMA|GEMINI|VERTEX|BEDROCK|DASHSCOPE|LLM)\w*=(?:https?://)?\Z"
)
_REQUEST = re.compile(rb" (/\S*) HTTP/1\.[01]\r\n(?:[^\r\n]+\r\n)*[Hh]ost: \Z")
_PAGES_IN_A_PIECE, _CONTEXT_BYTES = 128, 400
_PRESENT_OR_SWAPPED = re.compile(rb"[\x40-\xff]+")
_MAPPING = re.compile(r"(?m)^(\w+)-(\w+) r.-. \S+ \S+ \S+ *(.*)")


class Use(IntEnum):
    """What a process shows that it wants of a port on this machine. The greatest sign counts."""

    NO_HTTP = 0
    UNKNOWN = 1
    OTHER = 2
    MODEL = 3


def has_model_client(pieces: Iterable[bytes]) -> bool:
    return any(map(_has_model_path, pieces))


def uses_in(pieces: Iterable[bytes], ports: Collection[int]) -> dict[int, Use]:
    uses = dict.fromkeys(ports, Use.NO_HTTP)
    for piece in pieces if ports else ():
        for host in _HOSTS:
            at = -1
            while (at := piece.find(host, at + 1)) >= 0:
                after = _PORT_AND_PATH.match(piece, at + len(host))
                if after and (port := int(after[1])) in uses:
                    before = piece[max(at - _CONTEXT_BYTES, 0) : at]
                    uses[port] = max(uses[port], _use_of(before, after[2] or b"/"))
    return uses


def _use_of(before: bytes, path: bytes) -> Use:
    if _PROVIDERS_VARIABLE.search(before):
        return Use.MODEL
    if request := _REQUEST.search(before):
        path = request[1].partition(b"?")[0]
    elif not before.endswith((b"http://", b"https://", b"Host: ", b"host: ")):
        return Use.NO_HTTP
    if _has_model_path(path) or _BASE_OF_A_MODEL.fullmatch(path):
        return Use.MODEL
    # Only a request shows that nothing more is added to the path.
    return Use.OTHER if request or path.count(b"/") > 1 else Use.UNKNOWN


def _has_model_path(text: bytes) -> bool:
    return any(path in text for path in _MODEL_PATHS)


def memory_of(pid: int) -> Iterator[bytes]:
    """Gives what a process has in use, but code and libraries. Raises OSError if it cannot."""
    if not (mappings := _MAPPING.findall(Path(f"/proc/{pid}/maps").read_text(errors="replace"))):
        raise ProcessLookupError
    with (
        Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory,
        Path(f"/proc/{pid}/pagemap").open("rb", buffering=0) as pages,
    ):
        for start, end, file in mappings:
            if not re.search(r"\.so[.\d]*$|^/dev/|^\[v", file):
                with suppress(OSError):  # it has been given back meanwhile
                    for at, size in _in_use(pages.fileno(), int(start, 16), int(end, 16)):
                        yield os.pread(memory.fileno(), size, at)


def _in_use(pages: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Gives the place and size of pieces that cover the touched pages. Most are never touched."""
    for at in range(start, end, _PAGES_IN_A_PIECE * PAGESIZE):
        count = min(_PAGES_IN_A_PIECE + 1, (end - at) // PAGESIZE)  # pieces overlap
        flags = os.pread(pages, count * 8, at // PAGESIZE * 8)[7::8]
        for run in _PRESENT_OR_SWAPPED.finditer(flags):
            yield at + run.start() * PAGESIZE, len(run[0]) * PAGESIZE
