"""Opens a tape to play or to record, most often for the length of a `with` block."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from os import PathLike
from pathlib import Path

from agenarc._base.secrets import Secrets
from agenarc.errors import RunFailed
from agenarc.tape.adapters.environment import no_proxies, placeholder_keys
from agenarc.tape.adapters.interception import patches
from agenarc.tape.adapters.native import native_code_led_to
from agenarc.tape.adapters.scopes import LOOPBACK, AllowList, Scope, opened
from agenarc.tape.file.descriptions import describe_sent
from agenarc.tape.file.folder import used_paths
from agenarc.tape.file.format import Tape, read_tape
from agenarc.tape.player import Player
from agenarc.tape.recording.recorder import Recorder
from agenarc.tape.recording.upstream import Upstream
from agenarc.tape.seal.own_guard import own_guard
from agenarc.tape.seal.run import ALLOW_HOSTS_ADVICE, PATIENCE, Seal
from agenarc.tape.seal.starts import watched_starts
from agenarc.tape.wire import Request, Response


def open_player(
    path: Path,
    record: str | None = None,
    *,
    upstream: Upstream | None = None,
    note: str | None = None,
    secrets: Secrets | None = None,
) -> Player:
    """Opens a tape to play or, if `record` is "all" or "missing", to record. The caller closes."""
    if not record:
        return Player(read_tape(path), path, secrets=secrets)
    missing = record == "missing"
    return Recorder(path, missing=missing, upstream=upstream, note=note, secrets=secrets)


@contextmanager
def play(
    tape: str | PathLike[str],
    *,
    intercept: bool = True,
    allow_hosts: Iterable[str] = LOOPBACK,
    secrets: Secrets | None = None,
) -> Iterator[Player]:
    """Answers model calls from the tape, and raises LedgerError on leaving unless all went to plan.

    Traffic to `allow_hosts` that is not for a model stays real. With `intercept=False` nothing is
    patched, and only clients that were given `player.transport()` reach the tape.
    """
    player = Player(read_tape(Path(tape)), Path(tape), secrets=secrets)
    with _closing(player), attached(player, intercept=intercept, allow_hosts=allow_hosts):
        yield player


@contextmanager
def record(
    tape: str | PathLike[str],
    *,
    missing: bool = False,
    note: str | None = None,
    intercept: bool = True,
    allow_hosts: Iterable[str] = LOOPBACK,
    secrets: Secrets | None = None,
) -> Iterator[Recorder]:
    """Calls the real provider, and writes the tape if the block ends without an exception.

    With `missing=True`, what the tape already holds is played, and only the rest goes live.
    """
    recorder = Recorder(Path(tape), missing=missing, note=note, secrets=secrets)
    with _closing(recorder), attached(recorder, intercept=intercept, allow_hosts=allow_hosts):
        yield recorder


@contextmanager
def attached(
    player: Player, *, intercept: bool = True, allow_hosts: Iterable[str] = LOOPBACK
) -> Iterator[Seal | None]:
    """Sends the block's calls to a player that someone else will close."""
    used_paths.add(player.path.resolve())
    allowed = AllowList(allow_hosts) if intercept else None
    seal = Seal(player, allowed, allowed, ALLOW_HOSTS_ADVICE) if allowed else None
    with _holding(seal) if seal else opened(Scope(player, None)):
        yield seal


@contextmanager
def sealed(
    player: Player,
    allow_hosts: Iterable[str] = (),
    advice: str = ALLOW_HOSTS_ADVICE,
    patience: float = PATIENCE,
) -> Iterator[Seal]:
    """Does what `attached` does, but keeps child processes to `allow_hosts` on loopback too.

    This process may reach loopback too. `advice` tells the user how to allow the address `{}`.
    A thread or child that is still at work `patience` seconds after the block is a refusal.
    """
    used_paths.add(player.path.resolve())
    child_hosts = AllowList(allow_hosts)
    seal = Seal(player, AllowList((*LOOPBACK, *child_hosts.entries)), child_hosts, advice, patience)
    with _holding(seal):
        yield seal


@contextmanager
def _holding(seal: Seal) -> Iterator[None]:
    with ExitStack() as settings, ExitStack() as held:
        for needed in (opened(seal), patches.held(), watched_starts.held()):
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
def _closing(player: Player) -> Iterator[None]:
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
