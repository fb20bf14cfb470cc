"""Tells how a suite's tapes have changed, in the terminal or for a pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.text import escape_controls, plural, shorten, some_of
from agenarc.reports.markdown import code, fenced, within_limit
from agenarc.tape import TapeChange, TurnChange

_SAME = "The tapes hold the same conversations."
_LONGEST_PART = 1200
_LONGEST_TAPE = 8000
_MOST_NAMED = 30


class TapeReview:
    """Changed tapes, with what several of them share taken out and told once."""

    def __init__(self, changes: Sequence[TapeChange]) -> None:
        self._all = changes
        found: dict[str, tuple[str, dict[str, None]]] = {}
        for change in changes:
            for turn in change.turns:
                told = {diff.change: str(diff) for diff in turn.diffs}
                for key, line in (told | ({turn.mark: turn.mark} if turn.mark else {})).items():
                    found.setdefault(key, (line, {}))[1][change.name] = None
        self._shared = {key for key, (_, names) in found.items() if len(names) > 1}
        self._groups: dict[tuple[str, ...], list[str]] = {}
        for key, (line, names) in found.items():
            if key in self._shared:
                self._groups.setdefault(tuple(names), []).append(line)
        rests = map(self._rest_of, changes)
        self._own = [c for c in rests if c.turns or c.remarks or c.status != "changed"]

    @property
    def summary(self) -> str:
        """The counts, in a sentence or two."""
        if not self._all:
            return _SAME
        counts = Counter(change.status for change in self._all)
        statuses = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
        changed = (change for change in self._all if change.status == "changed")
        anew = sum(any(turn.before != turn.after for turn in change.turns) for change in changed)
        replies = f" The replies differ in {anew:,}." if counts["changed"] else ""
        return f"{plural(len(self._all), 'tape')}: {statuses}.{replies}"

    def as_text(self) -> str:
        """Gives a line for each change."""
        lines = []
        for names, shared in self._groups.items():
            lines.append(f"In {len(names):,} tapes: {escape_controls(some_of(names))}")
            lines += (f"  {line}" for line in shared)
        for change in self._own:
            lines.append(f"{escape_controls(change.name)}: {change.status}")
            lines += (f"  {line}" for line in change.lines())
        return "\n".join([*lines, self.summary])

    def as_markdown(self) -> str:
        """Gives a comment for a pull request, in which a user's or model's words are only code."""
        return within_limit(self._blocks(), "`agenarc tape diff` prints it all.")

    def _rest_of(self, change: TapeChange) -> TapeChange:
        turns = (
            replace(
                turn,
                diffs=[diff for diff in turn.diffs if diff.change not in self._shared],
                mark="" if turn.mark in self._shared else turn.mark,
            )
            for turn in change.turns
        )
        return replace(change, turns=[t for t in turns if t.diffs or t.mark or t.before != t.after])

    def _blocks(self) -> Iterator[str]:
        yield f"## AgenArc: changed tapes\n\n{self.summary}"
        for names, shared in self._groups.items():
            listed = some_of([code(name.removesuffix(TAPE_SUFFIX)) for name in names], _MOST_NAMED)
            lines = shorten("\n".join(shared), _LONGEST_TAPE)
            yield f"### In {len(names):,} tapes\n\n{fenced(lines)}\n\n{listed}"
        for change in sorted(self._own, key=lambda change: change.status != "unreadable"):
            told = [
                line if line[0] in "+-" else f"! {line}" for line in filter(None, change.remarks)
            ]
            told += (line for turn in change.turns for line in _turn_lines(turn))
            heading = f"### {change.status.title()}: {code(change.name.removesuffix(TAPE_SUFFIX))}"
            text = shorten("\n".join(told), _LONGEST_TAPE)
            yield f"{heading}\n\n{fenced(text, 'diff')}" if told else heading


def _turn_lines(turn: TurnChange) -> Iterator[str]:
    """Gives lines of a `diff` block. Each has a sign of ours, so no text can pass for a change."""
    yield f"@@ {turn.asked} @@"
    yield from (f"! {line}" for line in (*turn.diffs, turn.mark) if line)
    is_in_other_order = turn.before != turn.after and set(turn.before) == set(turn.after)
    same = set() if is_in_other_order else set(turn.before) & set(turn.after)
    parts = [("-", part) for part in turn.before if part not in same]
    parts += [(" " if part in same else "+", part) for part in turn.after]
    for sign, part in parts:
        lines = shorten(part, _LONGEST_PART).splitlines()
        yield from (f"{sign} {'    ' * bool(n)}{escape_controls(x)}" for n, x in enumerate(lines))
    if turn.reply_diff and any(len(part) > _LONGEST_PART for _, part in parts):
        yield f"! {turn.reply_diff}"
