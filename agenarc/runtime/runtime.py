"""Runs and resumes plans, and owns what runs share: stores, connections and script workers."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from copy import deepcopy
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

from agenarc._base.secrets import Secrets, environment_secrets, is_secret_name, may_name_a_secret
from agenarc.config import Config, get_config
from agenarc.engine import (
    CheckpointStore,
    NodeCall,
    NodeFailure,
    Plan,
    Run,
    RunJournal,
    RunResources,
    StoredRun,
    Unresumable,
)
from agenarc.engine.events import Event, Listener, RunFinished, RunStarted
from agenarc.engine.state import ExecutionContext
from agenarc.errors import AgenArcError, Halt, RunFailed
from agenarc.operators import MemoryStore, Models, ScriptRunners, Services
from agenarc.protocol import MAX_NESTING, nested_too_deeply
from agenarc.runtime.loader import refusals_of_draft
from agenarc.runtime.result import RunResult
from agenarc.runtime.tape import TapeLink
from agenarc.vfs import SCHEME

if TYPE_CHECKING:
    from agenarc.plugins import EventSources, OnEvent, PluginHost

DEFAULT_CONCURRENCY = 32

_log = logging.getLogger(__name__)

Verify = Callable[[bool], None]
"""Is told whether the run has failed already, and raises RunFailed to fail it: `Player.close`."""


class Runtime:
    """Serves any number of runs on one event loop. `in_memory` keeps both stores off the disk."""

    def __init__(
        self,
        config: Config | None = None,
        *,
        in_memory: bool = False,
        checkpoint_dir: Path | None = None,
    ) -> None:
        self._config = config = config or get_config()
        checkpoint_dir = checkpoint_dir or config.checkpoint_dir
        self.checkpoints = CheckpointStore(None if in_memory else checkpoint_dir)
        self.memory = MemoryStore(None if in_memory else config.storage_dir)
        secret_values = set(environment_secrets())
        self.own_secrets = {name: v for name, v in os.environ.items() if v in secret_values} | {
            f"provider key {sha256(key.encode()).hexdigest()[:8]}": key for key in config.secrets()
        }
        self.own_secrets |= _plugin_secrets(config.get("plugins"), "plugins")
        self.redactor = Secrets(self.own_secrets.values())
        self._live_models = Models(config)
        self._cleanup = AsyncExitStack()
        self._cleanup.callback(self.checkpoints.close)
        self._cleanup.callback(self.memory.close)
        self._cleanup.push_async_callback(self._live_models.aclose)
        self._scripts = ScriptRunners(self._cleanup)
        self._sources: set[EventSources] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        async with self._cleanup:
            for sources in self._sources:
                await sources.stop()

    @cached_property
    def plugins(self) -> "PluginHost":
        """The loaded plugins. `aclose` cleans them up, and ends their processes."""
        from agenarc.plugins import PluginHost

        host = PluginHost(
            lambda text: _log.warning("warning: %s", self.redactor.text(text)), self.redactor.add
        )
        self._cleanup.push_async_callback(host.aclose)
        return host

    def event_sources(self, on_event: "OnEvent") -> "EventSources":
        """Sources that are yet to be started. They share their modules with the runs' operators."""
        from agenarc.plugins import EventSources

        sources = EventSources(self.plugins, self._config, on_event)
        self._sources.add(sources)
        return sources

    def secrets(self, plan: Plan) -> dict[str, str]:
        """By name, the values that a run of `plan` may handle and that no store may hold."""
        allowed = {name: os.environ[name] for name in plan.allowed_env if name in os.environ}
        return self.own_secrets | allowed | _child_secrets(plan)

    async def run(
        self,
        plan: Plan,
        inputs: dict[str, Any] | None = None,
        *,
        context: ExecutionContext | None = None,
        tape: TapeLink | None = None,
        listener: Listener | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        verify: Verify | None = None,
        run_id: str | None = None,
    ) -> RunResult:
        """Runs `plan` on a copy of `context`, which an earlier run's result may supply.

        `verify` is called before any transaction is committed.
        Cancellation, or a `Halt` from a node or the listener, leaves the run ready to resume.
        """
        if nested_too_deeply(inputs):
            raise AgenArcError(f"The input is nested more than {MAX_NESTING} levels deep.")
        start = ExecutionContext(
            deepcopy({**(context.values if context else {}), **(inputs or {})})
        )
        start.node_outputs = dict(context.node_outputs) if context else {}
        taped = tape is not None and tape.fixes_clock
        settings = {
            "flow": plan.digest,
            "concurrency": concurrency,
            "taped": taped,
            "tape": tape and tape.identity(),
        }
        settings |= self._rewritable_files(plan)
        await self._load_plugins(plan)
        run_id = run_id or str(uuid4())
        journal = RunJournal(self.checkpoints, run_id, self.secrets(plan))
        with self.checkpoints.claim(run_id):
            journal.start(plan.bundle.location.identity, settings, start)
            services = self._services(plan, tape, taped, rewinds_tape=False)
            shared = RunResources(
                run_id,
                journal,
                _guarded(listener),
                _limit(concurrency, tape),
                False,
                services,
                _environment(plan, tape),
            )
            return await self._finish(Run(plan, start, shared), verify, resumed=False)

    async def resume(
        self,
        plan: Plan,
        run_id: str,
        *,
        tape: TapeLink | None = None,
        listener: Listener | None = None,
        rerun_in_flight: bool = False,
        verify: Verify | None = None,
    ) -> RunResult:
        """Goes on with a run. One that has finished is only replayed to the listener.

        The tape that the run began on is played from its start again, with no effect until the
        run has caught up. Any other tape answers only the calls that remain.
        """
        run_id = self.checkpoints.find(run_id).id
        with self.checkpoints.claim(run_id):
            stored = self.checkpoints.find(run_id)  # It may have finished in the meantime.
            _check_resumable(stored, plan, tape)
            settings = stored.settings
            journal = RunJournal(self.checkpoints, run_id, self.secrets(plan))
            start = journal.load()
            same_tape = bool(tape and _digest(tape.identity()) == _digest(settings["tape"]))
            rewinds = same_tape and bool(settings["tape"]) and not stored.finished
            services = self._services(plan, tape, settings["taped"], rewinds)
            concurrency = _limit(settings["concurrency"], tape)
            shared = RunResources(
                run_id,
                journal,
                _guarded(listener),
                concurrency,
                rerun_in_flight,
                services,
                _environment(plan, tape),
            )
            run = Run(plan, start, shared)
            if stored.finished:
                return await self._replay(run, stored)
            await self._load_plugins(plan)
            return await self._finish(run, verify, resumed=True)

    def _rewritable_files(self, plan: Plan) -> dict[str, Any]:
        """A run that rewrites its own flow must be resumed with the one that it began with."""
        texts = {
            str(member.files.locate(address, "w")): member.bundle.flow_text
            for member in plan.family()
            if member.files.is_writable(address := SCHEME + member.bundle.manifest.entry)
            and not self.redactor.edits(member.bundle.flow_text)
        }
        return {"flow_files": texts} if texts else {}

    async def _load_plugins(self, plan: Plan) -> None:
        if plan.has_plugins:
            try:
                await self.plugins.load_once(plan)
            except NodeFailure as failure:
                raise AgenArcError(self.redactor.text(failure.message)) from failure

    def _services(
        self, plan: Plan, tape: TapeLink | None, taped: bool, rewinds_tape: bool
    ) -> Services:
        self.redactor.add(os.environ.get(n, "") for n in plan.allowed_env if may_name_a_secret(n))
        models = self._live_models
        if tape:
            from agenarc.runtime.variables import NamingTransport

            transport = NamingTransport(tape.transport, plan.allowed_env)
            models = Models(self._config, transport, tape.providers)
        return Services(
            models,
            self._scripts,
            self.memory,
            taped,
            rewinds_tape,
            lambda: self.plugins,
            self._reload,
            refusals_of_draft,
        )

    async def _reload(self, call: NodeCall, target: str) -> None:
        from agenarc.runtime.reload import reload_during_run

        await reload_during_run(call, target, self.plugins)

    async def _finish(self, run: Run, verify: Verify | None, resumed: bool) -> RunResult:
        run.emit(RunStarted(run.shared.run_id, resumed))
        await run.execute()
        try:
            if verify:
                verify(run.status == "failed")
        except RunFailed as failure:
            run.status, run.error = "failed", "\n".join(filter(None, (run.error, str(failure))))
        if run.status != "failed" and run.held:
            self.memory.commit(run.held)
        run.error = run.error and self.redactor.text(run.error)
        run.shared.journal.finish(run.status, run.error)
        return _result(run)

    async def _replay(self, run: Run, stored: StoredRun) -> RunResult:
        run.replay_only = True
        run.emit(RunStarted(stored.id, True))
        await run.execute()
        if stored.status == "failed":
            run.status = "failed"
        run.error = run.shared.journal.error
        return _result(run)


