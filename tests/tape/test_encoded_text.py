"""A secret or a customer's data is hidden in whatever form a tape would hold it."""

import base64
import json
import re

import pytest

from agenarc import LedgerError, play, record, taped
from agenarc.tape import Request, leaks_in, read_tape
from agenarc.tape.wire import Response, json_response
from tests.tape.plain_agent import A, B, ask, fetch, send, with_result
from tests.tape.plain_agent import run as run

ADDRESS = "zoe@shop.test"


@pytest.fixture(autouse=True)
def private(tape_path, monkeypatch):
    tape_path.with_name("agenarc.yaml").write_text(r"redact: ['\w+@shop\.test']")
    monkeypatch.setenv("PGPASSWORD", A)


def table(password=A, address=ADDRESS):
    return f"Zoë,{address},{password}\n"


def is_clean(text):
    return A not in text and ADDRESS not in text and "__secret.PGPASSWORD__" in text


def test_the_bytes_of_a_taped_tool(tape_path, monkeypatch):
    @taped
    def download(query):
        return table().encode()

    with record(tape_path):
        download(table().encode())
    (turn,) = read_tape(tape_path).turns
    for stored in (
        turn.sent.content["query"],
        json.loads(turn.response.content)["returns"]["value"],
    ):
        assert is_clean(base64.urlsafe_b64decode(stored).decode())
    monkeypatch.setenv("PGPASSWORD", B)
    with play(tape_path):
        assert download(table(B).encode()) == table(B).encode()


def test_an_attachment_is_hidden_and_still_compared(run, tape_path, monkeypatch):
    def attaching(text):
        data = f"data:text/csv;base64,{base64.b64encode(text.encode()).decode()}"
        message = {"role": "user", "content": [{"type": "file", "file": {"file_data": data}}]}
        return lambda player: ask(player, message)

    for mode in ("all", None):
        run(attaching(table()), mode)
    (part,) = read_tape(tape_path).turns[0].sent.content["messages"][0]["content"]
    assert is_clean(base64.b64decode(part["file"]["file_data"].partition(",")[2]).decode())
    with pytest.raises(LedgerError):
        run(attaching(table(address="bob@shop.test")))
    monkeypatch.delenv("PGPASSWORD")
    run(attaching(table()))


@pytest.mark.parametrize("has_variable", [True, False])
@pytest.mark.parametrize("encode", [base64.encodebytes, base64.urlsafe_b64encode])
@pytest.mark.parametrize("more", [0, 1, 2, 90])
def test_a_file_that_the_agent_hands_on_in_base64(
    run, tape_path, monkeypatch, encode, more, has_variable
):
    def agent(player):
        content = encode(f"{'?' * more}\n{table()}".encode()).decode().removesuffix("=")
        file = fetch(player, "contents", {"content": content}).content.decode()
        return ask(player, "Hi", *with_result(file))

    run(agent, "all")
    fetched, asked = read_tape(tape_path).turns
    for file in (fetched.response.content, asked.sent.prompt.messages[-1].text):
        assert is_clean(base64.urlsafe_b64decode(json.loads(file)["content"]).decode())
    if not has_variable:
        monkeypatch.delenv("PGPASSWORD")
    assert run(agent) == "ok"


@pytest.mark.parametrize("stream", [False, True])
def test_base64_that_a_model_hands_to_a_tool_comes_back_whole(run, tape_path, stream):
    arguments = {"content": base64.b64encode(table().encode()).decode()}
    for mode in ("all", None):
        assert run(lambda p: ask(p, table(), arguments=arguments, stream=stream), mode) == arguments
    assert arguments["content"] not in tape_path.read_text()


def test_a_basic_header_that_a_model_hands_to_a_tool(run, tape_path):
    header = f"Authorization: Basic {base64.b64encode(f'ann:{A}'.encode()).decode()}"

    def agent(player):
        arguments = ask(player, A, arguments={"header": header})
        ask(player, A, *with_result("done", json.dumps(arguments)))
        return arguments["header"]

    assert run(agent, "all") == run(agent) == header
    assert header[-12:] not in tape_path.read_text()


@pytest.mark.parametrize(
    ("form", "plain", "cut"),
    [
        *(("Here: %s...", f"abc{A} and some more text", cut) for cut in (3, 4, 5)),
        ("https://x.test/q/%s", f"abc{A}", 0),
        ("%s\nDone", f"{'x' * 27}{A}", 0),
        ("%s", f"café {A * 2}", 0),
        ("%s", f"DB_PASSWORD={B}\n", 0),
    ],
)
def test_base64_as_tools_return_it(run, tape_path, form, plain, cut):
    text = form % base64.b64encode(plain.encode("latin-1")).decode()[: -cut or None]
    for mode in ("all", None):
        run(lambda player: ask(player, "Hi", *with_result(text)), mode)
    stored = read_tape(tape_path).turns[0].sent.prompt.messages[-1].text
    spelled = base64.b64decode(re.search(r"[^\W_]{20}[\w+/]*", stored)[0] + "==")
    assert b"__secret." in spelled
    assert b"madeup" not in spelled


