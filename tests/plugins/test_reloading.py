import asyncio
import json
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from agenarc.runtime import Runtime
from agenarc.runtime.reload import LiveFlow
from tests.engine.drawing import START, flow, log, node, script
from tests.plugins.services import is_gone, refusal, until
from tests.plugins.writing import (
    external_plugin,
    python_plugin,
    returning,
    source,
    use,
    write_files,
)

HOT = {"hot_reload": True}


@pytest.fixture
def live(monkeypatch):
    """Keeps a bundle open, as `serve` and `shell` do. `run(files)` edits it, and then runs it."""
    monkeypatch.setattr("agenarc.runtime.reload.QUIET_SECONDS", 0.001)

    @contextmanager
    def keep_open(path):
        told, runtime = [], Runtime(in_memory=True)

        def run(files=None):
            write_files(path, files or {})
            loop.run(opened.refresh(runtime))
            result = loop.run(runtime.run(opened.plan))
            assert result.status == "success", result.error
            return result.outputs

        with LiveFlow(path, told.append) as opened, asyncio.Runner() as loop:
            try:
                yield SimpleNamespace(run=run, told=told)
            finally:
                loop.run(runtime.aclose())

    return keep_open


def stdio(value):
    code = f"""
        import json, os, sys
        for line in sys.stdin:
            result = {{"value": {value}, "pid": os.getpid()}}
            print(json.dumps({{"id": json.loads(line)["id"], "result": result}}))
    """
    return external_plugin(code)


def logging(value):
    return json.dumps(flow([log("op", defaults={"message": value})]))


def with_helper(code):
    return python_plugin("from helper import N\n" + returning("N")) | {
        "plugins/kit/helper.py": code
    }


# The node, the port that shows its version, and files for: the first, a broken one, the second.
EDITS = {
    "prompt": (
        log("op", defaults={"message": "agrc://prompts/p.pt"}),
        "message",
        [{"prompts/p.pt": text} for text in ("1", "{% if x %}", "2")],
    ),
    "script": (
        script("op", "agrc://scripts/s.py"),
        "result",
        [{"scripts/s.py": text} for text in ("1", "1 +", "2")],
    ),
    "flow": (START, "message", [{"flow.json": text} for text in (logging(1), "{", logging(2))]),
    "child": (
        node("op", "SubGraph", bundle="sub/c.agrc"),
        "message",
        [{"sub/c.agrc/flow.json": text} for text in (logging(1), "{}", logging(2))],
    ),
    "import": (use("op"), "value", [with_helper(code) for code in ("N = 1", "1 / 0", "N = 2")]),
    "prepare": (
        use("op"),
        "value",
        [
            python_plugin(returning(1)),
            python_plugin(returning(3) + "    def prepare(self): 1 / 0"),
            python_plugin(returning(2)),
        ],
    ),
    "stdio": (use("op"), "value", [stdio(1), stdio("("), stdio(2)]),
}


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_applies_to_the_next_run_unless_it_is_broken(bundle, live, kind):
    step, port, versions = EDITS[kind]
    with live(bundle([step], files=versions[0], manifest=HOT)) as flow:
        assert [int(flow.run(files)["op"][port]) for files in versions] == [1, 1, 2]
    assert len([line for line in flow.told if "last good version" in line]) == 1


@pytest.mark.parametrize("kind", ["prompt", "import"])
def test_without_hot_reload_edits_wait_for_a_restart(bundle, live, kind):
    step, port, versions = EDITS[kind]
    with live(bundle([step], files=versions[0])) as flow:
        assert [int(flow.run(files)["op"][port]) for files in versions] == [1, 1, 1]


