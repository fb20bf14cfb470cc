"""The processes that run scripts, each kind started when it is first needed."""

from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agenarc.operators.scripts.confined import Confined
    from agenarc.operators.scripts.unconfined import Unconfined


class ScriptRunners:
    def __init__(self, cleanup: AsyncExitStack) -> None:
        self._cleanup = cleanup

    @cached_property
    def confined(self) -> "Confined":
        from agenarc.operators.scripts.confined import Confined

        runner = Confined()
        self._cleanup.push_async_callback(runner.aclose)
        return runner

    @cached_property
    def unconfined(self) -> "Unconfined":
        from agenarc.operators.scripts.unconfined import Unconfined

        runner = Unconfined()
        self._cleanup.push_async_callback(runner.aclose)
        return runner
