"""Finds the TCP sockets of this process and its descendants."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import psutil

served_ports: set[int] = set()
"""The ports at which this process has served a tape."""


def own_sockets() -> Iterator[tuple["psutil.Process", Any]]:
    import psutil

    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            for one in process.net_connections("tcp"):
                yield process, one


def own_ports() -> set[int]:
    """Gives the ports on which they listen."""
    return {one.laddr.port for _, one in own_sockets() if one.status == "LISTEN"}
