"""Stores what repeats only once, so that a tape grows linearly with its conversation.

In a request's body, a top-level value or an entry of the history may be a reference:

    {$shared: NAME}                   the value of that name under the tape's `shared:`
    {$turn: ID, items: [START, STOP]} that slice of an earlier turn's history
"""

import hashlib
import json
import marshal
from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any

from agenarc.tape.file.exchange import HISTORY_KEYS

MAX_HISTORY_ITEMS = 50_000_000
"""Over all the turns of a tape, once references are expanded."""
_WORTH_SHARING = 120  # bytes; a reference takes about half of this

Json = dict[str, Any]
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class Digests:
    """Hashes of JSON values. A value that many turns share is hashed once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[bytes, int, Any]] = {}
        self._plain: dict[int, tuple[bytes, Any]] = {}

    def of(self, value: Any) -> bytes:
        return self.measure(value)[0]

    def for_matching(self, value: Any) -> bytes:
        """Hashes a plain message in a quicker way than `of`, whose hash of it is another."""
        if type(value) is not dict or set(map(type, value.values())) != {str}:
            return self.measure(value)[0]
        if (known := self._plain.get(id(value))) is None:
            packed = marshal.dumps(sorted(value.items()), 2)  # a later version heeds identity
            digest = hashlib.blake2b(packed, digest_size=16).digest()
            known = self._plain[id(value)] = (digest, value)
        return known[0]

    def measure(self, value: Any) -> tuple[bytes, int, Any]:
        """Gives the hash, the size, and the value itself, which keeps its id from being reused."""
        if (known := self._known.get(id(value))) is None:
            text = _encode(value).encode()
            digest = hashlib.blake2b(text, digest_size=16).digest()
            known = self._known[id(value)] = (digest, len(text), value)
        return known


def _is_reference(value: Any) -> bool:
    return isinstance(value, dict) and ("$shared" in value or "$turn" in value)


def _is_history(key: str, value: Any) -> bool:
    return key in HISTORY_KEYS and isinstance(value, list)


def _is_system(item: Any) -> bool:
    return isinstance(item, dict) and item.get("role") in ("system", "developer")


def _shareable(body: Json) -> Iterator[Any]:
    for key, value in body.items():
        yield from filter(_is_system, value) if _is_history(key, value) else [value]


class Packer:
    """Packs the bodies of one tape, in order."""

    def __init__(self, bodies: list[Json]) -> None:
        self.shared: Json = {}
        self.ids: dict[int, str] = {}
        """The id of each body that a later one refers to, by its position."""
        self._digests = Digests()
        self._uses = Counter(self._digests.of(v) for body in bodies for v in _shareable(body))
        self._histories: list[dict[str, list[bytes]]] = []
        self._last_seen: dict[tuple[str, bytes], list[tuple[int, int]]] = {}
        self._taken_ids: set[str] = set()

    def pack(self, body: Json) -> Json:
        histories, packed = dict[str, list[bytes]](), Json()
        for key, value in body.items():
            if _is_history(key, value):
                histories[key] = [self._digests.of(item) for item in value]
                packed[key] = self._pack_history(key, value, histories[key])
            else:
                packed[key] = self._share(key, value)
        for key, digests in histories.items():
            # Only the first place in each history: a run is likeliest to be long from there.
            for index, digest in reversed(list(enumerate(digests))):
                places = self._last_seen.setdefault((key, digest), [])
                others = [place for place in places[:7] if place[0] != len(self._histories)]
                places[:] = [(len(self._histories), index), *others]
        self._histories.append(histories)
        return packed

    def _share(self, label: str, value: Any) -> Any:
        digest, size, _ = self._digests.measure(value)
        if not _is_reference(value) and (size < _WORTH_SHARING or self._uses[digest] < 2):
            return value
        name = f"{label}-{digest.hex()[:12]}"
        self.shared[name] = value
        return {"$shared": name}

    def _pack_history(self, key: str, items: list[Any], digests: list[bytes]) -> list[Any]:
        packed: list[Any] = []
        at = 0
        while at < len(items):
            turn, start, length = self._longest_run(key, digests, at)
            run = items[at : at + length]
            size = sum(self._digests.measure(item)[1] for item in run if not _is_system(item))
            if size >= _WORTH_SHARING:
                packed.append({"$turn": self._id_of(turn), "items": [start, start + length]})
                at += length
            else:
                item = items[at]
                is_shareable = _is_system(item) or _is_reference(item)
                packed.append(self._share("system", item) if is_shareable else item)
                at += 1
        return packed

    def _longest_run(self, key: str, digests: list[bytes], at: int) -> tuple[int, int, int]:
        # Conversations interleave and share their openings, so look from the end as well.
        candidates = list(self._last_seen.get((key, digests[at]), ()))
        for back in range(len(digests) - 1, at, -1):
            if places := self._last_seen.get((key, digests[back])):
                candidates += [(t, i - (back - at)) for t, i in places if i >= back - at]
                break
        best = (0, 0, 0)
        for turn, start in candidates:
            earlier = self._histories[turn][key]
            limit, length = min(len(earlier) - start, len(digests) - at), 0
            while length < limit and earlier[start + length] == digests[at + length]:
                length += 1
            if length > best[2]:
                best = (turn, start, length)
        return best

    def _id_of(self, turn: int) -> str:
        """Makes an id from the content, so that adding or removing another turn changes none."""
        if turn not in self.ids:
            content = b"".join(d for digests in self._histories[turn].values() for d in digests)
            stem = "t" + hashlib.sha256(content).hexdigest()[:8]
            names = (f"{stem}-{number}" if number else stem for number in count())
            short = next(name for name in names if name not in self._taken_ids)
            self._taken_ids.add(short)
            self.ids[turn] = short
        return self.ids[turn]


class Unpacker:
    """Expands the bodies of one tape, in order. Raises ValueError for a broken reference."""

    def __init__(self, shared: Json) -> None:
        self._shared = shared
        self._by_id: dict[str, Json] = {}
        self._items = 0

    def unpack(self, body: Json, turn_id: str | None) -> Json:
        whole = {
            key: self._history(key, value) if _is_history(key, value) else self._value(value)
            for key, value in body.items()
        }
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
            raise ValueError(f"it refers to '{name}', which is not under `shared:`")
        return self._shared[name]

    def _history(self, key: str, items: list[Any]) -> list[Any]:
        history: list[Any] = []
        for item in items:
            is_slice = isinstance(item, dict) and "$turn" in item
            more = self._slice(key, item) if is_slice else [self._value(item)]
            self._items += len(more)
            if self._items > MAX_HISTORY_ITEMS:
                raise ValueError(f"histories expand to over {MAX_HISTORY_ITEMS:,} messages")
            history += more
        return history

    def _slice(self, key: str, reference: Json) -> list[Any]:
        earlier = self._by_id.get(str(reference["$turn"]), {}).get(key)
        match reference.get("items"):
            case [int(start), int(stop)] if isinstance(earlier, list) and stop <= len(earlier):
                return earlier[start:stop]
        raise ValueError(f"it continues the turn '{reference['$turn']}', which is gone or changed")
