"""From a case file to its cases, refusing whatever could not run or could not fail."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

from agenarc._base.documents import Mistake, Place, file_error, parse_model, read_text
from agenarc._base.paths import CASE_SUFFIX, CASE_SUFFIXES, TAPE_SUFFIX
from agenarc._base.secrets import is_secret_name, map_text
from agenarc._base.text import file_name
from agenarc._base.values import as_text
from agenarc.cases.file.rows import Row, read_rows
from agenarc.cases.file.schema import CaseFile
from agenarc.cases.file.steps import ACTIONS, CaseStep
from agenarc.cases.placeholders import (
    UnknownPlaceholder,
    Values,
    fill,
    fill_text,
    has_value,
    may_be_in,
    names_in,
    value_of,
)
from agenarc.cases.targets import Target
from agenarc.errors import AgenArcError, FileError, did_you_mean
from agenarc.tape import AllowList, ScriptedTurn, TapeFile

# The keys of a case and its steps that not every target takes.
_FOR_SOME_TARGETS = {*ACTIONS, "wait", "agent", "session", "allow_hosts"}
_ONLY_LOOK = ("request", "until")
_NEVER_FILLED = ("allow_hosts", "copy_", "redact", "setup", "teardown")
_FILLED_BEFORE_SETUP = ("env", "tape", "title")
_TEXTS_OF_A_TURN = ("say", "think", "refuse", "choices", "message", "user", "system", "tool_result")
_OF_THE_ROW = "row."


@dataclass(frozen=True)
class Case:
    """One case, ready to run: its file, and the row that fills it if the file has `rows`."""

    path: Path
    spec: CaseFile
    row: Row
    row_id: str | None
    uses: frozenset[str]
    """The keys, actions, evidence and placeholders that its file names."""
    script: TapeFile | None = None
    """Its tape, inline or in a file, if that has braces to fill."""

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

    def filled_tape(self, values: Values) -> TapeFile | None:
        """Gives its inline tape, or the file whose script it fills. Any other file gives None."""
        if self.script is None:
            return self.spec.tape if isinstance(self.spec.tape, TapeFile) else None
        if isinstance(self.spec.tape, TapeFile):
            return TapeFile(**_filled(self.script, values))
        turns = [
            self.filled_turn(turn, values) if isinstance(turn, ScriptedTurn) else turn
            for turn in self.script.turns
        ]
        return self.script.model_copy(update={"turns": turns})

    def filled_turn(self, turn: ScriptedTurn, values: Values) -> ScriptedTurn:
        """Gives a scripted turn of its tape file as it is played."""
        return ScriptedTurn(**_filled(turn, values)) if self.script else turn

    def tape_path(self, recording: bool = False) -> Path | None:
        """Finds the row's own recording, else the case's tape. An inline tape gives None."""
        named = self.spec.tape or self._usual_tape_name()
        if not isinstance(named, str):
            return None
        path = self.folder / fill_text(named, self.row, file_name)
        if self.row_id is None or any(names_in(named)):
            return path
        own = path.with_name(f"{path.name.removesuffix(TAPE_SUFFIX)}.rows")
        own /= self._recording_name() + TAPE_SUFFIX
        return own if recording or own.exists() else path

    def _usual_tape_name(self) -> str:
        name = self.path.name.removesuffix(CASE_SUFFIX)
        if name.endswith(CASE_SUFFIXES):  # 1.0.0 named the tapes of a .case.yml by its whole name
            stored = (self.folder / (name + ending) for ending in (TAPE_SUFFIX, ".rows"))
            name = name if any(map(Path.exists, stored)) else name.rpartition(".case.")[0]
        return name + TAPE_SUFFIX

    def _recording_name(self) -> str:
        """Names a row by its id, else by what it gives the agent, so that it may move."""
        if given_id := as_text(self.row.get("id", "")):
            return file_name(given_id)
        unsent: Any = {"steps": {"__all__": {"expect", "until"}}}
        unsent |= dict.fromkeys(("title", "expect", "fails_when"), True)
        sent = [self.spec.model_dump(exclude=unsent, exclude_unset=True, warnings=False)]
        sent += [c.model_dump(warnings=False) for c in self.spec.checks if c.asks_model]
        used = sorted({name for name in names_in(sent) if has_value(name, self.row)})
        inputs = [(name, as_text(value_of(name, self.row))) for name in used]
        return f"row-{sha256(json.dumps(inputs).encode()).hexdigest()[:12]}"


def _filled(written: TapeFile | ScriptedTurn, values: Values) -> Any:
    def filled(text: str, key: str | None) -> Any:
        is_always_text = key is None or key in _TEXTS_OF_A_TURN
        return fill_text(text, values) if is_always_text else fill(text, values)

    return map_text(written.model_dump(exclude_unset=True, warnings=False), filled)


def load_cases(path: str | PathLike[str]) -> list[Case]:
    """Reads a case file, and gives a case for each of its rows, or just one if it has none."""
    path = Path(path).absolute()
    text = read_text(path)
    spec = parse_model(text, path, CaseFile)
    # Braces can also be written as an escape, such as \x7b.
    has_braces = "{{" in text or "\\" in text
    data = (
        spec.model_dump(exclude_unset=True, exclude={"rows"}, warnings=False) if has_braces else {}
    )
    needed = list(_needed_names(data, spec.target))
    rows = spec.rows
    if isinstance(rows, str):
        rows = read_rows(path.parent / rows, {name.removeprefix(_OF_THE_ROW) for name, _ in needed})
    mistakes = [*_misfits(spec, path.parent), *_misplaced(data)]
    if rows is not None:
        mistakes += _shadowed(spec.target, set(names_in(data)), rows)
        rows = _with_row_names(rows, dict(needed))
    if mistakes := mistakes + list(_unfilled(spec, needed, rows)):
        raise file_error(path, mistakes, text)
    evidence = (name for check in spec.checks for name in check.needs)
    placeholders = (f"{{{{{name}}}}}" for name in names_in(data))
    keys = spec.model_fields_set - {"rows", "title"} | {"until" for s in spec.steps if s.until}
    uses = frozenset((*keys, *(step.action for step in spec.steps), *evidence, *placeholders))
    if rows is None:
        cases = [Case(path, spec, {}, None, uses)]
    else:
        spec = spec.model_copy(update={"rows": None})  # a case is sent to its worker without them
        cases = [Case(path, spec, *row, uses) for row in zip(rows, _ids(rows), strict=True)]
    if not isinstance(spec.tape, TapeFile):
        return list(_with_scripts(cases))
    is_filled = "{{" in as_text(data.get("tape"))
    return [replace(case, script=spec.tape) for case in cases] if is_filled else cases


def _with_scripts(cases: list[Case]) -> Iterator[Case]:
    """Gives each case its tape file, if that has scripted turns with the case's placeholders."""
    scripts: dict[Path, tuple[TapeFile | None, dict[str, int]]] = {}
    for case in cases:
        path = case.tape_path()
        assert path
        if path not in scripts:
            scripts[path] = _read_script(path)
        script, turn_of = scripts[path]
        if script is None or not any(_is_meant_for(name, case) for name in turn_of):
            yield case
            continue
        (row,) = _with_row_names([case.row], turn_of)
        for _, problem in _shadowed(case.spec.target, set(turn_of), [row]):
            raise FileError(path, problem)
        values = {**row, "work": ""}
        for name, number in turn_of.items():
            if not has_value(name, values):
                problem = f"for {case.address}, {UnknownPlaceholder(name, values)}"
                raise file_error(path, [(("turns", number), problem)], read_text(path))
        yield replace(case, row=row, script=script)


