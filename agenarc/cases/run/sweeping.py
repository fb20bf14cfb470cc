"""Sweeps a take that has passed."""

import shlex
from dataclasses import replace
from functools import cache

from agenarc.cases.attempt import Attempt
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.pool import Pool
from agenarc.cases.run.replaying import command_for
from agenarc.cases.run.verdicts import PlayedTake
from agenarc.cases.sweep.faults import CUTTING_OFF, Fault, planned_faults
from agenarc.cases.sweep.survival import survival
from agenarc.cases.sweep.umpire import Umpire
from agenarc.reports import Cell, Failure


def sweep_take(pool: Pool, job: Job, played: PlayedTake, names_take: bool) -> None:
    """Gives the take its cells, or the one that the job's mode names."""
    base, spec, survey = played.base, job.case.spec, played.base.survey
    assert survey

    def play(fault: Fault) -> Attempt:
        case = job.case
        if fault.kind in CUTTING_OFF or fault.follows_up:  # it has more to do than the case had
            case = replace(case, spec=spec.model_copy(update={"deadline": 2 * spec.deadline}))
        return pool.run(replace(job, case=case, fault=fault))

    @cache
    def control(step: int, follows_up: bool) -> Attempt:
        return play(Fault.control(survey.lines, step or len(spec.steps), follows_up))

    umpire = Umpire(base, control, spec.idempotent)
    for site, fault in planned_faults(survey, base.health.checkpoints):
        if job.mode.cell not in (None, name := f"{site}:{fault.kind}"):
            continue
        faulty = play(fault)
        if not (
            verdict := umpire.verdict(fault, faulty) if fault.lines else survival(base, faulty)
        ):
            continue
        command = shlex.join([*command_for(job.case, names_take), "--cell", name])
        played.cells.append(cell := Cell(site, fault.kind, *verdict, command))
        if job.mode.cell:
            played.base = replace(base, transcript=faulty.transcript)
        if cell.outcome == "broken":
            played.failed_trial = "sweep"
            failure = Failure(f"to survive {name}", cell.reason, f"Reproduce: {command}")
            played.trial_failures.append(failure)
    if played.cells and all(cell.outcome == "cannot tell" for cell in played.cells):
        first, played.failed_trial = played.cells[0], "sweep"
        actual = f"cannot check {first.site}:{first.fault}: {first.reason}"
        played.trial_failures.append(Failure("a cell that can be judged", actual))
