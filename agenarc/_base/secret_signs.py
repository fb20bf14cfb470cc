"""Tells a secret from ordinary text: by how it looks under its name."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from agenarc._base.command_options import (
    credentials_in_arguments,
    credentials_in_code,
    credentials_in_commands,
    phrases_in_commands,
)
from agenarc._base.credential_names import (
    in_words,
    is_secret_name,
    kind_of_pass,
    names_a_column,
    names_a_record,
    names_a_webhook,
    names_credential,
    names_password_variable,
    suggests_secret_variable,
    suggests_token,
)
from agenarc._base.http_credentials import (
    RANDOM,
    SIGNED_PART,
    password_of_basic,
    secrets_of_header,
    text_in_base64,
)
from agenarc._base.named_values import (
    SCHEME,
    Named,
    cells_in_list,
    labelled_value,
    lone_pairs_in,
    pairs_in,
    whole_values_in,
)
from agenarc._base.ordinary_values import (
    MIN_SECRET_LENGTH,
    PATH,
    is_code,
    is_example,
    is_made_of_words,
    is_message,
    is_name_of_a_test,
    is_path,
    may_be_a_term,
    only_names_a_secret,
    without_note,
)
from agenarc._base.patterns import lazy_pattern
from agenarc._base.table_cells import TableCell, cells_below_headings, cells_in_rows, cells_in_text
from agenarc._base.values import json_or_none

_SHORTEST_PASSWORD = 6
_LARGEST_PIN = 99_999

_ALSO_AN_ID = lazy_pattern(r"0?123456(?:7(?:8(?:90?)?)?)?|(\d)\1+|abc123", re.IGNORECASE)
"""Passwords that keep nobody out, and that test data has for other things too."""
_OPAQUE_KEYS = {"signature", "encrypted_content", "thought_signature", "thoughtSignature"}
_BASE64 = lazy_pattern(r"data:[\w/+.;=-]*;base64,[\w+/=\s-]*|[A-Za-z0-9+/=]{256,}", re.ASCII)

_LONG_RANDOM_RUN = lazy_pattern(r"[A-Za-z0-9+]{20}")
_COIN_ADDRESS = lazy_pattern(r"0x[0-9a-fA-F]{1,40}")
_MEASURE = lazy_pattern(r"\d+(?:\.\d+)?(?: ?/ ?\d+|%)|\d+\.\d+")
_URL = lazy_pattern(r"[\w+:.-]+://(?:([^/\s]*)@)?[^/\s?]*/?([^\s?#]*)\??([^\s#]*)")
_IN_CONNECTION_STRING = lazy_pattern(
    r"(?:^|[;\s?&])(?:password|pwd|(?:account|sharedaccess|access|api_?)key)=([^;\s&]+)", re.I
)
_SAYS_SECRET = lazy_pattern(r"secret|password|token", re.IGNORECASE)

_OWN_PASSWORD = lazy_pattern(r"(?:[a-z]+[_-]?)?password", re.IGNORECASE)
_WORD_AND_NUMBER = lazy_pattern(r"[A-Za-z]{4,}\d+")
_WORDS_AND_NUMBER = lazy_pattern(r"[A-Za-z][A-Za-z_.@#-]{3,}\d+")
_WITH_SCHEME = lazy_pattern(rf"{SCHEME} +([\w.~+/=:-]+)", re.IGNORECASE)

_TOKEN_FORM = lazy_pattern(r"(?!<|0x)(?=\S*\d|\S*[A-Z]{2})\S+")
_RANDOM_LETTERS = lazy_pattern(r"(?:[a-z]*+[A-Z]){4,}+[a-z]*")
_MAY_HOLD_FIELDS = lazy_pattern(
    r"[:=\n]|</| -|--|', |^\[|ENV |PASSWORD '|configure set |machine |Auth\("
)
_FIELD_HINTS = {
    word: lazy_pattern(
        rf"""{word}[\w-]{{0,40}}+(?!": ?null[,}}])"""  # a null holds nothing, and is common
        r"""(?:\\*["']|\*{0,2}[ \t]{0,40}+[:=]|[^<>\n]{0,80}+>)"""
    )
    for word in (
        *("pass", "token", "secret", "key", "auth", "pw", "assertion", "signature"),
        *("jwt", "credential", "bearer", "cookie", "hook"),
    )
}
_FIELD_IN_TEXT = lazy_pattern(
    r"""(?<![\w-]) ((?i:(?:api|secret|access)\ (?:key|token)|client\ secret) | [\w-]{3,60}+)
    (?:\\?["']\]?|\*\*|:\ str)? [\ \t]{0,40}+ (?:=>|:\*\*|[:=]) [\ \t]{0,40}+
    (?: b?\\?"((?:[^"\\\n]|\\[^"\n]){6,4096}+)\\?" | b?'([^'\n]{6,4096}+)'
      | (?:Bearer\ |`)? ([^\s"'`\\,;&()\[\]{}<>]{6,4096}+) (?![(\[]) )""",
    re.VERBOSE | re.ASCII,
)


