"""The result of running labs and cases, and the reports that render it."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.reports.audits import audit_failures
    from agenarc.reports.comparison import Comparison
    from agenarc.reports.formats import Report, ReportFiles
    from agenarc.reports.layout import describe_tokens, failure_lines
    from agenarc.reports.reading import join_reports, read_baseline, read_report
    from agenarc.reports.results import (
        Audited,
        CaseResult,
        Cell,
        CheckResult,
        Drift,
        Ending,
        Failure,
        LabResult,
        Line,
        MutantKind,
        MutantResult,
        PlayedTape,
        Suggestion,
        Survival,
        TakeResult,
        Trial,
        Verdict,
        overall,
    )
    from agenarc.reports.staleness import StaleGate
    from agenarc.reports.statistics import Estimate, Stats
    from agenarc.reports.suite import SuiteResult
    from agenarc.reports.takes import in_take
    from agenarc.reports.tape_changes import TapeReview
    from agenarc.reports.terminal import OnResult, Terminal
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "Audited", "CaseResult", "Cell", "CheckResult", "Comparison", "Drift", "Ending", "Estimate",
    "Failure", "LabResult", "Line", "MutantKind", "MutantResult", "OnResult", "PlayedTape",
    "Report", "ReportFiles", "StaleGate", "Stats", "Suggestion", "SuiteResult", "Survival",
    "TakeResult", "TapeReview", "Terminal", "Trial", "Verdict", "audit_failures", "describe_tokens",
    "failure_lines", "in_take", "join_reports", "overall", "read_baseline", "read_report",
]  # fmt: skip
