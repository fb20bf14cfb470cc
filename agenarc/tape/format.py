"""The tape file, `NAME.tape.yaml`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from agenarc.documents.models import StrictModel, read_model
from agenarc.tape.scripted import ScriptedTurn

SUFFIX = ".tape.yaml"
VERSION = 1


class TapeFile(StrictModel):
    """A stand-in for a model: what it answers, turn by turn."""

    version: Literal[1] = 1
    """The version of the format."""
    note: str | None = None
    """Free text, such as what made the tape."""
    turns: list[ScriptedTurn]

    @field_validator("version", mode="before")
    @classmethod
    def _is_known_version(cls, version: Any) -> Any:
        if isinstance(version, int) and version > VERSION:
            raise ValueError(f"this release reads version {VERSION}. Upgrade AgenArc")
        return version


def read_tape(path: Path) -> TapeFile:
    return read_model(path, TapeFile)
