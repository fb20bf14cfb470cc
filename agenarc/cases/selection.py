"""Chooses cases by their tags, variants, cells and takes."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agenarc._base.text import some_of
from agenarc._base.values import as_text
from agenarc.errors import AgenArcError, did_you_mean

if TYPE_CHECKING:  # a lab's run has a selection too, and needs nothing of cases
    from agenarc.cases.file.case import Case

_MOST_NAMED = 10


@dataclass(frozen=True)
class Selection:
    """The options that choose cases. A case must fit each option, by any of its values."""

    tags: list[str] = field(default_factory=list)
    variants: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    """Each as `COLUMN=VALUE`. A row must fit each column that is named."""
    keyword: str | None = None
    """An expression for pytest's `-k`, which is left to pytest."""
    take: int | None = None
    failed: bool = False
    """Only the cases that `FailedCases` has, which is left to whoever divides the suite."""

    def __str__(self) -> str:
        """Gives the options for a report. A cell's value is left out, since it may be secret."""
        options = [f"--tag {shlex.quote(tag)}" for tag in self.tags]
        options += (f"--variant {name}" for name in self.variants)
        options += (f"--where {shlex.quote(column)}=..." for column in self._cells())
        options += [f"-k {shlex.quote(self.keyword)}"] if self.keyword else []
        options += [f"--take {self.take}"] if self.take else []
        return " ".join(options + ["--failed"] * self.failed)

    def fits(self, cases: Sequence["Case"]) -> list[bool]:
        """Says of each case whether it is chosen. A name that none of them has is an error."""
        _require_known("tag", self.tags, (tag for case in cases for tag in case.spec.tags))
        _require_known("variant", self.variants, (case.variant for case in cases if case.variant))
        cells = self._cells()
        _require_known("column", cells, (column for case in cases for column in case.cells))
        for column, values in cells.items():
            if values - {_cell(case, column) for case in cases}:
                advice = "Write it as the data set does, with the same capitals."
                raise AgenArcError(f"No row has that value in the column '{column}'. {advice}")
        return [
            (not self.tags or any(tag in case.spec.tags for tag in self.tags))
            and (not self.variants or case.variant in self.variants)
            and all(_cell(case, column) in values for column, values in cells.items())
            and (not self.take or self.take <= case.take_count())
            for case in cases
        ]

    def _cells(self) -> dict[str, set[str]]:
        cells: dict[str, set[str]] = {}
        for condition in self.where:
            column, has_value, value = map(str.strip, condition.partition("="))
            if not (column and has_value):
                raise AgenArcError("--where is COLUMN=VALUE, such as locale=pt-BR.")
            cells.setdefault(column, set()).add(value)
        return cells


def _cell(case: "Case", column: str) -> str | None:
    return as_text(case.cells[column]).strip() if column in case.cells else None


def _require_known(kind: str, wanted: Iterable[str], given: Iterable[str]) -> None:
    known = list(dict.fromkeys(given)) if wanted else []
    for name in wanted:
        if name not in known:
            listed = f" They have: {some_of(known, _MOST_NAMED)}." if known else " They have none."
            advice = did_you_mean(name, known) or listed
            raise AgenArcError(f"None of these cases has the {kind} '{name}'.{advice}")
