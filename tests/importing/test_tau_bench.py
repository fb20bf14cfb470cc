"""A sample of the tau-bench suite. Its `reproduce.py` checks the whole."""

import os
import runpy
import sys

import pytest

from tests.importing.conftest import Desk
from tests.support import ROOT

pytestmark = pytest.mark.skipif(
    not os.environ.get("AGENARC_TAU_BENCH"), reason="set AGENARC_TAU_BENCH to tau-bench's folder"
)
BENCHMARK = ROOT / "benchmarks" / "tau_bench"


@pytest.fixture
def benchmark_code(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK)
    yield runpy.run_path(str(BENCHMARK / "reproduce.py"))
    for path in BENCHMARK.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_the_tools_and_the_checks_agree_with_the_published_ones(benchmark_code):
    runs = benchmark_code["published_runs"]()
    assert benchmark_code["equal_results"](runs) == 1164
    assert benchmark_code["need_nothing"](runs) == benchmark_code["NEED_NOTHING"]


def test_a_sample_gets_the_published_verdicts(benchmark_code, tmp_path):
    desk, runs = Desk(tmp_path), benchmark_code["published_runs"]([1, 44])
    benchmark_code["write_suite"](runs, desk.cases)
    results = desk.results()
    takes = [take for name in ("task_id-1", "task_id-44") for take in results[name]["takes"]]
    assert [take["verdict"] == "passed" for take in takes] == [bool(r["reward"]) for r in runs]
    assert {take["ending"] for take in takes} == {"finished"}
    failures = " ".join(failure["actual"] for take in takes for failure in take["failures"])
    assert "reservations.Z7GOZK.status" in failures
    assert "no reply says 4" in failures
