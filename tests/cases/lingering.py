"""An agent that answers at once, and leaves behind whatever it is asked to."""

import asyncio
import itertools
import logging
import queue
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

KEPT, OUTBOX, CACHE = [], [], {}


def charge():
    Path("charged").write_text("yes")


def charge_soon():
    time.sleep(0.2)
    charge()


def poll_then_charge(ready):
    while not ready.is_set():
        time.sleep(0.02)
    charge()


def empty_outbox():
    while True:
        time.sleep(0.2)
        for _ in OUTBOX:
            charge()


def count_beats():
    for beat in itertools.count():
        time.sleep(9)
        logging.getLogger("beat").debug("beat %d", beat)


class Till:
    def flush(self):
        charge()


def flush_slowly(till):
    while True:
        time.sleep(1.2)
        till.flush()


def beat_slowly():
    while True:
        time.sleep(1.2)
        Path("charged").write_text("yes")


def beat_rarely():
    while True:
        Path("alive").write_text(str(time.time()))
        time.sleep(29)


def forget(key):
    logging.getLogger("cache").debug("expired")
    CACHE.pop(key, None)


def sweep_cache():
    while True:
        time.sleep(29)
        for key in list(CACHE):
            forget(key)


def charge_in_a_minute():
    time.sleep(60)
    charge()


async def back_off_then_charge():
    await asyncio.sleep(60)
    charge()


async def charge_in_a_task():
    await asyncio.sleep(0.2)
    charge()


async def retry_then_charge():
    end = time.monotonic() + 0.2
    while True:
        await asyncio.sleep(0.02)
        if time.monotonic() > end:
            break
    charge()


async def touch_until_error():
    while True:
        try:
            await asyncio.sleep(0.05)
            Path("alive").touch()
        except Exception:
            break


async def beat_twice():
    await asyncio.gather(touch_until_error(), touch_until_error())


async def work_on_one_line(jobs):
    while True:
        await jobs.get(); await asyncio.sleep(0.2); charge()  # noqa: E702  # fmt: skip


async def work_in_one_call(jobs):
    async def handle(_):
        await charge_in_a_task()

    while True:
        await handle(await jobs.get())


def serve_in_one_call(jobs):
    while True:
        jobs.get()()


async def wait_for_jobs(jobs):
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(jobs.get(), 5)
            charge()


def with_job(jobs):
    jobs.put_nowait(charge_soon)
    return jobs


def daemon(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def on_another_loop(work):
    daemon((loop := asyncio.new_event_loop()).run_forever)
    asyncio.run_coroutine_threadsafe(work, loop).add_done_callback(KEPT.append)
    time.sleep(0.05)


def poll(seconds):
    daemon(poll_then_charge, ready := threading.Event())
    asyncio.get_running_loop().call_later(seconds, ready.set)


CHARGING = {
    "thread": lambda: threading.Thread(target=charge_soon).start(),
    "daemon": lambda: daemon(charge_soon),
    "timer": lambda: threading.Timer(0.2, charge).start(),
    "pool": lambda: ThreadPoolExecutor().submit(charge_soon),
    "poller": lambda: poll(0.2),
    "outbox": lambda: (daemon(empty_outbox), OUTBOX.append(1)),
    "slow_flush": lambda: daemon(flush_slowly, Till()),
    "slow_beat": lambda: daemon(beat_slowly),
    "task": lambda: asyncio.create_task(charge_in_a_task()),
    "retry": lambda: asyncio.create_task(retry_then_charge()),
    "to_thread": lambda: asyncio.create_task(asyncio.to_thread(charge_soon)),
    "call_later": lambda: asyncio.get_running_loop().call_later(0.2, charge),
    "one_line": lambda: asyncio.create_task(work_on_one_line(with_job(asyncio.Queue()))),
    "one_call": lambda: asyncio.create_task(work_in_one_call(with_job(asyncio.Queue()))),
    "one_call_thread": lambda: daemon(serve_in_one_call, with_job(queue.Queue())),
    "other_loop": lambda: on_another_loop(charge_in_a_task()),
    "child": lambda: subprocess.Popen(["sh", "-c", "sleep 0.3; printf yes > charged"]),
}
HARMLESS = {
    "counter": lambda: daemon(count_beats),
    "heartbeat": lambda: asyncio.create_task(touch_until_error()),
    "supervisor": lambda: asyncio.create_task(beat_twice()),
    "parked": lambda: asyncio.create_task(asyncio.Event().wait()),
    "idle_pool": lambda: asyncio.create_task(asyncio.to_thread(len, "")),
    "idle_thread": lambda: daemon(serve_in_one_call, queue.Queue()),
    "idle_task": lambda: asyncio.create_task(wait_for_jobs(asyncio.Queue())),
    "rare_beat": lambda: daemon(beat_rarely),
    "expiry": lambda: asyncio.get_running_loop().call_later(60, forget, "order"),
    "next_day": lambda: asyncio.get_running_loop().call_later(86400, charge),
}
LATE = {
    "late_timer": lambda: asyncio.get_running_loop().call_later(60, lambda: charge()),
    "late_thread": lambda: daemon(charge_in_a_minute),
    "late_task": lambda: asyncio.create_task(back_off_then_charge()),
}
OTHERS = {"undecided": lambda: poll(86400), "janitor": lambda: daemon(sweep_cache)}


async def leave(what):
    KEPT.append((CHARGING | HARMLESS | LATE | OTHERS)[what]())
    return "On it."
