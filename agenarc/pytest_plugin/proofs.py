"""`--tape-prove`: a second pytest replays each test that has recorded a tape."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from agenarc import tape as tapes
from agenarc.errors import RunFailed

_LONGEST_REASON = 4000


def prove(item: pytest.Item, recorder: "tapes.Recorder", proof: "tapes.Proof") -> str:
    """Says what became of the test's new tape, or raises RunFailed if it does not replay."""
    assert recorder.set_aside
    started = item.config.invocation_params
    with TemporaryDirectory(prefix="agenarc-") as folder:
        said = Path(folder, "proof.json")
        order = {"file": str(item.path), "test": item.nodeid, "to": str(said)}
        command = [sys.executable, "-m", "pytest", *started.args]
        command += [f"--tape-proof={json.dumps(order)}", f"--basetemp={folder}/tmp"]
        command += ["-n0"] if item.config.pluginmanager.hasplugin("xdist") else []
        done = subprocess.run(
            command, cwd=started.dir, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        result = json.loads(said.read_text("utf-8")) if said.exists() else {}
    if (varies := result.get("varies")) is not None and not result["problem"]:
        return proof.accept(recorder.set_aside, varies)
    output = (done.stdout + done.stderr).decode(errors="replace")
    reason = recorder.without_secrets(result.get("problem") or output)[-_LONGEST_REASON:]
    raise RunFailed(f"The recording does not replay: {reason}\n{proof.reject(reason)}")


class ProofRun:
    """The plugin of the second pytest, which runs one test and tells the first how it went."""

    def __init__(self, config: pytest.Config, order: str) -> None:
        self._order = json.loads(order)
        self.varies: list[str] | None = None
        self._problems: list[str] = []
        config.args = [self._order["file"]]
        config.option.tape_record = config.option.case_record = None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        wanted = self._order["test"]
        # Under xdist's groups, the first pytest knew it with a suffix.
        items[:] = [i for i in items if i.nodeid in (wanted, wanted.rpartition("@")[0])][:1]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._problems.append(report.longreprtext or "the test did not pass")

    def pytest_sessionfinish(self) -> None:
        result = {"varies": self.varies, "problem": "\n".join(self._problems)}
        Path(self._order["to"]).write_text(json.dumps(result), "utf-8")
