"""Expectations that might catch a survivor, made from what two plain runs had in common."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from agenarc._base.documents import OneLine, format_yaml
from agenarc._base.secrets import REDACTED
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.auditions import Deed, Findings, Remedy
from agenarc.cases.differing import children
from agenarc.cases.matchers import OPERATORS

_LONGEST_PHRASE = 60
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_ENDINGS: dict[str, dict[str, bool]] = {
    **dict.fromkeys(("failed", "may have failed", "denied"), {"failed": True}),  # noqa: RUF024
    "unanswered": {"answered": False},
}


def remedies_for(first: Findings, again: Findings, row: Mapping[str, Any]) -> tuple[Remedy, ...]:
    """Lists the candidates, the best first. A run shows whether each holds, and what it catches."""
    found = [*_for_tools(first.deeds, again.deeds), *_for_replies(first, again)]
    cells = {as_text(value): name for name, value in row.items() if name.isidentifier()}
    return tuple(one._replace(written=_as_written(one.written, cells)) for one in found)


def as_yaml(remedy: Remedy) -> str:
    """Writes a remedy as an entry of `expect`."""
    written = remedy.written
    if remedy.key == "tools":
        calls = [one if isinstance(one, str) else OneLine(one) for one in written["exact"]]
        written = {"exact": calls, "times": OneLine(written["times"])}
    else:
        written = OneLine(written)
    return format_yaml({remedy.key: written}).rstrip("\n")


def _for_tools(first: list[Deed] | None, again: list[Deed] | None) -> Iterator[Remedy]:
    if not first or not again or [d.name for d in first] != [d.name for d in again]:
        return
    calls = [_entry(one, other) for one, other in zip(first, again, strict=True)]
    # `exact` overlooks a second try that fails, as one of a refund that was just made would.
    times = {name: {"max": count} for name, count in Counter(d.name for d in first).items()}
    yield Remedy(None, "tools", {"exact": calls, "times": times})


def _entry(deed: Deed, again: Deed) -> str | dict[str, Any]:
    args = _steady(deed.args, again.args)
    more = ({} if args is None else {"args": args}) | _ENDINGS.get(deed.state, {})
    return {"name": deed.name, **more} if more else deed.name


def _steady(value: Any, again: Any) -> Any:
    """Gives a matcher for all of a value that is the same on each run, or None if nothing is."""
    keys = value if isinstance(value, dict) and isinstance(again, dict) else ()
    if keys and all(key.isidentifier() and key not in OPERATORS for key in keys):
        parts = {key: _steady(item, again.get(key)) for key, item in value.items()}
        return {key: part for key, part in parts.items() if part is not None} or None
    if value != again or value in (None, {}) or _is_hidden(as_text(value)):
        return None
    return {"equals": value} if isinstance(value, dict | list) else value


def _for_replies(first: Findings, again: Findings) -> Iterator[Remedy]:
    for step, reply in first.replies.items():
        key, other = first.reply_keys[step], again.replies.get(step, "")
        cues = (c for c in first.lines.cues if c.speaker == "agent" and first.step_of(c) == step)
        said = [text for cue in cues if cue.reply for text in _texts_of(cue.reply)]
        phrases = [
            p for text in reversed(said) for p in _phrases(text) if p in reply and p in other
        ]
        if phrases := [phrase for phrase in phrases if not _is_hidden(phrase)]:
            with_a_figure = (phrase for phrase in phrases if re.search(r"\d", phrase))
            yield Remedy(step, key, {"contains": next(with_a_figure, phrases[0])})
        data = json_or_none(reply)
        if isinstance(data, dict) and (matcher := _steady(data, json_or_none(other))):
            yield Remedy(step, "json", matcher)
        elif reply == other and not _is_hidden(reply):
            yield Remedy(step, key, {"equals": reply if key == "reply" or data is None else data})


def _texts_of(reply: Any) -> Iterator[str]:
    waiting = [json_or_none(reply.text) or reply.text, *(call.args for call in reply.calls)]
    for item in waiting:
        waiting += children(item).values()
        if isinstance(item, str) and (not reply.calls or item is not reply.text):
            yield item


def _phrases(text: str) -> Iterator[str]:
    """Gives the start of each sentence, and for one that has a fresh id, its first few words."""
    sentences = [one.strip().rstrip(".!? ") for one in _SENTENCE_END.split(text)]
    for sentence in filter(None, sentences):
        is_long = len(sentence) > _LONGEST_PHRASE
        yield sentence[:_LONGEST_PHRASE].rsplit(" ", 1)[0] if is_long else sentence
    yield from (" ".join(one.split()[:2]) for one in sentences if len(one.split()) > 2)


def _is_hidden(text: str) -> bool:
    return REDACTED in text or "<<tape:" in text


def _as_written(data: Any, cells: Mapping[str, str], key: str = "") -> Any:
    """Escapes braces, and names a row's column in place of its value, so that other rows fit."""
    if isinstance(data, dict):
        return {name: _as_written(item, cells, name) for name, item in data.items()}
    if isinstance(data, list):
        return [_as_written(item, cells, key) for item in data]
    is_a_value = key not in ("name", "exact", "max", "failed", "answered")
    if is_a_value and data != "" and (column := cells.get(as_text(data))):
        return f"{{{{{column}}}}}"
    if not isinstance(data, str):
        return data
    text = data.replace("{{", "\\{{")
    within = [cell for cell in cells if len(cell) > 2 and cell in text] if key == "contains" else []
    longest = max(within, key=len, default="")
    return text.replace(longest, f"{{{{{cells[longest]}}}}}") if longest else text
