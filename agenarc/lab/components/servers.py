"""What throwaway servers have in common."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import urlsplit

from agenarc._base.http import free_port
from agenarc._base.process.group import ChildProcess
from agenarc._base.secrets import REDACTED
from agenarc.lab.checks import Unmet
from agenarc.lab.components import passwords

START_SECONDS = 60
_PORTS_TRIED = 3


def missing(name: str, package: str, variable: str | None = None) -> Unmet:
    otherwise = f", or set {variable}" if variable else ""
    return Unmet(f"{name} is not installed. Run `sudo apt-get install {package}`{otherwise}")


def require_driver(module: str) -> None:
    if find_spec(module) is None:
        raise Unmet(f"The Python package {module} is not installed. Run `pip install {module}`")


def configured_url(variable: str, schemes: tuple[str, ...]) -> str | None:
    """Reads a server's URL and checks it, since a driver's complaint would quote pieces of it."""
    if not (url := os.environ.get(variable)):
        return None
    try:
        parts = urlsplit(url)
        _ = parts.port
        is_valid = parts.scheme in schemes and "@" not in parts.path + parts.fragment
    except ValueError:
        is_valid = False
    if not is_valid or parts.netloc.count("@") > 1:
        raise Unmet(
            f"{variable} is not a URL like {schemes[0]}://USER:PASSWORD@HOST:PORT. "
            "Percent-encode any of @ / # ? in the password"
        )
    return url


def unusable(variable: str, error: Exception) -> Unmet:
    reason = " ".join(str(error).split()).rstrip(".")
    for password in passwords():  # even one so short or plain that `Secrets` would let it be
        reason = reason.replace(password, REDACTED)
    reason = f"{type(error).__name__}: {reason}"
    if not os.environ.get(variable):
        return Unmet(f"The throwaway server cannot be used ({reason}). Set {variable} to another")
    return Unmet(
        f"The server at {variable} cannot be used ({reason}). "
        "Mend the URL, or unset it to get a throwaway server"
    )


@contextmanager
def listening(name: str, command: list[str], folder: Path, **options: Any) -> Iterator[int]:
    """Runs a server on a free port, which is added to the end of the command."""
    options |= {"cwd": folder, "request": signal.SIGINT, "grace": START_SECONDS}
    for _ in range(_PORTS_TRIED):  # another program may take the port first
        port = free_port()
        with TemporaryFile("a+b") as log:
            server = ChildProcess([*command, str(port)], log, **options)
            try:
                # Its log says when it is up, so no stranger is ever probed.
                end = time.monotonic() + START_SECONDS
                while not server.wait(0.01) and time.monotonic() < end:
                    if "ready to accept connections" in server.output().lower():
                        yield port
                        return
            finally:
                server.stop()
            said = server.output()
    raise Unmet(f"{name} did not start: {last_line(said)}")


def failure_of(command: list[str], **options: Any) -> str | None:
    """Runs a program to its end. If it fails, gives its standard error."""
    with TemporaryFile("a+b") as log:
        child = ChildProcess(command, log, stdout=DEVNULL, **options)
        try:
            return child.output() if child.process.wait() else None
        finally:
            child.stop()


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2] or "it gave no reason"
