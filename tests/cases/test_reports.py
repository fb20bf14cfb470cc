import json
from xml.etree import ElementTree

import pytest
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

from tests.cases.conftest import chat, say
from tests.support import ROOT
from tests.upstream import saying

NASTY = '</dd><img src=x onerror="document.title=1">]]> ```\n# [a](b) \\| @all \x1b[31m {{7*7}}'
KEY = "a-secret-of-the-shop"


def quiz(suite, **answers):
    rows = [{"id": name, "said": said} for name, said in answers.items()]
    suite.add("quiz", "shop", chat(reply={"contains": "right"}), turns=[say("{{said}}")], rows=rows)


def test_the_score_and_the_baseline(suite):
    quiz(suite, a="right", b="right", c="wrong", d="right")
    first = suite.run("--min-score", "0.75")
    assert (first.report["score"], first.returncode) == (0.75, 0)
    quiz(suite, a="right, and at length", b="wrong", c="right", e="right")
    done = suite.run("--baseline", "report.json", "--min-score", "0.76")
    assert done.returncode == 1
    assert "The score, 0.75, is below --min-score 0.76." in done.stdout
    change = done.report["baseline"]
    found = [change[key] for key in ("broke", "fixed", "new", "gone")]
    assert found == [[f"quiz.case.yaml::{row}"] for row in "bced"]
    assert "1 broke, 1 fixed, 1 new, 1 not run" in done.stdout
    assert "quiz.case.yaml::a: 6 -> 10" in done.stdout
    suite.add("off-tape", "swallowing", chat(reply="Sorry."))
    done = suite.run("--min-score", "0", target="off-tape.case.yaml")
    assert done.returncode == 1
    assert "ended with 'left the tape', which no score makes up for" in done.stdout


@pytest.fixture
def reported(suite, upstream):
    """A run with hostile text, a secret, a drift, a sweep and a baseline."""
    suite.add("drifts", "shop", chat(reply="Hi"))
    upstream.answers(saying("Hi"))
    assert (
        suite.lab("record", ".", OPENAI_BASE_URL=upstream.url, OPENAI_API_KEY="a").returncode == 0
    )
    suite.run()
    rows = [{"id": NASTY, "text": NASTY}]
    suite.add("nasty", "shop", chat("{{text}}", reply="no"), turns=[say("{{text}}")], rows=rows)
    suite.add("leaks", "leak", chat(reply="no"), env={"SHOP_API_KEY": KEY})
    suite.add("passes", "retrying", chat(reply="Hi"), turns=[say("Hi")])
    files = ("--html", "r.html", "--markdown", "r.md", "--junit", "r.xml")
    return suite.run(
        "--sweep", "--baseline", "report.json", "-v", "--traceback", *files, PROMPT="You sell cake."
    )


def test_text_stays_text_and_secrets_stay_out(suite, reported):
    texts = [
        (suite.folder / name).read_text() for name in ("r.html", "r.md", "r.xml", "report.json")
    ]
    for text in (reported.output, *texts):
        assert "refused [REDACTED]" in text
        assert KEY not in text
    assert "\x1b" not in reported.output
    assert {"role": "model", "text": NASTY} in reported.checks[f"nasty::{NASTY}"]["transcript"]
    junit = ElementTree.parse(suite.folder / "r.xml").getroot()
    assert (junit.get("tests"), junit.get("failures")) == ("4", "3")
    rendered = MarkdownIt("commonmark").enable("table").render(texts[1])
    assert not any(tag in rendered for tag in ("<img", "<a ", "<h1"))
    assert "<td>recovered</td>" in rendered
    assert "<strong>broke</strong>" in rendered
    fits = Draft202012Validator(json.loads(suite.lab("schema", "--report").stdout)).is_valid
    assert fits(reported.report)
    assert not fits(reported.report | {"checks": [{"id": "a"}]})


def test_the_published_schema_is_current(suite):
    published = json.loads((ROOT / "schemas/report.schema.json").read_text())
    assert json.loads(suite.lab("schema", "--report").stdout) == published


def test_text_that_is_not_unicode_reaches_every_report(suite):
    suite.write("odd.py", "def run(text): return 'half \\ud83d of a pair'")
    suite.add("odd", {"python": "odd:run"}, chat(reply="no"))
    done = suite.run("--html", "r.html", "--markdown", "r.md", "--junit", "r.xml")
    assert done.checks["odd"]["actual"] == '"half \ud83d of a pair"'
    for name in ("r.html", "r.md", "r.xml"):
        assert "half \\ud83d of" in (suite.folder / name).read_text()


def test_secrets_from_an_import_a_field_or_a_long_text_stay_out(suite):
    suite.write("bad.py", "import os\nraise ValueError(os.environ['SHOP_API_KEY'])")
    suite.add("import", {"python": "bad:run"}, chat(reply="a"))
    suite.add("long", "echo", chat("word " * 77 + KEY, reply="a"))
    suite.add(
        "field", "echo", {"input": {"access_token": "tok-1234567890"}, "expect": {"reply": "a"}}
    )
    done = suite.run("-v", SHOP_API_KEY=KEY)
    assert [check["verdict"] for check in done.report["checks"]] == ["failed", "error", "failed"]
    for text in (done.output, str(done.report)):
        assert KEY[:8] not in text
        assert "tok-1234567890" not in text
