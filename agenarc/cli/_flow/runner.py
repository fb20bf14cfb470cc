"""Takes one run from a command line to an exit code."""

import asyncio
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, NoReturn

import typer

from agenarc.cli import note
from agenarc.cli._flow.display import Display, show_warnings
from agenarc.engine import Plan, RunWaits
from agenarc.errors import EXIT_FAILED, EXIT_PASSED, RunFailed
from agenarc.runtime import RunResult, Runtime, open_tape

EXIT_INTERRUPTED = 130


def run_and_exit(
    plan: Plan,
    start: Callable[..., Awaitable[RunResult]],
    *,
    tape: Path | None,
    record: Path | None = None,
    resumed: dict[str, Any] | None = None,
    allow_hosts: list[str] | None = None,
    as_json: bool,
    verbose: bool,
) -> NoReturn:
    """Shows a run, and exits. `start` is `Runtime.run` or `.resume`, with its own options bound."""
    show_warnings(plan)
    runtime = Runtime()
    display = Display(plan, runtime.secrets, verbose, as_json)

    async def run(**links: Any) -> RunResult:
        task = asyncio.current_task()
        assert task
        with suppress(NotImplementedError, RuntimeError):  # On Windows, or off the main thread.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with runtime:
            return await start(runtime, plan, listener=display, **links)

    result = None
    try:
        with (
            open_tape(
                tape,
                record,
                note,
                runtime.secrets,
                allow_hosts or (),
                is_one_run=True,
                resumed=resumed,
            ) as link,
            redirect_stdout(sys.stderr),
        ):
            verify = link.player.close if link and link.player and link.is_replay else None
            result = asyncio.run(run(tape=link, verify=verify))
            if result.status == "failed":
                raise RunFailed(result.error)  # So that a recording does not replace a good tape.
            if result.status == "waiting":
                raise RunWaits(list(result.approvals))  # The tape's other turns are not due yet.
    except RunWaits:
        assert result is not None
    except RunFailed:
        # A failed run's own error has the ledger in it already.
        if result is None or result.status != "failed":
            raise
    except (KeyboardInterrupt, asyncio.CancelledError):
        note(f"\nStopped. To go on: agenarc resume {display.run_id}" if display.run_id else "")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    display.finish(result)
    if result.status == "waiting":
        note(f"To go on: agenarc resume {result.run_id} --allow, or --deny")
    raise typer.Exit(EXIT_PASSED if result.status == "success" else EXIT_FAILED)
