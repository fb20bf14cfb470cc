"""Puts off loading the machine's root certificates until a TLS connection needs them.

Most HTTP clients load them as they are made. That takes longer than a case, whose calls the tape
answers without a connection.
"""

import os
import ssl
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

_NEED_THEM = ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats")
_owed: WeakKeyDictionary[ssl.SSLContext, list[Callable[..., object]]] = WeakKeyDictionary()
_loading = threading.RLock()


def load_roots_late() -> None:
    """Changes `ssl.SSLContext` for good. Any other file is loaded at once, and fails at once."""
    context_type: Any = ssl.SSLContext
    load, load_default = context_type.load_verify_locations, context_type.set_default_verify_paths
    paths = ssl.get_default_verify_paths()
    known, at_start = {paths.cafile, paths.openssl_cafile}, _chosen_paths()

    def load_verify_locations(
        context: ssl.SSLContext, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        certifi = sys.modules.get("certifi")
        is_roots = isinstance(cafile, str) and (
            cafile in known or (certifi is not None and cafile == certifi.where())
        )
        if is_roots and cadata is None and os.path.isfile(cafile):  # noqa: PTH113
            _owed.setdefault(context, []).append(partial(load, cafile=cafile, capath=capath))
        else:
            load(context, cafile, capath, cadata)

    def set_default_verify_paths(context: ssl.SSLContext) -> None:
        if paths.cafile and _chosen_paths() == at_start:
            _owed.setdefault(context, []).append(
                partial(load, cafile=paths.cafile, capath=paths.capath)
            )
        else:
            load_default(context)

    context_type.load_verify_locations = load_verify_locations
    context_type.set_default_verify_paths = set_default_verify_paths
    for name in _NEED_THEM:
        setattr(context_type, name, _with_roots(getattr(context_type, name)))


def _chosen_paths() -> tuple[str | None, str | None]:
    return os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")


def _with_roots(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(context: ssl.SSLContext, *arguments: Any, **options: Any) -> Any:
        with _loading:
            for load in _owed.pop(context, ()):
                load(context)
        return method(context, *arguments, **options)

    return call
