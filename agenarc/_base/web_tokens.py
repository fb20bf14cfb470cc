"""Takes the signature off a JSON Web Token, which leaves its claims but opens nothing."""

import base64
import re
from typing import Any

from agenarc._base.values import json_or_none

NO_SIGNATURE = "__secret-signature__"
"""It is valid base64url, so that a library still reads the token."""
WEB_TOKEN = re.compile(rf"eyJ[\w-]{{10,2000}}\.eyJ[\w-]{{10,}}\.(?!{NO_SIGNATURE})[\w-]{{10,}}")


def without_signature(token: str) -> str:
    return f"{token.rpartition('.')[0]}.{NO_SIGNATURE}"


def claims_of(token: str) -> Any:
    """Reads what a token says, or gives None if that is not JSON."""
    try:
        return json_or_none(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    except ValueError:
        return None
