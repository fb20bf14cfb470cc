"""A case's title and its row's cells, as a report may show them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from agenarc._base.secrets import REDACTED, Secrets, is_secret_name
from agenarc._base.text import shorten
from agenarc._base.values import as_text
from agenarc.cases.attempt import Attempt
from agenarc.cases.file.case import Case
from agenarc.cases.run.jobs import CaseMode, Job
from agenarc.config import user_secrets
from agenarc.errors import AgenArcError
from agenarc.tape import TapeFile, learn_surroundings, read_tape

_LONGEST_CELL = 200


class Labels(NamedTuple):
    title: str | None
    row: dict[str, str]

    @classmethod
    def of(cls, case: Case, attempts: Sequence[Attempt]) -> Self:
        """Gives them without what any of these attempts took for a secret."""
        if not case.cells:
            return cls(case.title, {})
        written = case.labels
        cleaned = [one.labels for one in attempts if one.labels and one.is_complete]
        if not cleaned:
            cleaned = [_without_known_secrets(case, written)]
        title, *cells = map(_hidden_by_all, written, *cleaned)
        row = {
            name: REDACTED if is_secret_name(name) else shorten(text, _LONGEST_CELL)
            for name, text in zip(case.cells, cells, strict=True)
        }
        return cls(title or None, row)


def _hidden_by_all(written: str, *cleaned: str) -> str:
    """Hides a text whole if takes found different secrets in it."""
    changed = set(cleaned) - {written}
    return REDACTED if len(changed) > 1 else next(iter(changed), written)


def _without_known_secrets(case: Case, texts: list[str]) -> list[str]:
    """Cleans texts with what the files say, since no attempt lived to do it."""
    with suppress(AgenArcError):
        return list(map(_secrets_of(case).text, texts))
    return ["", *[REDACTED] * len(case.cells)]  # it cannot be told what is secret


def _secrets_of(case: Case) -> Secrets:
    secrets, path = user_secrets(), case.tape_path()
    patterns = case.spec.tape.redact if isinstance(case.spec.tape, TapeFile) else []
    patterns = read_tape(path).redact if path and path.exists() else patterns
    learn_surroundings(secrets, path or case.path, [*case.spec.redact, *patterns])
    secrets.add_environment(Job(case, CaseMode()).variables())
    secrets.add_fields(case.cells)
    secrets.add(as_text(cell) for name, cell in case.cells.items() if is_secret_name(name))
    return secrets
