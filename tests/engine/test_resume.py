import asyncio
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from agenarc.engine.checkpoints import KEPT_FINISHED_RUNS, CheckpointStore
from agenarc.engine.events import CheckpointSaved
from agenarc.errors import Halt
from agenarc.operators import MemoryStore
from agenarc.runtime import Runtime, open_flow, open_tape
from tests.engine.drawing import START, count, flow, llm, log, node, repeat, script, write_bundle

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
HERE = Path(__file__).parent

CHARGE = "with open(context.get('_bundle_path') / 'charges', 'a') as f: f.write('charged\\n')"


def write_shop(folder):
    """Charges once, asks a model twice in a loop and once in a child, and stores the results."""
    nodes = [
        START,
        script("charge", CHARGE, script_trust_level="developer", idempotent=False),
        repeat("route", "lap", 2),
        count("lap", checkpoint=True),
        llm("ask", defaults={"messages": "{{payload}}, lap {{lap}}"}),
        node("child", "SubGraph", bundle="child.agrc"),
        node(
            "keep",
            "Memory_I/O",
            mode="write",
            transactional=True,
            defaults={"key": "k", "value": None},
        ),
        node("notify", "Asset_Writer", path="agrc://assets/receipt.txt"),
    ]
    edges = (
        "start > charge, charge > route, route.again > lap.input, lap > ask, ask > route,"
        "route.done > child.raw, ask.response > child.payload, child.response > keep.value,"
        "keep.value > notify.content"
    )
    write_bundle(folder / "sub/child.agrc", [START, llm("m")], "start.payload > m.messages")
    return write_bundle(folder, nodes, edges, manifest={"permissions": {"assets": "rw-"}})


# Each save of an unbroken run, in order. The last marks the run as finished.
SAVES = [
    *[("charge", "before"), ("charge", "after")],
    *[("lap", "after"), ("ask", "before"), ("ask", "after")] * 2,
    *[("m", "before"), ("m", "after")],
    *[("keep", "before"), ("keep", "after"), ("notify", "before"), ("notify", "after")],
    None,
]


@posix_only
@pytest.mark.server
def test_r18_a_kill_on_either_side_of_each_save_then_resume_equals_an_unbroken_run(
    tmp_path, provider, run, cli, monkeypatch
):
    unbroken = run(write_shop(tmp_path / "whole.agrc"), {"payload": "run N"})
    assert [(e.node, e.when) for e in run.events if isinstance(e, CheckpointSaved)] == SAVES[:-1]
    moments = [(save, saved) for save in SAVES for saved in (False, True)]
    write_bundle(tmp_path / "warm/flow.agrc", *TWO_CALLS)
    for number in range(len(moments)):
        write_shop(tmp_path / str(number) / "flow.agrc")
    command = [sys.executable, HERE / "killer.py", tmp_path, str(len(moments))]
    subprocess.run(command, check=True, timeout=240)

    for number, (save, saved) in enumerate(moments):
        home = tmp_path / str(number)
        monkeypatch.setenv("HOME", str(home))
        (listed,) = json.loads(cli("runs", "--json").out)
        assert listed["status"] == ("success" if (save, saved) == (None, True) else "interrupted")
        done = cli("resume", listed["run_id"], "--json")
        in_doubt = (save, saved) in ((("charge", "before"), True), (("charge", "after"), False))
        if in_doubt:
            assert (done.code, "--rerun-in-flight" in done.err) == (2, True)
            done = cli("resume", listed["run_id"], "--json", "--rerun-in-flight")

        outputs = json.dumps(json.loads(done.out)["outputs"]).replace(f"run {number}", "run N")
        assert (done.code, outputs) == (0, json.dumps(unbroken.outputs))
        # Only an effect whose result was never saved can happen twice.
        unsaved = save[0] if save and save[1] == "after" and not saved else None
        charges = (home / "flow.agrc/charges").read_text().count("charged")
        assert charges == 1 + (unsaved == "charge")
        calls = sum(f"run {number}," in str(body) for body in provider.requests)
        assert calls == 3 + (unsaved in ("ask", "m"))
        receipt = f"re: re: run {number}, lap 2"
        assert (home / "flow.agrc/assets/receipt.txt").read_text() == receipt
        with closing(MemoryStore(home / ".agenarc/storage")) as memory:
            assert memory.items(str(home / "flow.agrc")) == {"k": receipt}


