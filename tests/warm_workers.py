"""Starts the cases' workers as forks of an interpreter that has done their imports.

A new worker takes longer than most tests do. From `worker.main` on, a fork is the same. One that
needs another interpreter, hash seed, search path or locale is started in the usual way.
"""

import atexit
import ctypes
import gc
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import cache
from importlib import import_module

from agenarc._base.process.group import OWNER_VARIABLE, ChildProcess, ProcessGroup

LOADED = [
    "agenarc.cases.run.worker",
    "agenarc.cases.checks.values",
    "agenarc.cases.targets.python",
    "agenarc.tape.api",
    "httpcore2",
    "openai",
    "psutil",
]
FOR_SERVICES = ("agenarc.service", "agentscope.app.storage._sql", "openai.resources.chat")
MESSAGE_BYTES = 2**17
ROOM_FOR_MARK = 1024


def _settled_at_start(env):
    return {k: v for k, v in env.items() if k.startswith(("PYTHON", "LANG", "LC_", "LD_"))}


_SESSIONS = {"PYTHONHASHSEED": "0"} | {k: v for k, v in os.environ.items() if k != "PYTHONHASHSEED"}
_USUAL_START = [sys.executable, "-Pu" + "B" * sys.dont_write_bytecode]
_asking = threading.Lock()


def start_worker(command, log, also=(), **options):
    """Stands in for `ChildProcess`. `also` names further modules to load ahead."""
    is_usual = _settled_at_start(options["env"]) == _settled_at_start(_SESSIONS)
    if is_usual and command[:2] == _USUAL_START:
        return _ForkedChild(_line_to_template(also), log, **options)
    return ChildProcess(command, log, **options)


class _ForkedChild(ChildProcess):
    def __init__(self, line, log, *, request, grace, env, **_):
        ProcessGroup.__init__(self, request, grace)
        self._log = log
        self.start_guard()
        self.process = _Fork(line, log, env)
        self.adopt(self.process.pid)


class _Fork:
    """As much of `Popen` as a worker needs."""

    def __init__(self, line, log, env):
        self._line, self.returncode = line, None
        with ExitStack() as theirs:
            (its_input, our_output), (our_input, its_output) = os.pipe(), os.pipe()
            theirs.callback(os.close, its_input)
            theirs.callback(os.close, its_output)
            self.pid = self._ask((os.getcwd(), env), [its_input, its_output, log.fileno()])  # noqa: PTH109
        self.stdin, self.stdout = os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb")

    def poll(self):
        if self.returncode is None:
            self.returncode = self._ask(self.pid)
        return self.returncode

    def wait(self, seconds):
        end = time.monotonic() + seconds
        while self.poll() is None and time.monotonic() < end:
            time.sleep(0.002)

    def _ask(self, message, descriptors=()):
        with _asking:
            socket.send_fds(self._line, [pickle.dumps(message)], descriptors)
            return pickle.loads(self._line.recv(MESSAGE_BYTES))


@cache
def _line_to_template(also):
    line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    env = _settled_at_start(_SESSIONS) | {OWNER_VARIABLE: "-" * ROOM_FOR_MARK}
    with theirs:
        template = subprocess.Popen([*_USUAL_START, __file__, *also], stdin=theirs, env=env)
    atexit.register(template.wait)
    atexit.register(line.close)
    return line


def _next_fork(line):
    """Returns only in a fork, with its request. A number asks how that fork has ended."""
    while True:
        message, descriptors, _, _ = socket.recv_fds(line, MESSAGE_BYTES, 3)
        if not message:
            os._exit(0)
        if isinstance(request := pickle.loads(message), int):
            pid, status = os.waitpid(request, os.WNOHANG)
            line.send(pickle.dumps(os.waitstatus_to_exitcode(status) if pid else None))
        elif not (pid := os.fork()):
            line.detach()
            return *request, descriptors
        else:
            line.send(pickle.dumps(pid))
            for descriptor in descriptors:
                os.close(descriptor)


def _become_worker(cwd, env, descriptors):
    os.setsid()
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    # Other processes see only the variables that this one started with, and look there for strays.
    (getenv := ctypes.CDLL(None).getenv).restype = ctypes.c_void_p
    mark = os.fsencode(env[OWNER_VARIABLE]).ljust(ROOM_FOR_MARK, b"\0")
    ctypes.memmove(getenv(OWNER_VARIABLE.encode()), mark, ROOM_FOR_MARK)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir, sys.argv = None, ["-c"]
    import_module(LOADED[0]).main()


if __name__ == "__main__":
    gc.disable()
    for module in [*LOADED, *sys.argv[1:]]:
        import_module(module)
    _become_worker(*_next_fork(socket.socket(fileno=0)))
