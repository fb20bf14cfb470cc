"""The child process for `developer` scripts. It runs as a file, and talks in pickles."""

import io
import os
import pickle
import runpy
import signal
import struct
import sys
import threading
import time
import traceback
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

HEADER = struct.Struct("!Q")

_READY_MODULES = ("asyncio", "os", "struct", "socket", "base64", "json", "urllib", "websockets")
_SCRIPT_FILE = "<script>"


def frame(message: Any) -> bytes:
    data = pickle.dumps(message)
    return HEADER.pack(len(data)) + data


class _Engine(io.TextIOBase):
    """The way to the engine, which is also the script's standard output."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        self._lock = threading.RLock()
        # The pipes are ours now: what the script's own children read or write goes elsewhere.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, *message: Any) -> None:
        with self._lock:
            self._outgoing.write(frame(message))
            self._outgoing.flush()

    def receive(self) -> Any:
        header = self._incoming.read(HEADER.size)
        if not header:
            sys.exit()
        return pickle.loads(self._incoming.read(*HEADER.unpack(header)))

    def ask(self, *question: Any) -> Any:
        with self._lock:
            self.send("ask", *question)
            return self.receive()

    def write(self, text: str) -> int:
        self.send("print", text)
        return len(text)


def _execute(script: dict[str, Any], guest: dict[str, Any], engine: _Engine) -> Any:
    context = guest["_Context"](engine.ask, script["execution_id"], script["graph_id"])
    source = script["source"]
    names = {"__name__": "__script__", **_ready_modules(source), **script["variables"]}
    names |= {"context": context, "_ctx": context}
    code = compile(source, _SCRIPT_FILE, "eval" if script["is_expression"] else "exec")
    try:
        with redirect_stdout(engine):
            value = eval(code, names)
            if not script["is_expression"]:
                value = names.get("_result", names.get("result"))
            return guest["_plain"](value)
    except MemoryError:
        names.clear()
        raise
    finally:
        context._give_back()


def _ready_modules(source: str) -> dict[str, Any]:
    """Those that the script names, or all if it runs other code; null if not installed."""
    modules = dict.fromkeys(_READY_MODULES)
    for name in _READY_MODULES:
        if name in source or "exec" in source or "eval" in source:
            with suppress(ImportError):
                modules[name] = import_module(name)
                if name == "urllib":
                    import_module("urllib.request")
    return modules


def _limit_memory(size: int) -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # The system's own limit may be lower already.
            _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
            resource.setrlimit(resource.RLIMIT_DATA, (size, ceiling))


def _describe(error: BaseException) -> tuple[str, str]:
    kind = type(error).__name__
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == _SCRIPT_FILE]
    message = f"{kind}: {error}" if str(error) else kind
    return message + (f" (line {lines[-1]})" if lines else ""), kind


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.05)
    os.killpg(0, signal.SIGKILL)


def _serve() -> None:
    engine = _Engine()
    if sys.platform != "win32":
        threading.Thread(target=_die_with, args=[os.getppid()], daemon=True).start()
    guest = runpy.run_path(str(Path(__file__).with_name("guest.py")))
    while True:
        script = engine.receive()
        _limit_memory(script["memory_bytes"])
        try:
            engine.send("returned", _execute(script, guest, engine))
        except BaseException as error:
            engine.send("raised", *_describe(error))


if __name__ == "__main__":
    _serve()
