"""Choosing cases by name, tag, column and last verdict, and what a result shows of its row."""

import json
import re

import pytest

from agenarc.cases import Selection, load_cases
from agenarc.errors import AgenArcError
from tests.cases.conftest import chat, say
from tests.support import python_in_fork

ROWS = [
    {"id": "a", "locale": "pt-BR", "size": 1},
    {"id": "b", "locale": "en", "size": 1},
    {"id": "c", "locale": "en", "size": 2},
]


@pytest.fixture
def shop(suite):
    echo, variants = chat(reply="hi"), {"small": None, "large": None}
    suite.add(
        "refund", "echo", echo, tags=["billing", "skip"], title="Money back", variants=variants
    )
    suite.add("greet", "echo", echo, tags=["small talk"], rows=ROWS)
    return suite


def chosen(shop, **options):
    cases = [
        case
        for name in ("greet", "refund")
        for case in load_cases(shop.folder / f"{name}.case.yaml")
    ]
    fits = Selection(**options).fits(cases)
    return " ".join(case.name for case, is_chosen in zip(cases, fits, strict=True) if is_chosen)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"tags": ["billing"]}, "case[small] case[large]"),
        ({"tags": ["billing", "small talk"], "variants": ["large"]}, "case[large]"),
        ({"where": ["locale=en", "size = 1"]}, "b"),
        ({"where": ["id=a", "id=c"]}, "a c"),
        ({"take": 2}, ""),
    ],
)
def test_a_case_must_fit_each_option_by_any_of_its_values(shop, options, names):
    assert chosen(shop, **options) == names


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"tags": ["billing", "biling"]}, "tag 'biling'. Did you mean 'billing'?"),
        ({"variants": ["smal"]}, "Did you mean 'small'?"),
        ({"variants": ["x"]}, "They have: small, large."),
        ({"where": ["Locale=en"]}, "Did you mean 'locale'?"),
        ({"where": ["locale=en", "locale=pt"]}, "No row has that value"),
        ({"where": ["locale"]}, "COLUMN=VALUE"),
    ],
)
def test_an_unknown_name_is_an_error(shop, options, said):
    with pytest.raises(AgenArcError, match=re.escape(said)):
        chosen(shop, **options)


def test_a_selection_comes_before_the_shards_and_is_named_in_the_result(shop):
    done = shop.run("-k", "(money and not small) or ::c", "--shard", "2/2")
    assert (list(done.checks), done.returncode) == (["refund[large]"], 0)
    assert done.report["selection"] == "-k '(money and not small) or ::c'"
    for options, said in {
        ("-k", "nothing"): "No case fits -k nothing",
        ("-k", "a and"): "Wrong expression",
        ("--tag", "billing", "--where", "locale=en", "--shard", "1/2"): "No case fits",
        ("--variant", "smal"): "Did you mean 'small'?",
        ("--failed", "--min-score", "0.5"): "cannot judge",
    }.items():
        done = shop.run(*options)
        assert (done.returncode, said in done.stderr) == (2, True), done.output


def test_failed_follows_partial_runs_shards_and_moved_rows(suite, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")

    def run(*options, words=None, **keys):
        if words:
            rows = [{"word": word} for word in words.split()]
            suite.add("a", "echo", chat("{{word}}", reply={"matches": "^ok"}), rows=rows)
        done = suite.run(*options, HOME=home, **keys)
        return (
            [check["row"]["word"] for check in done.checks.values()]
            if done.returncode < 2
            else done.stderr
        )

    assert "--failed chooses nothing" in run("--failed", words="ok1 confidential wrong")
    run()
    run(target="a.case.yaml::1")
    assert not any(
        "confidential" in str(p) or (p.is_file() and p.stat().st_size) for p in home.rglob("*")
    )
    assert run("--failed", "--shard", "2/2", words="ok1 ok2 ok3 wrong") == ["ok2", "wrong"]
    assert run("--failed", "--shard", "1/2", words="ok1 ok2 ok3") == ["ok3"]
    assert "--failed chooses nothing" in run("--failed")


def test_plain_pytest_chooses_by_tag_and_variant(shop):
    def run(*options):
        slow_to_load = "-pno:langsmith_plugin", "-pno:cassetter"
        command = "-m", "pytest", "-v", "--strict-markers", *slow_to_load
        return python_in_fork(*command, *options, cwd=shop.folder)

    done = run("-m", "billing", "--case-variant", "small")
    assert re.findall(r"(\S+) (PASSED|SKIPPED)", done.stdout) == [
        ("refund.case.yaml::case[small]", "PASSED")
    ], done.stdout
    done = run("--case-tag", "smalltalk")
    assert (done.returncode, "Did you mean 'small talk'?" in done.stderr) == (4, True)


def test_a_result_has_its_row_without_secrets(suite):
    hidden = {"api_key": "k7", "mail": "ann@example.com", "note": "from-the-environment-9931"}
    row = {"size": 2, "essay": "word " * 100 + "END", "nested": {"password": "hunter2-x9"}} | hidden
    keys = {"redact": [r"\w+@example\.com"], "env": {"SHOP_TOKEN": "{{note}}"}, "title": "{{mail}}"}
    suite.add("dies", {"python": "agents:nowhere"}, chat(reply="hi"), rows=[row], **keys)
    suite.write(
        "bearer.py",
        "import os, httpx2\n"
        "def ask(ref):\n"
        "    body = {'model': 'm', 'messages': [{'role': 'user', 'content': 'hi'}]}\n"
        "    url, headers = 'http://provider.invalid/v1/chat/completions', {'x-api-key': ref}\n"
        "    return httpx2.post(url, json=body, headers=headers).status_code\n",
    )
    sent = {"ref": "Zq81-only-the-run-knows-77"}
    step = chat("{{ref}}", reply=200)
    suite.add("runs", {"python": "bearer:ask"}, step, rows=[row | sent], turns=[say("hi")], **keys)
    done = suite.run()
    assert [check["verdict"] for check in done.checks.values()] == ["error", "passed"]
    for check in done.checks.values():
        assert (check["row"]["size"], len(check["row"]["essay"]) < 220) == ("2", True)
    shown = json.dumps(done.report) + done.output
    assert [text for text in (*hidden.values(), *sent.values(), "hunter2") if text in shown] == []
