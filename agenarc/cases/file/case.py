"""One case: a row of a case file, in one variant, with the places of its tapes."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from agenarc._base.paths import (
    CASE_SUFFIX,
    CASE_SUFFIXES,
    ROWS_SUFFIX,
    TAPE_SUFFIX,
    VARIANTS_SUFFIX,
    folder_beside,
)
from agenarc._base.text import file_name
from agenarc._base.values import as_text
from agenarc.cases.file.rows import Row
from agenarc.cases.file.schema import CaseFile
from agenarc.cases.file.scripts import filled, is_script, is_to_fill
from agenarc.cases.file.takes import counted_takes, later_takes, path_of_take
from agenarc.cases.placeholders import Values, fill_text, has_value, names_in, value_of
from agenarc.tape import ScriptedTurn, TapeFile

VARIANT = "variant"
"""The placeholder for a variant's name."""
_WITH_VARIANT = re.compile(r"(.*\.case\.ya?ml)(\[[^\[\]]+\])", re.DOTALL)


@dataclass(frozen=True)
class Case:
    """One case, ready to run: its file, with a row and a variant if the file has any."""

    path: Path
    spec: CaseFile
    """Its file, with what its variant overrides."""
    row: Row
    """What fills its placeholders: its row, and the name of its variant."""
    row_id: str | None
    uses: frozenset[str]
    """The keys, actions, evidence and placeholders that its file names."""
    script: TapeFile | None = None
    """Its tape, inline or in a file, if that has braces to fill."""
    cells: Row = field(default_factory=dict)
    """Its row as it is written."""
    variant: str | None = None
    provider: str | None = None
    """The provider that its variant is recorded with."""
    number: int = 1
    """Its place among the cases of its file."""
    take: int = 1
    """The one of its recordings that `tape_path` and `script` give."""

    @property
    def folder(self) -> Path:
        """The folder that its paths are relative to."""
        return self.path.parent

    @property
    def name(self) -> str:
        """What tells it from the other cases of its file, as in `7[small]`."""
        return (self.row_id or "case") + self._variant_mark

    @property
    def address(self) -> str:
        """What names it to `agenarc lab run`, from the current folder."""
        is_near = self.path.is_relative_to(here := Path.cwd())
        return self.address_in((self.path.relative_to(here) if is_near else self.path).as_posix())

    def address_in(self, file: str) -> str:
        """Adds its row and its variant to a name of its file."""
        return file + (f"::{self.row_id}" if self.row_id else "") + self._variant_mark

    @property
    def names(self) -> set[str]:
        """All that may mean it in `FILE::NAME`: its row, its `[VARIANT]`, and both."""
        return {self.name, self.row_id or "case", self._variant_mark or self.name}

    @property
    def title(self) -> str | None:
        """Its file's title, filled in and with its row's id. Secrets are not yet hidden."""
        if self.spec.title is None:
            return None
        title = fill_text(self.spec.title, self.row) + f" [{self.row_id}]" * bool(self.row_id)
        return f"{title} {self._variant_mark}" if self.variant else title

    @property
    def labels(self) -> list[str]:
        """Its title and then each of its cells as text, for an attempt to hide secrets in."""
        return [self.title or "", *map(as_text, self.cells.values())] if self.cells else []

    def filled_tape(self, values: Values) -> TapeFile | None:
        """Gives its inline tape, or the file whose script it fills. Any other file gives None."""
        if self.script is None:
            return self.spec.tape if isinstance(self.spec.tape, TapeFile) else None
        if isinstance(self.spec.tape, TapeFile):
            return TapeFile(**filled(self.script, values))
        turns = [
            self.filled_turn(turn, values) if isinstance(turn, ScriptedTurn) else turn
            for turn in self.script.turns
        ]
        return self.script.model_copy(update={"turns": turns})

    def filled_turn(self, turn: ScriptedTurn, values: Values) -> ScriptedTurn:
        """Gives a scripted turn of its tape file as it is played."""
        return ScriptedTurn(**filled(turn, values)) if self.script and is_to_fill(turn) else turn

    def tape_path(self, recording: bool = False) -> Path | None:
        """Finds its take's own recording, else the one it shares. An inline tape gives None."""
        first = self._first_take(recording)
        return first and path_of_take(first, self.take)

    def take_count(self, recording: bool = False) -> int:
        """Counts the takes that it has or must have. For a `recording`, unfinished ones too."""
        if (first := self._first_take()) is None:
            return 1
        unfinished = later_takes(self._places[0][0], with_unfinished=True) if recording else []
        return max([self.spec.takes or 1, counted_takes(first), *later_takes(first), *unfinished])

    def tapes(self) -> list[Path]:
        """Lists all its takes, and those that it would play if it had none of its own."""
        own, shared = self._places
        return [
            path for first in (*own, *filter(_are_scripts, shared)) for path in _takes_at(first)
        ]

    @property
    def plays_shared_script(self) -> bool:
        """Whether it is a variant that has no tape of its own, and plays what all of them may."""
        if self.variant is None:
            return False
        return (first := self._first_take()) is None or first in self._places[1]

    @property
    def _variant_mark(self) -> str:
        return f"[{self.variant}]" if self.variant else ""

    def _first_take(self, recording: bool = False) -> Path | None:
        """Finds the nearest place that has any take, so that two places' takes never mix."""
        own, shared = self._places
        if not own or recording:
            return own[0] if own else None
        for first in own if shared else own[:-1]:
            if first.exists() or later_takes(first) or counted_takes(first):
                return first
        nearest = next(filter(_takes_at, shared), None)
        return nearest if nearest and _are_scripts(nearest) else own[-1]

    @property
    def _places(self) -> tuple[list[Path], list[Path]]:
        """Where its first take may be, the nearest first, and where its variants share scripts."""
        named = self.spec.tape or self._usual_tape_name()
        if not isinstance(named, str):
            return [], []
        path, names = self.folder / fill_text(named, self.row, file_name), set(names_in(named))
        names_row = names - {VARIANT} if self.variant else names
        of_row = None if self.row_id is None or names_row else self._recording_name + TAPE_SUFFIX

        def places(tape: Path) -> list[Path]:
            return [folder_beside(tape, ROWS_SUFFIX) / of_row, tape] if of_row else [tape]

        if self.variant is None or VARIANT in names:
            return places(path), []
        of_variant = file_name(self.variant, trusted=len(self.variant)) + TAPE_SUFFIX
        return places(folder_beside(path, VARIANTS_SUFFIX) / of_variant), places(path)

    def _usual_tape_name(self) -> str:
        name = self.path.name.removesuffix(CASE_SUFFIX)
        if name.endswith(CASE_SUFFIXES):  # 1.0.0 named the tapes of a .case.yml by its whole name
            endings = (TAPE_SUFFIX, ROWS_SUFFIX, VARIANTS_SUFFIX)
            is_stored = any((self.folder / (name + ending)).exists() for ending in endings)
            name = name if is_stored else name.rpartition(".case.")[0]
        return name + TAPE_SUFFIX

    @cached_property
    def _recording_name(self) -> str:
        """Names a row by its id, else by what it gives the agent, so that it may move."""
        if given_id := as_text(self.row.get("id", "")):
            return file_name(given_id)
        unsent: Any = {"steps": {"__all__": {"expect", "until"}}}
        unsent |= dict.fromkeys(("title", "expect", "fails_when"), True)
        sent = [self.spec.model_dump(exclude=unsent, exclude_unset=True, warnings=False)]
        sent += [c.model_dump(warnings=False) for c in self.spec.checks if c.asks_model]
        used = {name for name in names_in(sent) if has_value(name, self.row)}
        used -= {VARIANT} if self.variant else set()
        inputs = [(name, as_text(value_of(name, self.row))) for name in sorted(used)]
        return f"row-{sha256(json.dumps(inputs).encode()).hexdigest()[:12]}"


def split_address(address: str) -> tuple[str, str | None]:
    """Splits `FILE::ROW[VARIANT]` or `FILE[VARIANT]` into the file, and any name within it."""
    path, has_name, name = address.partition("::")
    if has_name:
        return path, name
    found = _WITH_VARIANT.fullmatch(address)
    return (found[1], found[2]) if found else (address, None)


def _takes_at(first: Path) -> list[Path]:
    numbers = [*[1] * first.exists(), *later_takes(first)]
    return [path_of_take(first, number) for number in numbers]


def _are_scripts(first: Path) -> bool:
    return all(map(is_script, _takes_at(first)))