def test_a_password_that_a_model_makes_up_in_base64_stays(run, tape_path):
    arguments = {"content": base64.b64encode(f"password: {B}".encode()).decode()}
    for mode in ("all", None):
        assert run(lambda player: ask(player, "Hi", arguments=arguments), mode) == arguments


def test_a_picture_that_declares_a_charset_stays_whole(run, tape_path):
    picture = b"\x89PNG\0\0 x@shop.test \xff"
    answer = Response(200, {"content-type": "image/png; charset=iso-8859-1"}, [picture])
    run(lambda player: fetch(player, "logo", answer), "all")
    assert read_tape(tape_path).turns[0].response.content == picture


def test_a_check_finds_a_secret_in_the_base64_of_an_older_tape(run, tape_path, monkeypatch):
    monkeypatch.delenv("PGPASSWORD")
    file = {"content": base64.encodebytes(f"{'-' * 80} {A}".encode()).decode()}
    run(lambda player: fetch(player, "contents", file), "all")
    monkeypatch.setenv("PGPASSWORD", A)
    assert "PGPASSWORD" in str(*leaks_in(tape_path))


@pytest.mark.parametrize("charset", ["iso-8859-1", "utf-16", "utf-16le"])
def test_a_response_in_the_charset_that_it_declares(run, tape_path, charset):
    answer = Response(
        200, {"content-type": f"text/csv; charset={charset}"}, [table().encode(charset)]
    )
    run(lambda player: fetch(player, "table", answer), "all")
    stored = read_tape(tape_path).turns[0].response.content.decode(charset)
    assert is_clean(stored)
    assert stored.startswith("Zoë,")


def test_an_address_in_html_escapes(run, tape_path):
    answer = Response(200, {"content-type": "text/html"}, [b"<a>zoe&#64;shop.test</a>"])
    run(lambda player: fetch(player, "page", answer), "all")
    assert "zoe" not in tape_path.read_text()


@pytest.mark.parametrize(("said", "stays"), [(A, False), ("Qq7madeup1x9z8y7w6", True)])
def test_the_tokens_of_log_probabilities(run, tape_path, said, stays):
    tokens = [{"token": t, "logprob": -0.5, "bytes": [*t.encode()]} for t in (said[:9], said[9:])]
    choice = {"message": {"role": "assistant", "content": said}, "logprobs": {"content": tokens}}
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}).encode()
    request = Request("POST", "https://provider.invalid/v1/chat/completions", {}, body)
    answer = json_response(200, {"choices": [choice]})
    run(lambda player: send(player, request, answer), "all")
    played = json.loads(run(lambda player: send(player, request, answer)).content)["choices"][0]
    blank = [{"token": "", "logprob": -0.5, "bytes": None}] * 2
    assert played == choice | {"logprobs": {"content": tokens if stays else blank}}


@pytest.mark.parametrize(
    ("charset", "name"), [("latin-1", "josé"), ("utf-16", "josé"), ("gbk", "已经发货了请查收,zoe")]
)
def test_an_attachment_in_an_older_charset(run, tape_path, charset, name):
    def attaching(name):
        text = f"address,password\n{name}@shop.test,{A}\n"
        said = f"{name.split(',')[-1]}@shop.test"
        result = with_result(base64.b64encode(text.encode(charset)).decode())
        return lambda player: ask(player, "Hi", *result, says=[said]) == said

    assert run(attaching(name), "all")
    assert run(attaching(name))
    stored = read_tape(tape_path).turns[0].sent.content["messages"][-1]["content"]
    assert is_clean(text := base64.b64decode(stored).decode(charset))
    assert "shop.test" not in text + tape_path.read_text()
    with pytest.raises(LedgerError):
        run(attaching(f"{name}2"))


@pytest.mark.parametrize(
    "content",
    [
        "to;josé@shop.test;12;paid\n".encode("cp1252"),
        f"客户邮箱{ADDRESS} {'已经发货' * 6}".encode("gbk"),
    ],
)
def test_bytes_in_an_older_charset_come_back_in_it(tape_path, content):
    @taped
    def download(addresses):
        return content

    for playing in (record, play):
        with playing(tape_path):
            assert download(["josé@shop.test", ADDRESS]) == content
    stored = json.loads(read_tape(tape_path).turns[0].response.content)["returns"]["value"]
    assert b"shop.test" not in base64.urlsafe_b64decode(stored)
