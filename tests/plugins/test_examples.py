import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.engine.drawing import EXAMPLES, ROOT, check_transcripts
from tests.plugins.services import until

MANUAL = (ROOT / "docs/guides/plugins.md").read_text("utf-8")


def test_the_manuals_examples_build_and_run(cli, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (build,) = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
    subprocess.run(["sh", "-ec", build], check=True)
    assert check_transcripts(cli, MANUAL) == 5
    assert (EXAMPLES / "plugins/python.agrc/plugins/words/plugin.py").read_text() in MANUAL


@pytest.mark.parametrize("model", ["tape", "provider"])
@pytest.mark.server
def test_euchea_answers_a_saved_problem_once(serve, tmp_path, start_provider, monkeypatch, model):
    left_out = shutil.ignore_patterns("problems", "solutions")
    path = shutil.copytree(EXAMPLES / "euchea.agrc", tmp_path / "euchea.agrc", ignore=left_out)
    options = ["--tape", EXAMPLES / "euchea.tape.yaml"]
    if model == "provider":
        server, options = start_provider("main"), []
        server.answer = lambda body: '#include <cstdio>\nint main() { std::puts("6"); }'
        monkeypatch.setenv("AGENARC_MAIN_MODEL", "tiny")
    served = serve(path, *options)
    shutil.copy(path / "assets/sum.txt", path / "problems")
    until(lambda: "agrc://solutions/sum.cpp" in served.output)
    assert served.stop() == 0
    subprocess.run(["g++", path / "solutions/sum.cpp", "-o", tmp_path / "sum"], check=True)
    assert subprocess.check_output([tmp_path / "sum"], input=b"3\n1 2 3\n") == b"6\n"
    if model == "provider":
        (path / "problems/two.md").write_text("Saved while the service was down.")
        served = serve(path)
        until((path / "solutions/two.cpp").exists)
        asked = [request["messages"][-1]["content"][:9] for request in server.requests]
        assert asked == ["The first", "Saved whi"]
