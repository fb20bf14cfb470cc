import signal
import subprocess
import sys
from contextlib import closing
from tempfile import TemporaryFile

import pytest

from agenarc._base.process.group import ChildProcess
from tests.plugins.services import is_gone, until

# Starts a helper in a session of its own, and does $1 on SIGTERM.
BUSY = 'setsid sleep 60 & trap "$1" TERM; echo $$ $!; while :; do sleep 0.02; done'


@pytest.fixture
def log():
    with TemporaryFile("a+b") as file:
        yield file


def test_a_child_that_leaves_when_asked_is_not_killed(log):
    child = ChildProcess(["sh", "-c", BUSY, "sh", "kill $!; echo bye; exit 7"], log, grace=60)
    until(child.output)
    child.stop()
    assert (child.process.returncode, child.output().split()[-1]) == (7, "bye")


def test_a_child_that_stays_is_killed_with_all_that_it_started(log):
    child = ChildProcess(["sh", "-c", BUSY, "sh", ""], log, grace=0.1)
    pids = until(child.output).split()
    child.stop()
    assert child.process.returncode == -signal.SIGKILL
    until(lambda: all(is_gone(int(pid)) for pid in pids), 10)


def test_when_its_parent_is_killed_a_child_is_asked_and_then_killed(tmp_path):
    (output := tmp_path / "output").touch()
    parent = (
        "import sys; from agenarc._base.process.group import ChildProcess;"
        "child = ChildProcess(sys.argv[2:], open(sys.argv[1], 'a+b'), grace=2);"
        "print(flush=True); child.wait(60)"
    )
    child = ["sh", "-c", BUSY, "sh", "kill $!; echo asked"]
    command = [sys.executable, "-c", parent, output, *child]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            pid = int(until(output.read_text).split()[0])
        finally:
            process.kill()
    until(lambda: is_gone(pid), 30)
    assert "asked" in output.read_text()


def test_the_end_of_long_output_begins_with_a_whole_word(log):
    child = ChildProcess(["echo", "first second-word last"], log)
    child.wait(60)
    child.stop()
    assert (child.output(12), child.output()) == ("...last\n", "first second-word last\n")


def test_a_channel_carries_objects_and_stray_output_ends_it(log):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = ChildProcess(["cat"], log, **pipes)
    with closing(child.channel()) as channel:
        channel.send({"a": {1}})
        child.process.stdin.write(b"Welcome to this machine\n")
        channel.send("lost")
        assert list(channel) == [{"a": {1}}]
    child.stop()
