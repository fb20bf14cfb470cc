"""The HTML report: one file that needs no network."""

from collections import Counter

from agenarc._base.templates import page_templates
from agenarc._base.text import plural
from agenarc._base.word_diffs import spans_in
from agenarc.reports import figures, layout
from agenarc.reports.formats import Report
from agenarc.reports.suite import SuiteResult


class HtmlReport(Report):
    def render(self, result: SuiteResult) -> str:
        changes: dict[str, str] = {}
        for change in ("broke", "fixed", "new") if result.baseline else ():
            changes |= dict.fromkeys(getattr(result.baseline, change), change)
        template = page_templates("agenarc.reports").get_template("report.html")
        return template.render(
            run=result,
            checks=sorted(result.checks, key=lambda check: check.verdict == "passed"),
            counts=Counter(check.verdict for check in result.checks),
            changes=changes,
            layout=layout,
            figures=figures,
            plural=plural,
            spans_in=spans_in,
            shared=layout.SharedDrift(result.cases),
        )
