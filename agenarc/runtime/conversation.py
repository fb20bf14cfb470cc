"""A conversation with a flow: one run after another, each on the context of its session."""

from collections.abc import Awaitable
from typing import Any

from agenarc import tape as tapes
from agenarc.engine import ApprovalRequest, Decision, Origin, Plan
from agenarc.engine.events import Listener
from agenarc.engine.state import ExecutionContext
from agenarc.errors import AgenArcError, RunFailed
from agenarc.runtime.context_codec import ContextCodec
from agenarc.runtime.events import event_inputs, without_event
from agenarc.runtime.results import RunResult
from agenarc.runtime.runtime import DEFAULT_CONCURRENCY, Runtime
from agenarc.runtime.sessions import session_of
from agenarc.runtime.tape import TapeLink


class SessionWaits(AgenArcError):
    """The session's last turn waits for an approval, so it cannot have another yet."""


class Conversation:
    """Runs a flow once for each message or event, and carries each session's context on.

    A failed turn is forgotten, or its unanswered question would spoil the history. A turn that
    left the tape fails, even if the flow swallowed the error. With `tolerates_drift`, a drifted
    call is left to the closing of the tape, so that `tape accept` gets the drift of every turn.

    Await one turn at a time. Any of its fields may be replaced between turns.
    """

    def __init__(
        self,
        runtime: Runtime,
        tape: TapeLink | None = None,
        *,
        context: ExecutionContext | None = None,
        session: str = "",
        concurrency: int = DEFAULT_CONCURRENCY,
        tolerates_drift: bool = False,
    ) -> None:
        self.runtime = runtime
        self.tape = tape
        self.concurrency = concurrency
        self.tolerates_drift = tolerates_drift
        self.session = session
        """The key of the latest turn's session."""
        self.contexts: dict[str, ExecutionContext] = {session: context} if context else {}
        """The context of each session that has had a turn, by its key."""
        self.waiting: dict[str, str] = {}
        """For each session that waits for an approval, the id of its run."""
        self._calls: list[tapes.Call] = []
        self._first_call = 0

    @property
    def context(self) -> ExecutionContext | None:
        """The context of the latest turn's session."""
        return self.contexts.get(self.session)

    @context.setter
    def context(self, context: ExecutionContext | None) -> None:
        if context is None:
            self.contexts.pop(self.session, None)
        else:
            self.contexts[self.session] = context

    async def send(
        self,
        plan: Plan,
        payload: Any,
        *,
        session: str = "",
        listener: Listener | None = None,
        run_id: str | None = None,
    ) -> RunResult:
        """Runs the flow with a message as its `payload`."""
        return await self._begin(plan, {"payload": payload}, Origin(session), listener, run_id)

    async def send_event(
        self,
        plan: Plan,
        event: dict[str, Any],
        *,
        session: str | None = None,
        listener: Listener | None = None,
        run_id: str | None = None,
    ) -> RunResult:
        """Runs the flow on an event, in its own session. Its keys last for this turn only."""
        origin = Origin(session_of(plan, event) if session is None else session, tuple(event))
        return await self._begin(plan, event_inputs(event), origin, listener, run_id)

    async def resume(
        self,
        plan: Plan,
        run_id: str,
        *,
        event: dict[str, Any] | None = None,
        listener: Listener | None = None,
    ) -> RunResult:
        """Goes on with a turn that was stopped, or whose approval was decided or has expired.

        Only a run that 1.0.0 stored needs the `event` that started it.
        """
        origin = None if event is None else Origin(session_of(plan, event), tuple(event))
        verify = self._fail_if_off_tape
        run = self.runtime.resume(
            plan, run_id, tape=self.tape, listener=listener, verify=verify, origin=origin
        )
        try:
            return await self._turn(run, origin)
        except BaseException:
            if not self.runtime.checkpoints.approvals.is_awaited(run_id):
                self.waiting = {key: each for key, each in self.waiting.items() if each != run_id}
            raise

    def approvals(self) -> list[ApprovalRequest]:
        """Lists the requests of its waiting sessions that can be decided now."""
        pending = self.runtime.checkpoints.approvals.pending
        return [asked for run_id in self.waiting.values() for asked in pending(run_id)]

    async def decide(
        self, plan: Plan, approval_id: str, decision: Decision, *, listener: Listener | None = None
    ) -> RunResult:
        """Decides a request, and goes on with its turn, which may come to wait again."""
        asked = self.runtime.checkpoints.approvals.decide(approval_id, decision)
        return await self.resume(plan, asked.run_id, listener=listener)

    def reset(self) -> None:
        """Forgets every session, and withdraws what they wait for. The tape plays on."""
        self.contexts.clear()
        while self.waiting:
            self.runtime.checkpoints.forget(self.waiting.popitem()[1])

    def restart(self, runtime: Runtime, plan: Plan) -> None:
        """Moves to a new runtime, with as much of each context as `agenarc serve` keeps."""
        codec = ContextCodec(self.runtime.named_secrets(plan))
        self.contexts = {key: codec.load(codec.dump(each)) for key, each in self.contexts.items()}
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

    async def _begin(
        self,
        plan: Plan,
        inputs: dict[str, Any],
        origin: Origin,
        listener: Listener | None,
        run_id: str | None,
    ) -> RunResult:
        if origin.session in self.waiting:
            raise SessionWaits("The last turn waits for an approval. Allow or deny that first.")
        self.session = origin.session
        run = self.runtime.run(
            plan,
            inputs | {"_session_first_run": self.context is None},
            context=self.context,
            tape=self.tape,
            listener=listener,
            concurrency=self.concurrency,
            verify=self._fail_if_off_tape,
            run_id=run_id,
            origin=origin,
        )
        return await self._turn(run, origin)

    async def _turn(self, run: Awaitable[RunResult], known: Origin | None) -> RunResult:
        self._calls = self.tape.player.calls if self.tape and self.tape.player else []
        self._first_call = len(self._calls)
        result = await run
        self.session = (result.origin or known or Origin()).session
        if self.waiting.get(self.session) == result.run_id:
            del self.waiting[self.session]
        if result.status == "waiting":
            return self._wait(result)
        if result.status != "failed":
            event = result.event
            self.context = result.context if event is None else without_event(result.context, event)
        return result

    def _wait(self, result: RunResult) -> RunResult:
        try:
            self._fail_if_off_tape(False)
        except RunFailed as failure:  # Nobody should be asked about a turn that has failed.
            self.runtime.checkpoints.forget(result.run_id)
            error = self.runtime.secrets.text(str(failure))
            return result._replace(status="failed", error=error, approvals=())
        self.waiting[self.session] = result.run_id
        return result

    def _fail_if_off_tape(self, has_failed: bool) -> None:
        if not has_failed and (faults := self.latest_faults):
            raise RunFailed("\n".join(f"{call.outcome}: {call.detail}" for call in faults))
