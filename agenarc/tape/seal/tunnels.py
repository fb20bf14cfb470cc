"""Decides whether the proxy opens a client's TLS, before it can see what the request is."""

import asyncio
import re
import ssl
from contextlib import suppress

from agenarc.tape.adapters.scopes import address_of, is_on_this_machine, off_tape
from agenarc.tape.adapters.transport import trusted_by_children
from agenarc.tape.dialects.registry import all_dialects
from agenarc.tape.seal.reach import Arrival, place_of, settings_at

_CLOUDS_MODEL_HOST = re.compile(
    r"^bedrock[\w.-]*\.amazonaws\.com$|aiplatform\.googleapis\.com$|\.(?:openai|ai)\.azure\.com$"
)
_TRUSTS_ANY = re.compile(
    r"-[sSfLIiv]*k[sSfLIiv]*|--insecure|--no-check-certificate|NODE_TLS_REJECT_UNAUTHORIZED=0"
)
_TRUSTS_ITS_OWN = re.compile(r"--(?:cacert|capath|ca-certificate|pinnedpubkey|cert)(?:=.*)?")
_SECONDS_FOR_HANDSHAKE = 5
_OTHER_NAME = (62, 64)  # OpenSSL's codes for a trusted certificate of another host or address


async def is_left_closed(arrival: Arrival, host: str, port: int) -> bool:
    """Whether TLS goes by unread: to a named or own server, from a client that would refuse us."""
    reach = arrival.reach
    is_named = reach.is_named(host, port)
    if not (is_named or (reach.is_runs_server(host, port) and not arrival.is_native)):
        return False
    is_tape = is_on_this_machine(host) and reach.is_tape(port)
    if is_tape or _is_providers(host) or reach.is_on_tape(host, port):
        return False
    is_closed = arrival.is_native or await _would_refuse_us(arrival, host, port)
    if is_closed and not is_named:
        reach.unread.add(place_of(host, port))
    return is_closed


def _is_providers(host: str) -> bool:
    usual = {address_of(dialect.address or "")[0] for dialect in all_dialects()}
    return not is_on_this_machine(host) and (host in usual or bool(_CLOUDS_MODEL_HOST.search(host)))


async def _would_refuse_us(arrival: Arrival, host: str, port: int) -> bool:
    settings = settings_at(arrival.connection.getpeername()[1])
    if is_on_this_machine(host) and any(map(_TRUSTS_ANY.fullmatch, settings)):
        return False
    if any(map(_TRUSTS_ITS_OWN.fullmatch, settings)):
        return True
    # The run's authority is added to the usual ones. A client that needs others does not have it.
    with suppress(OSError), off_tape():
        try:
            async with asyncio.timeout(_SECONDS_FOR_HANDSHAKE):
                probe, _ = await asyncio.get_running_loop().create_connection(
                    asyncio.Protocol, host, port, ssl=trusted_by_children()
                )
            probe.close()
        except ssl.SSLError as error:
            is_trusted = getattr(error, "verify_code", None) in _OTHER_NAME
            return not is_trusted
    return False
