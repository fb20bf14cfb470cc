"""Takes and variants: which tapes a case plays, and what their verdicts come to."""

import json
import shlex

import pytest

from agenarc.cases import TapeUses, load_cases, run_case
from agenarc.errors import AgenArcError
from tests.cases.conftest import Suite, chat, say
from tests.support import ROOT, agenarc_in_process

SIZES = {"small": {"env": {"PROMPT": "Be brief."}}, "large": None}
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
RECORDED = {
    "request": {"method": "POST", "url": "http://provider.invalid/v1/chat/completions"}
    | {"body": REQUEST},
    "response": {"status": 200, "text": "{}"},
}
OFF_TAPE = {"when": {"user": "something else"}, "say": "yes"}


def write_tape(folder, name, *turns):
    path = folder / f"{name}.tape.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"turns": [say(t) if isinstance(t, str) else t for t in turns]}))


def write_takes(folder, name, *turns):
    for number, turn in enumerate(turns, 1):
        if turn is not None:
            write_tape(folder, name if number == 1 else f"{name}.takes/{number}", turn)


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    suite = Suite(tmp_path_factory.mktemp("takes"))

    def add(name, *takes, **keys):
        suite.add(name, "swallowing", chat(reply="yes"), **keys)
        write_takes(suite.folder, name, *takes)

    add("all", "yes", "yes", tags=["billing"])
    add("one-misses", "yes", "no", "yes")
    add("enough", "yes", "no", "yes", min_pass=0.6)
    add("too-few", "no", "no", "yes", min_pass=0.6)
    add("off-tape", "yes", OFF_TAPE, "yes", min_pass=0.1)
    add("many", *["no"] * 5, "late miss")
    add("gap", "yes", None, "yes", min_pass=0.1)
    add("no-first", None, "yes")
    add("promised", "yes", takes=2)
    add("rows", "{{word}}", "yes", rows=[{"id": "a", "word": "no"}, {"id": "b", "word": "no"}])
    write_takes(suite.folder, "rows.rows/b", "yes", "yes", {"say": "{{word}}", "verbatim": True})
    suite.add("sizes", "swallowing", chat(reply="{{variant}}"), variants=SIZES, title="Sizes")
    write_tape(suite.folder, "sizes", "{{variant}}")
    write_takes(suite.folder, "sizes.variants/small", "small", "tiny")
    write_tape(suite.folder, "sizes.variants/small.rows/none", "unused")
    return suite, suite.run()


@pytest.mark.parametrize(
    ("name", "verdict", "takes", "is_excusable"),
    [
        ("all", "passed", "passed passed", False),
        ("one-misses", "failed", "passed failed passed", True),
        ("enough", "passed", "passed failed passed", False),
        ("too-few", "failed", "failed failed passed", True),
        ("off-tape", "failed", "passed failed passed", False),
        ("gap", "error", "passed error passed", False),
        ("no-first", "error", "error passed", False),
        ("promised", "error", "passed error", False),
        ("rows::a", "failed", "failed passed", True),
        ("rows::b", "failed", "passed passed failed", True),
        ("sizes[small]", "failed", "passed failed", True),
        ("sizes[large]", "passed", "", False),
    ],
)
def test_a_case_is_judged_by_all_its_takes(played, name, verdict, takes, is_excusable):
    check = played[1].checks[name]
    assert (check["verdict"], check["only_scored_low"]) == (verdict, is_excusable)
    assert [take["verdict"] for take in check.get("takes", [])] == takes.split()
    assert bool(check["failures"]) == (verdict != "passed")


def test_a_result_says_which_take_and_which_variant(played):
    done = played[1]
    assert done.returncode == 2
    assert done.checks["one-misses"]["expected"].startswith("take 2: step 1: ")
    assert (done.checks["all"]["calls"], done.checks["all"]["tags"]) == (2, ["billing"])
    assert "there is no gap.takes/2.tape.yaml" in done.checks["gap"]["actual"]
    assert "lab record gap.case.yaml --takes 3" in done.checks["gap"]["cause"]
    assert "{{word}}" in done.checks["rows::b"]["actual"]
    large = done.checks["sizes[large]"]
    assert (large["variant"], large["title"]) == ("large", "Sizes [large]")
    assert "says nothing of a model" in done.stdout
    assert "...and 2 more. --take N" in done.stdout
    assert "late miss" in done.checks["many"]["failures"][-1]["actual"]
    assert done.report["unused_tapes"] == ["sizes.variants/small.rows/none.tape.yaml"]


