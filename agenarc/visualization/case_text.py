"""Changes single texts of a case file, and leaves its comments and layout as they were typed."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from agenarc._base.documents import Place, parse_yaml
from agenarc.errors import FileError

_PLAIN = re.compile(r"(?!(?:true|false|null)\Z)(?:[A-Za-z_]|\.\.)[\w./-]*", re.IGNORECASE)


class WrittenText(NamedTuple):
    """A key or a value as it stands in the file. A key's `place` ends with itself."""

    place: Place
    is_key: bool
    value: str
    start: int
    end: int


def texts_in(source: str) -> list[WrittenText]:
    """Lists the keys and the single values of a YAML file, or none if it is not one."""
    try:
        parse_yaml(source, Path())  # It refuses what is too deep or too large for the next line.
        root = yaml.compose(source, yaml.BaseLoader)
    except (FileError, yaml.YAMLError):
        return []
    # What has an anchor stands in several places, and a change might suit only one.
    return [text for text in _below(root, ()) if source[text.start : text.start + 1] not in "&!"]


def _below(node: yaml.Node | None, place: Place) -> Iterator[WrittenText]:
    if isinstance(node, yaml.ScalarNode):
        yield WrittenText(place, False, node.value, node.start_mark.index, node.end_mark.index)
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _below(item, (*place, index))
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            inner = (*place, str(key.value))
            yield from (text._replace(is_key=True) for text in _below(key, inner))
            yield from _below(value, inner)


def with_texts(source: str, changes: Mapping[WrittenText, str]) -> str:
    """Puts a new value in place of each of these."""
    by_start = {text.start: (text, new) for text, new in changes.items() if new != text.value}
    for _, (text, new) in sorted(by_start.items(), reverse=True):
        old = source[text.start : text.end]
        line_ends = old[len(old.rstrip("\n")) :]  # A block of lines includes its last end.
        source = source[: text.start] + as_yaml(new) + line_ends + source[text.end :]
    return source


def as_yaml(text: str) -> str:
    """Writes text so that it may stand anywhere, inside brackets too."""
    if _PLAIN.fullmatch(text):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in quoted)
