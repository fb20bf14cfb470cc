"""What `tape show` and `tape check` say."""

from pathlib import Path

from agenarc.errors import FileError
from agenarc.tape.format import TapeFile, read_tape
from agenarc.tape.wording import describe_scripted, plural, printable


def list_turns(tape: TapeFile, path: Path) -> str:
    lines = [f"{path}: {plural(len(tape.turns), 'turn')}"]
    lines += map(printable, (tape.note or "").splitlines())
    for number, turn in enumerate(tape.turns, 1):
        asked, answered = describe_scripted(turn)
        lines += [f"{number:4}  {asked}", f"      -> {answered}"]
    return "\n".join(lines)


def check_tape(path: Path) -> str:
    tape = read_tape(path)
    endless: dict[str, int] = {}
    for number, turn in enumerate(tape.turns, 1):
        condition = repr(turn.when)
        if condition in endless:
            raise FileError(
                path,
                f"turn {number} can never play: turn {endless[condition]} has the same `when` and "
                "`times: any`. Move it ahead of that turn.",
            )
        if turn.times == "any":
            endless[condition] = number
    return f"{path}: ok, {plural(len(tape.turns), 'turn')}"
