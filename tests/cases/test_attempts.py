"""What an attempt says of the expectations that it came to."""

from contextlib import closing

from agenarc.cases import CaseMode, load_cases
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.pool import Pool
from tests.cases.conftest import chat


def test_each_failure_names_its_expectation_and_those_checked_are_listed(suite):
    second = chat("b", reply="c", tools=[], files={"*.txt": {"equals": None}})
    suite.add("a", "echo", chat("a", reply="a"), second, expect={"calls": 0})
    (case,) = load_cases(suite.folder / "a.case.yaml")
    with closing(Pool()) as pool:
        attempt = pool.run(Job(case, CaseMode()))
    assert [one.expectation for one in attempt.failures] == ["step 2: reply", "step 2: files"]
    assert attempt.checked == [
        ("step 1: reply", "answer", "held"),
        ("step 2: reply", "answer", "failed"),
        ("step 2: tools", "effect", "held"),
        ("step 2: files", "effect", "cannot check"),
    ]