def test_one_take_and_one_variant_can_be_named(played, monkeypatch):
    suite = played[0]
    done = suite.run("--take", "2", target="sizes.case.yaml[small]")
    assert done.checks["sizes[small]"]["expected"].startswith("take 2: ")
    assert (len(done.checks), done.report["selection"]) == (1, "--take 2")
    monkeypatch.chdir(suite.folder)
    assert run_case("sizes.case.yaml[small]", take=1)
    with pytest.raises(AgenArcError, match=r"has 2 variants. Name one as FILE\[small\]"):
        run_case("sizes.case.yaml")


def test_sweeps_and_repeats_cover_each_passing_take(suite):
    suite.add("a", "silent", chat(reply={"not": "no"}), min_pass=0.5, variants={"v": None})
    write_takes(suite.folder, "a", "no", "yes")
    check = suite.run("--sweep").checks["a[v]"]
    assert (check["trials"], check["failed_trial"]) == (["sweep"], "sweep")
    assert [take["verdict"] for take in check["takes"]] == ["failed", "passed"]
    assert {cell["site"] for cell in check["sweep"]} == {"call-1 (take 2)"}
    cell = next(cell for cell in check["sweep"] if cell["outcome"] == "broken")
    again = suite.lab(*shlex.split(cell["command"])[2:])
    assert (again.returncode, "take 2: to survive call-1:" in again.stdout) == (1, True)

    suite.write("varying.py", "import agents\nask = lambda q: f'{agents.shop(q)} {hash(q)}'")
    suite.add("b", {"python": "varying:ask"}, chat(reply={"contains": "yes"}), min_pass=0.5)
    write_takes(suite.folder, "b", "no", "yes")
    check = suite.run("--repeat", "1", target="b.case.yaml").checks["b"]
    assert (check["failed_trial"], check["only_scored_low"]) == ("repeat", False)
    assert check["expected"].startswith("take 2: the same transcript")


def test_a_real_models_takes_give_the_same_report_with_workers_and_in_shards(suite):
    def report(*arguments):
        path = suite.folder / f"{len(list(suite.folder.iterdir()))}.json"
        done = agenarc_in_process("lab", *arguments, "--json", path, cwd=ROOT / "examples/takes")
        assert done.returncode == 1, done.stdout + done.stderr
        return path, json.loads(path.read_text()), done.stdout

    _, whole, shown = report("run", ".", "-j", "2")
    shards = [report("run", ".", "--shard", shard)[0] for shard in ("2/2", "1/2")]
    _, joined, _ = report("report", *shards, "--markdown", suite.folder / "joined.md")
    assert joined == whole
    # How many of each case's three recorded answers name the capital: cool, then hot.
    passes = [sum(t["verdict"] == "passed" for t in check["takes"]) for check in whole["checks"]]
    assert (passes[::2], passes[1::2]) == ([3, 0, 3, 3], [3, 0, 1, 1])
    stats = whole["stats"]
    assert (stats["score"], stats["pass_k"][2], stats["pass_at_k"][2]) == pytest.approx(
        (14 / 24, 4 / 8, 6 / 8)
    )
    assert stats["by_column"]["region"]["Europe"]["score"] == 0.5
    assert stats["by_tag"]["geography"]["takes"] == 24
    assert stats["flaky"] == [f"capitals.case.yaml::{row}[hot]" for row in ("peru", "canada")]
    for text in (shown, (suite.folder / "joined.md").read_text()):
        assert "Against cool" in text
        assert "cannot tell (-33.3 points)" in text


def loaded(folder, **keys):
    case = {"target": {"command": ["cat"]}, "steps": [chat(reply="yes")], **keys}
    (folder / "a.case.yaml").write_text(json.dumps(case))
    return load_cases(folder / "a.case.yaml")


def tapes_of(cases, **how):
    return [
        c.tape_path(**how).relative_to(c.folder).as_posix().partition(".tape.")[0] for c in cases
    ]


def test_each_row_of_each_variant_has_a_place_of_its_own(tmp_path):
    keys = {"variants": SIZES, "rows": [{"id": "7"}]}
    cases = loaded(tmp_path, **keys)
    assert [case.name for case in cases] == ["7[small]", "7[large]"]
    assert tapes_of(cases, recording=True) == ["a.variants/small.rows/7", "a.variants/large.rows/7"]
    named = loaded(tmp_path, tape="{{variant}}.tape.yaml", **keys)
    assert tapes_of(named, recording=True) == ["small.rows/7", "large.rows/7"]
    named = loaded(tmp_path, tape="{{id}}.tape.yaml", **keys)
    assert tapes_of(named, recording=True) == ["7.variants/small", "7.variants/large"]


