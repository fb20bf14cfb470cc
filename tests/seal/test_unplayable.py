"""WebSockets and gRPC, which no tape holds, are refused by name."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from agenarc import LedgerError, play
from tests.support import run_python

GEMINI = "/google.ai.generativelanguage.v1beta.GenerativeService/GenerateContent"


def by_websockets(place):
    pytest.importorskip("websockets.sync.client").connect(f"ws://{place}/v1/realtime?key=k")


def by_async_websockets(place):
    async def connect():
        await pytest.importorskip("websockets").connect(f"ws://{place}/v1/responses")

    asyncio.run(connect())


def by_websocket_client(place):
    pytest.importorskip("websocket").create_connection(f"ws://{place}/api-ws/v1/inference")


def by_a_child(place):
    connect = f"from websockets.sync.client import connect; connect('ws://{place}/v1/realtime')"
    run_python("-c", connect)


def by_grpc(place):
    with pytest.importorskip("grpc").insecure_channel(place) as channel:
        channel.unary_unary(GEMINI)(b"", timeout=5)


def by_async_grpc(place):
    async def call():
        async with pytest.importorskip("grpc").aio.insecure_channel(place) as channel:
            await channel.unary_stream(GEMINI)(b"", timeout=5).read()

    asyncio.run(call())


@pytest.mark.parametrize(
    "connect", [by_websockets, by_async_websockets, by_websocket_client, by_a_child]
)
def test_a_websocket_to_a_provider_is_refused(connect, write_tape, upstream):
    place = f"127.0.0.1:{upstream.server_port}"
    named = pytest.raises(LedgerError, match=f"a WebSocket connection to {place}/")
    with named, play(write_tape()), suppress(ConnectionRefusedError):
        connect(place)
    assert upstream.requests == []


@pytest.mark.parametrize("call", [by_grpc, by_async_grpc])
@pytest.mark.server
def test_grpc_to_a_provider_is_refused(call, write_tape, upstream):
    # In another process, since gRPC's threads would stay in this one and spoil its forks.
    script = (
        f"import agenarc, contextlib, {__name__} as t\n"
        f"with agenarc.play({str(write_tape())!r}), contextlib.suppress(ConnectionRefusedError):\n"
        f"    t.{call.__name__}('127.0.0.1:{upstream.server_port}')"
    )
    said = run_python("-c", script).stderr
    assert f"refusal: a gRPC connection to 127.0.0.1:{upstream.server_port}{GEMINI}" in said


@pytest.mark.server
def test_a_childs_other_websocket_on_loopback_stays_real(write_tape):
    serve = pytest.importorskip("websockets.sync.server").serve
    with serve(lambda peer: peer.send(peer.recv() * 2), "127.0.0.1", 0) as server:
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/events"
        script = (
            "from websockets.sync.client import connect\n"
            f"with connect('{url}') as peer: peer.send('a'); print(peer.recv())"
        )
        with ThreadPoolExecutor(1) as pool:
            pool.submit(server.serve_forever)
            try:
                with play(write_tape()):
                    assert run_python("-c", script).stdout == "aa\n"
            finally:
                server.shutdown()