class SecretField(NamedTuple):
    name: str
    value: str
    is_sure: bool = True
    """Else it may be an ordinary value, which is hidden all the same, but has to be compared."""


def is_opaque(text: str, key: str | None = None) -> bool:
    """Whether text is a signature, encrypted or media, and so may match a key's shape by chance."""
    return key in _OPAQUE_KEYS or _BASE64.fullmatch(text) is not None


def can_be_hidden(value: str) -> bool:
    """Whether a secret is long or odd enough that to hide it everywhere damages no other text."""
    if len(value) >= MIN_SECRET_LENGTH:
        return True
    is_plain_word = value.isalpha() and (value[1:].islower() or value.isupper())
    return len(value) >= _SHORTEST_PASSWORD and not is_plain_word


@lru_cache(maxsize=1024)
def secrets_of_variable(name: str, value: str) -> tuple[str, ...]:
    """Gives the secrets in an environment variable: its value, or parts of an address."""
    name, value = name.upper(), value.strip()
    address = _URL.fullmatch(value)
    found = [*_parts_of_variable(name, value)]
    found += _secrets_of_address(name, *address.groups("")) if address else ()
    if _ALSO_AN_ID.fullmatch(value):
        return ()
    if name.endswith("_PWD") and PATH.fullmatch(value):  # a shell's folder
        return ()
    if kind_of_pass(name.lower()) == "another" or _COIN_ADDRESS.fullmatch(value):
        return ()
    if name.endswith("PASS") and _MEASURE.fullmatch(value):
        return ()
    if names_password_variable(name) or (is_secret_name(name) and not value.isdigit()):
        found.append(value.removeprefix("Bearer "))
    elif suggests_secret_variable(name) and not address:
        parts = value.removeprefix("Bearer ").split(",") if "S" in name[-1] else [value]
        found += filter(_looks_secret, map(str.strip, parts))
        if names_a_column(name) and is_made_of_words(value):
            return ()
        if names_a_record(name) and not _LONG_RANDOM_RUN.search(value):
            return ()
    elif is_secret_name(name) and len(value) >= MIN_SECRET_LENGTH:
        found.append(value)
    return tuple(v for v in dict.fromkeys(found) if can_be_hidden(v) and not is_example(v))


def _parts_of_variable(name: str, value: str) -> Iterator[str]:
    yield from _IN_CONNECTION_STRING.findall(value) if "=" in value else ()
    if name.endswith("_HEADERS"):  # as OpenTelemetry lists them
        headers = (unquote(pair).partition("=")[2] for pair in value.split(","))
        yield from filter(_looks_secret, (header.rpartition(" ")[2] for header in headers))
    if value.startswith("{"):
        yield from (field.value for field in secret_fields(json_or_none(value)))


def _looks_secret(value: str) -> bool:
    if is_path(value):
        return False
    is_long = len(value) >= MIN_SECRET_LENGTH
    return is_long and (not is_made_of_words(value) or bool(_SAYS_SECRET.search(value)))


def _secrets_of_address(name: str, account: str, path: str, query: str) -> Iterator[str]:
    user, _, password = account.partition(":")
    if password and password != user:
        yield unquote(password)
    elif _looks_secret(user):  # a key may stand for the name
        yield user
    if names_a_webhook(name):
        parts = [*path.split("/"), *(value for _, value in parse_qsl(query))]
        if secret := list(filter(_looks_secret, parts)):
            yield from [path] if any(part in path for part in secret) else []
            yield from secret


def is_likely_token(name: str | None, value: str) -> bool:
    """Whether a field called `token` holds a credential. It may just as well hold a word."""
    is_named_so = len(value) >= MIN_SECRET_LENGTH and suggests_token(name or "")
    is_address = "://" in value[:12]
    return bool(is_named_so and _TOKEN_FORM.fullmatch(value) and not is_address) and _looks_secret(
        value
    )


