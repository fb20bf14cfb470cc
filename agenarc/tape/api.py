"""Opens a tape to play or to record, most often for the length of a `with` block."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from agenarc._base.secrets import Secrets
from agenarc.errors import AgenArcError, RunFailed
from agenarc.tape.adapters.environment import no_proxies, placeholder_keys
from agenarc.tape.adapters.interception import ProcessPatch, patches
from agenarc.tape.adapters.native import native_code_led_to
from agenarc.tape.adapters.scopes import LOOPBACK, AllowList, Scope, opened
from agenarc.tape.adapters.time_travel import keeping_time, travelling
from agenarc.tape.file.descriptions import describe_sent
from agenarc.tape.file.folder import used_paths
from agenarc.tape.file.format import Tape, read_tape
from agenarc.tape.matching.imported import imported_values
from agenarc.tape.player import Player
from agenarc.tape.recording.options import RecordingOptions
from agenarc.tape.recording.recorder import Recorder
from agenarc.tape.recording.upstream import Upstream
from agenarc.tape.seal.own_guard import own_guard
from agenarc.tape.seal.pools import patch_pools
from agenarc.tape.seal.run import ALLOW_BY_SETTING, PATIENCE, Seal
from agenarc.tape.seal.starts import watched_starts
from agenarc.tape.wire import Request, Response


def open_player(
    path: Path,
    record: str | None = None,
    *,
    upstream: Upstream | None = None,
    note: str | None = None,
    secrets: Secrets | None = None,
    proves: bool = False,
    options: RecordingOptions | None = None,
) -> Player:
    """Opens a tape to play or, if `record` is "all" or "missing", to record. The caller closes."""
    if not record:
        return Player(read_tape(path), path, secrets=secrets, proves=proves)
    missing = record == "missing"
    return Recorder(
        path, missing=missing, upstream=upstream, note=note, secrets=secrets, options=options
    )


@contextmanager
def play(
    tape: str | PathLike[str],
    *,
    intercept: bool = True,
    allow_hosts: Iterable[str] = LOOPBACK,
    secrets: Secrets | None = None,
    clock: Literal["recorded", "real"] = "recorded",
    proves: bool = False,
) -> Iterator[Player]:
    """Answers model calls from the tape, and raises LedgerError on leaving unless all went to plan.

    Traffic to `allow_hosts` that is not for a model stays real. With `intercept=False` nothing is
    patched, and only clients that were given `player.transport()` reach the tape.

    The block runs under the recording's wall clock and time zone, unless `clock` is "real".
    With `proves`, all that looks generated may differ, and `player.varies` lists it.
    """
    if clock not in ("recorded", "real"):
        raise AgenArcError(f"clock is 'recorded' or 'real', and not {clock!r}.")
    player = open_player(Path(tape), secrets=secrets, proves=proves)
    player.keeps_real_clock |= clock == "real"
    with ending(player), attached(player, intercept=intercept, allow_hosts=allow_hosts):
        yield player


@contextmanager
def record(
    tape: str | PathLike[str],
    *,
    missing: bool = False,
    keep_failures: bool = False,
    note: str | None = None,
    intercept: bool = True,
    allow_hosts: Iterable[str] = LOOPBACK,
    secrets: Secrets | None = None,
) -> Iterator[Recorder]:
    """Calls the real provider, and writes the tape if the block ends without an exception.

    With `missing=True`, what the tape already holds is played, and only the rest goes live.
    A provider's failure takes the place of an old answer only with `keep_failures=True`.
    """
    options = RecordingOptions(keep_failures=keep_failures)
    recorder = Recorder(Path(tape), missing=missing, note=note, secrets=secrets, options=options)
    with ending(recorder), attached(recorder, intercept=intercept, allow_hosts=allow_hosts):
        yield recorder
    if (scrubber := recorder.playback.scrubber).why_key_is_needed():
        print(*scrubber.remarks_on_key(), sep="\n", file=sys.stderr)


@contextmanager
def attached(
    player: Player, *, intercept: bool = True, allow_hosts: Iterable[str] = LOOPBACK
) -> Iterator[Seal | None]:
    """Sends the block's calls to a player that someone else will close."""
    used_paths.add(player.path.absolute())
    allowed = AllowList(allow_hosts) if intercept else None
    seal = Seal(player, allowed, allowed, ALLOW_BY_SETTING) if allowed else None
    with _on_its_clock(player, seal), _holding(seal) if seal else opened(Scope(player, None)):
        if seal:
            seal.look_out()
        yield seal


