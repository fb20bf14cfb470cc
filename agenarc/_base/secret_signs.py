"""Tells a secret from ordinary text: by its name, by how its value looks, or by its shape."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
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
_NAMES_A_RECORD = re.compile(
    r"(?:^|_)(?:TENANT|CUSTOMER|ORG|ORGANI[SZ]ATION|TEAM|WORKSPACE|PROJECT|SPACE|ISSUE|TICKET|ORDER"
    r"|ITEM|PRODUCT|STORE|SHARD|ROW|REGION|FEATURE|FLAG|EXPERIMENT|S3)_KEYS?$"
)
_LONG_RANDOM_RUN = re.compile(r"[A-Za-z0-9+]{20}")
_COIN_ADDRESS = re.compile(r"0x[0-9a-fA-F]{1,40}")
_MEASURE = re.compile(r"\d+(?:\.\d+)?(?: ?/ ?\d+|%)|\d+\.\d+")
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
    r"|pass(?:word|wd|phrase))|(?:(?:proxy|http|x)[_-])?authorization"
    r"|x_(?:amz|goog)_(?:signature|credential)",
    re.IGNORECASE,
)
# The names below are as `_bare` gives them.
_CREDENTIAL_PARAMETER = re.compile(
    r"(?:private|personal|oauth|job|deploy|admin|app|user|client|secret|license)token"
    r"|(?:hapi|app|auth|license|consumer|master|functions?)key|pwd|pass(?:code)?|jwt"
    r"|(?:auth|authorization|device)code|(?:code|oauth)verifier|oauthsignature"
)
_NOT_A_PLACE = r"(?!.*(?:page|next|continuation|cursor|sync|delta|skip|resume))"
_PARAMETER_IF_RANDOM = re.compile(
    r"code|ticket|credentials?|bearer|hmac|otp|(?:session|user|client|account|service)key"
    rf"|{_NOT_A_PLACE}.*token"
)
_FIELD_IF_RANDOM = re.compile(
    rf"{_NOT_A_PLACE}(?!.*(?:idempotency|request|pagination|payment|card|lock|change|version))"
    r"(?!(?:from|to|in|out|input|output|base|quote|buy|sell|src|dst|source|target|client)token).*token"
    r"|(?:client|saml)?assertion|.*jwt|.*credentials?|bearer|.*secret(?:string|value|text|binary)"
    r"|(?:hapi|app|auth|license|consumer|master|account|signing|encryption)key"
)
# These are as `_in_words` gives them.
_MAYBE_PASSWORD = re.compile(r"(?:.*_)?(?:pass|pwd|pw|passcode)")
_OF_AN_ACCOUNT = re.compile(
    r"(?:.*_)?(?:db|database|pg|postgres|mysql|sql|redis|mongo|smtp|e?mail|imap|s?ftp|ssh|ldap"
    r"|proxy|admin|root|user|login|auth)_(?:pass|pwd|pw)"
)
_ANOTHER_PASS = re.compile(
    r"(?:.*_)?(?:first|second|third|last|final|next|single|multi|forward|backward|render|boarding"
    r"|day|season|gate|bus|rail|guest_day|tests?|checks?|all|must|did|low|high|band)_pass"
)
_WORD_AND_NUMBER = re.compile(r"[A-Za-z]{4,}\d+")
_PREFERENCE = re.compile(r"lang|locale|theme|zone|tz|region|country|currency|team|route", re.I)
_SIGNED_PART = re.compile(r"\b(?:Credential|Signature)=(\w+)")
_SCHEME = r"(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws|splunk)"
_WITH_SCHEME = re.compile(rf"{_SCHEME} +([\w.~+/=:-]+)", re.IGNORECASE)

_TOKEN_FORM = re.compile(r"(?!<|0x)(?=\S*\d|\S*[A-Z]{2})\S+")
_FIELD_HINTS = {
    word: re.compile(rf"""{word}[\w-]{{0,40}}+(?:\\*["']|[ \t]{{0,40}}+[:=]|[^<>\n]{{0,80}}+>)""")
    for word in (
        *("pass", "token", "secret", "key", "auth", "pw", "assertion", "signature"),
        *("jwt", "credential", "bearer", "cookie", "hook"),
    )
}
_FIELD_IN_TEXT = re.compile(
    r"""(?<![\w-]) ((?i:(?:api|secret|access)\ (?:key|token)|client\ secret) | [\w-]{3,60}+)
    (?:\\?["'])? [\ \t]{0,40}+ [:=] [\ \t]{0,40}+
    (?: \\?"((?:[^"\\\n]|\\[^"\n]){6,4096}+)\\?" | '([^'\n]{6,4096}+)'
      | (?:Bearer\ )? ([^\s"'\\,;&()\[\]{}<>]{6,4096}+) (?![(\[]) )""",
    re.VERBOSE | re.ASCII,
)
_HEADER_IN_TEXT = re.compile(
    rf"""(authorization|cookie) \\?["']? [\ \t]{{0,40}}+ [:=] [\ \t]{{0,40}}+ \\?["']?
    ( {_SCHEME}\ +[\w.~+/=:-]*[\w=] | [\w.-]+=[^\s;"'\\]*+ (?:;\ ?[\w.-]+=[^\s;"'\\]*+)* )""",
    re.VERBOSE | re.IGNORECASE,
)
_ELEMENT = re.compile(r"<(?:\w+:)?([\w-]+)(?: [^<>]*)?>(?:<!\[CDATA\[)?([^<]+?)(?:\]\]>)?(?=</)")
_BETWEEN_SEMICOLONS = re.compile(r";[ \t]*(pwd|password)=([^;\s\"'\\]+)", re.IGNORECASE)

