"""Starts child processes, and ends them with all that they started."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

from agenarc._base.process.channel import Channel

if TYPE_CHECKING:
    import psutil

MAX_OUTPUT_BYTES = 64 * 2**20
OWNER_VARIABLE = "AGENARC_CASE_WORKER"
"""Marks a process and all that it starts, so that `kill_strays` can find them."""

_HAS_GROUPS = sys.platform != "win32"
# The guard reads a pipe that only we hold open, and whose last line is the child's pid. When we
# are gone it sends the child signal $1, waits $2 tenths of a second at most, and kills both groups.
_GUARD = """
trap '' TERM HUP
while read line; do child=$line; done
left=$2
[ "$child" ] && kill "-$1" "$child"
while [ $((left -= 1)) -ge 0 ] && kill -0 "$child"; do sleep 0.1; done
[ "$child" ] && kill -s KILL -- "-$child"
kill -s KILL 0
"""


class ProcessGroup:
    """A child process and all that it starts. With a guard, they end even if we are killed.

    The child is asked to leave with the signal `request`, and then has `grace` seconds.
    """

    def __init__(self, request: int = signal.SIGTERM, grace: float = 0) -> None:
        self.pid = 0
        """Zero unless the child runs, since the number may soon be another process's."""
        self._request, self._grace = int(request), grace
        self._guard: subprocess.Popen[bytes] | None = None

    def start_guard(self) -> None:
        if _HAS_GROUPS:
            command = ["/bin/sh", "-c", _GUARD, "guard", str(self._request)]
            self._guard = subprocess.Popen(
                [*command, str(round(self._grace * 10))],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PATH": os.environ.get("PATH", os.defpath)},
                process_group=0,
            )

    def launch_options(self, joins_guard: bool = False) -> dict[str, Any]:
        """Gives the options of `Popen` with which every program is started.

        A child in a session of its own cannot wait for the terminal, and is guarded once it is
        adopted. One that joins the guard's group is guarded from its first instant.
        """
        if joins_guard and self._guard:
            return {"process_group": self._guard.pid}
        return {"start_new_session": True}

    def adopt(self, pid: int) -> None:
        self.pid = pid
        if self._guard and self._guard.stdin:
            with suppress(BrokenPipeError):
                os.write(self._guard.stdin.fileno(), f"{pid or ''}\n".encode())

    def note_end(self) -> None:
        """Forgets a child that has ended, and kills what is left of a group that it led."""
        _signal_group(self.pid, "SIGKILL")
        self.adopt(0)

    @property
    def is_running(self) -> bool:
        self.send_signal(0)
        return bool(self.pid)

    def send_signal(self, number: int) -> None:
        try:
            if self.pid:
                os.kill(self.pid, number)
        except ProcessLookupError:
            self.note_end()

    def terminate_all(self) -> None:
        for leader in (self.pid, self._guard.pid if self._guard else 0):
            _signal_group(leader, "SIGTERM")

    def wait(self, seconds: float) -> bool:
        """Waits for the child to end, and says whether it has."""
        end = time.monotonic() + seconds
        while self.is_running and time.monotonic() < end:
            time.sleep(0.005)
        return not self.is_running

    def stop(self, grace: float | None = None) -> None:
        """Asks the child to leave, and then kills whatever is left. Without grace it only kills."""
        grace = self._grace if grace is None else grace
        try:
            if grace and self.is_running:
                self.send_signal(self._request)
                self.wait(grace)
        finally:
            self.kill()
        self.wait(10)

    def kill(self) -> None:
        """Kills the child, its descendants and its guard, without waiting for the child."""
        if self.pid:
            kill_tree(self.pid)
        guard, self._guard = self._guard, None
        if guard:
            _signal_group(guard.pid, "SIGKILL")
            guard.communicate()


class ChildProcess(ProcessGroup):
    """Runs a program, whose output goes to `log` unless `options` for `Popen` send it elsewhere.

    The log must be open to read and append. Only a child that something else will end may go
    without a guard.
    """

    def __init__(
        self,
        command: Sequence[str],
        log: IO[bytes],
        *,
        request: int = signal.SIGTERM,
        grace: float = 0,
        is_guarded: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(request, grace)
        self._log = log
        if is_guarded:
            self.start_guard()
        options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
        try:
            self.process = subprocess.Popen(command, **options, **self.launch_options())
        except BaseException:
            self.kill()
            raise
        self.adopt(self.process.pid)

    @property
    def is_running(self) -> bool:
        if self.pid and self.process.poll() is not None:
            self.note_end()
        return bool(self.pid)

    def wait(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return not self.is_running

    @property
    def has_followers(self) -> bool:
        """Whether its group has a process left. Ask before `wait`, which kills those."""
        with suppress(OSError, AttributeError):
            os.killpg(self.process.pid, 0)
            return True
        return False

    def channel(self) -> Channel:
        """Gives our end of the conversation with a child that was started with two pipes."""
        assert self.process.stdout
        assert self.process.stdin
        return Channel(self.process.stdout, self.process.stdin)

    def output(self, limit: int = 120_000) -> str:
        """Gives the end of the log."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2 * limit))
        return tail(self._log.read(), limit).decode(errors="replace")


def tail(output: bytes, limit: int) -> bytes:
    """Keeps the end, from a whole word on, since half a secret would not be recognised."""
    return output if len(output) <= limit else b"..." + b"".join(output[-limit:].split(None, 1)[1:])


def is_too_long(*outputs: IO[bytes]) -> bool:
    return any(os.fstat(output.fileno()).st_size > MAX_OUTPUT_BYTES for output in outputs)


def kill_tree(pid: int) -> None:
    """Kills a process, its descendants, and its group, which holds those whose parent has died."""
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        # The root goes first, or it could act on its children's end. If it is us, we go last.
        others = root.children(recursive=True)
        for process in others if pid == os.getpid() else [root, *others]:
            with suppress(psutil.Error):
                process.kill()
    _signal_group(pid, "SIGKILL")


def possible_descendants() -> Iterator["psutil.Process"]:
    """Gives all processes but the kernel's own, which are many and slow to read."""
    import psutil

    # Those have no session. A descendant is in ours, or in a new one.
    has_session = _HAS_GROUPS and os.getsid(0)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if not has_session or os.getsid(pid):
                yield psutil.Process(pid)


def marked_processes(owner: str, variable: str = OWNER_VARIABLE) -> Iterator["psutil.Process"]:
    """Finds the others with this mark, though they have lost their parent and left its group."""
    import psutil

    for process in possible_descendants():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(variable) == owner:
                yield process


def kill_strays(owner: str, spared: Container[int] = ()) -> None:
    """Kills the other processes with this mark."""
    import psutil

    for process in marked_processes(owner):
        with suppress(psutil.Error):
            if process.pid not in spared:
                process.kill()


def _signal_group(leader: int, name: str) -> None:
    if leader and _HAS_GROUPS:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.Signals[name])
