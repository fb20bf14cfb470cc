"""The template language of bundles: `{{key}}`, `{% if %}`, `{% for %}` and `{% raw %}`.

A template is parsed once and rendered in one pass, so inserted text is never expanded.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from agenarc._base.values import with_ordered_sets
from agenarc.errors import AgenArcError
from agenarc.vfs import SCHEME, BundleFiles

MAX_DEPTH = 32
MAX_CHARACTERS = 10 * 2**20
MAX_REPEATS = 1_000_000

Key = tuple[str, ...]
Lookup = Callable[[Key], Any]

# Braces that no name follows, as in a JSON example, are ordinary text.
_OPENING = re.compile(r"\{\{(?=\s*\w)|\{%(?=-?\s*[^\W\d])")
_KEY = r"\w[\w/@$-]*(?:\.[\w/@$-]+)*"
_PLACEHOLDER = re.compile(rf"\{{\{{\s*({_KEY})\s*\}}\}}")
_TAG = re.compile(
    rf"\{{%\s*(?:if\s+(?P<test>{_KEY})|for\s+(?P<name>\w+)\s+in\s+(?P<items>{_KEY})"
    r"|(?P<word>else|endif|endfor|raw))\s*%\}"
)
_END_RAW = re.compile(r"\{%\s*endraw\s*%\}")


class TemplateError(AgenArcError):
    """A template is malformed, or its result is too large."""


class _If(NamedTuple):
    key: Key
    then: list["_Part"]
    otherwise: list["_Part"]


class _For(NamedTuple):
    key: Key
    name: str
    body: list["_Part"]


class _Insert(NamedTuple):
    key: Key


_Part = str | _Insert | _If | _For


class Template:
    """A parsed template. Raises TemplateError if `source` is malformed."""

    def __init__(self, source: str) -> None:
        self._parts, _ = _Parser(source).block(0, (), 0)

    @property
    def constant(self) -> str | None:
        """The text, if it depends on nothing."""
        texts = [part for part in self._parts if isinstance(part, str)]
        return "".join(texts) if len(texts) == len(self._parts) else None

    def keys(self) -> Iterator[Key]:
        """Every key that rendering may look up, leaving out the names that `for` gives."""
        return _keys(self._parts, frozenset())

    def render(self, lookup: Lookup) -> str:
        renderer = _Renderer(lookup)
        renderer.add(self._parts, {})
        return "".join(renderer.pieces)


def _keys(parts: list[_Part], local: frozenset[str]) -> Iterator[Key]:
    for part in parts:
        if isinstance(part, str):
            continue
        if part.key[0] not in local:
            yield part.key
        if isinstance(part, _If):
            yield from _keys(part.then + part.otherwise, local)
        elif isinstance(part, _For):
            yield from _keys(part.body, local | {part.name, "loop"})


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._position = 0

    def block(self, depth: int, closers: tuple[str, ...], opened: int) -> tuple[list[_Part], str]:
        """The parts up to one of `closers`, and that word. The block begins at `opened`."""
        if depth > MAX_DEPTH:
            raise self._error(f"blocks are nested more than {MAX_DEPTH} deep", opened)
        parts: list[_Part] = []
        while opening := _OPENING.search(self._source, self._position):
            start = opening.start()
            parts.append(self._source[self._position : start])
            if opening[0] == "{{":
                parts.append(_Insert(_split(self._take(_PLACEHOLDER, start)[1])))
                continue
            tag = self._take(_TAG, start)
            if tag["test"]:
                then, closer = self.block(depth + 1, ("else", "endif"), start)
                otherwise = self.block(depth + 1, ("endif",), start)[0] if closer == "else" else []
                parts.append(_If(_split(tag["test"]), then, otherwise))
            elif tag["name"]:
                body, _ = self.block(depth + 1, ("endfor",), start)
                parts.append(_For(_split(tag["items"]), tag["name"], body))
            elif (word := tag["word"]) == "raw":
                parts.append(self._raw(start))
            elif word in closers:
                return parts, word
            elif closers:
                problem = f"this block needs {{% {closers[-1]} %}}, not {{% {word} %}}"
                raise self._error(problem, opened)
            else:
                raise self._error(f"{{% {word} %}} has no opening tag", start)
        if closers:
            raise self._error(f"this block needs {{% {closers[-1]} %}}", opened)
        return [*parts, self._source[self._position :]], ""

    def _raw(self, start: int) -> str:
        end = _END_RAW.search(self._source, self._position)
        if end is None:
            raise self._error("this block needs {% endraw %}", start)
        text, self._position = self._source[self._position : end.start()], end.end()
        return text

    def _take(self, pattern: re.Pattern[str], start: int) -> re.Match[str]:
        match = pattern.match(self._source, start)
        if match is None:
            raise self._error(
                "expected {{key}}, {% if key %} or {% for x in key %}; there are no filters or "
                "expressions. To keep the text as it is, put it in {% raw %}...{% endraw %}",
                start,
            )
        self._position = match.end()
        return match

    def _error(self, problem: str, start: int) -> TemplateError:
        line = self._source.count("\n", 0, start) + 1
        excerpt = self._source[start : start + 30].splitlines()[0]
        return TemplateError(f"bad template on line {line} at '{excerpt}': {problem}.")


def _split(key: str) -> Key:
    return tuple(key.split("."))


class _Renderer:
    def __init__(self, lookup: Lookup) -> None:
        self.pieces: list[str] = []
        self._lookup = lookup
        self._characters = 0
        self._repeats = 0

    def add(self, parts: list[_Part], local: dict[str, Any]) -> None:
        for part in parts:
            if isinstance(part, str):
                self._write(part)
            elif isinstance(part, _Insert):
                value = self._value(part.key, local)
                self._write("" if value is None else str(with_ordered_sets(value)))
            elif isinstance(part, _If):
                self.add(part.then if self._value(part.key, local) else part.otherwise, local)
            else:
                self._repeat(part, local)

    def _repeat(self, loop: _For, local: dict[str, Any]) -> None:
        items = self._value(loop.key, local)
        if not isinstance(items, list | tuple):
            return
        self._repeats += len(items)
        if self._repeats > MAX_REPEATS:
            raise TemplateError(f"the template's loops repeat more than {MAX_REPEATS:,} times.")
        earlier: list[Any] = []
        for item in items:
            state = {"iteration": len(earlier) + 1, "current_item": item, "accumulator": earlier}
            self.add(loop.body, {**local, "loop": state, loop.name: item})
            earlier.append(item)

    def _value(self, key: Key, local: dict[str, Any]) -> Any:
        return descend(local, key) if key[0] in local else self._lookup(key)

    def _write(self, text: str) -> None:
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise TemplateError(f"the template gives more than {MAX_CHARACTERS:,} characters.")
        self.pieces.append(text)


def descend(value: Any, key: Sequence[str]) -> Any:
    """Follows dictionary keys and public attributes. A dictionary's key may itself hold dots."""
    if not key or value is None:
        return value
    if isinstance(value, dict):
        for length in range(1, len(key) + 1):
            name = ".".join(key[:length])
            if name in value and (found := descend(value[name], key[length:])) is not None:
                return found
        return None
    attribute = None if key[0].startswith("_") else getattr(value, key[0], None)
    return None if callable(attribute) else descend(attribute, key[1:])


