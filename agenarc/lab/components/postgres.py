"""A PostgreSQL database of a lab's own."""

import asyncio
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from agenarc.lab.checks import Unmet
from agenarc.lab.components import POSTGRES_VARIABLE, servers

__all__ = ["PostgresDatabase", "postgres_database", "postgres_server"]

_SCHEMES = ("postgresql", "postgres", "postgresql+asyncpg")
_INITDB_OPTIONS = "-D data -U agenarc -A password --pwfile password -E UTF8 --no-locale --no-sync"
_SETTINGS = (
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=off",
    "shared_buffers=16MB",
    "dynamic_shared_memory_type=mmap",  # in its folder, not in /dev/shm
)


@dataclass(frozen=True)
class PostgresDatabase:
    """A database on the server at `url`."""

    url: str = field(repr=False)
    name: str | None = None
    """Its name, or None for the database that the URL names."""

    def value(self, query: str, *arguments: object) -> Any:
        """Runs one statement, and gives its first value."""
        import asyncpg  # type: ignore[import-untyped]

        async def fetch() -> Any:
            connection = await asyncpg.connect(self.url, database=self.name, timeout=20)
            try:
                return await connection.fetchval(query, *arguments)
            finally:
                await connection.close()

        return asyncio.run(fetch())


@contextmanager
def postgres_database() -> Iterator[PostgresDatabase]:
    """Creates a database, and drops it afterwards. Nothing else on the server is touched."""
    with postgres_server() as url:
        server, name = PostgresDatabase(url), f"agenarc_{secrets.token_hex(8)}"
        try:
            server.value(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
        except Exception as error:
            raise servers.unusable(POSTGRES_VARIABLE, error) from None
        try:
            yield PostgresDatabase(url, name)
        finally:
            server.value(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def postgres_server() -> Iterator[str]:
    """Gives the URL in AGENARC_POSTGRES_URL, or else that of a throwaway server."""
    servers.require_driver("asyncpg")
    if url := servers.configured_url(POSTGRES_VARIABLE, _SCHEMES):
        yield url.replace("postgresql+asyncpg:", "postgresql:", 1)
        return
    programs, account, password = _programs(), _account(), secrets.token_hex(16)
    with TemporaryDirectory(prefix="agenarc-postgres-", dir=_parent_folder(account)) as name:
        folder = Path(name)
        (folder / "password").write_text(password)
        if account:
            for path in (folder, folder / "password"):
                os.chown(path, account["user"], account["group"])
        # The user's PGPORT and the like are meant for another server.
        options = {"env": {"PATH": os.defpath, "LC_ALL": "C"}, **account}
        initdb = [str(programs / "initdb"), *_INITDB_OPTIONS.split()]
        try:
            said = servers.failure_of(initdb, cwd=folder, **options)
        except OSError as error:
            raise Unmet(f"PostgreSQL's initdb cannot be run: {error}") from None
        if said is not None:
            raise Unmet(f"PostgreSQL's initdb failed: {' '.join(said.split())}")
        command = [str(programs / "postgres"), "-D", "data", *(f"--{s}" for s in _SETTINGS)]
        with servers.listening("PostgreSQL", [*command, "-p"], folder, **options) as port:
            yield f"postgresql://agenarc:{password}@127.0.0.1:{port}/postgres?sslmode=disable"


def _programs() -> Path:
    """Finds the server's programs. Debian keeps them off PATH, in a folder for each version."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb") if shutil.which("psql") else []
    by_version = {tuple(map(int, re.findall(r"\d+", str(path)))): path for path in installed}
    if not by_version:
        raise servers.missing("PostgreSQL", "postgresql", POSTGRES_VARIABLE)
    return by_version[max(by_version)].parent


def _account() -> dict[str, Any]:
    """Gives the options that run a program as `nobody` if we are root, whom PostgreSQL refuses."""
    if os.geteuid() != 0:
        return {}
    import pwd  # not on Windows, where a lab must still load in order to be skipped

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _parent_folder(account: dict[str, Any]) -> str:
    """Picks a temporary folder that the account can enter, which root's own may not be."""
    for name in filter(None, (gettempdir(), os.environ.get("TMPDIR"))):
        usual = Path(name).resolve()
        with suppress(OSError):
            if not account or all(one.stat().st_mode & 0o001 for one in (usual, *usual.parents)):
                return str(usual)
    return "/tmp"
