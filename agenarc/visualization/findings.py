"""A case's result, its sweep and its audit, in the words of the Tests panel."""

import re
from collections.abc import Iterator
from typing import get_args

from agenarc._base.word_diffs import spans_in
from agenarc.reports import CaseResult, Cell, Failure, MutantResult, Survival
from agenarc.visualization.trace import Data

_MOST_FAILURES = 20
_MOST_LINES = 200
_FAULTS = {
    "429": "the provider answers “too many requests”",
    "500": "the provider answers with a server error",
    "timeout": "the provider does not answer in time",
    "cut": "the reply breaks off half-way",
    "bad-args": "the model calls a tool with arguments that are not JSON",
    "interrupt": "the run is stopped, and another message comes",
    "crash": "the process dies while it waits",
    "reorder": "the tools finish in another order",
    "tool-error": "the tool's server refuses",
    "tool-timeout": "the tool's server does not answer in time",
    "crash-before": "the process dies just before it saves",
    "crash-after": "the process dies just after it saves",
}
_ON_DRIFT = "If the change is meant, Record asks the model again, and Accept keeps its old replies."
_SITES = {"call": "model call", "tool": "tool call"}
_SURVIVALS: dict[Survival, tuple[str, str]] = {
    "recovered": ("passed", "The flow recovers"),
    "failed cleanly": ("passed", "The flow fails, and says so"),
    "left the tape": ("unknown", "The flow leaves the tape, so the sweep cannot tell"),
    "cannot tell": ("unknown", "The sweep cannot tell"),
    "broken": ("failed", "The flow breaks"),
}


def plain_verdict(result: CaseResult) -> str:
    """Gives the verdict on the replay alone, whatever a sweep or an audit found."""
    return "passed" if result.failed_trial else result.verdict


def summary_of(result: CaseResult) -> str:
    if result.failed_trial:
        return "Its expectations hold."
    if result:
        return result.evidence
    if any(take.drift for take in result.all_takes) and any(f.is_drift for f in result.failures):
        return "The flow now sends the model something other than what was recorded."
    return f"It {result.how_it_failed}."


def replay_of(result: CaseResult) -> Data:
    failures = [] if result.failed_trial else result.failures
    shown = next((take for take in result.all_takes if not take), result.all_takes[0])
    return {
        "failures": list(map(_failure, failures[:_MOST_FAILURES])),
        "moreFailures": len(failures[_MOST_FAILURES:]),
        "takes": [{"title": t.title, "verdict": t.verdict} for t in result.takes],
        "notes": result.notes,
        "row": result.row,
        "transcript": [vars(line) for line in shown.transcript[:_MOST_LINES]],
    }


def sweep_of(result: CaseResult) -> Iterator[Data]:
    """Groups the faults by how the flow took them, the worst first."""
    for outcome in reversed(get_args(Survival)):
        if cells := [cell for cell in result.sweep if cell.outcome == outcome]:
            tone, title = _SURVIVALS[outcome]
            yield {"tone": tone, "title": title, "items": list(map(_cell, cells))}


def audit_of(result: CaseResult) -> Iterator[Data]:
    """Groups the worse models by whether the case noticed them."""
    for outcome, tone, title in (
        ("survived", "failed", "The case would not notice"),
        ("allowed", "unknown", "The case allows"),
        ("equivalent", "unknown", "It makes no difference"),
        ("caught", "passed", "The case notices"),
    ):
        if mutants := [one for one in result.audit if one.shown_outcome == outcome]:
            yield {"tone": tone, "title": title, "items": list(map(_mutant, mutants))}


def _failure(failure: Failure) -> Data:
    actual, cause = failure.actual, failure.cause
    if failure.is_drift and failure.diffs:
        actual, cause = "\n".join(dict.fromkeys(map(str, failure.diffs))), _ON_DRIFT
    spans = [vars(span) for span in spans_in(actual, failure.diffs)]
    return {"expected": failure.expected, "spans": spans, "cause": cause}


def _cell(cell: Cell) -> Data:
    site = re.sub(r"^([a-z]+)-", lambda found: f"{_SITES.get(found[1], found[1])} ", cell.site)
    fault = _FAULTS.get(cell.fault, f"the fault “{cell.fault}” happens")
    told = {"text": f"At {site}, {fault}.", "detail": cell.reason}
    return told | {"code": cell.command if cell.outcome == "broken" else ""}


def _mutant(mutant: MutantResult) -> Data:
    take = f" (take {mutant.take})" if mutant.take else ""
    details = [f"Caught by {', '.join(mutant.caught_by)}."] * bool(mutant.caught_by)
    details += [f"Not a catch: {reason}." for reason in mutant.reasons if mutant.fails]
    code = ""
    if mutant.fails and mutant.suggestion:
        details.append(mutant.suggestion.instruction.replace("`", ""))
        code = mutant.suggestion.yaml
    elif mutant.fails:
        details.append("If that is fine, add to the case:")
        code = f"audit: {{allow: ['{mutant.name}']}}"
    text = f"The model {mutant.what}{take}" + "." * (not (mutant.what + take).endswith('."'))
    return {"text": text, "detail": " ".join(details), "code": code}
