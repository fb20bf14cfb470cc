"""The launcher, with real venv and pip, on a small project that needs no package index."""

import shutil
import zipfile

import pytest

from tests.support import ROOT, run_python

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "small"
version = "1"
dependencies = ["only-in-the-venv>=1"]
optional-dependencies = { agentscope = [], flows = [] }
"""
BACKEND = """
import shutil

def build_editable(folder, *args, **options):
    shutil.copy("small-1-py3-none-any.whl", folder)
    return "small-1-py3-none-any.whl"

build_wheel = build_editable
"""


@pytest.fixture
def project(tmp_path):
    shutil.copy(ROOT / "lab.py", tmp_path)
    (tmp_path / "pyproject.toml").write_text(PYPROJECT)
    (tmp_path / "constraints.txt").write_text("")
    (tmp_path / "backend.py").write_text(BACKEND)
    with zipfile.ZipFile(tmp_path / "small-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("agenarc.py", "import sys; print(sys.prefix, *sys.argv[1:]); sys.exit(1)")
        about = "Metadata-Version: 2.1\nName: small\nVersion: 1\nProvides-Extra: agentscope\n"
        wheel.writestr("small-1.dist-info/METADATA", about)
        wheel.writestr("small-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("small-1.dist-info/RECORD", "")
    return tmp_path


@pytest.mark.wheel
def test_it_installs_once_and_again_when_outdated_or_interrupted(project):
    def launch():
        return run_python("lab.py", "list", cwd=project, env={"PIP_NO_INDEX": 1})

    def installs():
        done = launch()
        assert (done.returncode, done.stdout) == (1, f"{project / '.venv'} lab list\n"), done.stderr
        return "Installing" in done.stderr

    assert installs()
    assert not installs()

    (project / "constraints.txt").write_text("not a requirement!")
    failed = launch()
    assert failed.returncode == 2
    assert "Run this command again" in failed.stderr

    next(project.glob(".venv/**/agenarc.py")).unlink()
    (project / "constraints.txt").write_text("")
    assert installs()
