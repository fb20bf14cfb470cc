"""Calls that go straight to a player, for the tests of what a tape hides."""

import json

import pytest

from agenarc.tape import Request, open_player, read_tape
from agenarc.tape.dialects.neutral import Reply, ToolCall
from agenarc.tape.wire import GoLive, Response, decode_reply, encode_reply, json_response

A, B, C = "Aq7madeup1x9z8y7w6", "Bq7madeup2x9z8y7w6", "Cq7madeup3x9z8y7w6"


def send(player, request, answer):
    """Gives the tape's response, or while recording the one that a provider would have given."""
    got = player.respond(request)
    if not isinstance(got, GoLive):
        return got
    got.begin(answer.status, answer.headers)
    for chunk in answer.chunks:
        got.feed(chunk)
    got.end()
    return answer


def ask(player, *messages, says=("ok",), arguments=None, headers=None, **fields):
    history = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
    body = json.dumps({"model": "m", "messages": history, **fields}).encode()
    request = Request("POST", "https://provider.invalid/v1/chat/completions", headers or {}, body)
    calls = (ToolCall("c1", "login", json.dumps(arguments)),) if arguments else ()
    answer = encode_reply(Reply(tuple(says), calls=calls, finish="stop"), request)
    reply = decode_reply(send(player, request, answer), request.dialect)
    return reply and (reply.calls[0].args if reply.calls else reply.text)


def fetch(player, path, answer=None, body=None):
    content = json.dumps(body).encode() if body else b""
    request = Request("POST", f"https://shop.invalid/{path}", {}, content)
    return send(
        player, request, answer if isinstance(answer, Response) else json_response(200, answer)
    )


def system(text):
    return {"role": "system", "content": text}


def with_result(text, arguments="{}"):
    call = {"id": "c1", "type": "function", "function": {"name": "login", "arguments": arguments}}
    result = {"role": "tool", "tool_call_id": "c1", "content": text}
    return {"role": "assistant", "tool_calls": [call]}, result


@pytest.fixture
def run(tape_path):
    def run(agent, mode=None):
        player = open_player(tape_path, mode)
        try:
            return agent(player)
        finally:
            player.close()

    return run


def written(tape_path):
    """Gives all files of the test, and each reply as one text however it was split."""
    folders = (tape_path.parent, tape_path.home())
    files = [p.read_text() for folder in folders for p in folder.rglob("*") if p.is_file()]
    turns = read_tape(tape_path).turns if tape_path.exists() else []
    replies = [decode_reply(turn.response, turn.sent.dialect) for turn in turns]
    return "\n".join([*files, *(reply.text for reply in replies if reply)])


def lose_key(tape_path):
    tape_path.with_name(".agenarc").joinpath("redact.key").unlink()
