"""The addresses that stay real while a tape is open."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from agenarc.errors import AgenArcError

LOOPBACK = ("localhost", "*.localhost", "127.0.0.0/8", "::1")
EVERYWHERE = ("*",)


def as_ip(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


class AllowList:
    """An entry is a name, `*.name` or an IP address, each with an optional port, or a network."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = (entries,) if isinstance(entries, str) else tuple(entries)
        self._rules = [_rule(entry) for entry in self.entries]

    def allows(self, host: str, port: int | None) -> bool:
        host, address = host.lower().rstrip("."), as_ip(host)
        return any(
            _covers(rule, host, address) and (rule_port is None or port in (None, rule_port))
            for rule, rule_port in self._rules
        )

    def add_resolved(self, host: str, address: str) -> None:
        """An allowed name's address is allowed on the same ports, or it could not be reached."""
        name = host.lower().rstrip(".")
        ports = {port for rule, port in self._rules if _covers(rule, name, None)}
        self._rules += [(address, port) for port in ports if (address, port) not in self._rules]


@lru_cache(maxsize=1024)
def _rule(entry: str) -> tuple[str, int | None]:
    try:
        if as_ip(entry.partition("/")[0]):
            return str(ip_network(entry, strict=False)), None
        parts = urlsplit(f"//{entry}")
        if parts.hostname and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise AgenArcError(
        f"{entry!r} is not a host. Write it like db.internal, 127.0.0.1:5432 or 10.0.0.0/8."
    )


def _covers(rule: str, host: str, address: IPv4Address | IPv6Address | None) -> bool:
    if rule.startswith("*"):
        return host.endswith(rule[1:])
    if address and as_ip(rule.partition("/")[0]):
        return address in ip_network(rule)
    return rule == host
