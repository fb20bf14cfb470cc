"""Targets for the tests' cases. They use plain httpx2, which loads much faster than an SDK."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import psutil

CART = {"count": 0}
LOOKUP = {"type": "function", "function": {"name": "lookup"}}


def model(*messages, attempts=1, **settings):
    url = os.environ.get("OPENAI_BASE_URL", "http://provider.invalid/v1") + "/chat/completions"
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    body = {"model": "m", "messages": messages, **settings}
    for left in reversed(range(attempts)):
        try:
            response = httpx2.post(url, json=body, headers=headers, verify=False)
            return response.raise_for_status().json()["choices"][0]["message"]
        except httpx2.HTTPError:
            if not left:
                raise
    return None


def lookup(item):
    return {"price": {"tea": 4, "cake": 6}[item]}


def shop(question, attempts=1):
    prompt = os.environ.get("PROMPT", "You sell tea.")
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
    settings = {"attempts": attempts, "temperature": 0, "tools": [LOOKUP]}
    while (message := model(*messages, **settings)).get("tool_calls"):
        messages.append(message)
        for call in message["tool_calls"]:
            try:
                result = json.dumps(lookup(**json.loads(call["function"]["arguments"])))
            except (KeyError, ValueError) as error:
                result = f"{type(error).__name__}: {error}"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return message["content"]


def retrying(question):
    return shop(question, attempts=2)


def swallowing(question):
    try:
        return shop(question)
    except httpx2.HTTPError:
        return "Sorry."


def silent(question):
    return swallowing(question).replace("Sorry.", "")


def wrapping(question):
    return {"answer": f"Bot: {silent(question)}", "status": "ok"}


def reporting(question):
    answer = silent(question)
    return {"answer": answer, "status": "ok" if answer else "error"}


def forgetful(question):
    with suppress(httpx2.HTTPError):
        answer = shop(question)
    return answer


def catching_all(question):
    try:
        return forgetful(question)
    except Exception as error:
        return {"error": str(error)}


def dying(question):
    try:
        return shop(question)
    except httpx2.HTTPError:
        return os.kill(os.getpid(), signal.SIGKILL)


def boasting(question):
    try:
        return shop(question)
    except httpx2.HTTPError:
        return "It costs 4 euros."


def hanging_on_errors(question):
    try:
        return shop(question)
    except httpx2.ReadTimeout:
        return hang(question)


def ignoring_tools(question):
    return model({"role": "user", "content": question}, tools=[LOOKUP])["content"]


def answering_with(*results):
    messages = [{"role": "user", "content": "hi"}]
    for result in results:
        messages.append(asked := model(*messages, tools=[LOOKUP]))
        call_id = asked["tool_calls"][0]["id"]
        messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
    return model(*messages)["content"]


def unordered(question):
    return shop(" ".join({"sencha", "oolong", "assam", "matcha", "puer", "rooibos"}))


def volatile(question):
    return shop(f"{uuid.uuid4()} at {time.time()} in {Path.cwd()}")


def echo(given):
    return given


async def streamed(given):
    for word in given.split():
        yield word


@dataclass
class Answer:
    text: str
    extra: object


class Graph:
    async def invoke(self, given):
        return Answer(given["question"].upper(), object())


graph = Graph()


def save(item):
    CART["count"] += item != "nothing"
    return "saved"


def state():
    return {"cart": CART}


def write(text):
    with Path("out.txt").open("a") as file:
        file.write(text)
    return os.environ.get("FLAVOUR")


def leak(given):
    raise RuntimeError(f"refused {os.environ['SHOP_API_KEY']}")


def connect(given):
    import socket

    socket.create_connection(("db.invalid", 5432))


def leave_a_child(marker):
    child = subprocess.Popen(
        [sys.executable, "-c", "import signal; signal.pause()"], start_new_session=True
    )
    with Path(marker).open("a") as file:
        print(child.pid, os.getpid(), file=file)


def count_children(marker):
    leave_a_child(marker)
    return len(psutil.Process().children())


def leave_a_thread(given):
    threading.Thread(target=lambda: threading.Event().wait(), name="stray", daemon=True).start()
    return sum(thread.name == "stray" for thread in threading.enumerate())


def log_to_a_file(text):
    logging.basicConfig(filename="agent.log", format="%(message)s")
    logging.warning(text)


def read_mark(given):
    return getattr(json, "mark", "none")


def hang(given):
    if given.endswith(".pids"):
        leave_a_child(given)
    time.sleep(600)


def crash(marker):
    leave_a_child(marker)
    os._exit(3)


def set_up(work):
    note("up")
    return {"ticket": 42}


def tear_down():
    note("down")


def note(word):
    with Path(os.environ["HOOK_LOG"]).open("a") as file:
        print(word, file=file)
