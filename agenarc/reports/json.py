"""The JSON report: writing one, its schema, and reading one back as a baseline."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Discriminator, Tag
from pydantic_core import PydanticSerializationError, to_json

from agenarc._base.documents import read_text, validate_model
from agenarc._base.values import json_or_none
from agenarc.errors import FileError
from agenarc.reports.formats import Report
from agenarc.reports.results import CaseResult, CheckResult, SuiteResult


class JsonReport(Report):
    def render(self, result: SuiteResult) -> str:
        def given(fields: dict[str, Any]) -> dict[str, Any]:
            return {
                key: value for key, value in fields.items() if value is not None or key == "tokens"
            }

        report = given({"verdict": result.verdict, **result.model_dump()})
        report["checks"] = list(map(given, report["checks"]))
        # With an indent, `json` is ten times as slow. It is needed only to escape text.
        with suppress(PydanticSerializationError):
            if (quick := to_json(report, indent=2)).isascii():
                return quick.decode() + "\n"
        return json.dumps(report, indent=2) + "\n"


def _kind_of(check: Any) -> str:
    return "(case)" if isinstance(check, dict) and "tokens" in check else "(check)"


_AnyCheck = Annotated[CaseResult, Tag("(case)")] | Annotated[CheckResult, Tag("(check)")]


class _Baseline(BaseModel, defer_build=True):
    checks: list[Annotated[_AnyCheck, Discriminator(_kind_of)]]


def read_baseline(path: Path) -> list[CheckResult]:
    """Gives the checks and cases of an earlier JSON report."""
    data = json_or_none(read_text(path))
    if not isinstance(data, dict) or "checks" not in data:
        raise FileError(path, "is not a JSON report. Make one with --json FILE.")
    return validate_model(data, path, _Baseline).checks
