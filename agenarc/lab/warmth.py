"""Imports, in a process that grades again and again, what each of its forks has had to."""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TypeVar

from agenarc._base.documents import collection_paused
from agenarc._base.process.forks import call_in_fork

T = TypeVar("T")

# What every lab runs on. A library of the learner's own may act as it is imported.
_FRAMEWORKS = {
    *("_pytest", "agenarc", "agentscope", "anyio", "apscheduler", "cryptography", "fastapi"),
    *("openai", "sqlalchemy", "trustme"),
}
_wanted: dict[str, None] = {}


def call_noting_imports(function: Callable[[], T]) -> T:
    """Calls the function in a fork, and notes for `warm_up` which modules that had loaded."""
    outcome, modules = call_in_fork(lambda: (function(), list(sys.modules)))
    _wanted.update((name, None) for name in modules if name.partition(".")[0] in _FRAMEWORKS)
    return outcome


def warm_up() -> None:
    """Imports the parts of the frameworks that the labs which were run here have needed."""
    if missing := [name for name in _wanted if name not in sys.modules]:
        with collection_paused():
            for name in missing:
                with suppress(Exception):  # the next fork then imports it, as the last did
                    import_module(name)
            gc.freeze()
    _wanted.clear()
