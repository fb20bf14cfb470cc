"""The forms of generated values: how two runs show one, and how a tape's `varies` writes it."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from itertools import takewhile
from typing import NamedTuple

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
NUMBER = r"\d+(?:\.\d+)?(?:e-\d+)?"
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
MASK = "\0"
"""Stands in a text for a value that other rules compare."""

_ALPHABETS = {"hex": "[0-9a-fA-F]", "id": "[0-9A-Za-z_-]", "digits": "[0-9]", "time": "[0-9]"}
_BASE_36 = "[0-9a-z]{9,13}"  # as JavaScript writes a random number, at no fixed length
_ENTRY = re.compile(
    r"([^{]*|.*?)\{(hex|id|base36|digits|number|countdown|time) ([\w.-]+)\}(.*)", re.DOTALL
)
_PIECE = re.compile(
    r"\\[nrt]|\d+\.\d+(?:e-\d+)?(?![\d_]|[a-z]{3})|\d+e-\d+\b|\d+(?=[mun]?s\b)|[\w-]+|.",
    re.ASCII | re.DOTALL,
)
_UNIT = re.compile(r" ?(?:[mµμun]?s|m?secs?|(?:milli|micro|nano)?seconds?|min(?:ute)?s?)\b")
_MEASURED = re.compile(r"took|taken|elapsed|duration|latency|(?:run|up|wall|cpu)[_ ]?time", re.I)
_NAMES_A_DURATION = re.compile(r"(?:time|(?<![a-z])(?:ms|s|secs?|seconds))\W*$|Ms\W*$")
_COUNTS_DOWN = re.compile(
    r"(?<![a-z])(?:expir|remain|left|until|ttl|valid|due|deadline|clos|ends?\b|ago\b|age\b)", re.I
)
_NAMES_AN_ID = re.compile(
    r"(?:(?i:(?<![a-z])(?:id|pid|port|process|thread|code|order|ticket|number|no|nr|num|ref"
    r"|reference|nonce|seed|job|run|session|request|confirmation|booking|reservation|tracking"
    r"|receipt|serial|otp|pin|txn|transaction|case|claim|rma|pnr|incident|shipment|identifier))"
    r"|Id|ID|Number|Code|Ref|No)(?: is)?\W{1,4}$|#$|localhost:$|127\.0\.0\.1:$"
)
_NAMES_A_TIME = re.compile(r"(?<![a-z])(?:at|by|time|start\w*)[\W_]*$", re.I)
_WITH_A_TIME = re.compile(
    r"((?:[\w-]*[_-])?[A-Za-z]*)((?:[01]\d|2[0-3])[0-5]\d[0-5]\d(?:\d{3}|\d{6})?)(Z?|[_-]\D*)"
)
_TIMED = re.compile(r"seconds|minutes|expires_?in|ttl", re.I)
_NAMES_A_PROCESS = re.compile(r"pid|process|thread", re.I)
_EPOCH = re.compile(r"[12]\d{9}(?:\d{9}|\d{6}|\d{3})?(?:\.\d+)?")
_LEADS = [
    re.compile(r"127\.0\.0\.1:$"),
    re.compile(r"(?<![\w-])(?:[A-Za-z_]+[^\w\0]{1,4}){1,2}$"),
    re.compile(r"(?<![\w-])[A-Za-z_]+[^\w\0]{1,4}$"),
    re.compile(r"[^\w\0]{0,4}$"),
]
_NOT_IN_A_WORD = re.compile(
    r"[^aeiouy]{5}|^[^aeiouy]{3}$|.{15}|q[^u]|[jvz][^aeiouyz]|[jqxz].*[jqx]"
)
_LONGEST_LEAD = 60
_SHORTEST_WITH_PREFIX, _SHORTEST_ALONE = 4, 6
SHORTEST_UNIQUE = 8
"""Values as long as this are never equal by chance."""


class Form(NamedTuple):
    """A kind of generated value, and the text on either side by which it is known."""

    before: str
    kind: str
    """`hex`, `id`, `base36` or `digits` for an id, `number` for a measured duration,
    `countdown` for the time to or since a fixed moment, and `time` for one like `140509`."""
    length: int
    """0 if it may have any."""
    after: str

    @classmethod
    def of(cls, before: str, kind: str, value: str, after: str) -> "Form":
        is_free = kind in ("number", "countdown", "base36") or (kind == "digits" and before)
        return cls(before, kind, 0 if is_free else len(value), after)

    @property
    def name(self) -> str:
        """The kind of its tokens."""
        return self.entry(str(self.length))

    @property
    def is_id(self) -> bool:
        return self.kind not in ("number", "countdown", "time")

    @property
    def is_written_back(self) -> bool:
        """Whether a reply carries this run's value."""
        return self.is_id or self.kind == "time"

    @property
    def unit(self) -> float:
        """The seconds in one of a countdown's units."""
        wording = self.after or self.before
        if re.search(r"(?i:milli|(?<![a-z])ms)|Ms", wording):
            return 0.001
        return 60 if re.search(r"(?i:(?<![a-z])min)|Min", wording) else 1

    def could_give(self, old: str, new: str) -> bool:
        """Whether what made one number could have made the other. Nothing generates a 0."""
        is_stub = len(new) == 1 and len(old) > 3 and not _NAMES_A_PROCESS.search(self.before)
        return not (self.kind == "digits" and is_stub) and bool(new.strip("0"))

    @property
    def is_measured(self) -> bool:
        """Whether its wording says that every value is a measurement, even one seen twice."""
        return self.kind == "number" and _MEASURED.search(self.before) is not None

    def entry(self, value: str) -> str:
        return f"{self.before}{{{self.kind} {value}}}{self.after}"

    def pattern(self) -> re.Pattern[str]:
        start = f"(?<={re.escape(self.before)})" if self.before else WORD_START
        if self.kind == "id" and not self.before:
            start = r"(?:(?<![\w-])(?<!\\)|(?<=\\[nrt]))"
        end = f"(?={re.escape(self.after)}\\b)" if self.after[-1:].isalpha() else ""
        end = end or (f"(?={re.escape(self.after)})" if self.after else r"(?![A-Za-z0-9])")
        return _compiled(start + self._value + end)

    def pattern_anywhere(self) -> re.Pattern[str]:
        """Finds each place where a value could begin, since a reply words it as it likes."""
        return _compiled(f"(?:{WORD_START}|(?<=tmp))(?=({self._value})(?![A-Za-z0-9]))")

    @property
    def _value(self) -> str:
        if not self.is_written_back or self.kind == "base36":
            return _BASE_36 if self.is_id else NUMBER
        return _ALPHABETS[self.kind] + (f"{{{self.length}}}" if self.length else "+")


