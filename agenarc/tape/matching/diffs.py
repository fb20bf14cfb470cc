"""Short word-level diffs, and the `volatile:` entry that would make one go away."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from agenarc._base.secrets import apply_edits
from agenarc._base.text import escape_controls
from agenarc.tape.matching.bindings import Comparison
from agenarc.tape.matching.tokens import Scanner
from agenarc.tape.matching.view import Content, Leaf, Piece

_WORD = re.compile(r"[A-Za-z0-9_]+(?:[-.:][A-Za-z0-9_]+)*|[^\W\u2e80-\uffff]+|\s+|.", re.DOTALL)
_CONTEXT = 24
_LONGEST_CHANGE = 200
_MOST_CHANGES = 3
_MOST_LINES = 6
_MOST_WORDS_TO_ALIGN = 2000


class Change(NamedTuple):
    before: str
    old: str
    new: str
    after: str


def changes(old: str, new: str) -> list[Change]:
    a, b = _WORD.findall(old), _WORD.findall(new)
    head = _common_length(a, b)
    tail = _common_length(a[head:][::-1], b[head:][::-1])
    spans = [[head, len(a) - tail, head, len(b) - tail]] if a != b else []
    if spans and len(a) + len(b) - 2 * (head + tail) <= _MOST_WORDS_TO_ALIGN:
        matcher = SequenceMatcher(None, a[head : len(a) - tail], b[head : len(b) - tail])
        spans = []
        for tag, *ends in matcher.get_opcodes():
            span = [head + end for end in ends]
            if tag != "equal" and spans and not "".join(a[spans[-1][1] : span[0]]).strip():
                spans[-1][1::2] = span[1::2]  # only a space lies between: one change
            elif tag != "equal":
                spans.append(span)
    return [
        Change(*map("".join, (a[max(0, i - _CONTEXT) : i], a[i:j], b[k:m], a[j : j + _CONTEXT])))
        for i, j, k, m in spans
    ]


def _common_length(a: list[str], b: list[str]) -> int:
    differing = (at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))


def word_diff(old: str, new: str) -> str:
    """Shows the first few changes between two texts on one line, as `[-old-]{+new+}`."""
    found = changes(old, new)
    shown = [_show(change) for change in found[:_MOST_CHANGES]]
    more = [f"and {len(found) - _MOST_CHANGES} more"] if len(found) > _MOST_CHANGES else []
    return escape_controls(" | ".join(shown + more))


def diff_lines(comparison: Comparison) -> list[str]:
    """Gives a line for each place that differs, marked as `[-recorded-]{+sent+}`."""
    differences = islice(_differences(comparison), _MOST_LINES + 1)
    lines = [f"{escape_controls(place)}: {word_diff(old, new)}" for place, old, new in differences]
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "...and more."]


def volatile_hint(comparison: Comparison) -> str | None:
    """Suggests a `volatile:` entry, if every difference looks like a generated value."""
    differences = islice(_differences(comparison), _MOST_LINES)
    patterns = [_pattern(change) for _, old, new in differences for change in changes(old, new)]
    if not patterns or None in patterns:
        return None
    entries = ", ".join(dict.fromkeys("'" + str(p).replace("'", "''") + "'" for p in patterns))
    return f"If that differs on every run, add to the tape: volatile: [{entries}]"


def _differences(comparison: Comparison) -> Iterator[tuple[str, str, str]]:
    for slot in comparison.differing:
        old, new = comparison.recorded.pieces.get(slot), comparison.live.pieces.get(slot)
        if old and new:
            yield from _leaf_differences(old.content, new, comparison)
        elif slot[0] != "tools" or len(slot) == 1:  # the list of names shows an added tool
            yield (old or new or comparison.live.pieces[slot]).label, _gist(old), _gist(new)


def _leaf_differences(
    old: Content, new: Piece, comparison: Comparison
) -> Iterator[tuple[str, str, str]]:
    for path in new.content.leaves | old.leaves:
        a, b = old.leaves.get(path), new.content.leaves.get(path)
        before, after = comparison.live_text(a) if a else "", b.text if b else ""
        place = new.label + ("" if path in (".content", ".output") else path)
        if before != after:
            yield place, before, after
        elif not (a and b and a.is_string == b.is_string):
            yield place, _as_json(a), _as_json(b)


def _as_json(leaf: Leaf | None) -> str:
    return "" if leaf is None else f'"{leaf.text}"' if leaf.is_string else leaf.text


def _gist(piece: Piece | None) -> str:
    leaves = piece.content.leaves.items() if piece else ()
    texts = [leaf.text for path, leaf in leaves if not path.endswith((".role", ".type"))]
    return " ".join(texts) or ('""' if piece else "")


def _show(change: Change) -> str:
    def short(text: str) -> str:
        half = _LONGEST_CHANGE // 2
        return text if len(text) <= _LONGEST_CHANGE else f"{text[:half]}...{text[-half:]}"

    # Without this run's ids and times, the same change reads the same in every tape.
    left, right = (
        apply_edits(text, ((t.start, t.end, f"<{t.kind}>") for t in Scanner([]).scan(text)))
        for text in (change.before, change.after)
    )
    before, after = left[-_CONTEXT:], right[:_CONTEXT]
    removed = f"[-{short(change.old)}-]" if change.old else ""
    added = f"{{+{short(change.new)}+}}" if change.new else ""
    return "..." * (before != left) + before + removed + added + after + "..." * (after != right)


def _pattern(change: Change) -> str | None:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", change.old):  # today's date is bound, so it is another
        return None
    old, new = (re.split(r"([-_.:])", word) for word in (change.old, change.new))
    runs = old[::2] + new[::2]
    looks_generated = re.search(r"\d", change.old + change.new) or len(change.old) >= 8
    if old[1::2] != new[1::2] or not all(r.isascii() and r.isalnum() for r in runs):
        return None
    if not looks_generated or all(re.fullmatch("[A-Z]?[g-z]?[a-z]*[g-z][a-z]*", r) for r in runs):
        return None
    # In an id with letters, such as a UUID, a group may hold only digits by chance.
    has_letters = any(a != b and not (a + b).isdigit() for a, b in zip(old, new, strict=True))
    parts = [
        re.escape(a) if a == b and not re.search(r"\d", a) else _run_pattern(a, b, has_letters)
        for a, b in zip(old, new, strict=True)
    ]
    is_distinct = len(change.old) >= 8 or any(part.isalpha() for part in parts)
    context = re.search(r"[ -~]{1,12}$", change.before)
    start = r"\b" if is_distinct or not context else f"(?<={re.escape(context[0])})"
    return start + "".join(parts) + r"\b"


def _run_pattern(a: str, b: str, has_letters: bool) -> str:
    if (a + b).isdigit() and len(a) < 6:
        return "[0-9a-f]+" if has_letters else r"\d+"
    letters = "0-9a-f" if re.fullmatch("[0-9a-f]+", a + b) else "0-9A-Za-z"
    return f"[{letters}]" + (f"{{{len(a)}}}" if len(a) == len(b) else "+")
