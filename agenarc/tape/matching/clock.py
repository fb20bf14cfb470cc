"""Dates and times in text, and whether they are the present."""

import os
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

DAY = 86400
NEAR = 120
"""A time within so many seconds of the present is listed as such."""
_SECONDS_TO_START = 30
_LARGEST_WOBBLE = 5

_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTHS = ["January", "February", "March", "April", "May", "June", "July", "August"]
_MONTHS += ["September", "October", "November", "December"]
_WEEKDAY, _MONTH = (
    "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in names) + ")"
    for names in (_WEEKDAYS, _MONTHS)
)

_CHINESE_WEEKDAYS = "一二三四五六日"
_MONTH_AND_DAY = r"(?:0[1-9]|1[0-2]) [-_./]? (?:0[1-9]|[12]\d|3[01])"

STAMP = rf"""
    (?: 20[2-9]\d [-_./]? {_MONTH_AND_DAY}
        (?: [T_]? | - (?!\d{{4}}(?!\d)) | [ ] (?=\d\d:|\d\d-\d\d-) )
        (?:[01]\d|2[0-3]) [-_.:]? [0-5]\d (?: [-_.:]? [0-5]\d (?:\.\d+|\d{{6}}|\d{{3}})? )? Z?
      | (?:2[1-9]|3\d) (?:0[1-9]|1[0-2]) [0-3]\d [T_-]? [0-2]\d [0-5]\d [0-5]\d )
    (?! [ ]?[AaPp][Mm]\b )
"""
"""A date and a time as file names and calendars have them, such as `20260301T120007Z`."""
TIME = (
    r"""
    (?P<iso> \d{4}-\d\d-\d\d [T ] \d\d:\d\d (?::\d\d (?:[.,]\d+)? )? (?:Z|[+-]\d\d:?\d\d)? )
  | (?P<stamp> STAMP )
  | (?P<date> \d{4}-\d\d-\d\d )
  | (?P<epoch> [12]\d{9} (?:\d{9}|\d{6}|\d{3})? (?:\.\d+)? )
  | (?P<rfc> (?:[MTWFS][a-z]{2},[ ])? \d\d?[ ][JFMASOND][a-z]{2}[ ]\d{4}[ ]\d\d:\d\d(?::\d\d)?
             (?:[ ](?:GMT|UTC?|[+-]\d{4}))? )
  | (?P<repr> datetime\.date(?:time)?\( \d{4} (?:,[ ]\d+){2,6} )
  | (?P<time> \d\d?:\d\d (?::\d\d (?:\.\d+)? )? (?:[ ]?[AaPp][Mm])?
            | \d\d? [时時点] \d\d? 分 (?:\d\d? 秒)? )
  | (?P<ctime> WEEKDAY [ ] MONTH [ ]+ \d\d? [ ] \d\d:\d\d:\d\d [ ] (?:[A-Z]{3,4}[ ])? \d{4} )
  | (?P<worded> (?:WEEKDAY,?[ ])? (?: MONTH [ ] \d\d?,? | \d\d? [ ] MONTH ) [ ] \d{4}
              | WEEKDAY,?[ ] \d{4}-\d\d-\d\d (?![T ]\d\d:) )
  | (?P<day> \d\d?/\d\d?/\d\d(?:\d\d)? | \d\d?[-.]\d\d?[-.]20\d\d | 20\d\d[/._]\d\d?[/._]\d\d?
           | 20[2-9]\d (?:0[1-9]|1[0-2]) [0-3]\d | (?:20\d\d年)? \d\d?月\d\d?日
           | (?:WEEKDAY,?[ ])?
             (?: MONTH [ ]+ \d\d?(?:st|nd|rd|th)? | \d\d?(?:st|nd|rd|th)? (?:[ ]of)? [ -] MONTH )
             (?!:\d) (?:,?[ -]20\d\d)?
           | MONTH [ ] 20\d\d | WEEKDAY | (?:星期|周)[一二三四五六日] )
""".replace("WEEKDAY", _WEEKDAY)
    .replace("MONTH", _MONTH)
    .replace("STAMP", STAMP)
)
TIME_KINDS = frozenset(re.findall(r"\?P<(\w+)>", TIME))
_DAY_PART = re.compile(r"\d+(?:st|nd|rd|th)?|[A-Z][a-z]+|(?:星期|周).")
_DAY_ORDERS = ("", "d", "Y", "dY", "md", "mdY", "dmY", "Ymd", "mdy", "dmy", "ymd")


