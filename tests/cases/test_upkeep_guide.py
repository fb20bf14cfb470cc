"""Runs the commands of docs/guides/upkeep.md, with real git and a provider on loopback."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.upstream import calling_tools, saying


def support_model(request):
    prompt = request.prompt
    order = int(re.search(r"\d+", prompt.user)[0])
    if prompt.model == "gpt-5-nano" and order % 10 == 0:
        return saying("I cannot tell.")
    if not prompt.tool_results:
        return calling_tools(find_order={"order": order})
    warm = f"Good news! Order {order} has shipped, and we hope that you enjoy it."
    text = warm if "warm" in prompt.system else f"Order {order} has shipped."
    return saying(*re.findall(r"\S+ ?", text))


@pytest.mark.server
def test_the_guide_runs_as_it_is_written(tmp_path, upstream):
    upstream.answer = support_model
    (folder := tmp_path / "shop").mkdir()
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    env |= {"OPENAI_BASE_URL": upstream.url, "GIT_CONFIG_NOSYSTEM": "1", "OLDPWD": str(folder)}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Ann", f"GIT_{role}_EMAIL": "ann@example.test"}
    files, output = {"python": "support.py", "yaml": "order.template"}, ""
    guide = (ROOT / "docs/guides/upkeep.md").read_text("utf-8")
    for language, block in re.findall(r"```(\w+)\n(.*?)```", guide, re.S):
        if language in files:
            (folder / files[language]).write_text(block)
        for line in block.splitlines() if language == "text" else ():
            assert line.strip() in output
        for line in block.splitlines() if language == "sh" else ():
            calls, records = len(upstream.requests), " record " in line
            done = subprocess.run(
                ["bash", "-c", f'{line}\nstatus=$?; pwd > "$HOME/folder"; exit $status'],
                cwd=folder,
                env=env | ({"OPENAI_API_KEY": "unused"} if records else {}),
                capture_output=True,
                text=True,
            )
            output, folder = (
                done.stdout + done.stderr,
                Path((Path.home() / "folder").read_text()[:-1]),
            )
            assert done.returncode == int(line.partition("# exits")[2] or 0), f"{line}\n{output}"
            assert (len(upstream.requests) > calls) == records
    assert "29 passed" in output
