"""`lab run -j` on one machine."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support import agenarc_in_process

AGENT = """\
import os, time
from pathlib import Path

HERE = Path(__file__).parent

def meet(text):
    (HERE / f"{os.getpid()}.pid").touch()
    while len(list(HERE.glob("*.pid"))) < 2 or text == "stay":
        time.sleep(0.02)
    return "met"

def tidy(*_):
    (HERE / f"{os.getpid()}.done").touch()
"""
CASE = """\
version: 1
target: {python: "agent:meet"}
steps: [{chat: %s, expect: {reply: met}}]
"""


def write_case(folder, text):
    (folder / "agent.py").write_text(AGENT)
    (folder / "a.case.yaml").write_text(text)


def test_the_takes_of_one_case_run_at_once(tmp_path):
    write_case(tmp_path, CASE % "go" + "takes: 2\n")
    (tmp_path / "a.takes").mkdir()
    for tape in ("a.tape.yaml", "a.takes/2.tape.yaml"):
        (tmp_path / tape).write_text("turns: [{say: Hi, times: any}]")
    run = agenarc_in_process("lab", "run", ".", "-j2", cwd=tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.skipif(os.name == "nt", reason="it sends a signal")
def test_ctrl_c_ends_each_running_case_and_tears_it_down(tmp_path):
    more = "teardown: agent:tidy\ndeadline: 300\nrows: [{n: 1}, {n: 2}, {n: 3}, {n: 4}, {n: 5}]\n"
    write_case(tmp_path, CASE % "stay" + more)
    with subprocess.Popen(
        [sys.executable, "-m", "agenarc", "lab", "run", ".", "-j2"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
    ) as command:
        try:
            while len(list(tmp_path.glob("*.pid"))) < 2 and command.poll() is None:
                time.sleep(0.05)
            started = psutil.Process(command.pid).children(recursive=True)
            command.send_signal(signal.SIGINT)
            assert b"Traceback" not in command.communicate(timeout=90)[1]
        finally:
            command.kill()
    assert command.returncode == 130
    assert [len(list(tmp_path.glob(end))) for end in ("*.pid", "*.done")] == [2, 2]
    _, alive = psutil.wait_procs(started, timeout=5)
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []
