"""The work of `agenarc tape accept`, `diff` and `prune`, over many tapes."""

from pathlib import Path

from agenarc import reports, tape
from agenarc.cli import note
from agenarc.errors import EXIT_FAILED, EXIT_PASSED, AgenArcError, FileError

_MOST_NAMED = 3


def accept_tapes(
    paths: list[Path], turn: int | None, files: list[Path], other_model: bool, tool_results: bool
) -> int:
    """Accepts what it may, says what it may not, and gives the exit code."""
    runs, others = tape.runs_by_tape((run for file in files for run in _runs_in(file)), paths)
    accepted = {}
    refused: dict[str, list[str]] = {}
    for path in runs if files else dict.fromkeys(paths):
        try:
            taken = tape.accept_drift(
                path, turn, other_model=other_model, tool_results=tool_results, runs=runs.get(path)
            )
        except (tape.NotAccepted, FileError) as error:
            name, _, reason = str(error).partition(": ")
            refused.setdefault(reason, []).append(name)
        else:
            if taken:
                accepted[path] = taken
    left_out = [f"{_listed(names)}: {reason}" for reason, names in refused.items()]
    if others:
        note(f"The report also has drift of tapes that were not named: {_listed(others)}")
    if not accepted:
        raise AgenArcError("\n".join(left_out) or _why_nothing_to_accept(bool(files)))
    print(tape.describe_accepted(accepted), flush=True)
    for line in left_out:
        note(f"Not accepted: {line}")
    return EXIT_FAILED if left_out else EXIT_PASSED


def _runs_in(file: Path) -> list[tuple[str, tape.LastRun]]:
    cases = [
        check for check in reports.read_baseline(file) if isinstance(check, reports.CaseResult)
    ]
    try:
        return [(c.drift.tape, tape.LastRun.from_data(c.drift.run)) for c in cases if c.drift]
    except ValueError:
        raise FileError(
            file, "its drift cannot be read. Use the report as it was written."
        ) from None


def _why_nothing_to_accept(is_from_report: bool) -> str:
    for_a_miss = "for a miss, name its nearest turn with --turn N."
    if is_from_report:
        return f"The report has no drift of these tapes; {for_a_miss}"
    return tape.why_none_are_kept() or (
        "There is no run with drift to accept: these tapes have not been played on this machine "
        f"since they last changed, or had no drift. Run the tests first; {for_a_miss}"
    )


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
