"""Does `tape accept`, which keeps recorded replies for the requests that the last run sent."""

from dataclasses import replace
from pathlib import Path

from agenarc._base.secrets import Edit
from agenarc._base.text import plural
from agenarc.errors import AgenArcError
from agenarc.tape.file.exchange import Exchange, Sent
from agenarc.tape.file.format import Tape, read_tape
from agenarc.tape.file.last_run import LastRun, Proposal, forget, recall
from agenarc.tape.matching.tokens import Scanner
from agenarc.tape.recording.saving import save_tape
from agenarc.tape.rewrite import rewrite_response


def accept_drift(path: Path, turn: int | None = None) -> list[Proposal]:
    """Writes into the tape the last run's drifted requests, and the miss nearest to `turn`."""
    tape = read_tape(path)
    run = recall(path, tape) or LastRun([], [])
    accepted = {p.index: p for p in run.proposals if p.outcome == "drift"}
    if turn is not None and turn - 1 not in accepted:
        accepted[turn - 1] = _miss_for(turn, run, tape, path)
    if not accepted:
        return []
    turns, exchanges = list(tape.turns), tape.exchanges
    unused = {i: e for i, e in exchanges.items() if i not in run.used and i not in accepted}
    for index, proposal in accepted.items():
        old = exchanges[index]
        turns[index] = _with_request(old, proposal, tape)
        for other, exchange in unused.items():
            if exchange.sent == old.sent and not exchange.response.is_success:
                turns[other] = _with_request(exchange, proposal, tape)  # its failed attempts
            elif proposal.outcome == "miss" and (sent := _continued(exchange.sent, old, proposal)):
                turns[other] = _with_request(exchange, replace(proposal, sent=sent), tape)
    now = [*tape.now, *(time for p in accepted.values() for time in p.present)]
    save_tape(replace(tape, turns=turns, now=now), path)
    forget(path)
    return list(accepted.values())


def describe_accepted(accepted: dict[Path, list[Proposal]]) -> str:
    """Lists each distinct change, with the turns that it touches."""
    places: dict[str, dict[Path, list[int]]] = {}
    for path, proposals in accepted.items():
        for proposal in proposals:
            for line in proposal.diff:
                places.setdefault(line, {}).setdefault(path, []).append(proposal.index + 1)
    lines = []
    for line, tapes in places.items():
        lines.append(line)
        for path, numbers in tapes.items():
            listed = ", ".join(map(str, sorted(numbers)))
            lines.append(f"    {path}: {'turn' if len(numbers) == 1 else 'turns'} {listed}")
    total = plural(sum(map(len, accepted.values())), "turn")
    remark = "They stay marked as recorded for an older prompt until you record them again."
    return "\n".join([*lines, f"Accepted {total} in {plural(len(accepted), 'tape')}. {remark}"])


def _miss_for(turn: int, run: LastRun, tape: Tape, path: Path) -> Proposal:
    misses = [p for p in run.proposals if p.outcome == "miss"]
    nearest = [p for p in misses if p.index == turn - 1] or misses[: len(misses) == 1]
    exchange = tape.exchanges.get(turn - 1)
    if exchange is None:
        problem = f"turn {turn} is not a recorded turn. See `agenarc tape show`"
    elif turn - 1 in run.used:
        problem = f"turn {turn} answered another request of the last run. Record the missing turn"
    elif not nearest:
        problem = f"the last run had no miss near turn {turn}. Run again, and read its report"
    elif nearest[0].sent.dialect is not exchange.sent.dialect:
        problem = f"turn {turn} was recorded in another protocol than the miss. Record again"
    else:
        return replace(nearest[0], index=turn - 1)
    raise AgenArcError(f"{path}: {problem}.")


def _with_request(old: Exchange, proposal: Proposal, tape: Tape) -> Exchange:
    scanner = Scanner(tape.volatile)

    def times(text: str, key: str | None) -> list[Edit]:
        found = scanner.scan(text, key)
        return [(t.start, t.end, proposal.times[t.text]) for t in found if t.text in proposal.times]

    sent = replace(proposal.sent, headers={**old.sent.headers, **proposal.sent.headers})
    return Exchange(sent, rewrite_response(old.response, times, old.sent.dialect), "prompt")


def _continued(later: Sent, old: Exchange, proposal: Proposal) -> Sent | None:
    """Puts the accepted messages into a later request, if it is of the same conversation."""
    if not old.sent.dialect or later.dialect is not old.sent.dialect:
        return None
    key = old.sent.dialect.history_key
    before, after, history = (sent.content.get(key) for sent in (old.sent, proposal.sent, later))
    if not (isinstance(before, list) and isinstance(after, list) and isinstance(history, list)):
        return None
    if len(history) <= len(before) or history[: len(before)] != before:
        return None
    return later.with_content(later.content | {key: after + history[len(before) :]})
