"""Tells a secret from ordinary text: by its name, by how its value looks, or by its shape."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote

from agenarc._base.values import json_or_none

MIN_SECRET_LENGTH = 12
"""Anything shorter may be a dummy such as `test`, and removing it could damage ordinary text."""
_SHORTEST_PASSWORD = 6

# Each shape needs a left boundary and a long tail: `task-list` and `hf_model` are not keys.
_KEY_SHAPE = re.compile(
    r"""
    (?: (?<![A-Za-z0-9]) | (?<=\\[nrt]) | (?<=%[0-9A-F]{2}) )
    (?: (?:glpat|xox[abprs])-(?=[\w-]*[0-9A-Z])[\w-]{20,}
      | (?:sk|xai|pplx)-(?=[\w-]{0,200}?(?:[^\W_]{20}|\d[^\W_]{11}|[^\W_]{11}\d))[\w-]{20,}
      | (?:hf|gsk|r8|gh[pousr]|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,}
      | (?:github_pat|lsv2)_\w{20,}
      | AIza[\w-]{35}
      | (?:AKIA|ASIA)[0-9A-Z]{16}(?![A-Za-z0-9])
      | ya29\.[\w-]{20,}
      | eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}
    )
    | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY-----
      (?: [^-]+-----END\ [A-Z ]{0,20}PRIVATE\ KEY-----
        | [\w+/=\s]{64,}+ (?:-----END\ [A-Z ]{0,30})? \.\.\.  # as `shorten` leaves one
      )
    """,
    re.VERBOSE | re.ASCII,
)
# Each shape holds one of these, which are far quicker to look for.
_KEY_HINTS = (
    *("glpat-", "xox", "sk-", "xai-", "pplx-", "hf_", "gsk_", "r8_", "k_live_", "k_test_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "lsv2_", "AIza", "AKIA", "ASIA"),
    *("ya29.", "eyJ", "-----BEGIN"),
)
_URL_HINTS = ("=", "://", ".com/", ".org/")
# HTTP libraries put the whole URL into their exceptions. A group's name is the secret's.
_IN_URL = re.compile(
    r"""
      [?&] [\w-]{0,30} (?:api[_-]?key|(?:access|private|auth|api)[_-]?token|secret|password) =
      (?P<token> (?=[\w%.~+/=-]{0,200}\d) [\w%.~+/=-]{11,} [\w=] )
    | [?&] (?: key|token|appid|sig | code (?==[\w%.~+/=-]{40}) ) =
      (?P<key> (?=[\w%.~+/=-]{0,200}\d) [\w%.~+/=-]{15,} [\w=] )
    | :// [\w%.~+-]{0,100} : (?P<password> [^\s/@"'<>{}\[\]]{1,200} ) @
    | (?: hooks\.slack\.com/(?:services|triggers|workflows) | discord(?:app)?\.com/api/webhooks ) /
      (?P<webhook> (?:\w+/)+ [\w-]{20,} )
    | api\.telegram\.org/bot (?P<bot> \d+:[\w-]{30,} )
    """,
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_EXAMPLE = re.compile(
    r"(?:(?:my|your|db|the)[_-]?)?(?:pass(?:word|wd)?|pwd?|secret)(?:[_-]here)?"
    r"|\*+|x+|\.+|\$\w+|%s|\{.*\}|<.*>|\[.*\]|\$\{.*\}",
    re.IGNORECASE,
)
_OPAQUE_KEYS = {"signature", "encrypted_content", "thought_signature", "thoughtSignature"}
_BASE64 = re.compile(r"data:[\w/+.;=-]*;base64,[\w+/=\s-]*|[A-Za-z0-9+/=]{256,}", re.ASCII)

_SECRET_VARIABLE = re.compile(
    r"(?:(?:^|_)(?:API_?KEY|ACCESS_KEY|SECRET_KEY|TOKEN|SECRET)|PASSWORD)$"
)
_PASSWORD_VARIABLE = re.compile(r"(?:PASS(?:WORD|WD|PHRASE)|(?:^|_)PASS|_PWD?)(?:_\d+)?$")
_MAYBE_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:KEY|PASS|PASSWD|AUTH|CREDENTIALS?|DSN|TOKEN)(?:_|$)"
)
_SECRET_IF_NOT_WORDS = re.compile(
    r"(?:^|_)(?:(?:API|AUTH|ACCESS|SECRET|PRIVATE)?(?:KEY|TOKEN)S?|SECRETS?|PASSWORD|AUTH"
    r"|AUTHORIZATION|CREDENTIALS?|PAT|JWT|BEARER|COOKIE|SALT)(?:_|$)"
)
_NO_CREDENTIAL = re.compile(
    r"(?:^|_)(?:PUBLIC|PUBLISHABLE|CACHE|IDEMPOTENCY|PARTITION|SORT|ROUTING|OBJECT|GPG)_KEY"
    r"|_(?:FILE|PATH|DIR|SOCK|URL|URI|ENDPOINT|HOST|DOMAIN|NAME|ID|ARN|TYPE|HEADER|PREFIX|USER)$"
)
_OF_A_TABLE = re.compile(r"PRIMARY|FOREIGN|UNIQUE|LOOKUP|COLUMN|FIELD")
_HOOK_VARIABLE = re.compile(r"(?:^|_)(?:WEB)?HOOK")
_URL = re.compile(r"[\w+:.-]+://(?:([^/\s]*)@)?[^/\s?]*/?([^\s?#]*)\??([^\s#]*)")
_IN_CONNECTION_STRING = re.compile(
    r"(?:^|[;\s?&])(?:password|pwd|(?:account|sharedaccess|access|api_?)key)=([^;\s&]+)", re.I
)
_PATH = re.compile(r"(?:~|\.{0,2})(?:/[\w.@ -]+)+/?|[A-Z]:\\.*")
_WORDS = re.compile(
    r"(?:[A-Z]?[a-z]{1,20}(?:[A-Z][a-z]{2,15})*+|[A-Z]{1,20})?\d{0,4}|\d{1,10}|[a-z]\d+[a-z]"
)
_SAYS_SECRET = re.compile(r"secret|password|token", re.IGNORECASE)

_CREDENTIAL_FIELD = re.compile(
    r"(?:.*[_-])?(?:api[_-]?key|(?:access|refresh|id|api|auth|authorization|security|bearer|bot"
    r"|identity|subject)[_-]?token|(?:client)?[_-]?secret|(?:secret|access|subscription|private)[_-]?key"
    r"|pass(?:word|wd|phrase)|authorization)|x-(?:amz|goog)-(?:signature|credential)",
    re.IGNORECASE,
)
_MAYBE_CREDENTIAL_FIELD = re.compile(r"(?:session[_-]?)?token|(?:client_|saml)?assertion", re.I)
_TOKEN_FORM = re.compile(r"(?=\S*\d|\S*[A-Z]{2})\S+")
_FIELD_HINTS = {
    word: re.compile(rf"""{word}[\w-]{{0,40}}+(?:\\*["']| ?[:=])""")
    for word in ("pass", "token", "secret", "key", "auth", "_pwd", "assertion", "signature")
}
_FIELD_IN_TEXT = re.compile(
    r"""(?<![\w-]) ([\w-]{3,60}+) (?:\\?["'])? \ ?[:=]\ ?
    (?: \\?"((?:[^"\\\n]|\\[^"\n]){6,4096}+)\\?" | '([^'\n]{6,4096}+)'
      | (?:Bearer\ )? ([^\s"'\\,;&()\[\]{}<>]{6,4096}+) (?![(\[]) )""",
    re.VERBOSE | re.ASCII,
)

