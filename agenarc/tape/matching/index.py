"""The recorded turns of one playing, indexed by hash."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from weakref import WeakKeyDictionary, WeakSet

from agenarc._base.documents import collection_paused
from agenarc._base.secrets import REDACTED
from agenarc.tape.failures import is_answer
from agenarc.tape.file.exchange import SESSION_HEADER, Exchange, Sent
from agenarc.tape.file.format import Tape
from agenarc.tape.file.shared import Digests
from agenarc.tape.matching.bindings import Bindings, TurnComparison
from agenarc.tape.matching.clock import TIME_KINDS, Clock
from agenarc.tape.matching.clock_reads import entries_for
from agenarc.tape.matching.constants import Constants, is_a_day
from agenarc.tape.matching.forms import form_in
from agenarc.tape.matching.pace import Pace
from agenarc.tape.matching.pieces import NO_HISTORY, Piece, Pieces, Slot, Stretch
from agenarc.tape.matching.times import MOVED_CLOCK, UNPROVEN, SentAt, times_in
from agenarc.tape.matching.view import DRIFTABLE, View, Viewer, origin_of

_MOST_DRIFT_CANDIDATES = 200
_MOST_STRETCHES_KEPT = 50_000


@dataclass(frozen=True)
class Match:
    index: int
    comparison: TurnComparison | None = None
    """None for literal equality."""


class _Buckets:
    """Turn indexes by hash, in recorded order, from which used turns drop out."""

    def __init__(self, keys: Iterable[tuple[int, object]], used: dict[int, None]) -> None:
        self._all: dict[object, list[int]] = {}
        self._skipped: dict[object, int] = {}
        self._used = used
        for index, key in keys:
            self._all.setdefault(key, []).append(index)

    def unused(self, key: object) -> Iterable[int]:
        bucket = self._all.get(key, ())
        if len(bucket) == 1:
            return () if bucket[0] in self._used else bucket
        start = self._skipped.get(key, 0)
        while start < len(bucket) and bucket[start] in self._used:
            start = self._skipped[key] = start + 1
        return (bucket[at] for at in range(start, len(bucket)) if bucket[at] not in self._used)

    def in_company(self) -> Iterator[tuple[object, int]]:
        """Gives each turn that shares its key with another, after that key."""
        return ((key, i) for key, bucket in self._all.items() if len(bucket) > 1 for i in bucket)

    def size(self, key: object) -> int:
        return len(self._all.get(key, ()))

    def used(self, key: object) -> Iterable[int]:
        return (index for index in reversed(self._all.get(key, ())) if index in self._used)


class _Views(Mapping[int, View]):
    """The turns' views. Where histories share little they grow as a square, so not all stay."""

    def __init__(self, exchanges: Mapping[int, Exchange], viewer: Viewer) -> None:
        self._exchanges, self._viewer = exchanges, viewer
        self._kept: dict[int, View] = {}
        self._stretches: set[Stretch] = set()

    def __getitem__(self, index: int) -> View:
        if (view := self._kept.get(index)) is None:
            view = self._viewer.view(self._exchanges[index].sent)
            if len(self._stretches) < _MOST_STRETCHES_KEPT:
                self._stretches.update(view.history.since(self._stretches))
                self._kept[index] = view
        return view

    def __iter__(self) -> Iterator[int]:
        return iter(self._exchanges)

    def __len__(self) -> int:
        return len(self._exchanges)

    def pieces(self) -> Iterator[Piece]:
        """Gives each turn's pieces, without the history that an earlier turn has."""
        seen = WeakSet[Stretch]()
        return (piece for view in self.values() for piece in view.pieces_not_in(seen))


