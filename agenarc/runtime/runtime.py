"""Runs and resumes plans, and owns what runs share: stores, connections and script workers."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

from agenarc import engine
from agenarc import plugins as plugin_api
from agenarc._base.secrets import Secrets, is_secret_name
from agenarc._base.values import MAX_NESTING, nested_too_deeply
from agenarc.config import Config, get_config
from agenarc.engine import CheckpointStore, Origin, Plan, Run, RunJournal, RunResources, StoredRun
from agenarc.engine.events import Event, Listener, RunStarted
from agenarc.engine.state import ExecutionContext
from agenarc.errors import AgenArcError, Halt, RunFailed
from agenarc.operators import MemoryStore, Models, ScriptRunners
from agenarc.runtime.loader import open_flow, refusals_of_draft
from agenarc.runtime.recorded_memory import RecordedMemory
from agenarc.runtime.results import RunResult, result_of
from agenarc.runtime.secrets import named_secrets_of, secrets_of
from agenarc.runtime.sessions import name_histories
from agenarc.runtime.tape import NamingTransport, TapeLink, environment_for
from agenarc.vfs import SCHEME, Pins

DEFAULT_CONCURRENCY = 32
_FIELDS_REMEMBERED = 100

_log = logging.getLogger(__name__)

Verify = Callable[[bool], None]
"""Is told whether a run has failed already, and may raise RunFailed, as `Player.close` does."""


class Runtime(AbstractAsyncContextManager["Runtime"]):
    """Runs and resumes any number of flows on one event loop.

    A store that is not given lies where the config says, or with `in_memory` off the disk. Closing
    the runtime closes both. Runs on a played tape share a memory of their own, which starts empty,
    unless `memory` is given. It adds to `secrets` all that its config and its flows make
    secret. Unless `resumable`, its runs save no checkpoints.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        in_memory: bool = False,
        checkpoints: CheckpointStore | None = None,
        memory: MemoryStore | None = None,
        secrets: Secrets | None = None,
        resumable: bool = True,
    ) -> None:
        self._config = config = config or get_config()
        folder = None if in_memory else config.checkpoint_dir
        self.checkpoints = checkpoints or CheckpointStore(folder)
        self._resumable = resumable
        self.secrets = secrets or Secrets()
        self.memory = memory or MemoryStore(None if in_memory else config.storage_dir, self.secrets)
        # A replay neither reads nor spoils what live runs have remembered.
        self._replay_memory = self.memory if memory or in_memory else MemoryStore(None)
        in_environment = {value for name, value in os.environ.items() if is_secret_name(name)}
        self._users_secrets = {n: v for n, v in os.environ.items() if v in in_environment}
        self._users_secrets |= config.named_secrets()
        self.secrets.watch_environment()
        self.secrets.add(self._users_secrets.values())
        self._cleanup = AsyncExitStack()
        self._cleanup.callback(self.checkpoints.close)
        self._cleanup.callback(self.memory.close)
        self._cleanup.callback(self._replay_memory.close)
        models, scripts = Models(config), ScriptRunners(self._cleanup)
        self._cleanup.push_async_callback(models.aclose)
        self._services = engine.Services(
            models, scripts, self.memory, lambda: self.plugins, self._reload, refusals_of_draft
        )
        self._sources: set[plugin_api.EventSources] = set()
        # The players of the runs that wait, which have had the calls so far.
        self._paused_on: dict[str, object] = {}
        self._recorded_memories: dict[object, RecordedMemory] = {}
        self._writable_flows = WeakKeyDictionary[Plan, dict[str, str]]()

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stops its event sources, plugins and script workers, and closes its stores."""
        async with self._cleanup:
            for sources in self._sources:
                await sources.stop()

    @cached_property
    def plugins(self) -> "plugin_api.PluginHost":
        """The loaded plugins. `aclose` cleans them up, and ends their processes."""
        hide = self.secrets.text
        host = plugin_api.PluginHost(
            lambda text: _log.warning("warning: %s", hide(text)), self.secrets
        )
        self._cleanup.push_async_callback(host.aclose)
        return host

    def _borrow_from(self, lender: "Runtime") -> None:
        """Uses what is slow to make and holds nothing of a run. The lender must outlast it."""
        self._services.models.share_replay_clients(lender._services.models)
        self._services.scripts.share_interpreter(lender._services.scripts)

    def event_sources(self, on_event: "plugin_api.OnEvent") -> "plugin_api.EventSources":
        """Makes event sources, yet to be started, that share their plugins with the runs."""
        sources = plugin_api.EventSources(self.plugins, self._config, on_event)
        self._sources.add(sources)
        return sources

    def named_secrets(self, plan: Plan) -> dict[str, str]:
        """The values that a run of `plan` may handle and that a store may keep by name only."""
        return self._users_secrets | named_secrets_of(plan)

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
        origin: Origin | None = None,
    ) -> RunResult:
        """Runs `plan` on a copy of `context`, which an earlier run's result may supply.

        A run that comes to an Approval gives a `waiting` result. Decide that with
        `checkpoints.approvals.decide`, and then `resume`.

        `verify` is called before any transaction is committed.
        Cancellation, or a `Halt` from a node or the listener, leaves the run ready to resume.
        """
        if nested_too_deeply(inputs):
            raise AgenArcError(f"The input is nested more than {MAX_NESTING} levels deep.")
        if tape is None:  # a recording needs them all until it is saved
            self.secrets.forget_fields(keep=_FIELDS_REMEMBERED)
        self.secrets.add_fields(inputs)  # before anything is logged
        context = context or ExecutionContext()
        start = ExecutionContext(deepcopy({**context.values, **(inputs or {})}))
        settings: dict[str, Any] = {
            "flow": plan.digest,
            "concurrency": concurrency,
            "taped": tape is not None and tape.fixes_clock,
            "tape": tape and tape.identity(),
        }
        if tape and tape.recording:
            settings["recording"] = tape.recording
        shared = self._resources(plan, run_id or str(uuid4()), settings, tape, listener)
        if texts := self._rewritable_files(plan):
            settings["flow_files"] = texts
        await self._load_plugins(plan)
        run = Run(plan, start, shared._replace(origin=origin or Origin()), None)
        event = _event_in(inputs or {}, run.shared.origin)
        try:
            with self.checkpoints.claim(shared.run_id):
                identity = plan.bundle.location.identity
                shared.journal.start(identity, settings, start, run.shared.origin)
                await self._finish(run, verify, resumed=False)
        except engine.RunWaits as waits:
            return self._waiting(run, waits, tape)
        return result_of(run, event)

    async def resume(
        self,
        plan: Plan,
        run_id: str,
        *,
        tape: TapeLink | None = None,
        listener: Listener | None = None,
        rerun_in_flight: bool = False,
        verify: Verify | None = None,
        origin: Origin | None = None,
    ) -> RunResult:
        """Goes on with a run. One that has finished is only replayed to the listener.

        The tape that the run began on is played from its start again, with no effect until the
        run has caught up. Any other tape answers only the calls that remain. `origin` is for a run
        that 1.0.0 stored, which does not know its own.
        """
        run_id = self.checkpoints.find(run_id).id
        try:
            with self.checkpoints.claim(run_id):
                stored = self.checkpoints.find(run_id)  # It may have finished in the meantime.
                _check_resumable(stored, plan, tape)
                rewinds = self._rewinds(stored, tape)
                shared = self._resources(plan, run_id, stored.settings, tape, listener, rewinds)
                run = _loaded(plan, shared._replace(rerun_in_flight=rerun_in_flight), origin)
                event = deepcopy(_event_in(run.context.values, run.shared.origin))
                if stored.finished:
                    await _replay(run, stored)
                else:
                    await self._load_plugins(plan)
                    await self._finish(run, verify, resumed=True)
        except engine.RunWaits as waits:
            return self._waiting(run, waits, tape)
        return result_of(run, event)

    def _rewinds(self, stored: StoredRun, tape: TapeLink | None) -> bool:
        """Whether the tape has yet to hear the calls that the run has made so far."""
        if tape is None or stored.finished or self._paused_on.get(stored.id) is tape.player:
            return False
        began_on, given = stored.settings["tape"], tape.identity()
        return tape.catches_up or bool(began_on and given and began_on["digest"] == given["digest"])

    def _rewritable_files(self, plan: Plan) -> dict[str, str]:
        """Gives each flow that may change before the run ends, since it resumes with the first."""
        if (texts := self._writable_flows.get(plan)) is None:
            texts = self._writable_flows[plan] = {
                str(member.files.locate(address, "w")): member.bundle.flow_text
                for member in plan.family()
                if member.files.is_writable(address := SCHEME + member.bundle.manifest.entry)
            }
            texts.update(_flow_files(plan) if plan.can_wait else ())
        seal = self.checkpoints.sealed
        return {path: seal(t) if self.secrets.edits(t) else t for path, t in texts.items()}

    async def _load_plugins(self, plan: Plan) -> None:
        if plan.has_plugins:
            try:
                await self.plugins.load_once(plan)
            except engine.NodeFailure as failure:
                raise AgenArcError(self.secrets.text(failure.message)) from failure

    async def _reload(self, call: engine.NodeCall, target: str) -> None:
        """Gives this run the bundle's new files, and the next run its new flow."""
        run = call.run
        while run.parent:
            run = run.parent
        plan = run.plan
        if plan.bundle.zipped:
            return  # The flow cannot have changed it.
        pins = Pins()
        with open_flow(plan.bundle.location.path, pins=pins) as fresh:
            if target != "scripts":
                await self.plugins.load(fresh, start=True)
        if target != "plugins" and plan.files.pins:
            plan.files.pins.texts |= pins.texts
        plan.is_outdated = True

    def _resources(
        self,
        plan: Plan,
        run_id: str,
        settings: dict[str, Any],
        tape: TapeLink | None,
        listener: Listener | None,
        rewinds_tape: bool = False,
    ) -> RunResources:
        self.secrets.add(secrets_of(plan))
        services = self._services._replace(taped=settings["taped"], rewinds_tape=rewinds_tape)
        if tape:
            transport = NamingTransport(tape.transport, plan.allowed_env)
            models = services.models.through(transport, tape.providers, tape.is_replay)
            services = services._replace(models=models)
        if settings["tape"] or (tape and tape.is_replay):
            services = services._replace(memory=self._replay_memory)
        elif tape and tape.player and self._replay_memory is not self.memory:
            services = services._replace(memory=self._memory_recorded_by(tape.player))
        # A played tape answers at once, so nothing is lost by asking it in file order.
        concurrency = 1 if tape and tape.is_replay else settings["concurrency"]
        store = self.checkpoints if self._resumable else None
        journal = RunJournal(store, run_id, self.named_secrets(plan), self.secrets)
        environment = environment_for(tape, plan.allowed_env)
        guarded = None if listener is None else _guarded(listener)
        shared = RunResources(run_id, journal, guarded, concurrency, services, environment)
        return shared._replace(approvals=self.checkpoints.approvals)

    def _memory_recorded_by(self, player: Any) -> RecordedMemory:
        if (memory := self._recorded_memories.get(player)) is None:
            memory = self._recorded_memories[player] = RecordedMemory(self.memory, player.remarks)
            self._cleanup.callback(memory.close)
        return memory

    async def _finish(self, run: Run, verify: Verify | None, resumed: bool) -> None:
        run.emit(RunStarted(run.shared.run_id, resumed))
        try:
            await engine.execute(run)
        except engine.RunWaits as waits:
            run.shared.journal.pause()
            self.checkpoints.approvals.withdraw_others(run.shared.run_id, waits.requests)
            await run.shared.journal.flush(is_alone=True)
            raise
        try:
            if verify:
                verify(run.status == "failed")
        except RunFailed as failure:
            run.status, run.error = "failed", "\n".join(filter(None, (run.error, str(failure))))
        if run.status != "failed" and run.held:
            run.shared.services.memory.commit(run.held, run.shared.origin.session)
        run.error = run.error and self.secrets.text(run.error)
        # Not flushed: each effect has been, so after a power cut the rest is only worked out again.
        run.shared.journal.finish(run.status, run.error)
        self._paused_on.pop(run.shared.run_id, None)

    def _waiting(self, run: Run, waits: engine.RunWaits, tape: TapeLink | None) -> RunResult:
        if tape:
            self._paused_on[run.shared.run_id] = tape.player
        run.status, run.error = "waiting", None
        return result_of(run, None)._replace(approvals=tuple(waits.requests))


