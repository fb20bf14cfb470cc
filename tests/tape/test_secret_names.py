"""On a tape a secret is a named placeholder. All else stays."""

import json
import os
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenarc import LedgerError
from agenarc._base.secrets import Secrets
from agenarc.tape import NotAccepted, Request, accept_drift, open_player, read_tape
from agenarc.tape.wire import Response, decode_reply, json_response
from tests.support import agenarc_in_process
from tests.tape.plain_agent import A, B, C, ask, fetch, send, system, with_result, written
from tests.tape.plain_agent import run as run

SHAPED = "sk-proj-Madeup0123456789abcdefghij"
EMAIL = r"[\w.+-]+@[\w-]+\.test"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("PGPASSWORD", "Sh0rt!pw", None),
        ("MYSQL_PWD", "correct horse battery", None),
        ("DB_PASS", A, None),
        ("STRIPE_KEY", A, None),
        ("COSMOS_PRIMARY_KEY", "Zm9yLXRlc3Rz/X29ubHk4N2+FjQ2Q5==", None),
        ("GITHUB_PAT", A, None),
        ("SECRET_KEY_BASE", "0f3a9c" * 6, None),
        ("API_KEYS", f"{A},{B}", B),
        ("ALERT_WEBHOOK_URL", f"https://hooks.test/services/T0/B0/{A}", A),
        ("SENTRY_DSN", f"https://{A}@sentry.test/7", A),
        ("DATABASE_URL", "postgres://app:p%40ss-w0rd@db.test/shop", "p@ss-w0rd"),
        ("SSHPASS", A, None),
        ("OTEL_EXPORTER_OTLP_HEADERS", f"x-team={A},x-dataset=production", A),
        ("SHOP_CREDENTIALS", json.dumps({"user": "ann", "password": A}), A),
        ("STORAGE", f"AccountName=shop;AccountKey={A};Suffix=x", A),
    ],
    ids=lambda text: str(text)[:12],  # pytest puts a test's id in the environment
)
def test_a_variable_that_is_set_and_removed_again_is_learned(run, tape_path, name, value, secret):
    secret = secret or value

    def agent(player):
        os.environ[name] = value
        del os.environ[name]
        return ask(player, f"It said {secret} to me", says=[f"Drop {secret} then"])

    assert run(agent, "all") == run(agent) == f"Drop {secret} then"
    assert secret not in written(tape_path)
    assert f"__secret.{name}" in tape_path.read_text()


def test_a_dotenv_file_is_learned_though_nothing_loads_it(run, tape_path):
    (dotenv := tape_path.with_name(".env")).write_text(
        f'export SHOP_API_KEY="{A}"\nB_PASS={B} # old\n'
    )
    run(lambda player: ask(player, f"{A} and {B}"), "all")
    dotenv.unlink()
    assert "__secret.SHOP_API_KEY__ and __secret.B_PASS__" in written(tape_path)


def test_the_projects_other_dotenv_files_count_too(run, tape_path):
    (folder := tape_path.with_name("config")).mkdir()
    (folder / ".env.prod").write_text(f"PGPASSWORD={A}&{B}")
    (folder / ".env.example").write_text(f"PGPASSWORD={C}")
    (folder / "db.env").write_text("POSTGRES_PASSWORD=shop_dev")
    for mode in ("all", None):
        run(lambda player: ask(player, f"{A}&{B} was refused by shop_dev, as was {C}"), mode)
    assert f"__secret.pgpassword__ was refused by shop_dev, as was {C}" in tape_path.read_text()


def test_a_tape_that_hid_only_some_of_what_is_known_by_now_still_matches(run, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", A)
    run(lambda player: ask(player, f"{A} and {B}"), "all")
    monkeypatch.setenv("PGPASSWORD", B)
    run(lambda player: ask(player, f"{A} and {B}"))
    with pytest.raises(LedgerError):
        run(lambda player: ask(player, f"{A} and {C}"))


def test_a_password_that_is_a_number_is_hidden(run, tape_path):
    for mode in ("all", None):
        run(lambda player: ask(player, "Hi", *with_result('{"password": 83920174}')), mode)
    assert "83920174" not in written(tape_path)


ORDINARY = {
    "SORT_KEY": "created_at",
    "PRIMARY_KEY": "customer_order_id",
    "PARTITION_KEY": "TENANT#2024",
    "S3_KEY": "reports/2024/q3-summary.csv",
    "SSH_KEY": "/home/ann/.ssh/id_ed25519",
    "FEATURE_KEY": "newCheckoutFlow",
    "FOREIGN_KEY": "access_token_id",
    "INIT_PWD": "/home/ann/shop",
    "LOCAL_API_KEY": "UNUSED",
    "MYSQL_ROOT_PASSWORD": "123456",
    "MAX_TOKEN": "128000",
    "FIRST_PASS": "enabled",
    "TOKEN_URL": "https://login.test/oauth2/token",
    "WEBHOOK_URL": "https://shop.test/hooks/orders",
    "DATABASE_URL": "postgresql://user:password@localhost/db",
}
HARMLESS = [
    *ORDINARY.values(),
    "customer-support",
    "https://shop.test/items?token=page2of17items",
    "https://jira.test/b?key=PROJECT-10001",
    "password: required",
    "\npassword=read_key(path2),\n",
    "\npassword: Optional[Text2]\n",
    "\n    password,\n    kdf_rounds=self._rounds2,\n",
    "\nname,password\nann,required\n",
    '{"api_keys": ["billing-service", "reports"]}',
    "api_key=settings.api_key",
    "\npassword=row[2].value,\n",
    "SHOP_API_KEY = self.api_key",
    '{"password": "<your password>", "page_token": "Zm9yLXRlc3Rz1"}',
]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(HARMLESS) | st.from_regex(r"[^\W\d]{1,9}", fullmatch=True)))
def test_a_text_with_no_secret_is_never_changed(run, tape_path, monkeypatch, words):
    for name, value in ORDINARY.items():
        monkeypatch.setenv(name, value)
    text, headers = f"See {' '.join(words)}", {"x-routing-key": "customer-support"}
    tape_path.unlink(missing_ok=True)
    run(lambda player: ask(player, text, says=[text], headers=headers), "all")
    (turn,) = read_tape(tape_path).turns
    assert turn.sent.prompt.user == decode_reply(turn.response, turn.sent.dialect).text == text
    assert Secrets().text(text) == text


