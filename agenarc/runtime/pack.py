"""Packs a bundle and its children into one zip."""

import json
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import count
from pathlib import Path, PurePosixPath

from agenarc._base.paths import BUNDLE_SUFFIX
from agenarc.engine import Plan
from agenarc.errors import FileError
from agenarc.protocol import FLOW_FILE, check_size, inside

_LEFT_OUT = (
    *(".env", ".env.*", "*.env", ".envrc"),
    *("__pycache__", "*.pyc", ".*_cache", ".cache", ".hypothesis", ".ipynb_checkpoints"),
    *(".git", ".hg", ".svn", ".venv", ".ds_store", "thumbs.db", "__macosx", ".*.tmp", ".*.swp"),
)

Files = dict[str, Path | bytes]


def files_to_pack(plan: Plan, output: Path) -> Files:
    """Every file of the zip, by its name there. `output` is left out if it is in the bundle."""
    files = _collect(plan, output.resolve())
    size = sum(f.stat().st_size if isinstance(f, Path) else len(f) for f in files.values())
    check_size(plan.bundle.location.name, len(files), size)
    return files


def _collect(plan: Plan, output: Path) -> Files:
    bundle = plan.bundle
    if bundle.root is None:
        files: Files = {FLOW_FILE: bundle.location.path}
    else:
        files = dict(_walk(bundle.root, bundle.root, output, (), bundle.location.name))
    places: dict[Plan, str] = {}
    moved = {}
    for step in plan.steps:
        if (child := step.traits.child) is None:
            continue
        if child not in places:
            places[child] = _embed(child, bundle.root, files, output)
            check_size(bundle.location.name, len(files), 0)
        if places[child] != step.config["bundle"]:
            moved[step.number] = places[child]
    if moved:
        flow = json.loads(bundle.flow_text)
        for number, place in moved.items():
            flow["nodes"][number]["config"]["bundle"] = place
        entry = PurePosixPath(bundle.manifest.entry).as_posix()
        files[entry] = json.dumps(flow, indent=2).encode() + b"\n"
    return files


def _embed(child: Plan, root: Path | None, files: Files, output: Path) -> str:
    """Adds the child's files, and returns where they are."""
    path = child.bundle.location.path
    if root and path.is_relative_to(root):
        place = path.relative_to(root).as_posix()
        if path.is_file():
            return place
    else:
        taken = {name.split("/")[1] for name in files if name.startswith("sub/")}
        names = (f"{path.stem}{f'-{n}' if n > 1 else ''}{BUNDLE_SUFFIX}" for n in count(1))
        place = f"sub/{next(name for name in names if name not in taken)}"
    files.update({f"{place}/{name}": file for name, file in _collect(child, output).items()})
    return place


def _is_left_out(path: Path) -> bool:
    return any(fnmatch(path.name.lower(), pattern) for pattern in _LEFT_OUT)


def _walk(
    root: Path, folder: Path, output: Path, above: tuple[Path, ...], bundle: str
) -> Iterator[tuple[str, Path]]:
    for path in folder.iterdir():
        if _is_left_out(path):
            continue
        name = path.relative_to(root).as_posix()
        real = inside(root, name)
        if real is None:
            raise FileError(f"{bundle}/{name}", "this link leaves the bundle. Copy its target in.")
        if real == root or real in above or not real.exists():
            raise FileError(f"{bundle}/{name}", "this link is broken or circular. Remove it.")
        if real == output or _is_left_out(real):
            continue
        if real.is_dir():
            yield from _walk(root, path, output, (*above, real), bundle)
        elif real.is_file():
            yield name, real