def _is_meant_for(name: str, case: Case) -> bool:
    """Tells a placeholder, or a slip for one, from braces that a script has the model say."""
    names = dict.fromkeys([*case.row, "work", "row"])
    return may_be_in(name, names) or bool(did_you_mean(name, names))


def _read_script(path: Path) -> tuple[TapeFile | None, dict[str, int]]:
    """Reads a tape that is to be filled, and finds a turn that uses each name.

    What was recorded is never filled, since a model may write braces.
    """
    with suppress(FileError):  # a tape that is missing or wrong is reported as it is played
        if "{{" in (text := read_text(path)):
            tape = parse_model(text, path, TapeFile)
            turns = {
                number: turn.model_dump(exclude_unset=True, warnings=False)
                for number, turn in enumerate(tape.turns)
                if isinstance(turn, ScriptedTurn)
            }
            if "{{" in as_text(turns):
                return tape, {name: n for n, turn in turns.items() for name in names_in(turn)}
    return None, {}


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
        following = (s.action for s in spec.steps[number + 1 :] if s.action not in _ONLY_LOOK)
        if not (step.wait or step.request) and next(following, None) not in (
            "interrupt",
            "restart",
        ):
            yield (*at, "wait"), "a chat that is not waited for needs an interrupt or restart next."


