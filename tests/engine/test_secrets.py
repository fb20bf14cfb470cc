import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agenarc._base.secret_stream import SecretStream
from agenarc._base.secrets import Secrets
from agenarc._base.text import shorten
from agenarc.config import Config
from agenarc.runtime import Runtime, learn_secrets, open_flow
from tests.engine.drawing import START, llm, log, node

PHRASE = "correct horse battery staple"
KNOWN = [PHRASE, "plainlettersonly", "密码是芝麻开门请不要告诉别人", "tok-9f8e7d6c5b4a"]
PRIVATE_KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEow+/Ab" * 7 + "\n" + "Zq9/" * 16
PRIVATE_KEY += "\n-----END RSA PRIVATE KEY-----"
SHAPED = [PRIVATE_KEY, "AKIA" + "B2" * 8, "postgres://me:hunter2@db"]
ORDINARY = [
    "Hello,",
    "correct",
    "horse",
    "你好",
    "-----BEGIN CERTIFICATE-----\nabc\n",
    "plain",
    "\n",
]


@given(st.lists(st.sampled_from([*KNOWN, *SHAPED, *ORDINARY])), st.data())
def test_a_stream_hides_what_the_whole_text_would_wherever_it_is_split(words, data):
    secrets, text = Secrets(KNOWN), " ".join(words)
    size = data.draw(st.integers(1, 40))
    stream = SecretStream(secrets)
    shown = "".join(stream.add(text[at : at + size]) for at in range(0, len(text), size))
    # One plain letter of a key that is known only by its shape may go ahead of it.
    whole = (shown + stream.flush()).replace("A[REDACTED]", "[REDACTED]")
    assert whole == secrets.text(text)


def test_a_stream_holds_back_only_what_may_become_a_secret():
    stream = SecretStream(Secrets([PHRASE]))
    pieces = ["Hello", " 你好", " correct ho", "use", " sk-12", " x"]
    assert [stream.add(piece) for piece in pieces] == [
        *["Hello", " 你好", " ", "correct house", " ", "sk-12 x"]
    ]
    assert (stream.add(" a1"), stream.flush(), stream.flush()) == (" ", "a1", "")


@pytest.mark.parametrize(
    ("secret", "part"), [(PHRASE, "correct"), (KNOWN[2], "密码是芝麻开门请"), (PRIVATE_KEY, "MIIE")]
)
def test_a_secret_of_several_words_is_hidden_though_it_was_cut_first(secret, part):
    secrets, text = Secrets(KNOWN), f"The word is {secret} and no other."
    for limit in range(text.index(part) + len(part) + 1, len(text)):
        assert part not in secrets.text(shorten(text, limit))
    assert Secrets(["Bearer abcdef0123456789"]).text("Send Bearer ...") == "Send Bearer ..."


def test_an_error_that_quotes_a_long_value_shows_no_half_of_a_secret(
    bundle, run, tape, monkeypatch
):
    monkeypatch.setenv("SHOP_API_KEY", key := "q7Zk2" * 50)
    router = node("r", "Router", conditions=[{"operator": "gt", "value": 1, "output": "more"}])
    parser = llm("m", defaults={"messages": "Hi"}, response_schema={"type": "object"})
    results = [run(bundle([START, router], "start.payload > r.input"), {"payload": key})]
    for turn in ({"say": f"It is {key}"}, {"say": json.dumps([key, key])}):
        results.append(run(bundle([START, parser], "start > m"), tape=tape(turn)))
    for result, cause in zip(results, ("cannot test", "not JSON", "breaks"), strict=True):
        assert cause in result.error
        assert key[:10] not in result.error


def test_all_that_a_bundle_and_the_config_make_secret_is_learned(bundle, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "from-the-environment")
    monkeypatch.setenv("SHOP_CITY", "Llanfairpwllgwyngyll")
    path = bundle([START], manifest={"permissions": {"allowed_env": ["SHOP_KEY", "SHOP_CITY"]}})
    config = Config(
        {
            "providers": {"a": {"api_key": "from-a-provider"}},
            "plugins": {"b": {"token": "from-a-setting"}},
        }
    )
    text = "from-the-environment from-a-provider from-a-setting Llanfairpwllgwyngyll"
    by_plan, by_files, by_running = Secrets(), Secrets(), Secrets()

    async def run(plan):
        async with Runtime(config, in_memory=True, secrets=by_running) as runtime:
            await runtime.run(plan)

    with open_flow(path) as plan:
        learn_secrets(by_plan, plan, config=config)
        asyncio.run(run(plan))
    (path / "agenarc.json").write_text(json.dumps({"config": {"env": {"TOKEN": "from-a-plugin"}}}))
    (path / "flow.json").write_text("broken")
    learn_secrets(by_files, config=config, files=path.iterdir())
    for secrets in (by_plan, by_files, by_running):
        assert secrets.text(text) == "[REDACTED] " * 3 + "Llanfairpwllgwyngyll"
    assert by_files.text("from-a-plugin") == "[REDACTED]"


def test_a_secret_that_the_runtime_was_given_reaches_no_checkpoint(bundle, home):
    async def run(plan):
        async with Runtime(secrets=Secrets([PHRASE])) as runtime:
            await runtime.run(plan, {"payload": PHRASE})
            await runtime.run(plan, {"payload": "an ordinary text"})

    with open_flow(bundle([START, log("end")])) as plan:
        asyncio.run(run(plan))
    stored = (home / ".agenarc/checkpoints/runs.sqlite3").read_bytes()
    assert (b"battery" in stored, b"an ordinary text" in stored) == (False, True)


def test_a_field_of_an_event_is_taken_off_the_disk_though_it_came_before(bundle, home):
    password = "Xy91zz-made-up"

    async def run(plan):
        async with Runtime() as runtime:
            first = await runtime.run(plan, {"payload": f"Try {password}"})
            await runtime.run(plan, {"payload": {"user": {"password": password}}})
            stored = b"".join(f.read_bytes() for f in home.glob(".agenarc/checkpoints/*"))
            assert password.encode() not in stored
            return (await runtime.resume(plan, first.run_id)).context.get("payload")

    with open_flow(bundle([START, log("end")])) as plan:
        assert asyncio.run(run(plan)) == f"Try {password}"


def test_an_answer_loses_only_what_is_known_to_be_secret():
    secrets = Secrets([PHRASE])
    secrets.add_fields({"password": "Xy91zz-made-up"})
    text = f"{SHAPED[1]} {SHAPED[2]} Xy91zz-made-up"
    stream = SecretStream(secrets, is_answer=True)
    streamed = "".join(map(stream.add, f"{text} {PHRASE}")) + stream.flush()
    assert streamed == secrets.answer(f"{text} {PHRASE}") == f"{text} [REDACTED]"
    assert secrets.text(text).count("[REDACTED]") == 3
