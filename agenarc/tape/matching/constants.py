"""Finds where a value was written down before the run, so that the run cannot have made it."""

import os
import re
import sys
import tempfile
import time
import zlib
from calendar import timegm
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agenarc._base.paths import TAPE_SUFFIX
from agenarc._base.process.variables import copy_of
from agenarc._base.project_files import files_around
from agenarc._base.user_modules import loaded_files
from agenarc.tape.file.store import STORE_FOLDER
from agenarc.tape.matching.clock import DAY, TIME_KINDS, day_of, read_time
from agenarc.tape.matching.made import root_around
from agenarc.tape.matching.tokens import Token

_MOST_FILES = 10_000
_MOST_BYTES = 2**25
_LARGEST_FILE = 2**22
_FIRST_PROCESS, _TWO_TICKS = os.getpid(), 0.02
_OWN_PACKAGE = Path(__file__).parents[2]
_UUID_TAIL = re.compile(rb"-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}")
_A_PLACE = re.compile(r"\$(?:\w+|@)|file \d{1,3}")
_A_DIARY = re.compile(r"README|CHANGE|HISTORY|NEWS|RELEASE", re.IGNORECASE)
_A_DATE = re.compile(rb"20\d\d[-/]\d\d[-/]\d\d|\d\d?[/.]\d\d?[/.]20\d\d")
_A_WEEKDAY = re.compile(rb"\b(mon|tue|wed|thu|fri|sat|sun)(?:(?:s|nes|rs|ur)?day)?\b")
_A_TIME = re.compile(
    rb"""(?=\d) (?<!\d)
    (?: (?P<dated> 20\d\d (?:[-/,][ ]?\d\d?){2} (?:[t, ]|,[ ]) \d\d? (?:[:,][ ]?\d\d?){1,2} )
      | (?P<epoch> [12]\d{9} )
      | \d\d?:\d\d (?::\d\d)? )""",
    re.VERBOSE,
)
_DATES_IN_A_CALENDAR, _WEEKDAYS_IN_A_CALENDAR, _TIMES_IN_A_TIMETABLE = 20, 5, 200
_HALF_A_DAY = DAY // 2  # so that `2:30 PM` and `14:30` are one


class _Source(NamedTuple):
    name: str
    text: bytes
    """In lower case."""


class Constants:
    """What the environment, the arguments, the user's modules and the project's files hold.

    It reads nothing until it is asked, and then only files that are older than this process.
    """

    def __init__(self) -> None:
        self.folder: Path | None = None
        """A folder of the project."""
        self._variables = copy_of(os.environ)

    def holds(self, word: str) -> bool:
        """Whether the program itself or its environment spells out an id."""
        spellings = [text.lower().encode() for text in (word, word.replace("-", ""))]
        return any(_has_word(one.text, text) for one in self._program for text in spellings)

    def spells_out(self, text: str) -> bool:
        """Whether the program or its environment has that very text."""
        spelling = text.lower().encode(errors="replace")
        return any(spelling in source.text for source in self._program)

    def holds_uuid(self, uuid: str) -> bool:
        return uuid[8:].lower().encode() in self._uuids

    def places_of(self, token: Token) -> list[str]:
        """Names the files and variables that spell out a day or a time."""
        if is_a_day(token):
            return self._places_of_day(token)
        if not (reading := read_time(token.kind, token.text)):
            return []
        shown = int(reading.seconds + reading.offset)
        moments = (shown,) if token.kind == "epoch" else (shown, shown % _HALF_A_DAY)
        return sorted({name for moment in moments for name in self._moments.get(moment, ())})

    def _places_of_day(self, day: Token) -> list[str]:
        """Names the files and variables that spell out a day, but for those that list many."""
        spellings, hint = [re.escape(day.text.lower())], day.text.lower().encode()
        if reading := read_time(day.kind, day.text):
            then = day_of(reading.seconds)
            spellings.append(rf"{then.year}(?:-|, ?)0?{then.month}(?:-|, ?)0?{then.day}")
            hint = str(then.year).encode()
        pattern = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(spellings)})(?![a-z0-9])".encode())
        likely = (one for one in self._all() if hint in one.text)
        found = (one for one in likely if pattern.search(one.text) and not _is_calendar(one, day))
        return sorted({place_named(source.name) for source in found})

    def among(self, tokens: Iterable[Token]) -> dict[str, list[str]]:
        """Gives each UUID, day and time that is written down, with the names of the places."""
        found = {}
        for token in {token.text: token for token in tokens}.values():
            if token.kind == "uuid" and self.holds_uuid(token.text):
                found[token.text] = sorted(self._uuids[token.text[8:].lower().encode()])
            elif token.kind in TIME_KINDS and (places := self.places_of(token)):
                found[token.text] = places
        return found

    def _all(self) -> Iterator[_Source]:
        yield from self._program
        if self.folder and (root := root_around(self.folder)):
            yield from _older_files(self.folder.resolve(), root)

    @cached_property
    def _program(self) -> list[_Source]:
        told = [*self._variables.items(), ("@", " ".join(sys.argv[1:]))]
        variables = ((f"${name}", os.fsencode(value)) for name, value in told)
        # These name a test, or a folder that was made for this run.
        own = ("$PYTEST_", "$AGENARC_", "$PWD", "$OLDPWD", "$TMPDIR")
        sources = [_Source(n, value.lower()) for n, value in variables if not n.startswith(own)]
        modules = (path for path in loaded_files() if not path.is_relative_to(_OWN_PACKAGE))
        return [*sources, *filter(None, map(_read, modules))]

    @cached_property
    def _uuids(self) -> dict[bytes, set[str]]:
        places: dict[bytes, set[str]] = {}
        for name, text in self._all():
            for tail in _UUID_TAIL.findall(text):
                places.setdefault(tail, set()).add(place_named(name))
        return places

    @cached_property
    def _moments(self) -> dict[int, set[str]]:
        """The places of each time, by `_seconds_in`, but for those that list many."""
        places: dict[int, set[str]] = {}
        for name, text in self._all():
            found = list(islice(_A_TIME.finditer(text), _TIMES_IN_A_TIMETABLE))
            for match in found if len(found) < _TIMES_IN_A_TIMETABLE else ():
                with suppress(ValueError):
                    places.setdefault(_seconds_in(match), set()).add(place_named(name))
        return places


