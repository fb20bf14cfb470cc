"""Cases: checks of an agent that are written in `NAME.case.yaml`, and their rules for Python.

Each attempt at a case runs in a child process, so a target that hangs or crashes costs only its
own case.
"""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc._base.rest.watch import Stake
    from agenarc.cases.checks import (
        Check,
        Context,
        ExpectationFailed,
        MatcherCheck,
        assert_calls,
        assert_matches,
    )
    from agenarc.cases.checks.evidence import CalledModel, CalledTool, CalledTools, Run
    from agenarc.cases.checks.tools import Tools
    from agenarc.cases.differing import Discrepancy, assert_same, differences
    from agenarc.cases.failed import FailedCases
    from agenarc.cases.file.case import Case, split_address
    from agenarc.cases.file.loader import load_cases
    from agenarc.cases.file.schema import CaseFile
    from agenarc.cases.importing.importer import Imported, import_cases
    from agenarc.cases.run.jobs import CaseMode
    from agenarc.cases.run.launch import worker_started_early
    from agenarc.cases.run.reruns import SOURCE_SUFFIXES, RerunningCaseRunner
    from agenarc.cases.run.runner import CaseRunner, run_case
    from agenarc.cases.selection import Selection
    from agenarc.cases.starter import write_starter_suite
    from agenarc.cases.targets import Action, Scene, StepResult, Target
    from agenarc.cases.unused_tapes import TapeUses
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "SOURCE_SUFFIXES",
    "Action", "CalledModel", "CalledTool", "CalledTools", "Case", "CaseFile", "CaseMode",
    "CaseRunner", "Check", "Context", "Discrepancy", "ExpectationFailed", "FailedCases", "Imported",
    "MatcherCheck", "RerunningCaseRunner", "Run",
    "Scene", "Selection", "Stake", "StepResult", "TapeUses", "Target",
    "Tools", "assert_calls", "assert_matches", "assert_same", "differences", "import_cases",
    "load_cases", "run_case", "split_address", "worker_started_early",
    "write_starter_suite",
]  # fmt: skip
