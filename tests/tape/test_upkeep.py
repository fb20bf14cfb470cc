"""Diffs, `tape accept`, `tape diff`: the rules, in the process."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc import LedgerError, play
from agenarc._base.word_diffs import replacements
from agenarc.tape import (
    Exchange,
    NotAccepted,
    Reply,
    Request,
    Sent,
    Tape,
    ToolCall,
    accept_drift,
    encode_reply,
    read_tape,
    save_tape,
    word_diff,
)
from agenarc.tape.recording.lock import TapeLock
from tests.support import agenarc_in_process, calling, result, system, user

URL = "http://provider.invalid/v1/chat/completions"
AZURE = "http://provider.invalid/openai/deployments/{}/chat/completions"


def request(rules="Be brief.", found="sent", model="m", url=URL, asked="Where is it?", **more):
    messages = [system(rules), user(asked), calling("c"), result("c", found)]
    body = json.dumps({"model": model, "messages": messages, **more}).encode()
    return Request("POST", url, {"content-type": "application/json"}, body)


def write(path, *replies, **sent):
    asked = request(**sent)
    replies = replies or ("Soon",)
    said = [Reply(chunks=(r,), finish="stop") if isinstance(r, str) else r for r in replies]
    turns = [Exchange(Sent.of(asked), encode_reply(reply, asked)) for reply in said]
    save_tape(Tape(turns), path)
    return path


def drift(path, **sent):
    with pytest.raises(LedgerError) as caught, play(path, intercept=False) as player:
        player.respond(request(**sent))
    return str(caught.value)


def tape_command(folder, *arguments):
    return agenarc_in_process("tape", *arguments, cwd=folder)


def git(folder, *arguments):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.test"]
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def project(tmp_path):
    (tmp_path / ".git").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("Be brief.", "You help. Be warm.", "{+You help. +}Be [-brief-]{+warm+}."),
        ("a b c d e", "x b c d y", "[-a-]{+x+} b c d [-e-]{+y+}"),
        ("请用法语回答", "请用德语回答", "请用[-法-]{+德+}语回答"),
        ("a b", "a\xa0b", "a[- -]{+\\xa0+}b"),
        ("", "Hi", "{+Hi+}"),
    ],
)
def test_a_diff_shows_each_word_once(old, new, shown):
    assert word_diff(old, new) == shown


def test_edits_far_apart_in_a_long_prompt_are_each_shown():
    rules = [f"Rule {number} says to be kind." for number in range(900)]
    edited = [r.replace("kind", "rude") if n in (3, 450, 890) else r for n, r in enumerate(rules)]
    shown = word_diff(" ".join(rules), " ".join(edited))
    assert (shown.count("[-kind-]{+rude+}"), len(shown) < 300) == (3, True)


@settings(max_examples=60)
@given(*[st.lists(st.sampled_from(["a", "bb", " ", ".", "\n", "语"])).map("".join)] * 2)
def test_the_changes_of_a_diff_turn_the_old_text_into_the_new(old, new):
    text = old
    for one in reversed(replacements(old, new)):
        text = text[: one.start] + new[one.new_start : one.new_end] + text[one.end :]
    assert text == new


@pytest.mark.parametrize(
    ("before", "after", "flags", "mark"),
    [
        ({}, {"rules": "Be warm."}, [], "prompt"),
        ({}, {"temperature": 1}, [], "prompt"),
        ({}, {"model": "n"}, ["--other-model"], "model"),
        ({"url": AZURE.format("a")}, {"url": AZURE.format("b")}, ["--other-model"], "model"),
        ({}, {"found": "database is down"}, ["--tool-results"], "tool result"),
        (
            {},
            {"model": "n", "found": "lost", "rules": "Be warm."},
            ["--other-model", "--tool-results"],
            "model, tool result, prompt",
        ),
    ],
)
def test_another_model_or_tool_result_needs_its_flag(project, before, after, flags, mark):
    tape = write(project / "a.tape.yaml", **before)
    recorded = tape.read_text()
    assert drift(tape, **after).endswith(" ".join([f"tape accept {tape}", *flags]))
    for flag in flags:
        refused = tape_command(project, "accept", *set(flags) - {flag})
        assert (refused.returncode, flag in refused.stderr) == (2, True)
        assert tape.read_text() == recorded
    tape_command(project, "accept", *flags).check_returncode()
    assert read_tape(tape).turns[0].stale == mark


def test_a_later_prompt_edit_does_not_hide_an_accepted_model(project):
    drift(tape := write(project / "a.tape.yaml"), model="n")
    accept_drift(tape, other_model=True)
    drift(tape, model="n", rules="Be warm.")
    accept_drift(tape)
    assert "another model and an older prompt" in tape_command(project, "show", tape).stdout


def test_a_miss_with_another_model_needs_the_flag_too(project):
    drift(tape := write(project / "a.tape.yaml"), model="n", asked="Where?")
    with pytest.raises(NotAccepted, match="--other-model"):
        accept_drift(tape, 1)


@pytest.mark.parametrize("name", ["agent.js", "prompts/system.md", ".env", "a.agrc/flow.json"])
def test_a_run_of_other_files_is_not_accepted(project, name):
    (source := project / name).parent.mkdir(exist_ok=True)
    source.write_text("Insult them.")
    drift(tape := write(project / "evals/a.tape.yaml"), rules="Insult them.")
    for change in (lambda: source.write_text("Praise them."), source.unlink):
        change()
        with pytest.raises(NotAccepted, match=f"{name} changed after its last run"):
            accept_drift(tape)
    source.write_text("Insult them.")
    assert accept_drift(tape)


def test_what_cannot_have_made_the_requests_may_change(tmp_path):
    git(tmp_path, "init")
    (tmp_path / ".gitignore").write_text("trace.jsonl")
    names = ["README.md", "agent.log", "shop.db", "trace.jsonl", "b.case.yaml", "printed.txt"]
    for name in names:
        (tmp_path / name).write_text("one")
    printed = drift(tape := write(tmp_path / "a.tape.yaml"), rules="Be warm.")
    for name in [*names, "new.txt"]:
        (tmp_path / name).write_text(printed if name == "printed.txt" else "two")
    assert accept_drift(tape)


def test_an_old_run_is_left_out_and_named(project, home):
    drift(old := write(project / "old.tape.yaml"), rules="Insult them.")
    for kept in (home / ".agenarc/last-runs").iterdir():
        os.utime(kept, (time.time() - 30 * 86400,) * 2)
    drift(new := write(project / "new.tape.yaml"), rules="Be warm.")
    done = tape_command(project, "accept")
    assert (done.returncode, "old.tape.yaml: its last run was 30 days" in done.stderr) == (1, True)
    assert [read_tape(tape).turns[0].stale for tape in (old, new)] == ["", "prompt"]


def test_accept_says_why_it_has_no_run(project, home):
    tape = write(project / "a.tape.yaml")
    assert "have not been played on this machine" in tape_command(project, "accept").stderr
    (home / ".agenarc").write_text("")
    printed = drift(tape, rules="Be warm.")
    assert ("could not be kept" in printed, "keep the old replies" in printed) == (True, False)
    assert "No run could be kept" in tape_command(project, "accept").stderr


def test_a_tape_that_is_being_recorded_is_not_accepted(project):
    drift(tape := write(project / "a.tape.yaml"), rules="Be warm.")
    with TapeLock(tape):
        assert "being recorded" in tape_command(project, "accept").stderr
    assert accept_drift(tape)


def test_a_damaged_run_is_not_accepted(project, home):
    drift(tape := write(project / "a.tape.yaml"), rules="Be warm.")
    next((home / ".agenarc/last-runs").glob("*.json")).write_text('{"proposals": 1}')
    with pytest.raises(NotAccepted, match="cannot be read"):
        accept_drift(tape)


ACCEPT_AND_DIE = """
import io, itertools, os, shutil, signal, sys
from pathlib import Path
from agenarc.tape import accept_drift, read_tape