def _is_likely_password(name: str, value: str) -> bool:
    """Whether a field called `pass` or `pwd` holds a password, and no score, ticket or folder."""
    if (kind := kind_of_pass(name)) != "unclear":
        return kind == "password"
    if PATH.fullmatch(value) or _MEASURE.fullmatch(value) or re.search(r"\s|::|^0x", value):
        return False
    is_odd = not (is_made_of_words(value) or (value[:1].isdigit() and may_be_a_term(value)))
    is_odd = is_odd or _WORD_AND_NUMBER.fullmatch(value) is not None
    return is_odd and not is_name_of_a_test(value)


def secret_fields(data: Any, name: Any = None) -> list[SecretField]:
    """Finds the fields with secret names in data, and in the JSON or `name=value` of its texts.

    In data that holds itself, or is nested too deeply, it finds those that come before that.
    """
    found: list[SecretField] = []
    with suppress(RecursionError):
        _gather_fields(data, name, found)
    return found


def _gather_fields(data: Any, name: Any, found: list[SecretField]) -> None:
    if isinstance(data, str):
        may_be_secret = isinstance(name, str) and _may_name_secret_field(name)
        if may_be_secret and (fields := _secrets_of_field(name, data)):
            found += fields
        elif len(data) > _SHORTEST_PASSWORD and _MAY_HOLD_FIELDS.search(data):
            found += _fields_in_text(data)
    elif isinstance(data, dict):
        for key, item in data.items():
            _gather_fields(item, data.get("name", name) if key == "value" else key, found)
        if "value" in data or "Value" in data:
            found += _random_among(labelled_value(data))
        if "columns" in data:
            found += _in_cells(cells_in_rows(data["columns"], data.get("rows") or data.get("data")))
    elif isinstance(data, (list, tuple)):
        found += _in_list(name, data) if data and isinstance(data[0], str | list) else ()
        for item in data:
            _gather_fields(item, name, found)
    elif type(data) is int and data > _LARGEST_PIN and isinstance(name, str):
        is_password = bool(_OWN_PASSWORD.fullmatch(name)) and not _ALSO_AN_ID.fullmatch(str(data))
        found += [SecretField(name, str(data))] * is_password


def _in_list(name: Any, items: Sequence[Any]) -> Iterator[SecretField]:
    """Reads a list as keys, as a header, as a command, and as a table with a row of headings."""
    if isinstance(items[0], str):
        yield from _random_among(cells_in_list(name, items))
        if any(isinstance(item, str) and item.startswith("-") for item in items):
            yield from _in_cells(credentials_in_arguments(items))
            yield from _in_phrases(phrases_in_commands(str(list(items))))
    else:
        yield from _in_table(cells_below_headings(items))


def _random_among(cells: Iterable[Named]) -> Iterator[SecretField]:
    """Picks the secrets from values that may as well be a choice like `oauth2`, or a label."""
    for field in _in_cells((name, cell) for name, cell in cells if not is_made_of_words(cell)):
        yield field if len(field.value) >= MIN_SECRET_LENGTH else field._replace(is_sure=False)


def _in_cells(cells: Iterable[Named]) -> Iterator[SecretField]:
    """Picks the secrets from a column, which may as well hold the names of some."""
    for name, cell in cells:
        value = with_scheme[1] if (with_scheme := _WITH_SCHEME.fullmatch(cell)) else cell
        with_number = _WORDS_AND_NUMBER if "password" in name.lower() else _WORD_AND_NUMBER
        is_words = is_made_of_words(value)
        if (not is_words or with_number.fullmatch(value)) and _TOKEN_FORM.fullmatch(value):
            yield from _secrets_of_field(name, cell, not (is_words or may_be_a_term(value)))
        elif _RANDOM_LETTERS.fullmatch(value) and not is_words:
            yield from _secrets_of_field(name, cell, is_sure=False)


def _in_table(cells: Iterable[TableCell]) -> Iterator[SecretField]:
    for heading, text, is_sure in cells:
        yield from (f._replace(is_sure=f.is_sure and is_sure) for f in _in_cells([(heading, text)]))


def _in_phrases(options: Iterable[Named]) -> Iterator[SecretField]:
    for name, phrase in options:
        if name.endswith(("password", "passphrase")):
            yield from _secrets_of_field(name, phrase, any(map(str.isdigit, phrase)))


