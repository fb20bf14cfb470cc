import json
import shutil
from pathlib import Path

import pytest

from tests.support import agenarc_in_process, read_yaml

HERE = Path(__file__).parent


class Desk:
    """A folder with the tea agent in it, into whose `cases/` files are imported."""

    def __init__(self, folder):
        self.folder, self.cases = folder, folder / "cases"
        shutil.copy(HERE / "tea_agent.py", folder)

    def command(self, *arguments, **env):
        done = agenarc_in_process(*arguments, cwd=self.folder, env=env)
        done.output = done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def attempt(self, data, *options, target="tea_agent:chat", into="cases", **env):
        """Imports a file, its bytes, or JSON data."""
        if not isinstance(file := data, Path):
            file = self.folder / "log.json"
            file.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        options += ("--target", target) if target else ()
        return self.command("lab", "import", file, "-o", into, *options, **env)

    def take_in(self, data, *options, **keywords):
        done = self.attempt(data, *options, **keywords)
        assert done.returncode == 0, done.output
        return done.stdout

    def refusal(self, data, *options, **keywords):
        before = self.files()
        done = self.attempt(data, *options, **keywords)
        assert (done.returncode, self.files()) == (2, before)
        return " ".join(done.stderr.split())

    def files(self):
        paths = sorted(path for path in self.cases.rglob("*") if path.is_file())
        return {path.relative_to(self.cases).as_posix(): path.read_text("utf-8") for path in paths}

    def case(self, name="*"):
        (path,) = self.cases.glob(f"{name}.case.yaml")
        return read_yaml(path)

    def turns(self, name="*"):
        (path,) = self.cases.glob(f"{name}.tape.yaml")
        return read_yaml(path)["turns"]

    def results(self, *options, **env):
        """Runs the cases, and gives each one's entry in the report."""
        done = self.command("lab", "run", "cases", "--json", "report.json", *options, **env)
        assert done.returncode < 2, done.output
        checks = json.loads((self.folder / "report.json").read_bytes())["checks"]
        return {one["id"].removeprefix("cases/").partition(".case.")[0]: one for one in checks}


def failures_in(results):
    return {name: one["failures"] for name, one in results.items() if one["verdict"] != "passed"}


def assistant(text):
    return {"role": "assistant", "content": text}


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
