"""Keeping a suite's tapes: shared drift, reports from CI, stale gates and pruning."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from agenarc.cases import TapeUses
from agenarc.reports import CaseResult, PlayedTape, StaleGate, SuiteResult
from agenarc.tape import Reply, read_tape, save_tape
from tests.cases.conftest import chat
from tests.support import agenarc_in_process
from tests.tape.test_upkeep import write

AGENT = """
import json, os, urllib.request
from pathlib import Path

def answer(text):
    rules = Path(__file__).with_name("prompt.txt").read_text().replace("NAME", text)
    if key := os.environ.get("LATE"):
        rules += key
    call = {"id": "c", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": rules},
        {"role": "user", "content": text},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "sent"},
    ]
    body = json.dumps({"model": "m", "messages": messages}).encode()
    address = "http://provider.invalid/v1/chat/completions"
    sent = urllib.request.Request(address, body, {"content-type": "application/json"})
    with urllib.request.urlopen(sent) as response:
        reply = json.load(response)["choices"][0]["message"]["content"]
    os.environ["SHOP_API_KEY"] = key or ""
    return reply
"""
SCRIPT = "turns: [{say: Hi}]"


@pytest.fixture
def shop(suite):
    """Three recorded cases, of which the last misses its expectation."""
    (suite.folder / ".git").mkdir()
    suite.write("shop.py", AGENT)
    suite.write("prompt.txt", "Serve NAME. Be brief.")
    for name, reply in {"ann": "Soon", "bob": "Soon", "cy": "Use [-a-z-] or {+1,+2+}"}.items():
        suite.add(name, {"python": "shop:answer"}, chat(name, reply="Soon"))
        tape = suite.folder / f"{name}.tape.yaml"
        write(tape, Reply((reply,), finish="stop"), rules=f"Serve {name}. Be brief.", asked=name)
    return suite


def tape_command(folder, *arguments, **env):
    return agenarc_in_process("tape", *arguments, cwd=folder, env=env)


@pytest.mark.server
def test_a_shared_drift_is_told_once_and_a_reply_is_never_drawn_as_a_diff(shop):
    shop.write("prompt.txt", "Serve NAME. Be warm.")
    done = shop.run("--markdown", "report.md", "--html", "report.html", "-j", 2)
    markdown, page = ((shop.folder / f"report.{kind}").read_text() for kind in ("md", "html"))
    for text in (done.stdout, markdown):
        assert (text.count("[-brief-]{+warm+}"), "Drift in 3 cases" in text) == (1, True)
        assert "Use [-a-z-] or {+1,+2+}" in text
    assert re.findall(r"<(?:del|ins)>(.*?)<", page) == ["brief", "warm"]
    assert "Use [-a-z-] or {+1,+2+}" in page
    assert "[-brief-]" not in page
    shop.write("ann.case.yaml", (shop.folder / "ann.case.yaml").read_text() + "\n")
    accepted = tape_command(shop.folder, "accept")
    assert "Accepted 2 turns in 2 tapes" in accepted.stdout
    assert "ann.case.yaml changed after its last run" in accepted.stderr


@pytest.mark.server
def test_pytests_summary_tells_a_shared_drift_once(shop):
    shop.write("prompt.txt", "Serve NAME. Be warm.")
    command = [sys.executable, "-m", "pytest", "-pagenarc", "--tb=no"]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=shop.folder, env=env, capture_output=True, text=True)
    assert len(re.findall(r"drift in 3 tests: .*\[-brief-\]", done.stdout)) == 1, done.stdout


@pytest.mark.server
def test_a_report_from_another_machine_is_accepted_and_holds_no_secret(shop, tmp_path_factory):
    mine = Path(shutil.copytree(shop.folder, tmp_path_factory.mktemp("mine") / "evals"))
    shop.write("prompt.txt", "Serve NAME. Be warm.")
    shop.run(LATE=" violet-tango-4711-echo", HOME=tmp_path_factory.mktemp("ci"))
    report = shop.folder / "report.json"
    assert "violet-tango" not in report.read_text()
    write(mine / "bob.tape.yaml", "Recorded since")
    done = tape_command(mine.parent, "accept", "--from", report)
    assert "Accepted 2 turns in 2 tapes" in done.stdout
    assert (done.returncode, "another version of this tape" in done.stderr) == (1, True)
    assert "Be warm" in read_tape(mine / "ann.tape.yaml").turns[0].sent.prompt.system
    data = json.loads(report.read_text())
    data["checks"][0]["drift"]["run"]["proposals"] = [{"index": "x"}]
    report.write_text(json.dumps(data))
    assert "its drift cannot be read" in tape_command(mine, "accept", "--from", report).stderr


@pytest.mark.server
def test_a_run_gates_on_accepted_turns_and_on_age_by_the_real_clock(shop):
    (shop.folder / "cy.case.yaml").unlink()
    shop.add("script", {"python": "shop:answer"}, chat(reply="Hi"), turns=[{"say": "Hi"}])
    for name, days, mark in (("ann", 100, ""), ("bob", 1, "model")):
        tape = read_tape(path := shop.folder / f"{name}.tape.yaml")
        turns, then = [replace(tape.turns[0], stale=mark)], datetime.now(UTC) - timedelta(days)
        save_tape(replace(tape, turns=turns, recorded_at=then, zone="UTC"), path)
    failing = {"ann": "100.0 days ago", "bob": "1 accepted turn (model)"}
    done = shop.assert_verdicts(failing, "--fail-on-stale", "--max-age", 90, "--min-score", 0)
    assert done.report["unused_tapes"] == ["cy.tape.yaml"]
    assert "agenarc lab record --stale --max-age 90" in done.stdout
    assert "No case or row uses 1 tape: cy.tape.yaml" in done.stdout
    done = shop.assert_verdicts({}, "--shard", "1/2")
    assert done.report["unused_tapes"] == ["cy.tape.yaml"]


@pytest.mark.parametrize(("days", "passes"), [(None, False), (-30, False), (31, False), (29, True)])
def test_only_a_known_age_passes_for_fresh(days, passes):
    then = None if days is None else (datetime.now(UTC) - timedelta(days)).timestamp()
    tape = PlayedTape("a.tape.yaml", is_recorded=True, recorded_at=then)
    case = CaseResult(id="a", title="a", verdict="passed", evidence="", tape=tape)
    assert bool(SuiteResult(cases=[StaleGate(max_days=30).judged(case)])) == passes


def case(**keys):
    step = {"chat": "{{q}}" if "rows" in keys else "Hi", "expect": {"reply": "Hi"}}
    return json.dumps({"target": {"command": ["cat"]}, "steps": [step], **keys})


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


ROWS = [{"id": "x", "q": "Hi"}]
USERS = {
    "a row": ("b.rows/x", {"evals/b.case.yaml": case(rows=ROWS)}),
    "a new row": ("b", {"evals/b.case.yaml": case(rows=ROWS), "evals/b.rows/x.tape.yaml": SCRIPT}),
    "a column": ("x", {"evals/b.case.yaml": case(rows=ROWS, tape="{{id}}.tape.yaml")}),
    "another suite": ("x", {"more/b.case.yaml": case(tape="../evals/x.tape.yaml")}),
    "a broken case": ("x", {"evals/x.case.yaml": "steps: ["}),
    "its row": ("x.rows/row-1", {"evals/x.case.yaml": case(rows="missing.csv")}),
    "its named tape": ("x", {"more/b.case.yaml": "tape: ../evals/x.tape.yaml\nsteps: ["}),
    "that one's row": ("x.rows/1", {"evals/b.case.yaml": "tape: x.tape.yaml\nsteps: ["}),
    "its column": ("x", {"evals/b.case.yaml": "tape: '{{ id }}.tape.yaml'\nsteps: ["}),
    "its whole column": ("x", {"evals/b.case.yaml": "tape: '{{file}}'\nsteps: ["}),
    "a case set aside": ("x", {"evals/x.case.yaml.off": case()}),
    "a case backed up": ("x", {"evals/x.case.yaml.bak": case()}),
    "a misnamed case": ("x", {"evals/x.yaml": case()}),
    "a misspelt tape": ("x", {"evals/x.case.yaml": case(tape="y.tape.yaml")}),
    "a marked test": ("tapes/test_a/test_b", {"evals/test_a.py": "@pytest.mark.tape"}),
    "a fixture": ("tapes/x", {"evals/test_a.py": "def test_b(tape): ..."}),
    "play": ("x", {"tests/test_a.py": 'play(EVALS / "x.tape.yaml")'}),
    "an f-string": ("x", {"tests/test_a.py": 'play(f"evals/{name}.tape.yaml")'}),
    "a sum": ("x", {"tests/test_a.py": 'play(name + ".tape.yaml")'}),
    "a suffix": ("x", {"tests/test_a.py": 'play(path.with_suffix(".tape.yaml"))'}),
    "a glob": ("x", {"tests/test_a.py": 'EVALS.glob("*.yaml")\nplay(tape)'}),
    "a workflow": ("x", {".github/workflows/ci.yml": "run: agenarc tape run evals/$N.tape.yaml"}),
    "a flow": ("x", {"evals/x.agrc/flow.json": "{}"}),
    "a recording": ("x", {"evals/x.tape.yaml.journal": ""}),
}  # fmt: skip


@pytest.mark.parametrize(("tape", "files"), USERS.values(), ids=USERS)
def test_a_tape_that_something_may_use_is_not_unused(tmp_path, tape, files):
    path = f"evals/{tape}.tape.yaml"
    beside = {"evals/a.case.yaml": case(), "evals/c.case.yaml": case(tape=f"{tape}-c.tape.yaml")}
    lay_out(tmp_path, {".git/HEAD": "", path: SCRIPT, **beside})
    assert TapeUses([tmp_path / "evals"]).unused == [tmp_path / path]
    lay_out(tmp_path, files)
    assert TapeUses([tmp_path / "evals"]).unused == []


def test_a_suite_beside_one_without_git_and_a_link_count_too(tmp_path, monkeypatch):
    tapes = {f"evals/{name}.tape.yaml": SCRIPT for name in "xyz"}
    beside = {"more/b.case.yaml": case(tape="../evals/x.tape.yaml"), "more/c.case.yaml": case()}
    lay_out(tmp_path, {"evals/a.case.yaml": case(), **tapes, **beside})
    (tmp_path / "more/c.tape.yaml").symlink_to("../evals/y.tape.yaml")
    monkeypatch.chdir(tmp_path / "evals")
    assert TapeUses([Path()]).unused == [tmp_path / "evals/z.tape.yaml"]


def test_prune_removes_tapes_with_their_shared_values_and_can_be_undone(tmp_path, home):
    talk = {"README.md": "Tapes are *.tape.yaml", ".gitattributes": "*.tape.yaml -diff"}
    talk["printed.txt"] = "Note: ... old.tape.yaml\n2 passed. Score 100%. 2 calls, 9 tokens.\n"
    cases = {"evals/a.case.yaml": case(), "evals/b.case.yaml": case(rows=ROWS)}
    lay_out(tmp_path, {".git/HEAD": "", "evals/broken.case.yaml": "[", **cases, **talk})
    for name, word in {"a": "kind", "b.rows/x": "kind", "b.rows/y": "kind", "old": "rude"}.items():
        write(tmp_path / f"evals/{name}.tape.yaml", rules=f"Be {word}. " * 900)

    def files():
        return {p: p.read_bytes() for p in (tmp_path / "evals").rglob("*") if p.is_file()}

    before = files()
    assert (
        "Would remove 2 tapes and 1 shared" in tape_command(tmp_path, "prune", "--dry-run").stdout
    )
    assert tape_command(tmp_path, "prune", HOME=tmp_path / "README.md").returncode == 2
    assert files() == before
    tape_command(tmp_path, "prune", "evals").check_returncode()
    gone = sorted(re.sub(r"-\w+", "", path.name) for path in before.keys() - files().keys())
    assert gone == ["old.tape.yaml", "system.yaml", "y.tape.yaml"]
    tape_command(tmp_path, "check", "evals").check_returncode()
    tape_command(tmp_path, "prune", "--undo").check_returncode()
    assert files() == before
    assert tape_command(tmp_path, "prune", "--undo").returncode == 2