@lru_cache(maxsize=4096)
def _may_name_secret_field(name: str) -> bool:
    """Whether `_secrets_of_field` could find any under this name. For most names it cannot."""
    words = in_words(name)
    if words.endswith(("cookie", "cookies", "authorization")) or name.isupper() or "hook" in words:
        return True
    is_password = kind_of_pass(words) is not None or name == "auth"
    return is_password or names_credential(name) or suggests_token(name)


def _secrets_of_field(name: str, value: str, is_sure: bool = True) -> list[SecretField]:
    if not _may_name_secret_field(name):
        return []
    found = _secret_parts(name, value := without_note(value))
    if name.isupper() and not names_credential(name) and not names_password_variable(name):
        is_sure = is_sure and RANDOM.fullmatch(value) is not None
    # It may be a message or a label in another language.
    is_phrase = (" " in value and is_made_of_words(value)) or (value.isalpha() and value.istitle())
    # A `Basic` header and a Kubernetes secret have it in base64, and a reply may say it plainly.
    if value.lower().startswith("basic "):
        found, decoded = found[:1], found[1:]
    else:
        decoded = tuple(filter(None, map(text_in_base64, found)))
    return [SecretField(name, part, is_sure and not is_phrase) for part in found] + [
        SecretField(f"{name}_decoded", plain, not is_made_of_words(plain))
        for plain in decoded
        if can_be_hidden(plain) and not _ALSO_AN_ID.fullmatch(plain)
    ]


def _secret_parts(name: str, value: str) -> tuple[str, ...]:
    words, found = in_words(name), list[str]()
    if is_message(value) or is_path(value) or only_names_a_secret(name, value):
        return ()
    if name == "--secret" and is_made_of_words(value):  # the name of one in a vault
        return ()
    if name == "auth":  # Docker's
        found += password_of_basic(value)
    elif words.endswith(("cookie", "cookies")):
        found += (v for v in secrets_of_header("cookie", value) if len(v) >= MIN_SECRET_LENGTH)
    elif words.endswith("authorization"):  # it may as well be an insurer's or a bank's
        if with_scheme := _WITH_SCHEME.fullmatch(value):
            is_prose = is_made_of_words(with_scheme[1]) and not value.startswith("Bearer ")
            found += () if is_prose else secrets_of_header(words, " ".join(value.split()))
        elif names_credential(name) and _looks_secret(value):
            found += [value] if _TOKEN_FORM.fullmatch(value) else SIGNED_PART.findall(value)
    elif (
        names_credential(name) or is_likely_token(name, value) or _is_likely_password(words, value)
    ):
        found.append(value.removeprefix("Bearer "))
    elif (name.isupper() and name != "PASS") or ("hook" in words and _URL.fullmatch(value)):
        return secrets_of_variable(name if name.isupper() else words, value)
    return tuple(v for v in found if can_be_hidden(v) and not is_example(v))


def _fields_in_text(text: str) -> Iterator[SecretField]:
    lowered = text.lower()
    yield from _in_table(cells_in_text(text, lowered))
    yield from _in_cells(credentials_in_commands(text))
    yield from _in_phrases(phrases_in_commands(text))
    yield from _in_cells(credentials_in_code(text))
    yield from _in_cells(pairs_in(text))
    yield from _random_among(lone_pairs_in(text))
    hints = (hint.search(lowered) for word, hint in _FIELD_HINTS.items() if word in lowered)
    if not any(hints) or is_opaque(text):
        return
    if text.lstrip()[0] in "{[" and (data := json_or_none(text)) is not None:
        yield from secret_fields(data)
        return
    for name, value in whole_values_in(text):
        yield from _secrets_of_field(name, value)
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
        after = text[found.end() : found.end() + 40]
        if bare and is_code(name, value, found[0][: -len(bare)], after):
            is_value = False
        may_be_a_name = bare and after.startswith((",", ")")) and is_made_of_words(value)
        may_be_a_name = may_be_a_name or ("**" in found[0] and may_be_a_term(value))
        secrets = _secrets_of_field(name, value, not may_be_a_name) if is_value else []
        if found[0].startswith("PASS="):  # after a colon it is a verdict
            secrets = [SecretField(name, secret) for secret in secrets_of_variable(name, value)]
        yield from secrets
        at = found.end() if secrets else found.end(1)
