"""Puts a command that plays a tape under the kernel's guard, as a case is."""

from pathlib import Path

import typer

from agenarc import tape as tapes


def guard_replay(context: typer.Context, tape: Path | None, allow_hosts: list[str] | None) -> None:
    """The guard is for good, so a process that is only lent to the command does not get it."""
    if tape and (context.obj or {}).get("owns_process") and "*" not in (allow_hosts or ()):
        tapes.guard_for_good()
