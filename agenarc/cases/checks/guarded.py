"""Stand-ins for the values that a check function cannot see, which refuse to be read."""

from collections.abc import Callable
from typing import Any, NoReturn

from agenarc._base.values import UNREADABLE
from agenarc.cases.hidden_values import UNLIKE_VALUES, filled, has_text, hidden_in, is_text

Refuse = Callable[[str], NoReturn]
"""A function that is told why a value cannot be read, and raises."""


def guarded(data: Any, refuse: Refuse) -> Any:
    """Copies data, with a stand-in for each part of it that cannot be read."""
    if isinstance(data, dict):
        return {key: guarded(item, refuse) for key, item in data.items()}
    if isinstance(data, list):
        return [guarded(item, refuse) for item in data]
    if isinstance(data, str) and data.startswith(UNREADABLE):
        return Unseen(data, f"{data} is not text or JSON data.", refuse)
    if isinstance(data, str) and (hidden := hidden_in(data)):
        return PartlySeen(data, f"this run lacks the value behind {hidden[0]}.", refuse)
    return data


class Unseen:
    """A value of which nothing is known. It is no `str`, which any C function could read."""

    def __init__(self, text: str, why: str, refuse: Refuse) -> None:
        self._text, self._why, self._refuse = text, why, refuse

    def refuse(self, *_: object) -> NoReturn:
        """Says that it cannot be read."""
        self._refuse(self._why)

    __getattr__ = __eq__ = __bool__ = __contains__ = __iter__ = __len__ = __getitem__ = refuse
    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __int__ = __float__ = refuse
    __hash__ = __repr__ = __str__ = __format__ = refuse
    __class__ = property(refuse)  # which `isinstance` asks for


class PartlySeen(Unseen):
    """A text with a placeholder in it. It answers what does not depend on that value."""

    has_answered = False
    __hash__ = Unseen.refuse

    def __bool__(self) -> bool:  # type: ignore[override]
        return self._answer(True)

    def __contains__(self, wanted: str) -> bool:  # type: ignore[override]
        return self._answer(has_text(self._text, str(wanted)))

    def __eq__(self, other: object) -> bool:  # type: ignore[override]
        return self._answer(isinstance(other, str) and is_text(self._text, other))

    def lower(self) -> "PartlySeen":
        """Gives it in lower case."""
        return self._changed(str.lower)

    def casefold(self) -> "PartlySeen":
        """Gives it without case."""
        return self._changed(str.casefold)

    def strip(self) -> "PartlySeen":
        """Gives it without the space around it."""
        self.has_answered = True
        return PartlySeen(self._text.strip(), self._why, self._refuse)

    def _changed(self, change: Callable[[str], str]) -> "PartlySeen":
        self.has_answered, mark = True, UNLIKE_VALUES[0]
        seen, hidden = filled(self._text, mark).split(mark), [*hidden_in(self._text), ""]
        text = "".join(change(part) + after for part, after in zip(seen, hidden, strict=True))
        return PartlySeen(text, self._why, self._refuse)

    def _answer(self, verdict: bool | None) -> bool:
        self.has_answered = True
        return self.refuse() if verdict is None else verdict
