"""Agents that each take an interrupt, or a failing tool, in a way of their own."""

import asyncio
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import wraps
from pathlib import Path
from time import sleep
from uuid import uuid4

import httpx2

from agenarc.tape import taped

URL = "https://api.openai.com/v1/chat/completions"
NAMES = ("lookup", "pay", "other", "book", "reserve", "hold", "browse", "convert")
OFFERED = [{"type": "function", "function": {"name": name}} for name in NAMES]
books = {"balance": 100, "turns": 0}


def state():
    return books


def lookup(item):
    return f"{len(item)} euros"


async def pay(item, trace=None):
    books["balance"] -= 7
    return "paid"


def asking(history):
    return {"model": "m", "messages": history, "tools": OFFERED}


def args_of(call):
    return json.loads(call["function"]["arguments"])


def result_of(call, text):
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


class Careful:
    """Keeps a turn only once it has ended."""

    def __init__(self):
        self.history = []

    async def reply(self, text):
        books["turns"] += 1
        self.history = await self.finish([*self.history, {"role": "user", "content": text}])
        return self.history[-1]["content"]

    async def finish(self, history):
        async with httpx2.AsyncClient() as client:
            while True:
                response = await client.post(URL, json=asking(history))
                history.append(said := response.raise_for_status().json()["choices"][0]["message"])
                if not said.get("tool_calls"):
                    return history
                await self.answer(history)

    async def answer(self, history):
        history += [result_of(call, await self.use(call)) for call in history[-1]["tool_calls"]]

    async def use(self, call):
        name, args = call["function"]["name"], args_of(call)
        if name == "other":
            return await asyncio.sleep(0, "done")
        return await (pay(**args) if name == "pay" else asyncio.to_thread(lookup, **args))


class Dangling(Careful):
    async def reply(self, text):
        self.history.append({"role": "user", "content": text})
        return (await self.finish(self.history))[-1]["content"]


class CatchingUp(Dangling):
    """Runs the calls that an interrupt left open, though they may have run."""

    async def reply(self, text):
        books["turns"] += 1
        if self.history and self.history[-1].get("tool_calls"):
            await self.answer(self.history)
        return await super().reply(text)


class Tracing(CatchingUp):
    """Gives each run of a tool an id of its own."""

    async def use(self, call):
        return await pay(**args_of(call), trace=uuid4().hex)


class Inline(CatchingUp):
    """Has no function that bears its tool's name."""

    async def use(self, call):
        books["balance"] -= 7
        return "paid"


class KeepingCallsOpen(Inline):
    """Forgets the results of a turn that was cut off, and so works them out again."""

    async def finish(self, history):
        try:
            return await super().finish(history)
        except asyncio.CancelledError:
            history.pop()
            raise


class Stuck(Careful):
    is_busy = False

    async def reply(self, text):
        if self.is_busy:
            raise RuntimeError("still busy")
        self.is_busy = True
        said, self.is_busy = await super().reply(text), False
        return said


class Mute(Careful):
    is_hurt = False

    async def reply(self, text):
        was_hurt, self.is_hurt = self.is_hurt, True
        said, self.is_hurt = await super().reply(text), False
        return "" if was_hurt else said


class StartingOver(Careful):
    async def reply(self, text):
        with suppress(httpx2.HTTPError):
            return await super().reply(text)
        return (await self.finish([{"role": "user", "content": text}]))[-1]["content"]


class Picky(Careful):
    async def reply(self, text):
        if text != "hi":
            raise ValueError("only greetings")
        return await super().reply(text)


class PayingEachTime(Careful):
    async def reply(self, text):
        await pay("fee")
        return await super().reply(text)


def loop(text, use):
    history = [{"role": "user", "content": text}]
    while True:
        response = httpx2.post(URL, json=asking(history)).raise_for_status()
        history.append(said := response.json()["choices"][0]["message"])
        if not (calls := said.get("tool_calls")):
            return said["content"]
        history += use(calls)


