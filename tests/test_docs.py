import re
import shutil
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from agenarc import play
from agenarc.cases import ExpectationFailed, load_cases
from agenarc.tape import read_tape
from tests.support import ROOT, ask, chat, openai_client, result, run_python
from tests.upstream import saying
from tools import references

DOCS = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]


def examples(language, containing):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
        if re.search(containing, code, re.M)
    ]


@pytest.mark.parametrize(
    "code", examples("python", r"\A(?!import pytest)(?s:.*)^from agenarc(?s:.*)^ *assert ")
)
def test_python_examples_run(code, monkeypatch, upstream):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{upstream.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", upstream.url)
    exec(code, {"__name__": "__main__"})
    assert upstream.requests == []


@pytest.mark.parametrize("text", examples("yaml", "^turns:"))
def test_tape_examples_load(tmp_path, text):
    (tmp_path / "example.tape.yaml").write_text(text, "utf-8")
    assert read_tape(tmp_path / "example.tape.yaml").digest


@pytest.mark.parametrize("text", examples("yaml", "^target:"))
def test_case_examples_load(tmp_path, text):
    (tmp_path / "example.case.yaml").write_text(text, "utf-8")
    assert load_cases(tmp_path / "example.case.yaml")


@pytest.mark.server
def test_the_readmes_test_records_and_replays(tmp_path, upstream):
    (example,) = examples("python", "def test_capital")
    (tmp_path / "test_it.py").write_text(example.values[0])
    upstream.answers(saying("Paris."))
    variables = {"OPENAI_BASE_URL": upstream.url, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    for options, key in ((["--tape-record"], "unused"), ([], "")):
        env = variables | {"OPENAI_API_KEY": key}
        assert (
            "1 passed"
            in run_python("-m", "pytest", "-pagenarc", *options, cwd=tmp_path, env=env).stdout
        )


def test_the_guides_rules_pass_a_good_agent_and_fail_a_bad_one(tmp_path, monkeypatch):
    (tape,) = examples("yaml", "find_order")
    (example,) = examples("python", "def test_a_late_order")

    def answer(question):
        tools = [{"type": "function", "function": {"name": n}} for n in ("find_order", "refund")]
        with openai_client(player) as client:
            asked = chat(client, question, tools=tools).choices[0].message
            return ask(client, question, asked, result(asked.tool_calls[0].id, "sent"), tools=tools)

    monkeypatch.setitem(sys.modules, "shop", SimpleNamespace(answer=answer))
    exec(example.values[0].replace('@pytest.mark.tape("lost")', ""), defined := {})
    for tool, outcome in (
        ("find_order", nullcontext()),
        ("refund", pytest.raises(ExpectationFailed, match="refund")),
    ):
        (tmp_path / "lost.tape.yaml").write_text(tape.values[0].replace("find_order", tool))
        with play(tmp_path / "lost.tape.yaml", intercept=False) as player, outcome:
            defined["test_a_late_order_is_not_refunded"](player)


def test_the_extensions_are_shown_as_they_are():
    """tests/test_extension.py and tests/tape run these files."""
    guide = (ROOT / "docs/guides/extending.md").read_text("utf-8")
    shown = dict(re.findall(r"\[`(\S+)`\]\S+:\n\n```\w+\n(.*?)```", guide, re.S))
    assert len(shown) == 6
    assert shown == {name: (ROOT / name).read_text("utf-8") for name in shown}


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def links_of(page):
    """The file and the anchor that each link within the project leads to."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = links_of(page)
    assert [file for file, _ in links if not file.exists()] == []
    assert [(f.name, anchor) for f, anchor in links if anchor and anchor not in anchors_of(f)] == []


def test_the_readme_links_to_every_page():
    assert set(DOCS) <= {file for file, _ in links_of(ROOT / "README.md")}


def test_the_references_are_up_to_date(capsys):
    assert references.main(["--check"]) == 0, capsys.readouterr().err


def test_a_stale_reference_fails_the_check_until_it_is_written(tmp_path, capsys):
    shutil.copy(references.PAGES / "environment.md", tmp_path)
    assert references.main([], tmp_path) == 0
    for name, word in (("commands.md", "--min-score"), ("api.md", "allow_hosts")):
        (tmp_path / name).write_text((tmp_path / name).read_text("utf-8").replace(word, "gone"))
    assert references.main(["--check"], tmp_path) == 1
    assert re.findall(r"(\S+) is out of date", capsys.readouterr().err) == ["commands.md", "api.md"]
    assert "gone" in (tmp_path / "api.md").read_text()


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ('FOLDER = "AGENARC_NEW"', "AGENARC_NEW"),
        ('os.environ.get("EDITOR")', "EDITOR"),
        ('os.environ["http_proxy"]', "http_proxy"),
        ('"CI" in os.environ', "CI"),
        ('NAME = "PAGER"; os.getenv(NAME)', "PAGER"),
        ('any(map(os.environ.get, ("TERM",)))', "TERM"),
        ('typer.Option(envvar="PORT")', "PORT"),
        ('spawn(PYTHONSAFEPATH="1")', "PYTHONSAFEPATH"),
        ('[f"{sdk}_ORG_ID" for sdk in ["OPENAI"]]', "OPENAI_ORG_ID"),
    ],
)
def test_a_variable_must_be_both_in_the_source_and_on_the_page(code, name):
    sources, row = {"new.py": references.Source(code)}, f"| `{name}` | What it means |"
    assert references.variable_problems(row, sources) == []
    (lacking,) = references.variable_problems(f"| Other | `{name}` |", sources)
    assert lacking.startswith("new.py names ")
    (unknown,) = references.variable_problems(row, {"new.py": references.Source("")})
    assert unknown == f"environment.md lists {name}, which the source does not name."
