"""What an intercepted call costs in each HTTP library, beside that client over a bare transport.

python benchmarks/libraries.py

A bare transport hands back a ready answer from memory. No socket is used. The tapes are as a
recording writes them, and every reply is checked against its request.
"""

import asyncio
import http.client
import io
import json
import statistics
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import httpx
import httpx2
import openai
import requests
import urllib3
from made_up_calls import BASE_URL, JSON, URL, Call, make_calls, write_tape
from tabulate import tabulate
from timing import verdict

from agenarc.tape import Player, attached, read_tape

BATCHES = {10: (21, 10), 10_000: (11, 30)}
"""For each size of tape, the rounds, and the calls in each."""
TARGET = 1.15
READY = make_calls(1)[0][1]
ON_THE_WIRE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
ON_THE_WIRE %= len(READY), READY

Post = Callable[[dict[str, Any]], str]
"""Sends a request, and gives its reply's id."""


class BareSocket:
    def makefile(self, *_: Any) -> io.BytesIO:
        return io.BytesIO(ON_THE_WIRE)

    def sendall(self, *_: Any) -> None:
        """Drops what it is given."""

    settimeout = close = shutdown = sendall


class BareConnection(http.client.HTTPConnection):
    def connect(self) -> None:
        self.sock = BareSocket()


class BareHandler(urllib.request.HTTPHandler):
    def http_open(self, request: Any) -> Any:
        return self.do_open(BareConnection, request)


class BarePool(urllib3.HTTPConnectionPool):
    class ConnectionCls(urllib3.connection.HTTPConnection):
        is_connected = True

        def connect(self) -> None:
            self.sock = BareSocket()


class BareTransport(asyncio.Transport):
    def __init__(self, protocol: asyncio.Protocol) -> None:
        super().__init__()
        self.protocol = protocol

    def write(self, data: Any) -> None:
        if data.endswith(b"}"):
            asyncio.get_running_loop().call_soon(self.protocol.data_received, ON_THE_WIRE)

    def is_closing(self) -> bool:
        return False

    def close(self) -> None:
        self.protocol.connection_lost(None)

    def resume_reading(self) -> None:
        """Does nothing, as it never pauses."""


class BareConnector(aiohttp.BaseConnector):
    async def _create_connection(self, *_: Any) -> Any:
        protocol = self._factory()
        protocol.connection_made(BareTransport(protocol))
        return protocol


def client_of(library: Any, is_bare: bool) -> Any:
    bare = library.MockTransport(lambda _: library.Response(200, headers=JSON, content=READY))
    return library.Client(transport=bare if is_bare else None, trust_env=False)


def with_sdk(library: Any, is_bare: bool, stack: ExitStack) -> Post:
    http = stack.enter_context(client_of(library, is_bare))
    sdk = openai.OpenAI(base_url=BASE_URL, api_key="unused", max_retries=0, http_client=http)
    return lambda request: sdk.chat.completions.create(**request).id


def with_httpx(library: Any, is_bare: bool, stack: ExitStack) -> Post:
    http = stack.enter_context(client_of(library, is_bare))
    return lambda request: http.post(URL, json=request).json()["id"]


def with_requests(is_bare: bool, stack: ExitStack) -> Post:
    session = stack.enter_context(requests.Session())
    session.trust_env = False
    if is_bare:
        session.get_adapter(URL).poolmanager.pool_classes_by_scheme = {"http": BarePool}
    return lambda request: session.post(URL, json=request).json()["id"]


def with_urllib(is_bare: bool, stack: ExitStack) -> Post:
    handlers = [urllib.request.ProxyHandler({}), *([BareHandler()] if is_bare else [])]
    opener = urllib.request.build_opener(*handlers)

    def post(request: dict[str, Any]) -> str:
        with opener.open(urllib.request.Request(URL, json.dumps(request).encode(), JSON)) as reply:
            return json.load(reply)["id"]

    return post


def with_aiohttp(is_bare: bool, stack: ExitStack) -> Post:
    async def open_session() -> aiohttp.ClientSession:
        return aiohttp.ClientSession(connector=BareConnector() if is_bare else None)

    async def post(request: dict[str, Any]) -> str:
        async with session.post(URL, json=request) as reply:
            return (await reply.json())["id"]

    loop = asyncio.new_event_loop()
    stack.callback(loop.close)
    session = loop.run_until_complete(open_session())
    stack.callback(lambda: loop.run_until_complete(session.close()))
    return lambda request: loop.run_until_complete(post(request))


CLIENTS: dict[str, Callable[[bool, ExitStack], Post]] = {
    "openai on httpx2": partial(with_sdk, httpx2),
    "openai on httpx": partial(with_sdk, httpx),
    "httpx2": partial(with_httpx, httpx2),
    "httpx": partial(with_httpx, httpx),
    "requests, on urllib3": with_requests,
    "urllib, on http.client": with_urllib,
    "aiohttp": with_aiohttp,
}


def batches(count: int, size: int, path: Path) -> Iterator[tuple[Player, list[Call]]]:
    """Gives calls whose turns have not played, and opens the tape anew when it has no more."""
    calls = make_calls(count)
    write_tape(calls, path, has_clock=True)
    while True:
        player = Player(read_tape(path), path)
        yield from ((player, calls[at : at + size]) for at in range(0, count, size))


def microseconds(post: Post, player: Player | None, batch: list[Call]) -> float:
    with attached(player) if player else nullcontext():
        start = time.process_time()
        ids = [post(request) for request, _ in batch]
        spent = time.process_time() - start
    assert not player or ids == [json.loads(content)["id"] for _, content in batch]
    return spent * 1e6 / len(batch)


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        for count, (rounds, size) in BATCHES.items():
            unplayed = batches(count, size, Path(folder, "calls.tape.yaml"))
            for name, client in CLIENTS.items():
                bare, real, pairs = client(True, stack), client(False, stack), []
                for _ in range(rounds):
                    player, batch = next(unplayed)
                    floor = microseconds(bare, None, batch)
                    pairs.append((floor, microseconds(real, player, batch)))
                ratio = statistics.median(taped / floor for floor, taped in pairs)
                medians = map(statistics.median, zip(*pairs, strict=True))
                rows.append((count, name, *medians, ratio, verdict(ratio <= TARGET)))
    headers = ("turns", "client", "bare µs", "tape µs", "ratio", f"<= {TARGET}")
    print(tabulate(rows, headers=headers, floatfmt=("", "", ".0f", ".0f", ".2f")))


if __name__ == "__main__":
    main()
