"""Which recorded value stands for which live one."""

import re
from collections import ChainMap, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import NamedTuple
from weakref import WeakKeyDictionary

from agenarc._base.text_edits import Edit, apply_edits
from agenarc.tape.blanks import fills_blanks
from agenarc.tape.file.format import Tape
from agenarc.tape.matching.clock import TIME_KINDS, Clock
from agenarc.tape.matching.clock_reads import ReadFinding
from agenarc.tape.matching.constants import Constants, is_a_day
from agenarc.tape.matching.forms import (
    MASK,
    SHORTEST_UNIQUE,
    Form,
    are_fresh_uuids,
    are_random,
    forms_between,
)
from agenarc.tape.matching.pace import Pace
from agenarc.tape.matching.pieces import Content, Leaf, Piece, Pieces, Slot, Stretch, Zone
from agenarc.tape.matching.times import SentAt, TimeJudge, are_near
from agenarc.tape.matching.tokens import ANY, Scanner, Token, with_key
from agenarc.tape.matching.view import NOW, ORIGIN, View
from agenarc.tape.rewrite import Editor

_BINDS_UUIDS: tuple[Zone, ...] = ("system", "tool")
_VERSIONS_OF_A_NAME = "35"
_LONG_WORD = re.compile(r"[\w-]{6,}")


class _Fit(NamedTuple):
    """The recorded history that a live one has equalled, with the times that this bound."""

    recorded: Stretch
    times: tuple[tuple[str, str], ...]


@dataclass
class TurnComparison:
    """A recorded request against a live one, with the new bindings that bring them closest."""

    recorded: View
    live: View
    forward: ChainMap[str, str]
    backward: ChainMap[str, str]
    times: dict[str, str] = field(default_factory=dict)
    differing: list[Slot] = field(default_factory=list)
    when: SentAt = field(default_factory=SentAt)
    varied: dict[str, None] = field(default_factory=dict)
    """The entries for `varies` that say what was let differ."""
    findings: list[ReadFinding] = field(default_factory=list)
    any_host: bool = False
    fits: dict[Stretch, _Fit] = field(default_factory=dict)
    """The beginnings of the live history that it has found equal."""

    @property
    def has_new_times(self) -> bool:
        """Whether the live request holds a time that stands for none of the recorded one's."""
        olds, news = ([text for _, text in view.times()] for view in (self.recorded, self.live))
        return len(news) > len(olds) or not {*olds, *self.times.values()}.issuperset(news)

    def zone_of(self, slot: Slot) -> Zone:
        return (self.live.pieces.get(slot) or self.recorded.pieces[slot]).zone

    def live_text(self, recorded: Leaf) -> str:
        live = ChainMap(self.times, self.forward)
        edits = ((t.start, t.end, live.get(t.text, t.text)) for t in recorded.tokens)
        return apply_edits(recorded.text, edits)

    def differs_only_in_secrets(self, slot: Slot) -> bool:
        old, new = self.recorded.pieces.get(slot), self.live.pieces.get(slot)
        if not (old and new and old.content.leaves.keys() == new.content.leaves.keys()):
            return False
        pairs = zip(old.content.leaves.values(), new.content.leaves.values(), strict=True)
        return all(
            a.is_string == b.is_string and fills_blanks(self.live_text(a), b.text) for a, b in pairs
        )


