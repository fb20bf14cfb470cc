"""Calls that overlapped while recording finish in the same order on replay."""

import asyncio
import json
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace

import aiohttp
import httpx2
import pytest

from agenarc import LedgerError, play, record, taped
from agenarc.tape import read_tape, serving
from agenarc.tape.file.format import write_tape
from tests.support import user
from tests.tape.test_proven_values import send

URL = "http://model.invalid/v1/chat/completions"
SECONDS = {"a": 900, "b": 300, "c": 1200, "d": 600}
RECORDED_ORDER = ["b", "d", "a", "c"]


def overlap(path):
    """Makes the tape say that its calls began together, and took minutes."""
    tape = read_tape(path)
    times = zip(tape.turns, SECONDS.values(), strict=True)
    turns = [replace(turn, started=0.1, seconds=seconds) for turn, seconds in times]
    write_tape(replace(tape, turns=turns), path)


@pytest.fixture
def tape(tape_path):
    with record(tape_path, intercept=False) as recorder:
        for text in SECONDS:
            send(recorder, user(text))
    overlap(tape_path)
    return tape_path


def body(text):
    return {"model": "m", "messages": [user(text)]}


async def by_httpx(text):
    async with httpx2.AsyncClient(verify=False) as client:
        await client.post(URL, json=body(text))
    return text


async def by_aiohttp(text):
    async with aiohttp.ClientSession() as session, session.post(URL, json=body(text)) as response:
        await response.read()
    return text


def by_urllib(text, url=URL):
    headers = {"content-type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body(text)).encode(), headers)
    with urllib.request.urlopen(request) as response:
        response.read()
    return text


def in_tasks(ask, texts=SECONDS):
    async def main():
        tasks = [asyncio.create_task(ask(text)) for text in texts]
        return [await task for task in asyncio.as_completed(tasks)]

    return asyncio.run(main())


def in_threads(ask, texts=SECONDS):
    with ThreadPoolExecutor(len(texts)) as pool:
        return [done.result() for done in as_completed([pool.submit(ask, t) for t in texts])]


@pytest.mark.parametrize(
    ("run", "ask"), [(in_tasks, by_httpx), (in_tasks, by_aiohttp), (in_threads, by_urllib)]
)
def test_overlapping_calls_finish_in_recorded_order(tape, run, ask):
    with play(tape):
        assert run(ask) == RECORDED_ORDER


def test_a_tape_server_keeps_the_order(tape):
    with play(tape, intercept=False) as player, serving(lambda name: player) as url:
        order = in_threads(lambda text: by_urllib(text, f"{url}/v1/chat/completions"))
    assert order == RECORDED_ORDER


def test_taped_tools_keep_the_order(tape_path):
    @taped
    async def look_up(text):
        return text

    with record(tape_path):
        assert in_tasks(look_up) == list(SECONDS)
    overlap(tape_path)
    with play(tape_path):
        assert in_tasks(look_up) == RECORDED_ORDER


def test_the_clock_stays_behind_a_call_that_a_tool_is_leading_up_to(tape):
    recorded = read_tape(tape)
    spans = zip(recorded.turns, [(0, 10), (0, 300), (30, 900), (301, 1)], strict=True)
    turns = [replace(turn, started=started, seconds=seconds) for turn, (started, seconds) in spans]
    write_tape(replace(recorded, turns=turns), tape)

    async def lane(texts):
        await by_httpx(texts[0])
        await asyncio.sleep(0.1)
        passed = time.time() - recorded.recorded_at.timestamp()
        await by_httpx(texts[1])
        return texts[1], passed // 100

    with play(tape):
        assert dict(in_tasks(lane, ["ac", "bd"])) == {"c": 0, "d": 3}


def test_a_pool_that_is_smaller_than_the_recordings_is_not_held_up(tape):
    with play(tape), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(by_urllib, RECORDED_ORDER)) == RECORDED_ORDER


def test_an_agent_that_now_calls_one_after_the_other_is_not_held_up(tape):
    with play(tape):
        assert list(map(by_urllib, SECONDS)) == list(SECONDS)


@pytest.mark.parametrize(("run", "ask"), [(in_tasks, by_httpx), (in_threads, by_urllib)])
def test_an_agent_that_drops_a_call_gets_the_others(tape, run, ask):
    with suppress(LedgerError), play(tape) as player:
        assert sorted(run(ask, "acd")) == ["a", "c", "d"]
    assert list(player.ledger.unused) == [2]


def test_a_call_that_is_cancelled_holds_up_no_other(tape):
    async def main():
        tasks = {text: asyncio.create_task(by_httpx(text)) for text in "acd"}
        while len(player.calls) < 3:
            await asyncio.sleep(0)
        tasks.pop("d").cancel()
        await by_httpx("b")
        return [await task for task in asyncio.as_completed(tasks.values())]

    with play(tape) as player:
        assert asyncio.run(main()) == ["a", "c"]
