"""What a flow or an assembly calls by itself, in the IDE and in a lab."""

import json
import shutil

import pytest
import yaml

from tests.ide.driving import Client, serving
from tests.seal.agents import PATH, body
from tests.support import ROOT, agenarc

pytestmark = pytest.mark.server


def call_to(upstream):
    return f"urllib.request.urlopen('{upstream.url}{PATH}', {body('hi').encode()!r}).read()"


def asking_bundle(folder, upstream):
    """A plugin in the engine's process, and a script in a child, each call the provider."""
    (plugin := folder / "asks.agrc/plugins/asker").mkdir(parents=True)
    (plugin / "agenarc.json").write_text('{"name": "asker", "operators": ["Ask"]}')
    (plugin / "plugin.py").write_text(
        "import asyncio, urllib.request\n"
        "class Ask:\n async def execute(self, inputs, context):\n"
        f"  return {{'out': len(await asyncio.to_thread(lambda: {call_to(upstream)}))}}"
    )
    script = f"import urllib.request\nresult = len({call_to(upstream)})"
    nodes = {
        "Trigger": {},
        "Plugin": {"plugin": "asker", "function": "Ask"},
        "Script_Node": {"script": script, "script_trust_level": "developer"},
    }
    flow = {
        "version": "1.0.0",
        "nodes": [{"id": k, "type": k, "label": k, "config": c} for k, c in nodes.items()],
        "edges": [
            {"source": "Trigger", "target": "Plugin"},
            {"source": "Plugin", "target": "Script_Node"},
        ],
    }
    (folder / "asks.agrc/flow.json").write_text(json.dumps(flow))
    return folder / "asks.agrc"


def test_the_ide_keeps_plugins_and_scripts_on_the_tape_unless_it_is_live(tmp_path, upstream):
    def statuses(turns):
        return [client.say("Go")["status"] for _ in range(turns)]

    with serving(asking_bundle(tmp_path, upstream), tmp_path) as url, (client := Client(url)).http:
        assert (statuses(1), len(upstream.requests)) == (["failed"], 0)
        client("choose", mode="record")
        assert (statuses(2), len(upstream.requests)) == (["success"] * 2, 4)
        client("choose", mode="tape", tape=client.session["tape"])
        assert (statuses(3), len(upstream.requests)) == (["success", "success", "failed"], 4)
        client("choose", mode="live")
        assert (statuses(1), len(upstream.requests)) == (["success"], 6)


def test_a_case_that_the_ide_saves_allows_what_the_ide_allows(tmp_path, upstream):
    bundle, place = asking_bundle(tmp_path, upstream), "db.internal:5432"
    with serving(bundle, tmp_path, allow_hosts=[place]) as url, (client := Client(url)).http:
        client("choose", mode="record")
        client.say("Go")
        saved = bundle / client("save_case")["case"]
    assert yaml.safe_load(saved.read_text())["allow_hosts"] == [place]


def graded(folder, app, check, turns):
    about = {"id": "own", "title": "Mine", "role": "tester", "xp": 1, "minutes": 1, "app": app}
    (folder / "lab.yaml").write_text(json.dumps(about | {"processes": True}))
    (folder / "own.tape.yaml").write_text(f"turns: [{', '.join(['say: taped'] * turns)}]")
    (folder / "checks.py").write_text(f"def test_a(lab, stage, evidence):\n {check}; evidence('x')")
    return agenarc("lab", "run", ".", cwd=folder)


def test_a_labs_flow_plays_the_tape_in_the_grader_and_in_a_command(tmp_path, upstream):
    check = (
        "stage.run({}).require_success(); "
        "assert stage.command('run', lab.flow, home=lab.work_folder).code == 0"
    )
    done = graded(tmp_path, asking_bundle(tmp_path, upstream).name, check, turns=4)
    assert (done.returncode, upstream.requests) == (0, []), done.stdout + done.stderr


def test_an_assemblys_own_client_is_on_the_labs_tape_in_every_process(tmp_path, upstream):
    shutil.copy(ROOT / "labs/c1/assembly.py", tmp_path / "base.py")
    (tmp_path / "mine.py").write_text(
        "import contextlib, urllib.request, base\n"
        f"with contextlib.suppress(OSError): {call_to(upstream)}\n"
        "def build(work): return base.build(work)"
    )
    done = graded(tmp_path, "mine.py:build", "stage.service()", turns=1)
    assert (done.returncode, upstream.requests) == (1, [])
    assert "2 calls, 1 miss" in done.stdout
