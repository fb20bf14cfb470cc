"""A lab's solution with the lesson's part left open."""

import json
import re
import textwrap
from pathlib import Path

from agenarc._base.documents import read_text
from agenarc.errors import FileError
from agenarc.lab.catalog import Lab

_EXERCISE = re.compile(
    r"^(?P<indent> *)# exercise: (?P<task>.*\n(?:(?P=indent)#   .*\n)*)"
    r"(?P<solution>(?s:.*?))^(?P=indent)# end of exercise\n",
    re.MULTILINE,
)


def solution_files(lab: Lab) -> dict[str, str]:
    """Reads each file of the assembly or flow, and of `beside`, by its path in the lab's folder."""
    beside = [lab.folder / name for name in lab.about.beside]
    for key, path in (("app", lab.solution), *(("beside", path) for path in beside)):
        if ".." in path.parts or not path.is_relative_to(lab.folder):
            problem = f"{key}: to be shown or copied, it must be in here."
            raise FileError(lab.folder / "lab.yaml", problem)
    paths = sorted(lab.solution.rglob("*")) if lab.solution.is_dir() else [lab.solution]
    paths += beside
    names = (path.relative_to(lab.folder) for path in paths if not path.is_dir())
    return {
        name.as_posix(): read_text(lab.folder / name)
        for name in names
        if not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }


def without_markers(source: str) -> str:
    return _EXERCISE.sub(r"\g<solution>", source)


def write_files(files: dict[str, str], folder: Path) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)


def starter_files(lab: Lab) -> dict[str, str]:
    """Gives the solution's files with the exercises left open, or nothing if there are none."""
    solution = solution_files(lab)
    files = {
        name: _EXERCISE.sub(_left_open if name.endswith(".py") else _todo, text)
        for name, text in solution.items()
    }
    if lab.about.open_nodes:
        name = f"{lab.about.app}/flow.json" if lab.solution.is_dir() else lab.about.app
        files[name] = _with_open_nodes(lab, files[name])
    return {} if files == solution else files


def write_starter(lab: Lab, folder: Path) -> Path:
    """Writes the starter, and gives the path of its assembly or bundle. It replaces nothing."""
    if not (files := starter_files(lab)):
        raise FileError(lab.folder, "has no exercise: mark one in the assembly, or set open_nodes.")
    target = folder / lab.solution.relative_to(lab.folder)
    for path in (target, *(folder / name for name in lab.about.beside)):
        if path.exists() or path.is_symlink():
            raise FileError(path, "already exists, and was left as it is. Choose another folder.")
    try:
        write_files(files, folder)
    except OSError as error:
        raise FileError(folder, f"cannot be written: {error.strerror}.") from None
    return target


def _todo(found: re.Match[str]) -> str:
    indent, task = found["indent"], re.sub(r"\n *# +", " ", found["task"]).strip()
    lines = textwrap.wrap(f"TODO: {task}", 98 - len(indent))
    return "".join(f"{indent}# {line}\n" for line in lines)


def _left_open(found: re.Match[str]) -> str:
    failing = 'raise NotImplementedError("the TODO in the assembly is still open")'
    return f"{_todo(found)}{found['indent']}{failing}\n"


def _with_open_nodes(lab: Lab, text: str) -> str:
    flow = json.loads(text)
    nodes = {node["id"]: node for node in flow["nodes"]}
    for node_id, task in lab.about.open_nodes.items():
        if node_id not in nodes:
            raise FileError(lab.folder / "lab.yaml", f"open_nodes: the flow has no '{node_id}'.")
        for key in ("errorHandling", "idempotent", "checkpoint"):
            nodes[node_id].pop(key, None)
        nodes[node_id] |= {"label": f"TODO: {task}", "config": {}}
    return json.dumps(flow, indent=2, ensure_ascii=False) + "\n"
