"""Lets a fork that waits copy, ahead of its work, the pages that a fork like it wrote to.

A fork shares its memory until it writes, and Python writes to each object that it so much as reads.
Those page faults are half of a short case. Only Linux can do this, and only speed is at stake.
"""

import ctypes
import mmap
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

Pages = tuple[tuple[int, int], ...]
"""Stretches of memory, each as its address and size."""

_WRITABLE = re.compile(rb"^(\w+)-(\w+) rw-p ", re.MULTILINE)
_ANONYMOUS = re.compile(rb"^(\w+)-(\w+) rw-p \S+ \S+ 0 ", re.MULTILINE)
_ENTRY_BYTES = 8
_PRESENT_AND_UNSHARED = re.compile(rb"\x81+")  # the highest byte of an entry in the page map
_LARGEST_MAPPING = 2**30  # a larger one is only reserved
_MADV_POPULATE_WRITE, _MADV_COLLAPSE = 23, 25


def own_pages() -> Pages:
    """Lists the pages that this process shares with no other, or none if it cannot tell."""
    found: list[tuple[int, int]] = []
    with suppress(OSError), Path("/proc/self/pagemap").open("rb", buffering=0) as page_map:
        for start, size in _mappings(_WRITABLE):
            first, count = start // mmap.PAGESIZE, size // mmap.PAGESIZE
            entries = os.pread(page_map.fileno(), count * _ENTRY_BYTES, first * _ENTRY_BYTES)
            found += (
                (start + run.start() * mmap.PAGESIZE, len(run[0]) * mmap.PAGESIZE)
                for run in _PRESENT_AND_UNSHARED.finditer(entries[7::_ENTRY_BYTES])
            )
    return tuple(found)


def merge_pages() -> None:
    """Moves this process's own memory to huge pages, of which a fork has far fewer to map."""
    with suppress(OSError):
        for start, size in _mappings(_ANONYMOUS):
            _advise()(start, size, _MADV_COLLAPSE)


def _mappings(kind: re.Pattern[bytes]) -> Iterator[tuple[int, int]]:
    """Gives the address and size of each mapping of this process whose line is of that kind."""
    for bounds in kind.findall(Path("/proc/self/maps").read_bytes()):
        start, end = (int(bound, 16) for bound in bounds)
        if end - start <= _LARGEST_MAPPING:
            yield start, end - start


def unshare(pages: Pages) -> None:
    """Gives this process its own copy of each. No content changes, wherever they point."""
    for start, size in pages:
        _advise()(start, size, _MADV_POPULATE_WRITE)


@cache
def _advise() -> Callable[[int, int, int], int]:
    advise = ctypes.CDLL(None).madvise
    advise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    return advise
