"""Finds the database that a URL names, as a project's settings spell it."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator

from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.databases.base import AgentDatabase
from agenarc.cases.placeholders import Values, fill_text

_SCHEME = re.compile(r"(?P<kind>sqlite3?|postgres(?:ql)?)(?:\+(?P<driver>\w+))?://", re.IGNORECASE)
_VARIABLE = re.compile(r"^\$(\w+)$|\$\{(\w+)(?::-((?:\{\{.*?\}\}|[^}])*))?\}")
_FORMS = "sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"


def _validate(url: str) -> str:
    if not (_SCHEME.match(url) or _VARIABLE.match(url) or url.startswith("{{")):
        raise ValueError(f"write {_FORMS}, or $VARIABLE")  # what was written may hold a password
    return url


Url = Annotated[str, AfterValidator(_validate)]


def filled_url(written: str, values: Values, variable: Callable[[str], str | None]) -> str:
    """Fills in a URL's placeholders and variables, and requires it to name a known database."""
    url, end = "", 0
    for found in _VARIABLE.finditer(written):
        name, default = found[1] or found[2], found[3] or ""
        if not (value := variable(name) or fill_text(default, values)):
            raise CannotCheck("the database", f"the variable {name} is not set.")
        url, end = url + fill_text(written[end : found.start()], values) + value, found.end()
    url = (url + fill_text(written[end:], values)).strip()
    if not _SCHEME.match(url):
        raise CannotCheck("the database", f"its URL is not {_FORMS}.")
    return url


def database_at(url: str, work: Path) -> AgentDatabase:
    """Finds the database that a filled URL names. A relative file is in the work folder."""
    scheme, address = _split(url)
    if scheme["kind"].lower().startswith("postgres"):
        from agenarc.cases.databases.postgres import PostgresServer

        return PostgresServer(address, scheme["driver"] or "")
    from agenarc.cases.databases.sqlite import SqliteFile

    return SqliteFile(_file_at(address, work))


@contextmanager
def own_database(url: str, work: Path, purpose: str) -> Iterator[str]:
    """Gives the URL of a new database like this one: in the work folder, or on the same server.

    Its name comes from the folder and the purpose, so one that a killed attempt has left is found.
    """
    from agenarc.cases.databases.postgres import PostgresServer

    scheme, address = _split(url)
    if isinstance(server := database_at(url, work), PostgresServer):
        name = f"agenarc_{sha256(os.fsencode(f'{work} {purpose}')).hexdigest()[:24]}"
        with server.new_database(name) as own:
            yield scheme[0] + own
    else:
        options = "".join(address.partition("?")[1:])
        yield f"{scheme[0]}/{work / _file_at(address, work).name}{options}"


def require_apart(urls: Mapping[str, str], work: Path) -> None:
    """Refuses two variables whose SQLite files would become one in the work folder."""
    first_of_name: dict[str, tuple[str, Path]] = {}
    for variable, url in urls.items():
        scheme, address = _split(url)
        if scheme["kind"].lower().startswith("sqlite"):
            file = _file_at(address, work)
            other, others_file = first_of_name.setdefault(file.name, (variable, file))
            if others_file != file:
                reason = f"{other} and {variable} would both be {file.name}. Rename one file."
                raise CannotCheck("the databases", reason)


def _split(url: str) -> tuple[re.Match[str], str]:
    scheme = _SCHEME.match(url)
    assert scheme
    return scheme, url[scheme.end() :]


def _file_at(address: str, work: Path) -> Path:
    name, _, options = address.removeprefix("/").removeprefix("file:").partition("?")
    if name in ("", ":memory:") or "mode=memory" in options:
        reason = "it is in memory, where no other connection sees it. Keep it in a file."
        raise CannotCheck("the database", reason)
    return work / (name if (work / name).exists() else unquote(name))
