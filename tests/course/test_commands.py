import json
import re
import shutil
import subprocess
import sys
from hashlib import sha256
from importlib import import_module

import pytest

from agenarc.lab import bundled_labs, select_labs
from agenarc.lab.course.starter import starter_files
from tests.support import ROOT


def test_a_started_flow_fails_until_it_is_completed_and_list_follows(learner):
    assert re.search(r"g2 .* -\n", learner("list")[1])
    code, output = learner("start", "g2", "my work")
    assert code == 0
    assert "run g2 --app 'my work/desks.agrc'" in output
    graded = "g2", "--app", "my work/desks.agrc"
    assert learner("run", *graded)[0] == 1
    assert re.search(r"g2 .* 0 of 6 checks\n", learner("list")[1])

    path = learner.folder / "my work/desks.agrc/flow.json"
    flow = json.loads(path.read_text())
    todo = {node["id"]: node["config"] for node in flow["nodes"] if "TODO" in node["label"]}
    words = {"refund": "billing", "parcel": "shipping"}
    conditions = [{"operator": "contains", "value": w, "output": o} for w, o in words.items()]
    todo["route"] |= {"conditions": conditions, "default": "front"}
    todo["gather"] |= {"strategy": "concat"}
    short = {"operator": "matchRegex", "value": "^.{0,60}$", "output": "done"}
    todo["fits"] |= {"conditions": [short], "default": "long", "max_iterations": 3}
    path.write_text(json.dumps(flow))
    digest = sha256(learner.pass_code(*graded).encode()).hexdigest()
    assert digest == select_labs(["g2"])[0].about.pass_hash
    assert "1 of 11 labs passed. XP: 160 of" in learner("list")[1]

    code, output = learner("start", "g2", "my work")
    assert (code, json.loads(path.read_text())) == (2, flow)
    assert "already exists" in output


@pytest.mark.parametrize("lab", bundled_labs(), ids=lambda lab: lab.id)
def test_a_starter_is_well_formed_and_says_what_to_do(lab):
    files = starter_files(lab)
    assert "TODO: " in "".join(files.values())
    assert "exercise" not in "".join(files.values())
    for name, text in files.items():
        if name.endswith(".py"):
            compile(text, name, "exec")


@pytest.mark.server
def test_an_assembly_that_was_not_written_for_the_labs_can_be_graded_but_earns_no_code(learner):
    shutil.copy(ROOT / "labs/c1/assembly.py", learner.folder / "plain.py")
    code, output, verdicts = learner.verdicts("c4", "g1", "--app", "plain:build")
    assert (code, verdicts.pop("c4/own_tools")) == (0, "skipped"), output
    by_lab = {(name[:2], verdict) for name, verdict in verdicts.items()}
    assert by_lab == {("c4", "passed"), ("g1", "skipped")}
    assert "Pass code" not in output
    assert learner.leftovers() == []


@pytest.mark.server
def test_a_flow_that_ran_scripts_does_not_hang_a_later_labs_processes(learner):
    code, output = learner("run", "g2", "g3")
    assert code == 0, output
    assert learner.leftovers() == []


def test_a_flow_that_is_missing_or_malformed_is_named(learner):
    code, output = learner("run", "g1", "--app", "none.agrc")
    assert (code, "none.agrc: does not exist" in output) == (2, True)
    (learner.folder / "flow.json").write_text('{"nodes": [')
    code, output = learner("run", "g1", "--app", "flow.json")
    assert (code, "expected: a valid flow" in output) == (1, True)


def test_the_guides_lab_passes_is_proved_and_gets_a_page(learner):
    guide = (ROOT / "docs/guides/writing-labs.md").read_text()
    for name, text in re.findall(r"^`(echo/\S+)`:\n\n```\w*\n(.*?)```", guide, re.M | re.S):
        (learner.folder / name).parent.mkdir(exist_ok=True)
        (learner.folder / name).write_text(text)
    code, output = learner("run", "echo")
    assert code == 0, output
    assert re.search("set pass_hash: [0-9a-f]{64}", output)
    code, output = learner("mutants", "echo")
    assert code == 0, output
    assert learner("open", "echo", "--out", "pages", "--no-browser")[0] == 0
    assert "The answer is the model" in (learner.folder / "pages/echo.html").read_text()


def test_open_replaces_only_its_own_pages(learner):
    assert learner("open", "C3", "--out", ".", "--no-browser") == (
        0,
        (learner.folder / "c3.html").as_uri() + "\n",
    )
    assert learner("open", "--out", ".", "--no-browser")[0] == 0
    (learner.folder / "index.html").write_text("mine")
    assert learner("open", "--out", ".", "--no-browser")[0] == 2
    assert (learner.folder / "index.html").read_text() == "mine"


def test_a_reader_that_leaves_does_not_change_the_verdict(tmp_path):
    command = [sys.executable, "-m", "agenarc", "lab", "run", "g1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        run.stdout.close()
    assert run.returncode == 0


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("engine.journal", "Journal"),
        ("lab.checks", "CheckFailed Named expect"),
        ("lab.stage", "state_of"),
        ("service.backends", "PrefixedRedisBus postgres_storage"),
        ("service.host", "describe_exception"),
        ("service.session", "blocks_of model_config text_of"),
        ("tape.adapters.environment", "no_proxies"),
        ("tape.adapters.server", "serving"),
        ("tape.format", "read_tape"),
        ("tape.recording.upstream", "Upstream"),
    ],
)
def test_what_a_copy_of_a_released_lab_imports_is_still_there(module, names):
    assert set(names.split()) <= set(vars(import_module(f"agenarc.{module}")))
