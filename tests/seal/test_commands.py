"""`tape run`, a flow under `--tape`, and AgenArc as a tool beside a project."""

import json
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.cases.conftest import chat
from tests.seal.agents import PATH, body
from tests.support import agenarc

pytestmark = pytest.mark.server


@pytest.mark.usefixtures("kernel")
def test_tape_run_outlasts_the_command_and_names_the_option_for_a_refusal(write_tape, upstream):
    place = f"127.0.0.1:{upstream.server_port}"
    late = f"(sleep 0.3; curl -s -d '{body('hi')}' {upstream.url}{PATH}) &"
    command = ["--", "sh", "-c", f"curl -s --noproxy '*' {upstream.url}/rows; {late}"]
    refused = agenarc("tape", "run", write_tape("say: taped"), *command)
    assert (refused.returncode, upstream.requests) == (1, [])
    assert f"from curl to {place}" in refused.stderr
    assert f"--allow-host {place}" in refused.stderr
    allowed = agenarc("tape", "run", write_tape("say: taped"), "--allow-host", place, *command)
    assert allowed.returncode == 0, allowed.stderr
    assert "taped" in allowed.stdout
    assert [request.path for request in upstream.requests] == ["/rows"]


def test_the_model_calls_of_a_flows_plugins_and_scripts_are_on_its_tape(tmp_path, upstream):
    call = f"urllib.request.urlopen('{upstream.url}{PATH}', {body('hi').encode()!r}).read()"
    bundle, tape = tmp_path / "asks.agrc", tmp_path / "asks.tape.yaml"
    (plugin := bundle / "plugins" / "asker").mkdir(parents=True)
    (plugin / "agenarc.json").write_text('{"name": "asker", "operators": ["Ask"]}')
    (plugin / "plugin.py").write_text(
        "import urllib.request\n"
        f"class Ask:\n async def execute(self, inputs, context): return {{'out': len({call})}}"
    )
    script = {"script": f"result = len({call})", "script_trust_level": "developer"}
    nodes = [("Trigger", {}), ("Plugin", {"plugin": "asker", "function": "Ask"})]
    nodes += [("Script_Node", script)]
    flow = {
        "version": "1.0.0",
        "nodes": [{"id": k, "type": k, "label": k, "config": config} for k, config in nodes],
        "edges": [{"source": "Trigger", "target": kind} for kind, _ in nodes[1:]],
    }
    (bundle / "flow.json").write_text(json.dumps(flow))
    for option in ("--record", "--tape"):
        done = agenarc("run", bundle, option, tape, "--mode", "sync")
        assert done.returncode == 0, done.stderr
        assert len(upstream.requests) == 2


def test_an_agent_gets_its_projects_packages_and_none_of_ours(suite, tmp_path_factory):
    venv.create(project := tmp_path_factory.mktemp("project"), symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": project}))
    (packages / "openai.py").write_text("__version__ = '1.0'")
    suite.write("own.py", "import openai\ndef version(text): return openai.__version__")
    suite.write("borrows.py", "def version(text): import yaml")
    suite.add("own", {"python": "own:version"}, chat(reply="1.0"))
    suite.add("borrows", {"python": "borrows:version"}, chat(reply={"not": "1.0"}))
    command = {"command": ["python", "-c", "import own; print(own.version(''))"]}
    suite.add("command", command, chat(reply="1.0", calls=0))
    suite.assert_verdicts({"borrows": "No module named 'yaml'"}, VIRTUAL_ENV=project)

    other = tmp_path_factory.mktemp("other")
    venv.create(other, symlinks=True)
    (other / "pyvenv.cfg").write_text("version = 3.9.1")
    done = suite.run(target="own.case.yaml", VIRTUAL_ENV=other)
    assert done.returncode == 2
    assert "The project has Python 3.9" in done.output
