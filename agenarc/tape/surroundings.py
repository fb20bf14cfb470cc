"""What the files around a tape say: a suite's `agenarc.yaml`, `.env`, and the key of `redact:`."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from pydantic import Field

from agenarc._base import documents
from agenarc._base.paths import SUITE_FILE
from agenarc._base.project_files import files_around, holds_many_projects, project_of
from agenarc._base.secrets import Secrets
from agenarc.errors import FileError
from agenarc.tape.file.format import Pattern
from agenarc.tape.redact_key import KEY_FILE, redact_key_for

_DOTENV_FILES = (".env", ".env.local")
_DOTENV = re.compile(r"(?!.*(?:example|sample|template|dist))(?:\.env(?:[.-].+)?|.+\.env)")
_MOST_FILES = 10_000


class Price(documents.StrictModel):
    """What a model costs, in US dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)
    cached: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """For input that is read from a cache. By default, that of `input`."""
    cache_written: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """For input that is written to a cache. By default, that of `input`."""


class SuiteFile(documents.StrictModel):
    """Settings for every tape in a folder and below it."""

    redact: list[Pattern] = Field(default_factory=list)
    """Regular expressions for data that tapes and reports replace with stand-ins."""
    not_secret: list[Pattern] = Field(default_factory=list)
    """Regular expressions for whole values that look secret, but that tapes are to keep."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """Prices by model, for one that has none or whose price is another for you."""


def prices_for(path: Path, own: Mapping[str, Price]) -> dict[str, Price]:
    """Joins a file's own prices with those of the folders above it. The nearest one counts."""
    prices = dict(own)
    for file in _files_around(path.parent, Path.cwd()):
        if file.name == SUITE_FILE and file.is_file():
            prices = _suite_in(documents.read_text(file), file).prices | prices
    return prices


def learn_surroundings(
    secrets: Secrets, tape_path: Path, patterns: Iterable[str] = (), *, writes: bool = False
) -> None:
    """Teaches `secrets` these patterns, and what the project's folders down to the tape hold.

    A caller that `writes` the tape gets a key for `redact:`, which may have to be made. For it the
    whole project is searched for files like `.env.prod`.
    """
    patterns, dotenv = list(patterns), dict[str, str]()
    for file in filter(os.path.isfile, _files_around(tape_path.parent, Path.cwd())):
        if file.name == SUITE_FILE:
            suite = _suite_in(documents.read_text(file), file)
            patterns += suite.redact
            plain = (*secrets.not_secret, *map(re.compile, suite.not_secret))
            secrets.not_secret = tuple(dict.fromkeys(plain))
        elif file.name not in _DOTENV_FILES:  # the key, which a tape with no pattern must hide too
            with suppress(FileError):
                secrets.add([documents.read_text(file).strip()])
        else:
            dotenv |= secrets.add_dotenv(file)
    if writes:
        learn_other_dotenvs(secrets, tape_path)
    find_key = partial(redact_key_for, tape_path.absolute(), dotenv, makes=writes)
    if writes or not secrets.find_key:
        secrets.find_key = find_key
    if patterns or secrets.redaction:
        secrets.redact(patterns, find_key())


def learn_other_dotenvs(secrets: Secrets, tape_path: Path) -> None:
    """Reads those that a command may load, whose variables cannot be watched."""
    for file in _other_dotenvs(tape_path.parent, Path.cwd()):
        secrets.add_settings(file)


@lru_cache(maxsize=256)
def _files_around(tape_folder: Path, here: Path) -> list[Path]:
    folder = (here / tape_folder).resolve()
    top = project_of(folder, [here])
    folders = [up for up in (folder, *folder.parents) if up.is_relative_to(top)]
    dotenvs = [up / name for up in dict.fromkeys((here, *folders)) for name in _DOTENV_FILES]
    return [*(up / name for name in (SUITE_FILE, KEY_FILE) for up in folders), *dotenvs]


@lru_cache(maxsize=256)
def _other_dotenvs(tape_folder: Path, here: Path) -> list[Path]:
    folder = (here / tape_folder).resolve()
    if holds_many_projects(top := project_of(folder, [here])):
        return []
    files = islice(files_around(folder, top), _MOST_FILES)
    return [file for file in files if _DOTENV.fullmatch(file.name)]


@lru_cache(maxsize=32)
def _suite_in(text: str, file: Path) -> SuiteFile:
    return documents.parse_model(text, file, SuiteFile)
