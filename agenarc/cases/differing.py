"""Finds the places at which two values differ, and words them for a failure."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from itertools import zip_longest
from typing import Any

from agenarc._base.secrets import Secrets
from agenarc._base.text import plural, shorten
from agenarc._base.trees import Steps
from agenarc._base.values import UNREADABLE, as_data, as_text, spelling_of
from agenarc.cases.blind_spots import CannotCheck

_MOST_LISTED = 20
_LONGEST_VALUE = 200
_PLAIN_KEY = re.compile(r"""[^\s.\[\]"'*{}]+""")
_UNREADABLE = UNREADABLE.encode()


class Absent(Enum):
    """Stands for the value of a place that is not there, which null does not."""

    ABSENT = "absent"


ABSENT = Absent.ABSENT


@dataclass(frozen=True)
class Discrepancy:
    """One place at which two values differ. A side that lacks it has `ABSENT`."""

    steps: Steps
    old: Any
    new: Any

    @property
    def path(self) -> str:
        """The place, as `changes` takes it, such as `orders.7.items[0]`."""
        return path_of(self.steps)

    @property
    def is_unreadable(self) -> bool:
        """Whether it is an object that cannot be seen into, and so may or may not differ."""
        return all(isinstance(v, str) and v.startswith(UNREADABLE) for v in (self.old, self.new))

    def __str__(self) -> str:
        if self.old is ABSENT:
            return f"{self.path}: added {_shown(self.new)}"
        if self.new is ABSENT:
            return f"{self.path}: removed {_shown(self.old)}"
        old, new = _from_where_they_part(self.old, self.new)
        return f"{self.path}: {_shown(old)} -> {_shown(new)}"


def differences(old: Any, new: Any) -> list[Discrepancy]:
    """Lists the places at which two values differ, as JSON data. The order of keys is none."""
    return list(_between(old, new, ()))


def assert_same(actual: Any, expected: Any) -> None:
    """Fails with each path at which `actual` differs, and its expected and actual values."""
    __tracebackhide__ = True
    found = differences(expected, actual)
    if certain := [one for one in found if not one.is_unreadable]:
        heading = f"differs in {plural(len(certain), 'place')} (expected -> actual):"
        raise AssertionError(f"{heading}\n{listed(certain)}")
    require_readable(found, "that two values are the same")


def require_readable(found: Sequence[Discrepancy], what: str) -> None:
    for one in found:
        if one.is_unreadable:
            raise CannotCheck(what, f"{one.path} is {one.new}, which is not data. Leave it out.")


def listed(found: Sequence[Discrepancy]) -> str:
    """Gives a line for each of the first few, without what is kept under a name like `api_key`."""
    first, secrets = found[:_MOST_LISTED], Secrets()
    for one in first:
        name = str(one.steps[-1]) if one.steps else ""
        secrets.add_fields([{name: value} for value in (one.old, one.new) if value is not ABSENT])
    more = [f"and {len(found) - len(first):,} more"] * (len(found) > len(first))
    return secrets.text("\n".join([*map(str, first), *more]))


def path_of(steps: Steps) -> str:
    def written(step: str | int) -> str:
        if isinstance(step, int):
            return f"[{step}]"
        return "." + (step if _PLAIN_KEY.fullmatch(step) else json.dumps(step, ensure_ascii=False))

    return "".join(map(written, steps)).removeprefix(".") or "the whole value"


def _between(old: Any, new: Any, at: Steps) -> Iterator[Discrepancy]:
    if _is_surely_same(old, new):
        return
    old, new = _outer_data(old), _outer_data(new)
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _between(old.get(key, ABSENT), new.get(key, ABSENT), (*at, key))
    elif isinstance(old, list) and isinstance(new, list):
        # An item that is put in or taken out moves those after it, and does not change them.
        kept = _same_at_end(old, new) if len(old) != len(new) else 0
        pairs = zip_longest(old[: len(old) - kept], new[: len(new) - kept], fillvalue=ABSENT)
        for index, (before, after) in enumerate(pairs):
            yield from _between(before, after, (*at, index))
    else:
        found = Discrepancy(at, *(one if one is ABSENT else as_data(one) for one in (old, new)))
        is_equal = old == new and isinstance(old, bool) == isinstance(new, bool)
        if found.is_unreadable or not (is_equal or (old != old and new != new)):
            yield found


def _is_surely_same(old: Any, new: Any) -> bool:
    """Compares in C, for speed. Equality alone would take true for 1, and pass the unreadable."""
    with suppress(ValueError, TypeError, RecursionError):
        if old == new:
            stored = spelling_of(old)
            return stored == spelling_of(new) and _UNREADABLE not in stored
    return False


def _outer_data(value: Any) -> Any:
    """Makes only the outermost level JSON data, since most of what is inside need not be read."""
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(value)
    return value if value is ABSENT else as_data(value)


def _same_at_end(old: list[Any], new: list[Any]) -> int:
    """Counts the last items that are the same, leaving to the start those that fit there too."""

    def run_of(pairs: Iterator[tuple[Any, Any]]) -> int:
        differing = (n for n, pair in enumerate(pairs) if any(_between(*pair, ())))
        return next(differing, min(len(old), len(new)))

    at_start = run_of(zip(old, new, strict=False))
    at_end = run_of(zip(reversed(old), reversed(new), strict=False))
    return min(at_end, min(len(old), len(new)) - at_start)


def _from_where_they_part(old: Any, new: Any) -> tuple[Any, Any]:
    """Drops the start that two long texts share. Half a word could be half a secret."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return old, new
    shared = os.path.commonprefix([old, new])  # noqa: RUF071
    start = max(shared.rfind(gap, 0, max(len(shared) - 30, 0)) for gap in " \n")
    return (f"...{old[start:]}", f"...{new[start:]}") if start > 30 else (old, new)


def _shown(value: Any) -> str:
    return shorten(as_text([value])[1:-1], _LONGEST_VALUE)
