"""A file that holds a secret and cannot be edited as text is hidden as a whole."""

import base64
import bz2
import gzip
import json
import lzma
import pickle
import random
import re
import textwrap
import zlib
from urllib.parse import quote

import httpx2
import pytest

from agenarc import LedgerError, play, record, taped
from agenarc.errors import AgenArcError
from agenarc.tape import Request, leaks_in, read_tape
from agenarc.tape.commands.accept import accept_drift
from agenarc.tape.wire import Response, json_response
from tests.tape.made_up_files import (
    chunk,
    database,
    docx,
    email,
    padded,
    pdf,
    segment,
    tarball,
    xlsx,
    zipped,
)
from tests.tape.plain_agent import A, B, C, ask, fetch, lose_key, send, system, with_result, written
from tests.tape.plain_agent import run as run

NAME = "Ann Lee"


FORMATS = {
    "pdf": pdf,
    "pdf after a mark": lambda text: b"\xef\xbb\xbf\n" + pdf(text),
    "zlib": lambda text: zlib.compress(text.encode()),
    "zip": lambda text: zipped({"notes.txt": text}),
    "docx": docx,
    "tar.gz": tarball,
    "bz2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "sqlite": database,
    "email": email,
    "utf-16-le": lambda text: padded(text).encode("utf-16-le"),
    "utf-16-be": lambda text: padded(text).encode("utf-16-be"),
}
each_format = pytest.mark.parametrize("make", FORMATS.values(), ids=FORMATS)


@pytest.fixture
def redacting(tape_path):
    patterns = ["Customer: (?P<value>.+)", "(?:客户|Клиент): (?P<value>.+)", r"\b\d{10}\b"]
    tape_path.with_name("agenarc.yaml").write_text(json.dumps({"redact": patterns}))


def attachment(content):
    data = f"data:application/octet-stream;base64,{base64.b64encode(content).decode()}"
    return {"role": "user", "content": [{"type": "file", "file": {"file_data": data}}]}


def download(player, content):
    answer = Response(200, {"content-type": "application/octet-stream"}, [content])
    return fetch(player, "file", answer).content


def holds(tape_path, content):
    """Whether a file is on the tape as it is, in any of the ways in which bytes are stored."""
    turns = read_tape(tape_path).turns
    texts = [f"{turn.sent.content} {turn.response.content}" for turn in turns]
    runs = re.findall(r"[\w+/-]{24,}", " ".join(texts), re.ASCII)
    decoded = [base64.urlsafe_b64decode(f"{run[: len(run) // 4 * 4]}") for run in runs]
    return any(content[:-2] in one for one in (*decoded, *(t.response.content for t in turns)))


@each_format
def test_a_customers_file_is_fetched_attached_and_quoted(run, tape_path, redacting, make):
    content = make(f"Customer: {NAME}")

    def agent(player):
        file = download(player, content)
        return file, ask(player, attachment(file), says=[f"It is for {NAME}."])

    assert run(agent, "all") == run(agent) == (content, f"It is for {NAME}.")
    assert not holds(tape_path, content)
    assert NAME not in written(tape_path)
    assert leaks_in(tape_path) == []


@each_format
def test_an_attachment_is_compared(run, tape_path, redacting, make):
    def agent(name):
        return lambda player: ask(player, attachment(make(f"Customer: {name}")), says=[name])

    assert run(agent(NAME), "all") == run(agent(NAME)) == NAME
    with pytest.raises(LedgerError):
        run(agent("Bob Lee"))
    assert base64.b64encode(make("Customer: Bob Lee")).decode() not in written(tape_path)


@each_format
def test_a_secret_that_the_replay_does_not_know(run, tape_path, monkeypatch, make):
    content = make(f"Sign in with {A}")

    def agent(player):
        return ask(player, attachment(download(player, content)))

    monkeypatch.setenv("SHOP_API_KEY", A)
    run(agent, "all")
    assert not holds(tape_path, content)
    monkeypatch.delenv("SHOP_API_KEY")
    assert run(agent) == "ok"


