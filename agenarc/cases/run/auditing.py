"""Audits the takes of a case."""

from dataclasses import replace
from functools import partial

from agenarc.cases.attempt import Attempt
from agenarc.cases.audit.auditor import Auditor
from agenarc.cases.auditions import Audition
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.file.case import Case
from agenarc.cases.run.jobs import CaseMode, Job
from agenarc.cases.run.pool import Pool
from agenarc.cases.run.replaying import command_for
from agenarc.cases.run.verdicts import PlayedTake
from agenarc.reports import Ending, Failure


def audit_takes(pool: Pool, case: Case, mode: CaseMode, played: list[PlayedTake]) -> None:
    """Gives each take that has passed its mutants. If none has, doing nothing may still pass."""
    passed = [one for one in played if not one.base.failures]
    scored_low = [one for one in played if one.base.ending is Ending.FINISHED]
    names_take = len(played) > 1 or bool(mode.take)
    for one in (audited := passed or scored_low[:1]):
        job = Job(replace(case, take=one.number), CaseMode(audit=True, judge=mode.judge))
        command = command_for(job.case, names_take)
        others = [found for each in passed if each is not one and (found := each.base.findings)]
        auditor = Auditor(job.case, one.base, others, partial(_play, pool, job), command)
        try:
            mutants = auditor.run(one is audited[0], mode.mutant)
        except CannotCheck as error:
            one.base.failures.append(Failure("an audit that can be trusted", str(error)))
            one.base.end(Ending.CANNOT_CHECK)
            continue
        one.mutants = [replace(m, take=one.number if names_take else None) for m in mutants]
        if mode.mutant and auditor.transcript:
            one.base = replace(one.base, transcript=auditor.transcript)
    if mode.mutant and passed and not any(one.mutants or one.base.failures for one in passed):
        lacking = Failure(f"a mutant {mode.mutant}", "none", "Run --audit -v to see the mutants.")
        passed[0].base.failures.append(lacking)
        passed[0].base.end(Ending.CANNOT_RUN)


def _play(pool: Pool, job: Job, audition: Audition) -> Attempt:
    return pool.run(replace(job, audition=audition))
