"""Does `tape accept`, which keeps recorded replies for the requests that a run sent."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path, PurePosixPath

from agenarc._base.redaction import LACKING_KEY
from agenarc._base.text import escape_controls, plural
from agenarc._base.text_edits import Edit
from agenarc.errors import AgenArcError
from agenarc.tape.failures import is_answer
from agenarc.tape.file.descriptions import describe_stale
from agenarc.tape.file.exchange import Exchange, Sent
from agenarc.tape.file.format import Tape, read_tape
from agenarc.tape.file.last_run import (
    FLAG_FOR,
    MODEL,
    PROMPT,
    TOOL_RESULT,
    LastRun,
    NotAccepted,
    Proposal,
    forget,
    recall,
)
from agenarc.tape.matching.clock import TIME_KINDS
from agenarc.tape.matching.constants import Constants
from agenarc.tape.matching.tokens import Scanner
from agenarc.tape.placeholders import MADE_WITH_KEY, stand_ins_in
from agenarc.tape.recording.lock import TapeLock
from agenarc.tape.recording.saving import (
    save_tape,
    tokens_gained,
    tokens_in,
    with_comments_of,
    with_unproven_times,
)
from agenarc.tape.redact_key import HOW_TO_GET_IT, VARIABLE
from agenarc.tape.rewrite import rewrite_response

_MOST_TAPES_LISTED = 5
_WHY_NOT = {
    MODEL: "The recorded replies say nothing of what another model does.",
    TOOL_RESULT: "The recorded replies answer other tool results, and the tool may be broken.",
}


def accept_drift(
    path: Path,
    turn: int | None = None,
    *,
    other_model: bool = False,
    tool_results: bool = False,
    runs: Sequence[LastRun] | None = None,
) -> list[Proposal]:
    """Writes into the tape the last run's drifted requests, and the miss nearest to `turn`.

    `runs`, from a report, take the place of the last run. It raises NotAccepted, and changes
    nothing, if the run is out of date or changed a model or tool result that is not allowed here.
    """
    tape = read_tape(path)
    run = (recall(path, tape) if runs is None else _joined(runs, tape, path)) or LastRun([], [])
    accepted = {p.index: p for p in run.proposals if p.outcome == "drift"}
    if turn is not None and turn - 1 not in accepted:
        accepted[turn - 1] = _miss_for(turn, run, tape, path)
    if not accepted:
        return []
    accepted = {index: replace(p, changed=_changed_in(p)) for index, p in accepted.items()}
    turns, exchanges = list(tape.turns), tape.exchanges
    changes = [(exchanges[index].sent, proposal.sent) for index, proposal in accepted.items()]
    _require_placeholders(changes, run.lacked, path)
    _require_leave(list(accepted.values()), {MODEL: other_model, TOOL_RESULT: tool_results}, path)
    unused = {i: e for i, e in exchanges.items() if i not in run.used and i not in accepted}
    for index, proposal in accepted.items():
        old = exchanges[index]
        turns[index] = _with_request(old, proposal, tape)
        for other, exchange in unused.items():
            if exchange.sent == old.sent and not is_answer(exchange):
                turns[other] = _with_request(exchange, proposal, tape)  # its failed attempts
            elif proposal.outcome == "miss" and (sent := _continued(exchange.sent, old, proposal)):
                turns[other] = _with_request(
                    exchange, replace(proposal, sent=sent, told=None), tape
                )
    now = [*tape.now, *(time for p in accepted.values() for time in p.present)]
    changed = _with_new_times(replace(tape, turns=turns, now=now), tape, path)
    with TapeLock(path):
        if read_tape(path).digest != tape.digest:
            raise NotAccepted(f"{path}: it has just been changed. Run it again, and accept that.")
        save_tape(with_comments_of(path, changed), path)
    with suppress(OSError, RuntimeError):  # a run of the tape as it was is never taken anyway
        forget(path)
    return list(accepted.values())


def runs_by_tape(
    reported: Iterable[tuple[str, LastRun]], tapes: Sequence[Path]
) -> tuple[dict[Path, list[LastRun]], list[str]]:
    """Gives each of `tapes` the runs that a report has for it, and names the report's other tapes.

    The report may come from another folder, so a tape is also known by the end of its path.
    """
    places = {tape.resolve(): tape for tape in tapes}
    found: dict[Path, list[LastRun]] = {}
    others: dict[str, None] = {}
    for name, run in reported:
        end = tuple(part for part in PurePosixPath(name).parts if part not in ("..", "/"))
        alike = [tape for place, tape in places.items() if place.parts[-len(end) :] == end]
        if (exact := Path(name).resolve()).exists():
            alike = [places[exact]] if exact in places else []
        if len(alike) == 1:
            found.setdefault(alike[0], []).append(run)
        else:
            others[escape_controls(name)] = None
    return found, list(others)


def describe_accepted(accepted: dict[Path, list[Proposal]]) -> str:
    """Lists each distinct change, with the turns that it touches."""
    places: dict[str, dict[Path, list[int]]] = {}
    for path, proposals in accepted.items():
        for proposal in proposals:
            for line in proposal.diff:
                places.setdefault(line, {}).setdefault(path, []).append(proposal.index + 1)
    lines = []
    for line, tapes in places.items():
        lines.append(escape_controls(line))
        for path, numbers in list(tapes.items())[:_MOST_TAPES_LISTED]:
            listed = ", ".join(map(str, sorted(numbers)))
            lines.append(f"    {path}: {'turn' if len(numbers) == 1 else 'turns'} {listed}")
        if len(tapes) > _MOST_TAPES_LISTED:
            lines.append(f"    ...and {plural(len(tapes) - _MOST_TAPES_LISTED, 'more tape')}")
    total = plural(sum(map(len, accepted.values())), "turn")
    mark = _mark(kind for taken in accepted.values() for p in taken for kind in p.changed)
    remark = f"They stay marked as {describe_stale(mark)} until you record them again."
    return "\n".join([*lines, f"Accepted {total} in {plural(len(accepted), 'tape')}. {remark}"])


def _with_new_times(tape: Tape, old: Tape, path: Path) -> Tape:
    """Notes the times that a tape has gained, and the files in which any of them were typed."""
    gained, written = tokens_gained(tokens_in(tape), old), Constants()
    written.folder = path.parent
    times = [token for token in gained if token.kind in TIME_KINDS and token.text not in tape.now]
    tape = replace(tape, constants={**tape.constants, **written.among(times)})
    return with_unproven_times(tape, gained)


def _joined(runs: Sequence[LastRun], tape: Tape, path: Path) -> LastRun:
    """Makes one run of those of the cases that share a tape."""
    if any(run.digest != tape.digest for run in runs):
        advice = "Check out the commit that it ran, or run again."
        raise NotAccepted(f"{path}: the report is of another version of this tape. {advice}")
    proposals = [proposal for run in runs for proposal in run.proposals]
    diffs, exchanges = dict[int, list[str]](), tape.exchanges
    for one in (proposal for proposal in proposals if proposal.outcome == "drift"):
        if one.index not in exchanges or one.sent.dialect is not exchanges[one.index].sent.dialect:
            raise NotAccepted(f"{path}: the report does not fit turn {one.index + 1}. Run again.")
        if diffs.setdefault(one.index, one.diff) != one.diff:
            problem = f"its cases want different requests for turn {one.index + 1}"
            raise NotAccepted(f"{path}: {problem}. Give each a tape of its own.")
    lacked = [placeholder for run in runs for placeholder in run.lacked]
    return LastRun(proposals, [index for run in runs for index in run.used], tape.digest, lacked)


def _changed_in(proposal: Proposal) -> list[str]:
    if proposal.changed:
        return proposal.changed
    places = [line.partition(": ")[0] for line in proposal.diff]  # as 1.0.0 kept it
    is_model = {"model", "(deployment)"}.intersection(places)
    is_result = any("(tool result)" in place for place in places)
    is_result |= proposal.outcome == "drift" and any("(user)" in place for place in places)
    return [MODEL] * bool(is_model) + [TOOL_RESULT] * is_result or [PROMPT]


def _require_leave(proposals: list[Proposal], allowed: Mapping[str, bool], path: Path) -> None:
    barred = [k for k in FLAG_FOR if not allowed[k] and any(k in p.changed for p in proposals)]
    if barred:
        problem = f"its run had another {' and another '.join(barred)}"
        why, flags = (" ".join(map(texts.__getitem__, barred)) for texts in (_WHY_NOT, FLAG_FOR))
        raise NotAccepted(f"{path}: {problem}. {why} Record again, or accept with {flags}.")


def _require_placeholders(changes: list[tuple[Sent, Sent]], lacked: list[str], path: Path) -> None:
    """Refuses a request that has a blank or a dummy where a run with the secret would send it."""
    texts = [[f"{sent.url} {sent.content}" for sent in change] for change in changes]
    had, has = ({found[1] for one in texts for found in stand_ins_in(one[at])} for at in (0, 1))
    if had and has - had:
        raise NotAccepted(
            f"{path}: its run did not have the key for its stand-ins. {HOW_TO_GET_IT} Then run "
            "again. If it has never had a key, record it again."
        )
    for placeholder, (before, after) in product(lacked, texts):
        gained = after.count(placeholder) - before.count(placeholder)
        if gained and MADE_WITH_KEY.fullmatch(placeholder):
            raise NotAccepted(
                f"{path}: too much has changed to tell whether its run sent a value that the tape "
                "hides, and would then show. Record it again."
            )
        if gained < 0:
            raise NotAccepted(
                f"{path}: its run did not have the secret behind {placeholder}, which the tape "
                "would lose. Set that variable, if only to a made-up key, and run again."
            )
    if LACKING_KEY.name in has:
        raise NotAccepted(
            f"{path}: its run sent a value that takes the project's key to hide, and had none. Set "
            f"{VARIABLE} and run again. If the project has no key yet, record the tape again."
        )


def _mark(kinds: Iterable[str]) -> str:
    given = set(kinds)
    return ", ".join(kind for kind in (MODEL, TOOL_RESULT, PROMPT) if kind in given) or PROMPT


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
    response = rewrite_response(old.response, times, old.sent.dialect)
    stale = _mark([*old.stale.split(", "), *proposal.changed])
    return replace(old, sent=sent, response=response, stale=stale, told=proposal.told or old.told)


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
