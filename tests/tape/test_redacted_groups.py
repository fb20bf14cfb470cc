"""Where a pattern's value ends in JSON and other printed data."""

import json
import re

import pytest

from agenarc import LedgerError
from agenarc.tape import leaks_in, read_tape
from tests.tape.plain_agent import ask, fetch, with_result, written
from tests.tape.plain_agent import run as run

ORDERS = [{"for": 'Customer: Ann "Annie" Lee', "n": 1}, {"for": "Customer: Bob Ray", "n": 2}]


@pytest.fixture(autouse=True)
def private(tape_path):
    tape_path.with_name("agenarc.yaml").write_text(r"redact: ['Customer: (?P<value>.+)']")


@pytest.mark.parametrize("is_fetched", [True, False])
def test_a_value_ends_with_its_string_in_json(run, tape_path, is_fetched):
    def calls(player):
        orders = json.loads(fetch(player, "orders", ORDERS).content) if is_fetched else ORDERS
        result = with_result(json.dumps(orders))
        return ask(player, "Hi", *result, says=['Ann "Annie" Lee and Bob Ray'])

    said = run(calls, "all")
    assert not re.search("Ann|Bob|Lee", written(tape_path))
    assert (run(calls) == said) != is_fetched


def test_an_older_stand_in_that_took_in_the_rest_of_the_json_still_matches(run, tape_path):
    result = json.dumps(ORDERS[1])
    run(lambda player: ask(player, "Hi", *with_result(result.replace('"C', '"*"C'))), "all")
    tape_path.write_text(tape_path.read_text().replace('"*"C', '"C'))
    assert run(lambda player: ask(player, "Hi", *with_result(result))) == "ok"


@pytest.mark.parametrize(
    ("pattern", "result"),
    [
        (r"ssn\W+\d{3}-\d+", '{"ssn": "078-1120"}'),
        (r"ssn\W+\d{3}-\d+", '["ssn", "078-1120"]'),
        (r"s(?P<value>sn.*)", '{"ssn": "078-1120"}'),
        (r"(?P<value>ssn\W+\d{3}-\d+)", '["ssn", "078-1120"]'),
        (r'phones": \["(?P<value>[^\]]+)', '{"phones": ["555-0111", "555-1120"]}'),
        ("Patient: (?P<value>.+)", '[ER] "Ow," he said.\nPatient: Bob, 6\'1", room 1120'),
        ("Customer: (?P<value>.+)", '<a title="Customer: Bob" href="/c-1120">'),
        ("Address: (?P<value>.+)", "VALUES ('Address: Main St', 'Flat 1120')"),
        ("(?s)Address:(?P<value>.+)", '["Address: Main Street", "Flat 1120"]'),
        ("Customer: (?P<value>.+)", '"for"\n"Customer: Robert ""Bob"" 1120"'),
    ],
)
def test_a_match_that_needs_what_follows_its_string_is_not_cut(run, tape_path, pattern, result):
    tape_path.with_name("agenarc.yaml").write_text(json.dumps({"redact": [pattern]}))
    for mode in ("all", None):
        run(lambda player: ask(player, "Hi", *with_result(result)), mode)
    assert not re.search(r"[ -]1120", str(read_tape(tape_path).turns[0].sent.content))


@pytest.mark.parametrize(
    "result",
    [
        json.dumps({"content": [{"text": json.dumps(ORDERS)}]}),
        "\n".join(map(json.dumps, ORDERS)),
        f"Result: {json.dumps(ORDERS)}",
    ],
    ids=["nested", "lines", "after a word"],
)
def test_a_reply_loses_a_name_whose_match_ran_past_its_string(run, tape_path, result):
    def calls(player):
        return ask(player, "Hi", *with_result(result), says=["Hello, Bob Ray"])

    assert run(calls, "all") == run(calls) == "Hello, Bob Ray"
    assert "Bob" not in written(tape_path)
    assert not leaks_in(tape_path)


@pytest.mark.parametrize(
    "printed",
    [
        lambda rows: f"Orders: {json.dumps(rows)}",
        lambda rows: "\n".join(map(json.dumps, rows)),
        lambda rows: json.dumps({"text": json.dumps(rows)}),
        lambda rows: json.dumps(rows, indent=2, ensure_ascii=False),
        lambda rows: "\n".join(f'msg="{row["for"]}" n={row["n"]}' for row in rows),
        lambda rows: json.dumps([json.dumps({"text": json.dumps(rows)})]),
        str,
        lambda rows: str({"text": json.dumps(rows)}),
    ],
    ids=["after a word", "lines", "nested", "indented", "log", "thrice", "repr", "JSON in a repr"],
)
@pytest.mark.parametrize("name", ["José Núñez", "Bob Ray"])
def test_what_a_server_told_can_be_passed_on_in_any_form(run, tape_path, printed, name):
    def relays(number):
        def calls(player):
            names = json.loads(fetch(player, "names", [name, "Ann Lee"]).content)
            rows = [{"for": f"Customer: {one}", "n": number} for one in names]
            ask(player, "Hi", *with_result(printed(rows)), says=[f"Hello, {name}"])

        return calls

    for mode in ("all", None):
        run(relays(1), mode)
    assert not re.search("Jos|Bob|Ann", written(tape_path))
    with pytest.raises(LedgerError):
        run(relays(2))


def test_a_reply_loses_a_name_that_was_matched_with_its_quotes(run, tape_path):
    tape_path.with_name("agenarc.yaml").write_text(r"""redact: ['"name":\s*(?P<value>[^,}]+)']""")

    def calls(player):
        return ask(player, "Hi", *with_result('{"name": "Bob Ray"}'), says=["Hi, Bob Ray"])

    assert run(calls, "all") == run(calls) == "Hi, Bob Ray"
    assert "Bob" not in written(tape_path)


@pytest.mark.parametrize("pattern", [r'"name":\s*(?P<value>[^,}]+)', '"name": (?P<value>.+)'])
def test_a_name_in_quotes_that_a_server_told_can_be_passed_on(run, tape_path, pattern):
    tape_path.with_name("agenarc.yaml").write_text(json.dumps({"redact": [pattern]}))

    def calls(player):
        told = json.loads(fetch(player, "user", {"name": "Bob Ray"}).content)
        return ask(player, "Hi", *with_result(json.dumps(told)))

    assert run(calls, "all") == run(calls)
    assert "Bob" not in written(tape_path)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_backslash_in_a_value_comes_back_as_it_was(run, tape_path, depth):
    login, result = "CORP\\nancy", {"for": "Customer: CORP\\nancy", "n": 1}
    for _ in range(depth):
        result = json.dumps([result])

    def calls(player):
        return ask(player, "Hi", *with_result(result), says=[f"Hi {login}"])

    assert run(calls, "all") == run(calls) == f"Hi {login}"
    assert "ancy" not in written(tape_path)
