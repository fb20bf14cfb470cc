"""Storage and a bus that keep to their own corner of a server that others may be using."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from agentscope.app.message_bus import RedisMessageBus
from agentscope.app.storage import AsyncSQLAlchemyStorage


def postgres_storage(url: str, database: str) -> AsyncSQLAlchemyStorage:
    """asyncpg reads the URL itself: it knows libpq's options, such as sslmode."""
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
