"""Reads YAML as people type it, and writes YAML that reads back as the same data.

Values are built from libyaml's events. The ready-made loaders overflow the stack on deep nesting,
expand aliases without limit, let a repeated key win in silence, or read `no` and `12:30` as a
boolean and a number.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import chain
from operator import getitem
from pathlib import Path
from typing import Any, NoReturn

import yaml
from yaml.reader import ReaderError

from agenarc._base.documents.files import Place
from agenarc.errors import FileError

MAX_DEPTH = 128
MAX_ALIAS_BYTES = 64 * 2**20
_NODE_BYTES = 32  # what a value weighs besides its text

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", "")),
}
# JSON's numbers, and `.5`. A postcode like 01234 or a phone number like +4930 stays text.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,999}|(?=\.))(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_NOT_ALWAYS_TEXT = {word[:1] for word in _WORDS} | set("-.0123456789")
_TIGHT_HASH = re.compile(r" #[^\s#]")  # as in `say: Order #7 has shipped`
_NEEDS_QUOTES = re.compile(r"""^[ #,\[\]{}&*!|>'"%@`]|^[-?] |^(?:---|\.\.\.)|: | #|[: ]$""")
# libyaml escapes emoji and tabs, and then the line ends around them. They pass it in disguise.
_ESCAPED_NEEDLESSLY = re.compile("[\ue000\U00010000-\U0010ffff]")
_DISGUISED = re.compile("\ue000([0-9a-f]{6})")
_BLANK_EDGE = re.compile(r"\A\n*\t|\t$", re.MULTILINE)  # where a tab does need its escape
_WORD = re.compile(r"[\w./$-]*")
_TIGHT_LINE = 100  # characters

_KEY_IS_DUE: Any = object()
_IN_A_LIST: Any = object()
_STARTS: dict[type, Any] = {
    yaml.MappingStartEvent: _KEY_IS_DUE,
    yaml.SequenceStartEvent: _IN_A_LIST,
}
_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)


class _Reader:
    """Builds the values of one text, within the limits of depth and size.

    A `foreign` text was written by another program, and may have any tags and comments.
    """

    def __init__(self, path: Path, *, foreign: bool = False) -> None:
        self._path = path
        self._foreign = foreign
        self._anchors: dict[str, Any] = {}
        self._sizes: dict[int, tuple[int, int, Any]] = {}
        self._aliased = 0
        self._lines: list[str] = []

    def read(self, text: str) -> Any:
        if "#" in text and " #" in text and not self._foreign:
            self._lines = text.split("\n")
        try:
            documents = [one for one in self._build(self._events(text)) if one is not None]
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            problem = f"is not valid YAML: {error.problem}. {_advice(str(error.problem), text)}"
            raise FileError(self._path, problem, mark.line + 1 if mark else None) from None
        except ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            problem = "holds a control character. Remove it, and save the file as UTF-8."
            raise FileError(self._path, problem, line) from None
        if len(documents) > 1:
            raise FileError(self._path, "holds several documents. Remove the `---` between them.")
        return documents[0] if documents else None

    def _events(self, text: str) -> Iterator[Any]:
        return iter(yaml.CBaseLoader(text).get_event, None)

    def _build(self, events: Iterator[Any]) -> list[Any]:  # noqa: C901 (a call costs as much as an event)
        """Gives the documents. `key` says where in `top` the next value belongs."""
        top: Any = []
        key, outer, scalar = _IN_A_LIST, list[tuple[Any, Any, str | None]](), yaml.ScalarEvent
        for event in events:
            if (kind := type(event)) is scalar:
                value = event.value
                if key is _KEY_IS_DUE:
                    if (key := value) in top:
                        self._refuse(event, f"the key '{key}' is given twice. Keep one.")
                    continue
                if event.tag or event.anchor or self._lines or value[:1] in _NOT_ALWAYS_TEXT:
                    value = self._scalar(event)
            elif kind in _STARTS:
                if event.tag or len(outer) >= MAX_DEPTH:
                    self._check_depth(event, len(outer) + 1)
                    self._check_tag(event)
                outer.append((top, key, event.anchor))
                top = [] if (key := _STARTS[kind]) is _IN_A_LIST else {}
                continue
            elif kind in _ENDS:
                value = top
                if key is _KEY_IS_DUE and "<<" in value and type(value["<<"]) is dict:
                    value = value.pop("<<") | value
                top, key, anchor = outer.pop()
                if anchor:
                    self._anchors[anchor] = value
            elif kind is yaml.AliasEvent:
                value = self._alias(event, len(outer))
            else:
                continue
            if key is _IN_A_LIST:
                top.append(value)
            elif key is _KEY_IS_DUE:
                advice = "Put quotes around text that starts with '{'."
                self._refuse(event, f"a key must be text. {advice}")
            else:
                top[key], key = value, _KEY_IS_DUE
        return top  # type: ignore[no-any-return]

    def _scalar(self, event: Any) -> Any:
        value = event.value
        if event.tag is not None:
            self._check_tag(event)
        elif not event.style:
            value = _resolve(value)
            if self._lines and type(value) is str:
                self._check_comment(event)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            problem = f"*{event.anchor} refers to nothing above. If it is text, quote it."
            self._refuse(event, problem)
        weight, height, value = self._size_of(self._anchors[event.anchor])
        self._aliased += weight
        if self._aliased > MAX_ALIAS_BYTES:
            limit = MAX_ALIAS_BYTES // 2**20
            self._refuse(event, f"aliases expand to over the limit of {limit} MiB. Use fewer.")
        self._check_depth(event, depth + height)
        return value

    def _size_of(self, value: Any) -> tuple[int, int, Any]:
        """Gives the weight, the height, and the value, which keeps its id from being reused."""
        if not isinstance(value, dict | list):
            return len(str(value)) + _NODE_BYTES, 0, value
        if id(value) not in self._sizes:
            parts = chain.from_iterable(value.items()) if isinstance(value, dict) else value
            sizes = list(map(self._size_of, parts))
            height = 1 + max((size[1] for size in sizes), default=0)
            self._sizes[id(value)] = _NODE_BYTES + sum(size[0] for size in sizes), height, value
        return self._sizes[id(value)]

    def _check_comment(self, event: Any) -> None:
        end = event.end_mark
        if end.line < len(self._lines) and _TIGHT_HASH.match(self._lines[end.line], end.column):
            advice = "Put quotes around the text, or a space after '#' if it is a comment."
            self._refuse(event, f"'#' starts a comment and would cut this text short. {advice}")

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            self._refuse(event, f"is nested deeper than the limit of {MAX_DEPTH}. Flatten it.")

    def _check_tag(self, event: Any) -> None:
        if event.tag not in (None, "tag:yaml.org,2002:str") and not self._foreign:
            self._refuse(event, f"the tag {event.tag} is not supported. If it is text, quote it.")

    def _refuse(self, event: Any, problem: str) -> NoReturn:
        raise FileError(self._path, problem, event.start_mark.line + 1)


