"""Lets a client try again at once after a fault, however long it meant to wait."""

import asyncio
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import FrameType
from typing import Any

_LONGEST_DELAY = 120
"""A longer sleep is no delay before a retry, but a hang."""
_HARNESS = ("agenarc._base.", "agenarc.cases.", "agenarc.service.", "agenarc.tape.")


class RetryDelay:
    """Skips the next sleep of the thread or task whose call has just failed."""

    def __init__(self) -> None:
        self._undo = ExitStack()
        self._caller: tuple[int, object] = (0, None)

    def expect(self) -> None:
        """Call it on the caller's own stack, as its call fails."""
        self.close()
        self._caller, sleep, call_later = _caller(), time.sleep, asyncio.BaseEventLoop.call_later

        def short_sleep(seconds: float) -> None:
            sleep(0 if self._is_the_delay(seconds, sys._getframe(1)) else seconds)

        def call_sooner(loop: Any, seconds: float, *arguments: Any, **options: Any) -> Any:
            frame = sys._getframe(1)
            is_sleep = frame.f_code is asyncio.sleep.__code__ and frame.f_back
            is_delay = is_sleep and self._is_the_delay(seconds, frame.f_back or frame)
            return call_later(loop, 0 if is_delay else seconds, *arguments, **options)

        self._undo.callback(setattr, asyncio.BaseEventLoop, "call_later", call_later)
        asyncio.BaseEventLoop.call_later = call_sooner  # type: ignore[method-assign, assignment]
        callers = (frame.f_globals for frame, _ in traceback.walk_stack(None))
        for names in (vars(time), *callers):  # some have it by `from time import sleep`
            self._replace(names, sleep, short_sleep)

    def close(self) -> None:
        """Lets all sleeps be real again."""
        self._undo.close()

    def _replace(self, names: dict[str, Any], old: object, new: Callable[[float], None]) -> None:
        if names.get("sleep") is old:
            self._undo.callback(names.__setitem__, "sleep", old)
            names["sleep"] = new

    def _is_the_delay(self, seconds: float, frame: FrameType) -> bool:
        (thread, task), module = _caller(), str(frame.f_globals.get("__name__"))
        # Under a time limit the call had a task of its own, whose exception this one is handling.
        is_same = (thread, task) == self._caller or sys.exception() is not None
        if not (is_same and 0 < seconds <= _LONGEST_DELAY) or module.startswith(_HARNESS):
            return False
        self.close()
        return True


def _caller() -> tuple[int, object]:
    with suppress(RuntimeError):
        return threading.get_ident(), asyncio.current_task()
    return threading.get_ident(), None
