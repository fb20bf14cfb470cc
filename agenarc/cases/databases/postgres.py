"""Reads a PostgreSQL database, through whichever driver the project has.

The server writes each row as JSON, so that its values are the same under every driver.
"""

import asyncio
import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from agenarc._base.values import as_text
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.databases.base import (
    MOST_ROWS,
    SECONDS_FOR_A_LOCK,
    SECONDS_FOR_A_QUERY,
    AgentDatabase,
    Row,
)
from agenarc.cases.databases.queries import BoundQuery
from agenarc.cases.databases.tables import Table

_Fetch = Callable[[BoundQuery], list[str]]

_DRIVERS = ("asyncpg", "psycopg", "psycopg2")
_SECONDS_TO_CONNECT = 10
# SQLAlchemy lets a password hold what a URL may not.
_ADDRESS = re.compile(
    r"(?:(?P<user>[^:/?]*)(?::(?P<password>(?:(?!\?\w+=).)*))?@)?"
    r"(?P<place>[^?]*)(?:\?(?P<options>.*))?",
    re.DOTALL,
)
_OF_THE_CONNECTION = re.compile(r"host|port|user|password|passfile|dbname|options|service|ssl\w+")
_BEGIN = f"""
    BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL lock_timeout = '{SECONDS_FOR_A_LOCK}s';
    SET LOCAL statement_timeout = '{SECONDS_FOR_A_QUERY}s';
    SET LOCAL timezone = 'UTC';
    SET LOCAL bytea_output = 'hex';
    SET LOCAL row_security = off
"""  # The last makes it an error to read a table whose policy would hide rows.
_TABLES = r"""
    SELECT c.oid::regclass::text AS quoted,
        CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname || '.' END || c.relname AS name,
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid
              AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS columns,
        ARRAY(SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid
              WHERE conrelid = c.oid AND contype = 'p' AND attnum = ANY(conkey)
              ORDER BY array_position(conkey, attnum)) AS key
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
        AND n.nspname NOT LIKE 'pg\_%' AND n.nspname <> 'information_schema'
    ORDER BY name
"""


