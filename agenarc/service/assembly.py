"""Assembles a service, and offers parts for its slots that can share a server with others."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import agentscope.app
from agentscope.app.message_bus import MessageBus, RedisMessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage, StorageBase
from agentscope.app.workspace_manager import WorkspaceManagerBase
from fastapi import FastAPI

from agenarc.errors import AgenArcError

SLOTS: dict[str, tuple[type, str]] = {
    "storage": (StorageBase, 'AsyncSQLAlchemyStorage(f"sqlite+aiosqlite:///{work}/app.db")'),
    "message_bus": (MessageBus, "InMemoryMessageBus()"),
    "workspace_manager": (WorkspaceManagerBase, 'LocalWorkspaceManager(f"{work}/workspaces")'),
}


class SlotError(AgenArcError, TypeError):
    """A slot of the service holds the wrong kind of thing."""


def assemble(
    storage: StorageBase,
    message_bus: MessageBus,
    workspace_manager: WorkspaceManagerBase,
    *args: Any,
    **options: Any,
) -> FastAPI:
    """Takes the arguments of AgentScope's `create_app`, and refuses a wrong slot at once.

    `create_app` itself boots with a bus as storage, and hangs with storage as the bus.
    """
    given = zip(SLOTS, (storage, message_bus, workspace_manager), strict=True)
    if problems := [problem for slot, value in given if (problem := _slot_problem(slot, value))]:
        raise SlotError(" ".join(problems))
    return agentscope.app.create_app(storage, message_bus, workspace_manager, *args, **options)


def _slot_problem(slot: str, value: object) -> str | None:
    kind, example = SLOTS[slot]
    if isinstance(value, kind):
        return None
    got = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
    homes = [other for other, (other_kind, _) in SLOTS.items() if isinstance(value, other_kind)]
    advice = f"That belongs in {homes[0]}." if homes else f"Pass, for example, {example}."
    return f"{slot} must be a {kind.__name__}, but got {got}. {advice}"


def postgres_storage(url: str, database: str) -> AsyncSQLAlchemyStorage:
    """Makes storage in one database of a PostgreSQL server. The URL may hold libpq's options."""
    import asyncpg  # type: ignore[import-untyped]

    connect = partial(asyncpg.connect, url, database=database)
    return AsyncSQLAlchemyStorage("postgresql+asyncpg://", engine_kwargs={"async_creator": connect})


class PrefixedRedisBus(RedisMessageBus):
    """AgentScope's Redis bus, with a prefix on every key and channel.

    Its own names are fixed and channels ignore the database number, so two deployments on one
    server would take each other's wake-ups.
    """

    def __init__(self, url: str, prefix: str) -> None:
        from redis.asyncio import ConnectionPool

        super().__init__(connection_pool=ConnectionPool.from_url(url, decode_responses=True))
        self.url = url
        self.prefix = prefix
        for name, _ in inspect.getmembers(RedisMessageBus, inspect.isfunction):
            method = getattr(self, name)
            first = next(iter(inspect.signature(method).parameters), None)
            if name in vars(RedisMessageBus) and first in ("key", "namespace"):
                setattr(self, name, partial(self._prefixed, method, first))

    def _prefixed(self, method: Callable[..., Any], first: str, *args: Any, **options: Any) -> Any:
        key, *rest = args or [options.pop(first)]
        return method(self.prefix + key, *rest, **options)
