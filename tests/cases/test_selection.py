"""Which cases a run takes, and what its exit status rests on."""

import json

import pytest

from agenarc.pytest_plugin import case_files_in
from agenarc.reports import CaseResult, Cell, CheckResult, Ending, LabResult, SuiteResult
from tests.cases.conftest import chat, say
from tests.support import run_python

CASE = json.dumps({"target": {"command": ["cat"]}, "steps": [chat(reply="no")]})
ODD_FOLDERS = ["build", "dist/x", "venv", ".hidden", "a.egg", "CVS", "[a]", "__pycache__"]


def write(folder, *names, text=CASE):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def found_in(folder):
    unseen = []
    found = [path.relative_to(folder).as_posix() for path in case_files_in(folder, unseen)]
    return sorted(found), list(map(str, unseen))


def test_only_environments_are_left_out(tmp_path):
    evals, cases = tmp_path / "evals", [f"{name}/a.case.yaml" for name in ODD_FOLDERS]
    write(evals, *cases, "../elsewhere/a.case.yml")
    write(evals, "env/pyvenv.cfg", "env/a.case.yaml", "node_modules/a/a.case.yaml")
    write(evals, "conda/conda-meta/history", "conda/a.case.yaml")
    for link, to in {"linked": "../elsewhere", "again": "dist/x", "build/loop": ".."}.items():
        (evals / link).symlink_to(to)
    assert found_in(evals) == (sorted([*cases, "linked/a.case.yml"]), [])
    (evals / "shared").symlink_to("../missing")
    assert "may hold cases" in found_in(evals)[1][0]


def test_a_misnamed_case_is_found_and_other_files_are_not(tmp_path):
    near = ["x.cases.yaml", "case.yaml", "y_case.yaml", "Z.CASE.YAML", "a.case.json", "a.case"]
    near += ["a.case.yaml.txt", "a.case copy.yaml", "a.csae.yaml", "refund.yml", "a.case.yam"]
    write(tmp_path, *near, "a.case.yaml.off", "a.case.yaml~", "._a.case.yaml", "a.case.yaml.orig")
    write(tmp_path, "use_case.yaml", "b.cases.yaml", text="target: prod\nsteps: [{run: expect}]")
    assert found_in(tmp_path) == (sorted(near), [])


def test_whatever_is_named_must_have_a_case(suite):
    suite.add("rows", "echo", chat(reply="hi"), rows=[{"id": "one"}, {"id": "two"}])
    write(suite.folder, "near/a.case.yaml", "near/b.cases.yaml", "empty/a.txt", "c1/a.case.yaml")
    done = suite.lab(
        "run", "rows.case.yaml::one", "rows.case.yaml::tow", "empty", "near", "./c1::a"
    )
    assert done.returncode == 2
    for said in ("Did you mean 'two'?", "no case in 'empty'", "b.cases.yaml: looks", "is a folder"):
        assert said in done.stderr
    assert "write ./c1" in suite.lab("run", "c1").stderr
    assert suite.run("--min-score", "nan").returncode == 2


@pytest.mark.server
def test_cases_in_odd_folders_run(suite):
    write(suite.folder, *(f"evals/{name}/a.case.yaml" for name in ODD_FOLDERS))
    write(suite.folder, "evals/conftest.py", text="collect_ignore_glob = ['*']")
    done = suite.run(target="evals")
    assert (done.returncode, len(done.checks)) == (1, len(ODD_FOLDERS))


@pytest.mark.server
def test_plain_pytest_takes_the_same_cases(tmp_path):
    def run(*options):
        fixed = "-m", "pytest", "-q", "--disable-plugin-autoload", "-pagenarc"
        done = run_python(*fixed, *options, cwd=tmp_path)
        return done.returncode, {line for line in done.stdout.splitlines() if "::" in line}

    def ids(*folders):
        return 0, {f"evals/{folder}/a.case.yaml::case" for folder in folders}

    write(tmp_path, *(f"evals/{name}/a.case.yaml" for name in ("build", ".hidden", "own")))
    write(tmp_path, "evals/build/test_a.py", text="def test_a(): pass")
    write(tmp_path, "conftest.py", text="collect_ignore = ['evals/own']")
    assert run("--co") == ids("build", ".hidden")
    assert run("--co", "evals", "--ignore=evals/build") == ids(".hidden", "own")
    assert run("--case-shard=3/3") == (0, set())
    write(tmp_path, "evals/a.cases.yaml")
    assert run("--co")[0] == 2


@pytest.mark.server
def test_a_score_is_the_whole_suites(suite):
    rows = [{"id": name, "said": "wrong" if name == "d" else "right"} for name in "abcd"]
    steps, turns = [chat(reply="right"), chat(reply="Bye")], [say("{{said}}"), say("Bye")]
    suite.add("quiz", "shop", *steps, turns=turns, rows=rows)
    assert suite.run("--min-score", "0.7").returncode == 0
    done = suite.run("--min-score", "0.7", "--shard", "2/2")
    found = [done.report[key] for key in ("shard", "score", "suite_score")]
    assert (done.returncode, found, len(done.checks)) == (0, ["2/2", 0.5, 0.75], 2)
    done = suite.run("--min-score", "0.8", "--shard", "2/2")
    assert done.returncode == 1
    assert "The whole suite's score, 0.75, is below --min-score 0.8." in done.stdout
    done = suite.run("--min-score", "0.8", "--shard", "5/5", "--html=r.html", "--markdown=r.md")
    assert (done.returncode, done.report["verdict"]) == (0, "passed")
    assert "Shard 5/5 is empty" in done.stdout


def case(verdict="failed", **fields):
    return CaseResult(id="a", title="a", verdict=verdict, evidence="", **fields)


GOOD, LOW = case("passed"), case(only_scored_low=True)
CHECKS = [CheckResult(id=v, title=v, verdict=v, evidence="") for v in ("passed", "skipped")]


@pytest.mark.parametrize(
    ("run", "exit_code", "reason"),
    [
        ({"cases": [LOW]}, 1, "1 case missed an expectation: a"),
        ({"cases": [LOW], "min_score": 0}, 0, ""),
        ({"cases": [GOOD, GOOD, LOW], "min_score": 0.667}, 1, "0.6666, is below --min-score 0.667"),
        (
            {"cases": [GOOD, case(ending=Ending.HUNG)], "min_score": 0.5},
            1,
            "'hung', which no score",
        ),
        ({"cases": [GOOD, case()], "min_score": 0.5}, 1, "changed when repeated"),
        ({"cases": [case(sweep=[Cell("a", "b", "broken", "", "")])]}, 1, "broke in the sweep"),
        (
            {"labs": [LabResult(id="a", title="", possible_xp=1, checks=CHECKS)], "strict": True},
            2,
            "--strict allows no skip",
        ),
        ({}, 2, "No check ran."),
    ],
)
def test_a_run_that_does_not_pass_has_a_reason(run, exit_code, reason):
    result = SuiteResult(**run)
    assert (result.exit_code, bool(result.reasons)) == (exit_code, bool(reason))
    assert reason in " ".join(result.reasons)
