"""Which headers a tape keeps, and what each is needed for."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from agenarc._base.secrets import REDACTED
from agenarc.tape.wire import Request, Response

RETRY_COUNT_HEADER = "x-stainless-retry-count"
"""How often an SDK has repeated a request by itself."""
SHORTEST_ID = 8
"""A shorter value may turn up in a text by chance."""

_NOISE = re.compile(
    r"""connection | keep-alive | (?:content|transfer)-encoding | trailer | upgrade | via | vary
    | date | server(?:-timing)? | alt-svc | proxy-.* | x-(?:powered|served)-by | x-cache(?:-hits)?
    | cf-(?:ray|cache-status) | x-amz-cf-.* | x-envoy-.* | x-accel-.* | x-timer | x-robots-tag
    | strict-transport-security | x-(?:content-type|frame|download)-options | x-xss-protection
    | (?:content-security|referrer|permissions)-policy.* | cross-origin-.* | access-control-.*
    | nel | report-to | reporting-endpoints | expect-ct | p3p | x-agenarc-.*""",
    re.VERBOSE,
)
_PRIVATE = re.compile(r"set-cookie2?|(?:openai|anthropic)-(?:organization|project|workspace).*")
_CREDENTIAL = re.compile(
    r"auth(?!or\b)|cookie|token|secret|password|signature|credential|jwt|(?<!idempotency-)key"
)
_ABOUT_CREDENTIALS = re.compile(
    r"\b(?:(?:rate)?limit|count|tokens|usage|spend|cost|budget|authenticate|scopes|expir\w+)\b"
)
_PLACE_IN_A_LIST = re.compile(r"\b(?:page|continuation|next|cursor|cache|surrogate)\b")
_SURE_CREDENTIAL = re.compile(r"auth(?!or\b)|api-?key|access|secret|password")
_KEY_TO_A_SERVICE = re.compile(r"(?:subscription|license|private|app|admin|master)-?key")
_IN_A_VALUE = re.compile(
    r"(?:\bBearer |[?#&](?:(?:access|id|private|refresh)_token|sig|signature)=)([^&\s<>\",;]+)",
    re.IGNORECASE,
)
_CORRELATION = re.compile(
    r"(?:request|correlation|session|invocation|transaction|message)[-_]?id$"
    r"|trace|idempotency|nonce"
)
_FLEETING = re.compile(
    r"id$|trace|retry-after|rate-?limit|tim(?:e|ing)|-ms$|latency|duration|date|^age$|expires|^content-length$"
)


@lru_cache(maxsize=1024)
def may_be_credential(name: str) -> bool:
    """Whether a header of that name may hold a credential."""
    return _CREDENTIAL.search(name) is not None


def surely_holds_credential(name: str) -> bool:
    """Whether such a header is secret even if its value is words, unlike `x-routing-key`."""
    return bool(
        _SURE_CREDENTIAL.search(name) or "key" not in name or _KEY_TO_A_SERVICE.search(name)
    )


@lru_cache(maxsize=1024)
def hands_out_credential(name: str) -> bool:
    """Whether a response's header holds one, and does not only count tokens or ask for a key."""
    is_a_place = _PLACE_IN_A_LIST.search(name) and not _SURE_CREDENTIAL.search(name)
    return may_be_credential(name) and not (is_a_place or _ABOUT_CREDENTIALS.search(name))


def credentials_within(headers: Mapping[str, str]) -> list[str]:
    """Finds the bearer tokens, and the tokens and signatures of links, in a response's headers."""
    values = (value for name, value in headers.items() if not name.endswith("authenticate"))
    found = [secret for value in values for secret in _IN_A_VALUE.findall(value)]
    return [*found, *map(unquote, found)]


def is_correlation(name: str) -> bool:
    """Whether the header names one request or session, and so is new on each run."""
    return _CORRELATION.search(name) is not None


def kept_of_response(response: Response, is_from_model: bool) -> dict[str, str]:
    """Leaves out what only concerns the connection, a browser or the account, and hides secrets."""
    headers = response.headers
    kept = {
        name: REDACTED if hands_out_credential(name) else value
        for name, value in headers.items()
        if not (_NOISE.fullmatch(name) or _PRIVATE.fullmatch(name))
    }
    if is_from_model or response.breaks or "content-encoding" in headers:
        kept.pop("content-length", None)
    if "date" in headers and ":" in headers.get("retry-after", ""):
        kept["date"] = headers["date"]  # the wait is the time between the two
    return kept


def kept_of_request(request: Request, response: Response) -> dict[str, str]:
    """Picks the headers that the response repeats, and the sign of an SDK's own retry."""
    kept = {
        name: value
        for name, value in request.headers.items()
        if value and not may_be_credential(name) and _is_repeated(name, value, response)
    }
    count = request.headers.get(RETRY_COUNT_HEADER)
    if count and (count != "0" or names_a_wait(response)):
        kept[RETRY_COUNT_HEADER] = count
    return kept


def names_a_wait(response: Response) -> bool:
    return "retry-after" in response.headers or "retry-after-ms" in response.headers


def lasting(headers: Mapping[str, str]) -> dict[str, str]:
    """Leaves out the headers that differ between any two responses."""
    return {name: value for name, value in headers.items() if not _FLEETING.search(name)}


def _is_repeated(name: str, value: str, response: Response) -> bool:
    if not is_correlation(name):
        return name.startswith("x-") and response.headers.get(name) == value
    if len(value) < SHORTEST_ID:
        return response.headers.get(name) == value
    in_headers = any(value in said for said in response.headers.values())
    return in_headers or value.encode(errors="replace") in response.content
