"""A tape under each test that asks for one. Like the package, it imports the rest late."""

import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from agenarc import tape as tapes
from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.text import file_name
from agenarc.errors import AgenArcError, FileError, did_you_mean

if TYPE_CHECKING:
    from agenarc._base.secrets import Secrets

_PLAYER = pytest.StashKey["tapes.Player"]()
_SEAL = pytest.StashKey["tapes.Seal | None"]()
_FAILED = pytest.StashKey[bool]()
_RETURNED = pytest.StashKey[bool]()
_RECORDED = pytest.StashKey[set[Path]]()
_REPORTED = pytest.StashKey[bool]()
_NOTES = pytest.StashKey[list[str]]()
_BACKSTOP = pytest.StashKey["tapes.Player"]()
_PROOF_RUN = "agenarc-proof-run"
_MARKER_KEYS = {"name", "allow_hosts", "intercept", "clock"}


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Goes offline in the earliest hook, since a conftest.py may already build a client."""
    if early_config.getini("tape_offline"):
        stack = ExitStack()
        given = vars(early_config.known_args_namespace)
        replays = not given.get("tape_record") or bool(given.get("tape_proof"))
        early_config.stash[_BACKSTOP] = stack.enter_context(tapes.backstop(supply_keys=replays))
        early_config.add_cleanup(stack.close)


def pytest_configure(config: pytest.Config) -> None:
    meaning = "play a tape from the folder tapes/ beside the test"
    config.addinivalue_line("markers", f"tape(name=None, allow_hosts=...): {meaning}")
    config.pluginmanager.register(_Summary(), "agenarc-summary")
    config.pluginmanager.register(_Hiding(), "agenarc-hiding")
    if order := config.getoption("tape_proof"):
        from agenarc.pytest_plugin.proofs import ProofRun

        config.pluginmanager.register(ProofRun(config, order), _PROOF_RUN)


@pytest.fixture
def tape(request: pytest.FixtureRequest) -> "tapes.Player":
    """Gives the test's player, whose `calls` are what was really sent."""
    return request.node.stash[_PLAYER]  # type: ignore[no-any-return]


@pytest.fixture(autouse=True)
def _agenarc_tape(request: pytest.FixtureRequest) -> Iterator[None]:
    item = request.node
    if (path := _tape_of(item)) is None:
        yield
        return
    marker = item.get_closest_marker("tape")
    options = {k: v for k, v in marker.kwargs.items() if k != "name"} if marker else {}
    with ExitStack() as stack:
        try:
            for key in options.keys() - _MARKER_KEYS:
                advice = did_you_mean(key, _MARKER_KEYS)
                raise AgenArcError(f"The tape marker has no '{key}'.{advice}")
            if (clock := options.pop("clock", "recorded")) not in ("recorded", "real"):
                raise AgenArcError(f"The marker's clock is 'recorded' or 'real', not {clock!r}.")
            if item.config.getoption("tape_record") and not path.exists():
                _refuse_private_name(item, path)
            player, proof = _open(path, item.config)
            player.keeps_real_clock |= clock == "real"
            item.stash[_PLAYER] = player
            item.stash[_SEAL] = stack.enter_context(tapes.attached(player, **options))
        except AgenArcError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        yield
    try:
        # Failed until it has passed, so that Ctrl-C in mid-test writes no half recording.
        player.close(failed=item.stash.get(_FAILED, False) or _RETURNED not in item.stash)
        if proof and isinstance(player, tapes.Recorder) and player.set_aside:
            from agenarc.pytest_plugin.proofs import prove

            player.outcome = ""  # it is not true unless the proof holds
            player.outcome = prove(item, player, proof)
        elif run := item.config.pluginmanager.get_plugin(_PROOF_RUN):
            run.varies = player.varies
    except AgenArcError as error:
        if not item.stash.get(_REPORTED, False):
            raise pytest.fail.Exception(str(error), pytrace=False) from None
    finally:
        if proof:
            proof.release()
        item.stash[_NOTES] = [*player.ledger.notes, player.outcome]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    """Keeps wider fixtures from going live, since they are set up before the test's tape opens."""
    marker, stash = item.get_closest_marker("tape"), item.config.stash
    intercepts = marker.kwargs.get("intercept", True) if marker else _wants_our_fixture(item)
    if _BACKSTOP in stash or not intercepts:
        return (yield)
    with tapes.backstop(supply_keys=not item.config.getoption("tape_record")) as stash[_BACKSTOP]:
        try:
            return (yield)
        finally:
            del stash[_BACKSTOP]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """Reads the ledger early, so that a test which left its tape is failed and not an error."""
    try:
        result = yield
    except (Exception, pytest.fail.Exception, pytest.skip.Exception):
        _fail_if_off_tape(item, has_returned=False)
        raise
    _fail_if_off_tape(item, has_returned=True)
    item.stash[_RETURNED] = True
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, object, object]:
    result = yield
    _fail_on_stray_calls(item.config)
    if late := _take_late_calls():
        raise pytest.fail.Exception(late, pytrace=False)
    return result


