"""What the core does without its extras, and how a workflow installs it."""

import json
import shlex
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest

from tests.support import NOWHERE, agenarc_in_process, read_yaml, run_python

OF_FLOWS = ["anthropic", "cronsim", "openai", "pydantic_monty", "watchfiles"]
WHEEL = f".github/agenarc_lab-{metadata.version('agenarc-lab')}-py3-none-any.whl"


@pytest.fixture(autouse=True)
def no_provider(home, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{NOWHERE}/v1")


@pytest.fixture
def core(tmp_path):
    """Runs the command where the flows' libraries cannot be imported."""
    (absent := tmp_path / "absent").mkdir()
    for name in OF_FLOWS:
        (absent / f"{name}.py").write_text(f"raise ModuleNotFoundError('No module named {name}')")
    return lambda *args: run_python(
        "-m", "agenarc", *args, cwd=tmp_path, env={"PYTHONPATH": absent}
    )


@pytest.mark.server
def test_the_starter_suite_needs_no_extra(core):
    core("lab", "init").check_returncode()
    done = core("lab", "run", "evals", "--sweep")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.server
@pytest.mark.parametrize(
    "node",
    [
        {"type": "Script_Node", "config": {"script": "1"}},
        {"type": "LLM_Task", "config": {"system_prompt": "Hi"}},
    ],
    ids=["script", "model"],
)
@pytest.mark.parametrize(
    "command",
    ['run a.agrc --tape a.tape.yaml --input {"payload":"Hi"}', "lab run a.case.yaml"],
    ids=["run", "case"],
)
def test_a_flow_names_its_missing_extra_and_cannot_handle_that(core, tmp_path, node, command):
    node = {"id": "work", "label": "", "errorHandling": {"strategy": "skip"}, **node}
    edge = {"source": "start", "sourcePort": "payload", "target": "work", "targetPort": "messages"}
    start = {"id": "start", "label": "", "type": "Trigger"}
    flow = {"version": "1.0.0", "nodes": [start, node], "edges": [edge]}
    (tmp_path / "a.agrc").mkdir()
    (tmp_path / "a.agrc/flow.json").write_text(json.dumps(flow))
    (tmp_path / "a.tape.yaml").write_text("{version: 1, turns: []}")
    (tmp_path / "a.case.yaml").write_text(
        "{version: 1, target: {flow: a.agrc}, steps: [{chat: Hi, expect: {status: success}}]}"
    )
    done = core(*command.split())
    assert 'pip install ".[flows]"' in done.stdout + done.stderr
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stdout + done.stderr


def install_step(repository):
    steps = read_yaml(repository / ".github/workflows/agenarc.yml")["jobs"]["cases"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("name") == "Install")
    return script


def installed_by_workflow(repository):
    return shlex.split(install_step(repository).splitlines()[-1])[-1]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_workflow_builds_only_a_project_that_can_be_built(tmp_path):
    agenarc_in_process("lab", "init", cwd=tmp_path).check_returncode()
    pip = 'pip() { if [ "$2" = -r ]; then cat "$3"; else echo "$2"; fi; }'
    script = f'{pip}\npython() {{ "{sys.executable}" "$@"; }}\n{install_step(tmp_path)}'
    for name, text, installed in (
        ("pyproject.toml", "[tool.ruff]", []),
        ("pyproject.toml", "[project]", []),
        ("pyproject.toml", '[project]\ndependencies = ["a<2", "b[c]"]', ["a<2", "b[c]"]),
        ("pyproject.toml", "[tool.poetry]\n[build-system]", ["."]),
        ("setup.py", "", ["."]),
        ("requirements.txt", "a<2\n", ["a<2"]),
    ):
        (tmp_path / name).write_text(text)
        asked = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, text=True)
        assert asked.split() == [*installed, WHEEL]
        (tmp_path / name).unlink()


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (GIT | {"url": "https://git.test/a"}, "agenarc-lab @ git+https://git.test/a@abc"),
        (
            GIT | {"url": "https://git.test/a", "subdirectory": "b/c"},
            "agenarc-lab @ git+https://git.test/a@abc#subdirectory=b/c",
        ),
        (
            {"url": "https://files.test/a.zip", "archive_info": {"hashes": {"sha256": "12"}}},
            "agenarc-lab @ https://files.test/a.zip#sha256=12",
        ),
        ({"url": "https://files.test/a.zip?token=1", "archive_info": {}}, WHEEL),
        (GIT | {"url": "ssh://git@git.test/a"}, WHEEL),
        ({"url": "file:///clone", "dir_info": {}}, WHEEL),
        ({}, WHEEL),
    ],
)
def test_the_workflow_names_this_copys_source(tmp_path, monkeypatch, origin, expected):
    (about := tmp_path / "site/agenarc_lab-0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text(metadata.distribution("agenarc-lab").read_text("METADATA"))
    (about / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(about.parent)
    agenarc_in_process("lab", "init", cwd=tmp_path).check_returncode()
    assert installed_by_workflow(tmp_path) == expected
    assert zipfile.is_zipfile(tmp_path / WHEEL) == (expected == WHEEL)


@pytest.mark.wheel
def test_the_workflows_wheel_installs_and_runs_the_starter_suite(tmp_path):
    agenarc_in_process("lab", "init", cwd=tmp_path).check_returncode()
    options = ["--no-deps", "--no-index", "--no-compile", "--target", site := tmp_path / "site"]
    run_python("-m", "pip", "install", *options, WHEEL, cwd=tmp_path, check=True)
    there = {"cwd": tmp_path, "env": {"PYTHONPATH": site}}
    assert str(site) in run_python("-c", "import agenarc; print(agenarc)", **there).stdout
    done = run_python(site / "bin/agenarc", "lab", "run", "evals", **there)
    assert done.returncode == 0, done.stdout + done.stderr
