"""The playings, processes and signals of `tape serve` and `tape run`."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread
from typing import IO, Any, Self

from agenarc import tape as tapes
from agenarc.errors import EXIT_FAILED, EXIT_PASSED, AgenArcError, RunFailed
from agenarc.tape import (
    ALLOW_BY_OPTION,
    PATIENCE,
    AllowList,
    Enclosure,
    Player,
    Request,
    Upstream,
    open_player,
    why_unfinished,
)

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
MAX_PLAYINGS = 10_000
_SECONDS_FOR_IDLERS = 2
_LEFT_RUNNING = "A process that the command started still runs, and can no longer connect."


class Playings:
    """The playings of one served tape, each made when its name is first used."""

    def __init__(self, first: Player) -> None:
        self.first, self.is_recording = first, first.is_recording
        self._players: dict[str, Player] = {}

    @classmethod
    def opened(
        cls,
        tape: Path,
        record: bool,
        missing: bool,
        upstream: str | None,
        keep_failures: bool,
        sets_aside: bool = False,
    ) -> Self:
        mode = "missing" if missing else "all" if record else None
        if upstream and not mode:
            problem = "--upstream is for recording, and replay never calls it."
            raise AgenArcError(f"{problem} Add --record.")
        options = tapes.RecordingOptions(keep_failures=keep_failures, sets_aside=sets_aside)
        return cls(open_player(tape, mode, upstream=Upstream(upstream), options=options))

    def player(self, name: str) -> Player:
        if name not in self._players:
            if self.is_recording and self._players:
                raise AgenArcError("a recording is one playing. Give all clients the same prefix.")
            if len(self._players) >= MAX_PLAYINGS:
                raise AgenArcError(f"a server holds at most {MAX_PLAYINGS:,} playings.")
            first = self.first
            self._players[name] = Player(first.tape, first.path) if self._players else first
        return self._players[name]

    def close(self, failed: bool = False) -> tuple[bool, str]:
        """Says whether every playing is clean, with their ledgers. An unplayed tape is not."""
        clean, reports = True, []
        players = self._players or {"": self.player("")}
        # Clean ones first: closing one forgets the drift that is kept for `tape accept`.
        for name in sorted(players, key=lambda name: (bool(players[name].ledger.drifts), name)):
            player = players[name]
            try:
                player.close(failed)
                report = player.ledger.report()
            except RunFailed as error:
                clean, report = False, str(error)
            reports.append(f"playing {name}: {report}" if name else report)
        is_pending = isinstance(self.first, tapes.Recorder) and self.first.set_aside
        if self.first.outcome not in reports[-1] and not is_pending:
            reports.append(self.first.outcome)
        return clean, "\n".join(reports)


def serve_until_stopped(playings: Playings, host: str, port: int) -> int:
    stops: list[int] = []
    with tapes.serving(playings.player, host, port) as url:
        for stop in _STOP_SIGNALS:
            signal.signal(stop, lambda number, _: stops.append(number))
        print(url, flush=True)
        print(f"Set OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url}", file=sys.stderr)
        while not stops:
            time.sleep(0.05)
    clean, report = playings.close()
    print(report)
    return EXIT_PASSED if clean else EXIT_FAILED


def run_command(playings: Playings, command: list[str], allow_hosts: list[str]) -> int:
    """Runs a command against the served tape. Standard output is the command's alone."""
    has_passed, report = _run(playings, command, allow_hosts)
    print(report, file=sys.stderr)
    return EXIT_PASSED if has_passed else EXIT_FAILED


def record_and_prove(
    path: Path, opened: Callable[..., Playings], command: list[str], allow_hosts: list[str]
) -> int:
    """Records a command, and runs it again on the new tape with the same input and no output."""
    with tapes.Proof(path) as proof, ExitStack() as stack:
        playings, kept = opened(sets_aside=True), None
        if sys.stdin and not sys.stdin.isatty():
            kept = stack.enter_context(TemporaryFile())
        has_passed, report = _run(playings, command, allow_hosts, keeps_input_in=kept)
        print(report, file=sys.stderr)
        recorder = playings.first
        if not (has_passed and isinstance(recorder, tapes.Recorder) and recorder.set_aside):
            return EXIT_FAILED
        player = Player(tapes.read_unproven(path), path, secrets=recorder.secrets, proves=True)
        if kept:
            kept.seek(0)
        streams: dict[str, Any] = {"stdin": kept, "stdout": subprocess.DEVNULL}
        has_passed, report = _run(Playings(player), command, allow_hosts, **streams)
        if has_passed:
            print(proof.accept(recorder.set_aside, player.varies), file=sys.stderr)
            return EXIT_PASSED
        print(f"The recording does not replay: {report}\n{proof.reject(report)}", file=sys.stderr)
        return EXIT_FAILED


def _hand_on_input(pipe: IO[bytes], copy: IO[bytes]) -> None:
    with suppress(OSError, ValueError), pipe:
        while data := os.read(sys.stdin.fileno(), 2**16):
            copy.write(data)
            pipe.write(data)
            pipe.flush()


def _run(
    playings: Playings,
    command: list[str],
    allow_hosts: list[str],
    keeps_input_in: IO[bytes] | None = None,
    **streams: Any,
) -> tuple[bool, str]:
    """Says whether the command passed and stayed on its tape, and gives the report."""
    program = shutil.which(command[0])
    if program is None:
        raise AgenArcError(f"Cannot run '{command[0]}': there is no such program on the PATH.")
    playings.first.clock.readers.has_others = lambda: True
    stops: list[int] = []
    enclosure = Enclosure(
        lambda: playings.first,
        AllowList(allow_hosts),
        is_recording=playings.is_recording,
        advice=ALLOW_BY_OPTION,
        player_for=playings.player,
    )
    with closing(enclosure):
        streams |= {"stdin": subprocess.PIPE} if keeps_input_in else {}
        variables = enclosure.environment()
        start = partial(subprocess.Popen, [program, *command[1:]], env=variables, **streams)
        try:
            child = enclosure.launch(start)
        except OSError as error:
            raise AgenArcError(f"Cannot run '{command[0]}': {error.strerror}.") from None
        if keeps_input_in:
            Thread(target=_hand_on_input, args=(child.stdin, keeps_input_in), daemon=True).start()

        def pass_on(number: int, frame: object) -> None:
            stops.append(number)
            child.send_signal(number)

        for stop in _STOP_SIGNALS:
            signal.signal(stop, pass_on)
        status = child.wait()
        has_ended = _outlast(enclosure, stops)
        if not (has_ended or stops) and (at_work := enclosure.at_work()):
            reason = why_unfinished(at_work, PATIENCE)
            playings.first.refuse(Request("WAIT", "//run"), reason)
        notes = [*enclosure.settle(), None if has_ended else _LEFT_RUNNING]
    failed = bool(status or stops)
    clean, report = playings.close(failed)
    notes += [f"{command[0]} exited with status {status}."] * bool(status)
    return clean and not failed, "\n".join([report, *filter(None, notes)])


def _outlast(enclosure: Enclosure, stops: list[int]) -> bool:
    """Keeps the tape up for what the command has left running, and says whether that has ended."""
    start = time.monotonic()
    while not (has_ended := enclosure.wait(0.1)) and not stops:
        waited = time.monotonic() - start
        if waited > PATIENCE or (waited > _SECONDS_FOR_IDLERS and not enclosure.at_work()):
            break
    return has_ended
