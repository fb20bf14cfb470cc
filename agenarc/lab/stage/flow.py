"""The `stage` fixture of a lab that grades a flow."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agenarc.config import Config
from agenarc.engine import Plan
from agenarc.engine.events import Event, NodeFinished
from agenarc.engine.state import ExecutionContext
from agenarc.lab.checks import CheckFailed, LabRun
from agenarc.lab.flow_slips import slips_in_flow
from agenarc.lab.seal import sealed_for_lab
from agenarc.lab.stage.base import Processes
from agenarc.protocol import InvalidBundle
from agenarc.runtime import RunResult, Runtime, TapeLink, open_flow
from agenarc.tape import Call, Player


@dataclass(frozen=True)
class FlowRun:
    """One run of the graded flow, with the model calls that it made and its events."""

    result: RunResult
    calls: list[Call]
    events: list[Event]

    def require_success(self) -> None:
        if self.result.status != "success":
            raise CheckFailed("a run that succeeds", self.result.status, self.result.error or "")

    @property
    def answer(self) -> Any:
        self.require_success()
        return self.result.answer


class FlowStage(Processes):
    def __init__(self, lab: LabRun, forks: bool = True) -> None:
        super().__init__(lab, forks)
        self._failures: list[NodeFinished] = []

    def take_slips(self) -> list[str]:
        """Gives what looks wrong in the flow, and why it has failed since this was last asked."""
        failures, self._failures = self._failures, []
        plan = vars(self).get("_plan")  # there is none of a flow that is not valid
        return slips_in_flow(plan, self._lab.flow, failures) if plan else []

    def require_valid(self) -> None:
        _ = self._plan

    @cached_property
    def _plan(self) -> Plan:
        try:
            return self._lab.cleanup.enter_context(open_flow(self._lab.flow))
        except InvalidBundle as error:
            raise CheckFailed("a valid flow", "errors in it", str(error)) from error

    def run(
        self,
        inputs: dict[str, Any],
        context: ExecutionContext | None = None,
        player: Player | None = None,
    ) -> FlowRun:
        """Runs the flow in this process, with empty stores, on the lab's tape or this player."""
        plan, player, deadline = self._plan, player or self._lab.player, self._lab.deadline
        calls_before, events = len(player.calls), list[Event]()

        async def run() -> RunResult:
            runtime = Runtime(Config({}), in_memory=True, secrets=self._lab.secrets)
            async with runtime, asyncio.timeout(deadline):
                return await runtime.run(
                    plan, inputs, context=context, tape=TapeLink.of(player), listener=events.append
                )

        try:
            with sealed_for_lab(player):
                result = asyncio.run(run())
        except TimeoutError:
            raise CheckFailed("a run that ends", f"none within {deadline:g} s") from None
        self._failures += (e for e in events if isinstance(e, NodeFinished) and e.error)
        return FlowRun(result, player.calls[calls_before:], events)