Named = tuple[str, str]
"""What a secret is called, and its value."""


def is_opaque(text: str, key: str | None = None) -> bool:
    """Whether text is a signature, encrypted or media, and so may match a key's shape by chance."""
    return key in _OPAQUE_KEYS or _BASE64.fullmatch(text) is not None


def names_secret_setting(name: str) -> bool:
    """Whether a plugin's setting of that name, in any spelling, is a secret."""
    words = _in_words(name)
    is_password = _OF_AN_ACCOUNT.fullmatch(words) is not None
    return is_password or is_secret_name(words) or is_secret_name(words.removesuffix("s"))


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
    if _ANOTHER_PASS.fullmatch(name.lower()) or _COIN_ADDRESS.fullmatch(value):
        return ()
    if name.endswith("PASS") and _MEASURE.fullmatch(value):
        return ()
    if _PASSWORD_VARIABLE.search(name) or (is_secret_name(name) and not value.isdigit()):
        found.append(value.removeprefix("Bearer "))
    elif _SECRET_IF_NOT_WORDS.search(name) and not (address or _NO_CREDENTIAL.search(name)):
        parts = value.removeprefix("Bearer ").split(",") if "S" in name[-1] else [value]
        found += filter(_looks_secret, map(str.strip, parts))
        if _OF_A_TABLE.search(name) and is_made_of_words(value):
            return ()
        if _NAMES_A_RECORD.search(name) and not _LONG_RANDOM_RUN.search(value):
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
    return _CREDENTIAL_FIELD.fullmatch(_in_words(name or "")) is not None


def names_credential_parameter(name: str) -> bool:
    """Whether a URL's parameter of that name holds a credential, though a field's may not."""
    return _CREDENTIAL_PARAMETER.fullmatch(_bare(name)) is not None


def suggests_credential_parameter(name: str) -> bool:
    """Whether a URL's parameter of that name holds a credential if its value looks random."""
    return _PARAMETER_IF_RANDOM.fullmatch(_bare(name)) is not None


def is_likely_token(name: str | None, value: str) -> bool:
    """Whether a field called `token` holds a credential. It may just as well hold a word."""
    is_named_so = len(value) >= MIN_SECRET_LENGTH and _suggests_token(name or "")
    is_address = "://" in value[:12]
    return bool(is_named_so and _TOKEN_FORM.fullmatch(value) and not is_address) and _looks_secret(
        value
    )


@lru_cache(maxsize=4096)
def _suggests_token(name: str) -> bool:
    return _FIELD_IF_RANDOM.fullmatch(_bare(name)) is not None


