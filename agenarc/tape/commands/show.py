"""What `tape show` and `tape check` say."""

from pathlib import Path

from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls, plural
from agenarc.errors import FileError
from agenarc.tape.file.descriptions import describe_turn
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape, read_tape


def list_turns(tape: Tape, path: Path) -> str:
    lines, secrets = [f"{path}: {plural(len(tape.turns), 'turn')}"], Secrets()
    lines += map(escape_controls, (tape.note or "").splitlines())
    for number, turn in enumerate(tape.turns, 1):
        asked, answered = describe_turn(turn, secrets)
        if isinstance(turn, Exchange) and turn.stale:
            asked += "  [recorded for an older prompt]"
        lines += [f"{number:4}  {asked}", f"      -> {answered}"]
    return "\n".join(lines)


def check_tape(path: Path) -> str:
    tape = read_tape(path)
    endless: dict[str, int] = {}
    for number, turn in enumerate(tape.turns, 1):
        if isinstance(turn, Exchange):
            continue
        condition = repr(turn.when)
        if condition in endless:
            raise FileError(
                path,
                f"turn {number} can never play: turn {endless[condition]} has the same `when` and "
                "`times: any`. Move it ahead of that turn.",
            )
        if turn.times == "any":
            endless[condition] = number
    stale = sum(turn.stale for turn in tape.exchanges.values())
    remark = f", {stale} recorded for an older prompt" if stale else ""
    return f"{path}: ok, {plural(len(tape.turns), 'turn')}{remark}"
