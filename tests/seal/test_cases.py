"""Whatever process of a case calls a model, the call is on the tape or fails the case."""

import subprocess
import sys
from pathlib import Path

import pytest

from agenarc import LedgerError, play
from tests.cases.conftest import chat, say
from tests.seal.agents import PATH, body
from tests.support import agenarc, run_python

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("kernel")]

WAYS = ("by_curl", "by_shell", "by_spawn", "by_fork")


def test_a_childs_call_to_a_fixed_address_is_recorded_and_then_played(suite, upstream):
    for way in WAYS:
        suite.add(way, way, chat(reply="Re: hi"))
    done = suite.lab("record", ".", FIXED=upstream.url)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(upstream.requests) == len(WAYS)
    checks = suite.assert_verdicts({}, FIXED=upstream.url).checks
    assert [check["calls"] for check in checks.values()] == [1] * len(WAYS)
    assert len(upstream.requests) == len(WAYS)


def test_a_call_that_leaves_the_tape_fails_the_case_though_the_agent_swallows_it(suite, upstream):
    line = f'allow_hosts: ["127.0.0.1:{upstream.server_port}"]'
    failing = dict.fromkeys(["by_fork", "by_late_thread", "by_late_grandchild"], "1 miss")
    failing |= dict.fromkeys(["by_exec_after_fork", "by_c_child"], "1 miss")
    failing |= dict.fromkeys(["round_the_proxy", "with_database"], line)
    failing["to_a_route"] = "stays on its tape"
    for way in failing:
        suite.add(way, way, chat(reply={"not": "Re: hi"}))
    fetch = f"fetch('{upstream.url}{PATH}', {{method: 'POST', body: '{body('hi')}'}}).catch(_ => 0)"
    suite.add("node", {"command": ["node", "-e", fetch]}, chat(reply=""))
    done = suite.assert_verdicts(failing | {"node": "stays on its tape"}, FIXED=upstream.url)
    assert "no tape yet" in str(done.checks["by_fork"])
    assert "no tape yet" not in str(done.checks["with_database"])
    assert upstream.requests == []


def test_a_child_of_c_code_that_ignores_the_proxy_is_stopped_or_played(suite, upstream):
    line = f'allow_hosts: ["127.0.0.1:{upstream.server_port}"]'
    ways = ["by_deaf_c_child", "by_deaf_c_child_under_the_lock", "by_late_deaf_c_child"]
    failing = dict.fromkeys([*ways, "by_c_child_and_a_python_one"], line)
    for way in failing:
        suite.add(way, way, chat(reply="fallback"), expect={"calls": 0})
    allowed = {"allow_hosts": [f"localhost:{upstream.server_port}"], "turns": [say("taped")]}
    suite.add("allowed", "by_deaf_c_child", chat(reply="taped"), **allowed)
    suite.add("driver", "with_database_driver", chat(reply="True"))
    suite.assert_verdicts(failing, FIXED=upstream.url)
    assert upstream.requests == []


_UNDER_A_SENTRY = """
import ctypes, select, sys
from agenarc import LedgerError, play
from agenarc._base.process.forks import Fork
from agenarc.tape import Sentry, guard_this_process
from tests.seal.agents import connects_in_c

def run(parent):
    guard_this_process(sentry.enter_fork())
    tape, port = sys.argv[1:]
    for library in (ctypes.CDLL, ctypes.PyDLL):
        for allowed in (f"localhost:{port}", "127.0.0.1:1"):
            try:
                with play(tape, allow_hosts=[allowed]):
                    print(connects_in_c(port, library), flush=True)
            except LedgerError as error:
                print("from C code" in str(error), flush=True)

sentry = Sentry()
sentry.watch((fork := Fork(run)).pid)
while fork.exit_code(waits=False) is None:
    sentry.serve(select.poll(), 20)
"""


def test_c_code_itself_connects_only_where_its_process_may(write_tape, upstream):
    root = Path(__file__).parents[2]
    done = run_python("-c", _UNDER_A_SENTRY, write_tape(), str(upstream.server_port), cwd=root)
    assert done.stdout.split() == ["True", "False", "True"] * 2, done.stderr


