"""Recording takes and variants, and keeping them up to date."""

import re
from itertools import count

import pytest

from agenarc.tape.wire import Response
from tests.cases.conftest import chat
from tests.cases.test_takes import write_takes
from tests.support import agenarc_in_process
from tests.upstream import saying

pytestmark = pytest.mark.server
ANSWERED = chat(reply={"contains": "answer"})


@pytest.fixture
def record(suite, upstream):
    """Gives a function that records, and says what was paid for. No two answers are the same."""
    numbers = count(1)
    upstream.answer = lambda _: saying(f"answer {next(numbers)}")

    def record(*options, **env):
        before = len(upstream.requests)
        env |= {"OPENAI_BASE_URL": upstream.url, "OPENAI_API_KEY": "the-providers-own-key"}
        done = suite.lab("record", ".", *options, **env)
        done.paid = len(upstream.requests) - before
        return done

    return record


def answers(suite):
    tapes = suite.folder.rglob("*.tape.yaml")
    found = {
        t.relative_to(suite.folder).as_posix(): re.findall(r"answer (\d+)", t.read_text())
        for t in tapes
    }
    return {name.removesuffix(".tape.yaml"): int(n[0]) for name, n in found.items() if n}


def test_takes_are_added_and_one_that_fails_spoils_no_other(suite, upstream, record):
    suite.add("a", "shop", ANSWERED, min_pass=0.1)
    working, refusal = upstream.answer, Response(400, {}, [b"{}"])
    upstream.answer = lambda r: refusal if len(upstream.requests) == 2 else working(r)
    assert record("--takes", "3").returncode == 1
    assert answers(suite) == {"a": 1, "a.takes/3": 2}
    done = record("--takes", "3")
    assert (done.returncode, done.paid, "1 call," in done.stdout) == (0, 1, True)
    assert answers(suite) == {"a": 1, "a.takes/2": 3, "a.takes/3": 2}
    assert all("varies:" in tape.read_text() for tape in suite.folder.rglob("*.tape.yaml"))
    done = record("--takes", "2")
    assert (done.returncode, done.paid, "gets no more" in done.stdout) == (0, 0, True)


def test_the_last_take_is_missed_until_the_count_is_lowered(suite, record):
    suite.add("a", "echo", chat("hi", reply="hi"))  # it calls no model, and still gets its tapes
    assert record("--takes", "3").returncode == record().returncode == 0
    (suite.folder / "a.takes/3.tape.yaml").unlink()
    done = suite.run()
    assert (done.returncode, "lower the number in a.takes/count.txt" in done.output) == (2, True)
    suite.write("a.takes/count.txt", "\ufeff2\r\n")
    assert suite.run().checks["a"]["evidence"].startswith("2 of 2 takes passed")


def test_old_takes_never_pass_for_a_new_prompt_and_are_not_lost(suite, record):
    suite.add("a", "shop", ANSWERED, min_pass=0.1)
    record()
    done = record("--takes", "2", PROMPT="You sell cake.")
    assert (done.returncode, done.paid, "add --missing" in done.stdout) == (1, 1, True)
    done = record("--missing", PROMPT="You sell cake.")
    assert (done.returncode, done.paid) == (0, 1)
    assert record().paid == 2
    assert answers(suite) == {"a": 4, "a.takes/2": 5}
    assert "answer 2" in (suite.folder / "a.takes/2.tape.yaml.bak").read_text()


def test_a_row_gets_all_its_takes_in_place_of_the_shared_ones_or_none(suite, record):
    suite.add(
        "a", "shop", chat("{{id}}", reply={"contains": "answer"}), rows=[{"id": "x"}, {"id": "y"}]
    )
    write_takes(suite.folder, "a", "answer", {"when": {"user": "x"}, "say": "answer"})
    assert record("--missing").returncode == 0
    assert answers(suite) == {"a.rows/y": 1, "a.rows/y.takes/2": 2}


def test_variants_are_recorded_apart_and_kept_up_take_by_take(suite, upstream, record):
    def add(prompt):
        variants = {"small": {"provider": "local"}, "large": {"provider": "not-set-up"}}
        env = {"PROMPT": f"{prompt} " + "Be {{variant}}. " * 500}
        suite.add("a", "shop", ANSWERED, variants=variants, env=env, rows=[{"id": "7"}], takes=2)

    def tape(*arguments):
        return agenarc_in_process("tape", *arguments, cwd=suite.folder)

    add("Sell tea.")
    local = {"AGENARC_LOCAL_BASE_URL": f"{upstream.url}/v1", "AGENARC_LOCAL_MODEL": "tiny"}
    done = record(**local)
    assert (done.returncode, done.paid, "'not-set-up' is not set up" in done.stderr) == (2, 0, True)
    assert record("--variant", "small", **local).returncode == 0
    first, second = "a.variants/small.rows/7", "a.variants/small.rows/7.takes/2"
    assert answers(suite) == {first: 1, second: 2}
    assert {request.content.count(b'"tiny"') for request in upstream.requests} == {1}
    assert [path.name for path in suite.folder.rglob("_shared/..")] == [".."]
    assert (suite.folder / "_shared").is_dir()
    assert "nothing to remove" in tape("prune").stdout

    add("Sell cake.")
    checks = suite.run().checks
    assert [check["ending"] for check in checks.values()] == ["left the tape", "cannot run"]
    assert "Accepted 2 turns in 2 tapes" in tape("accept", "--from", "report.json").stdout
    check = suite.run("--variant", "small", "--fail-on-stale").checks["a::7[small]"]
    assert (check["trials"], check["failed_trial"]) == (["freshness"], "freshness")
    assert [f["expected"] for f in check["failures"]] == [f"take {n}: no stale turn" for n in "12"]
    assert record("--variant", "small", "--stale", **local).paid == 2

    path = suite.folder / f"{second}.tape.yaml"
    path.write_text(re.sub(r"(recorded_at: '?)\d{4}", r"\g<1>2020", path.read_text()))
    check = suite.run("--variant", "small", "--max-age", "90").checks["a::7[small]"]
    assert [failure["expected"][:14] for failure in check["failures"]] == ["take 2: a tape"]
    assert record("--variant", "small", "--stale", "--max-age", "90", **local).returncode == 0
    assert answers(suite) == {first: 3, second: 5}


def test_a_proof_must_fail_the_same_expectations_as_its_recording(suite, record):
    marker = suite.folder / "has-run"
    suite.write(
        "once.py",
        "import agents, pathlib\n"
        "def ask(q):\n"
        f"    marker = pathlib.Path({str(marker)!r})\n"
        "    said = {'first': not marker.exists(), 'text': agents.shop(q)}\n"
        "    marker.touch()\n"
        "    return said\n",
    )
    suite.add("a", {"python": "once:ask"}, chat(json={"first": False}, calls=0), min_pass=0.1)
    done = record()
    assert (done.returncode, "passes a check that failed while" in done.stdout) == (1, True)
    assert answers(suite) == {}
