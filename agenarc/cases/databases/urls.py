"""Finds the database that a URL names, as a project's settings spell it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator

from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.databases.base import Database
from agenarc.cases.placeholders import Values, fill_text

_SCHEME = re.compile(r"(?P<kind>sqlite3?|postgres(?:ql)?)(?:\+(?P<driver>\w+))?://", re.IGNORECASE)
_VARIABLE = re.compile(r"^\$(\w+)$|\$\{(\w+)\}")
_FORMS = "sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"


def _validate(url: str) -> str:
    if not (_SCHEME.match(url) or _VARIABLE.match(url) or url.startswith("{{")):
        raise ValueError(f"write {_FORMS}, or $VARIABLE")  # what was written may hold a password
    return url


Url = Annotated[str, AfterValidator(_validate)]


def database_at(
    written: str, values: Values, work: Path, variable: Callable[[str], str | None]
) -> Database:
    """Fills in a URL's placeholders and variables. A relative file is in the work folder."""
    url, end = "", 0
    for found in _VARIABLE.finditer(written):
        if not (value := variable(name := found[1] or found[2])):
            raise CannotCheck("the database", f"the variable {name} is not set.")
        url, end = url + fill_text(written[end : found.start()], values) + value, found.end()
    url = (url + fill_text(written[end:], values)).strip()
    if not (scheme := _SCHEME.match(url)):
        raise CannotCheck("the database", f"its URL is not {_FORMS}.")
    if scheme["kind"].lower().startswith("postgres"):
        from agenarc.cases.databases.postgres import PostgresServer

        return PostgresServer(url[scheme.end() :], scheme["driver"] or "")
    from agenarc.cases.databases.sqlite import SqliteFile

    return SqliteFile(_file_at(url[scheme.end() :], work))


def _file_at(address: str, work: Path) -> Path:
    name, _, options = address.removeprefix("/").removeprefix("file:").partition("?")
    if name in ("", ":memory:") or "mode=memory" in options:
        reason = "it is in memory, where no other connection sees it. Keep it in a file."
        raise CannotCheck("the database", reason)
    return work / (name if (work / name).exists() else unquote(name))