def _take_late_calls() -> str:
    """Gives the calls that came after their own test's verdict, so that they still fail the run."""
    late = tapes.late_calls if "agenarc.tape.api" in sys.modules else []
    return "\n".join(dict.fromkeys([late.pop(0) for _ in range(len(late))]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    report = yield
    # A subtest's failure stands, although the test then passes. A rerun starts afresh.
    had_failed = report.when != "setup" and item.stash.get(_FAILED, False)
    item.stash[_FAILED] = had_failed or not report.passed
    if report.when == "teardown":
        used = tapes.used_paths if "agenarc.tape.api" in sys.modules else set()
        opened = [used.pop() for _ in range(len(used))]
        own = _tape_of(item)
        if own or opened:  # attributes of a report reach xdist's controller
            report.tapes_used = [str(path.resolve()) for path in filter(None, [own, *opened])]
            report.tape_folder = str(item.path.parent / "tapes")
            report.tape_notes = list(filter(None, item.stash.get(_NOTES, [])))
            drifts = item.stash[_PLAYER].ledger.drifts if _PLAYER in item.stash else []
            report.tape_drift = {diff.change: str(diff) for call in drifts for diff in call.diffs}
    return report


class _Hiding:
    """Cleans a report when it is logged, since only then has a subtest's got its output."""

    def __init__(self) -> None:
        self._item: pytest.Item | None = None
        self._last_player: tapes.Player | None = None
        self._around = lru_cache(maxsize=1)(_secrets_around)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._item = item

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        logs = session.config.pluginmanager.get_plugin("logging-plugin")
        for handler in (logs.log_cli_handler, logs.log_file_handler) if logs else ():
            handler.format = lambda record, real=handler.format: self._in_log(real(record))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        item = self._item
        # A wider fixture may write to JUnit's file after the last test that has a tape.
        if item and item.config.getoption("xmlpath", None):
            self._last_player = self._player() or self._last_player
            if self._last_player:
                from agenarc.pytest_plugin.hiding import hide_secrets_in_junit

                hide_secrets_in_junit(self._last_player.without_secrets, item.config)
        is_shown = report.longrepr or report.sections or report.user_properties
        if not (item and is_shown and (path := _tape_of(item))):
            return
        from agenarc.pytest_plugin.hiding import hide_secrets_in

        if player := item.stash.get(_PLAYER, None):
            clean, secrets = player.without_secrets, player.playback.scrubber.secrets
        else:  # a wider fixture has failed before the tape could open
            secrets = _secrets_around(path)
            clean = secrets.text
        hide_secrets_in(report, clean, secrets, item.config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: Any) -> None:
        if player := self._player():
            told = str(warning_message.message)
            if (hidden := player.without_secrets(told)) != told:
                warning_message.message = hidden

    def _in_log(self, line: str) -> str:
        """Takes no lock of the player's, since the handler holds its own."""
        if player := self._player():
            secrets = player.playback.scrubber.secrets
        elif self._item and (path := _tape_of(self._item)):  # a wider fixture is being set up
            (secrets := self._around(path)).add_environment()
        else:
            return line
        from agenarc.pytest_plugin.hiding import cleaned_output

        return cleaned_output(line, secrets)

    def _player(self) -> "tapes.Player | None":
        return self._item.stash.get(_PLAYER, None) if self._item else None


class _Summary:
    def __init__(self) -> None:
        self._used: set[str] = set()
        self._folders: set[str] = set()
        self._notes: list[str] = []
        self._drifts: dict[str, list[str]] = {}

    def pytest_runtest_logreport(self, report: Any) -> None:
        if hasattr(report, "tapes_used"):
            self._used.update(report.tapes_used)
            self._folders.update(filter(None, [report.tape_folder]))
            self._notes += report.tape_notes
            for change, line in report.tape_drift.items():
                self._drifts.setdefault(change, []).append(line)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        shared = (same for same in self._drifts.values() if len(same) > 1)
        lines = sorted(f"drift in {len(same):,} tests: {min(same)}" for same in shared)
        lines += sorted(set(self._notes))
        if _ran_everything(config) and terminalreporter._session.testsfailed == 0:
            found = {p for f in self._folders for p in tapes.tapes_under(Path(f).resolve())}
            unused = (path for path in sorted(found) if str(path.resolve()) not in self._used)
            lines += [f"no test used {path}" for path in unused]
        if lines:
            terminalreporter.section("tapes")
            terminalreporter.line("\n".join(lines))


def _ran_everything(config: pytest.Config) -> bool:
    narrowing: tuple[str, ...] = ("keyword", "markexpr", "deselect", "lf", "ignore", "ignore_glob")
    narrowing += ("case_tag", "case_variant", "case_where", "case_take", "case_shard")
    whole_folders = all(Path(argument).is_dir() for argument in config.args)
    return whole_folders and not any(config.getoption(name, None) for name in narrowing)


def _tape_of(item: pytest.Item) -> Path | None:
    marker = item.get_closest_marker("tape")
    if not marker and not _wants_our_fixture(item):
        return None
    name = (marker.args[0] if marker.args else marker.kwargs.get("name")) if marker else None
    if name is None:
        test = item.nodeid.partition("::")[2].replace("::", ".")
        name = f"{item.path.stem}/{file_name(test, trusted=len(test.partition('[')[0]))}"
    elif str(name).endswith((".yaml", ".yml")):
        return Path(item.path.parent, name)
    return item.path.parent / "tapes" / f"{name}{TAPE_SUFFIX}"


def _secrets_around(path: Path) -> "Secrets":
    from agenarc._base.secrets import Secrets

    secrets = Secrets()
    with suppress(AgenArcError):  # the tape tells of a broken `agenarc.yaml` when it opens
        tapes.learn_surroundings(secrets, path)
    return secrets


def _refuse_private_name(item: pytest.Item, path: Path) -> None:
    parameters = item.name.partition("[")[2]
    if parameters and "[" in path.name:
        secrets = _secrets_around(path)
        if any(found.source != "shape" for *_, found in secrets.find(parameters[:-1])):
            raise AgenArcError(
                "This test's id holds a secret or what `redact` matches, and would name its tape. "
                "Give its parameters other `ids`."
            )


def _wants_our_fixture(item: pytest.Item) -> bool:
    """Tells our `tape` fixture from a project's own fixture or parameter of that name."""
    if not isinstance(item, pytest.Function) or "tape" not in item.fixturenames:
        return False
    definitions = item._fixtureinfo.name2fixturedefs.get("tape")
    return bool(definitions and definitions[-1].func.__module__ == __name__)


def is_first_to_use(tape: Path, config: pytest.Config) -> bool:
    """Decides who records a shared tape: the first test or case does, and the others play it."""
    used = config.stash.setdefault(_RECORDED, set())
    is_first = tape.resolve() not in used
    used.add(tape.resolve())
    return is_first


def _open(path: Path, config: pytest.Config) -> "tuple[tapes.Player, tapes.Proof | None]":
    if config.getoption("tape_proof"):
        return tapes.Player(tapes.read_unproven(path), path, proves=True), None
    record = config.getoption("tape_record") if is_first_to_use(path, config) else None
    if not path.exists() and not record:
        raise FileError(path, "there is no such tape. Write it, or run pytest --tape-record.")
    if not record:
        return tapes.Player(tapes.read_tape(path), path), None
    old = tapes.read_old(path)
    # Recording a whole suite must not replace the faults and replies that someone wrote by hand.
    if path.exists() and not old.tape.exchanges and (old.tape.turns or not old.is_damaged):
        return tapes.Player(tapes.read_tape(path), path), None
    proof = tapes.Proof(path) if config.getoption("tape_prove") else None
    keeps = config.getoption("tape_keep_failures")
    options = tapes.RecordingOptions(keep_failures=keeps, sets_aside=bool(proof))
    return tapes.open_player(path, record, options=options), proof


def _fail_if_off_tape(item: pytest.Item, has_returned: bool) -> None:
    _fail_on_stray_calls(item.config)
    if (player := item.stash.get(_PLAYER, None)) is None:
        return
    if has_returned and (seal := item.stash.get(_SEAL, None)) and player.ledger.unused:
        seal.wait()  # a thread or a child may yet use the turns
    ledger, recorded = player.ledger, player.tape.exchanges
    # A fixture's tear-down may yet use a plain HTTP turn, such as deleting an upload.
    owed = [n for n in ledger.unused if n - 1 not in recorded or recorded[n - 1].sent.dialect]
    if ledger.faults or (owed and has_returned):
        item.stash[_REPORTED] = True
        raise pytest.fail.Exception(ledger.report(), pytrace=False) from None


def _fail_on_stray_calls(config: pytest.Config) -> None:
    backstop = config.stash.get(_BACKSTOP, None)
    if backstop and backstop.calls:
        details = dict.fromkeys(call.detail for call in backstop.calls)
        backstop.calls.clear()
        raise pytest.fail.Exception("\n".join(details), pytrace=False) from None
