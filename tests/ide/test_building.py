"""Getting the page: in a checkout, in a wheel, and without Node."""

import json
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from agenarc.visualization.building import SOURCE, build_page
from tests.support import ROOT, agenarc, run_python


@pytest.fixture
def checkout(tmp_path):
    """What a clone has of the package and the page."""
    made = shutil.ignore_patterns("node_modules", "dist", "__pycache__")
    for name in ("agenarc", "frontend", "examples", "labs", "tapes"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=made)
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def wheel_of(checkout, kind="wheel", **env):
    script = f"import hatchling.build as b; print(b.build_{kind}('out'))"
    done = run_python("-c", script, cwd=checkout, env=env, check=True)
    return zipfile.ZipFile(checkout / "out" / done.stdout.split()[-1])


@pytest.mark.wheel
def test_two_first_uses_build_once_and_the_wheel_serves_the_page(checkout, built_page):
    source, told = checkout / "frontend", []
    (source / "node_modules").symlink_to(SOURCE / "node_modules")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(build_page, [source] * 2, [told.append] * 2)
    assert (first, len(told)) == (second, 1)

    icon = source / "src/icon.svg"
    icon.write_text(icon.read_text() + "<!-- edited -->")
    wheel_of(checkout).extractall(installed := checkout / "installed")
    command = [sys.executable, "-m", "agenarc", "visualize", "new.agrc", "--no-browser"]
    with subprocess.Popen(command, cwd=installed, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx2.Client(base_url=server.stdout.readline().strip(), trust_env=False) as http:
                assert http.get("icon.svg").text.endswith("<!-- edited -->")
                assert "@xyflow/react" in http.get("licenses.txt").text
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0


@pytest.mark.wheel
def test_without_node_a_wheel_builds_and_visualize_says_what_it_needs(checkout):
    wheel_of(checkout, PATH="").extractall(checkout / "installed")
    for folder in (checkout, checkout / "installed"):
        done = agenarc("visualize", "new.agrc", cwd=folder, env={"PATH": ""})
        assert done.returncode == 2
        assert "Node.js 20 or newer" in done.stderr


@pytest.mark.wheel
def test_an_editable_install_does_not_start_node(checkout):
    for name in ("node", "npm"):
        (checkout / name).write_text(f"#!/bin/sh\n: > {checkout}/started\n")
        (checkout / name).chmod(0o755)
    wheel_of(checkout, "editable", PATH=checkout)
    assert not (checkout / "started").exists()


def test_packages_are_pinned_exactly():
    package = json.loads((SOURCE / "package.json").read_text())
    for version in (package["dependencies"] | package["devDependencies"]).values():
        assert re.fullmatch(r"\d+\.\d+\.\d+", version)
