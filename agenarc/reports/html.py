"""The HTML report: one file that needs no network.

The templates write all that sums up the run, so it can be read without scripts. The scripts build
the grid and the results from embedded data, and only the rows that are shown.
"""

from importlib.resources import files

from agenarc._base.templates import page_templates
from agenarc._base.text import plural, shorten
from agenarc._base.word_diffs import spans_in
from agenarc.reports import audits, figures, html_tables, layout
from agenarc.reports.causes import causes_of, failing_parts
from agenarc.reports.formats import Report
from agenarc.reports.html_data import PageData
from agenarc.reports.patterns import patterns_in
from agenarc.reports.suite import SuiteResult

# They share one scope, in this order.
_SCRIPTS = ("elements", "data", "transcripts", "sweep", "audit", "result", "grid", "page")
_STYLES = ("report", "results")


class HtmlReport(Report):
    def render(self, result: SuiteResult) -> str:
        checks, shared = result.checks, layout.SharedDrift(result.cases)
        causes = causes_of(checks, shared)
        data = PageData(result, causes)
        templates = page_templates("agenarc.reports")
        functions = (plural, shorten, spans_in, failing_parts, html_tables.link)
        templates.globals |= {"figures": figures, "layout": layout, "tables": html_tables}
        templates.globals["audits"] = audits
        templates.globals |= {function.__name__: function for function in functions}
        return templates.get_template("report.html").render(
            run=result,
            verdict=result.verdict,
            checks=checks,
            stats=result.stats,
            counts=data.counts,
            shared=shared,
            causes=causes,
            patterns=patterns_in(result.cases),
            data=data.to_script(),
            style="\n".join(_source(f"{name}.css") for name in _STYLES),
            script="\n".join(_source(f"{name}.js") for name in _SCRIPTS),
        )


def _source(name: str) -> str:
    return (files("agenarc.reports") / "templates" / name).read_text("utf-8")