@lru_cache(maxsize=4096)
def _in_words(name: str) -> str:
    return re.sub("[-. ]|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _bare(name: str) -> str:
    return _in_words(name).replace("_", "")


def _is_likely_password(name: str, value: str) -> bool:
    """Whether a field called `pass` or `pwd` holds a password, and no score, ticket or folder."""
    if not _MAYBE_PASSWORD.fullmatch(name) or _ANOTHER_PASS.fullmatch(name):
        return False
    if _OF_AN_ACCOUNT.fullmatch(name):
        return True
    if _PATH.fullmatch(value) or _MEASURE.fullmatch(value) or re.search(r"\s|::|^0x", value):
        return False
    return not is_made_of_words(value) or _WORD_AND_NUMBER.fullmatch(value) is not None


def secrets_of_header(header: str, value: str) -> Iterator[str]:
    """Gives the secret parts of a header that holds credentials or cookies."""
    if "cookie" in header:
        # Several Set-Cookie lines arrive joined by commas, each with its attributes.
        for name, content in re.findall(r'([^=;,\s]+)="?([^;,"]*)', value):
            is_plain = _PREFERENCE.search(name) and is_made_of_words(content)
            if not (is_plain or name.lower() in ("domain", "path", "expires", "samesite")):
                yield from (content, unquote(content))
        return
    scheme, _, credentials = value.partition(" ")
    yield credentials or value
    yield from _SIGNED_PART.findall(credentials)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(credentials).decode().partition(":")
            yield password or user  # a key may be sent as the name, with no password


def elements_in(text: str) -> list[Named]:
    """Lists the name and text of each XML element that holds only text."""
    return [(name, value.strip()) for name, value in _ELEMENT.findall(text)]


def secret_fields(data: Any, name: Any = None) -> Iterator[Named]:
    """Finds the fields with secret names in data, and in the JSON or `name=value` of its texts."""
    if isinstance(data, str):
        if isinstance(name, str) and (found := _secrets_of_field(name, data)):
            yield from ((name, value) for value in found)
        elif len(data) > _SHORTEST_PASSWORD and (":" in data or "=" in data or "</" in data):
            yield from _fields_in_text(data)
    elif isinstance(data, list | tuple):
        for item in data:
            yield from secret_fields(item, name)
    elif isinstance(data, dict):
        for key, item in data.items():
            yield from secret_fields(item, data.get("name", name) if key == "value" else key)


def _secrets_of_field(name: str, value: str) -> tuple[str, ...]:
    words, found = _in_words(name), list[str]()
    if words.endswith(("cookie", "cookies")):
        found += (v for v in secrets_of_header("cookie", value) if len(v) >= MIN_SECRET_LENGTH)
    elif words.endswith("authorization"):  # it may as well be an insurer's or a bank's
        if with_scheme := _WITH_SCHEME.fullmatch(value):
            is_prose = is_made_of_words(with_scheme[1]) and not value.startswith("Bearer ")
            found += () if is_prose else secrets_of_header(words, " ".join(value.split()))
        elif names_credential(name) and _looks_secret(value):
            found += [value] if _TOKEN_FORM.fullmatch(value) else _SIGNED_PART.findall(value)
    elif (
        names_credential(name) or is_likely_token(name, value) or _is_likely_password(words, value)
    ):
        found.append(value.removeprefix("Bearer "))
    elif name.isupper() or ("hook" in words and _URL.fullmatch(value)):
        return secrets_of_variable(name if name.isupper() else words, value)
    return tuple(v for v in found if can_be_hidden(v) and not _EXAMPLE.fullmatch(v))


def _fields_in_text(text: str) -> Iterator[Named]:
    lowered = text.lower()
    hints = (hint.search(lowered) for word, hint in _FIELD_HINTS.items() if word in lowered)
    if not any(hints) or is_opaque(text):
        return
    if text.lstrip()[0] in "{[" and (data := json_or_none(text)) is not None:
        yield from secret_fields(data)
        return
    whole = [*_HEADER_IN_TEXT.findall(text), *(elements_in(text) if "</" in text else ())]
    whole += [("password", value) for _, value in _BETWEEN_SEMICOLONS.findall(text)]
    yield from (
        (name, secret) for name, value in whole for secret in _secrets_of_field(name, value)
    )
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
