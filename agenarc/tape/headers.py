"""Which headers a tape keeps, and what each is needed for."""

import re
from collections.abc import Mapping

from agenarc._base.credential_names import hands_out_credential, may_be_credential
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
_CORRELATION = re.compile(
    r"(?:request|correlation|session|invocation|transaction|message)[-_]?id$"
    r"|trace|idempotency|nonce"
)
_FLEETING = re.compile(
    r"id$|trace|retry-after|rate-?limit|tim(?:e|ing)|-ms$|latency|duration|date|^age$|expires|^content-length$"
)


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
