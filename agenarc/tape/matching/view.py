"""A request cut into pieces, each in a form where harmless differences are gone."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableSet, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import blake2b
from itertools import takewhile
from typing import Any
from urllib.parse import parse_qsl, unquote

from agenarc._base.lenient import mapping
from agenarc._base.secrets import REDACTED
from agenarc._base.text_edits import Edit, apply_edits
from agenarc._base.values import json_or_none, spelling_of
from agenarc.tape.dialects.base import Dialect, KnownBody, ReadEntries, tool_name
from agenarc.tape.dialects.neutral import Message
from agenarc.tape.dialects.registry import is_model_endpoint, provider_endpoint, recognise
from agenarc.tape.file.exchange import HISTORY_KEYS, SESSION_HEADER, Sent
from agenarc.tape.file.shared import Digests
from agenarc.tape.identity import Fold
from agenarc.tape.matching.clock import TIME_KINDS
from agenarc.tape.matching.forms import UUID, Form
from agenarc.tape.matching.jsonrpc import without_ids
from agenarc.tape.matching.pieces import (
    LABELS,
    NO_HISTORY,
    Content,
    Cutting,
    Leaf,
    Piece,
    Pieces,
    Slot,
    Stretch,
    Zone,
)
from agenarc.tape.matching.tokens import ANY, Scanner, Token

DRIFTABLE: tuple[Zone, ...] = ("system", "tool", "setting")
ORIGIN: Slot = ("(host)",)
ENDPOINT = "(endpoint)"
NOW = "<now>"
_MOST_ENTRIES_KEPT = 30_000
_KEY_PARAMETERS = {"key", "api_key", "api-key"}


@dataclass(frozen=True)
class View:
    opening: Pieces
    """The system messages that come first. They may change while the history goes on."""
    history: Stretch
    settings: Pieces
    """All that is no message."""

    @cached_property
    def pieces(self) -> Pieces:
        return self._with(self.history.since())

    def pieces_not_in(self, seen: MutableSet[Stretch]) -> Iterable[Piece]:
        """Gives its pieces, but for those of the stretches that were seen, which it adds to."""
        seen |= set(new := self.history.since(seen))
        return self._with(new).values()

    def _with(self, stretches: list[Stretch]) -> Pieces:
        pieces = dict(self.opening)
        for stretch in stretches:
            pieces |= stretch.pieces
        return pieces | self.settings

    @cached_property
    def frame(self) -> Pieces:
        """The pieces around the history, without labels and host."""
        pieces = (self.opening | self.settings).items()
        return {slot: piece for slot, piece in pieces if slot != ORIGIN and not piece.is_label}

    @cached_property
    def shape(self) -> int:
        """A hash that requests share if they differ at most in tokens, labels and host."""
        shapes = frozenset((slot, piece.content.shape) for slot, piece in self.frame.items())
        return hash((shapes, self.history.shape))

    @cached_property
    def conversation(self) -> int:
        """A hash that requests share if they differ at most by drift."""
        shapes = (
            (slot, None if piece.zone == "tool" else piece.content.shape)
            for slot, piece in self.pieces.items()
            if piece.zone not in ("system", "setting") and slot != ORIGIN
        )
        return hash(frozenset(shapes))

    @property
    def has_secrets(self) -> bool:
        leaves = (leaf for piece in self.pieces.values() for leaf in piece.content.leaves.values())
        return any(REDACTED in leaf.text for leaf in leaves)

    def tokens(self) -> Iterator[tuple[Zone, Token]]:
        return ((p.zone, token) for p in self.pieces.values() for token in p.content.tokens)

    def times(self) -> Iterator[tuple[str, str]]:
        return ((t.kind, t.text) for _, t in self.tokens() if t.kind in TIME_KINDS)


class Viewer:
    """Reduces requests to what is matched, given a tape's `ignore:` and `volatile:`."""

    def __init__(
        self, ignore: Sequence[str], volatile: Sequence[str], forms: Iterable[Form] = ()
    ) -> None:
        self.scanner = Scanner(volatile, forms)
        self._compares_sessions = SESSION_HEADER not in ignore
        paths = (path.removeprefix("$.") for path in ignore if path != SESSION_HEADER)
        self._ignored = [re.findall(r"[^.\[\]]+", path) for path in paths]
        self._ignores_history = any({*path[:1]} & {"*", *HISTORY_KEYS} for path in self._ignored)
        self._contents: dict[tuple[Zone, str], Content] = {}
        self._read: ReadEntries = {}
        self._pieces: dict[object, tuple[tuple[Piece, Piece | None], Any]] = {}
        self._cutters: dict[Dialect, Fold[Message, Cutting]] = {}

    def add_forms(self, forms: Iterable[Form]) -> None:
        self.scanner.add_forms(forms)
        self._contents.clear()
        self._pieces.clear()
        self._cutters.clear()

    def view(self, sent: Sent) -> View:
        fields, opening, pieces, history = self._fields(sent), Pieces(), Pieces(), NO_HISTORY
        if dialect := sent.dialect:
            if len(self._read) > _MOST_ENTRIES_KEPT:  # they may be copies that no request holds
                self._read.clear()
                self._pieces.clear()
                self._cutters.clear()
            messages = dialect.messages_of(KnownBody(fields, self._read))
            for number, message in enumerate(takewhile(lambda m: m.role == "system", messages), 1):
                opening["system", 0, number] = self._pieces_of(message, dialect)[0]
            history, marks = self._history_of(messages[len(opening) :], dialect)
            pieces |= {("cache_control", n): mark for n, mark in enumerate(marks, 1)}
            systems = (message.place for message in messages if message.role == "system")
            for name in (dialect.history_key, dialect.system_key or "", *systems):
                fields.pop(name, None)
            if isinstance(fields.get("tools"), list):
                pieces |= self._tools(fields["tools"])
                fields["tools"] = " ".join(tool_name(mapping(tool)) for tool in fields["tools"])
        for name, value in fields.items():
            is_setting = dialect and name != ENDPOINT and name not in dialect.thread_keys
            zone: Zone = "setting" if is_setting else "fixed"
            pieces[name,] = Piece(zone, name, self._content(value, zone))
        if origin := origin_of(sent):
            pieces[ORIGIN] = Piece("fixed", "(host)", self._content(origin, "fixed"))
        return View(opening, history, pieces)

    def gist(self, sent: Sent) -> object:
        """Gives a key that is quick to make, and that literally equal requests share."""
        if type(body := sent.content) is dict and not self._ignores_history:
            for key in HISTORY_KEYS:
                if type(history := body.get(key)) is list and history:
                    text = last.get("content") if isinstance(last := history[-1], dict) else None
                    return len(history), text if type(text) is str else None
        return None

    def is_same_text(self, recorded: Sent, live: Sent) -> bool:
        """A quick test for literal equality, which inner keys in another order fail."""
        is_at_same_address = recorded.url == live.url and recorded.method == live.method
        if is_at_same_address and recorded.form == live.form and recorded.headers == live.headers:
            old, new = recorded.content, live.content
        else:
            old, new = self._fields(recorded), self._fields(live)
        if type(old) is dict and type(new) is dict:
            old, new = (sorted(old.items()),), (sorted(new.items()),)
        try:
            return spelling_of(old) == spelling_of(new)
        except ValueError:  # a tape that was made in memory may hold any kind of mapping
            return False

    def literal_key(self, sent: Sent, digests: Digests) -> bytes:
        """Makes a hash that literally equal requests share, on whatever host."""
        key, small = blake2b(digest_size=16), {}
        for name, value in sorted(self._fields(sent).items()):
            if name in HISTORY_KEYS and isinstance(value, list):
                small[name] = [len(value)]
                key.update(b"".join(digests.of_each(value)))
            elif isinstance(value, (list, dict)):
                small[name] = []
                key.update(digests.of(value))
            else:
                small[name] = value
        key.update(repr(small).encode())
        return key.digest()

    def _fields(self, sent: Sent) -> dict[str, Any]:
        """Gives the body's own fields and, under names in brackets, what the URL says."""
        address = sent.address
        dialect = recognise(sent.method, address.path, sent.content)
        content = dialect.matched_fields(sent.for_dialect) if dialect else without_ids(sent.content)
        if dialect and not dialect.unmatched_keys.isdisjoint(sent.content):
            labels = dialect.unmatched_keys.intersection(LABELS, sent.content)
            content |= {k: sent.content[k] for k in labels if sent.content[k] not in (None, {})}
        for ignored in self._ignored if sent.form == "body" else ():
            content = _without(content, ignored)
        if dialect:
            fields = content
            fields[ENDPOINT] = dialect.name
        else:
            fields = dict(content) if isinstance(content, dict) else {f"({sent.form})": content}
            endpoint = provider_endpoint(address.path) or address.path
            fields[ENDPOINT] = f"{sent.method} {unquote(endpoint)}"
            if SESSION_HEADER in sent.headers and self._compares_sessions:
                fields[f"(header {SESSION_HEADER})"] = sent.headers[SESSION_HEADER]
        query = parse_qsl(address.query, keep_blank_values=True) if address.query else ()
        for name, value in query:
            if [name] not in self._ignored and not (dialect and name in _KEY_PARAMETERS):
                fields.setdefault(f"(query {name})", []).append(value)
        return fields

    def _tools(self, tools: list[Any]) -> Iterator[tuple[Slot, Piece]]:
        seen = Counter[str]()
        for tool in tools:
            name = tool_name(mapping(tool))
            seen[name] += 1
            piece = Piece("setting", f"tools[{name}]", self._content(tool, "setting"))
            yield ("tools", name, seen[name]), piece

    def _history_of(
        self, messages: list[Message], dialect: Dialect
    ) -> tuple[Stretch, Sequence[Piece]]:
        """Gives the messages as stretches, and their marks for the cache."""
        if dialect not in self._cutters:
            pieces_of = partial(self._pieces_of, dialect=dialect)
            self._cutters[dialect] = Fold(Cutting(pieces_of), Cutting.followed_by, _identity_of)
        cut = self._cutters[dialect].over(messages).ended
        return cut.history, cut.marks

    def _pieces_of(self, message: Message, dialect: Dialect) -> tuple[Piece, Piece | None]:
        """Gives a message's piece, and that of a tool result's mark for the cache."""
        if (known := self._pieces.get(key := _identity_of(message))) is None:
            known = self._pieces[key] = self._new_pieces(message, dialect), message.raw
        return known[0]

    def _new_pieces(self, message: Message, dialect: Dialect) -> tuple[Piece, Piece | None]:
        call_ids = {call.id for call in message.calls} | {message.call_id}
        raw, mark = message.raw, None
        if message.role == "tool" and "cache_control" in mapping(raw):
            # It goes on whichever parallel result came last, so it is compared apart from it.
            raw = dict(raw)
            content = self._content(raw.pop("cache_control"), "setting")
            mark = Piece("setting", "cache_control", content)
        zone: Zone = "tool" if message.observations else message.role
        content = self._content(raw, zone, call_ids, dialect.call_id_keys)
        role = "tool result" if message.role == "tool" else message.role
        return Piece(zone, f"{message.place} ({role})", content), mark

    def _content(self, value: Any, zone: Zone, call_ids: Any = (), id_keys: Any = ()) -> Content:
        """Cuts a value into leaves only once, since each request repeats the ones before."""
        known_as = (zone, json.dumps(value))
        if (content := self._contents.get(known_as)) is None:
            leaves, shape = {}, blake2b(digest_size=16)
            for path, key, scalar in _scalars(value, "", None):
                is_call_id = key in id_keys and isinstance(scalar, str) and scalar in call_ids
                text = "(call id)" if is_call_id else _text_of(scalar, key, zone)
                tokens = self.scanner.scan(text, key)
                leaf = leaves[path] = Leaf(text, isinstance(scalar, str), tokens, key)
                shape.update(spelling_of((path, leaf.is_string, leaf.masked if tokens else text)))
            content = self._contents[known_as] = Content(leaves, shape.digest())
        return content


