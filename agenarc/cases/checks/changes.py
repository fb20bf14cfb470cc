"""The check of what has changed in the state, the files or a database."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, RootModel, Tag, model_validator

from agenarc._base.documents import StrictModel
from agenarc._base.text import some_of
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.checks import Check, Context
from agenarc.cases.checks.sql import database_of
from agenarc.cases.databases.tables import rows_by_key
from agenarc.cases.databases.urls import Url
from agenarc.cases.differing import ABSENT, Discrepancy, differences, listed, require_readable
from agenarc.cases.matcher_mistakes import Matcher
from agenarc.cases.matchers import describe
from agenarc.cases.path_patterns import (
    ANY,
    Part,
    PathPattern,
    read_file_path,
    read_path,
    uncovered,
)
from agenarc.cases.snapshots import (
    Snapshot,
    snapshot_of_database,
    snapshot_of_files,
    snapshot_of_state,
)
from agenarc.errors import did_you_mean
from agenarc.reports import Failure

_Paths = Annotated[list[str], Tag("(paths)")]
_Columns = dict[str, list[str]]


def _shape_of(written: Any) -> str:
    if not isinstance(written, list):
        return "(mapping)"
    return "(list)" if any(isinstance(one, dict | AllowedChanges) for one in written) else "(paths)"


class AllowedChanges(StrictModel):
    """What may change in one store, and what must. Anything else that changes is a failure."""

    url: Url | None = None
    """A database. Its paths are TABLE, TABLE.COLUMN, TABLE.KEY and TABLE.KEY.COLUMN."""
    of: Literal["state", "files"] = "state"
    """What is compared, if no database is."""
    may: list[str] = Field(default_factory=list)
    """The paths at or below which anything may change."""
    must: Annotated[
        _Paths | Annotated[dict[str, Matcher], Tag("(mapping)")], Discriminator(_shape_of)
    ] = Field(default_factory=list)
    """The paths that must change: a list, or a mapping to a matcher for each new value."""

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.url and "of" in self.model_fields_set:
            raise ValueError("give either url or of. For both, give `changes` a list")
        if not self.model_fields_set & {"may", "must"}:
            raise ValueError("say what may or must change. For nothing, write may: []")
        if "*" in self.may and not self.must:
            raise ValueError("this lets anything change, so it could not fail")
        for path in (*self.may, *self.must) if self.of == "state" else ():
            read_path(path)
        return self

    def take(self, context: Context) -> Snapshot:
        if self.url:
            return snapshot_of_database(database_of(self.url, context))
        if self.of == "files":
            return snapshot_of_files(context.folders)
        return snapshot_of_state(context.read("state"))


class ChangesCheck(Check, RootModel[Any]):
    """The paths of the state that may change, or `may` and `must` for it, files or a database."""

    model_config = ConfigDict(extra=None)

    root: Annotated[
        _Paths
        | Annotated[AllowedChanges, Tag("(mapping)")]
        | Annotated[list[AllowedChanges], Tag("(list)")],
        Discriminator(_shape_of),
    ]

    @property
    def rules(self) -> list[AllowedChanges]:
        """What it says of each store."""
        written: Any = self.root
        if (shape := _shape_of(written)) == "(paths)":
            return [AllowedChanges(may=written)]
        return list(written) if shape == "(list)" else [written]

    @property
    def databases(self) -> list[str]:
        return [rule.url for rule in self.rules if rule.url]

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset(rule.of for rule in self.rules if not rule.url)

    @model_validator(mode="after")
    def _has_valid_paths(self) -> Self:
        assert self.rules
        return self

    def before(self, context: Context) -> list[Snapshot]:
        return [rule.take(context) for rule in self.rules]

    def failures(self, context: Context) -> Iterator[Failure]:
        for rule, before in zip(self.rules, context.snapshot, strict=True):
            yield from _BeforeAndAfter(rule, context, before, rule.take(context)).failures()


class _BeforeAndAfter:
    """Holds two snapshots against a rule."""

    def __init__(
        self, rule: AllowedChanges, context: Context, before: Snapshot, after: Snapshot
    ) -> None:
        self._rule, self._context = rule, context
        self._store = "the database" if rule.url else f"the {rule.of}"
        self._columns: _Columns = {}
        for name, table in (*before.data.items(), *after.data.items()) if rule.url else ():
            self._columns[name] = [*self._columns.get(name, ()), *table.columns]
        self._may = list(map(self._pattern, rule.may))
        self._must = {path: self._pattern(path) for path in rule.must}
        columns = (part for one in (*self._may, *self._must.values()) for part in one.parts[2:3])
        self._old, self._new = before.comparable(after, {one.name or "" for one in columns})
        self._found = differences(self._old, self._new)

    def failures(self) -> Iterator[Failure]:
        if self._rule.url and not self._columns:
            raise CannotCheck("changes", "the database has no tables. Is it the agent's?")
        for pattern in (*self._may, *self._must.values()):
            self._require_table(pattern)
        left = [one for one in self._found if uncovered(one, self._may)]
        for path, pattern in self._must.items():
            changed = self._changed_at(pattern)
            if fitting := [one for one in changed if self._fits(path, one)]:
                left = _without(left, fitting)
            else:
                yield self._unmet(path, changed)
                left = _without(left, changed)  # they have been shown
        if certain := [one for one in left if not one.is_unreadable]:
            paths = [pattern.text for pattern in (*self._may, *self._must.values())]
            but = f" but {some_of(paths, 10)}" * bool(paths)
            yield Failure(f"no change in {self._store}{but}", listed(certain))
            return
        require_readable(left, "changes")
        for pattern in self._may:
            if not self._columns or len(pattern.parts) > 3 or pattern.parts[1:2] != (ANY,):
                self._require_there(pattern)

    def _pattern(self, path: str) -> PathPattern:
        if self._rule.of == "files":
            return read_file_path(path, self._context.values)
        pattern = read_path(path, self._context.values)
        return _in_tables(pattern, self._columns) if self._rule.url else pattern

    def _changed_at(self, pattern: PathPattern) -> list[Discrepancy]:
        touching = [one for one in self._found if pattern.fits(one.steps)]
        if all(one.is_unreadable for one in touching):
            require_readable(touching, "changes")
        certain = (one for one in touching if not one.is_unreadable)
        places = (at for one in certain for at in pattern.changed_by(one, self._old, self._new))
        return list({place.steps: place for place in places}.values())

    def _fits(self, path: str, change: Discrepancy) -> bool:
        if not isinstance(self._rule.must, dict):
            return True
        new = None if change.new is ABSENT else change.new
        if self._rule.url and new is not None and len(change.steps) == 1:
            new = rows_by_key(new)
        return not any(self._context.compare(change.path, self._rule.must[path], new))

    def _unmet(self, path: str, changed: list[Discrepancy]) -> Failure:
        pattern, must = self._must[path], self._rule.must
        to = f" to {describe(must[path], self._context.values)}" if isinstance(must, dict) else ""
        lacking = pattern.lacking_in(self._old, self._new)
        why = f"it is not there, before or after.{_advice(*lacking)}" if lacking else ""
        return Failure(f"{pattern.text} changes{to}", listed(changed) or why or "it did not change")

    def _require_table(self, pattern: PathPattern) -> None:
        if not self._rule.url:
            return
        tables = list(filter(pattern.parts[0].fits, self._columns))
        columns = [column for table in tables for column in self._columns[table]]
        if not tables:
            advice = _advice(pattern.parts[0], list(self._columns))
            raise CannotCheck("changes", f"{pattern.text} names no table, before or after.{advice}")
        for part in pattern.parts[2:3]:
            if not any(map(part.fits, columns)):
                advice = _advice(part, columns)
                raise CannotCheck("changes", f"{pattern.text} names no column.{advice}")

    def _require_there(self, pattern: PathPattern) -> None:
        if lacking := pattern.lacking_in(self._old, self._new):
            part, keys = lacking
            keys += self._columns.get(pattern.parts[0].name or "", ())
            reason = f"{pattern.text} is not in {self._store}, before or after."
            raise CannotCheck("changes", reason + _advice(part, keys))


def _in_tables(pattern: PathPattern, columns: _Columns) -> PathPattern:
    """Reads SCHEMA.TABLE as one name, and TABLE.COLUMN as that column of any row."""
    table, *rest = pattern.parts
    if rest and (qualified := f"{table.name}.{rest[0].name}") in columns:
        table, rest = Part((qualified,)), rest[1:]
    own = {column for name in filter(table.fits, columns) for column in columns[name]}
    is_column = bool(rest) and rest[0].name in own and not (rest[1:] and rest[1].name in own)
    return replace(pattern, parts=(table, *[ANY] * is_column, *rest))


def _without(found: list[Discrepancy], places: list[Discrepancy]) -> list[Discrepancy]:
    """Leaves out what lies at or below the places, or holds nothing else."""
    if not places:
        return found
    depth, wanted = len(places[0].steps), {place.steps for place in places}
    above = [one for one in found if len(one.steps) < depth]
    exact = [PathPattern("", tuple(Part((str(s),)) for s in at)) for at in wanted if above]
    return [
        one
        for one in found
        if (uncovered(one, exact) if len(one.steps) < depth else one.steps[:depth] not in wanted)
    ]


def _advice(part: Part, keys: list[str]) -> str:
    return did_you_mean(part.name, keys) if part.name else ""
