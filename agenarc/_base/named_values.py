"""Finds what stands under a name like `password`: in lines, XML and code."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agenarc._base.credential_names import names_credential
from agenarc._base.patterns import lazy_pattern
from agenarc._base.table_cells import cells_in_rows

SCHEME = r"(?:bearer|basic|token|bot|api-?key|key|negotiate|ntlm|oauth|ssws|splunk)"
"""The word before the credentials in an `Authorization` header."""
_WHOLE_LINE = lazy_pattern(
    r"""^[ \t]*+(?:export |- )?([\w.-]{3,60}+)(?:=|: )([^\s"']{6,4096}+)[ \t]*\r?$""", re.MULTILINE
)
_ENDS_A_WORD = lazy_pattern(r"[\\,;&()\[\]{}<>`]")
"""Within a line of other text, a value without quotes ends at one of these."""
MORE_THAN_A_VALUE = lazy_pattern(
    r"[\w.$]*[(\[{<].*[)\]}>](?:\.\w+)*;?|[\w.-]+[;)\]}]+|.*,|\^.*\$|.*[&;,][\w-]+[=:].*"
    r"|`.*"
)
"""Code, as in `load(path2),`, or further fields."""
_HEADER_IN_TEXT = lazy_pattern(
    rf"""(authorization|cookie) \\?["']? [\ \t]{{0,40}}+ [:=] [\ \t]{{0,40}}+ \\?["']?
    ( {SCHEME}\ +[\w.~+/=:-]*[\w=] | [\w.-]+=[^\s;"'\\]*+ (?:;\ ?[\w.-]+=[^\s;"'\\]*+)* )""",
    re.VERBOSE | re.IGNORECASE,
)
_ELEMENT = lazy_pattern(r"<(?:\w+:)?([\w-]+)(?: [^<>]*)?>(?:<!\[CDATA\[)?([^<]+?)(?:\]\]>)?(?=</)")
_BETWEEN_SEMICOLONS = lazy_pattern(r";[ \t]*(pwd|password)=([^;\s\"'\\]+)", re.IGNORECASE)
_QUOTED_PAIR = r"""b?['"]([\w-]{3,60}+)['"], b?['"]([^'"\n\\]{6,4096}+)['"] ?[)\]]"""
_ANY_PAIR = lazy_pattern(rf"[(\[]{_QUOTED_PAIR}")
_SHORTEST_IN_AN_ACCOUNT = 10
# Each pattern gives a name and a value, and is tried only on a text that holds one of its hints.
_SIDE_BY_SIDE = {
    # A pair that stands alone may be a list of two names, and `('PASS', ...)` is a verdict.
    ("[(", "[[", "(("): lazy_pattern(rf"(?:[(\[]|[)\]],\s++)[(\[](?!(?i:.pass\W)){_QUOTED_PAIR}"),
    ("define(", "env(", "environ."): lazy_pattern(
        rf"(?:define|[gs]etenv|environ\.(?:get|setdefault))\( ?{_QUOTED_PAIR}"
    ),
    ("value",): lazy_pattern(  # as Kubernetes and .NET have them
        r"""(?:name: |key=)"?([\w.-]{3,60}+)"?\s++value(?:: |=)["']?([^\s"']{6,4096}+)"""
    ),
    ("ENV ", "configure set ", "machine "): lazy_pattern(  # Dockerfiles, the AWS CLI and `.netrc`
        r"""(?:ENV|configure set|login \S++)\s++(\w{3,60}+) ["']?([^\s"'\\]{6,4096}+)"""
    ),
    ("-[ RECORD",): lazy_pattern(r"(?m)^(\w{3,60}+) ++\| (\S{6,4096}+)\r?$"),  # psql's
    ("PASSWORD '",): lazy_pattern(r"(PASSWORD) '([^'\n]{6,4096}+)'"),
}

Named = tuple[str, str]
"""What a secret is called, and its value."""


def elements_in(text: str) -> list[Named]:
    """Lists the name and text of each XML element that holds only text."""
    return [(name, value.strip()) for name, value in _ELEMENT.findall(text)]


def whole_values_in(text: str) -> Iterator[Named]:
    """Gives the values whose end is beyond doubt: those of headers, elements and whole lines."""
    yield from _HEADER_IN_TEXT.findall(text)
    yield from elements_in(text) if "</" in text else ()
    yield from (("password", value) for _, value in _BETWEEN_SEMICOLONS.findall(text))
    for name, value in _WHOLE_LINE.findall(text):
        is_cut_elsewhere = _ENDS_A_WORD.search(value) and re.search(r"\d", value)
        if is_cut_elsewhere and not MORE_THAN_A_VALUE.fullmatch(value):
            yield name.rpartition(".")[2], value


def pairs_in(text: str) -> Iterator[Named]:
    """Gives the names and values that stand side by side, with no sign between them."""
    for hints, pattern in _SIDE_BY_SIDE.items():
        if any(map(text.__contains__, hints)):
            yield from pattern.findall(text)


def lone_pairs_in(text: str) -> list[Named]:
    """Lists each two quoted texts in brackets, which may as well be two names."""
    return _ANY_PAIR.findall(text) if "', " in text or '", ' in text else []


def cells_in_list(name: Any, items: Sequence[Any]) -> Iterator[Named]:
    """Gives the items of a list like `api_keys`, and the value of a pair, as headers have them."""
    if isinstance(name, str) and name.endswith("s") and names_credential(name[:-1]):
        yield from ((name[:-1], item) for item in items if isinstance(item, str))
    if len(items) == 2:
        if (
            name == "auth"
            and isinstance(items[1], str)
            and len(items[1]) >= _SHORTEST_IN_AN_ACCOUNT
        ):
            yield "password", items[1]
        yield from cells_in_rows([items[0]], [items[1:]])


def labelled_value(pair: dict[Any, Any]) -> Iterator[Named]:
    """Reads an object like `{"Name": "/prod/DB_PASSWORD", "Value": ...}`."""
    value = pair.get("value", pair.get("Value"))
    for label in map(pair.get, ("name", "Name", "key", "Key")):
        if isinstance(label, str) and isinstance(value, str):
            yield label.rpartition("/")[2], value
