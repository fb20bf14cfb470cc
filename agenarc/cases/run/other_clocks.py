"""Tells whether a case has met anything with a clock of its own, which no tape can set."""

import sys
from contextlib import suppress
from itertools import islice

from agenarc._base.project_files import files_around, project_of
from agenarc.cases.run.jobs import Job
from agenarc.tape import Seal

# They read the clock, or reach their server, in C code.
_WITH_OWN_CLOCK = ("sqlite3", "apsw", "duckdb", "numpy", "psycopg", "psycopg2", "MySQLdb", "pyodbc")
_MOST_FILES = 10_000


def has_met_other_clocks(job: Job, seal: Seal) -> bool:
    """Whether it has used a server or a database, or has files with their times."""
    return (
        seal.has_connected
        or any(name in sys.modules for name in _WITH_OWN_CLOCK)
        or any(any(folder.glob("*")) for folder in (job.work, job.temporary))
        or _has_written_beside(job, seal.player.clock.opened)
    )


def _has_written_beside(job: Job, since: float) -> bool:
    folder = job.case.folder.resolve()
    for file in islice(files_around(folder, project_of(folder), with_databases=True), _MOST_FILES):
        with suppress(OSError):
            if file.stat().st_mtime >= since - 0.02:  # files have a coarser clock
                return True
    return False
