"""From a case file to its cases, refusing whatever could not run or could not fail."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from agenarc._base.documents import Mistake, Place, file_error, parse_model, read_text
from agenarc._base.secrets import Secrets, is_secret_name
from agenarc._base.values import as_text
from agenarc.cases.checks import Check
from agenarc.cases.file.case import VARIANT, Case
from agenarc.cases.file.rows import Row, read_rows
from agenarc.cases.file.schema import CaseFile, Variant
from agenarc.cases.file.scripts import ScriptToFill, script_at
from agenarc.cases.file.steps import ACTIONS, CaseStep
from agenarc.cases.file.variants import in_variant, variant_mistakes
from agenarc.cases.placeholders import UnknownPlaceholder, has_value, may_be_in, names_in, value_of
from agenarc.cases.targets import Target
from agenarc.errors import AgenArcError, FileError, did_you_mean
from agenarc.tape import AllowList, TapeFile, learn_surroundings

# The keys of a case and its steps that not every target takes.
_FOR_SOME_TARGETS = {*ACTIONS, "wait", "agent", "session", "allow_hosts"}
_ONLY_LOOK = ("request", "until")
_NEVER_FILLED = ("allow_hosts", "copy_", "redact", "setup", "teardown")
_FILLED_BEFORE_SETUP = ("env", "databases", "tape", "title")
_NOT_OF_A_RUN = {"rows", "title", "tags", "variants", "takes", "min_pass"}
_OF_THE_ROW = "row."


def load_cases(path: str | PathLike[str]) -> list[Case]:
    """Reads a case file, and gives a case for each of its rows in each of its variants."""
    path = Path(path).absolute()
    text = read_text(path)
    spec = parse_model(text, path, CaseFile)
    if mistakes := list(variant_mistakes(spec)):
        raise file_error(path, mistakes, text)
    # Braces can also be written as an escape, such as \x7b.
    has_braces = "{{" in text or "\\" in text
    forms = [
        _FileInVariant(path, spec, name, has_braces)
        for name in list[str | None](spec.variants) or [None]
    ]
    rows = spec.rows
    if isinstance(rows, str):
        columns = {name.removeprefix(_OF_THE_ROW) for form in forms for name, _ in form.needed}
        rows = read_rows(path.parent / rows, columns)
    found = {form.variant: list(form.mistakes(rows)) for form in forms}
    for name, own in found.items():
        for place, problem in own:
            is_of_all = all((place, problem) in others for others in found.values())
            mistakes.append((place, problem if is_of_all else f"in the variant {name}, {problem}"))
    mistakes += _redacted_ids(path, spec, rows or [])
    if mistakes:
        raise file_error(path, dict.fromkeys(mistakes), text)
    by_variant = (form.cases(rows, count(n, len(forms))) for n, form in enumerate(forms, 1))
    by_row = zip(*by_variant, strict=True)
    return list(_with_scripts(case for variants in by_row for case in variants))


def takes_of(case: Case, only: int | None = None, up_to: int | None = None) -> list[Case]:
    """Gives a case for each take that it has or must have, `up_to` a number, or for `only` one."""
    if only is not None and only < 1:
        raise AgenArcError(f"Takes are numbered from 1, so there is no take {only}.")
    numbers = [only] if only else range(1, (up_to or case.take_count()) + 1)
    later = _with_scripts(replace(case, take=n, script=None) for n in numbers if n != case.take)
    return [case if number == case.take else next(later) for number in numbers]


class _FileInVariant:
    """A case file as one of its variants has it, or as it is if it has none."""

    def __init__(self, path: Path, spec: CaseFile, variant: str | None, has_braces: bool) -> None:
        self._path, self.variant = path, variant
        own = spec.variants[variant] or Variant() if variant else None
        self._provider = own.provider if own else None
        self._spec = spec = in_variant(spec, own) if own else spec
        self._data: dict[str, Any] = {}
        if has_braces:
            self._data = spec.model_dump(exclude_unset=True, exclude={"rows"}, warnings=False)
        self._given = {VARIANT: variant} if variant else {}
        needed = _needed_names(self._data, spec.target)
        self.needed = [(name, place) for name, place in needed if name not in self._given]

    def mistakes(self, rows: list[Row] | None) -> Iterator[Mistake]:
        spec, data = self._spec, self._data
        yield from _misfits(spec, self._path.parent)
        yield from _misplaced(data)
        if rows is not None:
            yield from _shadowed(spec.target, self.variant, set(names_in(data)), rows)
            rows = _with_row_names(rows, dict(self.needed))
        yield from _unfilled(spec, self.needed, rows)

    def cases(self, rows: list[Row] | None, numbers: Iterator[int]) -> Iterator[Case]:
        spec, data = self._spec, self._data
        evidence = (name for check in spec.checks for name in check.needs)
        placeholders = (f"{{{{{name}}}}}" for name in names_in(data))
        keys = spec.model_fields_set - _NOT_OF_A_RUN | {"until" for s in spec.steps if s.until}
        uses = frozenset((*keys, *(step.action for step in spec.steps), *evidence, *placeholders))
        inline = spec.tape if isinstance(spec.tape, TapeFile) else None
        script = inline if "{{" in as_text(data.get("tape")) else None
        ids = [None] if rows is None else _ids(rows)
        if rows is not None:  # a case is sent to its worker without them
            spec = spec.model_copy(update={"rows": None})
        named = _with_row_names(rows or [{}], dict(self.needed))
        for cells, row, row_id in zip(rows or [{}], named, ids, strict=True):
            row = row | self._given if self._given else row
            own = cells, self.variant, self._provider, next(numbers)
            yield Case(self._path, spec, row, row_id, uses, script, *own)


def _with_scripts(cases: Iterable[Case]) -> Iterator[Case]:
    """Gives each case its tape file, if that has scripted turns with the case's placeholders."""
    scripts: dict[Path, ScriptToFill | None] = {}
    for case in cases:
        if (path := case.tape_path()) and path not in scripts:
            scripts[path] = script_at(path)
        script = scripts[path] if path else None
        if not (path and script and any(_is_meant_for(name, case) for name in script.turn_of)):
            yield case
            continue
        turn_of = script.turn_of
        (named,) = _with_row_names([case.cells], turn_of)
        for _, problem in _shadowed(case.spec.target, case.variant, set(turn_of), [named]):
            raise FileError(path, problem)
        values = {**named, **case.row, "work": ""}
        for name, number in turn_of.items():
            if not has_value(name, values):
                problem = f"for {case.address}, {UnknownPlaceholder(name, values)}"
                raise file_error(path, [(("turns", number), problem)], read_text(path))
        yield replace(case, row=named | case.row, script=script.tape)


