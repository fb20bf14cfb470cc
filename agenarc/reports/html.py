"""The HTML report: one file that needs no network."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import cycle

from agenarc._base.templates import page_templates
from agenarc._base.text import plural
from agenarc.reports import layout
from agenarc.reports.formats import Report
from agenarc.reports.results import SuiteResult

_CHANGE = re.compile(r"\[-(.*?)-\]|\{\+(.*?)\+\}")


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
            plural=plural,
            diff_pieces=_diff_pieces,
        )


def _diff_pieces(text: str) -> Iterator[tuple[str, str]]:
    """Splits a word diff into runs of text, each with `del`, `ins` or nothing."""
    pieces = zip(cycle(("", "del", "ins")), _CHANGE.split(text))
    return ((tag, piece) for tag, piece in pieces if piece is not None)