_taped_pools = ProcessPatch(partial(patch_pools, attached))


@contextmanager
def seal_kept_ready() -> Iterator[None]:
    """Holds the parts of a seal that are the same for all replays, and slow to put in place."""
    with placeholder_keys.held(), watched_starts.held(), _taped_pools.held():
        yield


@contextmanager
def sealed(
    player: Player,
    allow_hosts: Iterable[str] = (),
    advice: str = ALLOW_BY_SETTING,
    patience: float = PATIENCE,
    *,
    sets_clock: bool = True,
) -> Iterator[Seal]:
    """Does what `attached` does, but keeps child processes to `allow_hosts` on loopback too.

    This process may reach loopback too. `advice` tells the user how to allow the address `{}`.
    A thread or child that is still at work `patience` seconds after the block is a refusal.
    Without `sets_clock`, the process keeps the machine's time.
    """
    used_paths.add(player.path.absolute())
    child_hosts = AllowList(allow_hosts)
    seal = Seal(player, AllowList((*LOOPBACK, *child_hosts.entries)), child_hosts, advice, patience)
    with _on_its_clock(player, seal) if sets_clock else nullcontext(), _holding(seal):
        yield seal


@contextmanager
def _on_its_clock(player: Player, seal: Seal | None) -> Iterator[None]:
    tape, pace = player.tape, player.playback.cursor.index.pace
    with ExitStack() as stack:
        stack.enter_context(keeping_time(player.clock))
        if pace and tape.recorded_at and not player.keeps_real_clock:
            readers = player.clock.readers
            readers.has_children = lambda: bool(seal and seal.has_children)
            if not readers.has_others:
                imported_values.note_new_modules()
            stack.enter_context(travelling(player.clock, pace.start, tape.recorded_at, tape.zone))
        yield


@contextmanager
def _holding(seal: Seal) -> Iterator[None]:
    with ExitStack() as settings, ExitStack() as held:
        for needed in (opened(seal), patches.held(), watched_starts.held(), _taped_pools.held()):
            held.enter_context(needed)
        if not seal.player.is_recording:
            settings.enter_context(placeholder_keys.held())
            if seal.allowed.entries == LOOPBACK:
                settings.enter_context(no_proxies.held())
        settings.enter_context(native_code_led_to(seal, seal.take_native))
        settings.enter_context(own_guard.judged_by(seal))
        has_failed = True
        try:
            yield
            has_failed = False
        finally:
            seal.end(held, has_failed)


@contextmanager
def ending(player: Player) -> Iterator[None]:
    """Closes the player after the block, as one whose run has failed if the block raises."""
    try:
        yield
    except BaseException as error:
        if player.is_forked:
            raise
        if isinstance(error, SystemExit) and not error.code:
            player.close()
            raise
        try:
            player.close(failed=True)
        except RunFailed as ledger_error:  # a miss is the root of whatever followed it
            if not isinstance(error, KeyboardInterrupt | GeneratorExit):
                raise ledger_error from error
        if player.is_recording:
            error.add_note(player.outcome)
        raise
    if not player.is_forked:
        player.close()


class _Backstop(Player):
    def answer(self, request: Request) -> Response:
        what = describe_sent(self.playback.cursor.view(request)[0], self.secrets)
        advice = (
            "Mark the test with @pytest.mark.tape. In a fixture of wider scope than a function, "
            "use agenarc.play."
        )
        return self.refuse(request, f"A model was called outside any tape: {what}. {advice}")


@contextmanager
def backstop(supply_keys: bool) -> Iterator[Player]:
    """Refuses the model calls that no tape is open for. The player lists them."""
    player = _Backstop(Tape(), Path("(no tape)"))
    with (
        opened(Scope(player, AllowList("*"), is_backstop=True)),
        patches.held(),
        placeholder_keys.held() if supply_keys else nullcontext(),
    ):
        yield player
