import re

import pytest

from agenarc.cases.file.loader import load_cases
from agenarc.tape.file.format import read_tape
from tests.support import ROOT, run_python
from tests.upstream import saying

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def examples(language, containing):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        )
        if re.search(containing, code, re.M)
    ]


@pytest.mark.parametrize("code", examples("python", r"^from agenarc(?s:.*)^ *assert "))
def test_python_examples_run(code):
    done = run_python("-c", code)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("text", examples("yaml", "^turns:"))
def test_tape_examples_load(tmp_path, text):
    (tmp_path / "example.tape.yaml").write_text(text, "utf-8")
    assert read_tape(tmp_path / "example.tape.yaml").digest


@pytest.mark.parametrize("text", examples("yaml", "^target:"))
def test_case_examples_load(tmp_path, text):
    (tmp_path / "example.case.yaml").write_text(text, "utf-8")
    assert load_cases(tmp_path / "example.case.yaml")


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