def _environment(plan: Plan, tape: TapeLink | None) -> Mapping[str, str]:
    """A replay needs none of the variables that the recording was made with."""
    if tape and plan.allowed_env:
        from agenarc.runtime.stand_ins import StandIns

        if isinstance(tape.providers, StandIns):
            return os.environ | tape.providers.variables(plan.allowed_env)
    return os.environ


def _plugin_secrets(settings: Any, name: str) -> dict[str, str]:
    """The user's plugin settings with names like `token`, by their dotted keys."""
    if isinstance(settings, dict):
        inner = (_plugin_secrets(value, f"{name}.{key}") for key, value in settings.items())
        return {key: value for found in inner for key, value in found.items()}
    is_secret = isinstance(settings, str) and is_secret_name(name.rpartition(".")[2])
    return {name: settings} if is_secret else {}


def _child_secrets(plan: Plan) -> dict[str, str]:
    """Those that the plugins' manifests give to their processes."""
    if not plan.has_plugins:
        return {}
    from agenarc.plugins import plugins_of

    keys = (key for plugin in plugins_of(plan) for key in plugin.manifest.config.secrets)
    return {f"plugin key {sha256(ascii(key).encode()).hexdigest()[:8]}": key for key in keys}


def _result(run: Run) -> RunResult:
    run_id = run.shared.run_id
    if run.status != "failed":
        for key, box in run.held.get(run.plan.bundle.location.identity, {}).items():
            if box is not None:
                run.context.set(key, box[0])
    run.emit(RunFinished(run_id, run.status, run.error))
    return RunResult(run.plan, run_id, run.status, run.error, run.outputs, run.order, run.context)


def _guarded(listener: Listener | None) -> Listener | None:
    """A listener's own fault must not pass for the failure of the node that it was told about."""
    if listener is None:
        return None

    def tell(event: Event) -> None:
        try:
            listener(event)
        except Halt:
            raise
        except Exception as error:
            raise Halt(f"The run was stopped, since it could not be shown: {error!r}") from error

    return tell


def _limit(concurrency: int, tape: TapeLink | None) -> int:
    """A played tape answers at once, so nothing is lost by asking it in file order."""
    return 1 if tape and tape.player else concurrency


def _digest(identity: dict[str, str] | None) -> str | None:
    return identity["digest"] if identity else None


def _check_resumable(stored: StoredRun, plan: Plan, tape: TapeLink | None) -> None:
    if stored.settings["flow"] != plan.digest:
        raise Unresumable(
            f"The flow of {plan.bundle.location.name} has changed since run {stored.id} began. "
            "Put it back as it was, or start a new run."
        )
    if stored.settings["tape"] and tape is None and not stored.finished:
        raise Unresumable(f"Run {stored.id} played a tape, so resuming it needs one.")