def fingerprint(
    views: Sequence[View],
    texts: Mapping[str, str],
    scanner: Scanner,
    steadied: Callable[[str, str], str],
) -> dict[str, str]:
    """Gives the text of each place, without what is meant to differ between runs.

    `steadied` gives for a time's kind and text what every run would have in its place.
    """
    numbers = dict[str, int]()

    def masks(text: str) -> Iterator[Edit]:
        for start, end, kind, value in scanner.scan(text):
            form = scanner.forms.get(kind)
            is_any = kind == ANY or (form and not form.is_id)
            if not is_any and kind not in TIME_KINDS:
                name = form.kind if form else kind
                yield start, end, f"<{name} {numbers.setdefault(value, len(numbers) + 1)}>"
            else:
                yield start, end, NOW if is_any else steadied(kind, value)

    places = {}
    for number, view in enumerate(views, 1):
        for slot, piece in view.pieces.items():
            label = re.sub(r"\[\d+\] \(tool result\)", f" (result {slot[-1]})", piece.label)
            for path, leaf in () if piece.is_label else piece.content.leaves.items():
                places[f"call {number}, {label}{path}"] = leaf.text
    return {place: apply_edits(text, masks(text)) for place, text in {**places, **texts}.items()}


def origin_of(sent: Sent) -> str | None:
    """Gives the host to match, or None for a provider, which may be reached at any address."""
    address = sent.address
    if sent.dialect or is_model_endpoint(address.path):
        return None
    prefix = address.path.removesuffix(provider_endpoint(address.path) or address.path)
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}".lower() + prefix


