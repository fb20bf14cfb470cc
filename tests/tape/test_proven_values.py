"""What binds: on a proven tape what was seen to vary, and on any other what the guess allows."""

import json
import os
import random
import secrets
import tempfile
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from uuid import UUID, uuid1, uuid4, uuid5

import pytest

from agenarc import LedgerError, play, record
from agenarc.tape import Request, encode_reply, read_tape
from agenarc.tape.file.format import write_tape
from agenarc.tape.matching.bindings import Bindings
from tests.support import calling, result, system, user
from tests.upstream import saying

A, B = str(uuid4()), str(uuid4())


def send(player, *messages, **fields):
    """Asks a model that repeats the last message, and gives what it said."""
    body = json.dumps({"model": "m", "messages": messages, **fields}).encode()
    request = Request("POST", "http://model.invalid/v1/chat/completions", {}, body)
    answer = player.respond(request)
    if hasattr(answer, "outgoing"):
        reply = encode_reply(saying(f"Re: {messages[-1]['content']}"), request)
        answer.begin(200, reply.headers)
        answer.feed(reply.content)
        answer.end()
    return player.calls[-1].reply and player.calls[-1].reply.text


def from_tool(player, value):
    text = value if isinstance(value, str) else json.dumps(value)
    return send(player, user("Go"), calling("1"), result("1", text))


def recorded(path, agent):
    with record(path, intercept=False) as recorder:
        agent(recorder)


def proven(path, agent):
    recorded(path, agent)
    with play(path, intercept=False, proves=True) as player:
        agent(player)
    write_tape(replace(read_tape(path), varies=player.varies), path)
    return player.varies


def passes(path, agent, **options):
    with suppress(LedgerError), play(path, intercept=False, **options) as player:
        agent(player)
    return player.ledger.clean


def temporary_name(**options):
    with tempfile.NamedTemporaryFile(**options) as file:
        return file.name


GENERATED = {
    "UUID": lambda: f"order_{uuid4()}",
    "UUID of a time": lambda: str(uuid1(random.getrandbits(48), random.getrandbits(14))),
    "UUID of a name": lambda: str(uuid5(UUID(A), secrets.token_hex())),
    "hex": lambda: uuid4().hex,
    "short hex": lambda: f"req_{secrets.token_hex(4)}",
    "upper-case hex": lambda: f"TCK-{secrets.token_hex(5).upper()}",
    "URL-safe": lambda: f"https://shop.test/r/{secrets.token_urlsafe(16)}?x=1",
    "letters": lambda: "".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=16)),
    "base 36": lambda: "".join(random.choices("0123456789abcxyz", k=random.randint(10, 12))),
    "dated": lambda: f"INV-20260301-{random.randrange(24):02}{random.randrange(10**4):04}",
    "confirmation": lambda: json.dumps({"confirmation": random.randrange(10**5, 10**6)}),
    "code in a sentence": lambda: f"your code is {random.randrange(10**5, 10**6)}",
    "id of any length": lambda: json.dumps({"id": random.randrange(10 ** random.randint(5, 10))}),
    "temporary file": temporary_name,
    "named temporary file": lambda: temporary_name(prefix="report-", suffix=".csv"),
    "numbered": lambda: f"ORD-{random.randrange(10**5, 10**6)}",
    "long number": lambda: str(random.randrange(10**9, 3 * 10**9)),
    "port": lambda: f"http://127.0.0.1:{random.randrange(1024, 65536)}/",
    "after a line break": lambda: json.dumps({"log": f"made\n{secrets.token_hex(6)}"}),
}


@pytest.mark.parametrize("name", GENERATED)
def test_what_varied_in_the_proof_binds_and_is_written_back(tape_path, name):
    def agent(player):
        text = f"Made {GENERATED[name]()} for you"
        said = send(player, user(text))
        assert said == f"Re: {text}"
        send(player, user(text), {"role": "assistant", "content": said}, user("Thanks"))

    random.seed(name)
    assert proven(tape_path, agent)
    assert all(passes(tape_path, agent) for _ in range(5))
    assert not passes(tape_path, lambda player: send(player, user("Made None for you")))


DURATIONS = ["took {} ms", "done in {}s", '{{"elapsed": {}}}', '{{"wait_ms": {}}}']


@pytest.mark.parametrize("wording", DURATIONS)
def test_a_duration_may_vary_but_not_an_amount_beside_it(tape_path, wording):
    seconds = iter([12, 0.25, 1340, 7])

    def agent(player, amount=12):
        from_tool(player, wording.format(next(seconds)))
        from_tool(player, {"amount": amount})

    proven(tape_path, agent)
    assert passes(tape_path, agent)
    assert not passes(tape_path, lambda player: agent(player, 13))


def test_a_duration_keeps_its_unit_and_may_be_a_timedelta_or_a_field(tape_path):
    def agent(player, unit="ms"):
        spent = random.random()
        from_tool(player, f"took {spent} {unit}, or {timedelta(seconds=spent)}")
        send(player, user("Hi"), extra={"latency": spent})

    proven(tape_path, agent)
    assert passes(tape_path, agent)
    assert not passes(tape_path, lambda player: agent(player, "s"))


@pytest.mark.parametrize(
    "texts",
    [
        ("Balance: 100", "Balance: 90"),
        ('{"total": 1250000}', '{"total": 1249000}'),
        ("It is approved", "It is rejected"),
        ("Due 2020-01-01", "Due 2020-03-05"),
        (f"Order {A}", f"Order {UUID(int=0)}"),
    ],
)
def test_a_proof_fails_on_a_difference_that_nothing_generated(tape_path, texts):
    recorded(tape_path, lambda player: from_tool(player, texts[0]))
    assert not passes(tape_path, lambda player: from_tool(player, texts[1]), proves=True)


