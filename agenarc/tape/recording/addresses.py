"""Points a child's SDKs at a recording tape, and tells where each request would have gone."""

import os
import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from agenarc.errors import AgenArcError
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.dialects.registry import all_dialects
from agenarc.tape.dialects.stand_ins import TAPE_HOST
from agenarc.tape.wire import Request

_MARK = re.compile(r"/via/(\w+)(?=/)")


class Diverted(NamedTuple):
    """A request that reached the tape because a base-URL variable pointed there."""

    request: Request
    """As a replay will see it."""
    dialect: Dialect
    """The one that set the variable."""
    address: str | None
    """What the user has in the variable, if anything."""
    rest: str
    """The path that the client put after the variable's value."""


def recording_variables(url: str) -> dict[str, str]:
    """Gives the dialects' variables for a recording at `url`. Each address names its variable."""
    variables = {}
    for dialect in all_dialects():
        for name, value in dialect.environment(url, True).items():
            variables[name] = value
            if value.startswith(url):
                path = _base_path(name, value.removeprefix(url), dialect)
                variables[name] = f"{url}/via/{name}{path}"
    return variables


def diverted(request: Request) -> Diverted | None:
    """Reads the mark of `recording_variables`, or gives None for a request without one."""
    url = urlsplit(request.url)
    if url.hostname != TAPE_HOST or not (mark := _MARK.match(url.path)):
        return None
    name, tape = mark[1], f"http://{TAPE_HOST}"
    for dialect in all_dialects():
        if (value := dialect.environment(tape, True).get(name, "")).startswith(tape):
            usual = value.removeprefix(tape)
            rest = url.path[mark.end() :].removeprefix(_base_path(name, usual, dialect))
            unmarked = replace(request, url=url._replace(path=usual + rest).geturl())
            return Diverted(unmarked, dialect, _users_address(name, dialect), rest)
    raise AgenArcError(f"the path names {name}, which holds no provider's address.")


def as_url(address: str, dialect: Dialect) -> str:
    """Completes an address that is only a host, as OLLAMA_HOST may be, from the dialect's own."""
    address = address.strip().rstrip("/")
    if "://" in address:
        return address
    usual, given = urlsplit(dialect.address or "https://"), urlsplit(f"//{address}")
    port = f":{usual.port}" if usual.port and not given.port else ""
    return f"{usual.scheme}://{given.netloc}{port}{given.path}"


def _users_address(name: str, dialect: Dialect) -> str | None:
    return as_url(value, dialect) if (value := os.environ.get(name)) else None


def _base_path(name: str, usual: str, dialect: Dialect) -> str:
    """Gives the path of the user's own address, since a client may go by how that ends."""
    address = _users_address(name, dialect)
    return urlsplit(address).path if address else usual