class Bindings:
    """Pairs recorded ids with live ones, one to one, for the whole playing.

    Times need not pair so: two that differed may fall in the same second on a faster replay.
    Only what `varies` lists binds. If that is None, what looks generated is guessed to be so, and
    a playing that `proves` binds all that differs as a generated value would. A value that is
    `written` down was made by no run and read from no clock, so it refutes a guess.
    """

    def __init__(
        self,
        scanner: Scanner,
        tape: Tape,
        clock: Clock,
        written: Constants,
        pace: Pace | None = None,
        proves: bool = False,
    ) -> None:
        varies = None if proves else tape.varies
        self.varied: dict[str, None] = {}
        """The entries for `varies` that say what has differed so far."""
        self.findings: list[ReadFinding] = []
        """What a proof has seen of when the clock was read for the times that it has bound."""
        self.constants: set[str] = set()
        """The ids on the tape that never bind."""
        self.times = TimeJudge(tape, clock, written, pace, proves)
        self._ids: set[str] = set()
        self._scanner = scanner
        self._written, self._was_written = written, tape.constants
        self._clock = clock
        self._varies = set(varies or ())
        self._guesses = varies is None and not proves
        self._proves = proves
        self._forward: dict[str, str] = {}
        self._backward: dict[str, str] = {}
        self._live_times: dict[str, str] = {}
        self._bound_times: set[tuple[str, str]] = set()
        self._renumbered: dict[str, str] = {}
        self._fits = WeakKeyDictionary[Stretch, _Fit]()

    def __bool__(self) -> bool:
        return bool(self._forward or self._live_times)

    def note_origins(self, recorded: Iterable[Piece]) -> None:
        """Takes note of a turn's ids. By the guess, one that a user first typed is a constant."""
        for piece in recorded:
            for token in piece.content.tokens:
                if token.text in self._ids or not self._is_unique_id(token):
                    continue
                if self._guesses and piece.is_label:
                    continue  # it says nothing of who made the id
                self._ids.add(token.text)
                is_typed = piece.zone not in _BINDS_UUIDS or token.text in self._was_written
                if is_typed if self._guesses else not self._may_vary(token):
                    self.constants.add(token.text)

    def pin(self, recorded: Iterable[Piece]) -> None:
        """Binds to themselves the UUIDs of a turn that was literally equal to its request."""
        for _, _, kind, text in (token for piece in recorded for token in piece.content.tokens):
            if kind == "uuid" and text not in self._forward and text not in self._backward:
                self._forward[text] = self._backward[text] = text

    def recorded_for(self, live: Token) -> str | None:
        """Gives the one recorded id that a live id can stand for, if that is settled."""
        if self._is_unique_id(live) or live.kind.startswith(("made", "volatile")):
            is_on_tape = live.text in self._ids
            return self._backward.get(live.text, live.text if is_on_tape else None)
        return None

    def compare(
        self, recorded: View, live: View, any_host: bool = False, when: SentAt | None = None
    ) -> TurnComparison:
        forward, backward = ChainMap({}, self._forward), ChainMap({}, self._backward)
        result = TurnComparison(
            recorded, live, forward, backward, when=when or SentAt(), any_host=any_host
        )
        if recorded.history.shape == live.history.shape:
            self._compare_pieces(recorded.opening, live.opening, result)
            self._compare_histories(recorded.history, live.history, result)
            self._compare_pieces(recorded.settings, live.settings, result)
        else:
            self._compare_pieces(recorded.pieces, live.pieces, result)
        order = {slot: at for at, slot in enumerate(live.pieces)} if result.differing else {}
        result.differing.sort(key=lambda slot: order.get(slot, len(order)))
        result.findings = self.times.reads.take_findings()
        return result

    def _compare_histories(self, recorded: Stretch, live: Stretch, result: TurnComparison) -> None:
        """Compares two of one shape, from where an earlier turn has shown them to be equal."""
        rest = []
        while recorded.before and live.before:
            if (fit := self._fits.get(live)) and fit.recorded is recorded:
                break
            rest.append((recorded, live))
            recorded, live = recorded.before, live.before
        times = self._fits[live].times if live.before else ()
        of_opening, differing = result.times, len(result.differing)
        for old, new in reversed(rest):
            result.times = {}
            self._compare_pieces(old.pieces, new.pieces, result)
            times += tuple(result.times.items())
            if len(result.differing) == differing:
                result.fits[new] = _Fit(old, times)
        result.times = of_opening | dict(times)  # another history may have bound them anew

    def _compare_pieces(self, recorded: Pieces, live: Pieces, result: TurnComparison) -> None:
        labels = []
        for slot, piece in (recorded | live).items():
            old, new = recorded.get(slot), live.get(slot)
            if slot == ORIGIN and result.any_host:
                continue
            if piece.is_label:
                labels.append((slot, old, new))
                continue
            if old and new:
                if old.content is new.content and not new.content.tokens:
                    continue
                bind = partial(self._bind, zone=new.zone, result=result)
                if old.content.shape != new.content.shape:
                    _bind_what_is_alike(old.content, new.content, bind)
                elif all(list(map(bind, old.content.tokens, new.content.tokens))):
                    continue
            result.differing.append(slot)
        result.differing += [
            s for s, old, new in labels if not self._label_fits(s[0], old, new, result)
        ]

    def forms_between(self, recorded: View, live: View, when: SentAt) -> set[Form] | None:
        """Gives the forms in which the two differ, or None if not all of it looks generated."""
        slots = [{s for s, p in view.pieces.items() if not p.is_label} for view in (recorded, live)]
        if slots[0] - {ORIGIN} != slots[1] - {ORIGIN}:
            return None
        forms = set[Form]()
        for slot in slots[0] & slots[1]:
            old, new = recorded.pieces[slot].content, live.pieces[slot].content
            if old.shape == new.shape and not any(t.may_be_an_id for t in old.tokens):
                continue
            if old.leaves.keys() != new.leaves.keys():
                return None
            for path, leaf in old.leaves.items():
                found = self._forms_in(leaf, new.leaves[path], when)
                if found is None and slot != ORIGIN:
                    return None
                forms |= found or set()
        return forms

    def adopt(self, comparison: TurnComparison) -> None:
        self._forward |= comparison.forward.maps[0]
        self._backward |= comparison.backward.maps[0]
        self._live_times |= comparison.times
        self._bound_times.update(comparison.times.items())
        self.varied |= comparison.varied
        self.findings += comparison.findings
        self._fits.update(comparison.fits)

    def steadied_times(self) -> Callable[[str, str], str]:
        """Gives a function from a live time's kind and text to what is the same on every run."""
        recorded = {live: old for old, live in self._live_times.items()}

        def steadied(kind: str, text: str) -> str:
            old = recorded.get(text, text)
            return NOW if old in self._varies or self._clock.is_present(kind, text) else old

        return steadied

    def to_live(
        self,
        request: bytes = b"",
        value_of: Callable[[str, str | None], str] = lambda placeholder, key: placeholder,
        pending: TurnComparison | None = None,
    ) -> Editor:
        """Edits a recorded reply. A value that the request holds as it is stays as it is."""
        forward = pending.forward if pending else self._forward
        times = ChainMap(pending.times if pending else {}, self._live_times)

        def replacement(token: Token, key: str | None) -> str:
            live = times.get(token.text) or forward.get(token.text, token.text)
            if token.kind.startswith("made"):
                return value_of(live, key)
            # Yesterday's "tomorrow" is in the request as today's "today", which is another value.
            is_held = live != token.text and token.text.encode() in request
            return token.text if is_held and token.text not in times.values() else live

        return self._editor(replacement, ChainMap(times, forward))

    def to_tape(self, pending: TurnComparison | None = None, times: bool = False) -> Editor:
        """Edits live text that is to stand beside the turns already on the tape.

        With `times`, the times that `pending` has bound go back to the tape's clock.
        """
        recorded = {new: old for old, new in pending.times.items()} if pending and times else {}
        backward = pending.backward if pending else self._backward
        forward = pending.forward if pending else self._forward

        def replacement(token: Token, key: str | None) -> str:
            if token.text in backward:
                return backward[token.text]
            if token.kind.startswith("made") and token.text in forward:
                return self._renumber(token.text)  # on the tape, that number is another value's
            return recorded.get(token.text, token.text)

        return self._editor(replacement, backward)

    def _renumber(self, placeholder: str) -> str:
        stem = placeholder.rpartition(":")[0]
        taken = {*self._forward, *self._renumbered.values()}
        free = (name for n in count(1000) if (name := f"{stem}:{n}>>") not in taken)
        return self._renumbered.setdefault(placeholder, next(free))

    def _editor(
        self, replacement: Callable[[Token, str | None], str], bound: Collection[str]
    ) -> Editor:
        def edits(text: str, key: str | None) -> list[Edit]:
            tokens = self._scanner.scan_for(bound, text, key)
            replaced = ((token, replacement(token, key)) for token in tokens)
            return [(t.start, t.end, new) for t, new in replaced if new != t.text]

        return edits

    def _bind(self, old: Token, new: Token, zone: Zone, result: TurnComparison) -> bool:
        is_equal = old.text == new.text
        if old.kind == ANY:
            return True
        if old.kind in TIME_KINDS:
            return is_equal or self._bind_time(old, new, result)
        if form := self._scanner.forms.get(old.kind):
            if self._proves and is_equal:
                return True
            if not (self._may_vary(old) or form.is_measured):
                return is_equal
            if not (is_equal or self._is_in_range(form, old.text, new.text, result)):
                return False
            if form.kind == "time":
                result.times[old.text] = new.text
            if not form.is_id:
                result.varied[form.entry(old.text)] = None
                return True
        if old.text in result.forward or new.text in result.backward:
            fits = result.forward.get(old.text) == new.text
        elif fits := is_equal or self._may_pair(old, new, zone):
            result.forward[old.text], result.backward[new.text] = new.text, old.text
        if fits and not is_equal and (form or old.kind == "uuid"):
            result.varied[self._entry(old)] = None
        return fits

    def _is_in_range(self, form: Form, old: str, new: str, result: TurnComparison) -> bool:
        if form.kind in ("time", "countdown"):
            return self.times.has_moved_in_form(form, old, new, result.when)
        return not form.is_id or form.could_give(old, new)

    def _may_pair(self, old: Token, new: Token, zone: Zone) -> bool:
        """Whether a live id that is new to this playing can be the recorded one, made afresh."""
        if old.kind.startswith(("made", "volatile")):
            return True
        if new.text in self._ids or (old.text in self.constants and old.kind == "uuid"):
            return False
        if old.kind != "uuid":
            return not self._proves or old.text.isdigit() or are_random(old.text, new.text)
        if not are_fresh_uuids(old.text, new.text):
            return False
        return not self._guesses or (zone in _BINDS_UUIDS and self._may_be_made(old, new))

    def _may_be_made(self, old: Token, new: Token) -> bool:
        """Whether nothing shows that either UUID is a constant, or is derived from a name."""
        if old.text[14] in _VERSIONS_OF_A_NAME or old.text in self._was_written:
            return False
        return not self._written.holds_uuid(new.text)

    def _bind_time(self, old: Token, new: Token, result: TurnComparison) -> bool:
        is_bound = (old.text, new.text) in self._bound_times
        is_bound &= not (result.when.told and is_a_day(old))  # in a later run it meant another day
        if not (is_bound or self.times.are_same(old, new, result.when)):
            return False
        result.times[old.text], result.varied[old.text] = new.text, None
        return True

    def _label_fits(
        self, name: object, old: Piece | None, new: Piece | None, result: TurnComparison
    ) -> bool:
        """Compares a field like `metadata` entry by entry, since one that varies need not bind."""
        olds, news = (piece.content.leaves if piece else {} for piece in (old, new))
        for path in olds.keys() | news.keys():
            a, b, entry = olds.get(path), news.get(path), f"{name}{path}"
            if entry in self._varies or (a and b and self._leaf_fits(a, b, result)):
                continue
            if not self._proves:
                return False
            result.varied[entry] = None
        return True

    def _leaf_fits(self, old: Leaf, new: Leaf, result: TurnComparison) -> bool:
        if old.is_string != new.is_string:
            return False
        pairs = zip(old.tokens, new.tokens, strict=False)
        if old.masked == new.masked and all(self._bind(a, b, "system", result) for a, b in pairs):
            return True
        if not self._guesses or self._forms_in(old, new, result.when) is None:
            return False
        changed = set(_LONG_WORD.findall(new.text)).difference(_LONG_WORD.findall(old.text))
        if any(map(self._written.holds, changed)):
            return False
        uuids = ([t for t in leaf.tokens if t.kind == "uuid"] for leaf in (old, new))
        return all(self._bind(a, b, "system", result) for a, b in zip(*uuids, strict=False))

    def _forms_in(self, old: Leaf, new: Leaf, when: SentAt) -> set[Form] | None:
        doubtful = ([t for t in leaf.tokens if t.may_be_an_id] for leaf in (old, new))
        times = {t for pair in zip(*doubtful, strict=False) if are_near(*pair) for t in pair}

        def worded(leaf: Leaf) -> str:
            known = (t for t in leaf.tokens if t in times or not t.may_be_an_id)
            judged = (t for t in known if t.kind not in self._scanner.forms)
            return with_key(
                apply_edits(leaf.text, ((t.start, t.end, MASK) for t in judged)), leaf.key
            )

        if old.text == new.text:
            return set()
        is_time = partial(self.times.was_a_time, when)
        return forms_between(worded(old), worded(new), self._forward, is_time)

    def _is_unique_id(self, token: Token) -> bool:
        form = self._scanner.forms.get(token.kind)
        is_id = form.is_id if form else token.kind == "uuid"
        return is_id and len(token.text) >= SHORTEST_UNIQUE

    def _may_vary(self, recorded: Token) -> bool:
        return self._proves or self._entry(recorded) in self._varies

    def _entry(self, recorded: Token) -> str:
        form = self._scanner.forms.get(recorded.kind)
        return form.entry(recorded.text) if form else recorded.text


def _bind_what_is_alike(old: Content, new: Content, bind: Callable[[Token, Token], bool]) -> None:
    """Pairs in a text that has drifted what is likely the same value, so that later turns work."""
    for kind in dict.fromkeys(token.kind for token in old.tokens):
        olds, news = ({t.text: t for t in side.tokens if t.kind == kind} for side in (old, new))
        # Yesterday's "tomorrow" is the text of today's "today", so times go by their order.
        goes_by_order = kind.startswith("made") or kind in TIME_KINDS
        same = set() if goes_by_order else olds.keys() & news.keys()
        before, after = (
            deque(t for t in side.values() if t.text not in same) for side in (olds, news)
        )
        if kind in TIME_KINDS:
            _drop_fitting_ends(before, after, lambda a, b: a.text == b.text)
            _drop_fitting_ends(before, after, bind)
        for pair in zip(before, after, strict=False):
            bind(*pair)


def _drop_fitting_ends(
    olds: deque[Token], news: deque[Token], fit: Callable[[Token, Token], bool]
) -> None:
    for end in (0, -1):
        while olds and news and fit(olds[end], news[end]):
            del olds[end], news[end]
