"""Comparing a run with the JSON report of an earlier one."""

from pathlib import Path

from pydantic import BaseModel

from agenarc._base.documents import read_text
from agenarc._base.documents.models import validate_model
from agenarc._base.values import json_or_none
from agenarc.errors import FileError
from agenarc.reports.results import BaselineComparison, CheckResult, Verdict


class _Earlier(BaseModel):
    id: str
    verdict: Verdict
    tokens: int | None = None


class Baseline(BaseModel):
    checks: list[_Earlier]

    def compared_with(self, checks: list[CheckResult]) -> BaselineComparison:
        earlier, now = {check.id: check for check in self.checks}, {c.id: c for c in checks}
        both = [(earlier[check.id], check) for check in checks if check.id in earlier]
        return BaselineComparison(
            broke=[new.id for old, new in both if old.verdict == "passed" and new.failure],
            fixed=[new.id for old, new in both if new.verdict == "passed" and _is_red(old)],
            new=[name for name in now if name not in earlier],
            gone=[name for name in earlier if name not in now],
            tokens={
                new.id: (old.tokens, new.case.tokens)
                for old, new in both
                if old.tokens is not None and new.case
            },
        )


def _is_red(check: _Earlier) -> bool:
    return check.verdict in ("failed", "error")


def read_baseline(path: Path) -> Baseline:
    data = json_or_none(read_text(path))
    if not isinstance(data, dict) or "checks" not in data:
        raise FileError(path, "is not a JSON report. Make one with --json FILE.")
    return validate_model(data, path, Baseline)
