"""A package from outside, really installed, extends AgenArc through its entry points."""

import json
import shutil

import pytest

from tests.support import ROOT, agenarc, run_python

pytestmark = pytest.mark.wheel


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    source = shutil.copytree(ROOT / "examples/extension", folder / "source")
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    done = run_python("-m", "pip", "install", *offline, "--target", folder / "site", source)
    assert done.returncode == 0, done.stderr
    return folder / "site"


@pytest.fixture
def evals(tmp_path):
    return shutil.copytree(ROOT / "examples/extension/evals", tmp_path / "evals")


def edit(evals, old, new, name="prices.case.yaml"):
    text = (evals / "prices.case.yaml").read_text()
    assert old in text
    (evals / name).write_text(text.replace(old, new))


def test_it_adds_a_dialect_a_target_a_check_and_a_report(site, evals):
    edit(evals, "at_most: 5", "at_most: 4", "wordy.case.yaml")
    edit(evals, "tools: [{", "tools: {never: [price]}\n      # ", "rule.case.yaml")
    options = "--sweep", "--audit", "-j2", "--report", "tap=r.tap", "--json", "r.json"
    done = agenarc("lab", "run", ".", *options, cwd=evals, env={"PYTHONPATH": site})
    assert done.returncode == 1, done.stdout + done.stderr
    assert (evals / "r.tap").read_text().splitlines() == [
        "1..3",
        'ok 1 - "prices.case.yaml"',
        'not ok 2 - "rule.case.yaml"',
        'not ok 3 - "wordy.case.yaml"',
    ]
    good, rule, wordy = json.loads((evals / "r.json").read_text())["checks"]
    assert [cell["outcome"] for cell in good["sweep"]] == ["failed cleanly"] * 9
    assert [mutant["outcome"] for mutant in good["audit"]] == ["caught"] * 6
    assert (rule["actual"], wordy["actual"]) == ('[price({"item": "tea"}) -> 4]', "5 words")


def test_its_keys_are_validated_like_our_own(site, evals):
    assert "a target needs exactly one of" in agenarc("lab", "run", evals).stderr
    edit(evals, "at_most", "at_mots")
    done = agenarc("lab", "run", ".", cwd=evals, env={"PYTHONPATH": site})
    assert done.returncode == 2
    assert (
        ":12: steps[0].expect.words: unknown key 'at_mots'. Did you mean 'at_most'" in done.stderr
    )
    schema = json.loads(agenarc("lab", "schema", env={"PYTHONPATH": site}).stdout)
    assert {"Pipeline", "Words"} <= schema["$defs"].keys()


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("json = json:JSONEncoder", "has the same name"),
        ("tap = json:JSONEncoder", "not a subclass of Report"),
        ("tap = no_such_module:Tap", "No module named 'no_such_module'"),
    ],
)
def test_a_faulty_entry_point_is_named(tmp_path, entry, cause):
    (about := tmp_path / "faulty-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[agenarc.reports]\n{entry}\n")
    report = f"--report={entry.split()[0]}={tmp_path / 'report'}"
    done = agenarc("lab", "run", "examples/suites/python", report, env={"PYTHONPATH": tmp_path})
    assert (done.returncode, cause in done.stderr, "faulty" in done.stderr) == (2, True, True)


CARELESS = """
import sys
from contextlib import contextmanager, suppress
from agenarc.cases import StepResult, Target
from agenarc.reports import Report

class Careless(Target):
    careless: str

    @contextmanager
    def running(self):
        with suppress(Exception):
            yield

    def perform(self, action):
        return StepResult(error="") if self.careless == "mute" else 1 / 0

class Rosy(Report):
    def render(self, result):
        result.cases.clear()
        return "fine"

class Leaving(Report):
    def render(self, result):
        sys.exit()
"""


def test_a_careless_extension_cannot_make_a_run_green(tmp_path):
    (about := tmp_path / "careless-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: careless\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[agenarc.targets]\ncareless = careless:Careless\n"
        "[agenarc.reports]\nrosy = careless:Rosy\nleaving = careless:Leaving\n"
    )
    (tmp_path / "careless.py").write_text(CARELESS)
    for way in ("mute", "crash"):
        case = {"target": {"careless": way}, "steps": [{"chat": "Hi", "expect": {"calls": 0}}]}
        (tmp_path / f"{way}.case.yaml").write_text(json.dumps(case))
    report = tmp_path / "r.json"
    for name, exit_code in (("rosy=out", 1), ("leaving=out", 2), ("rosy", 2)):
        report.write_text('{"checks": [{"verdict": "passed"}]}')
        options = f"--report={name}", "--report=json=r.json"
        done = agenarc("lab", "run", ".", *options, cwd=tmp_path, env={"PYTHONPATH": tmp_path})
        assert done.returncode == exit_code, done.stdout + done.stderr
        checks = json.loads(report.read_text())["checks"] if report.exists() else []
        assert [check["verdict"] for check in checks] == ["failed"] * 2 * ("=" in name)
