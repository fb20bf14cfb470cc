"""Reads the tape that a recording will replace, and replaces it so that nothing is lost."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from agenarc._base.documents import comments_in, lines_of, read_text
from agenarc.errors import FileError
from agenarc.tape.failures import is_answer
from agenarc.tape.file.conflicts import side_texts, sides_of
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import (
    MergeConflict,
    Tape,
    parse_tape,
    read_tape,
    write_tape,
)
from agenarc.tape.file.last_run import forget
from agenarc.tape.file.store import StoredValueLost
from agenarc.tape.matching.clock import TIME_KINDS
from agenarc.tape.matching.constants import is_a_day, place_named
from agenarc.tape.matching.times import MOVED_CLOCK, UNPROVEN
from agenarc.tape.matching.tokens import Token
from agenarc.tape.matching.view import Viewer
from agenarc.tape.recording.backups import back_up
from agenarc.tape.recording.journal import RecordingJournal
from agenarc.tape.repeats import News


class OldTape(NamedTuple):
    """What a recording starts from."""

    tape: Tape
    theirs: list[Exchange]
    """If the file has conflict markers, the turns of the other side."""
    is_damaged: bool = False


def read_old(path: Path) -> OldTape:
    """Reads a tape that may not exist yet, have conflict markers or lack a stored value."""
    try:
        return OldTape(read_tape(path) if path.exists() else Tape(), [])
    except (MergeConflict, StoredValueLost):
        text = read_text(path)
    if not (sides := sides_of(text, path)):
        with suppress(FileError):  # its settings still hold, and `redact` must not be dropped
            head = side_texts(text)[0].partition("\nturns:")[0]
            sides.append(parse_tape(f"{head}\nturns: []\n", path))
    ours, theirs = (sides[0], sides[-1]) if sides else (Tape(), Tape())
    redact = list(dict.fromkeys([*ours.redact, *theirs.redact]))
    others = [] if theirs is ours else [_dated(t, theirs) for t in theirs.exchanges.values()]
    return OldTape(replace(ours, redact=redact, varies=None), others, is_damaged=True)


def _dated(turn: Exchange, tape: Tape) -> Exchange:
    """Has a turn say when it was sent, since it is to play beside those of another day."""
    if turn.told or not tape.recorded_at:
        return turn
    moments = tape.recorded_at, tape.recorded_at + timedelta(seconds=turn.started or 0)
    return replace(turn, told=[moment.isoformat() for moment in moments])


def save_tape(tape: Tape, path: Path) -> None:
    """Writes a tape, without its entries on values that its requests no longer hold."""
    if tape.now or tape.constants or any(one.startswith(UNPROVEN) for one in tape.varies or ()):
        present, written, held = set(tape.now), tape.constants, values_in(tape)
        places = {t: sorted({*map(place_named, written[t])}) for t in held if t in written}
        tape = replace(tape, now=[text for text in held if text in present], constants=places)
        tape = with_unproven_among(held, tape)
    write_tape(tape, path)


def with_unproven_among(values: Iterable[str], tape: Tape) -> Tape:
    """Drops the entries that call a time unproven, except for these times."""
    kept = {UNPROVEN + text for text in values}
    varies = tape.varies and [e for e in tape.varies if e in kept or not e.startswith(UNPROVEN)]
    return replace(tape, varies=varies)


def with_comments_of(path: Path, tape: Tape) -> Tape:
    """Moves to the top the comments within the file that the tape is to replace."""
    with suppress(FileError, ValueError):
        text, top = read_text(path).replace("\r\n", "\n"), tape.comments.splitlines()
        if within := [(line, said) for line, said in comments_in(text) if said not in top]:
            lines = lines_of(text, path).items()
            starts = sorted((line, place) for place, line in lines if _is_turn_or_key(place))
            for line, said in within:
                place = starts[max(bisect(starts, line, key=lambda start: start[0]) - 1, 0)][1]
                about = f"turn {place[1] + 1}" if place[1:] else place[0]  # type: ignore[operator]
                top.append(f"# At {about}: {said.lstrip('# ')}")
            return replace(tape, comments="".join(f"{line}\n" for line in top))
    return tape


def _is_turn_or_key(place: tuple[str | int, ...]) -> bool:
    return len(place) == 1 or (len(place) == 2 and place[0] == "turns")


def values_in(tape: Tape) -> list[str]:
    """Lists the ids and times in a tape's requests."""
    return list(tokens_in(tape))


def tokens_in(tape: Tape) -> dict[str, Token]:
    """Finds the ids and times in a tape's requests, by their text. A message is read once."""
    viewer, news, found = Viewer(tape.ignore, []), News(), dict[str, Token]()
    for turn in tape.exchanges.values():
        view = viewer.view(news.of(turn.sent))
        found |= {token.text: token for _, token in view.tokens()}
    return found


def tokens_gained(tokens: Mapping[str, Token], old: Tape) -> list[Token]:
    """Picks from a tape's ids and times those that the old tape lacked."""
    earlier = tokens_in(old)
    return [token for text, token in tokens.items() if text not in earlier]


def with_unproven_times(tape: Tape, gained: Iterable[Token]) -> Tape:
    """Says of the times that a tape has gained that its proof never saw them."""
    if not tape.varies or MOVED_CLOCK not in tape.varies:
        return tape
    times = (token.text for token in gained if token.kind in TIME_KINDS and not is_a_day(token))
    unproven = [UNPROVEN + text for text in times if text not in tape.varies]
    return replace(tape, varies=list(dict.fromkeys([*tape.varies, *unproven])))


def put_in_place(tape: Tape | None, path: Path, backup: str | None) -> str:
    """Ends a recording that succeeded, whose tape is None if the old one stays.

    Gives a sentence on how to have the old tape back, if the new one lacks any of its answers.
    A copy is of the file, unless `backup` gives its text.
    """
    said = ""
    if tape:
        if path.exists() and _would_lose(path, tape):
            said = f" {back_up(path, backup)}"
        save_tape(with_comments_of(path, tape), path)
    RecordingJournal(path).discard()
    unproven_path(path).unlink(missing_ok=True)
    with suppress(OSError):
        forget(path)
    return said


def unproven_path(path: Path) -> Path:
    """Gives the place of a tape's new recording until it is proven."""
    return path.with_name(path.name + ".unproven")


def _would_lose(path: Path, new: Tape) -> bool:
    try:
        old = read_tape(path)  # as it is now, since a checkout may have changed it
    except FileError:
        return True
    return old.has_script or bool(_answers(old) - _answers(new))


def _answers(tape: Tape) -> Counter[bytes]:
    return Counter(turn.response.content for turn in tape.exchanges.values() if is_answer(turn))
