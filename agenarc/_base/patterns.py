"""Regular expressions that cost nothing until they are used."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, source: Any, flags: int) -> None:
        self._given = source, flags

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(*self._given), name)
        return found


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Gives what compiles itself on first use, for a module that has many and loads at start-up.

    It has a pattern's methods, but the functions of `re` do not take it.
    """
    return cast("re.Pattern[AnyStr]", _LazyPattern(source, flags))
