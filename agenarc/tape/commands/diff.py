"""Does `tape diff`, which compares two tapes conversation by conversation."""

from collections.abc import Iterator
from difflib import unified_diff

from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls
from agenarc.tape.file.descriptions import describe_turn
from agenarc.tape.file.exchange import SESSION_HEADER, Exchange
from agenarc.tape.file.format import Tape
from agenarc.tape.matching.bindings import Bindings
from agenarc.tape.matching.clock import Clock
from agenarc.tape.matching.diffs import diffs_in, word_diff
from agenarc.tape.matching.echoes import Echoes
from agenarc.tape.matching.view import ENDPOINT, View, Viewer
from agenarc.tape.rewrite import rewrite_response
from agenarc.tape.wire import Response, decode_reply


def diff_tapes(old: Tape, new: Tape) -> list[str]:
    """Lists how two tapes differ, other than in order, ids, times and chunking."""
    lines = []
    for key in ("ignore", "volatile"):
        if (before := getattr(old, key)) != (after := getattr(new, key)):
            lines.append(f"{key}: {word_diff(' '.join(before), ' '.join(after))}")
    for line in list(unified_diff(_script(old), _script(new), n=0))[2:]:
        if not line.startswith("@"):
            lines.append(f"{line[0]} scripted turn {escape_controls(line[1:])}")
    return [*lines, *_recordings(old, new)]


def _script(tape: Tape) -> list[str]:
    scripted = (turn for turn in tape.turns if not isinstance(turn, Exchange))
    return [turn.model_dump_json(exclude_defaults=True) for turn in scripted]


def _recordings(old: Tape, new: Tape) -> Iterator[str]:
    viewer = Viewer([*old.ignore, *new.ignore, SESSION_HEADER], old.volatile + new.volatile)
    bindings = Bindings(viewer.scanner, old.now, Clock(new.now, at=0))
    waiting: dict[object, dict[int, View]] = {}
    olds, shown, secrets = old.exchanges, set[str](), Secrets()
    for index, turn in olds.items():
        view = viewer.view(turn.sent)
        waiting.setdefault(_place(view), {})[index] = view
    for index, turn in new.exchanges.items():
        view = viewer.view(turn.sent)
        if not (partners := waiting.get(_place(view))):
            yield f"+ turn {index + 1}: {' -> '.join(describe_turn(turn, secrets))}"
            continue
        partner = next((i for i, v in partners.items() if v.shape == view.shape), min(partners))
        comparison = bindings.compare(partners.pop(partner), view)
        bindings.adopt(comparison)
        # What one turn's diff has shown comes back in the history of all that follow.
        lines = [line for line in map(str, diffs_in(comparison)) if line not in shown]
        shown.update(lines)
        was = olds[partner]
        answer = Echoes().answer(was, turn.sent.headers, turn.sent.content)
        before = _said(was, rewrite_response(answer, bindings.to_live(), was.sent.dialect))
        if before != (after := _said(turn, turn.response)):
            lines.append(f"reply: {word_diff(before, after)}")
        if lines:
            yield f"~ turn {partner + 1} -> {index + 1}: {describe_turn(turn, secrets)[0]}"
            yield from (f"    {line}" for line in lines)
    for index in sorted(index for partners in waiting.values() for index in partners):
        yield f"- turn {index + 1}: {' -> '.join(describe_turn(olds[index], secrets))}"


def _place(view: View) -> object:
    """Names a point in a conversation by what the user has said and how many results have come."""
    pieces = view.pieces.values()
    asked = tuple(piece.content.shape for piece in pieces if piece.zone == "user")
    return view.pieces[ENDPOINT,].content.shape, asked, sum(p.zone == "tool" for p in pieces)


def _said(turn: Exchange, response: Response) -> str:
    if reply := decode_reply(response, turn.sent.dialect):
        calls = [f"{call.name}({call.args})" for call in reply.calls]
        finish = "" if reply.finish == "stop" else f"({reply.finish})"
        parts = [reply.thinking, reply.text, *calls, finish]
    else:
        parts = [str(response.status or ""), response.content.decode(errors="backslashreplace")]
    return " ".join(filter(None, [*parts, response.breaks]))
