"""A certificate authority that lives for one run, and that only its children are told to trust."""

import atexit
import os
import shutil
import ssl
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from agenarc._base.process.group import OWNER_VARIABLE

_REPLACE_THE_STORE = (
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
)
_ADD_TO_THE_STORE = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")


class Authority:
    """Signs a certificate for any host. Its own key never leaves this process's memory."""

    def __init__(self) -> None:
        import trustme

        self._signer = trustme.CA(organization_name="AgenArc", organization_unit_name="one run")
        # A case's worker is killed in the end, and its folder is removed for it.
        self._folder = Path(tempfile.mkdtemp(prefix="agenarc-", dir=_workers_folder()))
        atexit.register(self._remove, os.getpid())
        self._bundles: dict[str | None, str] = {}
        self._contexts: dict[str, ssl.SSLContext] = {}

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Gives the variables with which clients trust it, besides all that they trusted before."""
        usual = environment.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile
        stores = dict.fromkeys(_REPLACE_THE_STORE, usual) | dict.fromkeys(_ADD_TO_THE_STORE)
        return {name: self._bundle(environment.get(name) or old) for name, old in stores.items()}

    def context_for(self, host: str) -> ssl.SSLContext:
        """Gives the TLS settings of a server that passes for this host."""
        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1", "h2"])
            # A client that was led here by the kernel has shown an address, and may mean a name.
            self._signer.issue_cert(host, "localhost").configure_cert(context)
            self._contexts[host] = context
        return self._contexts[host]

    def _remove(self, maker: int) -> None:
        if os.getpid() == maker:  # a fork's exit must leave the files to its parent
            shutil.rmtree(self._folder, ignore_errors=True)

    def _bundle(self, others: str | None) -> str:
        if others not in self._bundles:
            certificates = self._signer.cert_pem.bytes()
            with suppress(OSError):
                certificates += Path(others).read_bytes() if others else b""
            descriptor, path = tempfile.mkstemp(".pem", dir=self._folder)
            with os.fdopen(descriptor, "wb") as file:
                file.write(certificates)
            self._bundles[others] = path
        return self._bundles[others]


def _workers_folder() -> str | None:
    folder = os.environ.get(OWNER_VARIABLE)
    return folder if folder and Path(folder).is_dir() else None


@cache
def authority() -> Authority:
    """Makes this process's authority, when a child first needs it."""
    return Authority()
