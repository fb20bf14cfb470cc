from importlib.metadata import entry_points

import pytest

from tests.support import run_python

AGENT = """
import httpx2, os

KEY = os.environ["OPENAI_API_KEY"]  # as an SDK's client does when it is built on import

def ask(text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    answer = httpx2.post(os.environ["URL"] + "/v1/chat/completions", json=body).json()
    return answer["choices"][0]["message"]["content"] if "choices" in answer else "Sorry."
"""


@pytest.fixture
def run(tmp_path, upstream):
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "conftest.py").write_text("import agent")
    (tmp_path / "pytest.ini").write_text("[pytest]\ntape_offline = true\npythonpath = .\n")
    (tmp_path / "tapes").mkdir()

    def run_pytest(tests, *args, **variables):
        (tmp_path / "test_it.py").write_text(f"import pytest\nfrom agent import ask\n{tests}")
        command = "-m", "pytest", "-q", "--disable-plugin-autoload", "-pagenarc", *args
        return run_python(*command, cwd=tmp_path, env={"URL": upstream.url, **variables}).stdout

    return run_pytest


# The two cannot be loaded together, so `.ci/installs oldest` has the one that `dev` lacks.
@pytest.mark.parametrize("neighbour", ["recording", "cassetter"])
@pytest.mark.server
def test_record_then_replay_without_a_key(run, upstream, write_tape, tmp_path, neighbour):
    if not entry_points(group="pytest11", name=neighbour):
        pytest.skip(f"needs the pytest plugin '{neighbour}'")
    write_tape("say: by hand", name="tapes/scripted")
    tests = """
@pytest.mark.parametrize("text", ["a/b", "a b"])
def test_fixture(tape, text):
    assert ask(text) == f"Re: {text}"
    assert tape.calls[0].prompt.user == text

@pytest.mark.tape("scripted")
def test_marker():
    assert ask("Hi") == "by hand"
"""
    assert "run pytest --tape-record" in run(tests)
    assert "3 passed" in run(tests, "--tape-record", OPENAI_API_KEY="k")
    assert len(list(tmp_path.glob("tapes/test_it/*.tape.yaml"))) == 2
    assert "3 passed" in run(tests, f"-p{neighbour}")
    assert len(upstream.requests) == 2


@pytest.mark.server
def test_a_test_that_leaves_its_tape_fails_even_if_it_notices_nothing(run, upstream, write_tape):
    write_tape(name="tapes/empty")
    write_tape("say: unused", name="tapes/one")
    tests = """
@pytest.mark.tape("empty")
def test_miss(): ask("Hi")

@pytest.mark.tape("tapes/one.tape.yaml")
def test_unused(): pass

def test_no_tape(): ask("Hi")

@pytest.mark.parametrize("tape", [1])
def test_a_parameter_of_that_name(tape): assert tape == 1
"""
    output = run(tests)
    assert "3 failed, 1 passed in" in output
    for cause in ("no turn answers", "turn 1 was not used", "outside any tape"):
        assert cause in output
    assert upstream.requests == []


@pytest.mark.server
def test_a_failing_test_writes_no_tape(run, tmp_path):
    output = run("def test_a(tape): assert ask('Hi') == ''", "--tape-record", OPENAI_API_KEY="k")
    assert "1 answer stayed in" in output
    assert not list(tmp_path.rglob("*.tape.yaml"))


@pytest.mark.server
def test_r10_workers_each_start_at_turn_one_and_unused_tapes_are_listed(run, write_tape):
    for name in ("two", "direct", "forgotten"):
        write_tape("say: one", "say: two", name=f"tapes/{name}")
    tests = """
import agenarc

@pytest.mark.tape("two")
@pytest.mark.parametrize("copy", range(8))
def test_copy(copy): assert [ask("Hi"), ask("Hi")] == ["one", "two"]

def test_direct():
    with agenarc.play("tapes/direct.tape.yaml"): ask("Hi"), ask("Hi")
"""
    output = run(tests, "-pxdist", "-n4")
    assert "9 passed" in output
    assert [line[-19:] for line in output.splitlines() if "no test used" in line] == [
        "forgotten.tape.yaml"
    ]
    assert "no test used" not in run(tests, "-k", "direct")


def test_the_plugin_loads_nothing_heavy():
    script = "import sys, pytest; before = set(sys.modules); import agenarc.pytest_plugin.tapes;"
    loaded = run_python("-c", script + "print(*sorted(set(sys.modules) - before))").stdout
    assert loaded.split() == [
        "agenarc",
        "agenarc._base",
        "agenarc._base.exports",
        "agenarc._base.paths",
        "agenarc._base.text",
        "agenarc.errors",
        "agenarc.pytest_plugin",
        "agenarc.pytest_plugin.tapes",
        "agenarc.tape",
    ]


