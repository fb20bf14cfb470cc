"""From a case file to its cases, refusing whatever could not run or could not fail."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from agenarc._base.documents import read_text
from agenarc._base.documents.models import format_place, parse_model
from agenarc._base.documents.yaml_reader import Place, locate
from agenarc._base.paths import CASE_SUFFIX
from agenarc._base.paths import TAPE_SUFFIX as TAPE_SUFFIX
from agenarc._base.text import file_name
from agenarc._base.values import as_text
from agenarc.cases.file.placeholders import UnknownPlaceholder, fill_text, names_in
from agenarc.cases.file.rows import Row, read_rows
from agenarc.cases.file.schema import KINDS, CaseFile, CaseStep, Expect, Kind
from agenarc.errors import AgenArcError, FileError
from agenarc.tape import AllowList

_SERVICE: tuple[Kind, ...] = ("service",)
# What is not listed applies to every target.
_APPLIES_TO: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(("confirm", "result", "interrupt", "wait", "agent", "session"), _SERVICE),
    **dict.fromkeys(("finish", "messages"), _SERVICE),
    **dict.fromkeys(("restart", "status"), ("service", "flow")),
    **dict.fromkeys(("event", "outputs", "path", "memory"), ("flow",)),
    **dict.fromkeys(("input", "output"), ("flow", "python", "command")),
    **dict.fromkeys(("state", "allow_hosts"), ("service", "flow", "python")),
}
_OF_A_TURN = {"reply", "finish", "rubric", "sent", "tools", "calls", "tokens", "outputs", "path"}
_PROVIDED = {"service": ("work", "session", "agent", "workspace")}

Problem = tuple[Place, str]


@dataclass(frozen=True)
class Case:
    path: Path
    spec: CaseFile
    row: Row
    row_id: str | None

    @property
    def folder(self) -> Path:
        return self.path.parent

    def tape_path(self, recording: bool = False) -> Path | None:
        """None for an inline tape. A row has its own recording, and else plays the case's tape."""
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
        """Without an id, a row is known by what it gives the agent, so that it may move."""
        if given_id := as_text(self.row.get("id", "")):
            return file_name(given_id)
        unsent: Any = {"title": True, "expect": True, "steps": {"__all__": {"expect"}}}
        sent = [self.spec.model_dump(exclude=unsent, exclude_unset=True, warnings=False)]
        used = set(names_in([*sent, *(expect.rubric for expect in self.spec.expects)]))
        inputs = [(name, as_text(self.row[name])) for name in sorted(used & self.row.keys())]
        return f"row-{sha256(json.dumps(inputs).encode()).hexdigest()[:12]}"


def load_cases(path: Path) -> list[Case]:
    text = read_text(path)
    spec = parse_model(text, path, CaseFile)
    needed = dict(_needed_names(spec))
    rows = (
        read_rows(path.parent / spec.rows, set(needed)) if isinstance(spec.rows, str) else spec.rows
    )
    problems = [*_misfits(spec), *_missing_files(spec, path.parent), *_unfilled(spec, needed, rows)]
    if problems:
        line_of = {place: source.line for place, source in locate(text, path).items()}
        errors = [
            FileError(path, f"{format_place(place)}: {problem}", line_of.get(place))
            for place, problem in problems[:10]
        ]
        lines = [errors[0].problem, *map(str, errors[1:])]
        raise FileError(path, "\n".join(lines), errors[0].line)
    if rows is None:
        return [Case(path, spec, {}, None)]
    spec = spec.model_copy(update={"rows": None})  # a case is sent to its worker without them
    return [Case(path, spec, row, row_id) for row, row_id in zip(rows, _ids(rows), strict=True)]


def _ids(rows: list[Row]) -> list[str]:
    return [as_text(row.get("id", "")) or str(number) for number, row in enumerate(rows, 1)]


