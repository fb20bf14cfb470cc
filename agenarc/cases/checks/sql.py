"""The check of what a query finds in a database."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Discriminator, Field, RootModel, Tag

from agenarc._base.documents import StrictModel
from agenarc._base.text import shorten
from agenarc._base.values import as_text
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.checks import Check, Context
from agenarc.cases.databases.base import AgentDatabase, Row
from agenarc.cases.databases.queries import Query
from agenarc.cases.databases.urls import Url, database_at, filled_url
from agenarc.cases.matcher_mistakes import Matcher
from agenarc.cases.matchers import Unreadable, mismatch
from agenarc.cases.pairing import one_each
from agenarc.cases.placeholders import Values, fill, fill_text
from agenarc.reports import Failure

_BY_POSITION = re.compile(r"@?\[[-\d:]+\]")
_ADD_ORDER = "and without ORDER BY the database may give any of them. Add that to the query."


def _only_reads(query: str) -> str:
    Query(query)
    return query


def database_of(url: str, context: Context) -> AgentDatabase:
    """Finds the database that a check's `url` names."""
    if context.target is None:
        raise CannotCheck("a database", "a player shows only the model calls.")
    filled = filled_url(url, context.values, context.target.variable)
    return database_at(filled, context.target.scene.work)


class SqlQuery(StrictModel):
    """A query, and the rows that it must find."""

    url: Url
    """sqlite:///FILE, postgresql://USER:PASSWORD@HOST/NAME, or $VARIABLE."""
    query: Annotated[str, AfterValidator(_only_reads)]
    """Its placeholders are bound as parameters."""
    rows: Matcher
    """Matches the list of rows, each a mapping by column. Their order counts only by ORDER BY."""

    def failures(self, context: Context) -> Iterator[Failure]:
        query, database, values = Query(self.query), database_of(self.url, context), context.values
        rows = database.rows(query.bound(values))
        context.stored.append(rows)
        if not query.is_ordered:
            every = (
                database.rows(query.bound(values, has_limit=False)) if query.is_limited else rows
            )
            if rows and len(every) > len(rows) and _differ(every):
                raise CannotCheck("sql", f"LIMIT picks some of {len(every):,} rows, {_ADD_ORDER}")
            if _differ(rows) and (place := _position_in(self.rows)):
                raise CannotCheck("sql", f"{place} picks some of {len(rows):,} rows, {_ADD_ORDER}")
            rows = _arranged(sorted(rows, key=_rank), self.rows, values)
        shown = shorten(" ".join(fill_text(self.query, values).split()), 200)
        yield from context.compare(f"`{shown}` finds", self.rows, rows)


class SqlCheck(Check, RootModel[Any]):
    """What is committed to a SQLite or PostgreSQL database: one query, or a list of them."""

    model_config = ConfigDict(extra=None)

    root: Annotated[
        Annotated[SqlQuery, Tag("(one)")]
        | Annotated[list[SqlQuery], Field(min_length=1), Tag("(list)")],
        Discriminator(lambda value: "(list)" if isinstance(value, list) else "(one)"),
    ]

    @property
    def _queries(self) -> list[SqlQuery]:
        return self.root if isinstance(self.root, list) else [self.root]

    @property
    def databases(self) -> list[str]:
        return [query.url for query in self._queries]

    def failures(self, context: Context) -> Iterator[Failure]:
        for query in self._queries:
            yield from query.failures(context)


def _differ(rows: list[Row]) -> bool:
    return any(row != rows[0] for row in rows)


def _rank(row: Row) -> list[tuple[bool, Any]]:
    return [(False, v) if isinstance(v, int | float) else (True, as_text(v)) for v in row.values()]


def _position_in(matcher: Any) -> str | None:
    if not isinstance(matcher, dict):
        return None
    return next(filter(_BY_POSITION.match, matcher), None) or _position_in(matcher.get("not"))


def _arranged(rows: list[Row], matcher: Any, values: Values) -> list[Row]:
    """Puts the rows in an order in which they match the matcher's list, if there is one."""
    while isinstance(matcher, dict) and "not" in matcher and "equals" not in matcher:
        matcher = matcher["not"]
    written = matcher.get("equals") if isinstance(matcher, dict) else matcher
    if not isinstance(wanted := fill(written, values), list) or len(wanted) != len(rows):
        return rows
    if written is matcher and isinstance(matcher, list):
        matchers = matcher
    else:
        matchers = [{"equals": f"{{{{rows[{n}]}}}}"} for n in range(len(wanted))]
        values = {"rows": wanted}
    with suppress(Unreadable):  # comparing them will say so
        fits = [[n for n, row in enumerate(rows) if not mismatch(m, row, values)] for m in matchers]
        return [rows[n] for n in one_each(fits) or range(len(rows))]
    return rows
