"""Renderings of a run's result."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.reports.baseline import read_baseline
    from agenarc.reports.formats import ReportFiles
    from agenarc.reports.layout import failure_lines
    from agenarc.reports.results import (
        CaseDetail,
        Cell,
        CheckResult,
        Failure,
        LabResult,
        Line,
        SuiteResult,
        Survival,
        Verdict,
        check_from_text,
        check_to_text,
        overall,
    )
    from agenarc.reports.suite_terminal import OnResult, progress, show_comparison, show_suite
    from agenarc.reports.terminal import Terminal
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "CaseDetail",
    "Cell",
    "CheckResult",
    "Failure",
    "LabResult",
    "Line",
    "OnResult",
    "ReportFiles",
    "SuiteResult",
    "Survival",
    "Terminal",
    "Verdict",
    "check_from_text",
    "check_to_text",
    "failure_lines",
    "overall",
    "progress",
    "read_baseline",
    "show_comparison",
    "show_suite",
]
