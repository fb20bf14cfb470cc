"""The Report seam, and the report files of a run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from agenarc._base.documents import write_atomically
from agenarc._base.seams import Seam
from agenarc.errors import AgenArcError, FileError, describe_error
from agenarc.reports.suite import SuiteResult


class Report(ABC):
    """One rendering of a result. Its name in the group `agenarc.reports` is `--report`'s NAME."""

    @abstractmethod
    def render(self, result: SuiteResult) -> str | bytes:
        """Gives the content of the file. The result holds no secrets."""


REPORTS = Seam("agenarc.reports", Report)  # type: ignore[type-abstract]


class ReportFiles:
    """The files that a run is to write, each with the name of its report."""

    def __init__(self, wanted: Sequence[tuple[str, Path]], keep: Sequence[Path] = ()) -> None:
        self.paths, self._keep = [path for _, path in wanted], keep
        self.remove_old()
        self._reports = [(REPORTS[name](), path) for name, path in wanted]

    def remove_old(self) -> None:
        """Removes the files but `keep`: a run that cannot finish must leave no green report."""
        for path in self.paths:
            is_kept = path.resolve() in map(Path.resolve, self._keep)
            if path.is_file() and not path.is_symlink() and not is_kept:
                path.unlink()

    def refuse_to_replace(self, inputs: Sequence[Path]) -> None:
        """Raises a FileError if one of these would be written over."""
        for _, path in self._reports:
            if path.resolve() in map(Path.resolve, inputs):
                raise FileError(path, "is one of the reports to read. Write to another file.")

    def write(self, result: SuiteResult) -> None:
        """Renders the result into each file. A report that fails spoils none of the others."""
        problems = []
        for report, path in self._reports:
            is_ours = type(report).__module__.startswith("agenarc.")
            try:
                content = report.render(result if is_ours else result.model_copy(deep=True))
                if isinstance(content, str):
                    content = content.encode(errors="backslashreplace")
                write_atomically(path, content)
            except (Exception, SystemExit) as error:
                problems.append(f"The report {path} was not written: {describe_error(error)}")
        if problems:
            raise AgenArcError("\n".join(problems))