@each_format
def test_a_file_with_nothing_to_hide_stays_and_needs_no_key(run, tape_path, redacting, make):
    content = make("Reset your password\nInvoice 7, total 12 EUR")
    run(lambda player: ask(player, attachment(download(player, content))), "all")
    assert "__redacted" not in written(tape_path)
    assert read_tape(tape_path).turns[0].response.content == content
    lose_key(tape_path)
    assert run(lambda player: ask(player, attachment(download(player, content)))) == "ok"


@pytest.mark.parametrize(
    ("charset", "line"),
    [
        ("gbk", "客户: 张伟"),
        ("shift_jis", "Customer: 山田太郎"),
        ("cp1251", "Клиент: Иван Петров"),
        ("cp1250", "Customer: Łukasz Nowak"),
    ],
)
def test_a_name_in_an_older_charset(run, tape_path, redacting, charset, line):
    name, content = line.partition(": ")[2], f"{'-' * 50}\n{line}\n".encode(charset)

    def agent(player):
        return ask(player, attachment(download(player, content)), says=[f"To {name}!"])

    assert run(agent, "all") == run(agent) == f"To {name}!"
    assert name not in written(tape_path)
    assert not holds(tape_path, content)


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (zipped({".env": f"DB_PASSWORD={B}\n"}), B),
        (xlsx(["Accounts"], ["user", "note", "api_key"], ["ann", "", B]), B),
        (xlsx(["Setting", "Value", "Note"], ["smtp_password", B, "Mail"]), B),
        (xlsx(["", "Password", B]), B),
        (
            xlsx(["Owner", "IT", "May"], ["", "user", "password"], ["0", "ann", "Summer2024"]),
            "Summer2024",
        ),
        (xlsx(["Host", "db", "Old"], ["Password", B, "New"]), B),
        (b"\xff\xd8\xff\xe1\0\x20Exif\0\0Customer: Ann Lee\0\xff\xdb" + bytes(64), NAME),
        (xlsx(["Customer:", NAME, "Oslo"]), NAME),
        (pickle.dumps({"user": "ann", "access_token": B, "retries": 3}), B),
        (pdf("Call 55501\n34000 today"), "5550134000"),
    ],
    ids=[
        "variable",
        "column",
        "setting",
        "pair",
        "index",
        "note",
        "photo",
        "label",
        "pickle",
        "wrapped",
    ],
)
def test_what_only_a_file_shows_is_hidden_in_a_reply(run, tape_path, redacting, content, value):
    def agent(player):
        return ask(player, attachment(content), says=[value])

    assert run(agent, "all") == run(agent) == value
    assert value not in written(tape_path)
    assert not holds(tape_path, content)


@pytest.mark.parametrize("has_variable", [False, True])
@pytest.mark.parametrize("is_attached", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        xlsx(["user", "password"], ["ann", A], ["bo", B], ["cy", C]),
        f"user,password\nann,{A}\nbo,{B}\ncy,{C}\n\n客户: 张伟先生".encode("gbk"),
    ],
    ids=["xlsx", "gbk"],
)
def test_each_password_of_a_file_is_itself(
    run, tape_path, monkeypatch, redacting, content, is_attached, has_variable
):
    def agent(password):
        def calls(player):
            if is_attached:
                ask(player, attachment(content))
            else:
                download(player, content)
            said = ask(player, f"Sign in with {password}", says=[f"{B} and {A}"])
            return said, ask(player, f"Again with {password}")

        return calls

    if has_variable:
        monkeypatch.setenv("DB_PASSWORD", A)
    run(agent(A), "all")
    monkeypatch.delenv("DB_PASSWORD", raising=False)
    assert run(agent(A)) == (f"{B} and {A}", "ok")
    assert "madeup" not in written(tape_path)
    for other in () if has_variable else (B, C, "None"):
        with pytest.raises(LedgerError):
            run(agent(other))


def test_a_password_that_a_call_shows_before_a_file_does(run, tape_path):
    def agent(player):
        ask(player, "Hi", *with_result(json.dumps({"password": A})))
        said = ask(player, attachment(zipped({".env": f"DB_PASSWORD={A}\n"})), says=[A])
        return said, ask(player, f"Use {A}")

    assert run(agent, "all") == run(agent) == (A, "ok")
    assert A not in written(tape_path)


