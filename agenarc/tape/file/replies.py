"""Shows a recorded reply as the text and calls that it holds, and gives back the provider's bytes.

The bytes are kept in `wire`: a checksum, the dialect if its stream is binary, and a stencil whose
holes the shown texts fill. The checksum covers what is shown too. While it holds, the bytes are
not rebuilt until the turn plays. If it does not, somebody edited the turn, and it is read at once.
"""

import base64
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from agenarc._base.documents import StrictModel, format_yaml, parse_yaml
from agenarc._base.lenient import objects, string
from agenarc._base.values import json_or_none
from agenarc.errors import AgenArcError
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.dialects.framing import SSE, Framing, WholeBody
from agenarc.tape.dialects.neutral import HostedCall, Reply, Usage
from agenarc.tape.dialects.registry import dialect_named
from agenarc.tape.dialects.stated_errors import error_among
from agenarc.tape.file.exchange import Sent, as_storable
from agenarc.tape.file.stencils import cut_stencil, fill_stencil, with_values, without_values
from agenarc.tape.wire import Break, Response, decode_reply, events_of

Json = dict[str, Any]
Text = str | list[str]

_TEXTS = ("think", "say", "refuse")
_BINARY = re.compile(rb"[\0-\x08]")
_AS_BYTES = "~"  # starts a frame of a binary stream that has no exact form as text
# What YAML can only write between double quotes: a line that ends in a space, or a control.
_AWKWARD_LINE = re.compile(r"^(.*(?:[ \t]$|[\0-\x08\x0b-\x1f\x7f-\x9f]).*\n?)", re.MULTILINE)
_BLANKS = "".join(map(chr, range(33)))


class ShownCall(StrictModel):
    """A tool call in a recorded reply."""

    name: str
    args: Text = ""
    """The arguments, as JSON text."""
    hosted: bool = False
    """The provider ran the tool itself."""


class ShownChoice(StrictModel):
    """What a model answered. A text that is given as a list is joined."""

    think: Text | None = None
    """The model's reasoning."""
    say: Text | None = None
    """The reply's text."""
    refuse: Text | None = None
    """The words with which the model declined."""
    call: list[ShownCall] | None = None
    finish: str | None = None
    """Why the model stopped."""

    def texts(self) -> dict[str, str]:
        """Gives the texts that a stencil may have holes for, by name."""
        if type(self.say) is str and self.say and not (self.think or self.refuse or self.call):
            return {"say": self.say}
        given = (("think", self.think), ("say", self.say), ("refuse", self.refuse))
        texts = {name: joined for name, text in given if text and (joined := _joined(text))}
        for number, call in enumerate(self.call or (), 1):
            if joined := _joined(call.args):
                texts[f"call{number}"] = joined
        return texts

    def facts(self) -> dict[str, str]:
        """Gives the rest of what is shown, which an edit cannot change."""
        calls = ",".join(f"{c.name} {c.hosted}" for c in self.call) if self.call else ""
        return {"call": calls, "finish": self.finish or ""}


class ShownReply(ShownChoice):
    """A model's reply, for people to read."""

    alternatives: list[ShownChoice] | None = Field(default=None, min_length=1)
    """The choices after the first."""
    error: str | None = None
    """The error that the provider sent in place of the rest."""
    usage: str | None = None
    """The tokens that the model read and wrote."""

    def texts(self) -> dict[str, str]:
        texts = ShownChoice.texts(self)
        for number, choice in enumerate(self.alternatives or (), 2):
            texts |= {f"{number}.{name}": text for name, text in choice.texts().items()}
        return texts

    def facts(self) -> dict[str, str]:
        others = repr([c.facts() for c in self.alternatives]) if self.alternatives else ""
        more = {"alternatives": others, "error": self.error or "", "usage": self.usage or ""}
        return ShownChoice.facts(self) | more

    def checksum(self, rest: str) -> str:
        """Sums up all that is shown, and the rest of `wire`. A list counts as its joined text."""
        rest = f"{self.error or ''}\0{self.usage or ''}\0{rest}"
        choices = [self, *self.alternatives] if self.alternatives else [self]
        return f"{zlib.crc32(chr(0).join([*map(_spelt_out, choices), rest]).encode()):08x}"

    def signed(self, rest: str) -> str:
        return f"{self.checksum(rest)} {rest}"


SHOWN_KEYS = frozenset(ShownReply.model_fields)


