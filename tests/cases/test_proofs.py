"""A new recording is replayed before it is kept, by each command that records."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest

from agenarc.tape import read_tape, save_tape
from agenarc.tape.wire import json_response
from tests.cases.conftest import chat
from tests.support import agenarc, agenarc_in_fork, python_in_fork
from tests.upstream import echo

pytestmark = pytest.mark.server

AGENT = """
import json, os, pathlib, sys, urllib.request, uuid

HERE = pathlib.Path(__file__).parent

def answer(text):
    with (HERE / "runs").open("a") as runs:
        runs.write(text)
    if text == "b" and (HERE / "fuse").exists():
        fuse = json.loads((HERE / "fuse").read_text())
        if len((HERE / "runs").read_text()) == fuse["at"]:
            os.kill(fuse["pid"], 9)
            os._exit(1)
    luck = ("good " * len((HERE / "runs").read_text()) + "day") * (HERE / "lucky").exists()
    prompt = f"{os.environ.get('PROMPT', 'Be brief.')} Request {uuid.uuid4()}. Luck: {luck}."
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({"model": "m", "messages": messages}).encode(),
        {"content-type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]

if __name__ == "__main__":
    print(answer(sys.stdin.read() or "a"))
"""


@pytest.fixture(autouse=True)
def agent(suite, upstream, monkeypatch):
    suite.write("asker.py", AGENT)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{upstream.url}/v1")


def add(suite, name, *steps, **keys):
    suite.add(name, {"python": "asker:answer"}, *steps, **keys)
    return suite.folder / f"{name}.tape.yaml"


def taken(suite):
    runs = (suite.folder / "runs").read_text()
    (suite.folder / "runs").unlink()
    return runs


def test_a_tape_is_proven_even_if_an_expectation_fails(suite, upstream):
    path = add(suite, "q", chat("a", reply="wrong"), chat("b", reply="Re: b"))
    assert suite.lab("record", ".").returncode == 1
    assert (len(read_tape(path).varies), taken(suite), len(upstream.requests)) == (2, "abab", 2)
    before = path.read_bytes()
    add(suite, "q", chat("a", reply="Re: a"), chat("b", reply="Re: b"))
    assert suite.lab("record", ".", "--no-prove").returncode == 0
    assert (path.read_bytes(), taken(suite)) == (before, "ab")
    assert sorted(p.name for p in suite.folder.glob("*q.*")) == ["q.case.yaml", "q.tape.yaml"]


def test_a_tape_that_does_not_replay_is_kept_aside_and_its_answers_are_used(suite, upstream):
    path = add(suite, "q", chat("a", reply="Re: a"))
    suite.lab("record", ".")
    before, aside = path.read_bytes(), path.with_name("q.tape.yaml.unproven")
    suite.write("lucky", "")
    done = suite.lab("record", ".")
    assert (done.returncode, aside.name in done.stdout, path.read_bytes()) == (1, True, before)
    assert "Luck" in aside.read_text().partition("version:")[0]
    aside.write_text(aside.read_text() + "volatile: ['(?<=Luck: )[a-z ]+']\n")
    done = suite.lab("record", ".", "--missing")
    assert (done.returncode, len(upstream.requests), aside.exists()) == (0, 2, False), done.stdout
    suite.assert_verdicts({})


@pytest.mark.parametrize("at", [2, 4], ids=["recording", "proving"])
def test_a_killed_command_leaves_the_tape_its_answers_and_no_lock(suite, upstream, at):
    path = add(suite, "q", chat("a", reply="Re: a"), chat("b", reply="Re: b"))
    suite.write(path.name, before := "turns: []\n")
    command = [sys.executable, "-m", "agenarc", "lab", "record", "."]
    with subprocess.Popen(command, cwd=suite.folder, stdout=subprocess.DEVNULL) as recording:
        suite.write("fuse", json.dumps({"at": at, "pid": recording.pid}))
    assert (recording.returncode, path.read_text()) == (-signal.SIGKILL, before)
    (suite.folder / "fuse").unlink()
    assert suite.lab("record", ".", "--missing").returncode == 0
    assert [request.prompt.user for request in upstream.requests] == ["a", "b"]


@pytest.mark.parametrize("days", [40, -40], ids=["old", "dated in the future"])
def test_stale_refreshes_only_what_was_accepted_or_is_too_old(suite, upstream, days):
    paths = [add(suite, name, chat(name, reply=f"Re: {name}"), chat("z")) for name in "acd"]
    suite.lab("record", ".")
    accepted, old, _ = tapes = list(map(read_tape, paths))
    turns = [replace(accepted.turns[0], stale="model"), accepted.turns[1]]
    save_tape(replace(accepted, turns=turns), paths[0])
    save_tape(replace(old, recorded_at=old.recorded_at - timedelta(days)), paths[1])
    upstream.requests.clear()
    done = suite.lab("record", ".", "--stale", "--max-age", "30")
    assert done.returncode == 0, done.stdout
    assert [request.prompt.user for request in upstream.requests] == ["a", "c", "z"]
    assert not read_tape(paths[0]).turns[0].stale
    assert timedelta(0) < read_tape(paths[1]).recorded_at - tapes[2].recorded_at < timedelta(1)


def test_jobs_record_a_shared_tape_once_and_wait_out_a_limit(suite, upstream):
    for name in "acde":
        add(suite, name, chat("s", reply="Re: s"), tape="shared.tape.yaml")
    add(suite, "rows", chat("{{id}}", reply="Re: {{id}}"), rows=[{"id": "x@y"}, {"id": "z"}])
    limits = [json_response(429, {}, {"retry-after": "0.05"})] * 2
    upstream.answer = lambda request: limits.pop() if limits else echo(request)
    done = agenarc_in_fork("lab", "record", ".", "-j", "2", cwd=suite.folder)
    assert (done.returncode, len(upstream.requests)) == (0, 3 + 2), done.stdout + done.stderr
    assert "rows.case.yaml::x@y: " in done.stderr
    tapes = list(map(read_tape, suite.folder.rglob("*.tape.yaml")))
    assert [turn.response.status for tape in tapes for turn in tape.turns] == [200] * 3


def test_missing_fills_a_scripts_placeholders_and_keeps_them(suite, upstream):
    steps = chat("{{tea}}", reply="Have {{tea}}"), chat("b", reply="Re: b")
    path = add(suite, "q", *steps, rows=[{"id": "one", "tea": "sencha"}])
    suite.write(path.name, "turns:\n- {when: {user: '{{tea}}'}, say: 'Have {{tea}}'}\n")
    done = suite.lab("record", ".", "--missing")
    assert done.returncode == 0, done.stdout
    assert [request.prompt.user for request in upstream.requests] == ["b"]
    assert "{{tea}}" in (suite.folder / "q.rows/one.tape.yaml").read_text()
    suite.assert_verdicts({})


@pytest.mark.parametrize("is_lucky", [False, True])
@pytest.mark.parametrize("way", ["pytest", "tape run"])
def test_other_commands_prove_if_asked(suite, upstream, way, is_lucky):
    path = suite.folder / "tapes/t.tape.yaml"
    if is_lucky:
        suite.write("lucky", "")
    if way == "pytest":
        test = "@pytest.mark.tape('t')\ndef test_it():\n    assert asker.answer('c') == 'Re: c'"
        suite.write("test_it.py", f"import asker, pytest\n{test}\ndef test_other(): pass")
        alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        options = "-p", "agenarc.pytest_plugin", "--tape-record", "--tape-prove"
        done = python_in_fork("-m", "pytest", *options, cwd=suite.folder, env=alone)
    else:
        command = "tape", "run", path, "--record", "--prove", "--", sys.executable, "asker.py"
        done = agenarc(*command, cwd=suite.folder, input="c")
        assert done.stdout == "Re: c\n"
    said = done.stdout + done.stderr
    assert (done.returncode, taken(suite), len(upstream.requests)) == (is_lucky, "cc", 1), said
    if is_lucky:
        assert ("t.tape.yaml.unproven" in said, path.exists()) == (True, False)
    else:
        assert (len(read_tape(path).varies), list(path.parent.iterdir())) == (1, [path])


def test_a_resumed_run_goes_on_with_its_recording(suite, upstream):
    nodes = [{"id": "start", "type": "Trigger", "label": "In"}]
    nodes += [
        {"id": n, "type": "LLM_Task", "label": n, "config": {"system_prompt": n}} for n in "ab"
    ]
    edges = [
        {"source": "start", "sourcePort": "payload", "target": "a", "targetPort": "messages"},
        {"source": "a", "sourcePort": "response", "target": "b", "targetPort": "messages"},
    ]
    suite.write("flow.json", json.dumps({"version": "1.0.0", "nodes": nodes, "edges": edges}))
    provider = {"BASE_URL": f"{upstream.url}/v1", "MODEL": "m", "API_KEY": "unused"}
    env = {f"AGENARC_OPENAI_{name}": value for name, value in provider.items()}
    run = ["run", "flow.json", "-i", '{"payload": "hi"}']

    def kill_at_the_second(request):
        if len(upstream.requests) == 2:
            first.kill()
            first.wait()
        return echo(request)

    upstream.answer = kill_at_the_second
    command = [sys.executable, "-m", "agenarc", *run, "--record", "t.tape.yaml"]
    first = subprocess.Popen(command, cwd=suite.folder, env=os.environ | env)
    assert first.wait() == -signal.SIGKILL
    (stopped,) = json.loads(agenarc_in_fork("runs", "--json").stdout)
    done = agenarc_in_fork("resume", stopped["run_id"], env=env)
    assert (done.returncode, len(upstream.requests)) == (0, 3), done.stderr
    done = agenarc_in_fork(*run, "--tape", "t.tape.yaml", cwd=suite.folder)
    assert (done.returncode, "Re: Re: hi" in done.stdout) == (0, True), done.stderr
