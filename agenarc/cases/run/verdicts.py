"""From the attempts at a case's takes to its result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os.path import relpath
from pathlib import Path
from statistics import fmean
from typing import Any

from agenarc._base.text import plural, with_short_paths
from agenarc.cases.attempt import Attempt
from agenarc.reports import (
    Audited,
    Cell,
    Ending,
    Failure,
    MutantResult,
    TakeResult,
    Trial,
    audit_failures,
    describe_tokens,
    in_take,
)
from agenarc.tape import Price

_ERRORS = (Ending.CANNOT_RUN, Ending.CHECK_CRASHED, Ending.CANNOT_CHECK)
_ROUNDING = 1e-9


@dataclass
class PlayedTake:
    """How one take went: its plain replay, and the further trials if that passed."""

    number: int
    base: Attempt
    seconds: float = 0
    cells: list[Cell] = field(default_factory=list)
    failed_trial: Trial | None = None
    trial_failures: list[Failure] = field(default_factory=list)
    mutants: list[MutantResult] = field(default_factory=list)


def take_result(played: PlayedTake, prices: Mapping[str, Price]) -> dict[str, Any]:
    """Gives the fields of a `TakeResult` for a take's plain replay, but for its id and title."""
    base = played.base
    failures = [failure.mapped(with_short_paths) for failure in base.failures]
    return {
        "verdict": "error" if base.ending in _ERRORS else "failed" if failures else "passed",
        "evidence": failures[0].actual if failures else _what_held(base),
        "failures": failures,
        "ending": base.ending,
        "only_scored_low": base.ending is Ending.FINISHED and bool(failures),
        "calls": base.calls,
        "tokens": base.tokens,
        "cost": base.spending.known_cost(prices) if base.is_complete else None,
        "recorded_seconds": base.spending.seconds if base.is_complete else None,
        "scores": base.scores,
        "model_graded": base.model_graded > 0,
        "simulated": base.simulated,
        "transcript": base.transcript,
        "drift": base.drift and replace(base.drift, tape=_from_here(base.drift.tape)),
        "tape": base.tape,
        "notes": list(map(with_short_paths, base.notes)),
    }


def of_all_takes(takes: Sequence[TakeResult], min_pass: float) -> dict[str, Any]:
    """Gives the same fields for a case with several takes."""
    passed = sum(map(bool, takes))
    are_all_scored = all(take or take.only_scored_low for take in takes)
    passes = are_all_scored and passed / len(takes) + _ROUNDING >= min_pass
    # What no share excuses comes first.
    in_order = sorted(enumerate(takes, 1), key=lambda each: each[1].only_scored_low)
    failures = [in_take(n, f) for n, take in in_order if not passes for f in take.failures]
    has_error = any(take.verdict == "error" for take in takes)
    calls, tokens = sum(take.calls for take in takes), [take.tokens for take in takes]
    tally = f"{passed:,} of {len(takes):,} takes passed" + f" (min_pass {min_pass:g})" * (
        min_pass < 1
    )
    counts = f"{plural(calls, 'call')}, {describe_tokens(tokens)}"
    scored = dict.fromkeys(name for take in takes for name in take.scores)
    return {
        "verdict": "passed" if passes else "error" if has_error else "failed",
        "evidence": f"{tally}: {failures[0].actual}" if failures else f"{tally}, {counts}",
        "failures": failures,
        "ending": min((take.ending for take in takes), key=list(Ending).index),
        "only_scored_low": are_all_scored and not passes,
        "calls": calls,
        "tokens": _sum_if_known(tokens),
        "cost": _sum_if_known(take.cost for take in takes),
        "recorded_seconds": _sum_if_known(take.recorded_seconds for take in takes),
        "scores": {
            name: fmean(t.scores[name] for t in takes if name in t.scores) for name in scored
        },
        "model_graded": any(take.model_graded for take in takes),
        "simulated": any(take.simulated for take in takes),
        "notes": list(dict.fromkeys(note for take in takes for note in take.notes)),
        "takes": takes,
    }


def after_trials(
    plain: dict[str, Any], played: Sequence[PlayedTake], repeat: int, names_takes: bool
) -> dict[str, Any]:
    """Gives the fields that a case's repeats and sweeps add to its `plain` ones, or change."""
    cells = [
        replace(cell, site=f"{cell.site} (take {one.number})") if len(played) > 1 else cell
        for one in played
        for cell in one.cells
    ]
    failures = [
        (in_take(one.number, failure) if names_takes else failure).mapped(with_short_paths)
        for one in played
        for failure in one.trial_failures
    ]
    has_passed = plain["verdict"] == "passed"
    if not failures:
        held = [f"the same in {plural(repeat, 'repeat')}"] * bool(repeat)
        held += [f"{plural(len(cells), 'fault')} swept"] * bool(cells)
        return {"sweep": cells, "evidence": ", ".join([plain["evidence"], *held * has_passed])}
    failed = next(one.failed_trial for one in played if one.failed_trial)
    is_untold = failed == "sweep" and all(cell.outcome != "broken" for cell in cells)
    return {
        "sweep": cells,
        "verdict": ("error" if is_untold else "failed") if has_passed else plain["verdict"],
        "evidence": failures[0].actual if has_passed else plain["evidence"],
        "failures": plain["failures"] + failures,
        "only_scored_low": False,
        "failed_trial": failed if has_passed else None,
    }


def after_audit(so_far: dict[str, Any], played: Sequence[PlayedTake]) -> dict[str, Any]:
    """Gives the fields that an audit adds or changes."""
    mutants = [mutant for one in played for mutant in one.mutants]
    found = [one.base.findings for one in played if one.base.findings]
    tried = (c for one in played if len(one.mutants) > 1 for c in one.base.checked)
    written = (c for c in tried if c.subject != "budget" and not c.name.endswith(": simulate"))
    audited = Audited(
        tuple(dict.fromkeys(c.name for c in written)),
        tuple(sorted({name for one in found for name in one.offered})),
        tuple(sorted({name for one in found for name in one.called})),
    )
    fields: dict[str, Any] = {"audit": mutants, "audited": audited}
    has_passed = so_far["verdict"] == "passed"
    if not (failures := [failure.mapped(with_short_paths) for failure in audit_failures(mutants)]):
        held = f", {plural(len(mutants), 'mutant')} tried" * has_passed
        return fields | {"evidence": so_far["evidence"] + held}
    fields |= {"failures": so_far["failures"] + failures, "only_scored_low": False}
    if has_passed:
        fields |= {"verdict": "failed", "evidence": failures[0].actual, "failed_trial": "audit"}
    return fields


def _what_held(base: Attempt) -> str:
    graded = f" ({base.model_graded} model-graded)" if base.model_graded else ""
    held = f"{plural(base.held, 'expectation')} held{graded}"
    return f"{held}, {plural(base.calls, 'call')}, {describe_tokens([base.tokens])}"


def _sum_if_known(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    return None if None in listed else round(sum(filter(None, listed)), 12)


def _from_here(path: str) -> str:
    try:
        return Path(relpath(path)).as_posix()
    except ValueError:  # it is on another drive
        return Path(path).as_posix()
