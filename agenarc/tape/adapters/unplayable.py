"""Refuses by name the WebSockets, and the calls of gRPC and awscrt, that would go round a tape."""

import errno
from collections.abc import Iterator
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary

from agenarc.tape.adapters.http1 import origin_of, url_at
from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.adapters.scopes import candidates, lets_through, why_no_socket
from agenarc.tape.wire import Request

_MODEL_SERVICES = (
    "/google.ai.generativelanguage.",
    "/google.cloud.aiplatform.",
    "/inference.GRPCInferenceService/",
    "/xai_api.",
)
_TELEMETRY = "/opentelemetry."
_targets: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def _refuse(kind: str, request: Request, is_fault: bool = True) -> None:
    _stop(request, why_no_socket(kind, request.url), is_fault)


def _stop(request: Request, reason: str, is_fault: bool = True) -> None:
    for scope in candidates() if is_fault else ():
        scope.player.refuse(request, reason)
    raise ConnectionRefusedError(errno.ECONNREFUSED, f"AgenArc tape refusal: {reason}")


class WebSocketInterceptor(Interceptor):
    """Stops the clients of `websockets` and `websocket-client` as they read their address."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        for name in filter(vars(self.library).get, ("parse_uri", "parse_url")):
            yield self.library, name, _checking_address(getattr(self.library, name))


def _checking_address(parse: Any) -> Any:
    def check_and_parse(url: str) -> Any:
        parsed = parse(url)
        if not lets_through(candidates(), request := Request("GET", url, {"upgrade": "websocket"})):
            _refuse("WebSocket", request)
        return parsed

    return check_and_parse


class AwsCrtInterceptor(Interceptor):
    """Stops the HTTP of awscrt, which connects in C and reads no proxy variable."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        connections = getattr(self.library, "HttpClientConnectionBase", None)
        streams = getattr(self.library, "HttpClientStreamBase", None)
        if not (connections and streams):
            return
        connect, start = connections._generic_new, streams._init_common

        def check_and_connect(host_name: str, port: int, *args: Any, **options: Any) -> Any:
            head = Request("CONNECT", origin_of("https", host_name, port))
            if not lets_through(candidates(), head):
                _stop(head, _why_no_crt(head))
            return connect(host_name, port, *args, **options)

        def check_and_start(stream: Any, link: Any, sent: Any, *args: Any, **options: Any) -> None:
            url = url_at(origin_of("https", link.host_name, link.port), sent.path)
            head = Request(sent.method, url, {name.lower(): text for name, text in sent.headers})
            # Its body is read in C, so one that might show a model call counts as one.
            if self.wants(head):
                _stop(head, _why_no_crt(head))
            start(stream, link, sent, *args, **options)

        yield connections, "_generic_new", check_and_connect
        yield streams, "_init_common", check_and_start


def _why_no_crt(head: Request) -> str:
    return (
        f"a request of awscrt to {head.url.partition('?')[0]} was stopped, because it cannot be "
        "put on a tape. Use boto3, or mark the function @taped."
    )


class GrpcInterceptor(Interceptor):
    """Stops calls of grpcio, whose connections are made in C, where no guard sees them."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        open_channel = self.library.Channel.__init__

        def note_target(channel: Any, target: str, *args: Any, **options: Any) -> None:
            _targets[channel] = target
            open_channel(channel, target, *args, **options)

        yield self.library.Channel, "__init__", note_target
        for name, kind in list(vars(self.library).items()):
            if name.endswith("MultiCallable"):
                for way in vars(kind).keys() & {"__call__", "with_call", "future"}:
                    yield kind, way, _checking_call(getattr(kind, way))


def _checking_call(call: Any) -> Any:
    @wraps(call)
    def check_and_call(stub: Any, *args: Any, **options: Any) -> Any:
        if scopes := candidates():
            method = stub._method.decode()
            request = Request("POST", f"https://{_address_of(stub)}{method}")
            is_telemetry = method.startswith(_TELEMETRY)
            is_live = is_telemetry and scopes[0].player.is_recording
            if method.startswith(_MODEL_SERVICES) or not (is_live or lets_through(scopes, request)):
                _refuse("gRPC", request, is_fault=not is_telemetry)
        return call(stub, *args, **options)

    return check_and_call


def _address_of(stub: Any) -> str:
    """Gives the host and port. An async channel that is older than the tape does not tell them."""
    if hasattr(stub, "_target"):
        target: str = stub._target.decode()
    else:
        target = _targets.get(stub._references[0], "localhost")
    if target.startswith(("unix:", "unix-abstract:")):
        return "localhost"
    return target.rpartition("/")[2].removeprefix("ipv4:").removeprefix("ipv6:").partition(",")[0]
