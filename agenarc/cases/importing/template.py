"""What all the imported cases share: a template's keys, and the target."""

import os
from pathlib import Path

from agenarc._base import documents
from agenarc.cases.file.schema import CaseFile
from agenarc.cases.importing.messages import Json
from agenarc.errors import AgenArcError, FileError

NO_TARGET = (
    'Fill in the target, such as {python: "MODULE:FUNCTION"} or {command: [node, agent.js]}.'
)

_MADE_BY_THE_IMPORT = ("tape", "rows")
_ANY_CASE = {"target": {"python": "any:any"}, "steps": [{"chat": ""}]}


def read_template(path: Path | None, target: str | None, folder: Path) -> Json:
    """Checks a case that may lack its steps and target. An empty target stands for none."""
    text = documents.read_text(path) if path else ""
    data = (documents.parse_yaml(text, path) if path else None) or {}
    if path:
        if not isinstance(data, dict):
            raise FileError(path, "expected the keys of a case, such as `target` and `expect`.")
        for key in (key for key in _MADE_BY_THE_IMPORT if key in data):
            problem = "the import writes this key. Remove it."
            raise documents.file_error(path, [((key,), problem)], text)
        whole = _ANY_CASE | data
        documents.validate_model(whole, path, CaseFile, text)
        data = {key: whole[key] for key in data}  # with numbers that stand for text made text
    if target is not None:
        data["target"] = _target_named(target, folder)
        documents.validate_model(_ANY_CASE | data, Path("--target"), CaseFile)
    return {"target": {}, **data}


def _target_named(written: str, folder: Path) -> object:
    """Reads the option. A file that it names is written as a path from the cases' folder."""

    def from_folder(path: str) -> str:
        return Path(os.path.relpath(path, folder)).as_posix() if Path(path).exists() else path

    if written.startswith("{") or ": " in written:
        return documents.parse_yaml(written, Path("--target"))
    if written.rstrip("/").endswith(".agrc"):
        return {"flow": from_folder(written)}
    module, _, function = written.rpartition(":")
    if not (module and function):
        raise AgenArcError(
            f"--target is MODULE:FUNCTION, a flow, or a case's target such as "
            f"'{{command: [node, agent.js]}}', not '{written}'."
        )
    return {"python": f"{from_folder(module) if module.endswith('.py') else module}:{function}"}
