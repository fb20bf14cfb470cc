"""Stores what repeats only once, so that a tape grows linearly with its conversation.

In a request's body, a top-level value or an entry of the history may be a reference:

    {$shared: NAME}                   the value of that name under `shared:` or `stored:`
    {$turn: ID}                       an earlier turn's history
    {$turn: ID, from: START}          the rest of it
    {$turn: ID, items: [START, STOP]} that slice of it

No name or id depends on a prompt or on a position, so that one change leaves the others alone.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate, compress, count, islice
from operator import ne
from typing import Any

from agenarc._base.documents import OneLine, tighten
from agenarc.tape.file.exchange import HISTORY_KEYS
from agenarc.tape.identity import ByIdentity

MAX_HISTORY_ITEMS = 50_000_000
"""Over all the turns of a tape, once references are expanded."""
_WORTH_SHARING = 120  # bytes; a reference takes about half of this
_WORTH_STORING = 500  # bytes of a prompt, tools or another setting, which other tapes will hold too
BULKY = 16_384
"""The bytes from which a message or a body is stored, though it may be this tape's alone."""
_MOST_STORED_ONCE = 4  # under one label; more are made anew for each call, so no tape shares them

Json = dict[str, Any]
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Digests(ByIdentity[bytes]):
    """Hashes of JSON values. A value that many turns share is hashed once."""

    def __init__(self) -> None:
        super().__init__(self._hash)
        self._sizes: dict[bytes, int] = {}

    def size_of(self, value: Any) -> int:
        return self._sizes[self.of(value)]

    def _hash(self, value: Any) -> bytes:
        text = _encode(value).encode()
        self._sizes[digest := hashlib.blake2b(text, digest_size=16).digest()] = len(text)
        return digest


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and ("$shared" in value or "$turn" in value)


def _is_history(key: str, value: Any) -> bool:
    return key in HISTORY_KEYS and isinstance(value, list)


