"""`agenarc lab init`: a suite that passes as it is, and a workflow that runs it."""

import json
import shlex
from importlib import metadata, resources
from pathlib import Path

from agenarc import __version__
from agenarc._base.documents import write_atomically
from agenarc.errors import FileError

_DISTRIBUTION = "agenarc-lab"
_PLACES = {
    "starter_agent.py": "evals/starter_agent.py",
    "weather.yaml": "evals/weather.case.yaml",
    "weather.tape.yaml": "evals/weather.tape.yaml",
    "workflow.yml": ".github/workflows/agenarc.yml",
}


def write_starter_suite(repository: Path) -> list[Path]:
    """Writes a starter suite and a workflow, or nothing if any of their files is there already."""
    paths = {name: repository / place for name, place in _PLACES.items()}
    for path in paths.values():
        if path.exists() or path.is_symlink():
            raise FileError(path, "already exists, so nothing was written. Move it away first.")
    for name, path in paths.items():
        text = (resources.files(__package__) / "starter_files" / name).read_text("utf-8")
        write_atomically(path, text.replace("REQUIREMENT", shlex.quote(_requirement())))
    return list(paths.values())


def _requirement() -> str:
    """Names this same release for pip, in the repository if that is where it came from."""
    installed = next(iter(metadata.distributions(name=_DISTRIBUTION)), None)
    origin = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    if source := origin.get("vcs_info"):
        return f"{_DISTRIBUTION} @ {source['vcs']}+{origin['url']}@{source['commit_id']}"
    return f"{_DISTRIBUTION}=={__version__}"
