"""Lets a user's respx routes answer before the tape, and leaves to the tape what they do not."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, Literal

from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.wire import Request

Errand = Literal["asks the routes", "goes live", "is forwarded"]
"""Why the tape itself has sent a request down to where respx sits."""
_ERRAND = "agenarc.errand"


class NoRoute(Exception):
    """No route answers a request that was only to ask them."""


def on_errand(request: Any, errand: Errand) -> Any:
    """Copies a request of httpx, and marks it in its extensions, which no server gets."""
    marked = object.__new__(type(request))  # `copy` would leave out the body, as for a pickle
    vars(marked).update(vars(request), extensions={**request.extensions, _ERRAND: errand})
    return marked


def errand_of(request: Any) -> Errand | None:
    errand: Errand | None = request.extensions.get(_ERRAND)
    return errand


def has_routes(transport: Any, method: str) -> bool:
    """Whether respx sits below one of httpx's own transports, and can be asked without a risk."""
    send = getattr(getattr(transport, "_pool", None), method, None)
    if getattr(send, "__module__", None) != "respx.mocks":
        return False
    import respx

    return respx.Router.handler.__module__ == __name__


class RespxInterceptor(Interceptor):
    """Has respx hand on a request for the tape, which it would refuse or answer with nothing."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        routers = self.library.Router
        resolve, resolve_async = routers.handler, routers.async_handler

        def handler(router: Any, request: Any) -> Any:
            with self._asking(router, request) as asked:
                return resolve(asked, request)

        async def async_handler(router: Any, request: Any) -> Any:
            with self._asking(router, request) as asked:
                return await resolve_async(asked, request)

        yield routers, "handler", handler
        yield routers, "async_handler", async_handler

    @contextmanager
    def _asking(self, router: Any, request: Any) -> Iterator[Any]:
        """Gives the router to ask, and turns its lack of an answer into a way on."""
        models, errand = self.library.models, errand_of(request)
        way_on = models.PassThrough("It is for the tape.", request=request, origin=None)
        if errand == "asks the routes":
            way_on = NoRoute()
        elif errand:
            raise way_on
        elif not self._is_above_tape(router, request):
            yield router
            return
        strict = copy(router)  # it shares the routes, and the list of calls
        strict._assert_all_mocked = True
        try:
            yield strict
        except models.PassThrough:
            raise way_on from None
        except models.AllMockedAssertionError:
            if router is not router.Mocker.routers[-1]:
                raise
            raise way_on from None

    def _is_above_tape(self, router: Any, request: Any) -> bool:
        """Whether the router has patched the client, so that a request's way on is to the tape."""
        mocker = getattr(router, "Mocker", None)
        if not mocker or mocker.name != "httpx" or router not in mocker.routers:
            return False
        return self.wants(Request(request.method, str(request.url), request.headers))