def _resolve(text: str) -> Any:
    if text[:1] not in _NOT_ALWAYS_TEXT:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return int(text) if number.lastindex is None else float(text)
    return text


def _advice(problem: str, text: str) -> str:
    if re.search(r"^[ -]*\xa0|:\xa0", text, re.MULTILINE):
        return "It has non-breaking spaces, as text copied from a page may. Retype them."
    if "nesting depth" in problem:
        return f"It is nested deeper than the limit of {MAX_DEPTH}. Flatten it."
    if "invalid Unicode character escape" in problem:
        return r"Write the character itself, or one escape such as \U0001F600 for a pair."
    if "mapping values are not allowed" in problem:
        return "Put quotes around text that holds ': ', and line up the keys of one item."
    if "tab" in problem or "cannot start any token" in problem:
        return "Indent with spaces, not tabs, and quote text that starts with a symbol."
    return "Check the indentation, quotes and brackets here and just above."


def parse_yaml(text: str, path: Path) -> Any:
    """Parses YAML, or raises a FileError that calls the text `path`."""
    return _Reader(path).read(text)


class _Locator(_Reader):
    """Notes each value's line, and what was typed for each scalar without quotes."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.line_at: dict[Place, int] = {}
        self.typed_at: dict[Place, str | None] = {}

    def _events(self, text: str) -> Iterator[Any]:
        place: list[Any] = [_KEY_IS_DUE]  # a mapping's key, or a list's index, at each level
        for event in super()._events(text):
            kind, is_key = type(event), len(place) > 1 and place[-1] is _KEY_IS_DUE
            if kind is yaml.ScalarEvent and is_key:
                place[-1] = event.value
            if kind is yaml.ScalarEvent or kind in _STARTS:
                is_bare = kind is yaml.ScalarEvent and not (is_key or event.style or event.tag)
                self.line_at.setdefault(here := tuple(place[1:]), event.start_mark.line + 1)
                self.typed_at[here] = event.value if is_bare else None
            if kind in _STARTS:
                place.append(0 if kind is yaml.SequenceStartEvent else _KEY_IS_DUE)
            elif kind in _ENDS or (kind in (yaml.ScalarEvent, yaml.AliasEvent) and not is_key):
                del place[len(place) - (kind in _ENDS) :]
                place[-1] = place[-1] + 1 if type(place[-1]) is int else _KEY_IS_DUE
            yield event


def check_limits(text: str, path: Path) -> None:
    """Raises unless the text is safe to hand to a loader that has no limits."""
    _Reader(path, foreign=True).read(text)


def locate(text: str, path: Path) -> _Locator:
    """Finds where each value stands, by a second and slower reading."""
    locator = _Locator(path)
    locator.read(text)
    return locator


def restore_text(data: Any, places: list[Place], text: str, path: Path) -> None:
    """Turns the numbers and booleans at these places back into the text that was typed."""
    typed_at = locate(text, path).typed_at if places else {}
    for place in places:
        typed = typed_at.get(place)
        if place and typed is not None and _WORDS.get(typed, True) is not None:
            reduce(getitem, place[:-1], data)[place[-1]] = typed


def lines_of(text: str, path: Path) -> dict[Place, int]:
    """Gives the line on which each value starts, which is its key's if it has one."""
    return locate(text, path).line_at