_AS_A_BROWSER = """
import http.client, os, sys
proxy = http.client.HTTPConnection(os.environ["HTTP_PROXY"].removeprefix("http://"))
proxy.request("GET", f"http://{sys.argv[1]}/", headers={"user-agent": "Mozilla/5.0"})
proxy.sock.recv(1)
"""


def test_a_browsers_calls_to_its_maker_are_dropped_and_fail_nothing(write_tape):
    with pytest.raises(LedgerError, match=r"1 call, 1 miss(?s:.*)shop"), play(write_tape()):
        for host in ("update.googleapis.com", "shop.invalid"):
            subprocess.run([sys.executable, "-c", _AS_A_BROWSER, host], check=True)


def test_a_late_call_is_checked_with_the_others(suite, upstream):
    late = {"turns": [say("title")], "expect": {"calls": 0}}
    suite.add("late", "by_late_thread", chat(reply="soon"), **late)
    again = {"turns": [say("title") | {"times": "any"}], "expect": {"calls": 1}}
    suite.add("again", "now_and_later", chat(reply="soon"), **again)
    suite.add("woken", "now_and_after_the_end", chat(), teardown="agents:wake_on_return", **again)
    failing = dict.fromkeys(["late", "again"], "at the end: calls")
    failing["woken"] = "came after the last step"
    suite.assert_verdicts(failing, FIXED=upstream.url)


def test_a_child_reaches_the_cases_own_servers_and_the_allowed_ones(suite, upstream):
    allowed = {"allow_hosts": [f"localhost:{upstream.server_port}"]}
    suite.add("own", "with_own_server", chat(reply="served"))
    suite.add("daemon", "with_daemon", chat(reply="rows"))
    suite.add("direct", "with_database", chat(reply="got /rows"), **allowed)
    fetch = {"command": ["curl", "-s", f"{upstream.url}/rows"]}
    suite.add("proxied", fetch, chat(reply="got /rows"), **allowed)
    suite.add("model", "by_curl", chat(reply="taped"), turns=[say("taped")], **allowed)
    suite.assert_verdicts({}, FIXED=upstream.url)
    assert [request.path for request in upstream.requests] == ["/rows", "/rows"]


def test_a_connection_round_the_tape_fails_a_recording(suite, upstream):
    suite.add("round", "round_the_proxy", chat(reply="fallback"))
    done = suite.lab("record", ".", FIXED=upstream.url)
    assert done.returncode == 1
    assert "allow_hosts" in done.stdout
    assert not list(suite.folder.glob("*.tape.yaml"))
    assert upstream.requests == []


def test_a_hooks_model_calls_are_on_the_tape_and_are_not_the_agents(suite, upstream):
    step, setup = chat("{{summary}}", reply="short"), "agents:build_index"
    suite.add("hook", "echo", step, turns=[say("short")], setup=setup, expect={"calls": 0})
    suite.assert_verdicts({}, FIXED=upstream.url)
    swept = suite.run("--sweep", FIXED=upstream.url)
    assert (swept.returncode, "Nothing was swept" in swept.stdout) == (2, True)
    assert {request.path for request in upstream.requests} == {"/documents"}


def test_a_key_that_only_a_header_showed_is_hidden_though_the_worker_dies(suite, upstream):
    suite.add("dies", "dies_with_its_key", chat(reply="ok"), turns=[say("ok")])
    assert "the key is [REDACTED]" in suite.run("--traceback", FIXED=upstream.url).output


def test_without_the_kernel_a_case_with_a_child_must_show_a_call_or_expect_none(suite, write_tape):
    target = {"command": ["cat"]}
    suite.add("silent", target, chat(reply="hi"))
    suite.add("declared", target, chat(reply="hi"), expect={"calls": 0})
    suite.add("childless", "echo", chat(reply="hi"))
    # A process can have only one supervisor, and here the outer command is that.
    inner = [sys.executable, "-m", "agenarc", "lab", "run", "."]
    done = agenarc("tape", "run", write_tape(), "--", *inner, cwd=suite.folder)
    assert "no model call reached the tape" in done.stdout
    assert "The kernel cannot guard child processes here" in done.stdout
    assert "2 passed" in done.stdout
