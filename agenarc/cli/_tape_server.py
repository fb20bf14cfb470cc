"""The processes and signals of `tape serve` and `tape run`."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from agenarc.errors import EXIT_FAILED, EXIT_PASSED, AgenArcError
from agenarc.tape import Playings, Recorder, Upstream, child_environment, serving

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def open_playings(tape: Path, record: bool, missing: bool, upstream: str | None) -> Playings:
    if record or missing:
        return Playings(tape, Recorder(tape, missing=missing, upstream=Upstream(upstream)))
    if upstream:
        raise AgenArcError("--upstream is for recording, and replay never calls it. Add --record.")
    return Playings(tape)


def serve_until_stopped(playings: Playings, host: str, port: int) -> int:
    stops: list[int] = []
    for stop in _STOP_SIGNALS:
        signal.signal(stop, lambda number, _: stops.append(number))
    with serving(playings.player, host, port) as url:
        print(url, flush=True)
        print(f"Set OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}", file=sys.stderr)
        while not stops:
            time.sleep(0.05)
    clean, report = playings.close()
    print(report)
    return EXIT_PASSED if clean else EXIT_FAILED


def run_command(playings: Playings, command: list[str], recording: bool) -> int:
    """Standard output is the command's alone."""
    program = shutil.which(command[0])
    if program is None:
        raise AgenArcError(f"Cannot run '{command[0]}': there is no such program on the PATH.")
    stops: list[int] = []
    with serving(playings.player) as url:
        try:
            child = subprocess.Popen([program, *command[1:]], env=child_environment(url, recording))
        except OSError as error:
            raise AgenArcError(f"Cannot run '{command[0]}': {error.strerror}.") from None

        def pass_on(number: int, frame: object) -> None:
            stops.append(number)
            child.send_signal(number)

        for stop in _STOP_SIGNALS:
            signal.signal(stop, pass_on)
        status = child.wait()
    failed = bool(status or stops)
    clean, report = playings.close(failed)
    print(report + (f"\n{command[0]} exited with status {status}." * bool(status)), file=sys.stderr)
    return EXIT_PASSED if clean and not failed else EXIT_FAILED
