"""Stands in for Google's sign-in, so that a client of Vertex AI needs no credentials on replay."""

import base64
import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from agenarc.tape.dialects.base import Json
from agenarc.tape.dialects.stand_ins import TAPE_HOST, TAPE_URL

TOKEN_PATH = "/agenarc/google-token"
_NAME = "agenarc-placeholder"
_TOKEN_URL = f"{TAPE_URL}{TOKEN_PATH}"
_SIGN_IN = re.compile(
    r"https://(?:oauth2\.googleapis\.com|accounts\.google\.com/o/oauth2"
    r"|www\.googleapis\.com/oauth2/v4|sts\.googleapis\.com/v1)/token$"
    r"|https://iamcredentials\.googleapis\.com/.*/allowedLocations$"
    r"|http://(?:metadata\.google\.internal\.?|169\.254\.169\.254)/(?:$|computeMetadata/)"
    rf"|.*{TOKEN_PATH}$"
)


def is_sign_in(url: str, content: str) -> bool:
    """Whether a client gets itself a token. A person's consent, traded for one, is not that."""
    return bool(_SIGN_IN.match(url)) and "authorization_code" not in content


def answer(url: str) -> Json | None:
    if url.endswith("/allowedLocations"):
        return {"encodedLocations": "0x0", "locations": []}
    token = {"access_token": f"{_NAME}-token", "token_type": "Bearer", "expires_in": 3600}
    return token if url.endswith("token") else None


def has_credentials(variables: Mapping[str, str]) -> bool:
    """Whether Google's libraries find a file of credentials, and so ask no metadata server."""
    if named := variables.get("GOOGLE_APPLICATION_CREDENTIALS"):
        return Path(named).is_file()
    settings = Path(variables.get("APPDATA") or Path(variables.get("HOME", ""), ".config"))
    gcloud = Path(variables.get("CLOUDSDK_CONFIG") or settings / "gcloud")
    return (gcloud / "application_default_credentials.json").is_file()


@cache
def placeholder_account() -> str:
    """Writes the file of a service account that does not exist, and signs in at the tape."""
    return json.dumps(
        {
            "type": "service_account",
            "project_id": _NAME,
            "client_email": f"{_NAME}@{TAPE_HOST}",
            "private_key": _worthless_key(),
            "token_uri": _TOKEN_URL,
        }
    )


def _worthless_key() -> str:
    """Writes an RSA key from two famous primes. A client must sign with one, and nobody checks."""
    p, q, e = 2**607 - 1, 2**521 - 1, 65537
    d = pow(e, -1, (p - 1) * (q - 1))
    numbers = (0, p * q, e, d, p, q, d % (p - 1), d % (q - 1), pow(q, -1, p))
    fields = b"".join(_der(0x02, n.to_bytes(n.bit_length() // 8 + 1)) for n in numbers)
    body = base64.encodebytes(_der(0x30, fields)).decode()
    return f"-----BEGIN RSA PRIVATE KEY-----\n{body}-----END RSA PRIVATE KEY-----\n"


def _der(tag: int, content: bytes) -> bytes:
    size = len(content).to_bytes((len(content).bit_length() + 7) // 8)
    return bytes([tag, *([0x80 | len(size)] if len(content) > 127 else [])]) + size + content
