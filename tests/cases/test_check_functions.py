"""`check`: what a function is given, and what its ending means."""

import shutil
from pathlib import Path

import pytest

from agenarc.cases import load_cases
from agenarc.errors import FileError
from tests.cases.conftest import Suite, calls, chat, say

SECRET = "Sent __secret.password__"
OPAQUE, NESTED = {"python": "own:opaque"}, {"python": "own:nested"}
# By function: the target, the message, the verdict, and what the report says.
ENDINGS = {
    "is_short": ("echo", "a b c", "failed", "assert len(words) < 2 too wordy\nlen(words) = 3"),
    "is_short_in_time": ("echo", "a b", "failed", "words = ['a', 'b']"),
    "is_short_in_a_thread": ("echo", "a b", "failed", "words = ['a', 'b']"),
    "is_short_in_a_task": ("echo", "a b", "failed", "words = ['a', 'b']"),
    "forgets_to_assert": ("echo", "hi", "error", "drops the answer"),
    "says_no": ("echo", "hi", "failed", "it returned False"),
    "says_no_in_time": ("echo", "hi", "failed", "it returned False"),
    "scores": ("echo", "hi!", "failed", "it returned False for is_calm"),
    "crashes": ("echo", "hi", "error", "own:crashes raised KeyError: 'none' (own.py:"),
    "exits": ("echo", "hi", "error", "raised SystemExit"),
    "gives_text": ("echo", "hi", "error", "returned 'FAIL', which is no verdict"),
    "gives_zero": ("echo", "hi", "error", "returned 0, which is no verdict"),
    "gives_a_generator": ("echo", "hi", "error", "returned a generator"),
    "gives_a_pair": ("echo", "hi", "error", "returned (False, 'why')"),
    "gives_no_match": ("echo", "hi", "error", "it returned None"),
    "gives_nan": ("echo", "hi", "error", "not a finite number"),
    "yields": ("echo", "hi", "error", "has a `yield`"),
    "reads_what_is_seen": (OPAQUE, "hi", "passed", ""),
    "hides_state": ("echo", "hi", "error", "cannot check state"),
    "hides_a_comparison": (OPAQUE, "hi", "error", "cannot check reply: <unreadable object>"),
    "hides_a_dump": (OPAQUE, "hi", "error", "cannot check reply"),
    "passes_over_other_types": (OPAQUE, "hi", "error", "cannot check reply"),
    "searches_the_unseen": (OPAQUE, "hi", "error", "cannot check reply"),
    "asks_for_identity": (OPAQUE, "hi", "error", "cannot check reply"),
    "asks_a_copy_for_a_type": (OPAQUE, "hi", "error", "cannot check reply"),
    "reads_around_a_secret": (NESTED, SECRET, "passed", ""),
    "hides_a_second_look": (NESTED, SECRET, "error", "cannot check a value"),
    "looks_for_a_hidden_key": (NESTED, SECRET, "error", "cannot check reply"),
    "finds_what_is_shown": ("echo", SECRET, "passed", ""),
    "lowers_a_secret": ("echo", SECRET, "error", "lacks the value behind __secret.password__"),
    "hides_a_search": ("echo", SECRET, "error", "cannot check reply"),
}


def with_functions(folder):
    shutil.copy(Path(__file__).with_name("check_functions.py"), folder / "own.py")
    return Suite(folder)


def said(check):
    return " ".join(text for failure in check["failures"] for text in failure.values())


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    suite, tea = with_functions(tmp_path_factory.mktemp("checks")), [calls("tea"), say("4 euros.")]
    for name, (target, text, *_) in ENDINGS.items():
        suite.add(name, target, chat(text, check=f"own:{name}"))
    suite.add(
        "all",
        {"python": "agents:shop", "state": "agents:state"},
        chat("{{item}}?"),
        chat("thanks", check="own:sees_its_step"),
        expect={"check": "own:sees_it_all"},
        rows=[{"item": "tea"}],
        turns=[*tea, say("Bye.")],
    )
    suite.add("raw", "shop", chat(SECRET, check="own:reads_a_raw_message"), turns=[say("Hm.")])
    in_text = say("Action: refund\nAction Input: 7")
    suite.add("in_text", "shop", chat(check="own:hides_tools"), turns=[in_text])
    suite.add("misspelt", "shop", chat(check="own:misspells_a_tool"), turns=tea)
    suite.add("asks", "shop", chat(check="own:asks_a_model", calls=1), turns=[say("A"), say("Yes")])
    barred = {"function": "own:scores", "scores": {"words": 2}}
    suite.add("bar", "echo", chat("{{q}}", check=barred), rows=[{"q": "a"}, {"q": "a b c d"}])
    suite.add("no_score", "echo", chat(check=barred | {"scores": {"wrods": 1}}))
    suite.add("both", "echo", chat("a b", check=["own:says_no", "own:is_short"]))
    suite.add("mean", "echo", chat("a", check="own:scores"), chat("a b", check="own:scores"))
    return suite.run()


@pytest.mark.parametrize("name", ENDINGS)
def test_how_a_function_ends_gives_the_verdict(done, name):
    *_, verdict, text = ENDINGS[name]
    assert text in said(done.checks[name])
    assert done.checks[name]["verdict"] == verdict


def test_a_run_has_the_evidence_of_its_step_or_of_the_case(done):
    assert (said(done.checks["all::1"]), done.checks["all::1"]["verdict"]) == ("", "passed")


def test_a_tool_that_may_have_been_called_is_not_absent(done):
    assert "cannot check tools" in said(done.checks["in_text"])
    assert "Did you mean 'lookup'?" in said(done.checks["misspelt"])


def test_a_message_is_guarded_in_its_raw_form_too(done):
    assert "cannot check calls" in said(done.checks["raw"])


def test_a_functions_own_model_call_is_not_the_agents(done):
    check = done.checks["asks"]
    assert (check["verdict"], check["calls"], check["model_graded"]) == ("passed", 1, True)


def test_every_function_of_a_list_runs(done):
    assert len(done.checks["both"]["failures"]) == 2


def test_scores_reach_the_reports_and_may_have_a_bar(done):
    low, high = done.checks["bar::1"], done.checks["bar::2"]
    assert (low["verdict"], low["scores"]) == ("failed", {"words": 1, "is_calm": 1})
    assert (high["verdict"], high["scores"]) == ("passed", {"words": 4, "is_calm": 1})
    assert done.checks["mean"]["scores"]["words"] == 1.5
    assert "Did you mean 'words'?" in said(done.checks["no_score"])
    assert "Mean scores: words 1.7, is_calm 0.8." in done.output


def test_asserts_are_never_skipped_in_silence(tmp_path):
    suite = with_functions(tmp_path)
    suite.add("a", "echo", chat("a b", check="own:is_short"))
    check = suite.run(PYTHONOPTIMIZE="1").checks["a"]
    assert (check["verdict"], "Unset PYTHONOPTIMIZE" in said(check)) == ("error", True)


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("own:is_shrot", "Did you mean 'is_short'"),
        ("onw:is_short", "Did you mean 'own'"),
        ("is_short", "not MODULE:FUNCTION"),
    ],
)
def test_a_misspelt_function_is_refused_before_anything_runs(tmp_path, name, problem):
    with_functions(tmp_path).add("a", "echo", chat(check=name))
    with pytest.raises(FileError, match=problem):
        load_cases(tmp_path / "a.case.yaml")
