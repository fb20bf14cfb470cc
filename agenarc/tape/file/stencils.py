"""Writes the frames of a reply as one line, with holes where the texts that a tape shows belong.

A stencil is `OPTIONS~|FORM~|FORM...~|ROWS`. Frames that look alike have one form, and each has a
row: the number of its form, and a value for each `~*` in it. A form that is filled in may hold:

    ~{say 5}         the next five characters of the text `say`, escaped as in JSON
    ~{say 3:8}       that part of it; `3:` runs to its end, however long it has become
    ~{call1 tight}   that text as a JSON value, in the named layout or at an indentation such as @8
    ~{pad 4}         four spaces
    ~{stored FILE}   a part of the stencil that stands in the store
    ~n ~r ~- ~{char 9}   a line feed, a carriage return, a tilde, and any character by its number

The options say what the provider escapes beyond need: `ascii`, `slash`, and characters in hex.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from json.encoder import encode_basestring, encode_basestring_ascii

from agenarc._base.values import json_or_none
from agenarc.tape.wire import MAX_BODY_BYTES

_TOKEN = re.compile(
    r'"(?P<text>[^"\\\n]*+(?:\\.[^"\\\n]*+)*+)(?:"(?P<colon>\s*+:\s*+)?|(?P<unclosed>))'
    r"|(?P<number>-?\d[\d.eE+-]*+)|(?<! )(?P<pad> ++)(?=\}?\s*+\Z)"
)
_UNSAFE = re.compile("[~\0-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SHORT_MARKS = {"\n": "n", "\r": "r", "~": "-"}
_CHARACTERS = {mark: character for character, mark in _SHORT_MARKS.items()}
_MARK = re.compile(r"~(?:\{(\S+) ([^}]*)\}|(.?))")
STORED_PART = re.compile(r"~\{stored ([^}]*)\}")
_LAYOUTS = {"tight": (",", ":"), "loose": (", ", ": "), "mixed": (",", ": ")}
_INDENTATIONS = [f"@{spaces}" for spaces in range(2, 22, 2)]
_MAX_CHARACTERS = 4 * MAX_BODY_BYTES
_WORTH_A_FILE = 400  # characters
_UNMISTAKABLE = 16  # characters; a shorter text may equal a role or a status by chance


class _Escapes:
    """How one provider writes JSON. Each escapes other characters."""

    def __init__(self, options: Sequence[str]) -> None:
        self.options = options
        self._is_ascii = "ascii" in options
        codes = (option for option in options if option not in ("ascii", "slash"))
        self._table = {int(code, 16): f"\\u{code}" for code in codes}
        self._table |= {ord("/"): "\\/"} if "slash" in options else {}

    @classmethod
    def seen_in(cls, content: str) -> "_Escapes":
        found = set(re.findall(r"\\(?:u[0-9a-fA-F]{4}|.)", content))
        codes = sorted(escape[2:] for escape in found if len(escape) == 6 and escape[2:] > "0022")
        options = ["slash"] if "\\/" in found else []
        if content.isascii() and codes and codes[-1] >= "0080":
            options, codes = [*options, "ascii"], [code for code in codes if code < "0080"]
        return cls([*options, *codes])

    def text(self, text: str) -> str:
        is_plain = self._is_ascii or (text.isascii() and "\x7f" not in text)  # which is faster
        written = (encode_basestring_ascii if is_plain else encode_basestring)(text)[1:-1]
        return written.translate(self._table) if self._table else written

    def value(self, text: str, layout: str) -> str:
        value, is_ascii = json.loads(text), self._is_ascii
        if layout in _INDENTATIONS:
            written = json.dumps(value, ensure_ascii=is_ascii, indent=2)
            written = written.replace("\n", "\n" + " " * int(layout[1:]))
        else:
            written = json.dumps(value, ensure_ascii=is_ascii, separators=_LAYOUTS[layout])
        return written.translate(self._table)


@lru_cache(maxsize=32)
def _escapes_named(options: str) -> _Escapes:
    return _Escapes(options.split())


@dataclass(slots=True)
class _StencilCell:
    """A value in a frame, and the fixed text ahead of it."""

    ahead: str
    written: str
    hole: str = ""
    """The name of the hole that it is. `written` then says what to take, unless `span` does."""
    span: tuple[int, int] | None = None


_Piece = tuple[_StencilCell, str]
"""A JSON string, and the text that it stands for."""
_Run = list[tuple[_StencilCell, int, int]]
"""Cells that together hold one text, each with its start and end in it."""


def cut_stencil(frames: Sequence[str], texts: Mapping[str, str], keys: Collection[str]) -> str:
    """Makes the stencil. `texts` are the shown ones by name, and `keys` where they usually are."""
    content = "".join(frames)
    escapes = _Escapes.seen_in(content)
    objects = _objects_in(content, texts, escapes)
    channels: dict[tuple[str, str], list[_Piece]] = {}
    rows = [_cells_of(frame, objects, channels) for frame in frames]
    for name, text in texts.items():
        taken = [place for run in _runs_of(text, channels, keys) for place in run]
        # All or none, or else an edit would reach only some of the copies.
        if all(escapes.text(text[start:end]) == cell.written for cell, start, end in taken):
            for cell, start, end in taken:
                cell.hole, cell.span = name, (start, end)
    _describe_spans(rows, texts)
    return "~|".join([" ".join(escapes.options), *_forms_and_rows(rows)])


def fill_stencil(stencil: str, texts: Mapping[str, str]) -> list[str]:
    """Gives the frames back. Raises ValueError if the stencil is broken or a text does not fit."""
    try:
        options, *forms, rows = stencil.split("~|")
        escapes = _escapes_named(options)
        if rows == "0" and forms[0].count("~") == 1:  # the usual reply: one body, with one text
            ahead, is_said, behind = forms[0].partition("~{say 0:}")
            if is_said:
                return [ahead + escapes.text(texts.get("say", "")) + behind]
        filler = _Filler(texts, escapes)
        parts = [form.split("~*") for form in forms]
        return [filler.frame(parts, row) for row in rows.split(" ")]
    except (LookupError, OverflowError, RecursionError) as error:
        raise ValueError(str(error)) from None


def without_values(stencil: str, keys: Collection[str], store: Callable[[str, str], str]) -> str:
    """Takes out the values of these JSON keys. `store` gets each with its key, and names a file."""
    plain, parts, done = re.sub("~[nr]", "  ", stencil), [], 0
    for found in re.finditer(f'"({"|".join(map(re.escape, keys))})": ?(?=["[{{])', plain):
        with suppress(ValueError, RecursionError):
            start, end = found.end(), json.JSONDecoder().raw_decode(plain, found.end())[1]
            if start >= done and end - start >= _WORTH_A_FILE:
                parts += [stencil[done:start], f"~{{stored {store(found[1], stencil[start:end])}}}"]
                done = end
    return "".join([*parts, stencil[done:]])


def with_values(stencil: str, stored: Mapping[str, str]) -> str:
    """Undoes `without_values`, given each file's text."""
    if "~{stored " not in stencil:
        return stencil
    if sum(len(stored[name]) for name in STORED_PART.findall(stencil)) > _MAX_CHARACTERS:
        raise ValueError("it expands beyond the limit")
    return STORED_PART.sub(lambda found: stored[found[1]], stencil)


