"""What the cases that failed have in common, where chance would not explain it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import exp, lgamma, log
from typing import Literal, NamedTuple

from agenarc._base.text import escape_controls, shorten
from agenarc.reports.results import CaseResult

FALSE_ALARMS = 0.01
"""At most this share of runs show a pattern, if their cases fail at random."""
_MOST_PATTERNS = 5
_MOST_NAMED = 3


class Trait(NamedTuple):
    """Something that cases can share: a column's value, a tag or a file."""

    kind: Literal["column", "tag", "file"]
    name: str
    value: str = ""

    def __str__(self) -> str:
        if self.kind != "column":
            return f"the {self.kind} {escape_controls(self.name)}"
        name, value = escape_controls(self.name), escape_controls(shorten(self.value, 60))
        return f"{name} = {value}" if value.strip() else f"no {name}"


@dataclass(frozen=True)
class Pattern:
    """Cases that share a trait, and fail more often than the others. As text it is a sentence."""

    traits: tuple[Trait, ...]
    """Each of them picks out the very same cases."""
    variant: str | None
    failed: int
    cases: int
    others_failed: int
    others: int

    def __str__(self) -> str:
        first, *rest = self.traits[:_MOST_NAMED]
        noun = "rows" if first.kind == "column" else "cases"
        some = "All" if self.failed == self.cases else f"{self.failed:,} of the"
        also = f" (and {', '.join(map(str, rest))})" if rest else ""
        where = f" in the variant {escape_controls(self.variant)}" if self.variant else ""
        others = f"{self.others_failed:,}" if self.others_failed else "none"
        return (
            f"{some} {self.cases:,} {noun} with {first}{also} fail{where}, "
            f"against {others} of the other {self.others:,}."
        )


class _Candidate(NamedTuple):
    traits: tuple[Trait, ...]
    members: frozenset[int]
    peers: frozenset[int]
    """The members, and the cases to compare them with: for a column, the rows that have it."""


def patterns_in(cases: Sequence[CaseResult]) -> list[Pattern]:
    """Finds the column values and tags that go with failing, those with most failures first.

    Each is put to Fisher's exact test, with Bonferroni's correction for the number that were tried.
    A case counts once however many takes it has, and each variant is looked at alone.
    """
    variants: dict[str | None, list[CaseResult]] = {}
    for case in cases:
        variants.setdefault(case.variant, []).append(case)
    level = FALSE_ALARMS / max(len(variants), 1)
    found = [one for own in variants.values() for one in _patterns_of_variant(own, level)]
    return sorted(found, key=lambda pattern: -pattern.failed)[:_MOST_PATTERNS]


def _patterns_of_variant(cases: list[CaseResult], level: float) -> Iterator[Pattern]:
    failed = frozenset(at for at, case in enumerate(cases) if case.verdict in ("failed", "error"))
    if not 0 < len(failed) < len(cases):
        return
    candidates = _candidates(cases)
    level = log(level / max(len(candidates), 1))
    explained: frozenset[int] = frozenset()
    # A trait that only travels with a clearer one is no news, so each round sets its cases aside.
    for _ in range(2 * _MOST_PATTERNS):
        ranked = sorted(_tested(candidates, failed, explained), key=lambda pair: pair[0])
        if not ranked or ranked[0][0] > level:
            return
        best = ranked[0][1]
        for chance, one in ranked:
            if chance <= level and (one is best or _is_as_likely_a_cause(one, best, failed)):
                candidates.remove(one)
                if pattern := _pattern_of(one, failed, cases[0].variant):
                    yield pattern
        explained |= best.members


def _candidates(cases: list[CaseResult]) -> list[_Candidate]:
    members: dict[Trait, list[int]] = {}
    columns: dict[str, list[int]] = {}
    for at, case in enumerate(cases):
        for name, value in case.row.items():
            members.setdefault(Trait("column", name, value), []).append(at)
            columns.setdefault(name, []).append(at)
        for tag in dict.fromkeys(case.tags):
            members.setdefault(Trait("tag", tag), []).append(at)
        members.setdefault(Trait("file", case.address.partition("::")[0]), []).append(at)
    everyone = frozenset(range(len(cases)))
    having = {name: frozenset(rows) for name, rows in columns.items()}
    alike: dict[tuple[frozenset[int], frozenset[int]], list[Trait]] = {}
    for trait, own in members.items():
        peers = having[trait.name] if trait.kind == "column" else everyone
        if 1 < len(own) < len(peers):
            alike.setdefault((frozenset(own), peers), []).append(trait)
    return [_Candidate(tuple(traits), *sets) for sets, traits in alike.items()]


def _tested(
    candidates: list[_Candidate], failed: frozenset[int], set_aside: frozenset[int]
) -> Iterator[tuple[float, _Candidate]]:
    totals: dict[int, tuple[int, int]] = {}  # by `id`, since equal sets are slow to compare
    for one in candidates:
        if id(one.peers) not in totals:
            peers = one.peers - set_aside
            totals[id(one.peers)] = len(peers & failed), len(peers)
        members = one.members - set_aside
        yield _log_chance(len(members & failed), len(members), *totals[id(one.peers)]), one


def _log_chance(failed: int, drawn: int, all_failed: int, total: int) -> float:
    """Gives the chance of at least `failed` failures among `drawn` cases, picked at random.

    It is a logarithm, since the chances of large groups are too small for a float.
    """
    if failed * total <= drawn * all_failed:
        return 0
    ways = [
        _log_choices(all_failed, k) + _log_choices(total - all_failed, drawn - k)
        for k in range(failed, min(drawn, all_failed) + 1)
    ]
    return ways[0] + log(sum(exp(way - ways[0]) for way in ways)) - _log_choices(total, drawn)


def _log_choices(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def _is_as_likely_a_cause(one: _Candidate, best: _Candidate, failed: frozenset[int]) -> bool:
    """Whether it holds most of the best one's failures, and its cases fail at least as often."""
    own, theirs = one.members & failed, best.members & failed
    is_as_bad = len(own) * len(best.members) >= len(theirs) * len(one.members)
    return is_as_bad and 2 * len(own & theirs) > len(theirs)


def _pattern_of(one: _Candidate, failed: frozenset[int], variant: str | None) -> Pattern | None:
    """Words a finding. A file gives none: it is tried only so that its rows take no blame."""
    traits = tuple(trait for trait in one.traits if trait.kind != "file")
    others = one.peers - one.members
    counts = len(one.members & failed), len(one.members), len(others & failed), len(others)
    stands_out = counts[0] * counts[3] > counts[2] * counts[1]
    return Pattern(traits, variant, *counts) if traits and stands_out else None