def in_sequence(text):
    return loop(text, lambda calls: [result_of(call, lookup(**args_of(call))) for call in calls])


def in_threads(text):
    """Gives the results as they come, each with its own id."""

    def use(calls):
        with ThreadPoolExecutor() as pool:
            started = {pool.submit(lookup, **args_of(call)): call for call in calls}
            return [result_of(started[done], done.result()) for done in as_completed(started)]

    return loop(text, use)


async def convert(source, target=""):
    return f"{source}>{target}"


def first_call_last(text):
    """Begins its first call last, as threads may by chance, and gives results as they come."""

    def use(calls):
        results = []

        async def one(call):
            results.append(result_of(call, await convert(**args_of(call))))

        async def start_all():
            await asyncio.gather(*map(one, [*calls[1:], calls[0]]))

        asyncio.run(start_all())
        return results

    return loop(text, use)


@taped
def charge(item, idempotency_key=None):
    raise AssertionError("a replay must not run it")


@taped
def search(item):
    raise AssertionError("a replay must not run it")


def trying_twice(send):
    def use(calls):
        try:
            return [result_of(calls[0], send())]
        except (OSError, httpx2.HTTPError):
            return [result_of(calls[0], send())]

    return lambda text: loop(text, use)


def order(key=None, **fields):
    url, headers = os.environ["SHOP"] + "/orders", {"Idempotency-Key": key} if key else {}
    return httpx2.post(url, json={"item": "tea", **fields}, headers=headers).raise_for_status().text


charging = trying_twice(lambda: charge("tea"))
charging_with_a_key = trying_twice(lambda: charge("tea", "k1"))
searching = trying_twice(lambda: search("tea"))
ordering = trying_twice(order)
ordering_with_a_key = trying_twice(lambda: order("k1"))
ordering_with_new_keys = trying_twice(lambda: order(uuid4().hex))
ordering_with_new_ids = trying_twice(lambda: order(idempotency_key=str(uuid4())))
ordering_with_a_key_and_new_ids = trying_twice(lambda: order("k1", trace=str(uuid4())))
tries = iter(range(9))
ordering_with_a_count = trying_twice(lambda: order(attempt=next(tries)))


def once_more(tool):
    @wraps(tool)
    def again(item):
        with suppress(OSError):
            return tool(item)
        return tool(item)

    return again


def book(item):
    books["balance"] -= 7
    return search(item)


@once_more
def reserve(item):
    return book(item)


def hold(item):
    return once_more(book)(item)


def browse(item):
    return search(item)


booking = trying_twice(lambda: book("tea"))
reserving = trying_twice(lambda: reserve("tea"))
holding = trying_twice(lambda: hold("tea"))
browsing = trying_twice(lambda: browse("tea"))


def timing(text):
    """The time that it notes grows with a retry, and is never the same."""
    tries = []
    said = trying_twice(lambda: tries.append(1) or browse("tea"))(text)
    books["seconds"] = len(tries) + time.perf_counter() % 1
    return said


def logging(text):
    Path("agent.log").write_text("started")
    return booking(text)


def booking_anew(text):
    with suppress(OSError):
        return loop(text, lambda calls: [result_of(calls[0], book("tea"))])
    return booking_anew(text)


def searching_later(text):
    def use(calls):
        try:
            search("tea")
        except OSError:
            time.sleep(100)
            search("tea")
        return [result_of(calls[0], "ok")]

    return loop(text, use)


def starting_over(text):
    def use(calls):
        return [result_of(calls[0], charge("tea") + search("tea"))]

    try:
        return loop(text, use)
    except OSError:
        return loop(text, use)


def patient(text, wait=lambda: time.sleep(100)):
    try:
        return in_sequence(text)
    except httpx2.HTTPError:
        wait()
        return in_sequence(text)


def patient_by_name(text):
    return patient(text, lambda: sleep(100))


async def patient_in_a_task(text):
    try:
        return await asyncio.wait_for(Careful().reply(text), 20)
    except httpx2.HTTPError:
        await asyncio.sleep(100)
        return await Careful().reply(text)
