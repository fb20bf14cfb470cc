"""The results as the page's script reads them. Every figure in them is already in words."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from agenarc._base.text import plural, shorten
from agenarc._base.word_diffs import Diff, spans_in
from agenarc.reports import audits, layout
from agenarc.reports.causes import Cause, failing_parts
from agenarc.reports.figures import dollars, duration
from agenarc.reports.results import CaseResult, CheckResult, Failure, Line, TakeResult
from agenarc.reports.suite import SuiteResult

Drawn = str | tuple[tuple[str, str], ...]
"""Plain text, or the sides and texts of the spans of a text that holds diffs."""

_STEP = re.compile(r"(\d+)\. \w+: (.*)", re.DOTALL)
_HALF_OF_A_PAIR = re.compile("[\ud800-\udfff]")
_LONGEST_INPUT = 200
_SHOWN_BY = ("failed", "error", "skipped", "passed", "flaky", "broke", "fixed", "new")


class PageData:
    """Gathers the results. A line that many transcripts have, such as a prompt, is kept once."""

    def __init__(self, run: SuiteResult, causes: Sequence[Cause]) -> None:
        self._lines: dict[tuple[str, Drawn], int] = {}
        self._causes: dict[str, list[int]] = {}
        for number, cause in enumerate(causes, 1):
            for name in cause.ids:
                self._causes.setdefault(name, []).append(number)
        self._changes = {
            name: change
            for change in ("broke", "fixed", "new")
            for name in getattr(run.baseline, change, ())
        }
        self._labs = {check.id: lab.id for lab in run.labs for check in lab.checks}
        checks = sorted(run.checks, key=lambda check: check.verdict == "passed")
        self.counts = Counter(dict.fromkeys(_SHOWN_BY, 0))
        """How many results have each verdict or mark, by which the page can filter."""
        self._results = [self._result(check) for check in checks]
        for result in self._results:
            self.counts.update([result["verdict"], *result.get("marks", ())])
        self._variants = list(dict.fromkeys(case.variant for case in run.cases))

    def to_script(self) -> str:
        """Writes JSON that can stand in a `script` element, whatever its texts hold."""
        data = {"results": self._results, "variants": self._variants, "lines": list(self._lines)}
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        # Half of a surrogate pair is spelled out, as it is in the rest of the page and its links.
        text = _HALF_OF_A_PAIR.sub(lambda half: rf"\\u{ord(half[0]):x}", text)
        return text.replace("<", r"\u003c")

    def _result(self, check: CheckResult) -> dict[str, Any]:
        change = self._changes.get(check.id)
        result: dict[str, Any] = {
            "id": check.id,
            "title": check.title,
            "verdict": check.verdict,
            "marks": [change] if change else [],
            "causes": self._causes.get(check.id),
        }
        if not isinstance(check, CaseResult):
            return _given(result | {"lab": self._labs.get(check.id), "takes": [self._take(check)]})
        has_own_failures = check.takes and not any(take.failures for take in check.takes)
        result["marks"] += _marks_of(check)
        result |= {
            "address": check.address if check.variant else None,
            "variant": check.variant,
            "tags": check.tags,
            "row": list(check.row.items()),
            "input": _input_of(check),
            "tally": f"{check.passes}/{len(check.takes)}" if check.takes else None,
            "takes": [self._take(take) for take in check.all_takes],
            "failures": list(map(_failure, check.failures)) if has_own_failures else None,
            "sweep": [_matrix(matrix) for matrix in layout.matrices(check.sweep)],
            "audit": [(m.name, m.shown_outcome, audits.told(m), m.command) for m in check.audit],
        }
        return _given(result)

    def _take(self, take: CheckResult) -> dict[str, Any]:
        transcript = take.transcript if isinstance(take, TakeResult) else []
        diffs = [diff for failure in take.failures for diff in failure.diffs]
        return _given(
            {
                "verdict": take.verdict,
                "evidence": None if take.failures else take.evidence,
                "facts": " · ".join(_facts_of(take)),
                "failures": list(map(_failure, take.failures)),
                "transcript": [self._number_of(line, diffs) for line in transcript],
            }
        )

    def _number_of(self, line: Line, diffs: Sequence[Diff]) -> int:
        text = _drawn(line.text, diffs) if line.role in ("drift", "miss") else line.text
        return self._lines.setdefault((line.role, text), len(self._lines))


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _drawn(text: str, diffs: Iterable[Diff]) -> Drawn:
    return tuple((span.side, span.text) for span in spans_in(text, diffs)) if diffs else text


def _failure(failure: Failure) -> dict[str, Any]:
    return {"expected": failure.expected, "actual": _drawn(failure.actual, failure.diffs)} | _given(
        {"cause": failure.cause, "traceback": failure.traceback}
    )


def _marks_of(case: CaseResult) -> Iterator[str]:
    if case.takes and case.is_flaky:
        yield "flaky"
    if any(take.model_graded for take in (case, *case.takes)):
        yield "model-graded"
    if any(take.simulated for take in (case, *case.takes)):
        yield "simulated"


def _facts_of(take: CheckResult) -> Iterator[str]:
    if isinstance(take, TakeResult):
        seconds = take.recorded_seconds
        yield plural(take.calls, "call")
        yield layout.describe_tokens([take.tokens])
        yield "cost unknown" if take.cost is None else dollars(take.cost)
        yield "recorded time unknown" if seconds is None else f"{duration(seconds)} recorded"
        yield from (f"{name} {score:.3g}" for name, score in take.scores.items())
    if take.seconds:
        yield f"ran in {take.seconds:.2f} s"


def _input_of(case: CaseResult) -> str | None:
    """Gives what was sent in the step that failed, or else the first thing that was sent."""
    take = next(iter(failing_parts(case)), None)
    lines = take.transcript if isinstance(take, TakeResult) else []
    lines = lines or case.all_takes[0].transcript
    steps = [_STEP.fullmatch(line.text) for line in lines if line.role == "step"]
    sent = {f"step {step[1]}": step[2] for step in steps if step}
    place = take.failures[0].expected.partition(":")[0] if take is not None else ""
    said = (line.text for line in lines if line.role == "user")
    found = sent.get(place) or next(iter(sent.values()), None) or next(said, None)
    return found and shorten(found, _LONGEST_INPUT)


def _matrix(matrix: layout.Matrix) -> dict[str, Any]:
    rows = [(site, [cell and vars(cell) for cell in row]) for site, row in matrix.rows.items()]
    return {"faults": matrix.faults, "rows": rows}
