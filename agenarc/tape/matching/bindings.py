"""Which recorded value stands for which live one."""

import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from itertools import count

from agenarc._base.secrets import REDACTED, Edit, apply_edits
from agenarc.tape.matching.clock import TIME_KINDS, Clock
from agenarc.tape.matching.tokens import ANY, Scanner, Token
from agenarc.tape.matching.view import ORIGIN, Content, Leaf, Slot, View, Zone
from agenarc.tape.rewrite import Editor

_BINDS_UUIDS: tuple[Zone, ...] = ("system", "tool")
_WORD = re.compile(r'[^\s"&]+')


@dataclass
class Comparison:
    """A recorded request against a live one, with the new bindings that bring them closest."""

    recorded: View
    live: View
    forward: ChainMap[str, str]
    backward: ChainMap[str, str]
    times: dict[str, str] = field(default_factory=dict)
    differing: list[Slot] = field(default_factory=list)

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
            a.is_string == b.is_string and _fits(self.live_text(a), b.text) for a, b in pairs
        )


def _fits(recorded: str, live: str) -> bool:
    """Whether one word in the place of each secret makes them equal."""
    first, *rest = recorded.split(REDACTED)
    if not live.startswith(first):
        return False
    done = len(first)
    for number, text in enumerate(rest, 1):
        start = len(live) - len(text) if number == len(rest) else live.find(text, done + 1)
        is_word = start > done and _WORD.fullmatch(live, done, start)
        if not (is_word and live.startswith(text, start)):
            return False
        done = start + len(text)
    return done == len(live)


class Bindings:
    """Pairs recorded ids with live ones, one to one, for the whole playing.

    Times need not pair so: two that differed may fall in the same second on a faster replay.
    """

    def __init__(self, scanner: Scanner, recorded_now: Collection[str], clock: Clock) -> None:
        self.typed: set[str] = set()
        """The UUIDs that first appear on the tape outside system text and tool results."""
        self._seen: set[str] = set()
        self._scanner = scanner
        self._recorded_now = set(recorded_now)
        self._clock = clock
        self._forward: dict[str, str] = {}
        self._backward: dict[str, str] = {}
        self._times: dict[str, str] = {}
        self._renumbered: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._forward or self._times)

    def note_origins(self, recorded: View) -> None:
        for zone, token in recorded.tokens():
            if token.kind == "uuid" and token.text not in self._seen:
                self._seen.add(token.text)
                if zone not in _BINDS_UUIDS:
                    self.typed.add(token.text)

    def compare(self, recorded: View, live: View, any_host: bool = False) -> Comparison:
        forward, backward = ChainMap({}, self._forward), ChainMap({}, self._backward)
        result = Comparison(recorded, live, forward, backward)
        for slot in live.pieces | recorded.pieces:
            old, new = recorded.pieces.get(slot), live.pieces.get(slot)
            if slot == ORIGIN and any_host:
                continue
            if old and new:
                pairs = _pairs(old.content, new.content)
                fitting = [self._bind(a, b, new.zone, result) for a, b in pairs]
                if old.content.shape == new.content.shape and all(fitting):
                    continue
            result.differing.append(slot)
        return result

    def adopt(self, comparison: Comparison) -> None:
        self._forward |= comparison.forward.maps[0]
        self._backward |= comparison.backward.maps[0]
        self._times |= comparison.times

    def to_live(
        self,
        request: bytes = b"",
        value_of: Callable[[str, str | None], str] = lambda placeholder, key: placeholder,
        pending: Comparison | None = None,
    ) -> Editor:
        """Edits a recorded reply. A value that the request holds as it is stays as it is."""
        forward = pending.forward if pending else self._forward
        times = ChainMap(pending.times if pending else {}, self._times)

        def replacement(token: Token, key: str | None) -> str:
            live = times.get(token.text) or forward.get(token.text, token.text)
            if token.kind.startswith("made"):
                return value_of(live, key)
            return token.text if live != token.text and token.text.encode() in request else live

        return self._editor(replacement)

    def to_tape(self, pending: Comparison | None = None) -> Editor:
        """Edits live text that is to stand beside the turns already on the tape."""
        backward = pending.backward if pending else self._backward
        forward = pending.forward if pending else self._forward

        def replacement(token: Token, key: str | None) -> str:
            if token.text in backward:
                return backward[token.text]
            if token.kind.startswith("made") and token.text in forward:
                return self._renumber(token.text)  # on the tape, that number is another value's
            return token.text

        return self._editor(replacement)

    def _renumber(self, placeholder: str) -> str:
        stem = placeholder.rpartition(":")[0]
        taken = {*self._forward, *self._renumbered.values()}
        free = (name for n in count(1000) if (name := f"{stem}:{n}>>") not in taken)
        return self._renumbered.setdefault(placeholder, next(free))

    def _editor(self, replacement: Callable[[Token, str | None], str]) -> Editor:
        def edits(text: str, key: str | None) -> list[Edit]:
            replaced = ((t, replacement(t, key)) for t in self._scanner.scan(text, key))
            return [(t.start, t.end, new) for t, new in replaced if new != t.text]

        return edits

    def _bind(self, old: Token, new: Token, zone: Zone, result: Comparison) -> bool:
        if old.kind == ANY or (old.kind in TIME_KINDS and old.text == new.text):
            return True
        if old.kind in TIME_KINDS:
            if old.text in self._recorded_now and self._clock.is_present(new.kind, new.text):
                result.times[old.text] = new.text
                return True
            return False
        if old.text in result.forward or new.text in result.backward:
            return result.forward.get(old.text) == new.text
        is_typed = old.kind == "uuid" and (zone not in _BINDS_UUIDS or old.text in self.typed)
        if is_typed and old.text != new.text:
            return False
        result.forward[old.text], result.backward[new.text] = new.text, old.text
        return True


def _pairs(old: Content, new: Content) -> Iterator[tuple[Token, Token]]:
    if old.shape == new.shape:
        yield from zip(old.tokens, new.tokens, strict=True)
        return
    # The text has drifted. Pair what is likely the same value, so that later turns still work.
    for kind in dict.fromkeys(token.kind for token in old.tokens):
        olds, news = ({t.text: t for t in side.tokens if t.kind == kind} for side in (old, new))
        same = set() if kind.startswith("made") else olds.keys() & news.keys()
        rests = ([t for text, t in side.items() if text not in same] for side in (olds, news))
        yield from zip(*rests, strict=False)