Named = tuple[str, str]
"""What a secret is called, and its value."""


def is_opaque(text: str, key: str | None = None) -> bool:
    """Whether text is a signature, encrypted or media, and so may match a key's shape by chance."""
    return key in _OPAQUE_KEYS or _BASE64.fullmatch(text) is not None


def is_secret_name(name: str) -> bool:
    return _SECRET_VARIABLE.search(name.upper()) is not None


def may_name_a_secret(name: str) -> bool:
    """Tests a name more widely than `is_secret_name`, for the variables that a bundle reads."""
    return is_secret_name(name) or _MAYBE_SECRET_VARIABLE.search(name.upper()) is not None


def is_made_of_words(value: str) -> bool:
    """Whether a value reads like `created_at`, `customer-support` or `reports/2024/q3.csv`."""
    parts = re.split(r"[\s_.,:;/#|@{}-]+", value)
    return all(not part.isascii() or _WORDS.fullmatch(part) for part in parts)


def can_be_hidden(value: str) -> bool:
    """Whether a secret is long or odd enough that to hide it everywhere damages no other text."""
    if len(value) >= MIN_SECRET_LENGTH:
        return True
    is_plain_word = value.isalpha() and (value[1:].islower() or value.isupper())
    return len(value) >= _SHORTEST_PASSWORD and not is_plain_word


def shapes_in(text: str) -> Iterator[tuple[int, int, str]]:
    """Gives the span of each string that is shaped like a secret, and a name for it."""
    if any(map(text.__contains__, _KEY_HINTS)):
        yield from ((*found.span(), "key") for found in _KEY_SHAPE.finditer(text))
    for found in _IN_URL.finditer(text) if any(map(text.__contains__, _URL_HINTS)) else ():
        name = found.lastgroup or ""
        value = found[name]
        if not (_EXAMPLE.fullmatch(value) or (name == "key" and is_made_of_words(value))):
            yield *found.span(name), name


