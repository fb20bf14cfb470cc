"""Puts a service together, and takes it apart in the right order."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from agenarc._base.http import is_loopback, listen, serve_in_loop, url_of
from agenarc._base.keys import key_in
from agenarc._base.secrets import Secrets
from agenarc._base.sqlite import try_lock
from agenarc.config import get_config, home
from agenarc.engine import CheckpointStore, Plan
from agenarc.errors import AgenArcError
from agenarc.operators import HOW_TO_GET_A_MODEL, MemoryStore
from agenarc.plugins import PluginError
from agenarc.runtime.reload import LiveFlow
from agenarc.runtime.runtime import Runtime
from agenarc.runtime.serve.queue import EventQueue
from agenarc.runtime.serve.routes import EventRoutes
from agenarc.runtime.serve.runner import EventRunner, RunWatcher
from agenarc.runtime.serve.store import EventStore
from agenarc.runtime.tape import TapeLink

_APPROVERS_TOKEN = "approver.token"
# This file marks a state folder with real events, which a replay must neither answer nor reset.
_LIVE = "live"


@dataclass(frozen=True)
class ServeOptions:
    """The options of `agenarc serve`."""

    host: str
    port: int
    token: str | None = field(repr=False)
    queue_size: int
    max_body_bytes: int
    state: Path | None
    reset: bool
    concurrency: int
    sessions: int = 32
    approver_token: str | None = field(default=None, repr=False)


@asynccontextmanager
async def open_service(
    flow: LiveFlow,
    options: ServeOptions,
    tape: TapeLink | None,
    secrets: Secrets,
    watch: Callable[[Plan], RunWatcher],
    tell: Callable[[str], None],
) -> AsyncIterator[tuple[EventQueue, str]]:
    """Gives a service whose sources and routes are up, and its URL. Await its `work`."""
    is_replay = bool(tape and tape.is_replay)
    folder = options.state or _state_folder(flow.plan, is_replay)
    if is_replay and (folder / _LIVE).exists():
        folder /= "tape"
    if flow.plan.calls_model and not is_replay and not get_config().provider_names():
        problem = "The flow calls a model, and no provider is set up."
        raise AgenArcError(f"{problem} {HOW_TO_GET_A_MODEL}")
    if not options.token and not is_loopback(options.host):
        raise AgenArcError(
            f"Others can reach '{options.host}', so it needs a token. Set AGENARC_SERVE_TOKEN to a "
            "long random text, or leave --host out."
        )
    approver = options.approver_token or key_in(folder / _APPROVERS_TOKEN).decode()
    if options.token == approver:
        raise AgenArcError(
            "The approver's token is the same as the senders', so a customer could approve their "
            "own request. Set AGENARC_APPROVER_TOKEN to another long random text."
        )
    secrets.add([options.token or "", approver])
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listen(options.host, options.port))
        if (lock := try_lock(folder / "service.lock", wait=0.5)) is None:
            advice = "Stop it, or give this one a --state folder of its own."
            raise AgenArcError(f"Another service is using {folder}. {advice}")
        stack.callback(lock.close)
        if not is_replay:
            (folder / _LIVE).touch()
        # Its own checkpoints: other runs must not push out one that tells an event has finished.
        checkpoints = CheckpointStore(folder)
        memory = MemoryStore(folder / "replay", secrets) if is_replay else None
        runtime = Runtime(checkpoints=checkpoints, memory=memory, secrets=secrets)
        await stack.enter_async_context(runtime)
        store = EventStore(folder, runtime.named_secrets(flow.plan), secrets)
        stack.callback(store.close)
        if options.reset:
            store.forget_contexts()
            if memory:
                memory.clear()
        elif tape and not is_replay and store.has_contexts():
            tell(
                "warning: the sessions go on from before this recording. A replay's do not, so it "
                "may drift. To record from the start, give --state a new folder."
            )
        runner = EventRunner(runtime, tape, options.concurrency, store, watch, tell)
        # On a tape, the order of calls must not depend on timing.
        service = EventQueue(flow, runner, options.queue_size, 1 if tape else options.sessions)
        await stack.enter_async_context(service.sources)
        try:
            await service.start()
        except PluginError as error:
            raise AgenArcError(secrets.text(error.message)) from error
        if flow.plan.can_wait and not options.approver_token:
            tell(f"Approvals need the token in {folder / _APPROVERS_TOKEN}")
        routes = EventRoutes(service, options.token, approver, options.max_body_bytes)
        await stack.enter_async_context(serve_in_loop(routes, listener))
        yield service, url_of(options.host, listener)


def _state_folder(plan: Plan, is_replay: bool) -> Path:
    """Names a bundle's default folder. A replay has its own, so that it touches no real event."""
    identity = plan.bundle.location.identity
    name = re.sub(r"[^\w-]", "_", Path(identity).stem, flags=re.ASCII)[:40]
    digest = sha256(identity.encode(errors="surrogateescape")).hexdigest()[:12]
    return home() / "services" / f"{name}-{digest}{'-tape' if is_replay else ''}"