_parse = lru_cache(maxsize=256)(Template)


class _PromptFile(NamedTuple):
    """A template in a file. It is read at each use, since a flow may rewrite its own prompts."""

    address: str
    files: BundleFiles

    def template(self) -> Template:
        try:
            return _parse(self.files.read_source(self.address))
        except TemplateError as error:
            raise TemplateError(f"{self.address}: {error}") from None


class Expandable:
    """A JSON value whose strings are templates. With `files`, an address stands for its text."""

    def __init__(self, value: Any, files: BundleFiles | None, verbatim: bool = False) -> None:
        self._slots: list[Template | _PromptFile] = []
        self._value = value if verbatim else self._compile(value, files)

    def _compile(self, value: Any, files: BundleFiles | None) -> Any:
        if isinstance(value, dict):
            return {key: self._compile(item, files) for key, item in value.items()}
        if isinstance(value, list):
            return [self._compile(item, files) for item in value]
        if not isinstance(value, str):
            return value
        slot = _PromptFile(value, files) if files and value.startswith(SCHEME) else _parse(value)
        if isinstance(slot, Template) and (text := slot.constant) is not None:
            return text
        self._slots.append(slot)
        return slot

    @property
    def is_constant(self) -> bool:
        return not self._slots

    def templates(self) -> Iterator[Template]:
        return (slot if isinstance(slot, Template) else slot.template() for slot in self._slots)

    def expand(self, lookup: Lookup = lambda key: None) -> Any:
        return _expand(self._value, lookup) if self._slots else self._value


def _expand(value: Any, lookup: Lookup) -> Any:
    if isinstance(value, dict):
        return {key: _expand(item, lookup) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, lookup) for item in value]
    if isinstance(value, _PromptFile):
        value = value.template()
    return value.render(lookup) if isinstance(value, Template) else value
