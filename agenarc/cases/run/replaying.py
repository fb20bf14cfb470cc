"""Plays one take of a case, unless it is missing."""

import shlex
from dataclasses import replace

from agenarc.cases.attempt import Attempt
from agenarc.cases.file.case import Case
from agenarc.cases.file.takes import counted_takes, path_of_count
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.pool import Pool
from agenarc.reports import Ending, Failure


def is_missing(take: Case, among: int) -> bool:
    """Whether it lacks a tape that it must have. A lone take that calls no model needs none."""
    if among == take.take == 1 and take.spec.takes is None:
        return False
    path = take.tape_path()
    return not path.exists() if path else take.take > 1


def replay(pool: Pool, job: Job, among: int, then: Job | None = None) -> Attempt:
    """Plays the job's take, which is one `among` so many. `then` may begin right after it."""
    if not is_missing(take := job.case, among):
        return pool.run(job, then=then)
    path, wanted = take.tape_path(), str(max(among, take.take))
    command = shlex.join(["agenarc", "lab", "record", take.address, "--takes", wanted])
    advice, first = f"Record it: {command}", replace(take, take=1).tape_path()
    if first and counted_takes(first) >= take.take > 1:
        advice += f"\nTo keep fewer takes, lower the number in {path_of_count(first)}"
    failure = Failure("a tape", f"it is missing: there is no {path}", advice)
    if path is None:
        failure = Failure("a tape", "it is missing: a case with an inline tape has one take")
    return Attempt([failure], Ending.CANNOT_RUN)


def command_for(take: Case, names_take: bool) -> list[str]:
    """Gives the words of the command that replays a case, or just this take of it."""
    return ["agenarc", "lab", "run", take.address, *["--take", str(take.take)] * names_take]