def _without(value: Any, path: list[str]) -> Any:
    if not path or not isinstance(value, dict | list):
        return value
    step, *rest = path
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {
        key: _without(item, rest) if step in ("*", str(key)) else item
        for key, item in entries
        if rest or step not in ("*", str(key))
    }
    return kept if isinstance(value, dict) else list(kept.values())


def _identity_of(message: Message) -> object:
    """Gives what a message is known by, since a dialect may make it anew from the same entry."""
    return id(message.raw), message.place, message.role, message.name, message.call_id


def _scalars(value: Any, path: str, key: str | None) -> Iterator[tuple[str, str | None, Any]]:
    if isinstance(value, dict) and value:
        for name in sorted(value):
            step = f".{name}" if name.isidentifier() else f"[{json.dumps(name)}]"
            yield from _scalars(value[name], path + step, name)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _scalars(item, f"{path}[{index}]", key)
    else:
        yield path, key, value


def _text_of(scalar: Any, key: str | None, zone: Zone) -> str:
    if not isinstance(scalar, str):
        return json.dumps(_canonical(scalar))
    holds_json = (key == "arguments" or zone == "tool") and scalar.lstrip()[:1] in ("{", "[")
    if holds_json and (parsed := json_or_none(scalar)) is not None:
        with suppress(RecursionError):
            return json.dumps(_canonical(parsed), ensure_ascii=False)
    return scalar


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        # Keys that are fresh UUIDs would sort differently on each run.
        names = sorted(value, key=lambda name: re.sub(UUID, "", name))
        return {name: _canonical(value[name]) for name in names}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
