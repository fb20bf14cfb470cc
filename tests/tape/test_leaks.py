"""`tape check` finds what a tape should not hold, and does not print it."""

import json
import re

import pytest
import yaml

from tests.support import ROOT, agenarc_in_process

SECRET, SHAPED = "Aq7madeup1x9z8y7w6", "sk-proj-Madeup0123456789abcdefghij"


def turn(*contents, says=("ok",), url="https://provider.invalid/v1/chat/completions"):
    body = {"model": "m", "messages": [{"role": "user", "content": text} for text in contents]}
    events = ({"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in says)
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    response = {"status": 200, "headers": {"content-type": "text/event-stream"}, "text": text}
    return {"request": {"url": url, "body": body}, "response": response}


def check(folder, *turns, **keys):
    (folder / "a.tape.yaml").write_text(yaml.safe_dump({"turns": list(turns), **keys}))
    return agenarc_in_process("tape", "check", ".", cwd=folder, env={"SHOP_KEY": SECRET})


@pytest.mark.parametrize(
    ("leaking", "what"),
    [
        (turn(f"Use {SECRET}"), "the value of SHOP_KEY"),
        (turn("Hi", says=[SECRET[:5], SECRET[5:]]), "the value of SHOP_KEY"),
        (turn("Hi", says=[SHAPED]), "text shaped like a secret"),
        (turn('{"password": "madeup-Xy91"}'), "a secret (password)"),
        (turn("Hi", url="https://a.invalid/?private_token=madeup"), "a secret (private_token)"),
        (turn("I am madeup@shop.test"), "text that a `redact:` pattern matches"),
        ({"say": f"It is {SHAPED}"}, "text shaped like a secret"),
    ],
)
def test_a_leak_is_placed_and_not_shown(tmp_path, leaking, what):
    (tmp_path / "agenarc.yaml").write_text(r"redact: ['\w+@shop\.test']")
    done = check(tmp_path, turn("Hello"), leaking)
    assert done.returncode == 1
    assert re.search(rf"a\.tape\.yaml(:\d+)?: turn 2 holds {re.escape(what)}", done.stderr)
    assert "madeup" not in (done.stdout + done.stderr).lower()


def test_placeholders_and_what_a_model_made_up_pass(tmp_path):
    hidden = '{"password": "[REDACTED]", "api_key": "__secret.SHOP_KEY__"} pg://a:[REDACTED]@b'
    made_up = turn("Hi", says=[SHAPED]), turn("Hi", SHAPED)
    done = check(tmp_path, turn(hidden), *made_up, recorded_at="2026-01-01T00:00:00+00:00")
    assert (done.returncode, done.stderr.partition(":")[0]) == (0, "warning")


def test_the_hook_takes_tapes_and_finds_a_shared_value(tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (tmp_path / "_shared").mkdir()
    (tmp_path / (name := f"_shared/system-{'0' * 16}.yaml")).write_text(f"value: Use {SHAPED}")
    assert [bool(re.search(hook["files"], n)) for n in ("a/b.tape.yaml", name, "a.case.yaml")] == [
        *(True, True, False)
    ]
    for done in (
        agenarc_in_process(*hook["entry"].split()[1:], name, cwd=tmp_path),
        check(tmp_path, turn("Hi")),
    ):
        assert (done.returncode, f"{name}:1: it holds" in done.stderr) == (1, True)