def _misfits(spec: CaseFile) -> Iterator[Problem]:
    kind = spec.target.kind
    if not spec.expects:
        yield ("steps",), "the case expects nothing, so it could not fail. Add an `expect`."
    yield from _not_for(kind, (), spec.model_fields_set)
    yield from _not_for(kind, ("target",), spec.target.model_fields_set - {"state"})
    if spec.target.state and kind != "python":
        yield ("target", "state"), "only a python target needs this."
    try:
        AllowList(spec.allow_hosts)
    except AgenArcError as error:
        yield ("allow_hosts",), str(error)
    for number, step in enumerate(spec.steps):
        at = ("steps", number)
        yield from _not_for(kind, at, step.model_fields_set)
        if step.request and kind != "service" and not step.request.path.startswith(("http", "{{")):
            yield (*at, "request", "path"), f"a {kind} target has no routes. Give a whole URL."
        following = [later.action for later in spec.steps[number + 1 :] if not later.request]
        if not step.wait and following[:1] not in (["interrupt"], ["restart"]):
            yield (*at, "wait"), "a chat that is not waited for needs an interrupt or restart next."
        if step.expect:
            yield from _misplaced(spec, step.expect, step, (*at, "expect"))
    if spec.expect:
        yield from _misplaced(spec, spec.expect, None, ("expect",))


def _not_for(kind: Kind, at: Place, keys: set[str]) -> Iterator[Problem]:
    for key in sorted(keys):
        if kind not in (kinds := _APPLIES_TO.get(key, KINDS)):
            yield (*at, key), f"this is for a {' or '.join(kinds)} target, and not a {kind} one."


def _misplaced(
    spec: CaseFile, expect: Expect, step: CaseStep | None, at: Place
) -> Iterator[Problem]:
    keys, target = set(expect.given()), spec.target
    yield from _not_for(target.kind, at, keys)
    if "state" in keys and target.python and not target.state:
        yield (*at, "state"), "name the function that gives it, as the target's `state`."
    if "http" in keys and not (step and step.request):
        yield (*at, "http"), "only a request step has a status code."
    if step is None and "error" in keys:
        yield (*at, "error"), "this belongs to the step that fails."
    if step and step.action in ("restart", "request"):
        lacking = _OF_A_TURN | ({"json"} if step.restart else set())
        for key in sorted(keys & (lacking | ({"status"} if target.flow else set()))):
            yield (*at, key), f"a {step.action} step has none. Move it to a chat, or to the end."


def _missing_files(spec: CaseFile, folder: Path) -> Iterator[Problem]:
    named: dict[Place, str] = {("copy", n): name for n, name in enumerate(spec.copy_)}
    if spec.target.flow:
        named["target", "flow"] = spec.target.flow
    for place, name in named.items():
        if not (folder / name).exists():
            yield place, f"there is no {name} beside the case."


def _needed_names(spec: CaseFile) -> Iterator[tuple[str, Place]]:
    """The placeholders that only a row, or the set-up function, can fill."""
    data = spec.model_dump(exclude_unset=True, exclude={"rows", "title"}, warnings=False)
    known = set(_PROVIDED.get(spec.target.kind, ("work",)))
    steps, final = data.pop("steps"), data.pop("expect", None)
    for key, value in data.items():
        yield from ((name, (key,)) for name in names_in(value) if name != "work")
    for number, step in enumerate(steps):
        yield from ((name, ("steps", number)) for name in names_in(step) if name not in known)
        known.update(step.get("capture", ()))
    yield from ((name, ("expect",)) for name in names_in(final) if name not in known)


def _unfilled(
    spec: CaseFile, needed: dict[str, Place], rows: list[Row] | None
) -> Iterator[Problem]:
    if rows == []:
        yield ("rows",), "there are none, so nothing would run."
    if repeated := [row_id for row_id, uses in Counter(_ids(rows or [])).items() if uses > 1]:
        yield ("rows",), f"the id '{repeated[0]}' is given twice."
    provided = dict.fromkeys(_PROVIDED.get(spec.target.kind, ("work",)))
    for name, place in needed.items():
        if spec.setup and place[0] not in ("env", "tape"):
            continue
        for number, row in enumerate([{}] if rows is None else rows, 1):
            if name not in row:
                which = f"in row {number}, " if rows else ""
                yield place, f"{which}{UnknownPlaceholder(name, row | provided)}"
                break
