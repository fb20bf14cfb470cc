"""Reads what an agent has committed to a database, and gives an attempt a database of its own."""

from agenarc.cases.databases.base import Database, NoSuchFile, Row
from agenarc.cases.databases.queries import Query
from agenarc.cases.databases.tables import COLUMNS, Table, aligned
from agenarc.cases.databases.urls import Url, database_at, filled_url, own_database

__all__ = [
    "COLUMNS", "Database", "NoSuchFile", "Query", "Row", "Table", "Url", "aligned", "database_at",
    "filled_url", "own_database",
]  # fmt: skip
