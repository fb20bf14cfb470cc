"""Says which take of a case a failure is of."""

from dataclasses import replace

from agenarc.reports.results import Failure


def in_take(number: int, failure: Failure) -> Failure:
    """Gives a take's failure as its case shows it."""
    return replace(failure, expected=f"take {number}: {failure.expected}")
