"""Runs a service as in production: in a process of its own, under uvicorn, on a socket."""

import asyncio
import json
import logging
import os
import signal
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
from starlette.types import Message, Receive, Scope, Send

from agenarc._base.http import listen, url_of, uvicorn_server
from agenarc._base.process.forks import Spawn
from agenarc._base.secrets import Secrets
from agenarc.service import host
from agenarc.service.host import Builder, Service, ServiceError, describe_exception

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
    """A service in a process of its own, whose tape credentials play the server at `tape_url`.

    A lab's `stage.service()` makes one. `build` must pickle.
    """

    is_in_process = False

    def __init__(
        self,
        build: Builder,
        work_folder: Path,
        *,
        spawn: Spawn,
        tape_url: str,
        show_output: bool = False,
        deadline: float = host.DEADLINE,
        secrets: Secrets | None = None,
    ) -> None:
        super().__init__(build, work_folder, deadline=deadline, secrets=secrets)
        self._spawn = spawn
        self._serve = partial(_serve, build, work_folder, tape_url, show_output)

    @property
    def pid(self) -> int:
        return self._child.pid

    def kill(self) -> None:
        """Ends it with SIGKILL, so that nothing is saved on the way out. `restart` revives it."""
        self._stop(grace=0)

    def request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        with self.stream(method, path, **options) as response:
            response.read()
        self._read_news()
        return response

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx2.Response]:
        """Sends a request, and gives an answer whose body is read as it comes."""
        if not self._running:
            raise ServiceError("The service is not running. Use it inside a `with` block.")
        try:
            with self._http.stream(method, path, **options) as response:
                yield response
        except httpx2.TimeoutException:
            raise ServiceError(f"{method} {path} was silent for {self.deadline:g} s.") from None
        except httpx2.TransportError as error:
            cause = describe_exception(error, self.secrets)
            raise ServiceError(f"{method} {path} broke: {cause}") from error

    def _start(self) -> None:
        self.work_folder.mkdir(parents=True, exist_ok=True)
        self._news = _NewsFile(self.work_folder.with_name(f"{uuid4().hex}.news"), self.secrets)
        self._child = self._spawn(partial(self._serve, self._news), signal.SIGTERM)
        try:
            url = self._await_boot()
        except BaseException:
            self._child.stop(grace=0)
            self._news.path.unlink(missing_ok=True)
            raise
        self._http = httpx2.Client(
            base_url=url,
            # uvicorn drops a connection after a 500, which could race with our next request.
            headers={"X-User-ID": self.user, "Connection": "close"},
            timeout=self.deadline,
            trust_env=False,
            verify=False,  # plain HTTP on loopback, and loading certificates is slow
        )
        self._running = True

    def _stop(self, grace: float = host.SHUTDOWN_DEADLINE) -> None:
        if self._running:
            self._running = False
            self._http.close()
            self._child.stop(grace)
            self._news.path.unlink(missing_ok=True)

    def _await_boot(self) -> str:
        start = time.monotonic()
        while time.monotonic() - start < self.deadline:
            is_running, told = self._child.is_running, self._read_news()
            if "url" in told:
                return told["url"]
            if "failure" in told or not is_running:
                raise ServiceError(told.get("failure", "The service's process ended as it booted."))
            time.sleep(0.01)
        raise ServiceError(host.BOOT_IS_LATE.format(self.deadline))

    def _read_news(self) -> dict[str, str]:
        entries = self._news.take()
        for kind, text in entries:
            if kind == "error":
                name, _, message = text.partition(": ")
                self.errors.append(type(name, (Exception,), {})(message))
        return dict(entries)


class _NewsFile:
    """What the child tells its parent. A file, so that the child never waits for a reader."""

    def __init__(self, path: Path, secrets: Secrets) -> None:
        path.touch()
        self.secrets = secrets
        self.path = path
        self._taken = 0

    def add(self, kind: str, text: str) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps([kind, text]) + "\n")

    def add_error(self, error: BaseException) -> None:
        self.add("error", describe_exception(error, self.secrets))

    def take(self) -> list[tuple[str, str]]:
        lines = self.path.read_text().split("\n")[self._taken : -1]
        self._taken += len(lines)
        return [(kind, text) for kind, text in map(json.loads, lines)]


def _serve(build: Builder, work: Path, tape_url: str, show_output: bool, news: _NewsFile) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0,) if show_output else (0, 1, 2):
        os.dup2(nowhere, descriptor)
    os.environ["AGENARC_TAPE_URL"] = tape_url
    log = host.LoggedErrors(threading.current_thread(), news.add_error)
    logging.getLogger("as").addHandler(log)
    try:
        asyncio.run(_live(build, work, news))
    except ServiceError as error:
        news.add("failure", str(error))


async def _live(build: Builder, work: Path, news: _NewsFile) -> None:
    app, listener = host.build_app(build, work, news.secrets), listen()

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        held: list[Message] = []

        async def send_unless_500(message: Message) -> None:
            """Holds a 500 back until its exception is in the news, where its reader will look."""
            if message["type"] == "lifespan.startup.complete":
                news.add("url", url_of("127.0.0.1", listener))
            if held or message.get("status") == 500:
                held.append(message)
            else:
                await send(message)

        try:
            await app(scope, receive, send_unless_500)
        except Exception as error:
            news.add_error(error)
            if scope["type"] == "lifespan":
                cause = describe_exception(error, news.secrets)
                news.add("failure", f"Booting the app raised {cause}")
            raise
        finally:
            for message in held:
                await send(message)

    await uvicorn_server(
        watched,
        http="h11",
        lifespan="on",
        log_level=None,
        proxy_headers=True,  # the app gets what uvicorn would give it in production
        timeout_graceful_shutdown=1,  # an event stream never ends by itself
    ).serve([listener])