WAYS = {
    "header": lambda player, s: ask(player, "Hi", headers={"x-api-key": s}),
    "result": lambda player, s: ask(player, "Hi", *with_result(json.dumps({"access_token": s}))),
    "printed": lambda player, s: ask(player, "Hi", *with_result(f"got {{'apiKey': '{s}'}}")),
    "dump": lambda player, s: ask(player, "Hi", *with_result(f"HOME=/x\nSMTP_PASS={s}\n")),
    "argument": lambda player, s: ask(player, "Log in", arguments={"password": s}),
    "server": lambda player, s: fetch(player, "login", {"session": {"refresh_token": s}}),
    "event": lambda player, s: player.note_secrets({"payload": {"client_secret": s}}),
}


@settings(max_examples=20)
@given(
    st.from_regex(r"Zq7[A-Za-z0-9]{10}[A-Za-z0-9+/=!-]{0,8}9", fullmatch=True),
    st.sampled_from(sorted(WAYS)),
    st.sets(st.integers(1, 25)),
    st.booleans(),
)
def test_a_planted_secret_reaches_no_file_though_it_is_learned_late(
    run, tape_path, secret, way, cuts, stream
):
    text = f"Is {secret} right?"
    pieces = [text[start:end] for start, end in pairwise([0, *sorted(cuts), 99])]

    def agent(player):
        said = ask(player, text, says=pieces, stream=stream)
        WAYS[way](player, secret)
        return said

    tape_path.unlink(missing_ok=True)
    assert run(agent, "all") == run(agent) == text
    with pytest.raises(LedgerError, match="1 drift") as caught:
        run(
            lambda player: (
                ask(player, system("New"), text, stream=stream),
                WAYS[way](player, secret),
            )
        )
    if way not in ("server", "argument"):  # which tell a replay nothing but the placeholder
        assert secret[:13] not in str(caught.value)
    assert secret[:13] not in written(tape_path)


@pytest.mark.parametrize(
    "old", [None, f"turns:\n- say: {A}", f"<<<<<<< a\n- {A}\n=======\n>>>>>>> b"]
)
def test_a_backup_and_a_journal_lose_what_was_learned_after_them(run, tape_path, monkeypatch, old):
    tape_path.write_text(old) if old else run(lambda p: ask(p, f"Use {A}", says=[A]), "all")
    recorder = open_player(tape_path, "all")
    ask(recorder, f"Now {A}")
    monkeypatch.setenv("SHOP_KEY", A)
    ask(recorder, "Then")
    assert A not in next(tape_path.parent.glob("*.journal")).read_text()
    recorder.close()
    assert "__secret.SHOP_KEY" in next(tape_path.parent.glob("*.bak")).read_text()
    assert A not in written(tape_path)


def two_keys(first, second, rules="Be kind"):
    def agent(player):
        ask(player, system(rules), f"Shop: {first}, bank: {second}.")
        return ask(player, f"Again {first}", says=[f"Use {first} and {second}"])

    return agent


@pytest.fixture
def recorded_keys(run, monkeypatch):
    def set_keys(*values):
        for name, value in zip(("SHOP_API_KEY", "BANK_API_KEY"), values, strict=True):
            monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)

    set_keys(A, B)
    run(two_keys(A, B), "all")
    return set_keys


@pytest.mark.parametrize(
    ("variables", "sent"),
    [
        ((A, B), (A, B)),
        ((C, A), (C, A)),
        (("x", "test"), ("x", "test")),
        ((C, C), (C, C)),
        ((None, None), ("None", "None")),
        ((None, None), ("", "")),
        ((None, B), (C, B)),
    ],
)
def test_a_replay_gets_back_its_own_values(run, recorded_keys, variables, sent):
    recorded_keys(*variables)
    assert run(two_keys(*sent)) == "Use {} and {}".format(*sent)
    with pytest.raises(LedgerError, match="2 calls, 1 drift\n"):
        run(two_keys(*sent, rules="Be brief"))


