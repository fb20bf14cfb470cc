"""Bubblewrap, which some kernels and containers forbid even where it is installed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from agenarc.lab.checks import Unmet
from agenarc.lab.components import servers

__all__ = ["bubblewrap"]


@contextmanager
def bubblewrap() -> Iterator[None]:
    """Makes sure that `bwrap` can make a sandbox here."""
    if not shutil.which("bwrap"):
        raise servers.missing("Bubblewrap", "bubblewrap")
    trial = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/sh -c :"
    if (said := servers.failure_of(trial.split())) is not None:
        raise Unmet(
            f"Bubblewrap cannot make a sandbox here ({servers.last_line(said)}). "
            "It needs a kernel or container that allows user namespaces"
        )
    yield
