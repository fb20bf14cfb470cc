"""Keeps C and Rust clients on the proxy that leads to the tape, whatever their own settings."""

import gc
from collections.abc import Iterator
from typing import Any

from agenarc.tape.adapters.interception import Interceptor
from agenarc.tape.adapters.native import is_led_to_tape, native_port

_PROXY_OPTIONS = (10004, 10177)  # CURLOPT_PROXY and CURLOPT_NOPROXY
_SENDING = {"request", "get", "head", "options", "delete", "post", "put", "patch"}


class LibcurlInterceptor(Interceptor):
    """Drops the options with which pycurl or curl_cffi would pass over the proxy variables."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        if self.library.__name__ != "pycurl":
            yield self.library.Curl, "setopt", _keeping_proxy(self.library.Curl.setopt)
            return
        # The class itself: a plugin may have wrapped the module, or a program imported the name.
        for handles in object.__subclasses__():
            if handles.__name__ == "Curl" and handles.__module__ == "pycurl":
                for name in vars(handles).keys() & {"setopt", "setopt_string"}:
                    yield _ClassInC(handles), name, _keeping_proxy(getattr(handles, name))


def _keeping_proxy(set_option: Any) -> Any:
    def setopt(handle: Any, option: int, *value: Any, **named: Any) -> Any:
        if option in _PROXY_OPTIONS and is_led_to_tape():
            return 0
        return set_option(handle, option, *value, **named)

    return setopt


class _ClassInC:
    """Lets the methods of an extension's class be set, which Python itself refuses."""

    def __init__(self, kind: type) -> None:
        vars(self)["_kind"] = kind

    def __getattr__(self, name: str) -> Any:
        return getattr(self._kind, name)

    def __setattr__(self, name: str, value: Any) -> None:
        import ctypes

        gc.get_referents(vars(self._kind))[0][name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(self._kind))


class PrimpInterceptor(Interceptor):
    """Gives the proxy to a client of primp, which reads the variables only when it is made."""

    def replacements(self) -> Iterator[tuple[Any, str, Any]]:
        for clients in filter(None, map(vars(self.library).get, ("Client", "AsyncClient"))):
            for name in vars(clients).keys() & _SENDING:
                yield clients, name, _through_proxy(getattr(clients, name))


def _through_proxy(send: Any) -> Any:
    def set_proxy_and_send(client: Any, *args: Any, **options: Any) -> Any:
        if is_led_to_tape() and client.proxy != (url := f"http://127.0.0.1:{native_port()}"):
            client.proxy = url
        return send(client, *args, **options)

    return set_proxy_and_send
