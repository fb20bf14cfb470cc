"""`cost` and `seconds`."""

import re
import time
from dataclasses import replace

import pytest
from openai import OpenAI

from agenarc import play
from agenarc.cases import ExpectationFailed, assert_calls
from agenarc.errors import RunFailed
from agenarc.tape import Usage, read_tape
from tests.cases.conftest import chat
from tests.upstream import saying

MILLION = {"input": 1_000_000, "output": 1_000_000}
AGENT = """
import os
from concurrent.futures import ThreadPoolExecutor
from openai import OpenAI

def ask(text):
    messages = [{"role": "user", "content": text}]
    made = OpenAI().chat.completions.create(model=os.environ["MODEL"], messages=messages)
    return made.choices[0].message.content

def at_once(text):
    with ThreadPoolExecutor() as pool:
        return "".join(pool.map(ask, "abc"))
"""


def test_cost_and_seconds_are_budgets(suite):
    def add(name, model, expect, usage=MILLION, seconds=None, **keys):
        turn = {"say": "Hi", "usage": usage} | ({"seconds": seconds} if seconds else {})
        target = {"python": "paid:ask"}
        suite.add(name, target, chat(**expect), turns=[turn], env={"MODEL": model}, **keys)

    suite.write("paid.py", AGENT)
    suite.write("agenarc.yaml", "prices: {ours: {input: 1, output: 2, cached: 0.5}}")
    add("listed", "gpt-4o-mini", {"cost": 0.75, "seconds": 2}, seconds=2)
    add("dear", "gpt-4o-mini", {"cost": 0.74})
    add("cached", "gpt-4o-mini", {"cost": 0.675}, MILLION | {"cached": 1_000_000})
    add("suites", "ours", {"cost": {"equals": 2.75}}, MILLION | {"cached": 500_000})
    add("own", "ours", {"cost": 0}, prices={"ours": {"input": 0, "output": 0}})
    add("unpriced", "homemade-7b", {"cost": 1000})
    add("guessed", "gpt-4o-mini", {"cost": 1000}, usage=None)
    add("slow", "ours", {"seconds": 1.9}, seconds=2)
    add("untimed", "ours", {"seconds": 1000})
    done = suite.assert_verdicts(
        {
            "dear": "0.75",
            "unpriced": "cannot check cost: the price of 'homemade-7b' is not known",
            "guessed": "its tokens are only a guess",
            "slow": "2.0",
            "untimed": "cannot check seconds",
        }
    )
    spent = {name: (c["cost"], c["recorded_seconds"]) for name, c in done.checks.items()}
    assert (spent["listed"], spent["unpriced"]) == ((0.75, 2), (None, None))
    assert "Cost at least $" in done.stdout


def test_a_recording_keeps_its_price_and_its_time(suite, upstream):
    suite.write("paid.py", AGENT)
    suite.add("asks", {"python": "paid:at_once"}, chat(seconds={"min": 0.3}), env={"MODEL": "o3"})
    upstream.answer = lambda request: time.sleep(0.3) or replace(saying("Hi"), usage=Usage(9, 1))
    recorded = suite.lab("record", ".", OPENAI_BASE_URL=upstream.url, OPENAI_API_KEY="a")
    assert recorded.returncode == 0, recorded.stdout
    today = suite.run().checks["asks"]
    tape = suite.folder / "asks.tape.yaml"
    durations = [turn.seconds for turn in read_tape(tape).turns]
    assert max(durations) <= today["recorded_seconds"] < sum(durations)  # the calls overlapped
    tape.write_text(re.sub(r"(recorded_at: '?)[\d-]{10}", r"\g<1>2025-05-01", tape.read_text()))
    assert suite.run().checks["asks"]["cost"] == pytest.approx(5 * today["cost"])  # o3's old price


def test_the_model_that_answered_is_the_one_that_is_paid_for(suite, upstream):
    suite.write("paid.py", AGENT)
    prices = {"asked": {"input": 1e6, "output": 0}, "other": {"input": 2e6, "output": 0}}
    keys = {"env": {"MODEL": "asked"}, "prices": prices}
    variants = {"own": None, "local": {"provider": "local"}}
    suite.add("a", {"python": "paid:ask"}, chat(calls=1), variants=variants, **keys)
    upstream.answer = lambda _: replace(saying("Hi"), usage=Usage(9, 1))
    local = {"AGENARC_LOCAL_BASE_URL": f"{upstream.url}/v1", "AGENARC_LOCAL_MODEL": "other"}
    suite.lab("record", ".", OPENAI_BASE_URL=upstream.url, OPENAI_API_KEY="a", **local)
    assert [check["cost"] for check in suite.run().checks.values()] == [9, 18]


def test_embeddings_are_paid_for_too(tmp_path):
    (path := tmp_path / "a.tape.yaml").write_text("version: 1\nturns: []")
    with play(path) as player:
        client = OpenAI(base_url="http://provider.invalid/v1", api_key="a")
        client.embeddings.create(model="text-embedding-3-small", input="tea " * 900)
        with pytest.raises(ExpectationFailed, match=r"2\.4e-05"):
            assert_calls(player, cost=0)
        client.embeddings.create(model="homemade", input="tea")
        with pytest.raises(RunFailed, match="cannot check cost"):
            assert_calls(player, cost=1)
