"""The groupings and tables that several reports share."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple, get_args

from agenarc._base.text import escape_controls, plural, some_of
from agenarc._base.word_diffs import Diff
from agenarc.reports.figures import dollars, duration, interval, percent, total
from agenarc.reports.results import CaseResult, Cell, CheckResult, Failure, Survival
from agenarc.reports.statistics import Estimate, grouped
from agenarc.reports.suite import SuiteResult

SUMMARY_HEADERS = ("Case", "Passed", "Score", "Calls", "Tokens")
AUDIT_OUTCOMES = ("caught", "equivalent", "survived", "allowed")


class Matrix(NamedTuple):
    """One case's sweep at one kind of site, such as its model calls."""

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
        cases = (c for c in checks if isinstance(c, CaseResult) and c.id in sharing)
        tapes = (take.tape for case in cases for take in case.all_takes)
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
    return grouped(cases, lambda case: [case.address.partition("::")[0]])


def summary_rows(cases: list[CaseResult]) -> Iterator[tuple[str, ...]]:
    for file, rows in by_file(cases).items():
        passed = sum(row.verdict == "passed" for row in rows)
        calls, tokens = sum(r.calls for r in rows), total(r.tokens for r in rows)
        score = percent(fmean(row.share for row in rows))
        yield file, f"{passed:,}/{len(rows):,}", score, f"{calls:,}", tokens


def describe_tokens(counts: Iterable[int | None]) -> str:
    """Gives a sum of tokens in words, such as `12 tokens` or `tokens unknown`."""
    count = total(counts)
    return {"unknown": "tokens unknown", "1": "1 token"}.get(count, f"{count} tokens")


def headline(run: SuiteResult, quoted: Callable[[str], str] = str) -> str:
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
    if run.selection:
        parts.append(f"Only the cases chosen by {quoted(run.selection)} ran.")
    if simulated := sum(case.simulated for case in run.cases):
        parts.append(f"{plural(simulated, 'case')} with a simulated user.")
    if graded := sum(case.model_graded for case in run.cases):
        parts.append(f"{plural(graded, 'case')} model-graded.")
    if outcomes := Counter(cell.outcome for case in run.cases for cell in case.sweep):
        counts = (f"{outcomes[name]} {name}" for name in get_args(Survival) if outcomes[name])
        parts.append(f"Sweep: {', '.join(counts)}.")
    if any("audit" in case.trials for case in run.cases):
        fates = Counter(one.shown_outcome for case in run.cases for one in case.audit)
        counts = (f"{fates[name]:,} {name}" for name in AUDIT_OUTCOMES if fates[name])
        parts.append(f"Audit: {', '.join(counts) or 'no mutant was played'}.")
    return " ".join(parts)


def measures(cases: Sequence[CaseResult], stats: Estimate) -> Iterator[str]:
    """Gives what a run says beyond its verdict, in sentences. A green regression suite has few."""
    if stats.cases > 1 and (stats.score < 1 or stats.takes > stats.cases):
        takes = f" in {plural(stats.takes, 'take')}" * (stats.takes > stats.cases)
        yield f"Over {stats.cases:,} cases{takes}, the score's 95% interval is {interval(stats)}."
    costs, times = [c.cost for c in cases], [c.recorded_seconds for c in cases]
    spent = [f"Cost {total(costs, dollars)}."] * any(costs)
    spent += [f"Recorded time {total(times, duration)}."] * any(times)
    if spent:
        yield " ".join(spent)


def flaky_names(cases: Sequence[CaseResult]) -> list[str]:
    """Names each case of which only some takes passed, with how many did."""
    return [f"{case.id} ({case.passes}/{len(case.takes)})" for case in cases if case.is_flaky]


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
