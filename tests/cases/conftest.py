import json
import shutil
from pathlib import Path

import pytest

from tests.support import agenarc, agenarc_in_process


class Suite:
    """A folder of cases, beside a copy of agents.py."""

    def __init__(self, folder):
        self.folder = folder
        self.uses_real_command = False
        shutil.copy(Path(__file__).with_name("agents.py"), folder)

    def add(self, name, target, *steps, turns=None, **keys):
        target = {"python": f"agents:{target}"} if isinstance(target, str) else target
        case = {"target": target, "steps": steps, **keys}
        case |= {"tape": {"turns": turns}} if turns else {}
        self.write(f"{name}.case.yaml", json.dumps(case, indent=1))

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def lab(self, *arguments, **env):
        run = agenarc if self.uses_real_command else agenarc_in_process
        return run("lab", *arguments, cwd=self.folder, env=env)

    def run(self, *options, target=".", **env):
        done = self.lab("run", target, "--json", "report.json", *options, **env)
        done.output = done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        if (path := self.folder / "report.json").exists():
            done.report = json.loads(path.read_text())
            done.checks = {c["id"].replace(".case.yaml", ""): c for c in done.report["checks"]}
        return done

    def assert_verdicts(self, failing, *options, **env):
        """Every case passes but these, whose failures hold the given text."""
        done = self.run(*options, **env)
        assert hasattr(done, "checks"), done.output
        found = {
            name: " ".join(text for failure in check["failures"] for text in failure.values())
            for name, check in done.checks.items()
            if check["verdict"] != "passed"
        }
        for name, text in failing.items():
            if text in found.get(name, ""):
                found[name] = text
        assert found == failing
        assert done.returncode == (1 if failing else 0)
        return done


def chat(text="hi", **expect):
    return {"chat": text} | ({"expect": expect} if expect else {})


def calls(*items, name="lookup"):
    return {"call": [{"name": name, "args": {"item": item}} for item in items]}


def say(text):
    return {"say": text}


def outcomes(check):
    return {f"{cell['site']}:{cell['fault']}": cell["outcome"] for cell in check["sweep"]}


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)
