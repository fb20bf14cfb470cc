"""`agenarc lab init`: a suite that passes as it is, and a workflow that runs it."""

import shlex
import sys
from importlib import resources
from pathlib import Path

from agenarc._base.documents import write_atomically
from agenarc._base.installed import as_wheel, web_requirement
from agenarc.errors import FileError

_PLACES = {
    "starter_agent.py": "evals/starter_agent.py",
    "weather.yaml": "evals/weather.case.yaml",
    "weather.tape.yaml": "evals/weather.tape.yaml",
    "workflow.yml": ".github/workflows/agenarc.yml",
}


def write_starter_suite(repository: Path) -> list[Path]:
    """Writes a starter suite and a workflow, or nothing if any of their files is there already.

    The workflow installs the commit or archive that this copy came from. If that has no web
    address, it installs a wheel of this copy, which is written too.
    """
    wheels = {}
    if not (requirement := web_requirement()):
        name, content = as_wheel()
        requirement = f".github/{name}"
        wheels[repository / requirement] = content
    python = "{}.{}".format(*sys.version_info)
    files: dict[Path, str | bytes] = {}
    for name, place in _PLACES.items():
        text = (resources.files(__package__) / "starter_files" / name).read_text("utf-8")
        text = text.replace("PYTHON", python).replace("REQUIREMENT", shlex.quote(requirement))
        files[repository / place] = text
    files |= wheels
    for path in files:
        if path.exists() or path.is_symlink():
            raise FileError(path, "already exists, so nothing was written. Move it away first.")
    for path, data in files.items():
        write_atomically(path, data)
    return list(files)
