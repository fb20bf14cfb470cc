"""A PostgreSQL database of a lab's own."""

import asyncio
import os
import re
import secrets
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from agenarc.lab.checks import Unmet
from agenarc.lab.components import POSTGRES_VARIABLE, servers

_SCHEMES = ("postgresql", "postgres", "postgresql+asyncpg")
_SETTINGS = (
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=off",
    "shared_buffers=16MB",
    "dynamic_shared_memory_type=mmap",  # in its folder, not in /dev/shm
)


@dataclass(frozen=True)
class Database:
    url: str = field(repr=False)
    name: str | None = None
    """None for the one in the URL."""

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
def postgres_database() -> Iterator[Database]:
    """A new database, which is dropped afterwards. Nothing else on the server is touched."""
    with postgres_server() as url:
        server, name = Database(url), f"agenarc_{secrets.token_hex(8)}"
        try:
            server.value(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
        except Exception as error:
            raise servers.unusable(POSTGRES_VARIABLE, error) from None
        try:
            yield Database(url, name)
        finally:
            server.value(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def postgres_server() -> Iterator[str]:
    """The URL of the configured server, or else of a throwaway one."""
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
        _initialise(programs, folder, options)
        command = [str(programs / "postgres"), "-D", "data", *(f"--{s}" for s in _SETTINGS)]
        with servers.listening(
            "PostgreSQL", lambda port: [*command, f"--port={port}"], folder, **options
        ) as port:
            yield f"postgresql://agenarc:{password}@127.0.0.1:{port}/postgres?sslmode=disable"


def _programs() -> Path:
    """Debian keeps the server off PATH, in a folder for each version."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb") if shutil.which("psql") else []
    by_version = {tuple(map(int, re.findall(r"\d+", str(path)))): path for path in installed}
    if not by_version:
        raise servers.missing("PostgreSQL", "postgresql", POSTGRES_VARIABLE)
    return by_version[max(by_version)].parent


def _account() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    import pwd  # not on Windows, where a lab must still load in order to be skipped

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _parent_folder(account: dict[str, Any]) -> str:
    """Root's temporary folder may be closed to the other account."""
    usual = Path(gettempdir()).resolve()
    is_open = all(folder.stat().st_mode & 0o001 for folder in (usual, *usual.parents))
    return str(usual) if is_open or not account else "/tmp"


def _initialise(programs: Path, folder: Path, options: dict[str, Any]) -> None:
    arguments = "-D data -U agenarc -A password --pwfile password -E UTF8 --no-locale --no-sync"
    try:
        done = subprocess.run(
            [programs / "initdb", *arguments.split()],
            cwd=folder,
            capture_output=True,
            text=True,
            start_new_session=True,
            **options,
        )
    except OSError as error:
        raise Unmet(f"PostgreSQL's initdb cannot be run: {error}") from None
    if done.returncode:
        raise Unmet(f"PostgreSQL's initdb failed: {' '.join(done.stderr.split())}")
