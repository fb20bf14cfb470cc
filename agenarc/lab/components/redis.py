"""A Redis key space of a lab's own."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agenarc.lab.components import REDIS_VARIABLE, servers

__all__ = ["KeySpace", "redis_key_space", "redis_server"]


@dataclass(frozen=True)
class KeySpace:
    """The keys that begin with `prefix`, on the server at `url`."""

    url: str = field(repr=False)
    prefix: str

    def keys(self) -> list[bytes]:
        """Lists the keys that it holds now."""
        with self._client() as client:
            return list(client.scan_iter(f"{self.prefix}*", count=1000))

    def clear(self) -> None:
        """Deletes its keys, and no others."""
        if keys := self.keys():
            with self._client() as client:
                client.delete(*keys)

    def _client(self) -> Any:
        import redis

        return redis.Redis.from_url(self.url, socket_timeout=20, socket_connect_timeout=20)


@contextmanager
def redis_key_space() -> Iterator[KeySpace]:
    """Picks a prefix, and deletes its keys afterwards. Nothing else on the server is touched."""
    with redis_server() as url:
        space = KeySpace(url, f"agenarc-{secrets.token_hex(8)}:")
        try:
            space.keys()
        except Exception as error:
            raise servers.unusable(REDIS_VARIABLE, error) from None
        try:
            yield space
        finally:
            space.clear()


@contextmanager
def redis_server() -> Iterator[str]:
    """Gives the URL in AGENARC_REDIS_URL, or else that of a throwaway server."""
    servers.require_driver("redis")
    if url := servers.configured_url(REDIS_VARIABLE, ("redis", "rediss", "unix")):
        yield url
        return
    if not (program := shutil.which("redis-server")):
        raise servers.missing("Redis", "redis-server", REDIS_VARIABLE)
    password = secrets.token_hex(16)
    with TemporaryDirectory(prefix="agenarc-redis-") as name:
        settings = Path(name) / "redis.conf"
        settings.write_text(f'bind 127.0.0.1\nsave ""\nrequirepass {password}\n')
        with servers.listening("Redis", [program, str(settings), "--port"], Path(name)) as port:
            yield f"redis://:{password}@127.0.0.1:{port}/0"
