"""Sets the environment variables that SDKs read, in this process."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from agenarc._base.secrets import PLACEHOLDER_KEY as PLACEHOLDER_KEY
from agenarc.tape.adapters.interception import ProcessPatch
from agenarc.tape.dialects.registry import all_dialects


def key_variables() -> set[str]:
    return {name for dialect in all_dialects() for name in dialect.key_variables}


def _set_for_now(undo: ExitStack, name: str, value: str) -> None:
    if name in os.environ:
        undo.callback(os.environ.__setitem__, name, os.environ[name])
    else:
        undo.callback(os.environ.pop, name, None)
    os.environ[name] = value


def _supply_keys(undo: ExitStack) -> None:
    for name in key_variables():
        if not os.environ.get(name):
            _set_for_now(undo, name, PLACEHOLDER_KEY)
    for dialect in all_dialects():
        for name, text in dialect.placeholder_files().items():
            _set_for_now(undo, name, _file_for_now(undo, text))


def _file_for_now(undo: ExitStack, text: str) -> str:
    descriptor, path = tempfile.mkstemp(".json", "agenarc-placeholder-")
    maker = os.getpid()

    @undo.callback
    def remove() -> None:
        if os.getpid() == maker:  # a fork leaves it to its parent
            Path(path).unlink(missing_ok=True)

    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode())
    return path


def _bypass_proxies(undo: ExitStack) -> None:
    """Turns proxies off: through one on loopback, the guard would not see where a call goes."""
    for name in ("no_proxy", "NO_PROXY"):
        _set_for_now(undo, name, "*")


placeholder_keys = ProcessPatch(_supply_keys)
"""While `.held()`, each provider's key variable that is not set holds a placeholder."""
no_proxies = ProcessPatch(_bypass_proxies)
"""While `.held()`, clients that read the environment use no proxy."""
