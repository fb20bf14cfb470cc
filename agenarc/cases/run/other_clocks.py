"""Tells whether a case has met anything with a clock of its own, which no tape can set."""

import sys

from agenarc.cases.run.jobs import Job
from agenarc.tape import Seal

# They read the clock, or reach their server, in C code.
_DATABASES = ("sqlite3", "apsw", "duckdb", "psycopg", "psycopg2", "MySQLdb", "pyodbc", "oracledb")


def has_met_other_clocks(job: Job, seal: Seal) -> bool:
    """Whether it has used a server or a database, or has files with their times."""
    return (
        seal.has_connected
        or any(name in sys.modules for name in _DATABASES)
        or any(any(folder.glob("*")) for folder in (job.work, job.temporary))
    )
