"""Stand-ins for the values that a check function cannot see, which refuse to be read."""

import re
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NoReturn

from agenarc._base.values import UNREADABLE
from agenarc.cases.hidden_values import UNLIKE_VALUES, filled, has_text, hidden_in, is_text

Refuse = Callable[[str], NoReturn]
"""A function that is told why a value cannot be read, and raises."""

_NAMES_A_STAND_IN = re.compile(r"\b(?:Unseen|PartlySeen)\b")


class StandIns:
    """Makes the stand-ins for one run of a function, and notices what is done with them.

    A C function, such as a pattern's `search`, rejects a stand-in without a word to it. So from
    the first stand-in on, this sees each exception, even one that the function swallows.
    """

    def __init__(self) -> None:
        self.was_rejected = False
        self.handed_out: list[PartlySeen] = []
        self._earlier_tracers: list[Any] = []

    def copy(self, data: Any, refuse: Refuse) -> Any:
        """Copies data, with a stand-in for each part of it that cannot be read."""
        if isinstance(data, dict):
            items = {key: self.copy(item, refuse) for key, item in data.items()}
            keys = {key: self.copy(key, refuse) for key in data}
            hidden = {key: one for key, one in keys.items() if _is_stand_in(one)}
            is_plain = not (hidden or any(map(_is_stand_in, items.values())))
            return items if is_plain else _GuardedDict(items, hidden)
        if isinstance(data, list):
            parts = [self.copy(item, refuse) for item in data]
            return _GuardedList(parts) if any(map(_is_stand_in, parts)) else parts
        if isinstance(data, str) and data.startswith(UNREADABLE):
            self._watch()
            return Unseen(data, f"{data} is not text or JSON data.", refuse, self)
        if isinstance(data, str) and (hidden_values := hidden_in(data)):
            self._watch()
            why = f"this run lacks the value behind {hidden_values[0]}."
            return PartlySeen(data, why, refuse, self)
        return data

    def close(self) -> None:
        """Stops looking at exceptions."""
        if self._earlier_tracers:
            sys.settrace(self._earlier_tracers.pop())

    def _watch(self) -> None:
        if self._earlier_tracers:
            return
        self._earlier_tracers.append(sys.gettrace())
        frame: FrameType | None = sys._getframe()
        while frame:
            frame.f_trace, frame = self._trace, frame.f_back
        sys.settrace(self._trace)

    def _trace(self, frame: FrameType, event: str, detail: Any) -> Any:
        if event == "exception" and issubclass(detail[0], TypeError):
            self.was_rejected |= bool(_NAMES_A_STAND_IN.search(str(detail[1])))
        return self._trace


def handed_out(value: Any) -> Any:
    """Gives a value to the function, which must then ask of a stand-in what it can answer."""
    if type(value) is Unseen:
        value.refuse()
    if type(value) is PartlySeen:
        value._stand_ins.handed_out.append(value)
    return value


def _is_stand_in(value: Any) -> bool:
    return type(value) in (Unseen, PartlySeen)


class _GuardedList(list[Any]):
    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return _GuardedList(found) if isinstance(at, slice) else handed_out(found)

    def __iter__(self) -> Iterator[Any]:
        return map(handed_out, super().__iter__())

    def __reversed__(self) -> Iterator[Any]:
        return map(handed_out, super().__reversed__())

    def pop(self, at: Any = -1) -> Any:
        return handed_out(super().pop(at))

    def copy(self) -> Any:
        return self[:]


class _GuardedDict(dict[Any, Any]):
    """A mapping with a stand-in among its values, or for some of its keys."""

    def __init__(self, items: Any = (), hidden_keys: dict[Any, Any] | None = None) -> None:
        super().__init__(items)
        self._hidden_keys = hidden_keys or {}

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self._hidden_keys.values()

    def __missing__(self, key: object) -> NoReturn:
        self.__contains__(key)  # a hidden key may be this one
        raise KeyError(key)

    def __getitem__(self, key: Any) -> Any:
        return handed_out(super().__getitem__(key))

    def __iter__(self) -> Iterator[Any]:
        return (handed_out(self._hidden_keys.get(key, key)) for key in dict.__iter__(self))

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def pop(self, key: Any, *default: Any) -> Any:
        self.get(key)
        return super().pop(key, *default)

    def keys(self) -> Any:
        return list(self) if self._hidden_keys else super().keys()

    def values(self) -> Any:
        return _GuardedList(super().values())

    def items(self) -> Any:
        return list(zip(self, self.values(), strict=True))

    def copy(self) -> Any:
        return _GuardedDict(super().items(), self._hidden_keys)


class Unseen:
    """A value of which nothing is known. It is no `str`, which any C function could read."""

    def __init__(self, text: str, why: str, refuse: Refuse, stand_ins: StandIns) -> None:
        self._text, self._why, self._refuse, self._stand_ins = text, why, refuse, stand_ins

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
        return self._in_its_place(self._text.strip())

    def _changed(self, change: Callable[[str], str]) -> "PartlySeen":
        mark = UNLIKE_VALUES[0]
        seen, hidden = filled(self._text, mark).split(mark), [*hidden_in(self._text), ""]
        text = "".join(change(part) + after for part, after in zip(seen, hidden, strict=True))
        return self._in_its_place(text)

    def _in_its_place(self, text: str) -> "PartlySeen":
        self.has_answered = True
        handed_out(new := PartlySeen(text, self._why, self._refuse, self._stand_ins))
        return new

    def _answer(self, verdict: bool | None) -> bool:
        self.has_answered = True
        return self.refuse() if verdict is None else verdict
