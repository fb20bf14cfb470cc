"""Memory_I/O, the asset nodes and their permissions."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenarc._base.values import Codec
from agenarc.operators import MemoryStore
from agenarc.runtime import check_flow
from tests.engine.drawing import START, count, flow, log, node, repeat, script


def memory(node_id, mode, key="k", value=None, **config):
    return node(node_id, "Memory_I/O", mode=mode, defaults={"key": key, "value": value}, **config)


def stored(home, path):
    with closing(MemoryStore(home / ".agenarc/storage")) as store:
        return store.items(str(path.resolve()))


def test_f15_memory_lasts_between_runs_and_belongs_to_one_bundle(bundle, run):
    nodes = [memory("load", "read"), script("add", "(input or 0) + 1"), memory("save", "write")]
    edges = "load.value > add.input, add.result > save.value"
    one, other = bundle(nodes, edges), bundle(nodes, edges)
    assert [run(path).outputs["save"]["value"] for path in (one, one, other, one)] == [1, 2, 1, 3]


def test_delete_and_the_mode_from_the_context(bundle, run, home):
    path = bundle([memory("m", None, key="'; DROP TABLE memory; --", value=1)])
    run(path, {"_memory_mode": "write"})
    assert stored(home, path) == {"'; DROP TABLE memory; --": 1}
    run(path, {"_memory_mode": "delete"})
    assert stored(home, path) == {}


@pytest.mark.parametrize(("divisor", "kept"), [(1, {"a": 1, "b": 2, "c": 3}), (0, {"c": 3})])
def test_a_transaction_is_whole_or_absent(bundle, run, home, divisor, kept):
    nodes = [
        memory("a", "write", "a", 1, transactional=True),
        memory("b", "write", "b", 2, transactional=True),
        memory("c0", "write", "c", 0, transactional=True),
        memory("c", "write", "c", 3),
        memory("see", "read", "a"),
        script("end", f"1 / {divisor}"),
    ]
    result = run(path := bundle(nodes))
    assert result.outputs["see"] == {"value": 1, "success": True}
    assert stored(home, path) == kept
    assert result.context.get("a") == kept.get("a")


@pytest.mark.parametrize(("divisor", "kept"), [(1, {"k": 1}), (0, {})])
def test_a_childs_transaction_ends_with_the_whole_run(bundle, run, home, divisor, kept):
    child = bundle([memory("m", "write", value=1, transactional=True)], name="p/sub/c.agrc")
    run(bundle([node("c", "SubGraph", bundle="c.agrc"), script("end", f"1 / {divisor}")], name="p"))
    assert stored(home, child) == kept


def test_runs_at_once_keep_each_others_keys(bundle, home):
    save = memory("save", "write", key="{{payload}}-{{lap}}", value=1)
    nodes = [START, repeat("route", "lap", 25), count("lap"), save]
    path = bundle(nodes, "start > route, route.again > lap.input, lap > save, save > route")
    command = [sys.executable, "-m", "agenarc", "run", path, "--input"]
    runs = [subprocess.Popen([*command, json.dumps({"payload": name})]) for name in "abc"]
    assert [process.wait(120) for process in runs] == [0, 0, 0]
    assert stored(home, path).keys() == {f"{n}-{lap}" for n in "abc" for lap in range(1, 26)}


@pytest.mark.parametrize("file", ["storage/memory.sqlite3", "checkpoints/runs.sqlite3"])
def test_a_store_of_a_later_format_or_damaged_is_refused_and_left_alone(bundle, cli, home, file):
    path, store = bundle([memory("m", "write", value=1)]), home / ".agenarc" / file
    cli("run", path)
    assert store.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        database.execute("PRAGMA user_version = 99")
    for content, cause in ((store.read_bytes(), "has format 99"), (b"rubbish" * 99, "damaged")):
        store.write_bytes(content)
        done = cli("run", path)
        assert (done.code, store.read_bytes()) == (2, content)
        assert cause in done.err


hashable = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text(st.characters())
    | st.binary()
    | st.sampled_from(["$", 10**2000, Decimal("1.10"), datetime(2020, 1, 2, 3)])
    | st.dates()
    | st.timedeltas()
)


@given(
    st.recursive(
        hashable | st.frozensets(hashable),
        lambda part: st.lists(part) | st.tuples(part, part) | st.dictionaries(hashable, part),
        max_leaves=8,
    )
)
def test_a_stored_value_comes_back_as_it_was(value):
    back = Codec().decode(json.loads(json.dumps(Codec().encode(value))))
    assert (back, type(back)) == (value, type(value))


def reader(**config):
    return node("file", "Asset_Reader", defaults={"path": "{{path}}"}, **config)


def writer(operation="update", **config):
    return node("file", "Asset_Writer", path="agrc://{{name}}", operation=operation, **config)


FILES = {f"{d}/a.txt": "old" for d in ("prompts", "prompts/custom", "scripts", "assets", "other")}


@pytest.mark.parametrize(
    ("permissions", "readable", "writable"),
    [
        ({}, "prompts prompts/custom scripts assets", ""),
        ({"allow_prompt_read": False, "allow_script_write": True}, "scripts assets", "scripts"),
        ({"prompts": "r--", "prompts/custom/": "rwx"}, "prompts prompts/custom", "prompts/custom"),
        ({"prompts": "rw-", "prompts/custom": "---", "other": "-w-"}, "prompts", "prompts other"),
        ({"assets": "rw-", "allow_arc_access": False}, "", ""),
    ],
)
def test_f16_f17_permissions_are_enforced(bundle, run, permissions, readable, writable):
    options = {"manifest": {"permissions": permissions}, "files": FILES}
    reading = bundle([reader()], **options)
    read = [f for f in FILES if run(reading, {"path": f"agrc://{f}"}).status == "success"]
    assert read == [f"{folder}/a.txt" for folder in readable.split()]
    writing = bundle([writer(defaults={"content": "new"})], **options)
    for name in FILES:
        run(writing, {"name": name})
    written = [name for name in FILES if (writing / name).read_text() == "new"]
    assert written == [f"{folder}/a.txt" for folder in writable.split()]


@pytest.mark.parametrize(
    "name", ["../outside.txt", "assets/link.txt", "assets/dir/outside.txt", "{}"]
)
def test_nothing_outside_the_bundle_is_read_or_written(bundle, run, cli, tmp_path, name):
    (outside := tmp_path / "outside.txt").write_text("private")
    name = name.format(outside)
    options = {"manifest": {"permissions": {".": "rw-"}}, "files": FILES}
    fixed = log("l", defaults={"message": f"agrc://{name}"})
    paths = [bundle([n], **options) for n in (reader(), writer(defaults={"content": "x"}), fixed)]
    for path in paths:
        (path / "assets/link.txt").symlink_to(outside)
        (path / "assets/dir").symlink_to(tmp_path)
    assert "leaves the bundle" in run(paths[0], {"path": f"agrc://{name}"}).error
    assert "leaves the bundle" in run(paths[1], {"name": name}).error
    done = cli("run", paths[2])
    assert (done.code, "leaves the bundle" in done.err) == (2, True)
    assert outside.read_text() == "private"


WRITABLE = {"manifest": {"permissions": {"assets": "rw-"}}, "files": {"assets/a.txt": "old"}}


@pytest.mark.parametrize(
    ("config", "content", "cause"),
    [
        ({"operation": "create"}, "new", "exists"),
        ({}, None, "no content"),
        ({"encoding": "ascii"}, "é", "as text"),
        ({}, "x" * (10 * 2**20 + 1), "limit of 10 MB"),
    ],
    ids=["create", "null", "encoding", "size"],
)
def test_a_failed_write_leaves_the_file_whole(bundle, run, config, content, cause):
    path = bundle([START, writer(**config)], "start.message > file.content", **WRITABLE)
    assert cause in run(path, {"name": "assets/a.txt", "payload": content}).error
    assert [(f.name, f.read_text()) for f in (path / "assets").iterdir()] == [("a.txt", "old")]


def test_create_read_and_delete(bundle, run):
    address = "agrc://assets/new/b.txt"
    nodes = [
        node("make", "Asset_Writer", path=address, defaults={"content": "{{text}}"}),
        node("read", "Asset_Reader", path=address),
        node("drop", "Asset_Writer", path=address, operation="delete"),
        node("gone", "Asset_Reader", path=address, required=False),
    ]
    result = run(bundle(nodes, **WRITABLE), {"text": "a\r\n{{b}}"})
    assert result.outputs["read"]["content"] == "a\r\n{{b}}"
    assert result.outputs["read"]["metadata"]["size"] == 8
    assert (result.status, result.outputs["gone"]["success"]) == ("success", False)


def test_a_rewritten_script_is_used_at_once(bundle, run):
    nodes = [
        script("before", "agrc://scripts/s.py"),
        writer(defaults={"content": "2"}),
        node("reload", "Runtime_Reload"),
        script("after", "agrc://scripts/s.py"),
    ]
    manifest = {"permissions": {"allow_script_write": True}}
    result = run(
        bundle(nodes, manifest=manifest, files={"scripts/s.py": "1"}), {"name": "scripts/s.py"}
    )
    assert [result.outputs[name]["result"] for name in ("before", "after")] == [1, 2]
    assert result.outputs["reload"]["reloaded_scripts"] == ["plugins", "scripts/s.py"]


@pytest.mark.parametrize(
    ("level", "name", "content", "cause"),
    [
        (1, "flow.json", flow([START]), "level_2"),
        (1, "assets/../flow.json", flow([START]), "level_2"),
        (2, "flow.json", flow([START]), None),
        (2, "flow.json", flow([log("other")]), "immutable"),
        (2, "flow.json", flow([START | {"label": "changed"}]), "immutable"),
        (2, "flow.json", "{broken", "not valid JSON"),
        (2, "manifest.json", {}, "level_3"),
        (3, "manifest.json", {"name": "new"}, None),
        (3, "sub/c.agrc/flow.json", flow([START]), "another bundle"),
    ],
)
def test_a_flow_changes_itself_only_as_far_as_its_autonomy(
    bundle, run, level, name, content, cause
):
    manifest = {
        "permissions": {".": "rw-", "autonomy_level": f"level_{level}"},
        "immutable_anchors": [{"node_id": "start", "reason": "the way in"}],
    }
    files = {"sub/c.agrc/flow.json": "{}", "assets/a.txt": ""}
    path = bundle([START, writer()], "start.payload > file.content", manifest=manifest, files=files)
    before = (path / name).read_text()
    result = run(path, {"name": name, "payload": content if content else "{}"})
    if cause:
        assert cause in result.error
        assert (path / name).read_text() == before
    else:
        assert json.loads((path / name).read_text()) == content


def test_a_zipped_bundle_refuses_writes_that_would_be_lost(bundle, tmp_path):
    write = node("w", "Asset_Writer", path="agrc://assets/a.txt", defaults={"content": "x"})
    archive = shutil.make_archive(tmp_path / "packed", "zip", bundle([write], **WRITABLE))
    (problem,) = check_flow(archive)
    assert "read-only" in problem.message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("flow.json", flow([START], "start > nowhere"), "'nowhere' is not a node"),
        ("flow.json", flow([node("a", "Trigegr")]), "unknown type"),
        ("manifest.json", {"entry": "missing.json"}, "no missing.json"),
    ],
)
def test_a_flow_cannot_rewrite_its_bundle_into_one_that_cannot_run(
    bundle, run, name, content, cause
):
    manifest = {"permissions": {"autonomy_level": "level_3"}}
    path = bundle([START, writer()], "start.payload > file.content", manifest=manifest)
    assert cause in run(path, {"name": name, "payload": content}).error
    assert check_flow(path) == []


def test_runtime_reload_minds_only_the_scripts_that_the_flow_uses(bundle, run):
    files, manifest = {"scripts/unused.py": "("}, {"permissions": {"assets": "rw-"}}
    path = bundle([node("r", "Runtime_Reload")], files=files, manifest=manifest)
    assert run(path).outputs["r"]["reloaded_scripts"] == ["plugins", "scripts/unused.py"]
