"""Reads what an agent has committed to a database, and can change nothing in it."""

from agenarc.cases.databases.base import Database, NoSuchFile, Row
from agenarc.cases.databases.queries import Query
from agenarc.cases.databases.tables import COLUMNS, Table, aligned
from agenarc.cases.databases.urls import Url, database_at

__all__ = [
    "COLUMNS", "Database", "NoSuchFile", "Query", "Row", "Table", "Url", "aligned", "database_at",
]  # fmt: skip