async def _replay(run: Run, stored: StoredRun) -> None:
    run.replay_only = True
    run.emit(RunStarted(stored.id, True))
    await engine.execute(run)
    if stored.status == "failed":
        run.status = "failed"
    run.error = run.shared.journal.error


def _loaded(plan: Plan, shared: RunResources, origin: Origin | None) -> Run:
    journal = shared.journal
    start = journal.load()
    if journal.origin is None:
        changes = (attempt.changes for attempt in journal.recorded.values())
        for values in (start.values, *(each.written for each in changes if each)):
            name_histories(values, plan)
    return Run(plan, start, shared._replace(origin=journal.origin or origin or Origin()), None)


def _event_in(inputs: dict[str, Any], origin: Origin) -> dict[str, Any] | None:
    keys = origin.event_keys
    return None if keys is None else {key: inputs.get(key) for key in keys}


def _flow_files(plan: Plan) -> Iterator[tuple[str, str]]:
    for bundle in (member.bundle for member in plan.family()):
        file = Path(bundle.location.identity, bundle.manifest.entry if bundle.root else "")
        yield os.path.realpath(file), bundle.flow_text


def _guarded(listener: Listener) -> Listener:
    """Makes a listener's own error stop the run, and not pass for the failure of a node."""

    def tell(event: Event) -> None:
        try:
            listener(event)
        except Halt:
            raise
        except Exception as error:
            raise Halt(f"The run was stopped, since it could not be shown: {error!r}") from error

    return tell


def _check_resumable(stored: StoredRun, plan: Plan, tape: TapeLink | None) -> None:
    if stored.settings["flow"] != plan.digest:
        raise engine.Unresumable(
            f"The flow of {plan.bundle.location.name} has changed since run {stored.id} began. "
            "Put it back as it was, or start a new run."
        )
    if stored.settings["tape"] and tape is None and not stored.finished:
        raise engine.Unresumable(f"Run {stored.id} played a tape, so resuming it needs one.")