class PostgresServer(AgentDatabase):
    """`address` is what follows `://` in its URL, and `driver` the one that the URL names."""

    def __init__(self, address: str, driver: str = "") -> None:
        parts = _ADDRESS.fullmatch(address)
        assert parts
        given = dict(parse_qsl(parts["options"] or ""))
        if mode := given.pop("ssl", None):  # asyncpg's name under SQLAlchemy
            given["sslmode"] = {"true": "require", "false": "disable"}.get(mode.lower(), mode)
        options = {name: given[name] for name in given if _OF_THE_CONNECTION.fullmatch(name)}
        account = [unquote(part) for part in parts.group("user", "password") if part is not None]
        login = ":".join(quote(part, safe="") for part in account) + "@" * bool(account)
        query = "?" * bool(options) + urlencode(options, quote_via=quote)
        self._url, self._driver = f"postgresql://{login}{parts['place']}{query}", driver
        self._passwords = [*account[1:], *(options[name] for name in options if "password" in name)]
        self.name, self._parts = f"postgresql://{parts['place']}", parts

    @contextmanager
    def new_database(self, name: str) -> Iterator[str]:
        """Creates an empty database on its server for the block, and gives that one's address."""
        parts, drop = self._parts, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)"
        server = parts.string[: parts.start("place")] + parts["place"].partition("/")[0]
        options = (parts["options"] or "").split("&")
        kept = "&".join(one for one in options if not one.startswith(("dbname=", "database=")))
        self._command(drop)
        self._command(f"CREATE DATABASE {name}")
        try:
            yield f"{server}/{name}{'?' * bool(kept)}{kept}"
        finally:
            self._command(drop)

    def _command(self, command: str) -> None:
        with self._connected(command):
            pass

    def rows(self, statement: BoundQuery) -> list[Row]:
        with self._connected(_BEGIN) as fetch:
            return self._rows(fetch, statement)

    def tables(self) -> dict[str, Table]:
        tables, total = {}, 0
        with self._connected(_BEGIN) as fetch:
            for table in self._rows(fetch, BoundQuery([_TABLES], [])):
                rows = self._rows(fetch, BoundQuery([f"SELECT * FROM {table['quoted']}"], []))
                self._require_few(total := total + len(rows))
                tables[table["name"]] = Table(table["columns"], table["key"], rows)
        return tables

    def _rows(self, fetch: _Fetch, statement: BoundQuery) -> list[Row]:
        texts = list(statement.texts)
        texts[0] = f"SELECT row_to_json(found.*)::text FROM ({texts[0]}"
        texts[-1] += f") AS found LIMIT {MOST_ROWS + 1}"
        found = fetch(BoundQuery(texts, list(map(as_text, statement.parameters))))
        self._require_few(len(found))
        for first in found[:1]:
            self._require_distinct(name for name, _ in json.loads(first, object_pairs_hook=list))
        rows: list[Row] = json.loads(f"[{','.join(found)}]", parse_float=_exactly)
        return rows

    @contextmanager
    def _connected(self, first_command: str) -> Iterator[_Fetch]:
        preferred = sorted(_DRIVERS, key=lambda name: name != self._driver)
        if not (name := next(filter(find_spec, preferred), None)):
            raise self._cannot_read("no driver is installed. Run `pip install asyncpg`.")
        connect = _through_asyncpg if name == "asyncpg" else _through_psycopg
        try:
            with connect(import_module(name), self._url, first_command) as fetch:
                yield fetch
        except CannotCheck:
            raise
        except Exception as error:  # the drivers' errors share no base
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            for password in filter(None, self._passwords):
                for spelling in (password, quote(password, safe="")):
                    reason = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", reason)
            raise self._cannot_read(f"{reason.rstrip('.')}.") from None


def _exactly(decimal: str) -> float | str:
    """Gives a decimal as a number, or as its text if a float would lose some of its digits."""
    number = float(decimal)
    return number if Decimal(repr(number)) == Decimal(decimal) else decimal


@contextmanager
def _through_psycopg(driver: Any, url: str, first_command: str) -> Iterator[_Fetch]:
    def fetch(statement: BoundQuery) -> list[str]:
        escaped = statement._replace(texts=[text.replace("%", "%%") for text in statement.texts])
        if statement.parameters:
            cursor.execute(escaped.text(lambda _: "%s"), statement.parameters)
        else:
            cursor.execute(statement.texts[0])
        return [text for (text,) in cursor.fetchall()]

    options = {"connect_timeout": _SECONDS_TO_CONNECT, "client_encoding": "UTF8"}
    with closing(driver.connect(url, **options)) as connection:
        connection.autocommit = True
        (cursor := connection.cursor()).execute(first_command)
        yield fetch


@contextmanager
def _through_asyncpg(driver: Any, url: str, first_command: str) -> Iterator[_Fetch]:
    async def fetch(statement: BoundQuery) -> list[str]:
        types = []
        if statement.parameters:  # it converts no text to a column's type, so the server must
            prepared = await connection.prepare(statement.text("${}".format))
            for kind in prepared.get_parameters():
                types.append(await connection.fetchval("SELECT format_type($1, -1)", kind.oid))
        query = statement.text(lambda number: f"(${number}::text::{types[number - 1]})")
        return [row[0] for row in await connection.fetch(query, *statement.parameters)]

    # With a factory, it leaves alone the event loop that the agent has set.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        options = {"timeout": _SECONDS_TO_CONNECT, "statement_cache_size": 0}
        connection = runner.run(driver.connect(url, **options))
        try:
            runner.run(connection.execute(first_command))
            yield lambda statement: runner.run(fetch(statement))
        finally:
            runner.run(connection.close())