def _is_meant_for(name: str, case: Case) -> bool:
    """Tells a placeholder, or a slip for one, from braces that a script has the model say."""
    names = dict.fromkeys([*case.row, "work", "row"])
    return may_be_in(name, names) or bool(did_you_mean(name, names))


def _ids(rows: list[Row]) -> list[str]:
    return [as_text(row.get("id", "")) or str(number) for number, row in enumerate(rows, 1)]


def _redacted_ids(path: Path, spec: CaseFile, rows: list[Row]) -> Iterator[Mistake]:
    """Finds the first id that would carry a customer's data into reports and the tapes' names."""
    if not any("id" in row for row in rows):
        return
    learn_surroundings(secrets := Secrets(), path, spec.redact)
    for number, row in enumerate(rows if secrets.redaction else (), 1):
        if any(found.source == "pattern" for *_, found in secrets.find(as_text(row.get("id", "")))):
            problem = (
                f"`redact` matches the id of row {number}, which reports and tapes are named by."
            )
            yield ("rows",), f"{problem} Give that column another name."
            return


def _misfits(spec: CaseFile, folder: Path) -> Iterator[Mistake]:
    target = spec.target
    if not spec.checks:
        yield ("steps",), "the case expects nothing, so it could not fail. Add an `expect`."
    if isinstance(spec.tape, TapeFile) and (spec.takes or 1) > 1:
        yield ("takes",), "an inline tape is one take. Move it to a file of its own."
    yield from _not_offered(target, (), spec, None)
    yield from _of_checks((), spec, folder)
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
        yield from _of_checks(at, step, folder)
        is_route = step.request and not step.request.path.startswith(("http", "{{"))
        if is_route and "routes" not in target.offers:
            yield (*at, "request", "path"), "this target has no routes. Give a whole URL."
        following = (s.action for s in spec.steps[number + 1 :] if s.action not in _ONLY_LOOK)
        if not (step.wait or step.request) and next(following, None) not in (
            "interrupt",
            "restart",
        ):
            yield (*at, "wait"), "a chat that is not waited for needs an interrupt or restart next."


def _checks_in(at: Place, part: CaseFile | CaseStep) -> Iterator[tuple[Place, Check]]:
    for section in ("until", "expect"):
        for key, check in (getattr(part, section, None) or {}).items():
            yield (*at, section, key), check


def _of_checks(at: Place, part: CaseFile | CaseStep, folder: Path) -> Iterator[Mistake]:
    for place, check in _checks_in(at, part):
        yield from ((place, problem) for problem in check.mistakes(folder))


def _not_offered(
    target: Target, at: Place, part: CaseFile | CaseStep, action: str | None
) -> Iterator[Mistake]:
    """Finds the keys of one part of the file, and of its `expect`, that the target cannot serve."""
    wanted = [((*at, key), key) for key in sorted(part.model_fields_set & _FOR_SOME_TARGETS)]
    if isinstance(part, CaseStep):
        wanted += [((*at, *place), name) for name, place in part.needs.items()]
    for place, check in _checks_in(at, part):
        wanted += [(place, evidence) for evidence in sorted(check.needs)]
    for place, name in wanted:
        if reason := target.why_not(name, action):
            yield place, reason


def _needed_names(data: dict[str, Any], target: Target) -> Iterator[tuple[str, Place]]:
    """Finds the placeholders that only a row, or the set-up function, can fill."""
    known = dict.fromkeys(("work", *target.placeholders))
    captured: dict[str, None] = {}

    def unknown(part: Any) -> Iterator[str]:
        return (name for name in names_in(part) if not (name in known or may_be_in(name, captured)))

    for key in [key for key in data if key not in ("target", "steps", "expect", *_NEVER_FILLED)]:
        names = dict.fromkeys(names_in(data[key]))
        yield from ((name, (key,)) for name in names if name != "work" or key == "title")
    for number, step in enumerate(data.get("steps", ())):
        yield from ((name, ("steps", number)) for name in unknown(step | {"capture": None}))
        captured |= dict.fromkeys(step.get("capture", ()))
    yield from ((name, ("expect",)) for name in unknown(data.get("expect")))
    own = dict.fromkeys(target.own_placeholders)
    for key, part in data.get("target", {}).items():
        for name in unknown(part) if key in target.filled_at_each_step else names_in(part):
            if name != "work" and not may_be_in(name, own):
                yield name, ("target",)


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


def _shadowed(
    target: Target, variant: str | None, used: set[str], rows: list[Row]
) -> Iterator[Mistake]:
    """Finds a name that could mean a column as well as what the harness provides."""
    for name in sorted(
        used.intersection(("work", *target.placeholders, *[VARIANT] * bool(variant)))
    ):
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
