"""Groups the checks that did not pass by what went wrong first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from agenarc._base.word_diffs import Diff
from agenarc.reports.layout import SharedDrift
from agenarc.reports.results import CaseResult, CheckResult, Ending, Failure, TakeResult

_PLACE = re.compile(r"\A(?:take \d+: )?(?:(?:step \d+|at the end)[^:]*: )?")
# What an expectation is about, and its operator: `reply {"contains":` of `reply {"contains": "a"}`.
# A check function's is its name.
_SUBJECT = re.compile(r'check \S+|(?:[^{["\d:]|(?<=\S)\d|\[\d+](?=\S))*(?::|\{"[^"]*":)?')
_LITERAL = re.compile(r"""(?<!\w)(?:"(?:[^"\\]|\\.)*"|'[^']*')|\S*/\S+|\w*\d\w*""")
_COMPARED_CHARACTERS = 300


@dataclass
class Cause:
    """One way of going wrong, and the checks that went that way."""

    ending: Ending
    expected: str
    """What they all expected, as far as they agree."""
    example: Failure
    """That of the first of them."""
    ids: dict[str, None] = field(default_factory=dict)


def causes_of(checks: Sequence[CheckResult], shared: SharedDrift) -> list[Cause]:
    """Gives the causes, the commonest first. A case whose takes differ may have several."""
    causes: dict[object, Cause] = {}
    for check in checks:
        for take in () if check else failing_parts(check):
            ending = take.ending if isinstance(take, TakeResult) else Ending.FINISHED
            for failure in shared.rest_of(take)[:1]:
                expected = _PLACE.sub("", failure.expected)
                key = _kind_of(expected, failure, ending) if isinstance(take, TakeResult) else None
                cause = causes.setdefault(key or expected, Cause(ending, expected, failure))
                cause.expected = _common_start(cause.expected, expected)
                cause.ids[check.id] = None
    drifts = [_drift(ids, diffs, shared.advice) for ids, diffs in shared.groups]
    return sorted([*drifts, *causes.values()], key=lambda cause: -len(cause.ids))


def failing_parts(check: CheckResult) -> list[CheckResult]:
    """Gives the takes that have a failure. If none has, the check itself may have one."""
    takes = check.takes if isinstance(check, CaseResult) else []
    return [take for take in takes if take.failures] or [check] * bool(check.failures)


def _kind_of(expected: str, failure: Failure, ending: Ending) -> tuple[str, ...]:
    """A missed expectation is known by its subject. Anything else is known by its message."""
    if ending is Ending.FINISHED:
        subject = _SUBJECT.match(expected)
        return (ending, subject[0] if subject else "")
    message = failure.actual[:_COMPARED_CHARACTERS].partition("\n")[0]
    return (ending, _LITERAL.sub("", expected), _LITERAL.sub("", message))


def _common_start(label: str, text: str) -> str:
    """Cuts the label back to the whole words with which the text also begins."""
    start = label.removesuffix("…")
    if text == label or (start != label and text.startswith(start)):
        return label
    while not text.startswith(start) or not (start.endswith(" ") or not start):
        start = start[: start.rfind(" ", 0, -1) + 1]
    return start + "…"


def _drift(ids: Sequence[str], diffs: Sequence[Diff], advice: str) -> Cause:
    actual = "\n".join(map(str, diffs))
    example = Failure("", actual, advice, diffs=tuple(diffs), is_drift=True)
    return Cause(Ending.LEFT_TAPE, "", example, dict.fromkeys(ids))
