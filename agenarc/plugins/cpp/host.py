"""Hosts a C++ plugin's library, and speaks the stdio protocol for it.

It runs as a file, in a process of its own: `host.py LIBRARY SYMBOL...`.
"""

import ctypes
import json
import os
import sys
from typing import Any

_C_LIBRARY = ctypes.CDLL(None) if sys.platform != "win32" else ctypes.cdll.ucrtbase


class _Refusal(Exception):
    pass


class _Library:
    def __init__(self, path: str) -> None:
        try:
            self._library = ctypes.CDLL(path)
        except OSError as error:
            sys.exit(f"The library cannot be loaded: {error}")
        self._handles: dict[str, int] = {}

    def _function(self, name: str, result: Any, *parameters: Any) -> Any:
        try:
            function = self._library[name]
        except AttributeError:
            advice = "Use AGENARC_OPERATOR from agenarc_plugin.h, or export it with C linkage."
            raise _Refusal(f"the library does not export {name}. {advice}") from None
        function.restype, function.argtypes = result, parameters
        return function

    def check(self, symbol: str) -> None:
        for name in (f"create_{symbol}", f"destroy_{symbol}", f"{symbol}_execute"):
            self._function(name, None)

    def execute(self, symbol: str, request: Any) -> Any:
        pointer, text = ctypes.c_void_p, ctypes.c_char_p
        if symbol not in self._handles:
            self.check(symbol)
            if not (created := self._function(f"create_{symbol}", pointer, pointer)(None)):
                raise _Refusal(f"create_{symbol} returned null.")
            self._handles[symbol] = created
        handle = self._handles[symbol]
        execute = self._function(f"{symbol}_execute", text, pointer, text)
        answer = execute(handle, json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        if answer is None:
            explains = hasattr(self._library, f"{symbol}_error")
            reason = explains and self._function(f"{symbol}_error", text, pointer)(handle)
            raise _Refusal((reason or b"it returned null.").decode(errors="replace"))
        try:
            return json.loads(answer)
        except ValueError as error:
            raise _Refusal(f"it returned text that is not JSON: {error}") from None

    def close(self) -> None:
        for symbol, handle in self._handles.items():
            self._function(f"destroy_{symbol}", None, ctypes.c_void_p)(handle)


def _serve(path: str, *symbols: str) -> None:
    # The pipes are ours now: what the library reads or prints goes elsewhere.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    library = _Library(path)
    for line in requests:
        request = json.loads(line)
        answer = {"jsonrpc": "2.0", "id": request["id"]}
        try:
            if request["method"] == "initialize":
                for symbol in symbols:
                    library.check(symbol)
                answer["result"] = {"operators": symbols}
            else:
                symbol = request["method"].removesuffix(".execute")
                answer["result"] = library.execute(symbol, request["params"])
        except _Refusal as refusal:
            answer["error"] = {"code": -32000, "message": str(refusal)}
        _C_LIBRARY.fflush(None)
        print(json.dumps(answer), file=answers, flush=True)
    library.close()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
