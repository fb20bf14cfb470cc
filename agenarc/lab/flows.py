"""The `stage` fixture of a lab that grades a flow."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from agenarc.config import Config
from agenarc.engine.events import Event
from agenarc.engine.plan import Plan
from agenarc.engine.state import ExecutionContext
from agenarc.lab.checks import CheckFailed, LabRun
from agenarc.lab.components.servers import dying_with_us
from agenarc.lab.gate import Gate, gated
from agenarc.lab.interrupts import interrupts_deferred
from agenarc.protocol.problems import InvalidBundle
from agenarc.runtime import RunResult, Runtime, TapeLink, open_flow
from agenarc.tape import Call


@dataclass(frozen=True)
class FlowRun:
    result: RunResult
    calls: list[Call]
    events: list[Event]

    @property
    def answer(self) -> Any:
        """Fails the check unless the run succeeded."""
        if self.result.status != "success":
            raise CheckFailed("a run that succeeds", self.result.status, self.result.error or "")
        return self.result.answer


class FlowStage:
    def __init__(self, lab: LabRun) -> None:
        self._lab = lab

    @cached_property
    def plan(self) -> Plan:
        try:
            return self._lab.cleanup.enter_context(open_flow(self._lab.flow))
        except InvalidBundle as error:
            raise CheckFailed("a valid flow", "errors in it", str(error)) from error

    def run(self, inputs: dict[str, Any], context: ExecutionContext | None = None) -> FlowRun:
        """Runs the flow in this process, on the lab's tape, with stores that start empty."""
        plan, player, deadline = self.plan, self._lab.player, self._lab.deadline
        calls_before, events = len(player.calls), list[Event]()

        async def run() -> RunResult:
            async with Runtime(Config({}), in_memory=True) as runtime, asyncio.timeout(deadline):
                tape = TapeLink.of(player)
                return await runtime.run(
                    plan, inputs, context=context, tape=tape, listener=events.append
                )

        try:
            return FlowRun(asyncio.run(run()), player.calls[calls_before:], events)
        except TimeoutError:
            raise CheckFailed("a run that ends", f"none within {deadline:g} s") from None
