"""Knows when a service is at rest, and lets the sessions that it wakes run in a fixed order.

AgentScope has no route for either, so this watches the tasks on the service's event loop.
"""

import asyncio
import inspect
import sys
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, NamedTuple

from agentscope.app._bus_ops import has_pending_inbox_or_release
from agentscope.app._service import ChatService
from agentscope.app.message_bus import MessageBusKeys

from agenarc._base.rest import tasks
from agenarc._base.rest.source import place_of
from agenarc._base.rest.tasks import Task
from agenarc._base.rest.watch import Leftover, Outlook
from agenarc._base.user_modules import is_users

_POLL = 0.003
_WAKER = "wakeup-dispatcher"
_QUEUES = {
    _WAKER: (MessageBusKeys.wakeup_queue(), MessageBusKeys.wakeup_signal()),
    "index-task-consumer": (
        MessageBusKeys.index_tasks_queue(),
        MessageBusKeys.index_tasks_signal(),
    ),
}
_LISTENERS = (*_QUEUES, "schedule-lifecycle", "cancel-dispatcher:")
"""How the names begin of AgentScope's tasks that act on what the bus tells them."""


class SessionAddress(NamedTuple):
    """The ids by which storage finds a session."""

    user_id: str
    agent_id: str
    session_id: str


@dataclass
class _Work:
    """A task that AgentScope or the user's code has started."""

    is_users: bool
    is_from_boot: bool
    run: Task | None
    """The run of a session that it is, or that it came from."""


@dataclass
class _HeldRun:
    """The run of a woken session, until its turn comes."""

    session: SessionAddress
    round: int
    """How many held runs had been let go when it came."""
    agent_name: str | None = None


