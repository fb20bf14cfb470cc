"""Does `tape diff`, which compares two tapes conversation by conversation."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from pathlib import Path

from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls
from agenarc._base.word_diffs import Diff
from agenarc.tape.commands.leaks import secrets_around
from agenarc.tape.dialects.neutral import Reply
from agenarc.tape.file.descriptions import describe_sent, describe_stale, describe_turn
from agenarc.tape.file.exchange import SESSION_HEADER, Exchange
from agenarc.tape.file.format import Tape
from agenarc.tape.matching.bindings import Bindings
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.constants import Constants
from agenarc.tape.matching.diffs import diffs_in, text_diff
from agenarc.tape.matching.echoes import Echoes
from agenarc.tape.matching.view import ENDPOINT, View, Viewer
from agenarc.tape.rewrite import rewrite_response
from agenarc.tape.wire import Response, decode_reply


@dataclass(frozen=True)
class TurnChange:
    """A turn that was added, removed or changed. Its texts hold no known secret."""

    heading: str
    """Such as `+ turn 3: user "Hi" -> say "Hello"`."""
    asked: str
    before: Sequence[str] = ()
    """What the model said and called, a part each. Empty for a new turn."""
    after: Sequence[str] = ()
    diffs: Sequence[Diff] = ()
    """How the request differs, without what an earlier turn has shown."""
    mark: str = ""
    """What became of its mark from `tape accept`, if that changed."""

    @property
    def reply_diff(self) -> Diff | None:
        """How the reply differs, for a turn that both tapes have."""
        if not (self.before and self.after) or self.before == self.after:
            return None
        return text_diff("reply", " ".join(self.before), " ".join(self.after))


@dataclass(frozen=True)
class TapeChange:
    """How a tape differs from its earlier self, other than in order, ids, times and chunking."""

    name: str = ""
    status: str = "changed"
    """Or `added`, `removed`, `moved` or `unreadable`."""
    remarks: Sequence[str] = ()
    """Lines on what is no recorded turn: its settings, its script, or why it cannot be read."""
    turns: Sequence[TurnChange] = field(default=())

    def lines(self) -> Iterator[str]:
        """Tells it in plain text."""
        yield from self.remarks
        for turn in self.turns:
            yield turn.heading
            yield from (f"    {x}" for x in (*turn.diffs, turn.reply_diff, turn.mark) if x)


def diff_tapes(old: Tape, new: Tape) -> list[str]:
    """Lists how two tapes differ, other than in order, ids, times and chunking."""
    return list(
        compare_tapes(old, new, secrets_around([Path(f"any{TAPE_SUFFIX}")], [old, new])).lines()
    )


def compare_tapes(old: Tape, new: Tape, secrets: Secrets) -> TapeChange:
    """Pairs the turns of two tapes by their place in a conversation."""
    lines = []
    for key in ("ignore", "volatile", "redact"):
        if (before := getattr(old, key)) != (after := getattr(new, key)):
            lines.append(str(text_diff(key, " ".join(before), " ".join(after))))
    if old.clock != new.clock:
        lines.append(str(text_diff("clock", old.clock, new.clock)))
    for line in list(unified_diff(_script(old), _script(new), n=0))[2:]:
        if not line.startswith("@"):
            lines.append(f"{line[0]} scripted turn {escape_controls(secrets.text(line[1:]))}")
    return TapeChange(remarks=lines, turns=list(_recordings(old, new, secrets)))


def _script(tape: Tape) -> list[str]:
    scripted = (turn for turn in tape.turns if not isinstance(turn, Exchange))
    return [turn.model_dump_json(exclude_defaults=True) for turn in scripted]


def _recordings(old: Tape, new: Tape, secrets: Secrets) -> Iterator[TurnChange]:
    viewer = Viewer([*old.ignore, *new.ignore, SESSION_HEADER], old.volatile + new.volatile)
    unproven = Tape(now=old.now, constants=old.constants)
    bindings = Bindings(viewer.scanner, unproven, Clock(new.now, at=0), Constants())
    waiting: dict[object, dict[int, View]] = {}
    olds, shown, has_new_reply = old.exchanges, set[str](), False
    for index, turn in olds.items():
        view = viewer.view(turn.sent)
        waiting.setdefault(_place(view), {})[index] = view
    for index, turn in new.exchanges.items():
        view, asked = viewer.view(turn.sent), describe_sent(turn.sent, secrets)
        after = _said(turn, turn.response, secrets)
        if not (partners := waiting.get(_place(view))):
            heading = f"+ turn {index + 1}: {' -> '.join(describe_turn(turn, secrets))}"
            yield TurnChange(heading, asked, after=after, mark=_mark("", turn.stale))
            continue
        partner = next((i for i, v in partners.items() if v.shape == view.shape), min(partners))
        comparison = bindings.compare(partners.pop(partner), view)
        bindings.adopt(comparison)
        # A changed reply, and what one turn's diff has shown, come back in all later histories.
        news = [s for s in comparison.differing if comparison.zone_of(s) != "assistant"]
        found = diffs_in(
            replace(comparison, differing=news) if has_new_reply else comparison, secrets.text
        )
        diffs = [diff for diff in found if str(diff) not in shown]
        shown.update(map(str, diffs))
        was = olds[partner]
        answer = Echoes().answer(was, turn.sent.headers, turn.sent.content)
        before = _said(was, rewrite_response(answer, bindings.to_live(), was.sent.dialect), secrets)
        has_new_reply |= before != after
        if (mark := _mark(was.stale, turn.stale)) or diffs or before != after:
            heading = f"~ turn {partner + 1} -> {index + 1}: {asked}"
            yield TurnChange(heading, asked, before, after, diffs, mark)
    for index in sorted(index for partners in waiting.values() for index in partners):
        asked, does = describe_turn(was := olds[index], secrets)
        said = _said(was, was.response, secrets)
        yield TurnChange(f"- turn {index + 1}: {asked} -> {does}", asked, before=said)


def _place(view: View) -> object:
    """Names a point in a conversation by what the user has said and how many results have come."""
    pieces = view.pieces.values()
    asked = tuple(piece.content.shape for piece in pieces if piece.zone == "user")
    return view.pieces[ENDPOINT,].content.shape, asked, sum(p.zone == "tool" for p in pieces)


def _mark(before: str, after: str) -> str:
    if before == after:
        return ""
    return f"accepted: the reply was {describe_stale(after)}" if after else "recorded again"


def _said(turn: Exchange, response: Response, secrets: Secrets) -> list[str]:
    if reply := decode_reply(response, turn.sent.dialect):
        parts = [part for choice in (reply, *reply.alternatives) for part in _parts_of(choice)]
        if reply.unread:  # it may differ there too
            parts.append(
                f"cannot read {', '.join(reply.unread)} ({zlib.crc32(response.content):08x})"
            )
    else:
        content = response.content.decode(errors="backslashreplace")
        parts = [f"status {response.status} {content}"] if response.status else []
    parts += [f"({response.breaks})"] if response.breaks else []
    return list(map(secrets.text, parts)) or ["(nothing)"]


def _parts_of(reply: Reply) -> Iterator[str]:
    texts = {"think": reply.thinking, "say": reply.text, "refuse": reply.refusal}
    yield from (f"{verb} {text}" for verb, text in texts.items() if text)
    for call in (*reply.hosted, *reply.calls):
        yield f"call {call.name}({json.dumps(call.args, ensure_ascii=False, sort_keys=True)})"
    yield from (f"result {call.result}" for call in reply.hosted if call.result)
    if reply.finish not in ("stop", "tool_calls"):
        yield f"({reply.finish or 'cut'})"