def test_a_child_process_is_replaced_only_when_its_own_code_changes(bundle, live):
    with live(path := bundle([use("op")], files=stdio(1), manifest=HOT)) as flow:
        first = flow.run()["op"]["pid"]
        edited = {"flow.json": (path / "flow.json").read_text() + " ", "plugins/kit/run.log": "x"}
        assert flow.run(edited)["op"]["pid"] == first
        second = flow.run(stdio(2))["op"]["pid"]
        assert (is_gone(first), is_gone(second)) == (True, False)
        flow.run({"flow.json": logging(1)})
        assert is_gone(second)


def test_a_flows_own_writes_apply_at_once_and_cause_no_reload(bundle, live):
    address = "agrc://prompts/p.pt"
    nodes = [
        script("longer", "text + 'x'", defaults={"text": address}),
        node("save", "Asset_Writer", path=address, operation="update"),
    ]
    manifest = HOT | {"permissions": {"allow_prompt_write": True}}
    path = bundle(
        nodes, "longer.result > save.content", manifest=manifest, files={"prompts/p.pt": ""}
    )
    with live(path) as flow:
        assert [flow.run()["longer"]["result"] for _ in range(3)] == ["x", "xx", "xxx"]
    assert flow.told == []


def test_runtime_reload_takes_up_files_now_and_the_flow_next_time(bundle, live):
    def nodes(label):
        return [
            script("before", "agrc://scripts/s.py"),
            node("reload", "Runtime_Reload"),
            script("after", "agrc://scripts/s.py"),
            script("flow", label),
        ]

    with live(bundle(nodes("1"), files={"scripts/s.py": "1"})) as opened:
        runs = [opened.run({"scripts/s.py": "2", "flow.json": json.dumps(flow(nodes("2")))})]
        runs.append(opened.run())
    seen = [[outputs[name]["result"] for name in ("before", "after", "flow")] for outputs in runs]
    assert seen == [[1, 2, 1], [2, 2, 2]]


def talking(version, start="pass"):
    return python_plugin(
        returning(version)
        + "class Feed:\n"
        + f"    async def start(self, callback): {start}; print('start {version}', flush=True)\n"
        + f"    async def stop(self): print('stop {version}', flush=True)\n"
    )


@pytest.mark.server
def test_f19_a_service_reloads_an_edited_plugin_and_its_source(bundle, serve):
    nodes = [source("feed"), source("hook", "webhook"), use("op"), log("out")]
    path = bundle(nodes, "op.value > out.message", files=talking(1), manifest=HOT)
    served = serve(path)
    assert served.answer() == 1

    write_files(path, talking(2))
    assert served.answer() == 2

    # No event comes now: the watcher alone must notice.
    write_files(path, talking(3, start="1 / 0"))
    until(lambda: served.health()["reload_failed"])
    assert served.answer() == 2
    assert "Feed.start raised ZeroDivisionError" in served.output

    write_files(path, talking(4))
    until(lambda: not served.health()["reload_failed"])
    assert served.answer() == 4
    assert served.stop() == 0
    said = [line for line in served.output.splitlines() if line.startswith(("start", "stop"))]
    assert said == [f"{verb} {version}" for version in (1, 2, 2, 4) for verb in ("start", "stop")]


@pytest.mark.server
def test_a_child_is_up_before_the_first_event_or_the_service_does_not_start(bundle, serve):
    path = bundle([use("op"), log("out")], "op.value > out.message", files=stdio(1), manifest=HOT)
    served = serve(path)
    write_files(path, stdio("("))
    assert (served.answer(), served.stop()) == (1, 0)
    done = refusal(path)
    assert (done.returncode, "SyntaxError" in done.stderr) == (2, True)


@pytest.mark.server
def test_a_service_notices_the_file_that_a_broken_edit_lacked(bundle, serve):
    served = serve(path := bundle([START], manifest=HOT))
    write_files(path, {"flow.json": logging("agrc://assets/late.txt")})
    until(lambda: served.health()["reload_failed"])
    write_files(path, {"assets/late.txt": "here"})
    until(lambda: not served.health()["reload_failed"])
    assert served.answer() == "here"