def stop_after(path, node_id, inputs=None, tape=None):
    """Starts a run, stops it once `node_id` is saved, and returns its id."""

    def stop(event):
        if isinstance(event, CheckpointSaved) and (event.node, event.when) == (node_id, "after"):
            raise Halt("stopped")

    async def go(plan, link):
        async with Runtime() as runtime:
            await runtime.run(plan, inputs, tape=link, listener=stop)

    with pytest.raises(Halt), open_flow(path) as plan, open_tape(tape) as link:
        asyncio.run(go(plan, link))
    with closing(CheckpointStore(Path.home() / ".agenarc/checkpoints")) as store:
        return store.runs()[0].id


TWO_CALLS = (
    [START, llm("a"), llm("b"), log("end")],
    "start.payload > a.messages, a.response > b.messages, b.response > end.message",
)


@pytest.mark.parametrize("given", ["none", "same", "rest"])
def test_a_run_on_tape_resumes_at_its_place(bundle, tape, cli, given):
    whole = tape({"say": "one"}, {"say": "two"})
    run_id = stop_after(bundle(*TWO_CALLS), "a", {"payload": "x"}, whole)
    option = {"none": [], "same": ["--tape", whole], "rest": ["--tape", tape({"say": "two"})]}
    done = cli("resume", run_id[:8], *option[given])
    assert (done.code, done.out) == (0, "two\n")


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.server
def test_a_signal_stops_cleanly_and_a_live_run_cannot_be_resumed(bundle, provider, cli, stop):
    asked, release = threading.Event(), threading.Event()

    def answer(body):
        if body["messages"][0]["content"] == "first":
            asked.set()
            release.wait(120)
            return "second"
        return "first"

    provider.answer = answer
    command = [sys.executable, "-m", "agenarc", "run", bundle(*TWO_CALLS), "-i", '{"payload": "x"}']
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert asked.wait(60)
            (listed,) = json.loads(cli("runs", "--json").out)
            assert listed["status"] == "running"
            assert "still running" in cli("resume", listed["run_id"]).err
            process.send_signal(stop)
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
            release.set()
    assert said.strip() == f"Stopped. To go on: agenarc resume {listed['run_id']}"
    assert process.returncode == 130
    assert cli("resume", listed["run_id"]).out == "second\n"
    assert len(provider.requests) == 3


def test_random_values_and_their_types_survive(bundle, cli):
    draw = "import random\nn = {1: (random.random(), b'x')}\ncontext.set('n', n)\nresult = repr(n)"
    nodes = [
        script("draw", draw, checkpoint=True),
        script("same", "input == repr(context.get('n'))"),
    ]
    run_id = stop_after(bundle(nodes, "draw.result > same.input"), "draw")
    assert json.loads(cli("resume", run_id).out)["same"]["result"] is True


def test_a_secret_stays_out_of_checkpoints_and_comes_back_on_resume(bundle, cli, home, monkeypatch):
    monkeypatch.setenv("SHOP_DSN", "postgres://user:hunter2@db")
    first = log("first", defaults={"message": "use {{env.SHOP_DSN}}"}, checkpoint=True)
    manifest = {"permissions": {"allowed_env": ["SHOP_DSN"]}}
    path = bundle(
        [first, script("size", "len(input)")], "first.message > size.input", manifest=manifest
    )
    run_id = stop_after(path, "first")
    assert b"hunter2" not in (home / ".agenarc/checkpoints/runs.sqlite3").read_bytes()
    with monkeypatch.context() as patch:
        patch.delenv("SHOP_DSN")
        assert "SHOP_DSN, which is not set" in cli("resume", run_id).err
    assert json.loads(cli("resume", run_id, "--json").out)["outputs"]["size"]["result"] == 30


def test_a_pasted_key_is_sealed_and_the_run_resumes_with_it(bundle, cli, home):
    key = "sk-" + "A1" * 20
    run_id = stop_after(bundle([START, log("l", checkpoint=True)]), "l", {"payload": f"key {key}"})
    assert key.encode() not in (home / ".agenarc/checkpoints/runs.sqlite3").read_bytes()
    assert key in cli("resume", run_id, "--json").out
    (home / ".agenarc/checkpoints/store.key").unlink()
    done = cli("resume", run_id)
    assert (done.code, "is not the key of the store" in done.err) == (2, True)


