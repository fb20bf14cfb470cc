"""Running a service as in production: in a process of its own, under uvicorn, on a socket."""

import asyncio
import json
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx2
import uvicorn
from starlette.types import Message, Receive, Scope, Send

from agenarc._base.process.forks import Spawn
from agenarc.service.host import (
    BOOT_IS_LATE,
    DEADLINE,
    SHUTDOWN_DEADLINE,
    Builder,
    LoggedErrors,
    Service,
    ServiceError,
    build_app,
    describe_exception,
)

_IMPORTED_ON_FIRST_USE = (
    "agentscope.app.storage._sql",
    "anyio._backends._asyncio",
    "apscheduler.executors.asyncio",
    "apscheduler.schedulers.asyncio",
    "httpcore2",
    "openai.resources.chat.completions.completions",
    "opentelemetry.sdk.trace",
    "redis.asyncio",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "sqlalchemy.ext.asyncio",
    "uvicorn.protocols.http.h11_impl",
)


def warm_up() -> None:
    """Imports once, ahead of the forks, what each of them would import for itself."""
    for module in _IMPORTED_ON_FIRST_USE:
        with suppress(ImportError):
            import_module(module)


class ServiceProcess(Service):
    """`build` must pickle. The app's tape credentials play the server at `tape_url`."""

    def __init__(
        self,
        build: Builder,
        work_folder: Path,
        *,
        spawn: Spawn,
        tape_url: str,
        show_output: bool = False,
        deadline: float = DEADLINE,
    ) -> None:
        super().__init__(build, work_folder, deadline=deadline)
        self._spawn = spawn
        self._serve = partial(_serve, build, work_folder, tape_url, show_output)

    @property
    def pid(self) -> int:
        return self._child.pid

    def kill(self) -> None:
        """SIGKILL, so that nothing is saved on the way out. `restart` starts it again."""
        self._stop(grace=0)

    def request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        with self.stream(method, path, **options) as response:
            response.read()
        self._read_journal()
        return response

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        """Like `request`, with a body that is read as it comes."""
        if not self._running:
            raise ServiceError("The service is not running. Use it inside a `with` block.")
        try:
            with self._http.stream(method, path, **options) as response:
                yield response
        except httpx2.TimeoutException:
            raise ServiceError(f"{method} {path} was silent for {self.deadline:g} s.") from None
        except httpx2.TransportError as error:
            raise ServiceError(f"{method} {path} broke: {describe_exception(error)}") from error

    def _start(self) -> None:
        self.work_folder.mkdir(parents=True, exist_ok=True)
        self._journal = _Journal(self.work_folder.with_name(f"{uuid4().hex}.journal"))
        self._child = self._spawn(partial(self._serve, self._journal), signal.SIGTERM)
        try:
            url = self._await_boot()
        except BaseException:
            self._child.stop(grace=0)
            self._journal.remove()
            raise
        self._http = httpx2.Client(
            base_url=url,
            # uvicorn drops a connection after a 500, which could race with our next request.
            headers={"X-User-ID": self._user, "Connection": "close"},
            timeout=self.deadline,
            trust_env=False,
            verify=False,  # plain HTTP on loopback, and loading certificates is slow
        )
        self._running = True

    def _stop(self, grace: float = SHUTDOWN_DEADLINE) -> None:
        if self._running:
            self._running = False
            self._http.close()
            self._child.stop(grace)
            self._journal.remove()

    def _await_boot(self) -> str:
        start = time.monotonic()
        while time.monotonic() - start < self.deadline:
            is_running, news = self._child.is_running, self._read_journal()
            if "url" in news:
                return news["url"]
            if "failure" in news or not is_running:
                raise ServiceError(news.get("failure", "The service's process ended as it booted."))
            time.sleep(0.01)
        raise ServiceError(BOOT_IS_LATE.format(self.deadline))

    def _read_journal(self) -> dict[str, str]:
        entries = self._journal.take()
        for kind, text in entries:
            if kind == "error":
                name, _, message = text.partition(": ")
                self.errors.append(type(name, (Exception,), {})(message))
        return dict(entries)


class _Journal:
    """What the child tells its parent. A file, so that the child never waits for a reader."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self._path = path
        self._taken = 0

    def add(self, kind: str, text: str) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps([kind, text]) + "\n")

    def add_error(self, error: BaseException) -> None:
        self.add("error", describe_exception(error))

    def take(self) -> list[tuple[str, str]]:
        lines = self._path.read_text().split("\n")[self._taken : -1]
        self._taken += len(lines)
        return [(kind, text) for kind, text in map(json.loads, lines)]

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


def _serve(build: Builder, work: Path, tape_url: str, show_output: bool, journal: _Journal) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0,) if show_output else (0, 1, 2):
        os.dup2(nowhere, descriptor)
    os.environ["AGENARC_TAPE_URL"] = tape_url
    logging.getLogger("as").addHandler(LoggedErrors(threading.current_thread(), journal.add_error))
    try:
        asyncio.run(_live(build, work, journal))
    except ServiceError as error:
        journal.add("failure", str(error))


async def _live(build: Builder, work: Path, journal: _Journal) -> None:
    app = build_app(build, work)

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        held: list[Message] = []

        async def send_unless_500(message: Message) -> None:
            """A 500 waits for its exception, so that its reader finds that in the journal."""
            if held or message.get("status") == 500:
                held.append(message)
            else:
                await send(message)

        try:
            await app(scope, receive, send_unless_500)
        except Exception as error:
            journal.add_error(error)
            if scope["type"] == "lifespan":
                journal.add("failure", f"Booting the app raised {describe_exception(error)}")
            raise
        finally:
            for message in held:
                await send(message)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                journal.add(
                    "url", f"http://127.0.0.1:{self.servers[0].sockets[0].getsockname()[1]}"
                )

    config = uvicorn.Config(
        watched,
        host="127.0.0.1",
        port=0,
        http="h11",
        ws="none",
        lifespan="on",
        log_config=None,
        timeout_graceful_shutdown=1,  # an event stream never ends by itself
    )
    await Server(config).serve()
