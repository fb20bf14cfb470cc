import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cases.conftest import chat, outcomes
from tests.support import ROOT, read_yaml
from tests.upstream import echo, saying

KEY = "the-providers-own-key"


@pytest.mark.server
def test_rows_record_their_own_tapes_and_missing_pays_only_for_new_ones(suite, upstream):
    step, live = chat("{{word}}", reply="Re: {{word}}"), {"OPENAI_BASE_URL": upstream.url}
    rows = [{"id": "../a", "word": "tea"}, {"word": "cake"}]
    suite.add("words", "retrying", step, rows=rows)
    done = suite.lab("record", ".", OPENAI_API_KEY=KEY, **live)
    assert done.returncode == 0, done.stdout
    assert "[2/2] words.case.yaml::2: 0 failed, 2 calls" in done.stderr
    suite.add("words", "retrying", step, rows=[{"id": "c", "word": "pie"}, *rows])
    assert "1 call," in suite.lab("record", ".", "--missing", OPENAI_API_KEY=KEY, **live).stdout
    tapes = list((suite.folder / "words.rows").iterdir())
    assert (len(tapes), any(KEY in tape.read_text() for tape in tapes)) == (3, False)
    swept = suite.assert_verdicts({}, "--sweep", **live)
    assert set(outcomes(swept.checks["words::c"]).values()) == {"recovered"}
    assert len(upstream.requests) == 3


@pytest.mark.server
def test_a_command_records_every_step_although_an_expectation_fails(suite, upstream):
    suite.write("main.py", "import agents\nprint(agents.shop(input()))")
    command = {"command": ["python", "main.py"]}
    suite.add("two", command, chat("a", reply="misspelt"), chat("b", reply="Re: b"))
    assert (
        suite.lab("record", ".", OPENAI_BASE_URL=upstream.url, OPENAI_API_KEY=KEY).returncode == 1
    )
    suite.add("two", command, chat("a", reply="Re: a"), chat("b", reply="Re: b"))
    suite.assert_verdicts({})
    assert [request.headers["authorization"] for request in upstream.requests] == [
        f"Bearer {KEY}"
    ] * 2


@pytest.mark.server
@pytest.mark.usefixtures("workers_with_agentscope")
def test_every_target_and_a_rubric_record_against_a_named_provider(suite, upstream):
    shutil.copy(ROOT / "examples/suites/service/shop.py", suite.folder)
    suite.write("main.py", "import agents\nprint(agents.shop(input()))")
    targets = {
        "python": "shop",
        "command": {"command": ["python", "main.py"]},
        "flow": {"flow": str(ROOT / "examples/my_first_agent.agrc")},
        "service": {"service": "shop:build"},
    }
    for name, target in targets.items():
        suite.add(name, target, chat(reply={"contains": "Re: hi"}, rubric="It is polite."))
    refused = suite.lab("record", ".")
    assert (refused.returncode, "needs --provider" in refused.stderr) == (2, True)
    upstream.answer = lambda r: saying("PASS. Yes.") if "judge" in r.prompt.system else echo(r)
    provider = {"BASE_URL": f"{upstream.url}/v1", "MODEL": "tiny", "API_KEY": KEY}
    variables = {f"AGENARC_LOCAL_{name}": value for name, value in provider.items()}
    done = suite.lab("record", ".", "--provider", "local", **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {request.headers["authorization"] for request in upstream.requests} == {f"Bearer {KEY}"}
    suite.assert_verdicts({})
    assert len(upstream.requests) == 8


def test_init_overwrites_nothing(suite):
    assert suite.lab("init").returncode == 0
    workflow = read_yaml(suite.folder / ".github/workflows/agenarc.yml")
    commands = [step.get("run", "") for step in workflow["jobs"]["cases"]["steps"]]
    (command,) = (command for command in commands if command.startswith("agenarc"))
    done = suite.lab(*command.split()[2:], OPENAI_BASE_URL="http://provider.invalid/v1")
    assert done.returncode == 0
    assert (suite.folder / "report.md").exists()
    suite.write("evals/weather.tape.yaml", "mine")
    assert suite.lab("init").returncode == 2
    assert (suite.folder / "evals/weather.tape.yaml").read_text() == "mine"


@pytest.mark.server
def test_the_guides_commands(tmp_path, upstream):
    upstream.answers(saying("From Japan."))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    files, output = {"python": "support.py", "yaml": "evals/sencha.case.yaml"}, ""
    guide = (ROOT / "docs/tutorial.md").read_text("utf-8")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", guide, re.S):
        if language in files:
            (tmp_path / files[language]).write_text(block)
        for line in block.splitlines() if language == "text" else ():
            assert line.strip() in output
        for line in block.splitlines() if language == "sh" else ():
            env = os.environ | {"PATH": path, "OPENAI_BASE_URL": upstream.url}
            env |= {"OPENAI_API_KEY": KEY} if " record " in line else {}
            done = subprocess.run(
                line, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
            )
            output = done.stdout + done.stderr
            assert done.returncode == line.endswith("# exits 1"), f"{line}\n{output}"
    assert "recorded for an older prompt" in output
    assert len(upstream.requests) == 1