def place_named(name: str) -> str:
    """Gives what a tape calls a variable or a file. A file may be named after a customer."""
    return name if _A_PLACE.fullmatch(name) else f"file {zlib.crc32(os.fsencode(name)) % 1000}"


def _seconds_in(match: re.Match[bytes]) -> int:
    """Counts from 1970 as if in UTC, or without a date from the last twelve o'clock."""
    numbers = [int(number) for number in re.findall(rb"\d+", match[0])]
    if match.lastgroup == "dated":
        return timegm((*numbers, 0))
    if match.lastgroup == "epoch":
        return numbers[0]
    return timegm((1970, 1, 1, *numbers, 0)) % _HALF_A_DAY


def is_a_day(token: Token) -> bool:
    """Whether it is a date with no time of day, which a person may well have typed."""
    reading = read_time(token.kind, token.text) if token.kind in TIME_KINDS else None
    return token.kind == "day" or (reading is not None and reading.step == DAY)


def _has_word(text: bytes, word: bytes) -> bool:
    return word in text and bool(re.search(rb"(?<![a-z0-9])%s(?![a-z0-9])" % re.escape(word), text))


def _is_calendar(source: _Source, day: Token) -> bool:
    """Whether a file has so many days in it that it holds today's by chance."""
    if day.text.isalpha():
        return len(set(_A_WEEKDAY.findall(source.text))) >= _WEEKDAYS_IN_A_CALENDAR
    is_long = len(set(_A_DATE.findall(source.text))) >= _DATES_IN_A_CALENDAR
    return is_long or _A_DIARY.match(source.name) is not None


def _read(path: Path) -> _Source | None:
    with suppress(OSError), path.open("rb") as file:
        return _Source(path.name, file.read(_LARGEST_FILE).lower())
    return None


@lru_cache(maxsize=1)  # the tapes of one folder are played one after another
def _older_files(folder: Path, root: Path) -> list[_Source]:
    sources, room = [], _MOST_BYTES
    for path in islice(files_around(folder, root, with_databases=True), _MOST_FILES):
        if TAPE_SUFFIX in path.name or path.parent.name == STORE_FOLDER:
            continue
        with suppress(OSError):
            about = path.stat()
            is_older = about.st_mtime < _start_of_process(os.getpid())
            if is_older and about.st_size <= min(room, _LARGEST_FILE) and (source := _read(path)):
                sources.append(source)
                room -= about.st_size
    return sources


@cache
def _start_of_process(pid: int) -> float:
    """Gives it by the clock that dates files, which no test's or tape's clock can move."""
    import psutil

    started = psutil.Process(pid).create_time()
    if sys.platform != "linux":
        return started
    with tempfile.TemporaryFile() as probe:  # Linux tells the time of its boot only to the second
        now = os.fstat(probe.fileno()).st_mtime
    # The start is rounded down to a tick. Unlike a fork, a new interpreter writes nothing so soon.
    slack = _TWO_TICKS if pid == _FIRST_PROCESS else 0
    return now - time.clock_gettime(time.CLOCK_BOOTTIME) + started - psutil.boot_time() + slack
