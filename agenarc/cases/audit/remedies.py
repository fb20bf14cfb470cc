"""Expectations that might catch a survivor, made from what the plain runs had in common."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agenarc._base.documents import OneLine, format_yaml
from agenarc._base.secrets import REDACTED
from agenarc._base.text import escape_braces
from agenarc._base.trees import parts_of
from agenarc._base.values import as_text, json_or_none
from agenarc.cases.auditions import Deed, Findings, Remedy
from agenarc.cases.checks import Check
from agenarc.cases.file.case import Case
from agenarc.cases.matchers import OPERATORS
from agenarc.tape import CARRY_THE_REPLY

_LONGEST_PHRASE = 60
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_ENDINGS: dict[str, dict[str, bool]] = {
    **dict.fromkeys(("failed", "may have failed", "denied"), {"failed": True}),  # noqa: RUF024
    "unanswered": {"answered": False},
}


def remedies_for(case: Case, first: Findings, others: Sequence[Findings]) -> tuple[Remedy, ...]:
    """Lists the candidates, the best first. A run shows whether each holds, and what it catches."""
    found = [*_for_tools([first, *others]), *_for_replies(first, others)]
    cells = {as_text(value): name for name, value in case.row.items() if name.isidentifier()}
    written = (one._replace(written=_as_written(one.written, cells)) for one in found)
    return tuple(_with_what_is_there(case, one) for one in written)


def expected_in(case: Case, step: int | None) -> Mapping[str, Check]:
    """Gives a step's `expect`, or the case's own."""
    return (case.spec.expect if step is None else case.spec.steps[step - 1].expect) or {}


def as_yaml(remedy: Remedy) -> str:
    """Writes a remedy as an entry of `expect`."""
    if remedy.key != "tools":
        return format_yaml({remedy.key: OneLine(remedy.written)}).rstrip("\n")
    rules = {
        rule: OneLine(calls)
        if isinstance(calls, dict)
        else [one if isinstance(one, str) else OneLine(one) for one in calls]
        for rule, calls in remedy.written.items()
    }
    return format_yaml({"tools": rules}).rstrip("\n")


def _with_what_is_there(case: Case, remedy: Remedy) -> Remedy:
    """Keeps what the case expects under the same key, which pasting would otherwise lose."""
    if (check := expected_in(case, remedy.step).get(remedy.key)) is None:
        return remedy
    old, new = check.model_dump(warnings=False, exclude_unset=True, by_alias=True), remedy.written
    if not isinstance(old, dict):
        return remedy
    if remedy.key == "tools":  # its other rules say less than the new ones
        return remedy._replace(written=new | {rule: old[rule] for rule in old.keys() & {"never"}})
    merged = old | new
    if "contains" in old and "contains" in new:
        texts = old["contains"] if isinstance(old["contains"], list) else [old["contains"]]
        merged["contains"] = [*texts, new["contains"]]
    return remedy._replace(written=merged)


def _for_tools(runs: Sequence[Findings]) -> Iterator[Remedy]:
    if any(run.deeds is None for run in runs):
        return
    made = [[deed for deed in run.deeds or () if not _is_the_reply(deed)] for run in runs]
    counts = [Counter(deed.name for deed in deeds) for deeds in made]
    rule, alike = "exact", list(zip(*made, strict=False))
    if len({tuple(deed.name for deed in deeds) for deeds in made}) > 1:
        by_name = ([[d for d in deeds if d.name == name] for deeds in made] for name in counts[0])
        rule, alike = "any_order", [one for own in by_name for one in zip(*own, strict=False)]
        alike.sort(key=lambda deeds: deeds[0].name)
    # `exact` overlooks a second try that fails, as one of a refund that was just made would.
    names = sorted({name for count in counts for name in count})
    times = {name: {"max": max(count[name] for count in counts)} for name in names}
    calls = [_entry(deeds) for deeds in alike if len({deed.state for deed in deeds}) == 1]
    if times:
        yield Remedy(None, "tools", ({rule: calls} if calls else {}) | {"times": times})
    if calls:  # a limit cannot be checked where a reply names the tool as a program would
        yield Remedy(None, "tools", {rule: calls})


def _is_the_reply(deed: Deed) -> bool:
    return deed.state == "unanswered" and deed.name.startswith(CARRY_THE_REPLY)


def _entry(deeds: Sequence[Deed]) -> str | dict[str, Any]:
    name, args = deeds[0].name, _steady([deed.args for deed in deeds])
    more = ({} if args is None else {"args": args}) | _ENDINGS.get(deeds[0].state, {})
    return {"name": name, **more} if more else name


def _steady(values: Sequence[Any]) -> Any:
    """Gives a matcher for all of a value that is the same on each run, or None if nothing is."""
    value = values[0]
    keys = value if all(isinstance(one, dict) for one in values) else ()
    if keys and all(key.isidentifier() and key not in OPERATORS for key in keys):
        parts = {key: _steady([one.get(key) for one in values]) for key in keys}
        return {key: part for key, part in parts.items() if part is not None} or None
    if any(one != value for one in values) or value in (None, {}) or _is_hidden(as_text(value)):
        return None
    return {"equals": value} if isinstance(value, dict | list) else value


def _for_replies(first: Findings, others: Sequence[Findings]) -> Iterator[Remedy]:
    for step, reply in first.replies.items():
        key = first.reply_keys[step]
        replies = [reply, *(other.replies.get(step, "") for other in others)]
        cues = (c for c in first.lines.cues if c.speaker == "agent" and first.step_of(c) == step)
        said = [text for cue in cues if cue.reply for text in _texts_of(cue.reply)][::-1]
        for pieces in (_phrases, _words):
            shared = (p for text in said for p in pieces(text) if all(p in one for one in replies))
            if phrases := [phrase for phrase in shared if not _is_hidden(phrase)]:
                with_a_figure = (phrase for phrase in phrases if re.search(r"\d", phrase))
                yield Remedy(step, key, {"contains": next(with_a_figure, phrases[0])})
                break
        data = json_or_none(reply)
        if isinstance(data, dict) and (matcher := _steady(list(map(json_or_none, replies)))):
            yield Remedy(step, "json", matcher)
        elif len(set(replies)) == 1 and not _is_hidden(reply):
            yield Remedy(step, key, {"equals": reply if key == "reply" or data is None else data})


def _words(text: str) -> list[str]:
    """Gives what takes that are worded differently may still share, the longest first."""
    return sorted(re.findall(r"\w*\d\w*|\w{4,}", text), key=len, reverse=True)


def _texts_of(reply: Any) -> Iterator[str]:
    said = [json_or_none(reply.text) or reply.text, *(call.args for call in reply.calls)]
    for item in parts_of(said):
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
    is_a_value = key not in ("name", "exact", "any_order", "max", "failed", "answered")
    if is_a_value and data != "" and (column := cells.get(as_text(data))):
        return f"{{{{{column}}}}}"
    if not isinstance(data, str):
        return data
    text = escape_braces(data)
    within = [cell for cell in cells if cell.strip() and cell in text] if is_a_value else []
    if not within:
        return text
    longest_first = "|".join(map(re.escape, sorted(within, key=len, reverse=True)))
    whole_word = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)", re.ASCII)
    return whole_word.sub(lambda cell: f"{{{{{cells[cell[0]]}}}}}", text)