class Index:
    """Looks up recorded turns: by one hash if it can, and else by views that it then builds."""

    @collection_paused()
    def __init__(self, tape: Tape, clock: Clock, written: Constants, proves: bool = False) -> None:
        self.exchanges = tape.exchanges
        sessions = (turn.sent.headers.get(SESSION_HEADER) for turn in self.exchanges.values())
        self.sessions = set(filter(None, sessions))
        ignored = tape.ignore if self.sessions else [*tape.ignore, SESSION_HEADER]
        varies = None if proves else tape.varies
        self.viewer = Viewer(ignored, tape.volatile, filter(None, map(form_in, varies or ())))
        self.pace = Pace(tape.recorded_at, tape.zone, clock, proves) if tape.recorded_at else None
        self.bindings = Bindings(self.viewer.scanner, tape, clock, written, self.pace, proves)
        self._unpinned: list[int] = []
        self._pinned = WeakSet[Stretch]()
        self._constants_in = WeakKeyDictionary({NO_HISTORY: 0})
        self.used: dict[int, None] = {}
        gists = ((index, self.viewer.gist(turn.sent)) for index, turn in self.exchanges.items())
        self._by_gist = _Buckets(gists, self.used)
        self._digests = Digests()

    @cached_property
    def _by_literal(self) -> _Buckets:
        key, turns = self.viewer.literal_key, self.exchanges.items()
        return _Buckets(((i, key(turn.sent, self._digests)) for i, turn in turns), self.used)

    @cached_property
    def views(self) -> _Views:
        views = _Views(self.exchanges, self.viewer)
        self.bindings.note_origins(views.pieces())
        return views

    @cached_property
    def _by_shape(self) -> _Buckets:
        return _Buckets(((i, self._shape(view)) for i, view in self.views.items()), self.used)

    @cached_property
    def _by_value(self) -> _Buckets:
        """Tells apart by each of their ids and times the turns that have one shape."""
        keys = (
            (index, (shape, text))
            for shape, index in self._by_shape.in_company()
            for text in {token.text for _, token in self.views[index].tokens()}
        )
        return _Buckets(keys, self.used)

    @cached_property
    def _by_conversation(self) -> _Buckets:
        return _Buckets(((i, view.conversation) for i, view in self.views.items()), self.used)

    def run_ahead(self) -> None:
        """Sets a proof's clock so far ahead that the times which follow it differ."""
        if self.pace:
            step_by = partial(self.bindings.times.step_to_show, self.views.pieces())
            self.pace.run_ahead(step_by, self.exchanges.values())

    def clock_entries(self) -> list[str]:
        """Gives what a proof adds to `varies` on how its times follow the clock."""
        reads = entries_for(self.bindings.findings)
        if not (self.pace and self.pace.lead):
            return [*reads]
        level, doubtful, seen = self.pace.caught_up_at, list[str](), set[str]()
        stretches = set[Stretch]()
        for index in self.used if level else ():
            pieces = self.views[index].pieces_not_in(stretches)
            times = {time.text for time in times_in(pieces) if not is_a_day(time)}
            if self.exchanges[index].started in level:
                doubtful += times - seen - self.bindings.varied.keys()
            seen |= times
        return [MOVED_CLOCK, *reads, *(UNPROVEN + text for text in doubtful)]

    def take(self, match: Match) -> None:
        self.used[match.index] = None
        if match.comparison:
            self.bindings.adopt(match.comparison)
        else:
            self._unpinned.append(match.index)

    def literal(self, sent: Sent, any_host: bool) -> Match | None:
        origin = None if any_host else origin_of(sent)
        for index in self._equal_to(sent):
            if origin is None or origin == origin_of(self.exchanges[index].sent):
                return Match(index)
        return None

    def _equal_to(self, sent: Sent) -> Iterator[int]:
        """Gives the unused turns that equal a request. Most often no hash of it is needed."""
        first = next(iter(self._by_gist.unused(self.viewer.gist(sent))), None)
        if first is not None:
            if self.viewer.is_same_text(self.exchanges[first].sent, sent):
                yield first
            yield from self._by_literal.unused(self.viewer.literal_key(sent, self._digests))

    def holds(self, text: str) -> bool:
        """Whether any recorded request has the text in it."""
        contents = {id(piece.content): piece.content for piece in self.views.pieces()}.values()
        return any(text in leaf.text for content in contents for leaf in content.leaves.values())

    def repeat_of(self, index: int) -> Exchange | None:
        """Finds the next unused turn that has the same request as this one."""
        key = self.viewer.literal_key(self.exchanges[index].sent, self._digests)
        return next((self.exchanges[i] for i in self._by_literal.unused(key) if i > index), None)

    def bound(self, live: View, any_host: bool) -> Match | None:
        """Finds the first turn that equals the request once its values are bound."""
        for index in self._candidates(live):
            comparison = self._compare(index, live, any_host)
            if not comparison.differing:
                return Match(index, comparison)
        return self._despite_secrets(live, any_host)

    def learn_forms(self, live: View) -> bool:
        """Looks for a turn from which the request differs only in values of forms that are new."""
        known = set(self.viewer.scanner.forms.values())
        unused = ((index, self.views[index]) for index in self.views if index not in self.used)
        for index, view in unused:
            found = self.bindings.forms_between(view, live, SentAt.of(self.exchanges[index]))
            if new := (found or known) - known:
                self.viewer.add_forms(new)
                for name, member in vars(Index).items():
                    if isinstance(member, cached_property):
                        vars(self).pop(name, None)
                return True
        return False

    def _shape(self, view: View) -> object:
        if not self.bindings.constants:
            return view.shape
        known = self._constants_in
        for stretch in view.history.since(known):
            known[stretch] = hash((known[stretch.before or NO_HISTORY], self._held(stretch.pieces)))
        return view.shape, known[view.history], hash(self._held(view.frame))

    def _held(self, pieces: Pieces) -> frozenset[tuple[Slot, str]]:
        """Gives the constants in these pieces, each after its slot."""
        tokens = ((slot, t.text) for slot, piece in pieces.items() for t in piece.content.tokens)
        return frozenset(pair for pair in tokens if pair[1] in self.bindings.constants)

    def _candidates(self, live: View) -> Iterator[int]:
        """Gives the unused turns that may equal the request, without reading all of one shape."""
        by_shape = self._by_shape
        if by_shape.size(shape := self._shape(live)) > 1:
            self._pin()
            tokens = [t for p in live.pieces.values() if not p.is_label for t in p.content.tokens]
            if ids := [(shape, i) for i in map(self.bindings.recorded_for, tokens) if i]:
                yield from self._by_value.unused(min(ids, key=self._by_value.size))
                return
            times = ((shape, token.text) for token in tokens if token.kind in TIME_KINDS)
            if on_tape := list(filter(self._by_value.size, times)):
                yield from self._by_value.unused(min(on_tape, key=self._by_value.size))
        yield from by_shape.unused(shape)

    def _pin(self) -> None:
        while self._unpinned:
            self.bindings.pin(self.views[self._unpinned.pop()].pieces_not_in(self._pinned))

    def _compare(self, index: int, live: View, any_host: bool = False) -> TurnComparison:
        self._pin()
        when = SentAt.of(self.exchanges[index])
        return self.bindings.compare(self.views[index], live, any_host, when)

    @cached_property
    def _with_secrets(self) -> _Buckets:
        views = self.views.items() if self.holds(REDACTED) else ()
        return _Buckets(((i, len(view.pieces)) for i, view in views if view.has_secrets), self.used)

    def _despite_secrets(self, live: View, any_host: bool) -> Match | None:
        """Finds a turn that differs only where it hides a secret, which this run may not know."""
        for index in islice(self._with_secrets.unused(len(live.pieces)), _MOST_DRIFT_CANDIDATES):
            comparison = self._compare(index, live, any_host)
            if all(map(comparison.differs_only_in_secrets, comparison.differing)):
                return Match(index, replace(comparison, differing=[]))
        return None

    def used_up(self, live: View, any_host: bool) -> Match | None:
        """Finds the last turn that equals the request but was already played."""
        for index in islice(self._by_shape.used(self._shape(live)), _MOST_DRIFT_CANDIDATES):
            comparison = self._compare(index, live, any_host)
            if not comparison.differing:
                return Match(index, comparison)
        return None

    def drifted(self, live: View) -> Match | None:
        unused = self._by_conversation.unused(live.conversation)
        successful = (index for index in unused if is_answer(self.exchanges[index]))
        drifts = []
        for index in islice(successful, _MOST_DRIFT_CANDIDATES):
            comparison = self._compare(index, live)
            if all(comparison.zone_of(slot) in DRIFTABLE for slot in comparison.differing):
                rank = len(comparison.differing), _distance(self.views[index], live)
                drifts.append((rank, index, comparison))
        return Match(*min(drifts, key=lambda drift: drift[:2])[1:]) if drifts else None

    def nearest(self, live: View, any_host: bool) -> Match:
        index = min(self.views, key=lambda i: (_distance(self.views[i], live), i in self.used))
        return Match(index, self._compare(index, live, any_host))


def _distance(recorded: View, live: View) -> float:
    """Sums over the pieces the share of words that differ. The conversation weighs most."""
    distance = 0.0
    for slot, piece in (recorded.pieces | live.pieces).items():
        old, new = recorded.pieces.get(slot), live.pieces.get(slot)
        weight = 0.1 if piece.zone in DRIFTABLE else 1
        if old is None or new is None:
            distance += weight
        elif old.content is not new.content:
            a, b = old.content.words, new.content.words
            distance += weight * (1 + len(a ^ b)) / (1 + len(a | b))
    return distance
