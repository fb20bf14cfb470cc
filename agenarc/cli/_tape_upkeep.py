"""The work of `agenarc tape accept`, `diff` and `prune`, over many tapes."""

from pathlib import Path

from agenarc import cases, reports, tape
from agenarc._base.documents import write_atomically
from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.text import escape_controls, plural, some_of, with_short_paths
from agenarc.cli import note
from agenarc.errors import EXIT_COULD_NOT_RUN, EXIT_FAILED, EXIT_PASSED, AgenArcError, FileError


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
    left_out = [f"{some_of(names)}: {reason}" for reason, names in refused.items()]
    if others:
        note(f"The report also has drift of tapes that were not named: {some_of(others)}")
    if not accepted:
        raise AgenArcError("\n".join(left_out) or _why_nothing_to_accept(bool(files)))
    print(tape.describe_accepted(accepted), flush=True)
    for line in left_out:
        note(f"Not accepted: {line}")
    return EXIT_FAILED if left_out else EXIT_PASSED


def _runs_in(file: Path) -> list[tuple[str, tape.LastRun]]:
    checks = reports.read_baseline(file)
    results = [take for c in checks if isinstance(c, reports.CaseResult) for take in c.all_takes]
    try:
        return [(c.drift.tape, tape.LastRun.from_data(c.drift.run)) for c in results if c.drift]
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


def compare(targets: list[Path], revision: str | None, markdown: Path | None) -> int:
    """Shows how tapes differ from others or from a revision, and gives the exit code."""
    if markdown and markdown.is_file() and not markdown.is_symlink():
        if markdown.name.endswith(TAPE_SUFFIX):
            raise FileError(markdown, "is a tape. --markdown names the file to write.")
        markdown.unlink()  # a comparison that cannot finish must leave no earlier one
    if revision is None and targets and not targets[0].exists() and targets[0].suffix != ".yaml":
        revision, targets = targets[0].as_posix(), targets[1:]
    if revision is not None:
        changes = tape.changes_since(revision, targets or [Path()])
    elif len(targets) == 2:
        changes = tape.changes_between(*targets)
    else:
        raise AgenArcError("Name two tapes, two folders, or a git revision such as --rev main.")
    review = reports.TapeReview(changes)
    if markdown == Path("-"):
        print(review.as_markdown(), end="")
    elif revision is None and changes and not targets[0].is_dir():
        print("\n".join(changes[0].lines()))
    else:
        print(review.as_text())
    if markdown and markdown != Path("-"):
        write_atomically(markdown, review.as_markdown())
    if any(change.status == "unreadable" for change in changes):
        return EXIT_COULD_NOT_RUN
    return EXIT_FAILED if changes else EXIT_PASSED


def prune_tapes(folders: list[Path], dry_run: bool) -> None:
    """Removes the tapes that nothing uses, and the shared values that no tape needs."""
    for folder in folders:
        if not folder.is_dir():
            raise FileError(folder, "is not a folder. Name the folder of a suite.")
    uses = cases.TapeUses(folders)
    found = (v for folder in folders for v in tape.unused_values(folder.resolve(), uses.unused))
    values = list(dict.fromkeys(found))
    kept: dict[str, list[str]] = {}
    for path, reason in uses.doubtful.items():
        kept.setdefault(reason, []).append(str(path))
    for reason, names in kept.items():
        _say(f"Kept {some_of(names)}: {reason}.")
    if not (files := [*uses.unused, *values]):
        print("There is nothing to remove.")
        return
    copies = None if dry_run else tape.set_aside(files)
    verb = "Would remove" if dry_run else "Removed"
    for file in files:
        _say(f"{verb} {file}")
    print(f"{verb} {plural(len(uses.unused), 'tape')} and {plural(len(values), 'shared value')}.")
    if copies:
        print(f"Copies are in {copies}. `agenarc tape prune --undo` puts them back.")


def undo_pruning(folders: list[Path]) -> int:
    """Puts back what the latest pruning removed, and gives the exit code."""
    back, blocked = tape.put_back(folders)
    for file in back:
        _say(f"Put back {file}")
    for copy in blocked:
        _say(f"Left in {copy}: another file has taken its place.")
    return EXIT_FAILED if blocked else EXIT_PASSED


def _say(text: str) -> None:
    print(escape_controls(with_short_paths(text)))
