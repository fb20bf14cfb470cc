"""Keeps keys away from the page without losing them from the files that it edits."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from pydantic import ValidationError

from agenarc._base.secrets import Secrets, apply_edits, may_name_a_secret
from agenarc.errors import FileError
from agenarc.plugins import PLUGIN_FILE, ProcessConfig
from agenarc.protocol import MANIFEST_FILE, ProblemLog, parse_json, read_manifest
from agenarc.visualization.workspace import Workspace

_MASK = re.compile(r"\[hidden key [0-9a-f]{8}\]")


class Masks:
    """A key in a file is shown as a mask, which turns back into the key when the file is saved."""

    def __init__(self, redactor: Secrets) -> None:
        self._redactor = redactor
        self._masks: dict[str, str] = {}

    def hide(self, text: str) -> str:
        def mask(key: str) -> str:
            return self._masks.setdefault(key, f"[hidden key {secrets.token_hex(4)}]")

        spans = self._redactor.edits(text)
        return apply_edits(text, ((start, end, mask(text[start:end])) for start, end, _ in spans))

    def restore(self, text: str) -> str:
        keys = {mask: key for key, mask in self._masks.items()}
        return _MASK.sub(lambda found: keys.get(found[0], found[0]), text)


def declared_secrets(workspace: Workspace) -> Iterator[str]:
    """Those that the manifests of the bundle, its children and its plugins name or hold."""
    for name in workspace.files():
        kind = PurePosixPath(name).name
        if kind not in (MANIFEST_FILE, PLUGIN_FILE):
            continue
        with suppress(FileError, ValidationError):  # Analysing the flow reports a broken one.
            data = parse_json(workspace.read(name)[0], name)
            if kind == MANIFEST_FILE:
                allowed = read_manifest(data, ProblemLog(name, [])).permissions.allowed_env
                yield from (os.getenv(each, "") for each in allowed if may_name_a_secret(each))
            elif isinstance(data, dict):
                yield from ProcessConfig.model_validate(data.get("config")).secrets
