"""The commands of `agenarc lab` that are about the course."""

import gc
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agenarc.cli import new_app
from agenarc.errors import EXIT_FAILED, EXIT_PASSED, AgenArcError

if TYPE_CHECKING:
    from agenarc.lab import Lab

app = new_app()


@app.command("list")
def list_labs() -> None:
    """List the labs, and how far you have come."""
    from agenarc._base.documents import collection_paused

    with collection_paused():  # most of the work is importing, which makes no garbage
        from tabulate import tabulate

        from agenarc.lab import bundled_labs, progress_of

        labs = [(lab.about, progress_of(lab)) for lab in bundled_labs()]
        gc.freeze()  # or all of it would be walked at exit
    rows = [
        (lab.id, lab.title, lab.role, lab.xp, lab.minutes, ", ".join(lab.needs), str(progress))
        for lab, progress in labs
    ]
    print(tabulate(rows, headers=("Lab", "Title", "Role", "XP", "Minutes", "Needs", "Progress")))
    done = [lab.xp for lab, progress in labs if progress.complete]
    possible = sum(lab.xp for lab, _ in labs)
    print(f"\n{len(done)} of {len(labs)} labs passed. XP: {sum(done)} of {possible}.")
    if ahead := [lab.id for lab, progress in labs if not progress.complete]:
        print(f"Next: {_command()} open {ahead[0]}")


@app.command("open")
def open_lesson(
    target: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A lab's id or folder. Default: the index.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where the pages go. Default: ~/.agenarc/course."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Show the page in your browser.")] = True,
) -> None:
    """Build the lesson pages, which work offline, and open one."""
    from agenarc.config import home
    from agenarc.lab import build_pages, bundled_labs

    chosen = _one_lab(target) if target and target != "all" else None
    labs = {lab.id: lab for lab in [*bundled_labs(), *filter(None, [chosen])]}
    folder = (out or home() / "course").resolve()
    build_pages(list(labs.values()), folder, _command())
    address = (folder / f"{chosen.id if chosen else 'index'}.html").as_uri()
    print(address, flush=True)
    # With no display, Python would start a text browser that takes over the terminal.
    has_display = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if browser and (has_display or sys.platform != "linux"):
        import webbrowser

        webbrowser.open(address)


@app.command()
def start(
    target: Annotated[str, typer.Argument(metavar="ID", help="A lab's id or folder.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write your copy.")],
) -> None:
    """Write an assembly or flow with the lesson's part left open."""
    from agenarc.lab import write_starter

    lab = _one_lab(target)
    path = write_starter(lab, folder)
    print(f"Wrote {path}. Complete each TODO in it, then grade it:\n")
    print(f"  {_command()} {shlex.join(['run', target, '--app', lab.app_at(path)])}")


@app.command()
def mutants(
    targets: Annotated[list[str], typer.Argument(help="Lab ids, `all`, or lab folders.")],
    deadline: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, help="As for `run`.")] = 20,
) -> None:
    """For a lab's author: prove that each of its checks can fail."""
    from agenarc._base.text import escape_controls
    from agenarc.lab import select_labs, try_mutants

    all_hold = True
    for lab in select_labs(targets):
        typer.secho(f"Lab {lab.id.upper()}: {lab.about.title}", bold=True)
        for finding in try_mutants(lab, deadline):
            all_hold &= finding.holds
            label = typer.style("ok   ", "green") if finding.holds else typer.style("WRONG", "red")
            line = ": ".join(filter(None, [finding.subject, finding.detail]))
            typer.echo(f"  {label} {escape_controls(line)}")
    raise typer.Exit(EXIT_PASSED if all_hold else EXIT_FAILED)


def _one_lab(target: str) -> "Lab":
    from agenarc.lab import select_labs

    labs = select_labs([target])
    if len(labs) != 1:
        raise AgenArcError(f"Name one lab, such as {labs[0].id}.")
    return labs[0]


def _command() -> str:
    """Gives what the user types in place of `agenarc lab`, from this folder."""
    from agenarc._base.paths import BUNDLED

    launcher = BUNDLED / "lab.py"
    if not launcher.is_file():
        return "agenarc lab"
    return f"python {shlex.quote('lab.py' if Path.cwd() == BUNDLED else str(launcher))}"