def steady() -> float:
    """Reads a monotonic clock that freezegun leaves alone."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


_LOADED = steady()


class Reading(NamedTuple):
    """What a text says of the time."""

    seconds: float
    """Since 1970, as if in UTC when it has no zone. For a time of day, since midnight."""
    step: int
    """The seconds between two texts of its form: a day, a minute or, at least, one."""
    has_zone: bool
    form: object
    """Equal for two texts that one piece of code could have written."""
    offset: float = 0
    """The seconds by which the zone that it names is ahead of UTC."""


@dataclass
class MachineReaders:
    """Which parts of a run read the machine's clock while Python is on the tape's."""

    has_children: Callable[[], bool] = lambda: False
    has_remote_caller: bool = False
    """A request has come through a socket, as a child's does."""
    has_others: Callable[[], bool] | None = None
    """Whether it has met a database, a server or a file's time. It is given for a run whose code
    all starts after the tape has opened. Any other may have read the machine's beforehand."""


class Clock:
    """The time of one playing. A text that was the present stays so, since a history repeats it."""

    def __init__(self, present: Iterable[str] = (), at: float | None = None) -> None:
        self.present = dict.fromkeys(present)
        self._at = at
        self._opened = steady()
        self.opened = time.time()
        """When the playing began, by the machine's clock."""
        self.shift: float | None = None
        """How far the program's clock is ahead of the machine's, while it is the tape's."""
        self.set_to = self.opened
        """The program's time when the playing began."""
        self.readers = MachineReaders()
        self.fork_shifts: list[float] = []
        """The `shift` at the first fork and the latest. A fork's clock keeps it from then on."""

    def machine_now(self) -> float:
        return self.opened + steady() - self._opened

    def now(self) -> float:
        """Gives the time as the program sees it."""
        return self.machine_now() + (self.shift or 0)

    def set(self, moment: float) -> None:
        self.shift, self.set_to = moment - self.machine_now(), moment

    def note_fork(self) -> None:
        if self.shift is not None:
            self.fork_shifts = list(dict.fromkeys([*self.fork_shifts[:1], self.shift]))

    @property
    def asks_by_machine(self) -> bool:
        """Whether the code that writes the requests runs on the machine's clock."""
        readers = self.readers
        return self.shift is None or (readers.has_remote_caller and readers.has_children())

    @property
    def runs_on_machine(self) -> bool:
        """Whether any of the run's processes does."""
        return self.shift is None or self.readers.has_children()

    @property
    def may_hear_from_machine(self) -> bool:
        """Whether anything could have told the run the machine's time."""
        has_others = self.readers.has_others
        return self.runs_on_machine or has_others is None or has_others()

    def told(self) -> list[str] | None:
        """Gives the `told` of a request that is sent now, if it may hold the machine's time."""
        if not self.may_hear_from_machine:
            return None
        moments = (datetime.fromtimestamp(at, UTC) for at in (self.opened, self.machine_now()))
        return [moment.astimezone().isoformat(timespec="milliseconds") for moment in moments]

    @property
    def is_overruled(self) -> bool:
        """Whether the program has set a clock of its own since the playing began."""
        return not self.is_frozen and abs(time.time() - self.machine_now()) > _LARGEST_WOBBLE

    @property
    def is_frozen(self) -> bool:
        """Whether the program stopped the time before the playing began, and has left it so."""
        return time.time() == self.opened

    def span_of_own(self) -> tuple[float, float]:
        """Gives the first and last time that the program's own clock can have shown so far."""
        now = time.time()
        time.sleep(1e-6)
        return now if now == time.time() else now - (steady() - self._opened), now

    def is_present(self, kind: str, text: str) -> bool:
        if text not in self.present and (reading := read_time(kind, text)):
            spans = ((first - NEAR, last + NEAR) for first, last in self._spans())
            if any(lies_within(reading, kind, *span) for span in spans):
                self.present[text] = None
        return text in self.present

    def present_in(self, times: Iterable[tuple[str, str]]) -> list[str]:
        """Picks from pairs of kind and text the texts that are the present."""
        return [text for kind, text in times if self.is_present(kind, text)]

    def is_from_import(self, reading: Reading, kind: str) -> bool:
        """Whether it is a moment at which the program was loading, before its tape opened."""
        loaded = self.opened - (self._opened - _LOADED)
        last = min(loaded + NEAR, self.opened)
        may_be_older = self.readers.has_others is None
        return may_be_older and lies_within(reading, kind, loaded - _SECONDS_TO_START, last)

    def _spans(self) -> list[tuple[float, float]]:
        if self._at is not None:
            return [(self._at, self._at)]
        now = time.time()
        # A prompt may also have been built when its module was imported.
        loaded, opened = (now - (steady() - moment) for moment in (_LOADED, self._opened))
        on_tape = [] if self.shift is None else [(self.set_to, self.now())]
        return [(loaded, loaded), (opened, now), *on_tape]


