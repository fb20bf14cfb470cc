"""One way to post with each HTTP library, which hands on every chunk as the library gives it."""

import asyncio
import http.client
import json
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from urllib.error import HTTPError

import aiohttp
import httpcore
import httpx
import requests
import urllib3

JSON = {"content-type": "application/json"}


def with_urllib(url, content, heard, timeout):
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, content, JSON), None, timeout)
    except HTTPError as error:
        response = error
    with response:
        while chunk := response.read1():
            heard(chunk)
        return response.status


def with_urllib3(url, content, heard, timeout):
    settings = {"timeout": timeout, "retries": False, "preload_content": False}
    with (
        urllib3.PoolManager() as pool,
        pool.request("POST", url, body=content, headers=JSON, **settings) as response,
    ):
        for chunk in response.stream():
            heard(chunk)
        return response.status


def with_requests(url, content, heard, timeout):
    with requests.post(url, content, headers=JSON, timeout=timeout, stream=True) as response:
        for chunk in response.iter_content(None):
            heard(chunk)
        return response.status_code


async def with_aiohttp(url, content, heard, timeout):
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=timeout)) as session,
        session.post(url, data=content, headers=JSON) as response,
    ):
        async for chunk in response.content.iter_any():
            heard(chunk)
        return response.status


class OverHttpcore(httpx.BaseTransport):
    """A transport whose way to the network no interceptor knows."""

    def __init__(self):
        self.pool = httpcore.ConnectionPool()

    def handle_request(self, request):
        parts = {"headers": request.headers.raw, "extensions": request.extensions}
        sent = httpcore.Request(request.method, str(request.url), content=request.read(), **parts)
        with httpx._transports.default.map_httpcore_exceptions():
            got = self.pool.handle_request(sent)
        stream = httpx._transports.default.ResponseStream(got.stream)
        return httpx.Response(got.status, headers=got.headers, stream=stream)

    def close(self):
        self.pool.close()


def with_own_transport(url, content, heard, timeout):
    with (
        httpx.Client(transport=OverHttpcore(), timeout=timeout) as client,
        client.stream("POST", url, content=content, headers=JSON) as response,
    ):
        for chunk in response.iter_bytes():
            heard(chunk)
        return response.status_code


@dataclass
class Library:
    send: Callable
    on_timeout: type | tuple
    on_drop: type
    """What it raises if the connection ends before any answer."""
    on_cut: type

    def post(self, url, body, heard=None, timeout=60):
        """Gives the status and the chunks."""
        chunks = []
        status = self.send(url, json.dumps(body).encode(), heard or chunks.append, timeout)
        return asyncio.run(status) if asyncio.iscoroutine(status) else status, chunks


_BROKEN = urllib3.exceptions.ProtocolError
LIBRARIES = {
    "urllib": Library(
        with_urllib, TimeoutError, http.client.RemoteDisconnected, http.client.IncompleteRead
    ),
    "urllib3": Library(with_urllib3, urllib3.exceptions.ReadTimeoutError, _BROKEN, _BROKEN),
    "requests": Library(
        with_requests,
        (requests.ReadTimeout, requests.ConnectionError),  # the second, once the body has begun
        requests.ConnectionError,
        requests.exceptions.ChunkedEncodingError,
    ),
    "aiohttp": Library(
        with_aiohttp,
        aiohttp.SocketTimeoutError,
        aiohttp.ServerDisconnectedError,
        aiohttp.ClientPayloadError,
    ),
    "own-transport": Library(
        with_own_transport, httpx.ReadTimeout, httpx.RemoteProtocolError, httpx.RemoteProtocolError
    ),
}