class _Filler:
    def __init__(self, texts: Mapping[str, str], escapes: _Escapes) -> None:
        self._texts = texts
        self._escapes = escapes
        self._reached: dict[str, int] = {}
        self._room = _MAX_CHARACTERS

    def frame(self, forms: list[list[str]], row: str) -> str:
        number, *values = row.split(",")
        filled, *rest = forms[int(number)]
        if values or rest:
            values = [value.replace("~c", ",").replace("~_", " ") for value in values]
            filled += "".join([a + b for a, b in zip(values, rest, strict=True)])
        self._use(len(filled))
        return _MARK.sub(self._expand, filled)

    def _expand(self, mark: re.Match[str]) -> str:
        name, which, short = mark.groups()
        if name is None:
            return _CHARACTERS[short]
        if name == "char":
            return chr(int(which))
        if name == "pad":
            return " " * self._use(int(which))
        text = self._texts.get(name, "")
        if which in _LAYOUTS or which in _INDENTATIONS:
            written = self._escapes.value(text, which)
        else:
            first, is_range, last = which.partition(":")
            start = int(first) if is_range else self._reached.get(name, 0)
            end = self._reached[name] = int(last or len(text)) if is_range else start + int(first)
            written = self._escapes.text(text[start:end])
        self._use(len(written))
        return written

    def _use(self, size: int) -> int:
        self._room -= abs(size)
        if self._room < 0:
            raise ValueError("it expands beyond the limit")
        return size


def _objects_in(
    content: str, texts: Mapping[str, str], escapes: _Escapes
) -> dict[str, tuple[str, str]]:
    """Finds the arguments that are sent as objects. Gives each spelling's name and layout."""
    layouts = [*_LAYOUTS, *(_INDENTATIONS if "\n  " in content else ())]
    found: dict[str, tuple[str, str]] = {}
    for name, text in texts.items():
        if text.startswith("{") and "call" in name and json_or_none(text):
            for layout in layouts:
                if (written := escapes.value(text, layout)) in content:
                    found.setdefault(written, (name, layout))
    return found