def _not_offered(
    target: Target, at: Place, part: CaseFile | CaseStep, action: str | None
) -> Iterator[Mistake]:
    """Finds the keys of one part of the file, and of its `expect`, that the target cannot serve."""
    wanted = [((*at, key), key) for key in sorted(part.model_fields_set & _FOR_SOME_TARGETS)]
    for section in ("until", "expect"):
        for key, check in (getattr(part, section, None) or {}).items():
            wanted += [((*at, section, key), evidence) for evidence in sorted(check.needs)]
    for place, name in wanted:
        if reason := target.why_not(name, action):
            yield place, reason


def _needed_names(data: dict[str, Any], target: Target) -> Iterator[tuple[str, Place]]:
    """Finds the placeholders that only a row, or the set-up function, can fill."""
    known = dict.fromkeys(("work", *target.placeholders))
    captured: dict[str, None] = {}

    def unknown(part: Any) -> Iterator[str]:
        return (name for name in names_in(part) if not (name in known or may_be_in(name, captured)))

    for key in [key for key in data if key not in ("steps", "expect", *_NEVER_FILLED)]:
        names = dict.fromkeys(names_in(data[key]))
        yield from ((name, (key,)) for name in names if name != "work" or key == "title")
    for number, step in enumerate(data.get("steps", ())):
        yield from ((name, ("steps", number)) for name in unknown(step | {"capture": None}))
        captured |= dict.fromkeys(step.get("capture", ()))
    yield from ((name, ("expect",)) for name in unknown(data.get("expect")))


def _misplaced(data: dict[str, Any]) -> Iterator[Mistake]:
    """Finds the placeholders that stand where nothing is filled, or where a secret would show."""
    if not data:
        return
    parts: dict[Place, Any] = {(key.rstrip("_"),): data.get(key) for key in _NEVER_FILLED}
    parts["target", "output"] = data["target"].get("output")
    parts |= {("env", name): name for name in data.get("env", ())}
    parts |= {("steps", n, "capture"): step.get("capture") for n, step in enumerate(data["steps"])}
    if isinstance(tape := data.get("tape"), str) and "work" in names_in(tape):
        yield ("tape",), "a tape cannot be in {{work}}, which starts empty."
    for place, part in parts.items():
        if any(names_in(part)):
            yield place, "a placeholder is not filled here. Write the value itself."
    for name in filter(is_secret_name, names_in(data.get("title"))):
        yield ("title",), f"{{{{{name}}}}} would show a secret in the reports."


def _shadowed(target: Target, used: set[str], rows: list[Row]) -> Iterator[Mistake]:
    """Finds a name that could mean a column as well as what the harness provides."""
    for name in sorted(used.intersection(("work", *target.placeholders))):
        if _OF_THE_ROW + name not in used and any(name in row for row in rows):
            advice = f"For the column, write {{{{{_OF_THE_ROW}{name}}}}}. Otherwise rename it."
            yield (
                ("rows",),
                f"{{{{{name}}}}} is provided by AgenArc, and is also a column. {advice}",
            )


def _with_row_names(rows: list[Row], used: Iterable[str]) -> list[Row]:
    """Lets `{{row.NAME}}` mean the column NAME, which nothing else can then hide."""
    own = {name: name.removeprefix(_OF_THE_ROW) for name in used}
    if not (own := {name: column for name, column in own.items() if name != column}):
        return rows
    return [
        row
        | {name: value_of(column, row) for name, column in own.items() if has_value(column, row)}
        for row in rows
    ]


def _unfilled(
    spec: CaseFile, needed: list[tuple[str, Place]], rows: list[Row] | None
) -> Iterator[Mistake]:
    if rows == []:
        yield ("rows",), "there are none, so nothing would run."
    if rows and (twice := [name for name, uses in Counter(_ids(rows)).items() if uses > 1]):
        yield ("rows",), f"the id '{twice[0]}' is given twice."
    provided = dict.fromkeys(("work", *spec.target.placeholders))
    due = {name: at for name, at in needed if not spec.setup or at[0] in _FILLED_BEFORE_SETUP}
    for name, place in due.items():
        for number, row in enumerate([{}] if rows is None else rows, 1):
            if not has_value(name, row):
                which = f"in row {number}, " if rows else ""
                known = row if place[0] in _FILLED_BEFORE_SETUP else provided | row
                yield place, f"{which}{UnknownPlaceholder(name, known or {'work': None})}"
                break