def day_of(seconds: float) -> date:
    return date(1970, 1, 1) + timedelta(seconds // DAY)


def lies_within(reading: Reading, kind: str, first: float, last: float) -> bool:
    """Whether it names a moment of the span. Without a zone, it may be UTC or local."""
    for offset in (0,) if reading.has_zone else (0, time.localtime(last).tm_gmtoff):
        since_first = reading.seconds - offset + reading.step - first
        if (
            0
            < (since_first % DAY if kind == "time" else since_first)
            <= last - first + reading.step
        ):
            return True
    return False


def local_zone() -> str:
    """Names this process's time zone, in a form that the variable `TZ` takes."""
    name = os.environ.get("TZ", "").removeprefix(":")
    if "TZ" not in os.environ or name.startswith("/"):
        name = os.path.realpath(name or "/etc/localtime").partition("zoneinfo/")[2]
    return name or fixed_zone(time.localtime().tm_gmtoff)


def fixed_zone(offset: int) -> str:
    """Writes as POSIX does the zone that is always so many seconds ahead of UTC."""
    hours, minutes = divmod(abs(offset) // 60, 60)
    ahead, behind = "+-" if offset > 0 else "-+"
    return f"<{ahead}{hours:02}{minutes:02}>{behind}{hours}:{minutes:02}" if offset else "UTC"


def read_time(kind: str, text: str) -> Reading | None:
    """Reads a text of one of the `TIME_KINDS`, or gives None if it only looks like a time.

    A `day`, such as `03/01/26` or `Friday`, cannot be read alone: see `is_same_day`.
    """
    if kind == "day":
        return None
    with suppress(ValueError, OverflowError):
        if kind == "epoch":
            return Reading(int(text[:10]), 1, True, len(text.partition(".")[0]))
        if kind == "stamp":
            return _read_stamp(text)
        value, wording = _parse(kind, text), re.sub(r"\d+", "0", re.sub("[A-Za-z]+", "a", text))
        if not isinstance(value, datetime):
            return Reading((value - date(1970, 1, 1)).days * DAY, DAY, False, wording)
        has_seconds = kind == "repr" or re.search(r"(?<![+-])\b\d+:\d\d:\d\d|T\d\d:\d\d:|秒", text)
        step, has_zone = 1 if has_seconds else 60, value.tzinfo is not None
        seconds = value.replace(tzinfo=value.tzinfo or UTC).timestamp()
        is_of_twelve_hours = text[-1] in "Mm"
        offset = (value.utcoffset() or timedelta()).total_seconds()
        return Reading(seconds, step, has_zone, (step, has_zone, is_of_twelve_hours), offset)
    return None


def is_same_day(old: str, then: date, new: str, today: date, only_today: bool) -> bool:
    """Whether two texts of the kind `day` are worded alike, and as far from `today` as from `then`.

    The old one is taken to name the nearest day that it can, which tells a day from a month.
    """
    if _DAY_PART.sub("", old).split() != _DAY_PART.sub("", new).split():
        return False
    olds, news = _parts_of_day(old), _parts_of_day(new)
    numbers, words = olds
    has_day = any(number <= 31 for number in numbers)
    reach = 0 if only_today or not has_day else 400 if len(numbers) + len(words) >= 3 else 31
    for distance in sorted(range(-reach, reach + 1), key=abs):
        if orders := _orders_naming(then + timedelta(distance), *olds):
            return bool(orders & _orders_naming(today + timedelta(distance), *news))
    return False


def names_day(kind: str, text: str, day: date) -> bool:
    """Whether a text names that day, or a time of it."""
    if kind == "day":
        return bool(_orders_naming(day, *_parts_of_day(text)))
    reading = read_time(kind, text)
    return bool(reading and day_of(reading.seconds + reading.offset).toordinal() == day.toordinal())


def _parts_of_day(text: str) -> tuple[list[int], list[str]]:
    parts = [text[:4], text[4:6], text[6:]] if text.isdigit() else _DAY_PART.findall(text)
    numbers = [int(part.rstrip("stndrh")) for part in parts if part[0].isdigit()]
    return numbers, [part[:3] for part in parts if not part[0].isdigit()]


def _orders_naming(day: date, numbers: list[int], words: list[str]) -> set[tuple[str, ...]]:
    """Gives each way to read the parts as that day, as what each part stands for."""
    weekday = day.weekday()
    names = {_MONTHS[day.month - 1][:3]: "month", _WEEKDAYS[weekday][:3]: "weekday"}
    names |= {week + _CHINESE_WEEKDAYS[weekday]: "weekday" for week in ("星期", "周")}
    if not names.keys() >= set(words):
        return set()
    values = {"Y": day.year, "y": day.year % 100, "m": day.month, "d": day.day}
    fitting = (order for order in _DAY_ORDERS if [values[part] for part in order] == numbers)
    return {(order, *(names[word] for word in words)) for order in fitting}


def _read_stamp(text: str) -> Reading:
    digits = re.sub(r"\D", "", text)
    digits = digits if digits.startswith("20") else f"20{digits}"
    fields: list[Any] = [int(digits[:4]), *map(int, re.findall("..", digits[4:14]))]
    seconds = datetime(*fields).replace(tzinfo=UTC).timestamp()
    wording = re.sub(r"\d", "0", re.sub(r"(?<=\d\d)\.\d{3,}(?=Z?$)", "", text))
    return Reading(seconds, 1 if len(digits) > 12 else 60, text.endswith("Z"), wording)


def _parse(kind: str, text: str) -> date | datetime:
    if kind == "date":
        return date.fromisoformat(text)
    if kind == "iso":
        return datetime.fromisoformat(text)
    if kind == "rfc":
        return parsedate_to_datetime(text)
    numbers: list[Any] = [int(number) for number in re.findall(r"\d+", text)]
    if kind in ("ctime", "worded"):
        return _from_words(text, numbers)
    if kind == "repr":
        return date(*numbers) if len(numbers) == 3 else datetime(*numbers[:6])
    value, half = datetime(1970, 1, 1, *numbers[:3]), text[-2:].lower()
    if half in ("am", "pm"):
        return value.replace(hour=value.hour % 12) + timedelta(hours=12 * (half == "pm"))
    return value


def _from_words(text: str, numbers: list[Any]) -> date | datetime:
    if month := re.search(rf"\b{_MONTH}\b", text):
        number = 1 + [name[:3] for name in _MONTHS].index(month[0][:3])
        day, *of_day, year = numbers
        value = datetime(year, number, day, *of_day) if of_day else date(year, number, day)
    else:
        value = date(*numbers)
    if re.match(_WEEKDAY, text) and not text.startswith(_WEEKDAYS[value.weekday()][:3]):
        raise ValueError("that date is on another weekday")
    return value