def _cells_of(
    frame: str,
    objects: Mapping[str, tuple[str, str]],
    channels: dict[tuple[str, str], list[_Piece]],
) -> list[_StencilCell]:
    """Cuts a frame at its values, and files each string under the event's type and its key."""
    cells: list[_StencilCell] = []
    done = at = 0
    key = event_type = ""
    pieces: list[tuple[str, _Piece]] = []
    while token := _TOKEN.search(frame, at):
        at = token.end()
        if token["colon"]:
            key = token["text"]
            if written := next((o for o in objects if frame.startswith(o, at)), None):
                name, layout = objects[written]
                cells.append(_StencilCell(frame[done:at], layout, name))
                done = at = at + len(written)
        elif token["pad"]:
            cells.append(_StencilCell(frame[done : token.start()], str(len(token["pad"])), "pad"))
            done = at
        elif token["unclosed"] is None:
            start, end = token.span("number" if token["number"] else "text")
            cells.append(cell := _StencilCell(frame[done:start], frame[start:end]))
            done = end
            if written := token["text"]:
                event_type = event_type or (written if key == "type" else "")
                text = json_or_none(token[0]) if "\\" in written else written
                pieces.append((key, (cell, text or written)))
    for key, piece in pieces:
        channels.setdefault((event_type, key), []).append(piece)
    return [*cells, _StencilCell(frame[done:], "")]


def _runs_of(
    text: str, channels: Mapping[tuple[str, str], list[_Piece]], keys: Collection[str]
) -> list[_Run]:
    """Finds every copy of a text. A stream may send it in pieces, and then whole several times."""
    usual, others = list[_Run](), list[_Run]()
    for (_, key), pieces in channels.items():
        (usual if key in keys else others).extend(_runs_in(text, pieces))
    return usual + others if not usual or len(text) >= _UNMISTAKABLE else usual


def _runs_in(text: str, pieces: list[_Piece]) -> Iterator[_Run]:
    free = [(cell, piece) for cell, piece in pieces if not cell.hole]
    if len(free) > 1 and free[-1][1] == text and all(text.startswith(p) for _, p in free):
        yield [(cell, 0, len(piece)) for cell, piece in free]  # each repeats the ones before
        return
    run: _Run = []
    at = 0
    for cell, piece in free:
        start = at
        while run and not text.startswith(piece, start) and text.startswith("\n", start):
            start += 1  # a dialect puts line ends between the parts of a reply
        if piece == text:
            yield [(cell, 0, len(text))]
        elif text.startswith(piece, start):
            at = start + len(piece)
            run.append((cell, start, at))
            if at == len(text):
                yield run
                run, at = [], 0


def _describe_spans(rows: list[list[_StencilCell]], texts: Mapping[str, str]) -> None:
    reached: dict[str, int] = {}
    for cell in (cell for row in rows for cell in row):
        if cell.span:
            start, end = cell.span
            if end == len(texts[cell.hole]):
                cell.written = f"{start}:"
            elif start == reached.get(cell.hole, 0):
                cell.written = str(end - start)
            else:
                cell.written = f"{start}:{end}"
            reached[cell.hole] = end


def _forms_and_rows(rows: list[list[_StencilCell]]) -> list[str]:
    alike: dict[tuple[tuple[str, str], ...], list[int]] = {}
    for index, row in enumerate(rows):
        alike.setdefault(tuple((cell.ahead, cell.hole) for cell in row), []).append(index)
    forms, written = list[str](), [""] * len(rows)
    for number, indexes in enumerate(alike.values()):
        columns = list(zip(*(rows[index] for index in indexes), strict=True))
        varying = [len({cell.written for cell in column}) > 1 for column in columns]
        forms.append("".join(map(_part_of_form, rows[indexes[0]], varying)))
        for index in indexes:
            cells = (cell for cell, varies in zip(rows[index], varying, strict=True) if varies)
            values = (_marked(c.written).replace(",", "~c").replace(" ", "~_") for c in cells)
            written[index] = ",".join([str(number), *values])
    return [*forms, " ".join(written)]


def _part_of_form(cell: _StencilCell, varies: bool) -> str:
    value = "~*" if varies else _marked(cell.written)
    return _marked(cell.ahead) + (f"~{{{cell.hole} {value}}}" if cell.hole else value)


def _marked(text: str) -> str:
    return _UNSAFE.sub(lambda c: "~" + _SHORT_MARKS.get(c[0], f"{{char {ord(c[0])}}}"), text)
