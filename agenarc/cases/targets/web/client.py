"""What a browser would do around each request: keep cookies, and follow redirects."""

from collections.abc import Callable, Collection
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from agenarc.cases.targets import StillWorking
from agenarc.cases.targets.web.calls import AppRequest, AppResponse

_ORIGIN = "http://localhost"
_MOST_REDIRECTS = 20


class _OneSite(DefaultCookiePolicy):
    """Takes the app for whichever domain its cookies name, and its connection for a secure one."""

    def _is_fine(self, *_: Any, **__: Any) -> bool:
        return True

    set_ok_domain = return_ok_domain = domain_return_ok = return_ok_secure = _is_fine


def is_own(path: str) -> bool:
    """Whether a step's path is one of the app's routes, and no URL of another server."""
    origin = "/".join(path.split("/")[:3]).replace("https:", "http:")
    return origin == _ORIGIN or not path.startswith(("http://", "https://"))


class Client:
    """It uses no transport, so a route such as `/v1/chat/completions` is never a model call."""

    def __init__(self, send: Callable[[AppRequest], AppResponse]) -> None:
        self._send = send
        self._cookies = httpx2.Cookies(CookieJar(_OneSite()))

    def request(
        self, method: str, path: str, stops_at: Collection[Any], events: int | None, **options: Any
    ) -> httpx2.Response:
        """Follows the redirects that stay in the app, but for those with a status in `stops_at`."""
        url = httpx2.URL(path if "://" in path[:8] else f"{_ORIGIN}/{path.removeprefix('/')}")
        for _ in range(_MOST_REDIRECTS):
            request = httpx2.Request(method, url, **options)
            response = self._exchange(request, events)
            if not response.has_redirect_location or str(response.status_code) in stops_at:
                return response
            following = url.join(response.headers["location"])
            if following.netloc.decode() not in ("localhost", request.headers["host"]):
                return response
            url = following.copy_with(host="localhost", port=None)
            if method != "HEAD" and response.status_code in (
                (301, 302, 303) if method == "POST" else (303,)
            ):
                kept = {k: v for k, v in options["headers"].items() if k.lower() != "content-type"}
                method, options = "GET", {"headers": kept}
        raise httpx2.TooManyRedirects(f"it redirects over {_MOST_REDIRECTS} times", request=request)

    def _exchange(self, request: httpx2.Request, events: int | None) -> httpx2.Response:
        for name, value in request.headers.items():
            if {*name, *value} & {"\r", "\n"}:
                raise httpx2.LocalProtocolError(f"the header {name!r} has a line break")
        request.headers.setdefault("accept", "*/*")
        self._cookies.set_cookie_header(request)
        asked = AppRequest(
            request.method, str(request.url), request.headers.raw, request.read(), events
        )
        answer = self._send(asked)
        if answer.is_given_up:
            advice = " To read the start of a stream that stays open, give the request `events`."
            so_far = f"had not ended its response after {len(answer.body):,} bytes.{advice}"
            silent = "had not answered by the deadline."
            raise StillWorking(f"{asked} {so_far if answer.status else silent}")
        body = bytes(answer.body)
        response = httpx2.Response(
            answer.status, headers=answer.headers, stream=httpx2.ByteStream(body), request=request
        )
        response.read()
        self._cookies.extract_cookies(response)
        return response
