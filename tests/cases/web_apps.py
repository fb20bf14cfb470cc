"""ASGI apps for the cases of test_asgi.py. They call their model over plain HTTP."""

import asyncio
import json
import os
import signal
import socket
import time
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import JSONResponse, RedirectResponse, StreamingResponse
from starlette.routing import Route

from agenarc.tape import taped

visits = []
routes = []


def route(function):
    routes.append(Route(f"/{function.__name__}", function, methods=["GET", "POST"]))
    return function


def note(line):
    with Path("log").open("a") as log:
        log.write(f"{line}\n")


async def ask(text):
    url = os.environ.get("MODEL_URL", "http://provider.invalid") + "/v1/chat/completions"
    async with httpx2.AsyncClient() as client:
        body = {"model": "m", "messages": [{"role": "user", "content": text}]}
        response = (await client.post(url, json=body)).raise_for_status()
    return response.json()["choices"][0]["message"]["content"]


@taped
def price(item):
    note("priced")
    return len(item)


async def work_through(jobs):
    while True:
        job = await jobs.get()
        await asyncio.sleep(0.1)
        note(job)


@asynccontextmanager
async def lifespan(_):
    if os.environ.get("FAILS") == "start":
        raise ConnectionError("no queue")
    note("up")
    if os.environ.get("ASKS") == "start":
        await ask("Awake?")
    worker = asyncio.create_task(work_through(jobs := asyncio.Queue()))
    yield {"shop": "corner", "jobs": jobs}
    worker.cancel()
    if os.environ.get("FAILS") == "shutdown":
        raise OSError("not flushed")
    if os.environ.get("ASKS") == "shutdown":
        await ask("Sum up.")
    note("down")


@route
async def chat(request):
    body = await request.json()
    reply = await ask(body["message"])
    return JSONResponse({"reply": reply, "thread": body.get("thread", "") + "x"})


@route
async def quote(request):
    reply = await ask(f"tea costs {price('tea')}")
    return JSONResponse({"reply": reply, "now": time.time()})


async def completions(request):
    messages = (await request.json())["messages"]
    message = {"content": "/".join(one["content"] for one in messages)}
    return JSONResponse({"choices": [{"message": message}]})


@route
def visit(request):
    visits.append(os.getpid())
    json.marked = getattr(json, "marked", 0) + 1
    seen = {"visits": len(visits), "marks": json.marked, "shop": request.state.shop}
    response = JSONResponse(seen | {"cookie": request.cookies.get("id")}, headers={"X-Id": "a/b"})
    response.set_cookie("id", "s3cr3t-cookie-value", secure=True, domain="shop.example")
    return response


@route
def echo(request):
    return JSONResponse({"query": dict(request.query_params), "role": request.headers.get("role")})


@route
def moved(_):
    return RedirectResponse("/echo?from=moved", 303)


@route
def order(_):
    return JSONResponse({"id": "seven"})


@route
def sent(_):
    events = ['event: status\ndata: {"text": "Thinking"}\n\ndata: {"del', 'ta": "Hel"}\r\n\r\n']
    events += [': ping\n\ndata: {"delta": "lo"}\n\n', "data: [DONE]\n\n"]
    return StreamingResponse(iter(events), media_type="text/event-stream")


@route
def lines(_):
    records = ['{"token": "Hel"}\n{"tok', 'en": "lo"}\n']
    return StreamingResponse(iter(records), media_type="application/x-ndjson")


@route
def sorry(_):
    events = ["data: Hel\n\n", "event: error\ndata: out of credit\n\n"]
    return StreamingResponse(iter(events), media_type="text/event-stream")


@route
def endless(_):
    async def ticks():
        try:
            while True:
                yield "data: tick\n\n"
        finally:
            note("left")

    return StreamingResponse(ticks(), media_type="text/event-stream")


@route
def torn(_):
    async def pieces():
        yield "Hel"
        raise ValueError("torn stream")

    return StreamingResponse(pieces())


@route
def later(request):
    async def work():
        await asyncio.sleep(float(request.query_params.get("seconds", 0.1)))
        note(1 / int(request.query_params.get("by", 1)))

    return JSONResponse({}, 202, background=BackgroundTask(work))


@route
async def forget(request):
    async def work():
        await asyncio.sleep(0.05)
        raise LookupError("no mailbox")

    request.app.state.task = asyncio.create_task(work())
    return JSONResponse({})


@route
async def enqueue(request):
    request.state.jobs.put_nowait("job")
    return JSONResponse({})


@route
def broken(_):
    return {}["missing"]


@route
def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


@route
def connect(request):
    with socket.create_connection(("127.0.0.1", int(request.query_params["port"]))):
        return JSONResponse({})


routes.append(Route("/v1/chat/completions", completions, methods=["POST"]))
app = Starlette(routes=routes, lifespan=lifespan)


wrapped = BaseHTTPMiddleware(app, lambda request, call_next: call_next(request))


def state():
    return {"visits": len(visits), "open": True}


async def factory(work):
    (work / "made").write_text("here")
    return app


async def bare(scope, receive, send):
    body = (await receive())["body"]
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": json.loads(body)["message"].encode()})


def wsgi(environ, start_response):
    return []
