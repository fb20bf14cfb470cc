"""Bubblewrap, which some kernels and containers forbid even where it is installed."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from agenarc.lab.checks import Unmet
from agenarc.lab.components import servers


@contextmanager
def bubblewrap() -> Iterator[None]:
    if not shutil.which("bwrap"):
        raise servers.missing("Bubblewrap", "bubblewrap")
    trial = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/sh -c :"
    done = subprocess.run(trial.split(), capture_output=True, text=True, start_new_session=True)
    if done.returncode:
        raise Unmet(
            f"Bubblewrap cannot make a sandbox here ({servers.last_line(done.stderr)}). "
            "It needs a kernel or container that allows user namespaces"
        )
    yield
