import shutil
import sqlite3
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest

from agenarc.cli import main


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """A copy of the samples, as the current folder."""
    folder = shutil.copytree(Path(__file__).with_name("samples"), tmp_path.resolve() / "samples")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def agent(samples, monkeypatch, upstream):
    """The samples' agent. A call that gets past its tape reaches `upstream`."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{upstream.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", upstream.url)
    monkeypatch.syspath_prepend(samples)
    yield import_module("released_agent")
    sys.modules.pop("released_agent", None)


@pytest.fixture
def restore(samples):
    """Makes a database from a dump, in which SAMPLES stands for the samples' folder."""

    def restore(dump, file):
        file.parent.mkdir(parents=True, exist_ok=True)
        sql = (samples / "stores" / dump).read_text("utf-8").replace("SAMPLES", samples.as_posix())
        with closing(sqlite3.connect(file)) as database:
            database.executescript(sql)

    return restore


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, checks its exit code, and gives its standard output."""

    def run(*arguments, exits=0):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        out, err = capfd.readouterr()
        assert (ended.value.code or 0) == exits, out + err
        return out

    return run