def _spelt_out(choice: ShownChoice) -> str:
    think, say, refuse = choice.think or "", choice.say or "", choice.refuse or ""
    words = f"{_joined(think)}\0{_joined(say)}\0{_joined(refuse)}\0{choice.finish or ''}"
    for call in choice.call or ():
        words += f"\0{call.name}\0{_joined(call.args)}\0{call.hosted}"
    return words


class RebuiltChunks(Sequence[bytes]):
    """The chunks of a shown reply, which are rebuilt when they are first read."""

    def __init__(
        self, shown: ShownReply, wire: str, headers: Mapping[str, str], stored: Mapping[str, str]
    ) -> None:
        self.shown, self._wire, self._headers, self._stored = shown, wire, headers, stored
        self._built: list[bytes] | None = None

    @property
    def rest(self) -> str:
        """What follows the checksum in `wire`, with its stored parts put back."""
        return with_values(self._wire.partition(" ")[2], self._stored)

    @property
    def _chunks(self) -> list[bytes]:
        if self._built is None:  # cached_property takes a lock, which shows in a call's time
            self._built = self._rebuild()
        return self._built

    def _rebuild(self) -> list[bytes]:
        via, stencil = self.rest.split(" ", 1)
        frames = fill_stencil(stencil, self.shown.texts())
        if via == "-":
            content = "".join(frames).encode()
        else:
            framing = dialect_named(via).framing
            content = b"".join(_frame_from(text, framing) for text in frames)
        is_sse = self._headers.get("content-type", "").lower().startswith(SSE.content_type)
        return SSE.split(content) if is_sse and _is_text(content) else [content]

    def __getitem__(self, index: Any) -> Any:
        return self._chunks[index]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._built or self._chunks)

    def __len__(self) -> int:
        return len(self._chunks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._chunks == list(other)

    def __repr__(self) -> str:
        return repr(self._chunks)


def show_reply(response: Response, sent: Sent) -> Json | None:
    """Gives the keys that show a reply and its `wire`, or None if it has to stay raw."""
    if response.status != 200:
        return None
    if isinstance(kept := response.chunks, RebuiltChunks):
        keys = kept.shown.model_dump(include=set(SHOWN_KEYS), exclude_defaults=True)
        return keys | {"wire": kept.shown.signed(kept.rest)}
    with suppress(Exception):  # a dialect's bug must not cost a recording
        if keys := _shown_keys(response, sent):
            # From the text, so that the check covers the way through YAML too.
            is_plain = "\\" not in ascii(keys)
            read = keys if is_plain else parse_yaml(format_yaml(keys), Path())
            shown = ShownReply.model_validate(read)
            wire = _wire_for(shown, response, sent.dialect)
            if is_plain or shown.texts() == ShownReply.model_validate(keys).texts():
                is_equal = b"".join(RebuiltChunks(shown, wire, {}, {})) == response.content
                return keys | {"wire": wire} if is_equal else None
    return None


def without_echoes(written: Json, keys: Collection[str], store: Callable[[str, str], str]) -> str:
    """Gives a written response's `wire` without what it repeats of these keys of the request."""
    shown = ShownReply.model_validate({k: written[k] for k in written.keys() & SHOWN_KEYS})
    return shown.signed(without_values(written["wire"].partition(" ")[2], keys, store))


def shown_response(
    shown: ShownReply,
    wire: str,
    headers: Mapping[str, str],
    ends: Break | None,
    sent: Sent,
    stored: Mapping[str, str],
) -> Response:
    """Makes the response that is shown. Raises ValueError for an edit that cannot play."""
    checksum, _, rest = wire.partition(" ")
    via = rest[: rest.find(" ")]
    response = Response(200, headers, RebuiltChunks(shown, wire, headers, stored), ends)
    if checksum != shown.checksum(rest):
        return _as_edited(response, shown, sent)
    if via != "-":
        try:
            dialect_named(via)
        except AgenArcError:
            raise ValueError(f"its stream needs the dialect '{via}'. Install that") from None
    return response


def _as_edited(response: Response, shown: ShownReply, sent: Sent) -> Response:
    """Rebuilds an edited reply, and makes sure that a client would read in it what is shown."""
    advice = "Undo the edit, record again, or put a scripted turn in its place"
    try:
        response = replace(response, chunks=list(response.chunks))
        played = ShownReply.model_validate(_shown_keys(response, sent))
    except Exception:  # any dialect and framing may be given anything here
        raise ValueError(f"its reply was edited, and no longer fits its `wire`. {advice}") from None
    wanted, found = _meaning(shown), _meaning(played)
    if differing := [name for name in wanted | found if wanted.get(name) != found.get(name)]:
        key = differing[0].rpartition(".")[2].rstrip("0123456789")
        raise ValueError(f"its reply was edited, and `{key}` cannot play as it reads. {advice}")
    if "content-length" not in response.headers:
        return response
    length = str(len(response.content))
    return replace(response, headers={**response.headers, "content-length": length})


def _meaning(shown: ShownReply) -> dict[str, str]:
    """Gives all that is shown, with arguments in one spelling."""
    texts = shown.texts()
    calls = {n: repr(json_or_none(text) or text) for n, text in texts.items() if "call" in n}
    return texts | calls | shown.facts()


def _shown_keys(response: Response, sent: Sent) -> Json:
    dialect = sent.dialect
    reply = decode_reply(response, dialect) if dialect else _completion(response, sent)
    if reply is None:
        return {}
    keys = _choice_keys(reply) | {
        "alternatives": [_choice_keys(choice) for choice in reply.alternatives],
        "error": "" if response.is_success else error_among(events_of(response, dialect), True),
        "usage": _usage_in_words(reply.usage),
    }
    return {key: value for key, value in keys.items() if value}


def _choice_keys(reply: Reply) -> Json:
    texts = zip(_TEXTS, (reply.thinking, reply.text, reply.refusal), strict=True)
    calls = [
        {"name": call.name}
        | ({"args": call.arguments} if call.arguments else {})
        | ({"hosted": True} if isinstance(call, HostedCall) else {})
        for call in (*reply.hosted, *reply.calls)
    ]
    keys = {key: _legible(text) for key, text in texts} | {"call": calls, "finish": reply.finish}
    return {key: value for key, value in keys.items() if value}


def _completion(response: Response, sent: Sent) -> Reply | None:
    """Reads the text of OpenAI's older completions, which are no conversation and no dialect's."""
    if not sent.address.path.endswith("/completions"):
        return None
    choices = [c for event in events_of(response, None) for c in objects(event.get("choices"))]
    return Reply(tuple(string(choice.get("text")) for choice in choices if not choice.get("index")))


def _usage_in_words(usage: Usage) -> str:
    def counted(total: int, word: str, **parts: int) -> str:
        listed = ", ".join(f"{n} {part.replace('_', ' ')}" for part, n in parts.items() if n)
        return f"{total} {word} ({listed})" if listed else f"{total} {word}"

    read = counted(usage.input, "in", cached=usage.cached, newly_cached=usage.cache_written)
    written = counted(usage.output, "out", reasoning=usage.reasoning)
    return f"{read}, {written}" if usage.total else ""


def _legible(text: str) -> Text:
    """Sets apart the lines that need quotes, so that the others stand in the file as they are."""
    parts: list[str] = []
    for number, part in enumerate(_AWKWARD_LINE.split(text)):
        needs_quotes = number % 2 or part.lstrip("\n").startswith("\t")
        if needs_quotes and ('"' in part or "\\" in part or not number % 2):
            parts += part.partition(part.strip(_BLANKS) or part)
        else:
            parts.append(part)
    parts = list(filter(None, parts))
    return parts if len(parts) > 1 else text


def _joined(text: Text) -> str:
    return text if isinstance(text, str) else "".join(text)


def _wire_for(shown: ShownReply, response: Response, dialect: Dialect | None) -> str:
    framing, content = response.framing(dialect) or WholeBody(), response.content
    frames = framing.split(content)
    if (
        dialect
        and framing is dialect.framing
        and (_BINARY.search(content) or not _is_text(content))
    ):
        via, texts = dialect.name, [_text_of(frame, framing) for frame in frames]
    else:
        via, texts = "-", [frame.decode() for frame in frames]
    stencil = cut_stencil(texts, shown.texts(), (dialect or Dialect).delta_keys)
    return shown.signed(f"{via} {stencil}")


def _is_text(content: bytes) -> bool:
    return content.isascii() or as_storable(content)[0] == "text"


def _text_of(frame: bytes, framing: Framing) -> str:
    with suppress(Exception):  # it is unfinished, or the framing spells it in another way
        if _frame_from(text := framing.as_text(frame), framing) == frame:
            return text
    return _AS_BYTES + base64.b64encode(frame).decode()


def _frame_from(text: str, framing: Framing) -> bytes:
    return base64.b64decode(text[1:]) if text.startswith(_AS_BYTES) else framing.from_text(text)