@pytest.mark.parametrize("stub", [0, 1, "000000"])
def test_a_random_number_does_not_bind_to_a_stub(tape_path, stub):
    numbers = iter([482193, 771204, 90417])
    proven(tape_path, lambda player: from_tool(player, f"order_id={next(numbers)}"))
    assert passes(tape_path, lambda player: from_tool(player, f"order_id={next(numbers)}"))
    assert not passes(tape_path, lambda player: from_tool(player, f"order_id={stub}"))


def test_what_was_equal_in_the_proof_is_a_constant(tape_path):
    def agent(player, tenant=A, commit="3f9a01bc", twice=None):
        run = secrets.token_hex(4)
        rules = f"Tenant {tenant} at {commit}. Job {uuid4()}, run {run}."
        send(player, system(rules), user(f"Log to {twice or run}"))

    assert len(proven(tape_path, agent)) == 2
    assert passes(tape_path, agent)
    for change in ({"tenant": B}, {"commit": "77c0d1e2"}, {"twice": "77c0d1e2"}):
        assert not passes(tape_path, lambda player, change=change: agent(player, **change))


def test_an_id_that_the_model_rewords_is_written_back(upstream, tape_path):
    def agent(player):
        number = random.randrange(10**4, 10**5)
        said = from_tool(player, {"id": number})
        send(player, user(f"Ship **{number}**"))
        assert str(number) in said

    proven(tape_path, agent)
    assert passes(tape_path, agent)


def test_labels_are_compared_unless_they_were_seen_to_vary(tape_path):
    names = iter(["ann", "bo", *["cy"] * 9])

    def agent(player, tenant="acme", store=False):
        metadata = {"tenant": tenant, "trace": secrets.token_hex(3)}
        send(player, user("Hi"), user=next(names), metadata=metadata, store=store)

    assert proven(tape_path, agent) == ["metadata.trace", "user"]
    assert passes(tape_path, agent)
    assert not passes(tape_path, lambda player: agent(player, tenant="initech"))
    assert not passes(tape_path, lambda player: agent(player, store=True))


@pytest.mark.parametrize(
    ("before", "after", "is_same"),
    [
        ({"user": "ann"}, {"user": "bo"}, False),
        ({"store": False}, {"store": True}, False),
        ({}, {"metadata": {"tenant": "acme"}}, False),
        ({"user": str(uuid4())}, {"user": str(uuid4())}, True),
        (*({"metadata": {"trace": f"t_{secrets.token_hex(8)}"}} for _ in "ab"), True),
    ],
)
def test_without_a_proof_only_a_generated_label_may_differ(tape_path, before, after, is_same):
    recorded(tape_path, lambda player: send(player, user("Hi"), **before))
    assert passes(tape_path, lambda player: send(player, user("Hi"), **after)) == is_same


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([{"payer": A, "payee": B}], [{"payer": B, "payee": A}]),
        ([A], [str(UUID(int=0))]),
        ([A], [str(uuid5(UUID(A), "other"))]),
        (["11111111-1111-4111-8111-111111111111"], ["22222222-2222-4222-8222-222222222222"]),
        ([f"Made {A}", f"Paid {A}"], [f"Made {A}", f"Paid {B}"]),
    ],
)
def test_without_a_proof_an_id_binds_to_no_other_of_the_tape_or_of_another_kind(
    tape_path, before, after
):
    recorded(tape_path, lambda player: [from_tool(player, value) for value in before])
    assert not passes(tape_path, lambda player: [from_tool(player, value) for value in after])


@pytest.mark.parametrize("prepare", [recorded, proven])
def test_requests_that_differ_only_by_an_id_are_not_each_compared_with_all(
    tape_path, monkeypatch, prepare
):
    def agent(player):
        ids = [str(uuid4()) for _ in range(40)]
        for made in ids:
            from_tool(player, f"Made {made}")
        for made in random.sample(ids, len(ids)):
            assert from_tool(player, f"Sent {made}") == f"Re: Sent {made}"

    prepare(tape_path, agent)
    compare, compared = Bindings.compare, []
    monkeypatch.setattr(Bindings, "compare", lambda *args: compared.append(1) or compare(*args))
    assert passes(tape_path, agent)
    assert len(compared) == 80


def test_the_root_of_the_project_is_bound_as_a_whole_path(tmp_path):
    def agent(player, root):
        text = f"Docs are in {root}{os.sep}docs, and not in {tmp_path / 'one'}-old."
        assert send(player, user(text)) == f"Re: {text}"
        assert str(root) in player.without_secrets(text)

    one, two = tmp_path / "one", tmp_path / "två dir"
    (one / ".git").mkdir(parents=True)
    recorded(one / "tests" / "a.tape.yaml", lambda player: agent(player, one))
    one.rename(two)
    assert passes(two / "tests" / "a.tape.yaml", lambda player: agent(player, two))


def test_a_tape_that_spells_out_the_root_still_binds(tmp_path):
    def agent(player):
        send(player, system(f"In {tmp_path}, job {uuid4()}"), user("Hi"))

    recorded(path := tmp_path / "a.tape.yaml", agent)
    path.write_text(path.read_text().replace("<<tape:root:1>>", str(tmp_path)))
    assert passes(path, agent)


def test_agentscopes_ids_bind_whichever_client_sends_them(tape_path):
    def agent(player):
        rules = (
            f"You're within a session (id={uuid4().hex}). You have a workspace at "
            f"/srv/{uuid4().hex} with the following structure"
        )
        send(player, system(rules), user("Hi"))

    recorded(tape_path, agent)
    assert passes(tape_path, agent)