@pytest.mark.parametrize("has_variable", [False, True])
def test_a_files_password_that_the_agent_signs_in_with(run, monkeypatch, has_variable):
    def agent(player):
        said = ask(player, attachment(zipped({".env": f"DB_PASSWORD={A}\n"})), says=[A])
        fetch(player, "login", {}, {"password": said})
        return said

    run(agent, "all")
    if has_variable:
        monkeypatch.setenv("DB_PASSWORD", A)
    assert run(agent) == A


def test_a_table_that_only_speaks_of_passwords_stays(run, tape_path):
    rows = ["Subject", "Ticket"], ["Password", "90days"], ["access_token", "String(64)"]
    rows += ["Reset password", "INC0012346"], ["Office365", "INC0012347"]
    run(lambda player: download(player, xlsx(*rows)), "all")
    assert holds(tape_path, xlsx(*rows))


def test_a_text_that_is_edited_as_an_attachment_and_hidden_as_an_upload(run, redacting):
    content = f"{'-' * 50}\nCustomer: Zoë Lee\n".encode("cp1252")

    def agent(player):
        ask(player, attachment(content))
        send(player, Request("PUT", "https://shop.invalid/a", {}, content), json_response(200, {}))

    for mode in ("all", None):
        run(agent, mode)


def test_a_report_does_not_show_a_hidden_file(tape_path, redacting):
    sent = attachment(pdf(f"Customer: {NAME}"))
    with record(tape_path) as player:
        ask(player, sent)
    assert "base64,[REDACTED]" in player.without_secrets(str(sent))
    with pytest.raises(LedgerError) as failure, play(tape_path) as player:
        ask(player, attachment(pdf("Customer: Bob Lee")))
    assert "volatile" not in str(failure.value)


def test_a_file_whose_secret_a_later_call_shows(run, tape_path):
    content = pdf(f"Sign in with {B}")

    def agent(player):
        ask(player, attachment(download(player, content)))
        return ask(player, "Hi", *with_result(json.dumps({"password": B})))

    run(agent, "all")
    assert not holds(tape_path, content)
    assert run(agent) == "ok"


def test_the_bytes_of_a_taped_tool_and_an_upload(run, tape_path, redacting):
    content = pdf(f"Customer: {NAME}")

    @taped
    def invoice():
        return content

    for playing in (record, play):
        with playing(tape_path):
            assert invoice() == content
    assert not holds(tape_path, content)

    def uploads(player):
        for how in ({"files": {"file": ("a.pdf", content)}}, {"content": content}):
            made = httpx2.Request("POST", "https://shop.invalid/files", **how)
            request = Request("POST", str(made.url), dict(made.headers), made.read())
            send(player, request, json_response(200, {}))

    run(uploads, "all")
    assert not holds(tape_path, content)
    run(uploads)


def test_without_the_key_a_replay_says_so(run, tape_path, monkeypatch, capsys):
    monkeypatch.setenv("SHOP_API_KEY", A)
    with record(tape_path) as player:
        download(player, pdf(A))
    assert re.search("(?s)SHOP_API_KEY.*AGENARC_REDACT_KEY", capsys.readouterr().err)
    recorded = read_tape(tape_path).turns
    run(lambda player: download(player, pdf(A)), "all")
    assert read_tape(tape_path).turns == recorded
    lose_key(tape_path)
    with pytest.raises(LedgerError, match=r"encrypted file, which needs a key\. Set AGENARC"):
        run(lambda player: download(player, b""))
    with pytest.raises(AgenArcError, match="a key that this machine lacks"):
        run(lambda player: download(player, pdf(A)), "all")
    assert read_tape(tape_path).turns == recorded


def test_an_accept_does_not_put_the_file_on_the_tape(run, tape_path, redacting):
    content = docx(f"Customer: {NAME}")
    run(lambda player: ask(player, system("Be brief"), "Hi"), "all")

    def changed(player):
        return ask(player, system(f"Read {base64.b64encode(content).decode()}"), "Hi")

    with pytest.raises(LedgerError):
        run(changed)
    assert accept_drift(tape_path)
    assert not holds(tape_path, content)
    assert run(changed) == "ok"


