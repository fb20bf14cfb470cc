"""From a case file to its cases, refusing whatever could not run or could not fail."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

from agenarc._base.documents import Mistake, Place, file_error, parse_model, read_text
from agenarc._base.paths import CASE_SUFFIX, TAPE_SUFFIX
from agenarc._base.text import file_name
from agenarc._base.values import as_text
from agenarc.cases.file.rows import Row, read_rows
from agenarc.cases.file.schema import ACTIONS, CaseFile, CaseStep
from agenarc.cases.placeholders import UnknownPlaceholder, fill_text, names_in
from agenarc.cases.targets import Target
from agenarc.errors import AgenArcError
from agenarc.tape import AllowList

# The keys of a case and its steps that not every target takes.
_FOR_SOME_TARGETS = {*ACTIONS, "wait", "agent", "session", "allow_hosts"}


@dataclass(frozen=True)
class Case:
    """One case, ready to run: its file, and the row that fills it if the file has `rows`."""

    path: Path
    spec: CaseFile
    row: Row
    row_id: str | None
    uses: frozenset[str]
    """The keys, actions, evidence and placeholders that its file names."""

    @property
    def folder(self) -> Path:
        """The folder that its paths are relative to."""
        return self.path.parent

    @property
    def address(self) -> str:
        """What names it to `agenarc lab run`, from the current folder."""
        is_near = self.path.is_relative_to(here := Path.cwd())
        path = self.path.relative_to(here) if is_near else self.path
        return path.as_posix() + (f"::{self.row_id}" if self.row_id else "")

    def tape_path(self, recording: bool = False) -> Path | None:
        """Finds the row's own recording, else the case's tape. An inline tape gives None."""
        named = self.spec.tape or self.path.name.removesuffix(CASE_SUFFIX) + TAPE_SUFFIX
        if not isinstance(named, str):
            return None
        path = self.folder / fill_text(named, self.row, file_name)
        if self.row_id is None or any(names_in(named)):
            return path
        own = path.with_name(f"{path.name.removesuffix(TAPE_SUFFIX)}.rows")
        own /= self._recording_name() + TAPE_SUFFIX
        return own if recording or own.exists() else path

    def _recording_name(self) -> str:
        """Names a row by its id, else by what it gives the agent, so that it may move."""
        if given_id := as_text(self.row.get("id", "")):
            return file_name(given_id)
        unsent: Any = {"steps": {"__all__": {"expect"}}}
        unsent |= dict.fromkeys(("title", "expect", "fails_when"), True)
        sent = [self.spec.model_dump(exclude=unsent, exclude_unset=True, warnings=False)]
        sent += [c.model_dump(warnings=False) for c in self.spec.checks if c.asks_model]
        used = set(names_in(sent))
        inputs = [(name, as_text(self.row[name])) for name in sorted(used & self.row.keys())]
        return f"row-{sha256(json.dumps(inputs).encode()).hexdigest()[:12]}"


def load_cases(path: str | PathLike[str]) -> list[Case]:
    """Reads a case file, and gives a case for each of its rows, or just one if it has none."""
    path = Path(path).absolute()
    text = read_text(path)
    spec = parse_model(text, path, CaseFile)
    data = spec.model_dump(exclude_unset=True, exclude={"rows", "title"}, warnings=False)
    needed = dict(_needed_names(data, spec.target))
    rows = spec.rows
    rows = read_rows(path.parent / rows, set(needed)) if isinstance(rows, str) else rows
    if mistakes := [*_misfits(spec, path.parent), *_unfilled(spec, needed, rows)]:
        raise file_error(path, mistakes, text)
    evidence = (name for check in spec.checks for name in check.needs)
    placeholders = (f"{{{{{name}}}}}" for name in names_in(data))
    uses = frozenset((*data, *(step.action for step in spec.steps), *evidence, *placeholders))
    if rows is None:
        return [Case(path, spec, {}, None, uses)]
    spec = spec.model_copy(update={"rows": None})  # a case is sent to its worker without them
    return [Case(path, spec, *row, uses) for row in zip(rows, _ids(rows), strict=True)]


def _ids(rows: list[Row]) -> list[str]:
    return [as_text(row.get("id", "")) or str(number) for number, row in enumerate(rows, 1)]


def _misfits(spec: CaseFile, folder: Path) -> Iterator[Mistake]:
    target = spec.target
    if not spec.checks:
        yield ("steps",), "the case expects nothing, so it could not fail. Add an `expect`."
    yield from _not_offered(target, (), spec, None)
    if "output" in target.model_fields_set and (reason := target.why_not("output", None)):
        yield ("target", "output"), reason
    yield from ((("target", key), problem) for key, problem in target.mistakes(folder))
    for number, name in enumerate(spec.copy_):
        if not (folder / name).exists():
            yield ("copy", number), f"there is no {name} beside the case."
    try:
        AllowList(spec.allow_hosts)
    except AgenArcError as error:
        yield ("allow_hosts",), str(error)
    for number, step in enumerate(spec.steps):
        at = ("steps", number)
        yield from _not_offered(target, at, step, step.action)
        is_route = step.request and not step.request.path.startswith(("http", "{{"))
        if is_route and "routes" not in target.offers:
            yield (*at, "request", "path"), "this target has no routes. Give a whole URL."
        following = (later.action for later in spec.steps[number + 1 :] if not later.request)
        if not step.wait and next(following, None) not in ("interrupt", "restart"):
            yield (*at, "wait"), "a chat that is not waited for needs an interrupt or restart next."


def _not_offered(
    target: Target, at: Place, part: CaseFile | CaseStep, action: str | None
) -> Iterator[Mistake]:
    """Finds the keys of one part of the file, and of its `expect`, that the target cannot serve."""
    wanted = [((*at, key), key) for key in sorted(part.model_fields_set & _FOR_SOME_TARGETS)]
    for key, check in (part.expect or {}).items():
        wanted += [((*at, "expect", key), evidence) for evidence in sorted(check.needs)]
    for place, name in wanted:
        if reason := target.why_not(name, action):
            yield place, reason


def _needed_names(data: dict[str, Any], target: Target) -> Iterator[tuple[str, Place]]:
    """Finds the placeholders that only a row, or the set-up function, can fill."""
    known = {"work", *target.placeholders}
    for key in [key for key in data if key not in ("steps", "expect")]:
        yield from ((name, (key,)) for name in names_in(data[key]) if name != "work")
    for number, step in enumerate(data["steps"]):
        yield from ((name, ("steps", number)) for name in names_in(step) if name not in known)
        known.update(step.get("capture", ()))
    yield from ((name, ("expect",)) for name in names_in(data.get("expect")) if name not in known)


def _unfilled(
    spec: CaseFile, needed: dict[str, Place], rows: list[Row] | None
) -> Iterator[Mistake]:
    if rows == []:
        yield ("rows",), "there are none, so nothing would run."
    if repeated := [row_id for row_id, uses in Counter(_ids(rows or [])).items() if uses > 1]:
        yield ("rows",), f"the id '{repeated[0]}' is given twice."
    provided = dict.fromkeys(("work", *spec.target.placeholders))
    for name, place in needed.items():
        if spec.setup and place[0] not in ("env", "tape"):
            continue
        for number, row in enumerate([{}] if rows is None else rows, 1):
            if name not in row:
                which = f"in row {number}, " if rows else ""
                yield place, f"{which}{UnknownPlaceholder(name, row | provided)}"
                break