@pytest.mark.parametrize(
    ("variables", "sent"),
    [
        ((A, B), (B, A)),
        (("x", "test"), ("test", "x")),
        ((None, B), (B, B)),
        ((A, B), ("NOWHERE", B)),
        ((None, None), (C, C)),
    ],
)
def test_a_swapped_or_wrong_secret_fails(run, recorded_keys, variables, sent):
    recorded_keys(*variables)
    with pytest.raises(LedgerError, match="miss"):
        run(two_keys(*sent))


def test_a_placeholder_keeps_the_first_value_that_it_took(run, recorded_keys):
    recorded_keys(None, None)
    with pytest.raises(LedgerError, match="1 miss"):
        run(lambda p: (ask(p, system("Be kind"), "Shop: a, bank: b."), ask(p, "Again b")))


def test_tokens_that_a_server_handed_out_must_come_back_each_in_its_place(run, tape_path):
    xml = f"<a><AccessToken>{A}</AccessToken><RefreshToken>{B}</RefreshToken></a>".encode()

    def agent(player, pick=lambda first, second: (first, second)):
        got = fetch(player, "login", Response(200, {"content-type": "text/xml"}, [xml]))
        first, second = pick(*(field.text for field in ElementTree.fromstring(got.content)))
        fetch(player, f"orders/{first}", body={"refresh_token": second})

    run(agent, "all")
    run(agent)
    assert "madeup" not in written(tape_path)
    for pick in (lambda a, b: (b, a), lambda a, b: (a, C), lambda a, b: (a, a)):
        with pytest.raises(LedgerError, match="1 miss"):
            run(lambda player, pick=pick: agent(player, pick))


@pytest.mark.parametrize("value", ["Secret1", SHAPED, "pg://app:hunter22@db.test/x"])
def test_what_only_the_model_made_up_is_no_secret(run, tape_path, value):
    def agent(player):
        arguments = ask(player, "Make an account", arguments={"password": value})
        fetch(player, "accounts", arguments, body=arguments)
        ask(player, "Make an account", *with_result(*[json.dumps(arguments)] * 2))
        return arguments

    assert run(agent, "all") == run(agent) == {"password": value}
    assert "__secret" not in written(tape_path)


def test_a_key_that_a_hosted_tool_told_the_model_is_not_made_up(run, tape_path):
    found = {"type": "mcp_call", "id": "m1", "name": "read", "arguments": "{}", "output": SHAPED}
    said = {"type": "message", "content": [{"type": "output_text", "text": f"It is {SHAPED}"}]}
    request = Request("POST", "https://a.invalid/v1/responses", {}, b'{"model":"m","input":"Hi"}')
    answer = json_response(200, {"status": "completed", "output": [found, said]})
    run(lambda player: send(player, request, answer), "all")
    assert SHAPED not in written(tape_path)


def test_a_secret_with_quotes_is_written_back_into_arguments(run, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", A)
    run(lambda player: ask(player, "Go", arguments={"with": A}), "all")
    monkeypatch.setenv("DB_PASSWORD", odd := 'a"b\\cé1')
    assert run(lambda player: ask(player, "Go")) == {"with": odd}


def test_accepting_a_run_that_lacked_a_secret_does_not_erase_its_name(run, tape_path, monkeypatch):
    def drift(rules):
        with pytest.raises(LedgerError, match="1 drift"):
            run(lambda player: ask(player, system(rules), "Hi"))

    with monkeypatch.context() as keyed:
        keyed.setenv("SHOP_KEY", A)
        run(lambda player: ask(player, system(f"Be brief. {A}"), "Hi"), "all")
    drift("Stay warm: the key is none")
    with pytest.raises(NotAccepted, match="SHOP_KEY"):
        accept_drift(tape_path)
    monkeypatch.setenv("SHOP_KEY", B)
    drift("Use no key")
    assert accept_drift(tape_path)


def test_what_is_shown_of_an_older_tape_holds_nothing_that_is_known_by_now(run, tape_path):
    folder, data = tape_path.parent, f"{A} ann@shop.test"
    run(lambda player: ask(player, "Hi", *with_result(data), says=[data]), "all")
    old = tape_path.rename(folder / "old.tape.yaml")
    run(lambda player: ask(player, "Hi", *with_result("none")), "all")
    (folder / ".env").write_text(f"SHOP_KEY={A}")
    (folder / "agenarc.yaml").write_text(f"redact: ['{EMAIL}']")
    commands = [("show", old), ("diff", old, tape_path), ("export", old, "-o", "out.yaml")]
    outputs = [agenarc_in_process("tape", *map(str, one), cwd=folder).stdout for one in commands]
    for text in (*outputs[:2], (folder / "out.yaml").read_text()):
        assert "__redacted." in text
        assert A not in text
        assert "ann@" not in text
