"""The real servers and programs that labs need. Each is a context manager for `lab.require`."""

import os
import re
from contextlib import suppress
from urllib.parse import parse_qs, unquote, urlsplit

POSTGRES_VARIABLE = "AGENARC_POSTGRES_URL"
REDIS_VARIABLE = "AGENARC_REDIS_URL"
_HOST = re.compile(r"[\w.-]+|[0-9a-f]*(?::[0-9a-f]*){2,7}")


def configured_hosts() -> list[str]:
    """Lists the hosts of the configured servers."""
    found: list[str | None] = []
    for url in filter(None, map(os.environ.get, (POSTGRES_VARIABLE, REDIS_VARIABLE))):
        with suppress(ValueError):  # the component will say what is wrong with it
            parts = urlsplit(url)
            found += [parts.hostname, *parse_qs(parts.query).get("host", [])]
    return [host for host in found if host and _HOST.fullmatch(host)]


def passwords() -> list[str]:
    """Lists the passwords in the configured servers' URLs, as written and decoded."""
    found: list[str] = []
    for url in filter(None, map(os.environ.get, (POSTGRES_VARIABLE, REDIS_VARIABLE))):
        # Not urlsplit's reading, which stops at a `/` or `#` that nobody escaped.
        found.append(url.partition("://")[2].rpartition("@")[0].partition(":")[2])
        with suppress(ValueError):
            found += parse_qs(urlsplit(url).query).get("password", [])
    return [form for password in found if password for form in (password, unquote(password))]
