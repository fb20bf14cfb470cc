"""What the reports say of an audit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from agenarc._base.text import plural
from agenarc.reports.layout import AUDIT_OUTCOMES, by_file
from agenarc.reports.results import CaseResult, Failure, MutantKind, MutantResult, Suggestion


class Gap(NamedTuple):
    """The survivors of one case that the same expectation would catch."""

    survivors: list[MutantResult]
    suggestion: Suggestion | None

    def as_failure(self) -> Failure:
        told = dict.fromkeys(line for one in self.survivors for line in _sentences(one))
        advice = f"Replay: {self.survivors[0].command}"
        if self.suggestion:
            advice = f"{self.suggestion.instruction}\n{_indented(self.suggestion.yaml)}\n{advice}"
        else:
            advice += f"\nIf that is fine, allow it: audit: {{allow: ['{self.survivors[0].name}']}}"
        return Failure("to notice a worse model", "\n".join(told), advice)


def audit_failures(mutants: Sequence[MutantResult]) -> list[Failure]:
    """Gives a failure for each expectation that a case lacks."""
    alike: dict[object, Gap] = {}
    for mutant in mutants:
        if mutant.fails:
            key = mutant.suggestion or mutant.name
            alike.setdefault(key, Gap([], mutant.suggestion)).survivors.append(mutant)
    return [gap.as_failure() for gap in alike.values()]


def table(cases: Sequence[CaseResult]) -> tuple[list[str], list[list[str]]] | None:
    """Counts the outcomes of each kind of mutant, under headers, if there are any."""
    counts = Counter((one.mutant, one.shown_outcome) for case in cases for one in case.audit)
    outcomes = [o for o in AUDIT_OUTCOMES if o != "allowed" or any(key[1] == o for key in counts)]
    rows = [
        [kind, *(f"{counts[kind, outcome]:,}" for outcome in outcomes)]
        for kind in get_args(MutantKind)
        if any(key[0] == kind for key in counts)
    ]
    return (["Audit", *map(str.capitalize, outcomes)], rows) if rows else None


def idle_expectations(cases: Sequence[CaseResult]) -> list[str]:
    """Names the expectations that caught no mutant, in any row or variant of their file."""
    names = []
    for file, rows in by_file([case for case in cases if case.audited]).items():
        caught = {name for case in rows for one in case.audit for name in one.caught_by}
        tried = (name for case in rows if case.audited for name in case.audited.expectations)
        names += [f"{file}, {name}" for name in dict.fromkeys(tried) if name not in caught]
    return names


def uncalled_tools(cases: Sequence[CaseResult]) -> list[str]:
    """Names the tools that some case's model is offered, and that no case calls."""
    audited = [case.audited for case in cases if case.audited]
    called = {name for one in audited for name in one.called}
    return sorted({name for one in audited for name in one.offered} - called)


def blind_spots(cases: Sequence[CaseResult]) -> Iterator[tuple[str, list[str]]]:
    """Gives each list of what the audit could not put to use, with its heading."""
    if idle := idle_expectations(cases):
        yield f"{plural(len(idle), 'expectation')} never caught anything", idle
    if uncalled := uncalled_tools(cases):
        yield f"No case calls {plural(len(uncalled), 'offered tool')}", uncalled
    unasked = (f"{c.id}, {name}" for c in cases for one in c.audit for name in one.unasked)
    if names := list(dict.fromkeys(unasked)):
        yield f"{plural(len(names), 'rubric')} had no recorded verdict for a changed reply", names


def told(mutant: MutantResult) -> str:
    """Says what a mutant does, and what caught it."""
    catchers = f" Caught by {', '.join(mutant.caught_by)}." if mutant.caught_by else ""
    return f"The model {_deed(mutant)}{catchers}"


def _deed(mutant: MutantResult) -> str:
    """Ends a sentence about the model."""
    text = f"{mutant.what} (take {mutant.take})" if mutant.take else mutant.what
    return text if text.endswith('."') else f"{text}."


def _sentences(mutant: MutantResult) -> Iterator[str]:
    yield f"It still passes if the model {_deed(mutant)}"
    yield from (f"  Not a catch: {reason}." for reason in mutant.reasons)


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())
