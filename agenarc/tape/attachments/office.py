"""Reads the text and the tables of Word, Excel, PowerPoint and OpenDocument files."""

import html
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from agenarc._base.patterns import lazy_pattern
from agenarc.tape.attachments.contents import FileContents

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# A word processor cuts a sentence into runs wherever it was edited.
_END_OF_A_BLOCK = lazy_pattern(r"</(?!(?:\w+:)?(?:t|r|rPr|span|hyperlink)>)|<\w+:(?:br|tab)\b")
_TAG = lazy_pattern(r"<[^<>]*>")
_SAID_IN_A_TAG = lazy_pattern(
    r"(?:author|descr|displayName|<sheet [^<>]*?name|table:name"
    r'|(?:Target|href)(?=="(?:mailto|tel|https?):))="([^"]*)"'
)
_TABLES, _ROWS = ("sheetData", "tbl", "table"), ("row", "tr", "table-row")
_CELLS = ("c", "tc", "table-cell", "covered-table-cell")
_MOST_COLUMNS = 702


def without_markup(xml: str) -> str:
    text = _TAG.sub("", _END_OF_A_BLOCK.sub(r"\n\g<0>", xml.replace("<text:s/>", " ")))
    return html.unescape("\n".join([text, *_SAID_IN_A_TAG.findall(xml)]))


class OfficeDocument:
    def __init__(self, members: Mapping[str, bytes]) -> None:
        self._members = members

    def read(self, into: FileContents) -> Iterator[bytes]:
        """Gives the other files within it, such as pictures."""
        for name, content in self._members.items():
            if name.endswith((".xml", ".rels", ".xhtml")):
                into.raw.append(content)
                into.texts.append(without_markup(content.decode(errors="replace")))
                is_worth_parsing = any(f"{tag}>".encode() in content for tag in _TABLES)
                for table in _named(_parsed(content), _TABLES) if is_worth_parsing else ():
                    into.add_table([self._cells_of(row) for row in _named(table, _ROWS)])
            elif "printerSettings" not in name:
                yield content

    def _cells_of(self, row: "Element") -> list[str]:
        cells = list[str]()
        for cell in (one for one in row if _name_of(one) in _CELLS):
            column = 0  # a sheet leaves out its empty cells, and names the others like `C7`
            for letter in filter(str.isalpha, cell.get("r", "")):
                column = column * 26 + ord(letter) - ord("@")
            cells += [""] * (min(column, _MOST_COLUMNS) - 1 - len(cells))
            text = "".join(cell.itertext()).strip()
            cells.append(self._shared[int(text)] if cell.get("t") == "s" and text else text)
            cells += [""] * (min(_width_of(cell), _MOST_COLUMNS) - 1)
        while cells and not cells[-1]:
            cells.pop()
        return cells

    @cached_property
    def _shared(self) -> list[str]:
        """A workbook keeps each text once, and a cell has its number."""
        members = {name.lower(): content for name, content in self._members.items()}
        texts = _parsed(members["xl/sharedstrings.xml"])
        return ["".join(text.itertext()).strip() for text in texts]


def _width_of(cell: "Element") -> int:
    """Counts the columns of a merged cell, or of one that stands for several alike."""
    if _name_of(cell) == "tc":
        spans = (next(iter(span.attrib.values())) for span in _named(cell, ("gridSpan",)))
    else:
        spans = (value for name, value in cell.items() if name.endswith("columns-repeated"))
    return int(next(spans, 1))


def _parsed(xml: bytes) -> "Element":
    """Gives an empty element for a book's page with HTML's entities, whose text is read anyway."""
    from xml.etree.ElementTree import Element, ParseError, fromstring

    try:
        return fromstring(xml)
    except ParseError:
        return Element("")


def _named(element: "Element", names: tuple[str, ...]) -> Iterator["Element"]:
    return (one for one in element.iter() if _name_of(one) in names)


def _name_of(element: "Element") -> str:
    return element.tag.rpartition("}")[2]
