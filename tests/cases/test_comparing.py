"""`lab compare` and `lab report`."""

import json

import pytest

from agenarc.reports import Cell, Ending, ReportFiles, SuiteResult, Terminal
from tests.cases.conftest import chat, say
from tests.cases.test_statistics import SPREAD, case, run_of
from tests.upstream import saying


def write(suite, name, cases, **about):
    ReportFiles([("json", suite.folder / name)]).write(SuiteResult(cases=cases, **about))


def test_compare_exits_1_only_for_worse(suite):
    spent = {"tokens": 10, "cost": 0.5, "recorded_seconds": 2, "scores": {"tone": 1}}
    write(suite, "old.json", [case(n, True, **spent) for n in range(20)])
    spent = {"tokens": 20, "cost": 1, "recorded_seconds": None, "scores": {"tone": 0.25}}
    write(suite, "new.json", [case(n, n >= 8, **spent) for n in range(20)])
    write(suite, "near.json", [case(n, n >= 3) for n in range(20)])
    worse = suite.lab("compare", "old.json", "new.json", "--markdown", "c.md", "--html", "c.html")
    assert worse.returncode == 1
    for told in (
        "new.json against old.json: worse. Score 100% -> 60% over 20 cases: -40.0 points",
        "200 -> 400 (+100.0%)",
        "Cost: $10.00 -> $20.00 (+100.0%). Recorded time: unknown.",
        "broke  7\n",
        "tone: 1 -> 0.25",
    ):
        assert told in worse.stdout
    assert "worse. Score" in (suite.folder / "c.md").read_text()
    for old, new, verdict in (("new", "old", "better"), ("old", "near", "cannot tell")):
        done = suite.lab("compare", f"{old}.json", f"{new}.json")
        assert (done.returncode, f": {verdict}." in done.stdout) == (0, True)


def test_no_verdict_makes_up_for_a_case_that_now_crashes(suite):
    write(suite, "old.json", [case(0, True)])
    write(suite, "new.json", [case(0, False, ending=Ending.TARGET_FAILED)])
    done = suite.lab("compare", "old.json", "new.json")
    assert (done.returncode, "1 case did so only in the new run" in done.stdout) == (1, True)
    assert suite.lab("compare", "new.json", "new.json").returncode == 0


def test_compare_pairs_two_variants(suite):
    small, large = (
        [case(f"{n}[{name}]", passes, variant=name) for n in range(9)]
        for name, passes in (("small", False), ("large", True))
    )
    write(suite, "small.json", small)
    write(suite, "large.json", large)
    write(suite, "both.json", small + large)
    assert ": better." in suite.lab("compare", "small.json", "large.json").stdout
    chosen = ("--old-variant", "large", "--new-variant")
    assert suite.lab("compare", "both.json", "both.json", *chosen, "small").returncode == 1
    misspelt = suite.lab("compare", "both.json", "both.json", *chosen, "smal")
    assert (misspelt.returncode, "'small'" in misspelt.stderr) == (2, True)
    table = suite.lab("report", "both.json").stdout
    assert "Against small" in table
    assert "better (+100.0 points)" in table


@pytest.mark.parametrize("as_released", [False, True])
def test_a_case_that_broke_in_a_sweep_is_not_fixed_by_leaving_the_sweep_out(suite, as_released):
    cell = Cell("call-1", "429", "broken", "It crashed.", "agenarc lab run a")
    swept = {"sweep": [cell], "trials": ["sweep"], "failed_trial": "sweep"}
    write(suite, "swept.json", [case(n, False, **swept) for n in range(9)])
    if as_released:
        report = json.loads((suite.folder / "swept.json").read_text())
        for check in report["checks"]:
            del check["trials"], check["failed_trial"]
        suite.write("swept.json", json.dumps(report))
    write(suite, "plain.json", [case(n, True) for n in range(9)])
    for pair in (("swept.json", "plain.json"), ("plain.json", "swept.json")):
        told = suite.lab("compare", *pair).stdout
        assert "cannot tell" in told
        assert "0 broke, 0 fixed" in told
        assert "9 cases failed a sweep" in told


def test_report_joins_shards_as_if_they_were_one_run(suite, upstream):
    rows = [{"said": said} for said in ["right"] * 9 + ["wrong"] * 2]
    suite.add("quiz", "shop", chat(reply="right"), turns=[say("{{said}}")], rows=rows)
    whole = suite.run().report
    for number in "12":
        suite.lab("run", ".", "--shard", f"{number}/2", "--json", f"{number}.json")
    joined = suite.lab("report", "2.json", "1.json", "--min-score", "0.8", "--json", "all.json")
    assert joined.returncode == 0
    found = json.loads((suite.folder / "all.json").read_text())
    assert (found["checks"], found["stats"]) == (whole["checks"], whole["stats"])
    assert suite.lab("report", "1.json", "2.json", "--min-score", "0.82").returncode == 1
    assert suite.lab("report", "1.json", "2.json").returncode == 1


def test_a_joined_report_keeps_its_diffs_and_excuses_no_drift(suite, upstream):
    suite.add("drifts", "shop", chat(reply="Hi"), rows=[{"id": "a"}, {"id": "b"}])
    upstream.answers(saying("Hi"), saying("Hi"))
    suite.lab("record", ".", "--no-prove", OPENAI_BASE_URL=upstream.url, OPENAI_API_KEY="a")
    suite.run("--markdown", "run.md", PROMPT="You sell cake.")
    done = suite.lab("report", "report.json", "--min-score", "0", "--markdown", "joined.md")
    assert done.returncode == 1
    assert "Drift in 2 cases" in (suite.folder / "joined.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("report 1.json 3.json", "shard 2/3 is missing"),
        ("report 1.json", "shard 2/3, 3/3 is missing"),
        ("report 1.json 1.json", "0 is in 1.json too"),
        ("report 1.json --json 1.json", "is one of the reports to read"),
        ("report agents.py", "is not a JSON report"),
        ("report none.json", "none.json"),
        ("compare 1.json 3.json", "no case in common"),
        ("report 1.json chosen.json 3.json", "shard 2/3 is missing"),
        ("report worst.json --min-score 0.5", "only the worst cases"),
        ("compare 1.json worst.json", "only the worst cases"),
    ],
)
def test_what_cannot_be_joined_or_compared_is_refused(suite, arguments, told):
    write(suite, "1.json", [case(0, True)], shard="1/3")
    write(suite, "3.json", [case(2, True)], shard="3/3")
    write(suite, "chosen.json", [case(1, True)], shard="2/3", selection="--tag a")
    write(suite, "worst.json", [case(0, True)], selection="--failed")
    done = suite.lab(*arguments.split())
    assert (done.returncode, told in done.stderr) == (2, True), done.stderr
    assert (suite.folder / "1.json").exists()


def test_the_terminal_sums_up_takes(capsys):
    Terminal().show_cases(SuiteResult(cases=run_of(SPREAD)))
    told = " ".join(capsys.readouterr().out.split())
    assert "pass^k (all pass) 0.420 0.273 0.220 0.200" in told
    assert "26 flaky: 14 (1/4)" in told
    assert "Over 50 cases in 200 takes, the score's 95% interval is 31.6% to 53.0%." in told


@pytest.mark.parametrize("failing", [0, 3, 200])
def test_the_summary_of_200_files_is_short(capsys, failing):
    cases = [case(f"{n}.case.yaml", n >= failing) for n in range(200)]
    Terminal().show_cases(SuiteResult(cases=cases))
    assert len(capsys.readouterr().out.splitlines()) < 12 + min(failing, 20)