def test_an_older_tape_replays_and_a_check_finds_its_file(run, tape_path, request):
    def agent(player):
        return ask(player, attachment(download(player, pdf(f"Customer: {NAME}"))))

    run(agent, "all")
    request.getfixturevalue("redacting")
    assert run(agent) == "ok"
    assert "turn 1 holds text that a `redact:` pattern matches" in str(*leaks_in(tape_path))


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(bytes(65 * 2**20), 1),
        b"PAR1" + random.Random(1).randbytes(200),
        pdf("Cut short")[:-200],
        docx("Cut short")[:-30],
    ],
    ids=["large", "parquet", "damaged pdf", "damaged zip"],
)
def test_what_cannot_be_searched_is_hidden(run, tape_path, content):
    for mode in ("all", None):
        assert run(lambda player: download(player, content), mode) == content
    assert not holds(tape_path, content)


@pytest.mark.parametrize(
    "content",
    [
        b"%PDF-1.4\n" + bytes(999),
        b"PK\3\4\0\0made up",
        b"PAR1\0",
        gzip.compress(b"Hi", mtime=0) + b"\n",
    ],
)
def test_a_mock_of_a_file_stays(run, tape_path, content):
    run(lambda player: download(player, content), "all")
    assert holds(tape_path, content)


@pytest.mark.parametrize(
    "spell",
    [
        lambda digits: "<file>\n" + textwrap.indent(digits, "    ") + "</file>",
        lambda digits: digits.replace("\n", "&#13;\n"),
        lambda digits: "file=" + quote("data:;base64," + digits.replace("\n", ""), safe=""),
        lambda digits: digits.replace("\n", "").replace("/", "\\/").replace("+", "\\u002B"),
        lambda digits: textwrap.indent(
            "\n".join(re.findall(".{1,80}", "".join(digits.split()))), "> "
        ),
    ],
    ids=["indented", "entities", "form", "json", "quoted"],
)
def test_base64_that_is_indented_or_escaped(run, tape_path, monkeypatch, spell):
    monkeypatch.setenv("SHOP_API_KEY", A)
    body = spell(base64.encodebytes(docx(f"Sign in with {A}")).decode()).encode()
    for mode in ("all", None):
        assert run(lambda player: download(player, body), mode) == body
    assert body[-60:-20] not in read_tape(tape_path).turns[0].response.content


def test_random_bytes_match_no_pattern(run, tape_path):
    tape_path.with_name("agenarc.yaml").write_text(r"redact: ['\w+@\w+\.\w+', '\d{4}']")
    noise = random.Random(2)
    for content in (noise.randbytes(2**20), b"\xff\xd8\xff" + b"a@b.test" * 99 + b"\0"):
        run(lambda player, content=content: download(player, content), "all")
        assert read_tape(tape_path).turns[0].response.content == content


PIXELS = random.Random(3).randbytes(2000)
PNG = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", bytes(13)) + chunk(b"IDAT", PIXELS)
THUMBNAIL = segment(0xE1, b"Exif\0\0\xff\xd8" + segment(0xDB, bytes(65)) + PIXELS)


@pytest.mark.parametrize(
    "picture",
    [
        lambda text: b"\xff\xd8" + THUMBNAIL + segment(0xE1, text) + segment(0xDA, PIXELS),
        lambda text: PNG + chunk(b"tEXt", b"Author\0" + text),
        lambda text: PNG + chunk(b"zTXt", b"Author\0\0" + zlib.compress(text)),
        lambda text: PNG + chunk(b"iTXt", b"Author\0\1\0en\0\0" + zlib.compress(text)),
    ],
    ids=["after a thumbnail", "after the pixels", "zTXt", "iTXt"],
)
def test_a_property_is_searched_wherever_it_stands(run, tape_path, redacting, picture):
    for text, stays in ((f"Customer: {NAME}", False), ("A garden in spring", True)):
        content = picture(text.encode())
        for mode in ("all", None):
            assert run(lambda player, content=content: download(player, content), mode) == content
        assert (read_tape(tape_path).turns[0].response.content == content) == stays
