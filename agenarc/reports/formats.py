"""The report files of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agenarc._base.documents import write_atomically
from agenarc.reports.json import as_json, as_junit
from agenarc.reports.markdown import as_markdown
from agenarc.reports.results import SuiteResult


def _as_html(run: SuiteResult) -> bytes:
    from agenarc.reports.html import as_html

    return as_html(run)


@dataclass(frozen=True)
class ReportFiles:
    json: Path | None
    junit: Path | None
    markdown: Path | None
    html: Path | None

    def clear(self, keep: Path | None) -> None:
        """A run that cannot finish must not leave an earlier run's green report for CI to read."""
        for path in filter(None, vars(self).values()):
            is_kept = keep is not None and keep.resolve() == path.resolve()
            if path.is_file() and not path.is_symlink() and not is_kept:
                path.unlink()

    def write(self, run: SuiteResult) -> None:
        renderers: list[Callable[[SuiteResult], str | bytes]]
        renderers = [as_json, as_junit, as_markdown, _as_html]
        for path, render in zip(vars(self).values(), renderers, strict=True):
            if path:
                write_atomically(path, render(run))
