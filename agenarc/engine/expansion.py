"""Templates at any depth of a node's config or port defaults."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from agenarc.engine.templates import Lookup, Template, TemplateError
from agenarc.vfs import SCHEME, BundleFiles

_parse = lru_cache(maxsize=256)(Template)


class _PromptFile:
    """Read at each use, since a flow may rewrite its own prompts."""

    def __init__(self, address: str, files: BundleFiles) -> None:
        self.address = address
        self._files = files

    def template(self) -> Template:
        try:
            return _parse(self._files.read_source(self.address))
        except TemplateError as error:
            raise TemplateError(f"{self.address}: {error}") from None


class Expandable:
    """A JSON value whose strings are templates. With `files`, an address stands for its text."""

    def __init__(self, value: Any, files: BundleFiles | None) -> None:
        self._slots: list[Template | _PromptFile] = []
        self._value = self._compile(value, files)

    @classmethod
    def constant(cls, value: Any) -> "Expandable":
        """A value that is used exactly as it is written."""
        expandable = cls(None, None)
        expandable._value = value
        return expandable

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

    def expand(self, lookup: Lookup) -> Any:
        return _expand(self._value, lookup) if self._slots else self._value


def _expand(value: Any, lookup: Lookup) -> Any:
    if isinstance(value, dict):
        return {key: _expand(item, lookup) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, lookup) for item in value]
    if isinstance(value, _PromptFile):
        value = value.template()
    return value.render(lookup) if isinstance(value, Template) else value
