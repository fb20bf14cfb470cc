"""The result of running labs and cases, and the reports that render it."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.reports.formats import Report, ReportFiles
    from agenarc.reports.json import read_baseline
    from agenarc.reports.layout import describe_tokens, failure_lines
    from agenarc.reports.results import (
        BaselineComparison,
        CaseResult,
        Cell,
        CheckResult,
        Drift,
        Ending,
        Failure,
        LabResult,
        Line,
        PlayedTape,
        SuiteResult,
        Survival,
        TakeResult,
        Trial,
        Verdict,
        overall,
    )
    from agenarc.reports.staleness import StaleGate
    from agenarc.reports.tape_changes import TapeReview
    from agenarc.reports.terminal import OnResult, Terminal
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "BaselineComparison", "CaseResult", "Cell", "CheckResult", "Drift", "Ending", "Failure",
    "LabResult", "Line", "OnResult", "PlayedTape", "Report", "ReportFiles", "StaleGate",
    "SuiteResult", "Survival", "TakeResult", "TapeReview", "Terminal", "Trial", "Verdict",
    "describe_tokens", "failure_lines", "overall", "read_baseline",
]  # fmt: skip