@pytest.mark.server
def test_a_wider_fixture_cannot_go_live_without_the_ini_option(run, upstream, write_tape, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
    write_tape(name="tapes/empty")
    tests = """
@pytest.fixture(scope="module")
def greeting(): return ask("Hi")

@pytest.mark.tape("empty")
def test_wide(greeting): pass

@pytest.mark.tape("empty", alow_hosts=[])
def test_misspelt(): pass
"""
    output = run(tests, OPENAI_API_KEY="k")
    assert "1 failed, 1 error" in output
    assert "outside any tape" in output
    assert "Did you mean 'allow_hosts'?" in output
    assert upstream.requests == []


@pytest.mark.server
def test_recording_keeps_no_failed_subtest_and_overwrites_no_other_test(run, upstream, tmp_path):
    tests = """
@pytest.mark.tape("sub")
def test_sub(subtests):
    with subtests.test():
        assert ask("Hi") == "no"

@pytest.mark.tape("shared")
@pytest.mark.parametrize("text", ["first", "second"])
def test_shared(text): ask(text)
"""
    assert "FAILED test_it.py::test_shared[second]" in run(
        tests, "--tape-record", OPENAI_API_KEY="k"
    )
    assert not (tmp_path / "tapes/sub.tape.yaml").exists()
    assert "Re: first" in (tmp_path / "tapes/shared.tape.yaml").read_text()


@pytest.mark.server
def test_a_failure_shows_no_secret_and_no_redacted_value(run, tmp_path):
    (tmp_path / "agenarc.yaml").write_text(r"redact: ['\w+@shop\.test']")
    tests = """
import os

@pytest.mark.tape
def test_it():
    reply = ask(os.environ["CUSTOMER"] + " " + os.environ["PGPASSWORD"])
    print(reply)
    assert os.environ["WORD"] in reply
"""
    variables = {"CUSTOMER": "zoe@shop.test", "PGPASSWORD": "Xk29vLq8Zt4w", "OPENAI_API_KEY": "x"}
    assert "1 passed" in run(tests, "--tape-record", WORD="Re", **variables)
    shown = run(tests, "--junitxml=report.xml", "--showlocals", WORD="No", **variables)
    for report in (shown, (tmp_path / "report.xml").read_text()):
        assert "'No' in 'Re: __redacted." in report
        assert "zoe@" not in report
        assert "Xk29" not in report


@pytest.mark.server
@pytest.mark.parametrize("before", [0, 35, 60])
def test_nor_the_pieces_of_one_that_pytest_has_cut_short(run, before):
    tests = f"""
import os

@pytest.mark.tape
def test_it():
    secret = os.environ["PGPASSWORD"]
    assert ask(secret + " " * {before} + secret + "!") == "Re: " + secret + " " * {before} + secret
"""
    shown = run(tests, "--tape-record", PGPASSWORD="Xk29vLq8Zt4wPp7HJ3mN", OPENAI_API_KEY="x")
    assert "1 failed" in shown
    assert not any(piece in shown for piece in ("Xk29", "J3mN"))


@pytest.mark.server
def test_nor_an_expected_failure_a_skip_or_a_warning(run):
    tests = """
import os

@pytest.mark.xfail
def test_fails(tape):
    assert not ask(os.environ["PGPASSWORD"])

def test_skips(tape):
    __import__("warnings").warn(reply := ask(os.environ["PGPASSWORD"]))
    pytest.skip(reply)
"""
    options = "--tape-record", "--xfail-tb", "-rA"
    shown = run(tests, *options, PGPASSWORD="Xk29vLq8Zt4w", OPENAI_API_KEY="x")
    assert "assert not 'Re: [REDACTED]'" in shown
    assert "UserWarning: Re: [REDACTED]" in shown
    assert "Xk29" not in shown


@pytest.mark.server
def test_nor_a_live_log_a_property_a_wider_fixture_or_unittest(run, tmp_path):
    tests = """
import logging, os, unittest

def test_logs(tape, record_property, record_testsuite_property, record_xml_attribute):
    logging.warning("got %s", reply := ask(os.environ["PGPASSWORD"]))
    for record in (record_property, record_testsuite_property, record_xml_attribute):
        record("reply", reply)

@pytest.fixture(scope="module")
def database():
    logging.warning("using %s and %s", os.environ["PGPASSWORD"], {"password": "Xk" + "29-other7"})
    raise RuntimeError("refused " + os.environ["PGPASSWORD"])

def test_needs(tape, database): ...

@pytest.fixture(scope="session", autouse=True)
def summary(record_testsuite_property):
    yield
    record_testsuite_property("used", os.environ["PGPASSWORD"])

def test_compares(tape):
    unittest.TestCase().assertEqual({"a": "pad " * 7 + os.environ["PGPASSWORD"] + " tail" * 20}, {})

def test_without_a_tape(): ...
"""
    options = "--tape-record", "--log-cli-level=WARNING", "--log-file=all.log", "--junitxml=j.xml"
    options += ("-o", "junit_family=xunit1", "-W", "ignore")
    shown = run(tests, *options, PGPASSWORD="Xk29vLq8Zt4wPp7HJ3mN", OPENAI_API_KEY="x")
    shown += (tmp_path / "all.log").read_text() + (tmp_path / "j.xml").read_text()
    assert shown.count("got Re: [REDACTED]") == 2
    assert shown.count('value="Re: [REDACTED]"') == 2
    assert 'reply="Re: [REDACTED]"' in shown
    assert "refused [REDACTED]" in shown
    assert "using [REDACTED] and {'password': '[REDACTED]'}" in shown
    assert "[REDACTED][" in shown
    assert "Xk29" not in shown


def test_a_parameter_that_is_redacted_names_no_tape(run, tmp_path):
    (tmp_path / "agenarc.yaml").write_text(r"redact: ['\w+@shop\.test']")
    tests = """
@pytest.mark.parametrize("customer", ["zoe@shop.test"])
def test_it(tape, customer): ...
"""
    assert "other `ids`" in run(tests, "--tape-record", OPENAI_API_KEY="x")
    assert not any((tmp_path / "tapes").rglob("*zoe*"))
