"""A secret that came in by any way reaches no output."""

import json

import pytest

from agenarc.config import config_path
from tests.cases.conftest import chat, say
from tests.engine.drawing import START, log, node, script, write_bundle

WAYS_IN = """
import os, sys, httpx2

def echo(text):
    return os.environ.get(str(text), text)

def raises(text):
    raise RuntimeError(echo(text))

def dies(text):
    print(echo(text), flush=True)
    os._exit(1)

def loads_dotenv(text):
    os.environ["LATE_API_KEY"] = open(text).read()
    return os.environ["LATE_API_KEY"]

def loads_dotenv_and_dies(text):
    dies(loads_dotenv(text))

def sends(text):
    key = open(text).read()
    body = {"model": "m", "messages": [{"role": "user", "content": key}]}
    url = "http://provider.invalid/v1/chat/completions"
    httpx2.post(url, json=body, headers={"authorization": f"Bearer {key}"}, verify=False)
    return key

def reads(text):
    return open(text).read()

def returns_field(text):
    return {"access_token": reads(text)}

def set_up():
    return {"api_key": reads(os.environ["PLANTED_FILE"])}

if __name__ == "__main__":
    sys.exit(echo(input()))
"""
SECRET = "madeup9f8e7d6c5b4a3210"
FILES = {"html": "r.html", "markdown": "r.md", "junit": "r.xml"}
RED = {"reply": "never this"}


def assert_hidden(suite, count, **variables):
    reports = [f"--report={name}={file}" for name, file in FILES.items()]
    done = suite.run("-v", "--traceback", *reports, **variables)
    assert len(done.checks) == count, done.output
    page = (suite.folder / "r.html").read_text()
    for name, check in done.checks.items():
        assert check["verdict"] != "passed"
        shown = json.dumps(check) + page.partition(f"<strong>{name}.")[2].partition("</details>")[0]
        assert "[REDACTED]" in shown, name
    written = [(suite.folder / file).read_text() for file in (*FILES.values(), "report.json")]
    for text in (done.output, *written):
        assert SECRET[:12] not in text


@pytest.fixture
def planted(suite):
    suite.write("ways.py", WAYS_IN)
    suite.write("planted.txt", SECRET)
    return str(suite.folder / "planted.txt")


def test_a_secret_that_only_one_case_can_know(suite, planted):
    def add(name, function, text, **keys):
        suite.add(name, {"python": f"ways:{function}"}, chat(text, **RED), **keys)

    own = {"SHOP_API_KEY": SECRET}
    for function in ("echo", "raises", "dies"):
        add(f"env-{function}", function, "SHOP_API_KEY", env=own)
    suite.add("command", {"command": ["python", "ways.py"]}, chat("SHOP_API_KEY", **RED), env=own)
    add("dotenv", "loads_dotenv", planted)
    add("dotenv-dies", "loads_dotenv_and_dies", planted)
    add("header", "sends", planted, turns=[say("Hi")])
    add("result", "returns_field", planted)
    add("setup", "echo", "{{api_key}}", setup="ways:set_up")
    add("setup-dies", "dies", "{{api_key}}", setup="ways:set_up")
    suite.add("input", {"python": "ways:dies"}, {"input": {"password": SECRET}, "expect": RED})
    suite.write("rows.csv", f"id,api_key\na,{SECRET}\n")
    add("row", "echo", "{{api_key}}", rows="rows.csv")
    assert_hidden(suite, 12, PLANTED_FILE=planted)


@pytest.mark.parametrize(
    "config",
    [
        {"providers": {"openai": {"api_key": SECRET}}},
        {"plugins": {"shop": {"token": SECRET}}},
    ],
)
def test_a_secret_of_the_config(suite, planted, config):
    config_path().parent.mkdir()
    config_path().write_text(json.dumps(config))
    suite.add("reads", {"python": "ways:reads"}, chat(planted, **RED))
    suite.add("dies", {"python": "ways:dies"}, chat(SECRET, **RED))
    assert_hidden(suite, 2)


def test_a_variable_that_only_a_flows_manifest_makes_secret(suite):
    manifest = {"name": "f", "permissions": {"allowed_env": ["SHOP_KEY"]}}
    said = node("out", "Log", defaults={"message": "key is {{env.SHOP_KEY}}"})
    write_bundle(suite.folder / "logs.agrc", [START, said], "start > out", manifest)
    raising = script("s", "raise ValueError(input)", defaults={"input": "{{env.SHOP_KEY}}"})
    nodes = [START, raising, log("out")]
    write_bundle(suite.folder / "raises.agrc", nodes, "start > s, s > out", manifest)
    for name in ("logs", "raises"):
        suite.add(name, {"flow": f"{name}.agrc"}, chat(**RED))
    assert_hidden(suite, 2, SHOP_KEY=SECRET)


def test_a_case_checks_the_real_data_and_reports_a_stand_in(suite, planted):
    customer, keys = "ann@shop.test", {"redact": [r"\w+@shop\.test"]}
    for name, expected in (("same", customer), ("other", "bob@shop.test")):
        suite.add(name, {"python": "ways:echo"}, chat(customer, reply=expected), **keys)
    done = suite.run()
    assert [done.checks[name]["verdict"] for name in ("same", "other")] == ["passed", "failed"]
    assert "__redacted." in done.output
    assert "shop.test" not in done.output + json.dumps(done.checks)


def test_a_failure_shows_no_password_of_the_state_or_of_a_table(suite):
    code = "import sqlite3\nUSER = {'name': 'ada', 'password': 'Tr0ub4dor-horse'}\n"
    code += "def sign_up(_):\n    with sqlite3.connect('u.db') as db:\n"
    code += "        db.execute('create table users (name, password)')\n"
    code += "        db.execute('insert into users values (:name, :password)', USER)\n"
    code += "def state():\n    return USER\ndef is_empty(run):\n    assert run.state == {}\n"
    suite.write("users.py", code)
    sql = {"url": "sqlite:///u.db", "query": "select * from users", "rows": []}
    step = chat(sql=sql, state={"password": "x"}, check="users:is_empty")
    suite.add("a", {"python": "users:sign_up", "state": "users:state"}, step)
    done = suite.run()
    assert [f["actual"].count("[REDACTED]") for f in done.checks["a"]["failures"]] == [1, 1, 1]
    assert "Tr0ub4" not in done.output + str(done.report)
