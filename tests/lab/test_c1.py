import json
import re
import shutil
from xml.etree import ElementTree

import pytest

from tests.support import ROOT, agenarc, agenarc_in_process, run_python

PASS_CODE = "C1-474A-W5YX"


def graded(folder, *args, command=agenarc_in_process):
    report = folder / "report.json"
    done = command("lab", "run", *args, "--json", report, cwd=folder)
    return done, json.loads(report.read_text()) if report.exists() else None


def files_in(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


@pytest.mark.server
def test_c1_passes_with_its_code_whatever_the_users_pytest_settings(tmp_path):
    project, scratch = tmp_path / "project", tmp_path / "scratch"
    scratch.mkdir()
    project.mkdir()
    (project / "pytest.ini").write_text("[pytest]\naddopts = -k nothing\n")
    (project / "conftest.py").write_text("raise SystemExit('conftest was loaded')")
    hostile = {
        "PYTEST_ADDOPTS": "-k agent --collect-only",
        "PYTEST_PLUGINS": "no_such_plugin",
        "PYTHONHASHSEED": 7,
        "TMPDIR": scratch,
    }
    before = files_in(project) | files_in(ROOT / "labs")
    reports = "--json", tmp_path / "r.json", "--junit", tmp_path / "r.xml"
    done = run_python(ROOT / "lab.py", "run", "c1", *reports, cwd=project, env=hostile)

    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"PASS +3 .* POST /sessions/ -> 201, id [0-9a-f]{8}\n", done.stdout)
    assert "create_app alone accepts it, agenarc's assemble raises SlotError" in done.stdout
    assert done.stdout.endswith(f"7 passed. XP: 120 of 120.\nPass code: {PASS_CODE}\n")
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["verdict"] == "passed"
    assert [list(check) for check in report["checks"]] == [
        ["id", "title", "verdict", "evidence"]
    ] * 7
    junit = ElementTree.parse(tmp_path / "r.xml").getroot()
    assert (junit.get("tests"), junit.get("failures")) == ("7", "0")
    assert files_in(project) | files_in(ROOT / "labs") | files_in(scratch) == before


@pytest.mark.server
def test_a_failed_check_is_explained_without_a_traceback(tmp_path):
    app = ROOT / "labs/c1/mutants/apps.py:without_tape_credential"
    done, report = graded(tmp_path, "c1", "--app", app, command=agenarc)
    assert (done.returncode, report["checks"][0]["verdict"]) == (1, "failed")
    assert all(word in done.stdout for word in ("expected:", "actual:", "cause:", "No pass code"))
    assert "Traceback" not in done.stdout + done.stderr


@pytest.mark.server
def test_an_assembly_without_the_storage_keyword_skips_a_check_and_earns_no_code(tmp_path):
    shutil.copy(ROOT / "labs/c1/assembly.py", tmp_path / "base.py")
    (tmp_path / "mine.py").write_text("import base\ndef build(work): return base.build(work)")
    done, report = graded(tmp_path, "c1", "--app", "mine:build", command=agenarc)
    assert [check["verdict"] for check in report["checks"]] == ["passed"] * 6 + ["skipped"]
    assert (done.returncode, report["labs"][0]["pass_code"]) == (0, None)


def own_lab(folder, checks, tape="turns: []"):
    about = "{id: own, title: Mine, role: tester, xp: 1, minutes: 1, app: 'app.py:build'}"
    (folder / "lab.yaml").write_text(about)
    (folder / "app.py").write_text("def build(work): pass")
    (folder / "own.tape.yaml").write_text(tape)
    (folder / "checks.py").write_text(checks)
    return "."


def test_r20_failed_crashed_and_empty_checks_are_told_apart(tmp_path):
    checks = (
        "def test_fails(evidence): assert 1 + 1 == 3, 'sum <&\\x1b'\n"
        "def test_crashes(evidence): 1 / 0\n"
        "def test_shows_nothing(): pass\n"
    )
    lab = own_lab(tmp_path, checks)
    done, report = graded(tmp_path, lab, "--traceback", "--junit", "r.xml")
    assert [check["verdict"] for check in report["checks"]] == ["failed", "error", "error"]
    assert done.returncode == 1
    assert "Traceback" in done.stdout
    assert "sum <&\\x1b" in ElementTree.parse(tmp_path / "r.xml").find(".//failure").get("message")


@pytest.mark.parametrize(("checks", "cause"), [("", "ran no checks"), ("def (", "SyntaxError")])
def test_r20_an_empty_or_broken_lab_could_not_run(tmp_path, checks, cause):
    (tmp_path / "report.json").write_text('{"verdict": "passed"}')
    done, report = graded(tmp_path, own_lab(tmp_path, checks))
    assert (done.returncode, report) == (2, None)
    assert cause in done.stderr


def test_a_lab_that_ignores_its_ledger_still_fails(tmp_path):
    lab = own_lab(tmp_path, "def test_a(evidence): evidence('fine')", "turns: [say: unused]")
    done, report = graded(tmp_path, lab)
    assert (done.returncode, report["verdict"]) == (1, "failed")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["c11"], "Did you mean 'c1'?"),
        (["c1", "--app", "no_such_module:build"], "No module named 'no_such_module'"),
        (["c1", "--app", "os:getpid"], "takes a work folder"),
        (["c1", "--tape", "bad.tape.yaml"], "bad.tape.yaml:3: turns[0]: unknown key 'sya'"),
    ],
)
def test_bad_input_exits_2_with_the_cause(tmp_path, write_tape, args, cause):
    write_tape("sya: x", name="bad")
    done, _ = graded(tmp_path, *args)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_missing_extra_exits_2_with_the_install_command():
    script = "import sys; sys.modules['agentscope'] = None; import agenarc.cli as c; c.main()"
    done = run_python("-c", script, "lab", "run", "c1")
    assert done.returncode == 2
    assert 'pip install ".[agentscope]"' in done.stderr


def test_list():
    assert re.search(r"c1 +Assemble the service +assembler +120", agenarc("lab", "list").stdout)
