"""Says in words what tapes, turns and requests hold, for ledgers, `tape show` and `tape check`."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from agenarc._base.lenient import arguments_text
from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls, plural
from agenarc.errors import FileError
from agenarc.tape.file.exchange import TOOL_METHOD, Exchange, Sent, as_storable
from agenarc.tape.file.format import Tape, read_tape
from agenarc.tape.file.turns import ScriptedTurn
from agenarc.tape.wire import Request, decode_reply


def quote(text: str, secrets: Secrets, limit: int = 80) -> str:
    """Quotes a text on one short line. Secrets go first, because a cut one is not recognised."""
    text = secrets.text(text)
    shown = json.dumps(text if len(text) <= limit else text[:limit] + "...", ensure_ascii=False)
    return escape_controls(shown)


def describe_request(request: Request, secrets: Secrets) -> str:
    """Says in a few words what a request asks for."""
    return describe_sent(Sent.of(request), secrets)


def describe_sent(sent: Sent, secrets: Secrets) -> str:
    if sent.method == TOOL_METHOD:
        return "@taped " + _describe_call(sent.url, arguments_text(sent.content), secrets)
    if (prompt := sent.prompt) is None:
        return f"{escape_controls(sent.method)} {quote(sent.url, secrets, 120)[1:-1]}"
    if results := prompt.tool_results:
        return "tool result " + ", ".join(quote(result.text, secrets, 40) for result in results)
    return f"user {quote(prompt.user, secrets)}"


def describe_turn(turn: ScriptedTurn | Exchange, secrets: Secrets) -> tuple[str, str]:
    """Says what the turn waits for, and what it then does."""
    if isinstance(turn, ScriptedTurn):
        return _describe_scripted(turn, secrets)
    response = turn.response
    if reply := decode_reply(response, turn.sent.dialect):
        calls = [(call.name, call.arguments) for call in (*reply.hosted, *reply.calls) if call.name]
        said = reply.text or (None if calls or reply.refusal else "")
        does = _describe_reply(reply.thinking, said, calls, secrets)
        does += [f"refuse {quote(reply.refusal, secrets)}"] if reply.refusal else []
        does += (f"cannot read {quote(part, secrets)[1:-1]}" for part in reply.unread)
    elif response.status:
        form, text = as_storable(response.content)
        shown = quote(text, secrets) if form == "text" else plural(len(response.content), "byte")
        does = [shown if turn.sent.method == TOOL_METHOD else f"status {response.status} {shown}"]
    else:
        does = []
    if response.breaks:
        does.append("partial" if response.breaks == "closed" else response.breaks)
    return describe_sent(turn.sent, secrets), ", ".join(does)


def _describe_reply(
    thinking: str, text: str | None, calls: Iterable[tuple[str, str]], secrets: Secrets
) -> list[str]:
    parts = [f"think {quote(thinking, secrets, 40)}"] if thinking else []
    if text is not None:
        parts.append(f"say {quote(text, secrets)}")
    return parts + [_describe_call(name, arguments, secrets) for name, arguments in calls]


def _describe_call(name: str, arguments: str, secrets: Secrets) -> str:
    shown = quote(arguments, secrets)[1:-1].replace('\\"', '"')
    return f"call {escape_controls(name)}({shown})"


def _describe_scripted(turn: ScriptedTurn, secrets: Secrets) -> tuple[str, str]:
    conditions = turn.when.texts if turn.when else {}
    verb = "is" if turn.when and turn.when.whole else "has"
    waits = ", ".join(f"{key} {verb} {quote(text, secrets)}" for key, text in conditions.items())
    text = None if turn.say is None else "".join(turn.say)
    calls = [(call.name, arguments_text(call.args)) for call in turn.call or []]
    does = _describe_reply(turn.think or "", text, calls, secrets)
    if turn.choices:
        does.append("say " + " or ".join(quote(text, secrets, 40) for text in turn.choices))
    if turn.refuse:
        does.append(f"refuse {quote(turn.refuse, secrets)}")
    if turn.error:
        does.append(f"error {turn.error}" + (f" {quote(turn.code, secrets)}" if turn.code else ""))
    if turn.cut or turn.finish:
        does.append(turn.finish or "cut")
    if turn.times != 1:
        does.append(f"times {turn.times}")
    return waits or "in order", ", ".join(does)


def describe_stale(mark: str) -> str:
    """Says what an accepted turn's mark means, such as `recorded for another model`."""
    kinds = ("an older prompt" if k == "prompt" else f"another {k}" for k in mark.split(", "))
    return escape_controls(f"recorded for {' and '.join(kinds)}")


def list_turns(tape: Tape, path: Path, secrets: Secrets | None = None) -> str:
    """Describes each turn of a tape in two lines: what it waits for, and what it does."""
    lines, secrets = [f"{path}: {plural(len(tape.turns), 'turn')}"], secrets or Secrets()
    lines += map(escape_controls, secrets.text(tape.note or "").splitlines())
    lines += (escape_controls(secrets.text(fact)) for fact in _facts_of(tape))
    for number, turn in enumerate(tape.turns, 1):
        asked, answered = describe_turn(turn, secrets)
        if isinstance(turn, Exchange) and turn.stale:
            asked += f"  [{describe_stale(turn.stale)}]"
        if isinstance(turn, Exchange) and (remarks := _remarks_on(turn)):
            answered += f"  [{remarks}]"
        lines += [f"{number:4}  {asked}", f"      -> {answered}"]
    return "\n".join(lines)


def _facts_of(tape: Tape) -> list[str]:
    facts = []
    if tape.recorded_at:
        zone = f" in {tape.zone}" if tape.zone else ""
        facts.append(f"recorded {tape.recorded_at.isoformat(' ', 'seconds')}{zone}")
    if tape.clock == "real":
        facts.append("replays on the real clock")
    if tape.varies is not None:
        facts.append(f"proven; varies: {', '.join(tape.varies) or 'nothing'}")
    elif tape.recorded_at:
        facts.append("not proven")
    return facts + [f"redacts {pattern}" for pattern in tape.redact]


def _remarks_on(turn: Exchange) -> str:
    times = (("at", turn.started), ("took", turn.seconds))
    remarks = [f"{word} {seconds:g} s" for word, seconds in times if seconds is not None]
    return ", ".join([*remarks, "spare"] if turn.spare else remarks)


def check_tape(path: Path) -> str:
    """Sums up a tape in a line, or raises FileError if it is malformed or a turn cannot play."""
    tape = read_tape(path)
    endless: dict[str, int] = {}
    for number, turn in enumerate(tape.turns, 1):
        if isinstance(turn, Exchange):
            continue
        condition = repr(turn.when)
        if condition in endless:
            why = f"turn {endless[condition]} has the same `when` and `times: any`"
            advice = "Move it ahead of that turn."
            raise FileError(path, f"turn {number} can never play: {why}. {advice}")
        if turn.times == "any":
            endless[condition] = number
    marks = Counter(turn.stale for turn in tape.exchanges.values() if turn.stale)
    remark = "".join(f", {count} {describe_stale(mark)}" for mark, count in marks.items())
    return f"{path}: ok, {plural(len(tape.turns), 'turn')}{remark}"