def test_a_variant_shares_a_script_but_never_a_recording(tmp_path):
    write_takes(tmp_path, "a", "yes", "yes")
    write_tape(tmp_path, "a.variants/small", "yes")
    cases = loaded(tmp_path, variants=SIZES)
    assert tapes_of(cases) == ["a.variants/small", "a"]
    assert [case.take_count() for case in cases] == [1, 2]
    assert TapeUses([tmp_path]).unused == []
    write_tape(tmp_path, "a.takes/2", RECORDED)
    assert tapes_of(loaded(tmp_path, variants=SIZES)) == ["a.variants/small", "a.variants/large"]


def test_a_variant_is_laid_over_its_case(tmp_path):
    variants = {
        "same": {"env": {"B": "{{variant}}"}, "target": {"output": "text"}, "provider": "local"},
        "other": {"target": {"python": "agents:echo"}},
    }
    same, other = loaded(tmp_path, env={"A": "1", "B": "2"}, variants=variants)
    assert (same.spec.env, same.provider) == ({"A": "1", "B": "{{variant}}"}, "local")
    assert (same.spec.target.command, same.spec.target.output) == (["cat"], "text")
    assert (other.spec.env["B"], other.spec.target.python) == ("2", "agents:echo")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"variants": {"a": {"evn": {}}}}, "Did you mean 'env'?"),
        ({"variants": {"a": {"target": {"outptu": "x"}}}}, "Did you mean 'output'?"),
        ({"variants": {"a": None, "A": None}}, "the tapes of 'a'"),
        ({"variants": {"a]": None}}, "cannot name a variant"),
        ({"variants": {"a": None, "b": {"env": {"X": "{{x}}"}}}}, "in the variant b, {{x}} has no"),
        ({"variants": {"a": {"agent": {"name": "x"}}}}, "for a service target"),
        ({"variants": SIZES, "tape": {"turns": [RECORDED]}}, "cannot share a recording"),
        ({"variants": SIZES, "title": "{{variant}}", "rows": [{"variant": 1}]}, "also a column"),
        ({"title": "{{variant}}"}, "{{variant}} has no value"),
        ({"takes": 2, "tape": {"turns": [say("yes")]}}, "an inline tape is one take"),
        ({"min_pass": 0}, "min_pass"),
        ({"min_pass": 2}, "min_pass"),
        ({"tags": ["a, b"]}, "no comma"),
    ],
)
def test_what_could_not_work_is_refused(tmp_path, keys, said):
    with pytest.raises(AgenArcError) as caught:
        loaded(tmp_path, **keys)
    assert said in str(caught.value)


@pytest.mark.parametrize("name", ["1.tape.yaml", "02.tape.yaml", "2.yaml", "99999.tape.yaml"])
def test_a_tape_among_the_takes_that_would_not_be_played_is_an_error(tmp_path, name):
    write_takes(tmp_path, "a", "yes", "yes")
    for harmless in ("._2.tape.yaml", "2.tape.yaml.bak", "3.tape.yaml.journal"):
        (tmp_path / "a.takes" / harmless).touch()
    (case,) = loaded(tmp_path)
    assert case.take_count() == 2
    (tmp_path / "a.takes" / name).write_text("turns: []")
    with pytest.raises(AgenArcError, match="is no take"):
        case.take_count()
    assert TapeUses([tmp_path]).unused == []


def test_an_id_that_is_a_customers_data_is_refused(tmp_path):
    (below := tmp_path / "below").mkdir()  # nothing else marks the folder above as a project
    (tmp_path / "agenarc.yaml").write_text("redact: ['\\w+@example.com']")
    with pytest.raises(AgenArcError, match="matches the id of row 2") as raised:
        loaded(below, rows=[{"id": "7"}, {"id": "ann@example.com"}])
    assert "ann@" not in str(raised.value)


def test_prune_takes_only_a_removed_variant_or_row_with_their_folders(tmp_path):
    for name in ("small.rows/7", "small.rows/8", "old.rows/7"):
        write_takes(tmp_path, f"a.variants/{name}", "yes", None, "yes")
        (tmp_path / f"a.variants/{name}.takes/count.txt").write_text("3")
    loaded(tmp_path, variants=SIZES, rows=[{"id": "7"}])
    assert "Removed 4 tapes" in agenarc_in_process("tape", "prune", cwd=tmp_path).stdout
    left = sorted(path.name for path in (tmp_path / "a.variants").rglob("*"))
    assert left == ["3.tape.yaml", "7.takes", "7.tape.yaml", "count.txt", "small.rows"]