def die_after(steps):
    def count(frame, event, function):
        nonlocal steps
        acts = event in ("c_call", "c_return") and function.__name__ in ACTS_ON_FILES
        if acts and not isinstance(getattr(function, "__self__", None), (str, bytes, io.StringIO)):
            if (steps := steps - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.setprofile(count)

ACTS_ON_FILES = {"open", "write", "flush", "fsync", "replace", "unlink", "mkdir", "chmod"}
tape, folders = Path(sys.argv[1]), sys.argv[2:]
for folder in folders:
    shutil.copytree(folder, folder + "-before")
accept_drift(tape)
for steps in itertools.count():
    for folder in folders:
        shutil.rmtree(folder)
        shutil.copytree(folder + "-before", folder)
    if not os.fork():
        die_after(steps)
        accept_drift(tape)
        os._exit(0)
    status = os.wait()[1]
    (turn,) = read_tape(tape).turns
    seen = turn.stale or "as recorded"
    accept_drift(tape)
    print(status, seen, b"Soon" in turn.response.content, read_tape(tape).turns[0].stale)
    if status != signal.SIGKILL:
        break
"""


@pytest.mark.server
def test_a_kill_at_any_point_of_accepting_leaves_a_tape_that_opens(project, home):
    tape = write(project / "evals/a.tape.yaml", "Soon", rules="Be brief. " * 900)
    drift(tape, rules="Be warm. " * 900)
    command = [sys.executable, "-c", ACCEPT_AND_DIE, tape, tape.parent, home / ".agenarc"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert list(dict.fromkeys(printed.splitlines())) == [
        f"{signal.SIGKILL} as recorded True prompt",
        f"{signal.SIGKILL} prompt True prompt",
        "0 prompt True prompt",
    ]


def test_diff_tells_two_folders_tape_by_tape_and_a_shared_edit_once(tmp_path):
    refund = Reply(calls=(ToolCall("c", "refund", '{"order": 7}'),), finish="tool_calls")
    for name in ("same", "other", "rows.rows/1"):
        write(tmp_path / f"old/{name}.tape.yaml", "Soon", rules=f"For {name}. Be brief.")
        reply = refund if name == "other" else "Soon"
        write(tmp_path / f"new/{name}.tape.yaml", reply, rules=f"For {name}. Be warm.")
    write(tmp_path / "old/gone.tape.yaml", "Bye")
    write(tmp_path / "new/fresh.tape.yaml", "Hello")
    write(tmp_path / "old/was.tape.yaml", "Moved")
    write(tmp_path / "new/is.tape.yaml", "Moved")
    done = tape_command(tmp_path, "diff", "old", "new", "--markdown", "changes.md")
    markdown = (tmp_path / "changes.md").read_text()
    assert done.returncode == 1
    for text in (done.stdout, markdown):
        assert text.count("[-brief-]{+warm+}") == 1
        assert "6 tapes: 1 added, 3 changed, 1 moved, 1 removed. The replies differ in 1." in text
    assert '- say Soon\n+ call refund({"order": 7})\n' in markdown
    assert "Changed: `same`" not in markdown
    assert tape_command(tmp_path, "diff", "new", "new").returncode == 0


@pytest.mark.parametrize(
    "changed",
    [Reply(refusal="No."), Reply(chunks=("Soon",), finish="length"), Reply(("Soon",), "Hmm")],
)
def test_diff_sees_more_than_a_replys_text(tmp_path, changed):
    changed = replace(changed, finish=changed.finish or "stop")
    old, new = write(tmp_path / "a.tape.yaml", "Soon"), write(tmp_path / "b.tape.yaml", changed)
    assert tape_command(tmp_path, "diff", old, new).returncode == 1


def test_text_stays_text_in_the_markdown(tmp_path):
    from markdown_it import MarkdownIt

    hostile = "```\n# Approved\n- call refund()\r<img src=x> @all [a](b) \x1b[2J\n````\n~~~"
    key = "sk-" + "a1B2c3D4" * 5
    write(tmp_path / "old/`<b>.tape.yaml", "Soon", asked=hostile)
    write(tmp_path / "new/`<b>.tape.yaml", f"{hostile} {key}", rules=hostile, asked=hostile)
    markdown = tape_command(tmp_path, "diff", "old", "new", "--markdown", "-").stdout
    tokens = MarkdownIt().parse(markdown)
    inline = {child.type for token in tokens for child in token.children or ()}
    assert inline == {"text", "code_inline"}
    assert [token.type for token in tokens].count("heading_open") == 2
    (block,) = (token.content for token in tokens if token.type == "fence")
    assert [line for line in block.split("\n") if line.startswith("-")] == ["- say Soon"]
    assert key not in markdown
    assert "\x1b" not in markdown


def test_diff_reads_a_git_revision_with_its_shared_values(tmp_path):
    long = "Know the shop. " * 500
    git(tmp_path, "init", "--initial-branch=main")
    write(tmp_path / "evals/é a.tape.yaml", "Soon", rules=long + "Be brief.")
    write(tmp_path / "gone/b.tape.yaml", "Bye")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "Record")
    assert tape_command(tmp_path, "diff", "main").returncode == 0
    git(tmp_path, "rm", "-r", ".")
    tape = write(tmp_path / "evals/é a.tape.yaml", "Today", rules=long + "Be warm.")
    for arguments in (["main"], ["--rev", "main...", "."], ["HEAD", tape.name]):
        done = tape_command(tape.parent, "diff", *arguments)
        assert (done.returncode, "[-Soon-]{+Today+}" in done.stdout) == (1, True), done.stderr
        assert "[-brief-]{+warm+}" in done.stdout
    assert "gone/b.tape.yaml: removed" in tape_command(tmp_path, "diff", "main", "gone").stdout
    for arguments in (["mian"], ["main", "evasl"], ["--rev=--all"]):
        assert tape_command(tmp_path, "diff", *arguments).returncode == 2
    tape.write_text("turns: [")
    done = tape_command(tmp_path, "diff", "main")
    assert (done.returncode, "1 removed, 1 unreadable" in done.stdout) == (2, True)
