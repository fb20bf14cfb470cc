"""The HTML report: one file that needs no network."""

import re
from collections import Counter
from collections.abc import Iterator

from jinja2 import Environment, PackageLoader, StrictUndefined

from agenarc._base.text import plural
from agenarc.reports import layout
from agenarc.reports.results import SuiteResult

_CHANGE = re.compile(r"\[-(?P<del>.*?)-\]|\{\+(?P<ins>.*?)\+\}")


def as_html(run: SuiteResult) -> bytes:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    changes: dict[str, str] = {}
    for change in ("broke", "fixed", "new") if run.comparison else ():
        changes |= dict.fromkeys(getattr(run.comparison, change), change)
    page = environment.get_template("report.html").render(
        run=run,
        checks=sorted(run.checks, key=lambda check: check.verdict == "passed"),
        counts=Counter(check.verdict for check in run.checks),
        changes=changes,
        layout=layout,
        plural=plural,
        diff_pieces=_diff_pieces,
    )
    return page.encode(errors="backslashreplace")


def _diff_pieces(text: str) -> Iterator[tuple[str | None, str]]:
    """A word diff's text in runs, each with `del`, `ins` or nothing."""
    done = 0
    for change in _CHANGE.finditer(text):
        yield None, text[done : change.start()]
        yield change.lastgroup, change[change.lastgroup or 0]
        done = change.end()
    yield None, text[done:]
