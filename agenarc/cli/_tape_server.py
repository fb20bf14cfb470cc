"""The playings, processes and signals of `tape serve` and `tape run`."""

import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from agenarc import tape as tapes
from agenarc.errors import EXIT_FAILED, EXIT_PASSED, AgenArcError, RunFailed
from agenarc.tape import (
    ALLOW_HOST_ADVICE,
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

    def __init__(self, tape: Path, record: bool, missing: bool, upstream: str | None) -> None:
        mode = "missing" if missing else "all" if record else None
        self.is_recording = record or missing
        if upstream and not self.is_recording:
            problem = "--upstream is for recording, and replay never calls it."
            raise AgenArcError(f"{problem} Add --record.")
        self.first = open_player(tape, mode, upstream=Upstream(upstream))
        self._players: dict[str, Player] = {}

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
        if self.first.outcome not in reports[-1]:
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
    program = shutil.which(command[0])
    if program is None:
        raise AgenArcError(f"Cannot run '{command[0]}': there is no such program on the PATH.")
    stops: list[int] = []
    enclosure = Enclosure(
        lambda: playings.first,
        AllowList(allow_hosts),
        is_recording=playings.is_recording,
        advice=ALLOW_HOST_ADVICE,
        player_for=playings.player,
    )
    with closing(enclosure):
        start = partial(subprocess.Popen, [program, *command[1:]], env=enclosure.environment())
        try:
            child = enclosure.launch(start)
        except OSError as error:
            raise AgenArcError(f"Cannot run '{command[0]}': {error.strerror}.") from None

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
    print(report, *filter(None, notes), sep="\n", file=sys.stderr)
    return EXIT_PASSED if clean and not failed else EXIT_FAILED


def _outlast(enclosure: Enclosure, stops: list[int]) -> bool:
    """Keeps the tape up for what the command has left running, and says whether that has ended."""
    start = time.monotonic()
    while not (has_ended := enclosure.wait(0.1)) and not stops:
        waited = time.monotonic() - start
        if waited > PATIENCE or (waited > _SECONDS_FOR_IDLERS and not enclosure.at_work()):
            break
    return has_ended
