"""Reads JSON reports back, and joins those of a suite's shards."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Discriminator, Field, Tag

from agenarc._base.documents import read_text, validate_model
from agenarc._base.text import some_of
from agenarc._base.values import json_or_none
from agenarc.errors import AgenArcError, FileError
from agenarc.reports.results import CaseResult, CheckResult, FailureDiffs, TakeResult
from agenarc.reports.suite import SuiteResult


def _kind_of(check: Any) -> str:
    return "(case)" if isinstance(check, dict) and "tokens" in check else "(check)"


_AnyCheck = Annotated[CaseResult, Tag("(case)")] | Annotated[CheckResult, Tag("(check)")]


class _StoredDiffs(BaseModel, defer_build=True):
    diffs: list[FailureDiffs] | None = None
    takes: list["_StoredDiffs"] = []


class _StoredReport(BaseModel, defer_build=True):
    checks: list[Annotated[_AnyCheck, Discriminator(_kind_of)]]
    diffs: list[_StoredDiffs] = Field(validation_alias="checks")
    shard: str | None = Field(default=None, pattern=r"^\d{1,9}/\d{1,9}$")
    selection: str | None = None
    unused_tapes: list[str] | None = None


def read_baseline(path: Path) -> list[CheckResult]:
    """Gives the checks and cases of an earlier JSON report."""
    return _stored_in(path).checks


def read_report(path: Path) -> SuiteResult:
    """Gives the result that a JSON report of cases holds, to be judged with no `min_score`."""
    stored = _stored_in(path)
    cases = [check for check in stored.checks if isinstance(check, CaseResult)]
    if len(cases) < len(stored.checks):
        raise FileError(path, "holds labs. Give a report of cases alone.")
    if not (cases or stored.shard):
        raise FileError(path, "holds no case.")
    about = stored.model_dump(include={"shard", "selection", "unused_tapes"})
    return SuiteResult(cases=cases, **about)


def join_reports(paths: Sequence[Path]) -> SuiteResult:
    """Makes one result of several. It refuses a case that comes twice, or a missing shard."""
    parts = [read_report(path) for path in paths]
    homes: dict[str, Path] = {}
    for path, part in zip(paths, parts, strict=True):
        for case in part.cases:
            if case.id in homes:
                advice = "To hold two runs against each other, use `agenarc lab compare`."
                raise FileError(path, f"{case.id} is in {homes[case.id]} too. {advice}")
            homes[case.id] = path
    for selection in dict.fromkeys(part.selection for part in parts):
        _require_all_shards([part for part in parts if part.selection == selection])
    if not homes:
        raise AgenArcError("The reports hold no case.")
    selections = dict.fromkeys(part.selection for part in parts if part.selection)
    unused = dict.fromkeys(tape for part in parts for tape in part.unused_tapes or ())
    cases = [case for part in parts for case in part.cases]
    return SuiteResult(
        cases=sorted(cases, key=_place_in_suite) if len(parts) > 1 else cases,
        selection="; ".join(selections) or None,
        unused_tapes=list(unused) or None,
    )


def _stored_in(path: Path) -> _StoredReport:
    data = json_or_none(read_text(path))
    if not isinstance(data, dict) or "checks" not in data:
        raise FileError(path, "is not a JSON report. Make one with --json FILE.")
    stored = validate_model(data, path, _StoredReport)
    for case, diffs in zip(stored.checks, stored.diffs, strict=True):
        if isinstance(case, CaseResult):
            for take, own in zip([case, *case.takes], [diffs, *diffs.takes], strict=True):
                _restore_diffs(take, own)
            if case.sweep and "trials" not in case.model_fields_set:  # as 1.0.0 wrote it
                is_broken = any(cell.outcome == "broken" for cell in case.sweep)
                case.trials, case.failed_trial = ["sweep"], "sweep" if is_broken else None
    return stored


def _restore_diffs(take: TakeResult, stored: _StoredDiffs) -> None:
    found = {one.failure: one for one in stored.diffs or ()}
    take.failures = [
        replace(failure, diffs=found[n].diffs, is_drift=found[n].is_drift)
        if n in found
        else failure
        for n, failure in enumerate(take.failures)
    ]


def _require_all_shards(parts: Sequence[SuiteResult]) -> None:
    """Refuses shards that are not whole sets. There may be several, as for a matrix of variants."""
    given = Counter(tuple(map(int, part.shard.split("/"))) for part in parts if part.shard)
    for count in sorted({count for _, count in given}):
        sets = max(times for (_, of), times in given.items() if of == count)
        numbers = range(1, min(count, len(parts) + 100) + 1)
        if missing := [f"{n}/{count}" for n in numbers if given[n, count] < sets]:
            chosen = f" with {parts[0].selection}" * bool(parts[0].selection)
            problem = f"The report of shard {some_of(missing)}{chosen} is missing"
            raise AgenArcError(f"{problem}, so the suite cannot be judged.")


def _place_in_suite(case: CaseResult) -> tuple[str, int, int, str]:
    file, _, row = case.address.partition("::")
    # The cases of a report of 1.0.0 have no number.
    return file, case.number, len(row) if row.isdecimal() else 0, row
