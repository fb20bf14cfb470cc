"""How a request differs from a turn's, and the `volatile:` entry that would make that go away."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from agenarc._base.text import escape_controls
from agenarc._base.text_edits import apply_edits
from agenarc._base.word_diffs import Diff, DiffSpan, diff_of, replacements
from agenarc.tape.file.last_run import MODEL, PROMPT, TOOL_RESULT
from agenarc.tape.matching.bindings import TurnComparison
from agenarc.tape.matching.pieces import Content, Leaf, Piece
from agenarc.tape.matching.tokens import Scanner
from agenarc.tape.placeholders import has_mark_in_base64

_MOST_LINES = 6
_NAME_THE_MODEL = (("model",), ("models",), ("(deployment)",))


def word_diff(old: str, new: str) -> str:
    """Shows the first few changes between two texts on one line, as `[-old-]{+new+}`."""
    return str(text_diff("", old, new))


def text_diff(place: str, old: str, new: str) -> Diff:
    """Compares two texts. The ids and times around a change are only named."""
    return diff_of(place, old, new, _without_tokens)


def diffs_in(comparison: TurnComparison, hide: Callable[[str], str]) -> list[Diff]:
    """Gives a diff for each of the first few places that differ, after `hide` has seen it."""
    differences = [(hide(at), hide(old), hide(new)) for at, old, new in _differences(comparison)]
    diffs = [text_diff(*difference) for difference in differences[:_MOST_LINES]]
    if rest := differences[_MOST_LINES:]:
        places = ", ".join(place for place, _, _ in rest[:_MOST_LINES])
        more = DiffSpan("same", places + ", ..." * (len(rest) > _MOST_LINES))
        checksum = sum(text_diff(*difference).checksum for difference in rest[:_MOST_LINES])
        diffs.append(Diff(f"...and {len(rest):,} more", (more,), checksum).mapped(escape_controls))
    return diffs


def what_changed(comparison: TurnComparison) -> list[str]:
    """Says which of the model, a tool result and the prompt differ, the gravest first."""
    zones = {
        MODEL if slot in _NAME_THE_MODEL else comparison.zone_of(slot)
        for slot in comparison.differing
    }
    kinds = {MODEL: MODEL in zones, TOOL_RESULT: "tool" in zones, PROMPT: zones - {MODEL, "tool"}}
    return [kind for kind, has_changed in kinds.items() if has_changed]


def volatile_hint(comparison: TurnComparison) -> str | None:
    """Suggests a `volatile:` entry, if every difference looks like a generated value."""
    differences = list(islice(_differences(comparison), _MOST_LINES))
    if any(has_mark_in_base64(old) for _, old, _ in differences):
        return None  # the stand-in of a file looks generated
    patterns = [
        _pattern(old[: one.start], old[one.start : one.end], new[one.new_start : one.new_end])
        for _, old, new in differences
        for one in replacements(old, new)
    ]
    if not patterns or None in patterns or MODEL in what_changed(comparison):
        return None
    entries = ", ".join(dict.fromkeys("'" + str(p).replace("'", "''") + "'" for p in patterns))
    return f"If that differs on every run, add to the tape: volatile: [{entries}]"


def _differences(comparison: TurnComparison) -> Iterator[tuple[str, str, str]]:
    for slot in comparison.differing:
        old, new = comparison.recorded.pieces.get(slot), comparison.live.pieces.get(slot)
        if old and new:
            yield from _leaf_differences(old.content, new, comparison)
        elif slot[0] != "tools" or len(slot) == 1:  # the list of names shows an added tool
            yield (old or new or comparison.live.pieces[slot]).label, _gist(old), _gist(new)


def _leaf_differences(
    old: Content, new: Piece, comparison: TurnComparison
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


def _without_tokens(text: str) -> str:
    return apply_edits(text, ((t.start, t.end, f"<{t.kind}>") for t in Scanner([]).scan(text)))


def _pattern(before: str, was: str, now: str) -> str | None:
    if re.fullmatch(r"\d{4}-\d\d-\d\d(?:T.+)?|\d+:\d\d:\d\d.*", was):  # the present is bound
        return None
    old, new = (re.split(r"([-_.:])", word) for word in (was, now))
    runs = old[::2] + new[::2]
    looks_generated = re.search(r"\d", was + now) or len(was) >= 8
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
    is_distinct = len(was) >= 8 or any(part.isalpha() for part in parts)
    context = re.search(r"[ -~]{1,12}$", before[-12:])
    start = r"\b" if is_distinct or not context else f"(?<={re.escape(context[0])})"
    return start + "".join(parts) + r"\b"


def _run_pattern(a: str, b: str, has_letters: bool) -> str:
    if (a + b).isdigit() and len(a) < 6:
        return "[0-9a-f]+" if has_letters else r"\d+"
    letters = "0-9a-f" if re.fullmatch("[0-9a-f]+", a + b) else "0-9A-Za-z"
    return f"[{letters}]" + (f"{{{len(a)}}}" if len(a) == len(b) else "+")
