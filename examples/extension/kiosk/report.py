"""`--report tap=FILE`: the Test Anything Protocol."""

import json

from agenarc.reports import Report, SuiteResult


class Tap(Report):
    def render(self, result: SuiteResult) -> str:
        lines = [f"1..{len(result.checks)}"]
        for number, check in enumerate(result.checks, 1):
            name = json.dumps(check.id).replace("#", r"\#")
            lines.append(f"{'ok' if check.verdict == 'passed' else 'not ok'} {number} - {name}")
        return "\n".join(lines) + "\n"
