"""What the files around a tape say about secrets: a suite's `agenarc.yaml`, and `.env`."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pydantic import Field

from agenarc._base import documents
from agenarc._base.project_files import project_of
from agenarc._base.secrets import Secrets
from agenarc.config import redaction_key
from agenarc.tape.file.format import Pattern

SUITE_FILE = "agenarc.yaml"


class SuiteFile(documents.StrictModel):
    """Settings for every tape in a folder and below it."""

    redact: list[Pattern] = Field(default_factory=list)
    """Regular expressions for data that tapes and reports replace with stand-ins."""


def learn_surroundings(secrets: Secrets, tape_path: Path, patterns: Iterable[str] = ()) -> None:
    """Teaches `secrets` these patterns, and what the project's folders down to the tape hold."""
    patterns, here = list(patterns), Path.cwd()
    folders = _folders_up_from(here / tape_path.parent, here)
    for folder in folders:
        if (file := folder / SUITE_FILE).is_file():
            patterns += _patterns_in(documents.read_text(file), file)
    for folder in dict.fromkeys((here, *folders)):
        secrets.add_dotenv(folder)
    if patterns:
        secrets.redact(patterns, redaction_key())


@lru_cache(maxsize=256)
def _folders_up_from(folder: Path, here: Path) -> list[Path]:
    folder = folder.resolve()
    top = project_of(folder, [here])
    return [up for up in (folder, *folder.parents) if up.is_relative_to(top)]


@lru_cache(maxsize=32)
def _patterns_in(text: str, file: Path) -> list[str]:
    return documents.parse_model(text, file, SuiteFile).redact
