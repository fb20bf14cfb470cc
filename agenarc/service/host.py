"""Runs a service in this process, on a thread of its own, with a deadline on everything."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx2
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agenarc._base.rest.threads import leftovers_among
from agenarc._base.rest.watch import Leftover, Outlook, Watch, names_of
from agenarc._base.secrets import Secrets
from agenarc.errors import RunFailed, describe_error
from agenarc.service.activity import Activity, SessionAddress

Builder = Callable[[Path], Any]
"""A function from a work folder to an app."""
Json = dict[str, Any]
"""A JSON object, as the service's routes take and give it."""
T = TypeVar("T")

DEADLINE = 30.0
SHUTDOWN_DEADLINE = 10.0
LONGEST_QUOTE = 600
_POOLS = ("asyncio_", "AnyIO worker")
BOOT_IS_LATE = (
    "The service did not boot within {:g} s. AgentScope hangs like this when message_bus is not a "
    "MessageBus; agenarc.service.assemble checks the slots."
)


class ServiceError(RunFailed):
    """The service did not boot, did not answer in time, or refused a request."""


class NotAtRest(ServiceError):
    """Work that a request set off went on for longer than it could be waited for."""


def describe_exception(error: BaseException, secrets: Secrets | None = None) -> str:
    """Gives an exception's type and message on one short line, without the secrets in it."""
    return " ".join((secrets or Secrets()).shorten(describe_error(error), LONGEST_QUOTE).split())


def build_app(build: Builder, work_folder: Path, secrets: Secrets) -> ASGIApp:
    try:
        app: ASGIApp = build(work_folder)
    except (Exception, SystemExit) as error:
        cause = describe_exception(error, secrets)
        raise ServiceError(f"Building the app raised {cause}") from error
    if not callable(app):
        raise ServiceError(f"The builder returned {type(app).__name__}, not an app.")
    return app


class LoggedErrors(logging.Handler):
    """Keeps the exceptions that AgentScope logs. For a failed turn it stores only a set phrase."""

    def __init__(self, thread: threading.Thread, keep: Callable[[BaseException], None]) -> None:
        super().__init__(logging.WARNING)
        self._thread = thread
        self._keep = keep

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread.ident and record.exc_info and record.exc_info[1]:
            self._keep(record.exc_info[1])


