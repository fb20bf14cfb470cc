"""The paths of `changes`, such as `orders.*.items[0]`, and the places that they cover."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from agenarc._base.trees import Steps, children
from agenarc._base.values import json_or_none
from agenarc.cases.differing import ABSENT, Discrepancy
from agenarc.cases.placeholders import Values, fill_text

_PART = re.compile(
    r"""(?: ^ | (?<=.)\. ) (?: (?P<bare> (?: \{\{.*?\}\} | [^.\[\]"] )+ ) | (?P<quoted> QUOTED ) )
      | \[ (?: (?P<within> \{\{.*?\}\} | [^\]"']+ ) | (?P<key> QUOTED | '[^']*' ) )? \]
    """.replace("QUOTED", r'"(?:[^"\\]|\\.)*"'),
    re.VERBOSE,
)


class Part(NamedTuple):
    """One key or position, as the texts between its stars."""

    texts: tuple[str, ...]

    @property
    def name(self) -> str | None:
        """The one key that it stands for, if it has no star."""
        return self.texts[0] if len(self.texts) == 1 else None

    def fits(self, step: str | int) -> bool:
        if len(self.texts) == 1:
            return str(step) == self.texts[0]
        return bool(re.fullmatch(".*".join(map(re.escape, self.texts)), str(step), re.DOTALL))

    def among(self, *values: Any) -> dict[str | int, list[Any]]:
        """Finds what it names inside any of the values, and gives what each of them has there."""
        insides = list(map(children, values))
        keys = dict.fromkeys(key for inside in insides for key in inside if self.fits(key))
        return {key: [inside.get(key, ABSENT) for inside in insides] for key in keys}


ANY = Part(("", ""))


@dataclass(frozen=True)
class PathPattern:
    """A path, in which `*` stands for any key or part of one. It covers all that lies below it."""

    text: str
    parts: tuple[Part, ...]

    def fits(self, steps: Steps) -> bool:
        """Whether the two agree for as far as both go."""
        return all(part.fits(step) for part, step in zip(self.parts, steps, strict=False))

    def covers(self, steps: Steps) -> bool:
        return len(steps) >= len(self.parts) and self.fits(steps)

    def changed_by(self, change: Discrepancy, old: Any, new: Any) -> Iterator[Discrepancy]:
        """Gives the pattern's own places that one difference between `old` and `new` alters."""
        if not self.fits(change.steps):
            return
        if len(change.steps) <= len(self.parts):
            yield from self._below(change)
            return
        steps = change.steps[: len(self.parts)]
        for step in steps:
            old, new = old[step], new[step]
        yield Discrepancy(steps, old, new)

    def _below(self, change: Discrepancy) -> Iterator[Discrepancy]:
        if len(change.steps) == len(self.parts):
            yield change
            return
        for key, pair in self.parts[len(change.steps)].among(change.old, change.new).items():
            yield from self._below(Discrepancy((*change.steps, key), *pair))

    def lacking_in(self, *values: Any) -> tuple[Part, list[str]] | None:
        """Finds the first part that none of the values has, and the keys that stand in its place.

        A star over an empty list or mapping lacks nothing: what may come there cannot be known.
        """
        level = list(values)
        for part in self.parts:
            holders = [one for one in level if isinstance(one, dict | list)]
            level = [item for one in holders for (item,) in part.among(one).values()]
            if not level:
                keys = dict.fromkeys(str(key) for one in holders for key in children(one))
                return None if holders and part == ANY else (part, list(keys))
        return None


def read_path(written: str, values: Values | None = None) -> PathPattern:
    """Reads a path, or raises ValueError. What a placeholder gives stays one plain key."""
    parts, end = list[Part](), 0
    while end < len(written) or not parts:
        if not (found := _PART.match(written, end)):
            example = 'orders.7.status, items[*].price or users."a@b.c"'
            raise ValueError(f"'{written}' is not a path, such as {example}")
        end, quoted = found.end(), found["quoted"] or found["key"]
        if quoted:
            texts = [json_or_none(quoted) or quoted[1:-1]]
        else:
            texts = _between_stars(found["bare"] or found["within"] or "*")
        parts.append(_filled(texts, values))
    return PathPattern(written if values is None else fill_text(written, values), tuple(parts))


def read_file_path(written: str, values: Values) -> PathPattern:
    """Reads the path of a file or folder, whose parts lie between slashes."""
    names = [name for name in written.split("/") if name not in ("", ".")]
    parts = tuple(_filled(_between_stars(name), values) for name in names)
    return PathPattern(fill_text(written, values), parts)


def _between_stars(text: str) -> list[str]:
    return re.split(r"\*+(?![^{]*\}\})", text)


def _filled(texts: list[str], values: Values | None) -> Part:
    return Part(tuple(text if values is None else fill_text(text, values) for text in texts))


def uncovered(change: Discrepancy, patterns: list[PathPattern]) -> bool:
    """Whether a difference goes beyond the patterns.

    A list or mapping that comes or goes does not, if all that it holds is covered.
    """
    near = [pattern for pattern in patterns if pattern.fits(change.steps)]
    if not near or any(pattern.covers(change.steps) for pattern in near):
        return not near
    sides = [side for side in (change.old, change.new) if side is not ABSENT and side is not None]
    if len(sides) != 1 or not isinstance(sides[0], dict | list):
        return True
    inside = children(sides[0]).items()
    return any(uncovered(Discrepancy((*change.steps, k), ABSENT, v), near) for k, v in inside)
