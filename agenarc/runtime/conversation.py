"""A conversation with a flow: one run after another on one context."""

from collections.abc import Awaitable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agenarc import tape as tapes
from agenarc.engine import Plan
from agenarc.engine.events import Listener
from agenarc.engine.state import ExecutionContext
from agenarc.errors import RunFailed
from agenarc.runtime.context_codec import ContextCodec
from agenarc.runtime.events import event_inputs, without_event
from agenarc.runtime.runtime import DEFAULT_CONCURRENCY, RunResult, Runtime
from agenarc.runtime.tape import TapeLink


@dataclass(eq=False, repr=False)
class Conversation:
    """Runs a flow once for each message or event, and carries the context from turn to turn.

    A failed turn is forgotten, or its unanswered question would spoil the history. A turn that
    left the tape fails, even if the flow swallowed the error. With `tolerates_drift`, a drifted
    call is left to the closing of the tape, so that `tape accept` gets the drift of every turn.

    Await one turn at a time. Any of its fields may be replaced between turns.
    """

    runtime: Runtime
    tape: TapeLink | None = None
    _: KW_ONLY
    context: ExecutionContext | None = None
    concurrency: int = DEFAULT_CONCURRENCY
    tolerates_drift: bool = False
    _calls: "list[tapes.Call]" = field(default_factory=list, init=False)
    _first_call: int = field(default=0, init=False)

    async def send(
        self,
        plan: Plan,
        payload: Any,
        *,
        listener: Listener | None = None,
        run_id: str | None = None,
    ) -> RunResult:
        """Runs the flow with a message as its `payload`."""
        return await self._turn(self._run(plan, {"payload": payload}, listener, run_id), None)

    async def send_event(
        self,
        plan: Plan,
        event: dict[str, Any],
        *,
        listener: Listener | None = None,
        run_id: str | None = None,
    ) -> RunResult:
        """Runs the flow on an event, whose keys are in the context for this turn only."""
        return await self._turn(self._run(plan, event_inputs(event), listener, run_id), event)

    async def resume(
        self,
        plan: Plan,
        run_id: str,
        *,
        event: dict[str, Any] | None = None,
        listener: Listener | None = None,
    ) -> RunResult:
        """Finishes a turn that was stopped. Give the `event` again if one started it."""
        verify = self._fail_if_off_tape
        run = self.runtime.resume(plan, run_id, tape=self.tape, listener=listener, verify=verify)
        return await self._turn(run, event)

    def reset(self) -> None:
        """Forgets the context, so that the next turn is a first one. The tape plays on."""
        self.context = None

    def restart(self, runtime: Runtime, plan: Plan) -> None:
        """Moves to a new runtime, with as much of the context as `agenarc serve` keeps."""
        if self.context is not None:
            codec = ContextCodec(self.runtime.named_secrets(plan))
            self.context = codec.load(codec.dump(self.context))
        self.runtime = runtime

    @property
    def latest_calls(self) -> "list[tapes.Call]":
        """The calls that reached the tape in the turn under way, or else in the last one."""
        return self._calls[self._first_call :]

    @property
    def latest_faults(self) -> "list[tapes.Call]":
        """Those of `latest_calls` that left the tape, and so fail their turn."""
        fine = ("played", "recorded", "drift") if self.tolerates_drift else ("played", "recorded")
        return [call for call in self.latest_calls if call.outcome not in fine]

    def _run(
        self, plan: Plan, inputs: dict[str, Any], listener: Listener | None, run_id: str | None
    ) -> Awaitable[RunResult]:
        return self.runtime.run(
            plan,
            inputs | {"_session_first_run": self.context is None},
            context=self.context,
            tape=self.tape,
            listener=listener,
            concurrency=self.concurrency,
            verify=self._fail_if_off_tape,
            run_id=run_id,
        )

    async def _turn(self, run: Awaitable[RunResult], event: dict[str, Any] | None) -> RunResult:
        self._calls = self.tape.player.calls if self.tape and self.tape.player else []
        self._first_call = len(self._calls)
        result = await run
        if result.status != "failed":
            self.context = result.context if event is None else without_event(result.context, event)
        return result

    def _fail_if_off_tape(self, has_failed: bool) -> None:
        if not has_failed and (faults := self.latest_faults):
            raise RunFailed("\n".join(f"{call.outcome}: {call.detail}" for call in faults))
