"""A plugin that is an HTTP server: one that is running already, or one that its command starts."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx2

from agenarc._base.http import free_port
from agenarc._base.process.async_child import AsyncChild
from agenarc._base.secrets import Secrets
from agenarc.engine import NodeCall
from agenarc.plugins.discovery import Plugin
from agenarc.plugins.external import Broken, External, check_size, decode, excerpt

_FREE_PORT = "{port}"
_POLL_SECONDS = 0.05


class HttpPlugin(External):
    def __init__(self, plugin: Plugin, secrets: Secrets) -> None:
        super().__init__(plugin, secrets)
        self.is_exclusive = bool(self.config.command) and _FREE_PORT not in self.config.url
        self._client: httpx2.AsyncClient | None = None
        self._child: AsyncChild | None = None
        self._url: str | None = None  # Set while the server is believed to be up.
        self._starting = asyncio.Lock()
        # For each child with calls under way: how many. One that is dropped lives until they end.
        self._calls: dict[AsyncChild, int] = {}

    async def start(self, functions: Collection[str]) -> None:
        async with self._starting:
            self._check_open()
            if self._url is None or (self._child and self._child.exited.done()):
                await self._start()
        self._check_offered(functions)

    async def _execute(self, function: str, request: dict[str, Any], call: NodeCall) -> Any:
        body = self._encode(request)
        await self.start([function])
        child, path = self._child, f"/operators/{quote(function, safe='')}/execute"
        async with self._using(child), self._limit(child, f"POST {path}", "request_timeout"):
            status, content = await self._fetch(f"{self._url}{path}", body)
            result = decode(content, self._secrets) if status == 200 else None
        if status != 200:
            said = excerpt(content, self._secrets)
            raise self._failure(f"{function} failed with HTTP {status}: {said}", child)
        self._show_output(child, call)
        return result

    @asynccontextmanager
    async def _using(self, child: AsyncChild | None) -> AsyncIterator[None]:
        """Counts a call, so that another's timeout does not kill the server under it."""
        if child:
            self._calls[child] = self._calls.get(child, 0) + 1
        try:
            yield
        finally:
            if child and self._calls[child] > 1:
                self._calls[child] -= 1
            elif child:
                try:
                    if child is not self._child:
                        await child.kill()
                finally:
                    del self._calls[child]

    async def stop(self) -> None:
        client, child = self._client, self._child
        self._client = self._child = self._url = None
        if client:
            await client.aclose()
        if child:
            await child.stop(watches_stdin=False)

    async def _start(self) -> None:
        await self._drop(self._child)
        port = str(free_port()) if _FREE_PORT in self.config.url else ""
        url = self.config.url.replace(_FREE_PORT, port).rstrip("/")
        if self.is_exclusive:
            while self._calls:  # The last child still has the port.
                await asyncio.sleep(_POLL_SECONDS)
            await self._refuse_a_stranger(url)
        if self.config.command:
            child = AsyncChild()
            command = [word.replace(_FREE_PORT, port) for word in self.config.command]
            await self._launch(child, command)
            self._child = child
        async with self._limit(self._child, f"GET {url}/health", "startup_timeout"):
            await self._await_health(url)
            status, content = await self._fetch(f"{url}/operators")
            self._learn_operators(decode(content, self._secrets) if status == 200 else None)
        self._url = url

    async def _refuse_a_stranger(self, url: str) -> None:
        """Fails if another server has the port, since its answers would pass for the child's."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self.config.startup_timeout):
                if await self._is_healthy(url):
                    raise self.error(
                        f"another server already answers at {url}. Stop it, or write {_FREE_PORT} "
                        "in config.url and config.command. To use that server, remove the command."
                    )

    async def _is_healthy(self, url: str) -> bool:
        try:
            return (await self._fetch(f"{url}/health"))[0] == 200
        except Broken:
            return False

    async def _await_health(self, url: str) -> None:
        while not (self._child and self._child.exited.done()):
            if await self._is_healthy(url):
                return
            await asyncio.sleep(_POLL_SECONDS)
        raise Broken("it did not come up.", "Crash")

    async def _drop(self, child: AsyncChild | None) -> None:
        if child is self._child:  # A call that overlapped this one may have restarted it already.
            self._child = self._url = None
        if child and child not in self._calls:
            await child.kill()

    async def _fetch(self, url: str, body: bytes | None = None) -> tuple[int, bytes]:
        # A kept connection may be closed just as it is used, and a call is not safe to repeat.
        self._client = self._client or httpx2.AsyncClient(
            timeout=None, trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0)
        )
        method = "GET" if body is None else "POST"
        headers = None if body is None else {"content-type": "application/json"}
        content = bytearray()
        try:
            async with self._client.stream(method, url, content=body, headers=headers) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    check_size(content)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Broken(f"the request to {url} failed: {error!r}", "Crash") from None
        return response.status_code, bytes(content)
