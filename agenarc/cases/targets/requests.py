"""A `request` step's fields, as httpx2 takes them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from agenarc._base.values import as_text
from agenarc.cases.placeholders import Values, fill
from agenarc.errors import AgenArcError


def filled_path(path: str, values: Values) -> str:
    """Fills a path or URL, in which a value is escaped unless it is a URL itself."""
    return as_text(
        fill(path, values, lambda t: quote(t, safe=":/" if t.startswith("http") else ""))
    )


def as_options(fields: dict[str, Any], folders: Sequence[Path]) -> dict[str, Any]:
    """Converts `headers`, `form` and `files`. An upload's path is in one of the folders."""
    options = fields | {"headers": {k: as_text(v) for k, v in fields.get("headers", {}).items()}}
    if form := options.pop("form", None):
        options["data"] = {
            name: list(map(as_text, value)) if isinstance(value, list) else as_text(value)
            for name, value in form.items()
        }
    if files := options.pop("files", None):
        listed = {k: given if isinstance(given, list) else [given] for k, given in files.items()}
        options["files"] = [(k, _upload(one, folders)) for k in listed for one in listed[k]]
    return options


def _upload(file: Any, folders: Sequence[Path]) -> tuple[str, bytes, str | None]:
    file = file if isinstance(file, dict) else {"path": file}
    if file.get("path") is None:
        return as_text(file["name"]), as_text(file["content"]).encode(), file.get("type")
    name = as_text(file["path"])
    for path in (folder / name for folder in folders):
        if path.is_file():
            return as_text(file.get("name") or path.name), path.read_bytes(), file.get("type")
    raise AgenArcError(f"files: there is no {name} in the work folder or beside the case.")
