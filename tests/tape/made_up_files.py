"""Builds small documents, archives and parts of pictures that hold a given text."""

import base64
import gzip
import io
import sqlite3
import tarfile
import zipfile
import zlib
from contextlib import closing


def pdf(text):
    """Writes a page whose text is compressed and kerned, as printers' drivers write it."""
    lines = (" 0 ".join(f"({letter})" for letter in line) for line in text.splitlines())
    shown = " 0 -14 Td ".join(f"[{line}] TJ" for line in lines)
    page = zlib.compress(f"BT /F 12 Tf 72 720 Td {shown} ET".encode())
    font = b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources%s>>" % font,
        b"<</Length %d/Filter/FlateDecode>>\nstream\n%s\nendstream" % (len(page), page),
    ]
    body, table = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    return body + table + b"trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(body)


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def docx(text):
    runs = "".join(f"<w:r><w:t>{text[at : at + 5]}</w:t></w:r>" for at in range(0, len(text), 5))
    page = f'<w:document w:rsid="5550134000"><w:p>{runs}</w:p><w:p>End</w:p></w:document>'
    return zipped({"[Content_Types].xml": "<Types/>", "word/document.xml": page})


def tarball(text):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("notes.pdf")).size = len(content := pdf(text))
        archive.addfile(member, io.BytesIO(content))
    return gzip.compress(file.getvalue(), mtime=0)


def database(text):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table notes as select 'Oslo' as a, ? as b, 'paid' as c", [text])
        return connection.serialize()


def xlsx(*rows):
    """Leaves out empty cells and keeps the texts apart, as Excel does."""
    texts = [cell for row in rows for cell in row]
    sheet = "".join(
        "<row>"
        + "".join(
            f'<c r="{c}1" t="s"><v>{texts.index(t)}</v></c>'
            for c, t in zip("ABC", row, strict=False)
            if t
        )
        + "</row>"
        for row in rows
    )
    shared = "".join(f"<si><t>{text}</t></si>" for text in texts)
    return zipped(
        {
            "[Content_Types].xml": "<Types/>",
            "xl/sheet1.xml": f"<worksheet><sheetData>{sheet}</sheetData></worksheet>",
            "xl/sharedStrings.xml": f"<sst>{shared}</sst>",
        }
    )


def email(text):
    return b"Subject: Yours\nContent-Transfer-Encoding: base64\n\n" + base64.encodebytes(pdf(text))


def padded(text):
    return f"{'已经发货' * 8}\n{text}\n"


def segment(marker, data):
    return bytes([0xFF, marker]) + (len(data) + 2).to_bytes(2) + data


def chunk(kind, data):
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
