#!/usr/bin/env python3
"""Runs `agenarc lab`, or with `test` the project's tests, and installs what they need first."""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
VENV_PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
REQUIREMENT = re.compile(r"([\w.-]+)(?:\[(.*?)\])?(?:(>=|==)([\d.]+))?")


def fail(message):
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def numbers(version):
    return [int(part) for part in re.findall(r"\d+", version)]


def is_installed(requirement):
    from importlib import metadata

    name, extras, operator, wanted = REQUIREMENT.match(requirement).groups()
    try:
        package = metadata.distribution(name).metadata
    except metadata.PackageNotFoundError:
        return False
    version = package["Version"]
    if wanted and (version != wanted if operator == "==" else numbers(version) < numbers(wanted)):
        return False
    markers = tuple(f'; extra == "{extra}"' for extra in extras.split(",")) if extras else ()
    needs = package.get_all("Requires-Dist", [])
    return all(is_installed(need) for need in needs if need.endswith(markers))


def has_requirements(extras):
    import tomllib

    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    optional = [need for extra in extras for need in project["optional-dependencies"][extra]]
    return all(map(is_installed, optional + project["dependencies"])) and is_registered(project)


def is_registered(project):
    """Whether this checkout's entry points are installed, since it finds its own parts by them."""
    from importlib import metadata

    found = metadata.distributions(name=project["name"])
    installed = {(e.group, e.name, e.value) for package in found for e in package.entry_points}
    groups = project.get("entry-points", {}).items()
    return {(group, *entry) for group, entries in groups for entry in entries.items()} <= installed


def prepare_venv(extras):
    """The stamp is written last, and names what was installed from which files."""
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(inputs + bytes(ROOT)).hexdigest()
    stamp = VENV / "agenarc-stamp"
    state = stamp.read_text().split() if stamp.exists() else None
    if state and VENV_PYTHON.exists() and {digest, *extras} <= set(state):
        return
    print(f"Installing AgenArc's requirements into {VENV}. This happens once.", file=sys.stderr)
    interrupted = state == []
    create = [sys.executable, "-m", "venv", str(VENV)]
    if (not state or not VENV_PYTHON.exists()) and subprocess.call(create):
        fail(f"Could not create {VENV}. Delete it; on Debian or Ubuntu, install python3-venv.")
    stamp.write_text("")
    install = [str(VENV_PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    install += ["--constraint", "constraints.txt", "--editable", f".[{','.join(extras)}]"]
    # After an interruption, a package that looks installed may be only half there.
    if subprocess.call(install + ["--ignore-installed"] * interrupted, cwd=ROOT, stdout=2):
        fail("The install failed; pip's reason is above. Run this command again to retry.")
    stamp.write_text(" ".join([digest, *extras]))


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        fail(f"AgenArc needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    testing = arguments[:1] == ["test"]
    extras = ["flows", "agentscope", *["test"] * testing]
    python = sys.executable
    if not has_requirements(extras):
        prepare_venv(extras)
        python = str(VENV_PYTHON)
    elif not testing:
        from agenarc.__main__ import start

        sys.argv[1:] = ["lab", *arguments]
        return start()
    if testing:
        os.chdir(ROOT)
    module = ["pytest", *arguments[1:]] if testing else ["agenarc", "lab", *arguments]
    command = [python, "-P", "-m", *module]
    return subprocess.call(command) if os.name == "nt" else os.execv(python, command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
