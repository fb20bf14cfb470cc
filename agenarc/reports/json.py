"""The JSON report."""

import json
from contextlib import suppress
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from agenarc.reports.formats import Report
from agenarc.reports.suite import SuiteResult

_NULL_IF_UNKNOWN = ("tokens", "cost", "recorded_seconds")


class JsonReport(Report):
    def render(self, result: SuiteResult) -> str:
        report = _given({"verdict": result.verdict, **result.model_dump()})
        report["checks"] = list(map(_given, report["checks"]))
        # With an indent, `json` is ten times as slow. It is needed only to escape text.
        with suppress(PydanticSerializationError):
            if (quick := to_json(report, indent=2)).isascii():
                return quick.decode() + "\n"
        return json.dumps(report, indent=2) + "\n"


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: value for k, value in fields.items() if value is not None or k in _NULL_IF_UNKNOWN}
