"""Runs pytest so that a user's own settings and plugins cannot change a verdict."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from agenarc._base.text import with_short_paths
from agenarc.errors import AgenArcError

_UNWANTED_PLUGINS = ("terminal", "cacheprovider", "faulthandler", "logging")
_MOST_PROBLEMS_SHOWN = 20


class CannotCollect(AgenArcError):
    """A file of checks or cases cannot be loaded, so nothing was run."""


class _LoadingProblems:
    def __init__(self) -> None:
        self.found: dict[str, None] = {}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.found[report.longreprtext] = None

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.found[f"pytest or its workers could not go on: {excinfo.exconly()}"] = None
        return True

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        if self.found:  # xdist would run the files that did load
            pytest.exit("Some files cannot be loaded.")


def run_sealed(arguments: Sequence[str], root: Path, plugins: Sequence[object]) -> bool:
    """Runs pytest silently, with only these plugins, and says whether it ran any test."""
    problems = _LoadingProblems()
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("PYTEST_")}
    try:
        with TemporaryDirectory(prefix="agenarc-", ignore_cleanup_errors=True) as scratch:
            sealing = [
                *(f"--config-file={os.devnull}", f"--rootdir={root}", f"--confcutdir={root}"),
                *(f"--basetemp={scratch}/tmp", "--import-mode=importlib", "-Wignore"),
                *("--disable-plugin-autoload", *(f"-pno:{name}" for name in _UNWANTED_PLUGINS)),
            ]
            status = pytest.main([*arguments, *sealing], plugins=[problems, *plugins])
    finally:
        os.environ.update(hidden)
    if found := list(problems.found):
        more = len(found) - _MOST_PROBLEMS_SHOWN
        shown = [*found[:_MOST_PROBLEMS_SHOWN], *[f"...and {more} more."] * (more > 0)]
        raise CannotCollect(with_short_paths("\n".join(shown)))
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    return status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