_compiled = cache(re.compile)


def form_in(entry: str) -> Form | None:
    """Reads an entry like `req_{hex 8f3a91bc}`. A UUID, a time and a field have no form."""
    found = _ENTRY.fullmatch(entry)
    return Form.of(*found.groups()) if found else None


def are_fresh_uuids(old: str, new: str) -> bool:
    """Whether one generator could have made both. Nobody generated 1111...1111, or nil."""
    is_one_kind = old[14] == new[14] and old.isupper() == new.isupper()
    return is_one_kind and all(len(set(text)) > SHORTEST_UNIQUE for text in (old, new))


def are_random(old: str, new: str) -> bool:
    """Whether two words differ as random ones do, and not as two names."""
    if _is_hex(old + new):
        return True
    return not (_reads_as_words(old) and _reads_as_words(new))


def with_colons(digits: str) -> str:
    """Spells a time like `140509` as a clock shows it, without any fraction."""
    return f"{digits[:2]}:{digits[2:4]}:{digits[4:6]}"


def forms_between(
    old: str, new: str, bound: Mapping[str, str], is_time: Callable[[str, bool], bool]
) -> set[Form] | None:
    """Gives the forms in which two texts differ, or None if a difference is not a generated one.

    `is_time` says whether the old text's digits came from a clock, given whether its words say so.
    """
    olds, news = _PIECE.findall(old), _PIECE.findall(new)
    if len(olds) != len(news):
        return None
    forms, at_old, at_new = set(), 0, 0
    for a, b in zip(olds, news, strict=True):
        if a != b and not _are_epochs(a, b):
            leads = (
                text[max(0, at - _LONGEST_LEAD) : at] for text, at in ((old, at_old), (new, at_new))
            )
            rest = old[at_old + len(a) : at_old + len(a) + _LONGEST_LEAD]
            lead = _common_lead(*leads)
            form = _form_of_times(a, b, lead, is_time)
            if not (form := form or _form_of(a, b, lead, rest, bound.get(a) == b)):
                return None
            forms.add(form)
        at_old, at_new = at_old + len(a), at_new + len(b)
    return forms


def _form_of_times(
    old: str, new: str, lead: str, is_time: Callable[[str, bool], bool]
) -> Form | None:
    a, b = _WITH_A_TIME.fullmatch(old), _WITH_A_TIME.fullmatch(new)
    if not (a and b and (a[1], len(a[2]), a[3]) == (b[1], len(b[2]), b[3])):
        return None
    before = re.sub(r"^.*\d", "", a[1]) or lead
    is_worded = bool(_COUNTS_DOWN.search(lead + a[1]) or _NAMES_A_TIME.search(lead + a[1]))
    return (
        Form.of(before, "time", a[2], a[3][:1] * (a[3] == "Z"))
        if is_time(a[2], is_worded)
        else None
    )