class Activity:
    """What is going on in one life of a service. Use it on the service's own loop.

    A team's workers, and a leader whom they wake, would otherwise race for the tape and for each
    other's inboxes. Here a woken session runs once no other does: first those that were woken
    earlier, and among those that one run woke, by the agent's name. Production can take that order.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, sessions: list[SessionAddress]) -> None:
        self.has_booted = False
        self._sessions = sessions
        self._work: dict[Task, _Work] = {}
        self._runs: dict[Task, SessionAddress] = {}
        self._held: dict[Task, _HeldRun] = {}
        self._started = self._let_go = 0
        loop.set_task_factory(self._make_task)

    @property
    def waker(self) -> Any:
        """AgentScope's dispatcher, which holds the app's parts however the app is wrapped."""
        task = next((task for task in self._work if task.get_name() == _WAKER), None)
        return task and inspect.getcoroutinelocals(task.get_coro()).get("self")  # type: ignore[arg-type]

    async def leftovers(self, horizon: float) -> list[Leftover]:
        """Describes what is not at rest. A sleep of `horizon` seconds or more is rest."""
        started, found = self._started, self._going(horizon)
        if any(one.outlook is Outlook.WORKS for one in found):
            return found
        is_queued = await self._has_queued_jobs()
        has_stirred = is_queued or started != self._started
        return (
            self._going(horizon)
            + [Leftover("a job on the message bus", Outlook.WORKS)] * has_stirred
        )

    async def end_of_runs(self, session_id: str) -> None:
        """Waits for the runs of a session that are going on now."""
        going = self._runs.keys() - self._held.keys()
        if own := [task for task in going if self._runs[task].session_id == session_id]:
            await asyncio.wait(own)

    def _going(self, horizon: float) -> list[Leftover]:
        found = (self._leftover(task, horizon) for task in self._work if not task.done())
        return [*filter(None, found), *tasks.timers_of(asyncio.get_running_loop(), horizon)]

    def _leftover(self, task: Task, horizon: float) -> Leftover | None:
        work = self._work[task]
        if task in self._runs:
            return Leftover("a session's turn", Outlook.WORKS)
        if work.is_users:
            return tasks.leftover_of(task, horizon, work.is_from_boot)
        if task.get_name().startswith(_LISTENERS):
            is_busy = not _is_listening(task)
        else:
            rests = tasks.waits_for_others(task) or tasks.sleeps_for(task) >= horizon
            is_busy = tasks.is_about_to_run(task) or not (rests or work.is_from_boot)
        return Leftover(place_of(list(tasks.frames_of(task))), Outlook.WORKS) if is_busy else None

    async def _has_queued_jobs(self) -> bool:
        """Looks for jobs of which a bus in another process has not yet told their listener."""
        if (waker := self.waker) is None:
            return False
        for name in _QUEUES.keys() & {task.get_name() for task in self._work}:
            queue, signal = _QUEUES[name]
            if jobs := await waker._bus.queue_drain(queue):  # a bus has no way to peek
                for _, job in jobs:
                    await waker._bus.queue_push(queue, job)
                await waker._bus.publish(signal, {})
                return True
        return False

    def _make_task(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Task:
        parent, session, held = asyncio.current_task(loop), None, None
        given = coroutine
        if getattr(coroutine, "cr_code", None) is ChatService.run.__code__:
            arguments = inspect.getcoroutinelocals(coroutine)
            session = SessionAddress(*(arguments[name] for name in SessionAddress._fields))
            if parent and parent.get_name() == _WAKER and arguments["input_msg"] is None:
                held = _HeldRun(session, self._let_go)
                coroutine = self._in_its_turn(held, given)
        task = asyncio.Task(coroutine, loop=loop, **options)
        if (is_own := _is_started_by_user()) is not None:
            origin = self._work.get(parent) if parent else None
            run = task if session else origin.run if origin else None
            self._work[task] = _Work(is_own, not (self.has_booted or session), run)
            self._started += 1
            task.add_done_callback(self._forget)
        if session:
            self._runs[task] = session
            self._sessions += [session] * (session not in self._sessions)
        if held:
            self._held[task] = held
            task.add_done_callback(lambda _: given.close())  # it may never have had its turn
        return task

    def _forget(self, task: Task) -> None:
        for known in (self._work, self._runs, self._held):
            known.pop(task, None)

    async def _in_its_turn(self, held: _HeldRun, run: Coroutine[Any, Any, None]) -> None:
        user, agent_id, session_id = held.session
        while (waker := self.waker) is None or not self.has_booted:
            await asyncio.sleep(_POLL)
        agent = await waker._storage.get_agent(user, agent_id)
        held.agent_name = agent.data.name if agent else ""
        while not (
            self._is_next(held) and not await self._has_queued_jobs() and self._is_next(held)
        ):
            await asyncio.sleep(_POLL)
        self._held = {task: other for task, other in self._held.items() if other is not held}
        # Two messages wake a session twice if it is slow to start, and the first run reads both.
        if await has_pending_inbox_or_release(waker._bus, session_id):
            self._let_go += 1
            await run

    def _is_next(self, held: _HeldRun) -> bool:
        waiting = self._held.values()
        if any(other.agent_name is None for other in waiting):
            return False
        first = min(waiting, key=lambda other: (other.round, other.agent_name))
        return first is held and not any(map(self._goes_first, self._work))

    def _goes_first(self, task: Task) -> bool:
        """Whether a task is a run that can go on, or is about to start or to end one."""
        if task in self._runs:
            tools = (t for t, work in self._work.items() if work.run is task and not work.is_users)
            return task not in self._held and not any(map(tasks.waits_for_others, tools))
        if task.get_name().startswith(_LISTENERS):
            return not _is_listening(task)
        _, is_retry, session_id = task.get_name().partition("-retry:")
        return bool(is_retry) and all(run.session_id != session_id for run in self._runs.values())


def _is_listening(task: Task) -> bool:
    is_subscribed = any(frame.f_code.co_name == "subscribe" for frame in tasks.frames_of(task))
    return task.done() or (is_subscribed and not tasks.is_about_to_run(task))


def _is_started_by_user() -> bool | None:
    """Says whether the user's code or AgentScope is starting a task.

    Gives None for any other library, since its tasks are awaited by its caller or keep a
    connection open, and for a task that `wait_for` makes only to await it.
    """
    if (frame := tasks.starter(sys._getframe(2))) is None:
        return None
    module = frame.f_globals.get("__name__", "")
    if module.startswith(("agentscope.", "apscheduler.")):
        return None if module.startswith("agentscope.mcp.") else False
    return is_users(frame) or None