def comments_in(text: str) -> list[tuple[int, str]]:
    """Gives each comment with the line that it is about: its own, or else the next value's.

    Raises ValueError if the text is not YAML.
    """
    comments, end, last_line = list[tuple[int, str]](), 0, -1
    try:
        for token in yaml.scan(text, yaml.CBaseLoader) if "#" in text else ():
            if token.end_mark.index == token.start_mark.index < len(text):
                continue  # it only marks where a block begins or ends
            gap, begins_line = text[end : token.start_mark.index], text[end - 1 : end] in "\n"
            for found in re.finditer("#.*", gap):
                is_apart = begins_line or "\n" in gap[: found.start()]
                comments.append((1 + (token.start_mark.line if is_apart else last_line), found[0]))
            end, last_line = max(end, token.end_mark.index), token.end_mark.line
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None
    return comments


def has_comment(text: str) -> bool:
    """Says whether a `#` may stand outside of every value."""
    with suppress(ValueError):
        return bool(comments_in(text))
    return True


class OneLine(dict[str, Any]):
    """Keys and values that are written on one line."""


class _OneLineList(list[Any]):
    pass


def tighten(data: Any, levels: int = 0) -> Any:
    """Copies data so that each small part without prose takes one line, from `levels` deep."""
    if isinstance(data, OneLine) or not isinstance(data, dict | list):
        return data
    if levels <= 0 and _room_after(data, _TIGHT_LINE) >= 0:
        return OneLine(data) if isinstance(data, dict) else _OneLineList(data)
    if isinstance(data, list):
        return [tighten(item, levels - 1) for item in data]
    return {key: tighten(value, levels - 1) for key, value in data.items()}


def _room_after(data: Any, room: int) -> int:
    if not isinstance(data, dict | list):
        text = str(data)
        return room - len(text) - 2 if len(text) < room and _WORD.fullmatch(text) else -1
    for part in chain.from_iterable(data.items()) if isinstance(data, dict) else data:
        if (room := _room_after(part, room)) < 0:
            break
    return room - 2


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Picks the style that leaves the most characters as they are, so that grep finds them."""
    if text.isascii() and text.isidentifier():  # as nearly every key is
        return yaml.ScalarNode("tag:yaml.org,2002:str", text, style="")
    disguised = _ESCAPED_NEEDLESSLY.sub(_disguise, text)
    if re.search("[\x85\u2028\u2029]", text):  # line breaks to libyaml, unless escaped
        style = '"'
    elif "\n" in text or "\t" in text:
        style, disguised = "|", disguised if _BLANK_EDGE.search(text) else _with_tabs(disguised)
    elif "'" in text and _NEEDS_QUOTES.search(text):
        style = "|" if '"' in text or "\\" in text else '"'
    else:
        style = "'" if _NUMBER.fullmatch(text) else ""
    return dumper.represent_scalar("tag:yaml.org,2002:str", disguised, style)


def _disguise(character: re.Match[str]) -> str:
    return f"\ue000{ord(character[0]):06x}"


def _with_tabs(text: str) -> str:
    return re.sub("\t", _disguise, text)


def _represent_line(dumper: _Dumper, data: OneLine | _OneLineList) -> yaml.Node:
    if isinstance(data, list):
        return dumper.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=True)
    return dumper.represent_mapping("tag:yaml.org,2002:map", data, flow_style=True)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(OneLine, _represent_line)
_Dumper.add_representer(_OneLineList, _represent_line)


def format_yaml(data: Any) -> str:
    """Writes YAML with its keys in order and no line folded, so that diffs stay small."""
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1)
    if text.endswith("\n...\n"):  # nothing could be added after this mark
        text = text.removesuffix("...\n")
    return _DISGUISED.sub(lambda found: chr(int(found[1], 16)), text)


def fits_yaml(data: Any) -> bool:
    """Says whether JSON data survives writing. What does not has to be stored as JSON text."""
    if isinstance(data, dict):
        return all(key != "<<" and fits_yaml(key) and fits_yaml(v) for key, v in data.items())
    if isinstance(data, list):
        return all(map(fits_yaml, data))
    if isinstance(data, str):
        return not re.search("[\ud800-\udfff]", data)
    if isinstance(data, float) and not math.isfinite(data):
        return False
    return data is None or isinstance(data, bool) or bool(_NUMBER.fullmatch(json.dumps(data)))
