"""The child process for `developer` scripts. It runs as a file, to start without AgenArc."""

import io
import runpy
import sys
import threading
import time
import traceback
from contextlib import nullcontext, redirect_stdout, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_READY_MODULES = ("asyncio", "os", "struct", "socket", "base64", "json", "urllib", "websockets")
_SCRIPT_FILE = "<script>"


class _Engine(io.TextIOBase):
    """The way to the engine, which is also the script's standard output."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel
        self._lock = threading.RLock()

    def send(self, *message: Any) -> None:
        with self._lock:
            self._channel.send(message)

    def ask(self, *question: Any) -> Any:
        with self._lock:
            self.send("ask", *question)
            return self._channel.receive()

    def write(self, text: str) -> int:
        self.send("print", text)
        return len(text)


def _execute(script: dict[str, Any], guest: dict[str, Any], engine: _Engine) -> Any:
    context = guest["_ScriptContext"](engine.ask, script["execution_id"], script["graph_id"])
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
    """Imports the modules that the script names, or all if it runs other code. Others are None."""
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


def _clock_ahead_by(seconds: float) -> Any:
    """Gives a script the engine's wall clock, which on a replay is the tape's."""
    if not seconds:
        return nullcontext()
    zero = time.time() + seconds - time.monotonic()
    return _own_module("_base/wall_clock.py")["wall_clock_from"](lambda: zero + time.monotonic())


@cache
def _own_module(name: str) -> dict[str, Any]:
    return runpy.run_path(str(Path(__file__).parents[2] / name))


def _serve() -> None:
    guest = _own_module("operators/scripts/guest.py")
    engine = _Engine(channel := _own_module("_base/process/channel.py")["Channel"].to_parent())
    for script in channel:
        _limit_memory(script["memory_bytes"])
        try:
            with _clock_ahead_by(script["clock_shift"]):
                value = _execute(script, guest, engine)
            engine.send("returned", value)
        except BaseException as error:
            engine.send("raised", *_describe(error))


if __name__ == "__main__":
    _serve()
