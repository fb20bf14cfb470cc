"""The groupings and tables that several reports share."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from agenarc._base.text import escape_controls, plural, some_of
from agenarc._base.word_diffs import Diff
from agenarc.reports.results import CaseResult, Cell, CheckResult, Failure, SuiteResult, Survival

SUMMARY_HEADERS = ("Case", "Passed", "Score", "Calls", "Tokens")


class Matrix(NamedTuple):
    """One case's sweep at its model calls, or at its checkpoints."""

    faults: list[str]
    rows: dict[str, list[Cell | None]]

    @property
    def outcomes(self) -> list[tuple[str, list[str]]]:
        return [(site, [c.outcome if c else "-" for c in row]) for site, row in self.rows.items()]


class SharedDrift:
    """The changes that several cases have drifted by, so that a report tells each only once."""

    def __init__(self, checks: Sequence[CheckResult]) -> None:
        found: dict[str, tuple[Diff, dict[str, None]]] = {}
        for check in checks:
            for failure in check.failures:
                for diff in failure.diffs if failure.is_drift else ():
                    found.setdefault(diff.change, (diff, {}))[1][check.id] = None
        self._changes = {change for change, (_, ids) in found.items() if len(ids) > 1}
        groups: dict[tuple[str, ...], list[Diff]] = {}
        for change, (diff, ids) in found.items():
            if change in self._changes:
                groups.setdefault(tuple(ids), []).append(diff)
        self.groups = sorted(groups.items(), key=lambda group: -len(group[0]))
        """The ids of some cases, and the diffs that they all have. The largest is first."""
        sharing = {name for ids in groups for name in ids}
        tapes = (c.tape for c in checks if isinstance(c, CaseResult) and c.id in sharing)
        self._flags = sorted({flag for tape in tapes if tape for flag in tape.accept_flags})

    @property
    def advice(self) -> str:
        command = " ".join(["agenarc tape accept", *self._flags])
        return f"Record again, or keep the old replies: {command}"

    def rest_of(self, check: CheckResult) -> list[Failure]:
        """Gives a check's failures without what is shared. None is left if that was all."""
        rest = []
        for failure in check.failures:
            own = tuple(diff for diff in failure.diffs if diff.change not in self._changes)
            if not failure.is_drift or len(own) == len(failure.diffs):
                rest.append(failure)
            elif own:
                lines = ["the shared drift, and:", *map(str, own)]
                rest.append(replace(failure, actual="\n".join(lines), diffs=own))
        return rest


def notes_of(run: SuiteResult) -> list[str]:
    """Gives the notes on the cases, with those that differ only in their tape as one."""
    alike: dict[str, list[str]] = {}
    for note in run.notes:
        is_on_stale = re.match(r"[\d,]+ turns? of .*?: (recorded for .*)", note)
        alike.setdefault(is_on_stale[1] if is_on_stale else note, []).append(note)
    notes = [
        same[0] if len(same) == 1 else f"{len(same):,} tapes have turns {what}"
        for what, same in alike.items()
    ]
    if unused := run.unused_tapes:
        advice = "`agenarc tape prune` removes them."
        notes.insert(
            0, f"No case or row uses {plural(len(unused), 'tape')}: {some_of(unused)}. {advice}"
        )
    return notes


def tally(checks: Sequence[CheckResult]) -> str:
    counts = Counter[str](check.verdict for check in checks)
    in_order = ("passed", "failed", "error", "skipped")
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in in_order if counts[verdict])


def by_file(cases: list[CaseResult]) -> dict[str, list[CaseResult]]:
    files: dict[str, list[CaseResult]] = {}
    for case in cases:
        files.setdefault(case.id.partition("::")[0], []).append(case)
    return files


def summary_rows(cases: list[CaseResult]) -> Iterator[tuple[str, ...]]:
    for file, rows in by_file(cases).items():
        passed = sum(row.verdict == "passed" for row in rows)
        calls, tokens = sum(r.calls for r in rows), token_total(r.tokens for r in rows)
        score = percent(passed / len(rows))
        yield file, f"{passed:,}/{len(rows):,}", score, f"{calls:,}", tokens


def token_total(counts: Iterable[int | None]) -> str:
    """Adds up counts, of which None is unknown: `12`, `at least 12` or `unknown`."""
    listed = list(counts)
    total = sum(filter(None, listed))
    if None not in listed:
        return f"{total:,}"
    return f"at least {total:,}" if total else "unknown"


def describe_tokens(counts: Iterable[int | None]) -> str:
    """Gives `token_total` in words, such as `12 tokens` or `tokens unknown`."""
    total = token_total(counts)
    return {"unknown": "tokens unknown", "1": "1 token"}.get(total, f"{total} tokens")


def percent(rate: float) -> str:
    """Formats a rate rounded down, so that 100% means all."""
    return f"{int(rate * 1000 + 1e-9) / 10:g}%"


def headline(run: SuiteResult) -> str:
    parts = [f"{tally(run.checks)}."] if run.checks else []
    if run.shard and not run.cases:
        parts.append(f"Shard {run.shard} is empty: the suite has fewer cases than shards.")
    if run.score is not None:
        needed = "" if run.min_score is None else f" ({percent(run.min_score)} needed)"
        calls, tokens = sum(c.calls for c in run.cases), (c.tokens for c in run.cases)
        if run.shard is None:
            parts.append(f"Score {percent(run.score)}{needed}.")
        elif run.suite_score is None:
            parts.append(f"Shard {run.shard} alone scores {percent(run.score)}{needed}.")
        else:
            parts.append(f"Shard {run.shard} alone scores {percent(run.score)},")
            parts.append(f"and the whole suite {percent(run.suite_score)}{needed}.")
        parts.append(f"{plural(calls, 'call')}, {describe_tokens(tokens)}.")
    if graded := sum(case.model_graded for case in run.cases):
        parts.append(f"{plural(graded, 'case')} model-graded.")
    if outcomes := Counter(cell.outcome for case in run.cases for cell in case.sweep):
        counts = (f"{outcomes[name]} {name}" for name in get_args(Survival) if outcomes[name])
        parts.append(f"Sweep: {', '.join(counts)}.")
    return " ".join(parts)


def matrices(cells: list[Cell]) -> Iterator[Matrix]:
    for kind in dict.fromkeys(cell.site.partition("-")[0] for cell in cells):
        own = {(cell.site, cell.fault): cell for cell in cells if cell.site.startswith(kind)}
        faults = list(dict.fromkeys(fault for _, fault in own))
        yield Matrix(faults, {site: [own.get((site, f)) for f in faults] for site, _ in own})


def failure_lines(failure: Failure, with_traceback: bool = False) -> Iterator[str]:
    rows = {"expected": failure.expected, "actual": failure.actual, "cause": failure.cause}
    for name, text in rows.items():
        for number, line in enumerate(text.splitlines()):
            yield f"{'' if number else name + ':':10}{escape_controls(line)}"
    if with_traceback:
        yield from map(escape_controls, failure.traceback.splitlines())
