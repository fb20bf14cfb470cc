"""Many sessions post to a service that is killed and restarted on the way."""

import json
import sqlite3
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPException
from itertools import groupby
from threading import Event
from types import SimpleNamespace

import psutil

from tests.engine.drawing import START, log, node, write_bundle
from tests.plugins.services import Served, until
from tests.plugins.writing import python_plugin, use

CLIENTS = 10
HISTORY = 5

_MODEL = """
    import asyncio, json

    class Op:
        async def execute(self, inputs, context):
            await asyncio.sleep(0.002)
            with open(context.get("_bundle_path") / "prompts.txt", "a") as file:
                file.write(json.dumps([each["content"] for each in inputs["messages"]]) + "\\n")
            context.set("total", context.get("total", 0) + 1)
            return {"total": context.get("total")}
"""


def write_chat(folder):
    """A chat whose model is a plugin that writes its prompts to a file, and counts its turns."""
    nodes = [START, node("ask", "Prompt_Builder", max_history=HISTORY), use("model"), log("out")]
    edges = "start.message > ask.user, ask.messages > model.messages, model.total > out.message"
    return write_bundle(folder / "chat.agrc", nodes, edges, files=python_plugin(_MODEL))


def kill_on_the_way(folder, events, sessions, kills, queue_size=1000):
    """Event N is the message "N" of the session N % `sessions`."""
    bundle = write_chat(folder)
    options = ("--state", folder / "state", "--queue-size", queue_size)
    lives, ids, answers, is_up, is_over = [], {}, [], Event(), Event()

    def post(number):
        """Tries until it is accepted, as a webhook's sender does."""
        body = {"user_id": number % sessions, "message": str(number)}
        deadline = time.monotonic() + 300
        # While the service is down, its port may be given to another test's server.
        while time.monotonic() < deadline and is_up.wait(120) and not is_over.is_set():
            try:
                reply = lives[-1].post(body, headers={"idempotency-key": str(number)})
                answers.append(reply.code)
                if reply.code in (200, 202):
                    return reply.json["id"]
            except (OSError, HTTPException, ValueError):
                answers.append("cut")
            time.sleep(0.1)
        raise TimeoutError(f"event {number} was never accepted")

    def post_for(client):
        for number in range(events):
            if number % sessions % CLIENTS == client:
                ids[number] = post(number)

    def prompts():
        lines = (bundle / "prompts.txt").read_text().splitlines()
        return [list(map(int, json.loads(line))) for line in lines]

    began, at_kills, memory = time.perf_counter(), [], []
    with ExitStack() as cleanup:
        pool = cleanup.enter_context(ThreadPoolExecutor(CLIENTS))
        # Or after a failure, the pool would wait for each post to run out of time.
        cleanup.callback(is_up.set)
        cleanup.callback(is_over.set)
        clients = [pool.submit(post_for, client) for client in range(CLIENTS)]
        for life in range(1, kills + 2):
            served = Served(bundle, folder / f"life{life}.log", *options)
            cleanup.callback(served.kill)
            lives.append(served.wait_until_up())
            is_up.set()
            ended = len(at_kills[-1].finished) if at_kills else 0
            memory.append(_memory_until(served, events * life // (kills + 1) - ended))
            if life <= kills:
                is_up.clear()
                served.kill()
                at_kills.append(_stored(folder / "state", len(prompts())))
        for client in clients:
            client.result()
        totals = [served.outcome(ids[events - back])["answer"] for back in range(1, sessions + 1)]
        exit_code = served.stop()
    return SimpleNamespace(
        **_judge(prompts(), events, sessions),
        accepted=len(set(ids.values())),
        finished_yet_rerun=[
            prompt[-1]
            for kill in at_kills
            for prompt in prompts()[kill.prompts :]
            if ids[prompt[-1]] in kill.finished
        ],
        at_kills=at_kills,
        total=sum(totals),
        answers=Counter(answers),
        memory=memory,
        seconds=time.perf_counter() - began,
        exit_code=exit_code,
    )


def _judge(prompts, events, sessions):
    runs = defaultdict(list)
    for prompt in prompts:
        runs[prompt[-1] % sessions].append(prompt[-1])
    # The node that was under way at a kill runs again.
    orders = {key: [number for number, _ in groupby(numbers)] for key, numbers in runs.items()}
    ran = {prompt[-1] for prompt in prompts}
    return {
        "lost": [number for number in range(events) if number not in ran],
        "repeats": len(prompts) - len(ran),
        "disordered": [key for key, order in orders.items() if order != sorted(set(order))],
        "wrong_prompts": [
            prompt
            for prompt in prompts
            if prompt != [*range(prompt[-1] % sessions, prompt[-1] + 1, sessions)][-HISTORY:]
        ],
    }


def _memory_until(served, count):
    """Waits for so many finished events. Gives the megabytes in use, by how many had finished."""
    samples, process = {}, psutil.Process(served.process.pid)

    def sample():
        finished = sum(served.health()["finished"].values())
        samples[finished] = process.memory_info().rss / 2**20
        return finished >= count

    until(sample, 300 + count / 10, pause=0.1)
    return samples


def _stored(state, prompts):
    with closing(sqlite3.connect(f"file:{state}/service.sqlite3?mode=ro", uri=True)) as database:
        rows = database.execute("SELECT ticket, status, starts FROM events").fetchall()
    return SimpleNamespace(
        finished={event_id for event_id, status, _ in rows if status},
        under_way=sum(bool(starts and not status) for _, status, starts in rows),
        prompts=prompts,
    )
