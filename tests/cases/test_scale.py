import socket
import subprocess
import sys

import pytest

from agenarc.cases.run import launch
from tests.cases.conftest import chat, say
from tests.support import run_python


@pytest.fixture
def rows(suite):
    rows = [{"n": n, "said": n if n % 4 else "?"} for n in range(1, 13)]
    turns = [say("{{said}}"), say("Bye")]
    suite.add(
        "rows", "shop", chat("{{n}}", reply="{{n}}"), chat(reply="Bye"), turns=turns, rows=rows
    )
    suite.add("single", "echo", chat(reply="hi"))
    return suite


@pytest.mark.server
def test_workers_shards_and_a_remote_worker_give_the_serial_result(rows):
    rows.uses_real_command = True
    serial = rows.run()
    assert serial.report["score"] == 10 / 13
    assert rows.run("-j", "2").report == serial.report
    first, second = (rows.run("--shard", f"{part}/2").checks for part in (1, 2))
    assert (first | second, len(first), len(second)) == (serial.checks, 7, 6)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, "-um", "execnet.script.socketserver", address]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert b"Entering Accept loop" in server.stdout.readline()
            remote = rows.run("--tx", f"socket={address}//chdir={rows.folder}")
        finally:
            server.kill()
    assert remote.report == serial.report


def test_plain_pytest_collects_cases(rows):
    (rows.folder / "test_own.py").write_text("def test_own(): pass")
    plugins = ("-pagenarc",)
    done = run_python(
        "-m", "pytest", *plugins, cwd=rows.folder, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    )
    assert "3 failed, 11 passed" in done.stdout
    assert 'expected: step 1: reply "4"\nactual:   "?"' in done.stdout


def test_the_worker_that_starts_early_is_the_only_one_and_goes_if_unused(suite, monkeypatch):
    started, start = [], launch.WorkerProcess
    monkeypatch.setattr(
        launch, "WorkerProcess", lambda *a: started.append(start(*a)) or started[-1]
    )
    monkeypatch.setenv("PYTEST_ADDOPTS", "-x")
    suite.add("single", "echo", chat(reply="hi"))
    assert (suite.run().returncode, len(started)) == (0, 1)
    assert (suite.run("--deadline", "5").returncode, len(started)) == (2, 2)
    assert [one for one in started if one.child.is_running or one.folder.exists()] == []