@lru_cache(maxsize=1024)
def secrets_of_variable(name: str, value: str) -> tuple[str, ...]:
    """Gives the secrets in an environment variable: its value, or parts of an address."""
    name, value = name.upper(), value.strip()
    found = _IN_CONNECTION_STRING.findall(value) if "=" in value else []
    if address := _URL.fullmatch(value):
        found += _secrets_of_address(name, *address.groups(""))
    if name.endswith("_PWD") and _PATH.fullmatch(value):  # a shell's folder
        return ()
    if _PASSWORD_VARIABLE.search(name) or (is_secret_name(name) and not value.isdigit()):
        found.append(value.removeprefix("Bearer "))
    elif _SECRET_IF_NOT_WORDS.search(name) and not (address or _NO_CREDENTIAL.search(name)):
        parts = value.removeprefix("Bearer ").split(",") if "S" in name[-1] else [value]
        found += filter(_looks_secret, map(str.strip, parts))
        if _OF_A_TABLE.search(name) and is_made_of_words(value):
            return ()
    elif is_secret_name(name) and len(value) >= MIN_SECRET_LENGTH:
        found.append(value)
    return tuple(v for v in dict.fromkeys(found) if can_be_hidden(v) and not _EXAMPLE.fullmatch(v))


def _looks_secret(value: str) -> bool:
    if _PATH.fullmatch(value) and ("." in value or is_made_of_words(value)):
        return False
    is_long = len(value) >= MIN_SECRET_LENGTH
    return is_long and (not is_made_of_words(value) or bool(_SAYS_SECRET.search(value)))


def _secrets_of_address(name: str, account: str, path: str, query: str) -> Iterator[str]:
    user, _, password = account.partition(":")
    if password and password != user:
        yield unquote(password)
    elif _looks_secret(user):  # a key may stand for the name
        yield user
    if _HOOK_VARIABLE.search(name):
        parts = [*path.split("/"), *(value for _, value in parse_qsl(query))]
        if secret := list(filter(_looks_secret, parts)):
            yield from [path] if any(part in path for part in secret) else []
            yield from secret


@lru_cache(maxsize=4096)
def names_credential(name: str | None) -> bool:
    """Whether a field or a parameter of that name holds a credential, whatever its value."""
    return _CREDENTIAL_FIELD.fullmatch(re.sub("(?<=[a-z])(?=[A-Z])", "_", name or "")) is not None


def is_likely_token(name: str | None, value: str) -> bool:
    """Whether a field called `token` holds a credential. It may just as well hold a word."""
    is_long = len(value) >= MIN_SECRET_LENGTH
    is_named_so = is_long and _MAYBE_CREDENTIAL_FIELD.fullmatch(name or "")
    return bool(is_named_so and _TOKEN_FORM.fullmatch(value))


def secret_fields(data: Any, name: Any = None) -> Iterator[Named]:
    """Finds the fields with secret names in data, and in the JSON or `name=value` of its texts."""
    if isinstance(data, str):
        if isinstance(name, str) and (found := _secrets_of_field(name, data)):
            yield from ((name, value) for value in found)
        elif len(data) > _SHORTEST_PASSWORD and (":" in data or "=" in data):
            yield from _fields_in_text(data)
    elif isinstance(data, list | tuple):
        for item in data:
            yield from secret_fields(item, name)
    elif isinstance(data, dict):
        for key, item in data.items():
            yield from secret_fields(item, data.get("name", name) if key == "value" else key)


def _secrets_of_field(name: str, value: str) -> tuple[str, ...]:
    if names_credential(name) or is_likely_token(name, value):
        value = value.removeprefix("Bearer ")
        return (value,) if can_be_hidden(value) and not _EXAMPLE.fullmatch(value) else ()
    return secrets_of_variable(name, value) if name.isupper() else ()


def _fields_in_text(text: str) -> Iterator[Named]:
    lowered = text.lower()
    hints = (hint.search(lowered) for word, hint in _FIELD_HINTS.items() if word in lowered)
    if not any(hints) or is_opaque(text):
        return
    if text.lstrip()[0] in "{[" and (data := json_or_none(text)) is not None:
        yield from secret_fields(data)
        return
    at = 0
    while found := _FIELD_IN_TEXT.search(text, at):
        name, quoted, bare = found[1], found[2] or found[3], found[4]
        # Without quotes it may be prose or code, as in `password: required`.
        value = quoted or bare.rstrip(".")
        is_value = " " not in value if is_made_of_words(value) else True
        if not quoted and not name.isupper():
            is_value = not is_made_of_words(value) or any(map(str.isdigit, value))
        if text.endswith(("?", "&"), 0, found.start()) and is_likely_token(name, value):
            is_value = False  # it may be a page's: `shapes_in` judges it
        secrets = _secrets_of_field(name, value) if is_value else ()
        yield from ((name, secret) for secret in secrets)
        at = found.end() if secrets else found.end(1)
