"""The signals and the output of `agenarc serve`."""

import asyncio
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import typer

from agenarc._base.secrets import Secrets
from agenarc.cli import note
from agenarc.cli._flow.display import Display, show_warnings
from agenarc.cli._flow.runner import EXIT_INTERRUPTED
from agenarc.engine.events import Event
from agenarc.errors import EXIT_PASSED, AgenArcError
from agenarc.runtime import LiveFlow, RunResult, ServeOptions, TapeLink, open_service, open_tape

_THREAD_SECONDS = 2
_ECHO_SECONDS = 0.2


class _ServiceDisplay(Display):
    """A display that ignores a closed output, so that events do not fail for want of a reader."""

    answers_a_user = False

    def __call__(self, event: Event) -> None:
        with suppress(OSError):
            super().__call__(event)

    def finish(self, result: RunResult) -> None:
        with suppress(OSError):
            super().finish(result)


def _tell(text: str) -> None:
    with suppress(OSError):
        note(text)


def serve_until_stopped(
    bundle: Path,
    options: ServeOptions,
    tape: Path | None,
    record: Path | None,
    verbose: bool,
    allow_hosts: list[str] | None = None,
) -> None:
    exit_code, threads, secrets = EXIT_PASSED, set(threading.enumerate()), Secrets()
    try:
        with (
            LiveFlow(bundle, _tell) as flow,
            open_tape(tape, record, _tell, secrets, allow_hosts or ()) as link,
        ):
            show_warnings(flow.plan)
            asyncio.run(_serve(flow, options, link, secrets, verbose))
    except (KeyboardInterrupt, asyncio.CancelledError):
        _tell("Stopped at once. The next start goes on with the unfinished runs.")
        exit_code = EXIT_INTERRUPTED
    except AgenArcError as error:
        _tell(f"error: {error}")
        exit_code = error.exit_code
    _leave_threads_behind(set(threading.enumerate()) - threads, exit_code)
    raise typer.Exit(exit_code)


async def _serve(
    flow: LiveFlow, options: ServeOptions, tape: TapeLink | None, secrets: Secrets, verbose: bool
) -> None:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    stop: Callable[[], None] | None = None
    signals: list[float] = []

    def on_signal(number: int, frame: object) -> None:
        # Wrappers such as `timeout` deliver one signal twice. Only a person's Ctrl-C insists.
        if signals and (number != signal.SIGINT or time.monotonic() - signals[-1] < _ECHO_SECONDS):
            return
        signals.append(time.monotonic())
        if len(signals) > 2:  # A plugin is blocking the loop.
            os._exit(EXIT_INTERRUPTED)
        if len(signals) == 2 and task:
            loop.call_soon_threadsafe(task.cancel)
        elif stop:
            loop.call_soon_threadsafe(stop)

    for number in (signal.SIGINT, signal.SIGTERM):
        # A signal may land on any thread, and must still wake the loop.
        with suppress(NotImplementedError):
            loop.add_signal_handler(number, lambda: None)
        signal.signal(number, on_signal)
    display = partial(_ServiceDisplay, secrets=secrets, verbose=verbose)
    async with open_service(flow, options, tape, secrets, display, _tell) as (service, url):
        stop = service.stop
        print(f"Listening on {url}")
        for path in service.webhook_paths:
            print(f"Webhook: POST {url}{path}")
        print("[CLI] AgenArc service started.", flush=True)
        if signals:
            service.stop()
        await service.work()
    left = service.lines.unfinished
    _tell(f"Stopped, with {left} left in the queue." if left else "Stopped.")


def _leave_threads_behind(threads: set[threading.Thread], exit_code: int) -> None:
    """Exits at once if a plugin has left a thread running, for which Python would wait forever."""
    for thread in threads:
        if not thread.daemon:
            thread.join(_THREAD_SECONDS)
            if thread.is_alive():
                _tell(f"warning: a plugin left its thread '{thread.name}' running.")
                with suppress(OSError):
                    sys.stdout.flush()
                os._exit(exit_code)
