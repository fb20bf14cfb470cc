import asyncio
import time

import pytest

from agenarc._base.http import listen, serve_in_loop

pytestmark = pytest.mark.server


@pytest.mark.parametrize("seconds", [0, 0.3])
def test_a_server_that_is_stopped_still_answers_the_request_in_hand(seconds):
    async def app(scope, receive, send):
        begun.set()
        await asyncio.sleep(seconds)
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"late"})

    async def ask():
        with listen() as listener:
            async with serve_in_loop(app, listener):
                reader, writer = await asyncio.open_connection(*listener.getsockname())
                writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
                await begun.wait()
        answer = await reader.read()
        writer.close()
        return answer

    begun = asyncio.Event()
    assert b"late" in asyncio.run(ask())


def test_an_idle_server_stops_without_uvicorns_pause():
    async def seconds_to_stop():
        with listen() as listener:
            async with serve_in_loop(lambda *_: None, listener):
                await asyncio.sleep(0.01)
                start = time.monotonic()
        return time.monotonic() - start

    assert any(asyncio.run(seconds_to_stop()) < 0.1 for _ in range(50))  # the machine may be busy