def _form_of(old: str, new: str, lead: str, rest: str, is_bound: bool) -> Form | None:
    if re.fullmatch(NUMBER, old) and re.fullmatch(NUMBER, new):
        return _form_of_numbers(old, new, lead, rest, is_bound)
    # What follows the last separator, or a second one, may be the same by chance.
    head = re.sub(r"(?<=[_-])[_-]*[A-Za-z0-9]*$|^[A-Za-z0-9]*$", "", _common_start(old, new))
    if len(old) == len(head) + 11 and old.startswith(f"{head}tmp") and new.startswith(f"{head}tmp"):
        head += "tmp"
    elif len(old) == len(new) == 11 and old[:3] == new[:3] == "tmp":
        head = "tmp"
    old, new = old[len(head) :], new[len(head) :]
    tail = re.sub(r"^[A-Za-z0-9]+(?:_$)?|^_$", "", _common_start(old[::-1], new[::-1])[::-1])
    if head.endswith("tmp") and len(old) == len(new) == 8:
        return Form.of("tmp", "id", old, "")
    old, new = old.removesuffix(tail), new.removesuffix(tail)
    before = re.sub(r"^.*?((?<![A-Za-z0-9])[A-Za-z]+[_-]+|[_-]+)$", r"\1", head)
    if (old + new).isdigit() and old and new and (before[:1].isalpha() or len(old) >= 6):
        return Form.of(before, "digits", old, tail[:1])
    shortest = _SHORTEST_WITH_PREFIX if before else _SHORTEST_ALONE
    is_base_36 = all(re.fullmatch(_BASE_36, text) for text in (old, new))
    if is_base_36 and not _is_hex(old + new) and are_random(old, new):
        return Form.of(before, "base36", old, tail[:1])
    if len(old) != len(new) or len(old) < shortest or not are_random(old, new):
        return None
    return Form.of(before, "hex" if _is_hex(old + new) else "id", old, tail[:1])


def _form_of_numbers(old: str, new: str, lead: str, rest: str, is_bound: bool) -> Form | None:
    unit = _UNIT.match(rest)
    if not is_bound and _is_countdown(old, new, lead, rest):
        return Form.of(lead, "countdown", old, unit[0] if unit else "")
    if not is_bound and (unit or _MEASURED.search(lead) or _NAMES_A_DURATION.search(lead)):
        return Form.of(lead, "number", old, unit[0] if unit else "")
    if not (old + new).isdigit():
        return None
    if is_bound or _NAMES_AN_ID.search(lead):
        return Form.of(lead, "digits", old, "")
    return Form.of("", "digits", old, "") if len(old) == len(new) >= SHORTEST_UNIQUE else None


def _is_countdown(old: str, new: str, lead: str, rest: str) -> bool:
    """Whether a number tells how far off a moment is, by its wording or by how little it moved."""
    unit = _UNIT.match(rest)
    if _MEASURED.search(lead) or not (
        unit or _NAMES_A_DURATION.search(lead) or _TIMED.search(lead)
    ):
        return False
    words = lead + (" ".join(rest[unit.end() :].split()[:1]) if unit else "")
    seconds = Form.of(lead, "countdown", old, unit[0] if unit else "").unit
    is_steady = float(old) * seconds >= 60 and abs(float(old) - float(new)) <= max(1, 5 / seconds)
    return is_steady or _COUNTS_DOWN.search(words) is not None


def _common_start(old: str, new: str) -> str:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
    return "".join(letter for letter, _ in pairs)


def _common_lead(old: str, new: str) -> str:
    for pattern in _LEADS:
        a, b = pattern.search(old), pattern.search(new)
        if a and b and a[0] == b[0]:
            return a[0]
    return ""


def _are_epochs(old: str, new: str) -> bool:
    """Whether both are times of about now, which have rules of their own."""
    are_alike = _EPOCH.fullmatch(old) and _EPOCH.fullmatch(new)
    return bool(are_alike) and abs(int(old[:10]) - int(new[:10])) < 86400


def _is_hex(text: str) -> bool:
    return re.fullmatch("[0-9a-f]+|[0-9A-F]+", text) is not None


def _reads_as_words(text: str) -> bool:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", text)]
    return len(words) <= 1 + len(text) // 4 and not (
        re.search(r"\d", text) or any(map(_NOT_IN_A_WORD.search, words))
    )
