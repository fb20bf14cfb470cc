"""What a run has left behind is waited for while it is at work, and no longer."""

import asyncio
import multiprocessing
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from agenarc.tape import Player, Tape, sealed
from agenarc.tape.seal import run
from tests.seal import agents
from tests.support import run_python

pytestmark = pytest.mark.server


@pytest.fixture
def player(upstream, monkeypatch):
    monkeypatch.setenv("FIXED", upstream.url)
    monkeypatch.setattr(run, "_SECONDS_TO_WAIT", 0)
    start = threading.Thread.start
    yield Player(Tape(), Path("run"))
    while threading.Thread.start is not start:
        time.sleep(0.01)
    assert upstream.requests == []


def call_late(text):
    time.sleep(0.5)
    agents.swallowing(text)


async def call_from_task(text):
    await asyncio.sleep(0.5)
    agents.swallowing(text)


def late_child(shell):
    call = f"sleep 0.6; curl -s -d '{agents.body('hi')}' $FIXED{agents.PATH}"
    subprocess.call(shell.format(call), shell=True)


@pytest.mark.parametrize(
    "start",
    [
        lambda: threading.Thread(target=call_late, args=["hi"]).start(),
        lambda: threading.Thread(target=call_late, args=["hi"], daemon=True).start(),
        lambda: threading.Thread(target=asyncio.run, args=[call_from_task("hi")]).start(),
        lambda: late_child("({}) &"),
    ],
    ids=["thread", "daemon", "task", "orphan"],
)
def test_a_late_call_is_in_the_ledger(start, player, kernel):
    with sealed(player):
        start()
    assert len(player.ledger.misses) == 1


def test_what_is_still_at_work_after_the_wait_is_a_refusal(player):
    with sealed(player, patience=0.2):
        child = subprocess.Popen(["sleep", "600"])
        (timer := threading.Timer(600, print)).start()
    child.kill(), child.wait(), timer.cancel()
    assert f"the thread {timer.name}, sleep was still at work" in player.ledger.report()


def test_what_only_waits_to_be_asked_is_left(player):
    jobs, stop = queue.SimpleQueue(), threading.Event()

    def beat():
        while not stop.wait(0.01):
            pass

    with ExitStack() as stack:
        with sealed(player, patience=3600):
            threading.Thread(target=jobs.get).start()
            threading.Thread(target=beat, daemon=True).start()
            for command in (
                ["cat"],
                ["node", "-e", "setInterval(() => 0, 500); process.stdin.resume()"],
                [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "0"],
            ):
                child = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
                stack.callback(child.kill)
        jobs.put(None), stop.set()
    assert player.ledger.clean


def test_a_kept_shell_pool_or_queue_worker_is_not_waited_for(player, monkeypatch, kernel):
    monkeypatch.setattr(run, "_SECONDS_TO_WAIT", 3600)
    jobs = queue.Queue()
    with ExitStack() as stack:
        with sealed(player, patience=3600):
            pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            assert pool.submit(abs, -1).result() == 1
            stack.enter_context(subprocess.Popen(["sh"], stdin=subprocess.PIPE))
            threading.Thread(target=jobs.get).start()
        jobs.put(None)
    assert player.ledger.clean


_WITH_AN_OLDER_FORK_SERVER = """
import multiprocessing, sys, agenarc, agents

def ask(function, text):
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(function, [text])

ask(len, "")
with agenarc.play(sys.argv[1]):
    print(ask(agents.direct, "hi"))
ask(len, "")
"""


def test_a_fork_server_that_is_older_than_the_tape_leads_nothing_past_it(write_tape, upstream):
    variables = {"PYTHONPATH": Path(__file__).parent, "FIXED": upstream.url}
    done = run_python("-c", _WITH_AN_OLDER_FORK_SERVER, write_tape("say: taped"), env=variables)
    assert (done.stdout, done.stderr, upstream.requests) == ("taped\n", "", [])


def test_a_call_after_its_tests_verdict_fails_the_run(tmp_path, write_tape, upstream):
    (tmp_path / "test_it.py").write_text(
        "import threading, pytest, agents\n"
        "go = threading.Event()\n"
        "late = threading.Thread(target=lambda: go.wait() and agents.swallowing(''), daemon=True)\n"
        f"@pytest.mark.tape('{write_tape().name}')\n"
        "def test_starts(): late.start()\n"
        "def test_later(): go.set(); late.join()"
    )
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTHONPATH": Path(__file__).parent}
    alone["FIXED"] = upstream.url
    done = run_python("-m", "pytest", "-pagenarc.pytest_plugin", cwd=tmp_path, env=alone)
    assert (done.returncode, upstream.requests) == (1, [])
    assert "A call came after the end of" in done.stdout