class Service:
    """An app that runs on a thread of this process. Entering boots it, and leaving shuts it down.

    `build` makes the app from the work folder. Error messages leave out `secrets`, which by default
    are those of the environment.
    """

    is_in_process = True
    """Only then can its tasks and its storage be seen."""

    def __init__(
        self,
        build: Builder,
        work_folder: Path,
        *,
        user: str = "user",
        deadline: float = DEADLINE,
        secrets: Secrets | None = None,
    ) -> None:
        self.secrets = secrets or Secrets()
        self.work_folder = work_folder
        self.deadline = deadline
        """Seconds allowed for a boot, a request or a turn."""
        self.seconds_left: Callable[[], float] = lambda: math.inf
        """Gives the time that is left for coming to rest, if that is less."""
        self.errors: list[BaseException] = []
        """The exceptions that the app raised or logged."""
        self.sessions: list[SessionAddress] = []
        """Every session that has run, such as a team's workers, in order of first run."""
        self.unawaited: set[str] = set()
        """The ids of the sessions with a turn that was sent, and that nobody waits for yet."""
        self._build = build
        self.user = user
        self._running = False

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def stop(self) -> None:
        """Shuts the app down, until `restart`."""
        self._stop()

    def restart(self) -> None:
        """Shuts the app down, then builds and boots a new one on the same work folder."""
        self._stop()
        self._start()

    def request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """Sends a request, with httpx2's options such as `json`, `params` and `headers`."""
        if not self._running:
            raise ServiceError("The service is not running. Use it inside `with Service(...)`.")
        late = f"{method} {path} got no answer within {self.deadline:g} s."
        return self._wait(self._client.request(method, path, **options), late)

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Sends a request that has to succeed, and gives the JSON of its answer."""
        known_errors = len(self.errors)
        response = self.request(method, path, **options)
        if not response.is_success:
            cause = self.error_after(known_errors)
            cause = cause or self.secrets.shorten(response.text, LONGEST_QUOTE)
            raise ServiceError(f"{method} {path} -> {response.status_code}: {cause}")
        return response.json()

    def error_after(self, known: int) -> str | None:
        """Describes the app's first exception after the `known` earliest ones, if there is one."""
        return next((describe_exception(e, self.secrets) for e in self.errors[known:]), None)

    def settle(self) -> None:
        """Waits until all that requests set off is at rest: turns, workers, tools and indexing.

        It does not wait for a task that sleeps past the deadline, waits for others or never ends.
        """
        left = self._watch.wait(min(self.deadline, self.seconds_left()))
        if busy := [one for one in left if one.outlook is Outlook.WORKS]:
            raise NotAtRest(
                f"The service was not at rest by the deadline. Still going: {names_of(busy)}. "
                "Raise the deadline, or start a task that never ends in the app's lifespan."
            )

    def let_run(self, session_id: str) -> None:
        """Gives a session's turn a while to end, since polling its routes would slow it."""
        if self._running and self.is_in_process:
            with suppress(ServiceError):
                self._wait(self._activity.end_of_runs(session_id), "", min(self.deadline, 1))

    def stored_session(self, session: SessionAddress) -> Json | None:
        """Reads a session's whole record from storage. The routes blank most of its state."""
        record = self._with_waker(lambda waker: waker._storage.get_session(*session))
        return dict(record.model_dump(mode="json")) if record else None

    def stored_messages(self, session: SessionAddress) -> list[Json]:
        """Reads all the messages of any user's session from storage, oldest first."""

        async def read(waker: Any) -> list[Json]:
            user, _, session_id = session
            messages: list[Json] = []
            has_more = True
            while has_more:
                before = messages[0]["id"] if messages else None
                page, has_more = await waker._storage.list_messages(user, session_id, 200, before)
                messages[:0] = (message.model_dump(mode="json") for message in page)
            return messages

        return self._with_waker(read)

    def fire(self, schedule: str) -> SessionAddress | None:
        """Brings the tick of a schedule, named by its id or its name, and waits for rest.

        Gives the session that ran. A schedule that is disabled or has ended has no tick to come.
        """

        async def tick(waker: Any) -> str | None:
            stored = await waker._storage.list_all_schedules()
            named = [one for one in stored if schedule in (one.id, one.data.name)]
            if len(named) != 1:
                names = ", ".join(sorted(one.data.name for one in stored)) or "none"
                raise ServiceError(
                    f"{len(named)} schedules have the id or name '{schedule}'. There are: {names}."
                )
            scheduler = waker._chat_service._scheduler_manager
            if not scheduler._enabled:
                raise ServiceError("No schedule can fire: the app has enable_scheduler=False.")
            await scheduler.reconcile()
            job = scheduler._scheduler.get_job(named[0].id)
            if not (job and job.next_run_time):
                return None
            await job.func()
            return str(named[0].id)

        known_errors, earlier = len(self.errors), len(self.sessions)
        if (schedule_id := self._with_waker(tick)) is None:
            return None
        self.settle()
        for session in (*self.sessions[earlier:], *reversed(self.sessions[:earlier])):
            origin = (self.stored_session(session) or {}).get("origin") or {}
            if origin.get("schedule_id") == schedule_id:
                return session
        cause = self.error_after(known_errors) or ""
        raise ServiceError(f"The schedule '{schedule}' fired, and no session ran. {cause}".strip())

    def _with_waker(self, use: Callable[[Any], Coroutine[Any, Any, T]]) -> T:
        async def on_its_loop() -> T:
            if (waker := self._activity.waker) is None:
                raise ServiceError("The app has not run AgentScope's lifespan, or that has ended.")
            return await use(waker)

        self._require_insight()
        return self._wait(on_its_loop(), f"Storage gave no answer within {self.deadline:g} s.")

    def _require_insight(self) -> None:
        if not (self._running and self.is_in_process):
            raise ServiceError("This needs a service that runs in this process, in `with Service`.")

    def leftovers(self) -> list[Leftover]:
        """Describes the tasks, timers and threads that can go on by themselves."""
        self._require_insight()
        horizon = max(min(self.deadline, self.seconds_left()), DEADLINE)
        late = f"The service's event loop was blocked for {self.deadline:g} s."
        before = self._in_threads(horizon)  # since one may start a task as it ends
        tasks = self._wait(self._activity.leftovers(horizon), late)
        return before + tasks + self._in_threads(horizon)

    def _in_threads(self, horizon: float) -> list[Leftover]:
        threads = set(threading.enumerate()) - self._drivers - {self._thread}
        return list(leftovers_among(threads, horizon, self._residents))

    def _start(self) -> None:
        self.work_folder.mkdir(parents=True, exist_ok=True)
        self.unawaited.clear()
        self._loop = asyncio.new_event_loop()
        self._activity = Activity(self._loop, self.sessions)
        self._drivers: set[threading.Thread] = set()
        self._watch = Watch(self.leftovers, time.sleep)
        # A daemon, so that an app which blocks its loop for good cannot keep the process alive.
        self._thread = threading.Thread(target=self._run_loop, name="service", daemon=True)
        self._log = LoggedErrors(self._thread, self.errors.append)
        logging.getLogger("as").addHandler(self._log)
        self._thread.start()
        try:
            self._wait(self._boot(), BOOT_IS_LATE.format(self.deadline))
        except BaseException:
            self._end_loop()
            raise
        # The loop's own pool serves the app, though the boot may have started its threads.
        self._residents = {t for t in threading.enumerate() if not t.name.startswith(_POOLS)}
        self._running = True

    def _stop(self) -> None:
        if self._running:
            self._running = False
            try:
                with suppress(ServiceError):  # a stuck app is cancelled next
                    self._wait(self._shut_down(), "", min(self.deadline, SHUTDOWN_DEADLINE))
            finally:
                self._end_loop()

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.get_loop().run_forever()

    def _end_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(min(self.deadline, SHUTDOWN_DEADLINE))
        logging.getLogger("as").removeHandler(self._log)

    def _wait(self, work: Coroutine[Any, Any, T], late: str, seconds: float | None = None) -> T:
        self._drivers.add(threading.current_thread())
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result(seconds or self.deadline)
        except TimeoutError:
            if not future.cancel():
                return future.result()
            raise ServiceError(late) from None

    async def _boot(self) -> None:
        app = build_app(self._build, self.work_folder, self.secrets)
        self._state: dict[str, Any] = {}
        self._to_app: asyncio.Queue[Message] = asyncio.Queue()
        self._to_app.put_nowait({"type": "lifespan.startup"})
        booted: asyncio.Future[None] = self._loop.create_future()
        self._lifespan = asyncio.create_task(self._live(app, booted))
        await booted
        self._activity.has_booted = True

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                await app({**scope, "state": dict(self._state)}, receive, send)
            except Exception as error:
                self.errors.append(error)
                raise

        self._client = httpx2.AsyncClient(
            transport=httpx2.ASGITransport(watched, raise_app_exceptions=False),
            base_url="http://testserver",
            headers={"X-User-ID": self.user},
        )

    async def _live(self, app: ASGIApp, booted: asyncio.Future[None]) -> None:
        async def send(message: Message) -> None:
            if message["type"] == "lifespan.startup.complete":
                booted.set_result(None)

        scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": self._state}
        try:
            await app(scope, self._to_app.get, send)
        except Exception as error:
            self.errors.append(error)
            if not booted.done():
                cause = describe_exception(error, self.secrets)
                failure = ServiceError(f"Booting the app raised {cause}")
                failure.__cause__ = error
                booted.set_exception(failure)

    async def _shut_down(self) -> None:
        await self._client.aclose()
        self._to_app.put_nowait({"type": "lifespan.shutdown"})
        await self._lifespan