def test_a_changed_flow_or_an_unknown_run_is_refused(bundle, cli):
    run_id = stop_after(bundle([log("a", checkpoint=True)], name="x"), "a")
    bundle([log("b")], name="x")
    changed, unknown = cli("resume", run_id), cli("resume", "nope")
    assert (changed.code, "has changed" in changed.err) == (2, True)
    assert (unknown.code, "agenarc runs" in unknown.err) == (2, True)


def test_a_run_that_lacked_a_provider_goes_on_once_it_has_one(bundle, cli, start_provider):
    assert cli("run", bundle(*TWO_CALLS), "-i", '{"payload": "x"}').code == 2
    start_provider("main")
    (listed,) = json.loads(cli("runs", "--json").out)
    assert cli("resume", listed["run_id"]).out == "re: re: x\n"


def test_resuming_a_failed_run_gives_the_same_verdict(bundle, cli):
    first = cli("run", bundle([script("boom", "1 / 0")]), "--json")
    again = cli("resume", json.loads(first.out)["run_id"], "--json")
    assert (again.code, again.out) == (1, first.out)


def test_old_finished_runs_are_pruned_and_unfinished_ones_kept(bundle, home):
    path = bundle([log("a", checkpoint=True)])
    unfinished = stop_after(path, "a")

    async def many(plan):
        async with Runtime() as runtime:
            ids = [(await runtime.run(plan)).run_id for _ in range(KEPT_FINISHED_RUNS + 3)]
            return ids, [stored.id for stored in runtime.checkpoints.runs()]

    with open_flow(path) as plan:
        ids, kept = asyncio.run(many(plan))
    assert kept == [*reversed(ids[3:]), unfinished]
    folder = home / ".agenarc/checkpoints"
    with closing(sqlite3.connect(folder / "runs.sqlite3")) as database:
        assert {run for (run,) in database.execute("SELECT run FROM checkpoints")} == set(kept)
    assert {file.name for file in folder.iterdir()} == {"runs.sqlite3", f"{unfinished}.lock"}


def test_a_large_value_is_stored_once_however_far_it_travels(bundle, run, home):
    nodes = [log(f"n{i}", checkpoint=True) for i in range(40)]
    edges = "start.payload > n0.message," + ",".join(f"n{i}.message > n{i + 1}" for i in range(39))
    run(bundle([START, *nodes], edges), {"payload": "word " * 100_000})
    assert (home / ".agenarc/checkpoints/runs.sqlite3").stat().st_size < 600_000


def test_stores_of_format_1_still_open(tmp_path, home, cli):
    """The dumps were written by the first release. They must never be regenerated."""
    path = shutil.copytree(HERE / "format_1/flow.agrc", tmp_path / "flow.agrc")
    for dump, file in (("runs", "checkpoints/runs.sqlite3"), ("memory", "storage/memory.sqlite3")):
        (home / ".agenarc" / file).parent.mkdir(parents=True)
        sql = (HERE / f"format_1/{dump}.sql").read_text().replace("BUNDLE", path.as_posix())
        with closing(sqlite3.connect(home / ".agenarc" / file)) as database:
            database.executescript(sql)
    (listed,) = json.loads(cli("runs", "--json").out)
    done = cli("resume", listed["run_id"])
    assert (done.code, done.out) == (0, "((1, b'x'), 'stored', 'from the model', 120)\n")


def test_a_run_that_rewrote_its_own_flow_resumes_with_the_old_one(bundle, cli):
    new = {"content": json.dumps(flow([log("new")]))}
    write = node("write", "Asset_Writer", path="agrc://flow.json", operation="update", defaults=new)
    nodes, manifest = [write, log("end", defaults={"message": "old"})], {"autonomy_level": 2}
    path = bundle(nodes, "write > end", manifest=manifest)
    assert cli("resume", stop_after(path, "write")).out == "old\n"
    assert (path / "flow.json").read_text() == new["content"]


def test_words_with_a_keys_prefix_are_neither_hidden_nor_lost(bundle, cli):
    text = "try pplx-7b-online-model-comparison or sk-learn-compatible-estimators-v2"
    path = bundle([START | {"checkpoint": True}, log("end")], "start.payload > end.message")
    assert cli("resume", stop_after(path, "start", {"payload": text})).out == text + "\n"