def _is_system(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer")


def _is_conversation(key: str, value: Any) -> bool:
    """Whether it is a history, and not the texts that are to be embedded."""
    return _is_history(key, value) and any(isinstance(item, dict) for item in value)


class Packer:
    """Packs the bodies of one tape, in order. `before` is what the tape shared when it was read."""

    def __init__(self, bodies: list[Json], before: Mapping[str, Any], has_store: bool) -> None:
        self.shared: Json = {}
        self.to_store: set[str] = set()
        """The names of the shared values that belong in the store."""
        self.ids: dict[int, str] = {}
        """The id of each body that a later one refers to, by its position."""
        self._digests = Digests()
        self._histories: list[dict[str, list[bytes]]] = []
        self._last_seen: dict[tuple[str, bytes], list[tuple[int, int]]] = {}
        self._own_ids: list[str] = []
        self._stems = Counter[str]()
        self._names: dict[bytes, str] = {}
        self._labels = ByIdentity(self._label_of)
        self._choose([pair for body in bodies for pair in self._shareable(body)], before, has_store)

    def _shareable(self, body: Json) -> Iterator[tuple[str, Any]]:
        for key, value in body.items():
            if not _is_conversation(key, value):
                yield key, value
                continue
            labels = self._labels.of_each(value)
            yield from zip(filter(None, labels), compress(value, labels), strict=True)

    def _label_of(self, item: Any) -> str:
        """Gives the name under which an entry of a history may be shared, if any."""
        if _is_system(item):
            return "system"
        return "message" if _is_reference(item) or self._digests.size_of(item) >= BULKY else ""

    def _choose(
        self, pairs: list[tuple[str, Any]], before: Mapping[str, Any], has_store: bool
    ) -> None:
        """Picks the values to share. Each keeps its name, or takes that of the one it replaces."""
        uses = Counter(self._digests.of(value) for _, value in pairs)
        distinct = {self._digests.of(value): (label, value) for label, value in pairs}
        once = Counter(label for digest, (label, _) in distinct.items() if uses[digest] == 1)
        kept = {self._digests.of(value): name for name, value in before.items()}
        kept = {digest: name for digest, name in kept.items() if digest in distinct}
        taken, free = set(kept.values()), dict[str, Iterator[str]]()
        for digest, (label, value) in distinct.items():
            size, repeats = self._digests.size_of(value), uses[digest] > 1
            is_question = label in (*HISTORY_KEYS, "prompt") and isinstance(value, str)
            is_large = size >= (BULKY if is_question else _WORTH_STORING)
            is_stored = has_store and is_large and (repeats or once[label] <= _MOST_STORED_ONCE)
            if is_stored or _is_reference(value) or (repeats and size >= _WORTH_SHARING):
                names = free.setdefault(label, _names_for(label, before))
                name = kept.get(digest) or next(name for name in names if name not in taken)
                taken.add(name)
                self._names[digest], self.shared[name] = name, tighten(value, 1)
                if is_stored:
                    self.to_store.add(name)

    def pack(self, body: Json) -> Json:
        histories, packed = dict[str, list[bytes]](), Json()
        for key, value in body.items():
            if _is_conversation(key, value):
                histories[key] = self._digests.of_each(value)
                packed[key] = tighten(self._pack_history(key, value, histories[key]), 2)
            else:
                packed[key] = tighten(self._share(value))
        self._histories.append(histories)
        self._own_ids.append(self._new_id(histories))
        return packed

    def _share(self, value: Any) -> Any:
        name = self._names.get(self._digests.of(value))
        return OneLine({"$shared": name}) if name else value

    def _pack_history(self, key: str, items: list[Any], digests: list[bytes]) -> list[Any]:
        packed: list[Any] = []
        at, edges = 0, [len(items) - 1]
        while at < len(items):
            edges.append(at)
            turn, start, length = self._longest_run(key, digests, at)
            run = (item for item in items[at : at + length] if not _is_system(item))
            if any(size >= _WORTH_SHARING for size in accumulate(map(self._digests.size_of, run))):
                packed.append(self._slice_of(turn, key, start, start + length))
                at += length
            else:
                packed.append(self._share(items[at]))
                at += 1
        # Only the first place in each history: a run is likeliest to be long from there.
        for digest, index in {digests[at]: at for at in sorted(edges, reverse=True)}.items():
            places = self._last_seen.setdefault((key, digest), [])
            places[:] = [(len(self._histories), index), *places[:7]]
        return packed

    def _slice_of(self, turn: int, key: str, start: int, stop: int) -> Json:
        reference = OneLine({"$turn": self.ids.setdefault(turn, self._own_ids[turn])})
        if stop < len(self._histories[turn][key]):
            reference["items"] = [start, stop]
        elif start:
            reference["from"] = start
        return reference

    def _longest_run(self, key: str, digests: list[bytes], at: int) -> tuple[int, int, int]:
        # Conversations interleave and share their openings, so look from the end as well.
        candidates = list(self._last_seen.get((key, digests[at]), ()))
        ends = (n for n in range(len(digests) - 1, at, -1) if (key, digests[n]) in self._last_seen)
        for back in islice(ends, 3):  # a short message may be one that is often said
            places = self._last_seen[key, digests[back]]
            candidates += [(t, i - (back - at)) for t, i in places if i >= back - at]
        best = (0, 0, 0)
        for turn, start in candidates:
            earlier = self._histories[turn][key]
            if (limit := min(len(earlier) - start, len(digests) - at)) > best[2]:
                length = next(compress(count(), map(ne, earlier[start:], digests[at:])), limit)
                best = (turn, start, length) if length > best[2] else best
        return best

    def _new_id(self, histories: dict[str, list[bytes]]) -> str:
        """Makes an id from the last message alone, so that no change ahead of it changes the id."""
        stem = "t" + b"".join(digests[-1] for digests in histories.values()).hex()[:8]
        self._stems[stem] += 1
        return f"{stem}-{self._stems[stem]}" if self._stems[stem] > 1 else stem


def _names_for(label: str, before: Mapping[str, Any]) -> Iterator[str]:
    yield from (name for name in before if re.sub(r"-\d+$", "", name) == label)
    yield label or "value"
    yield from (f"{label}-{number}" for number in count(2))


class Unpacker:
    """Expands the bodies of one tape, in order. Raises ValueError for a broken reference."""

    def __init__(self, shared: Json) -> None:
        self._shared = shared
        self._by_id: dict[str, Json] = {}
        self._items = 0

    def unpack(self, body: Json, turn_id: str | None) -> Json:
        whole = dict(body)
        for key, value in body.items():
            if isinstance(value, dict):
                whole[key] = self._value(value)
            elif key in HISTORY_KEYS and isinstance(value, list):
                whole[key] = self._history(key, value)
        if turn_id in self._by_id:
            raise ValueError(f"the id '{turn_id}' is given twice")
        if turn_id:
            self._by_id[turn_id] = whole
        return whole

    def _value(self, value: Any) -> Any:
        if not _is_reference(value):
            return value
        name = value.get("$shared")
        if not isinstance(name, str) or name not in self._shared:
            raise ValueError(f"it refers to '{name}', which is not under `shared:` or `stored:`")
        return self._shared[name]

    def _history(self, key: str, items: list[Any]) -> list[Any]:
        history: list[Any] = []
        for item in items:
            if isinstance(item, dict) and "$turn" in item:
                history += self._slice(key, item)
                if self._items + len(history) > MAX_HISTORY_ITEMS:
                    raise ValueError(f"histories expand to over {MAX_HISTORY_ITEMS:,} messages")
            else:
                history.append(self._value(item))
        self._items += len(history)
        return history

    def _slice(self, key: str, reference: Json) -> list[Any]:
        earlier = self._by_id.get(str(reference["$turn"]), {}).get(key)
        if isinstance(earlier, list):
            match reference.get("items", [reference.get("from", 0), len(earlier)]):
                case [int(start), int(stop)] if max(start, stop) <= len(earlier):
                    return earlier[start:stop]
        raise ValueError(f"it continues the turn '{reference['$turn']}', which is gone or changed")
