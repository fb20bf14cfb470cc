"""Sweeps a take that has passed."""

import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from agenarc.cases.attempt import Attempt
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.pool import Pool
from agenarc.cases.run.replaying import command_for
from agenarc.cases.run.verdicts import PlayedTake
from agenarc.cases.sweep.faults import CUTTING_OFF, OF_THE_PROVIDER, Fault, planned_faults
from agenarc.cases.sweep.repeats import Verdict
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
    def control(step: int, follows_up: bool, _playing: int) -> Attempt:
        return play(Fault.control(survey.lines, step or len(spec.steps), follows_up))

    umpire = Umpire(base, control, spec.idempotent)
    for site, fault in planned_faults(survey, base.health.checkpoints):
        if job.mode.cell not in (None, name := f"{site}:{fault.kind}"):
            continue
        verdict, faulty = _judged(fault, base, play, umpire)
        if not verdict:
            continue
        command = shlex.join([*command_for(job.case, names_take), "--cell", name])
        played.cells.append(cell := Cell(site, fault.kind, *verdict, command))
        if job.mode.cell:
            played.base = replace(base, transcript=faulty.transcript)
        if cell.outcome == "broken":
            played.failed_trial = "sweep"
            failure = Failure(f"to survive {name}", cell.reason, f"Reproduce: {command}")
            played.trial_failures.append(failure)
    if not (played.cells or job.mode.cell):
        base.notes.append("Nothing was swept: the case has no call that a fault could strike.")
    if played.cells and all(cell.outcome == "cannot tell" for cell in played.cells):
        first, played.failed_trial = played.cells[0], "sweep"
        actual = f"cannot check {first.site}:{first.fault}: {first.reason}"
        played.trial_failures.append(Failure("a cell that can be judged", actual))


def _judged(
    fault: Fault, base: Attempt, play: Callable[[Fault], Attempt], umpire: Umpire
) -> tuple[Verdict | None, Attempt]:
    """Plays a cell, and gives its verdict with the attempt that this rests on."""
    assert base.survey
    faulty = play(fault)
    if fault.lines:
        return umpire.verdict(fault, faulty), faulty
    verdict = survival(base, faulty)
    if fault.kind in OF_THE_PROVIDER and faulty.asked_again - base.asked_again:
        # It has started over. A tape goes on, but a model would ask for the same tools again.
        again = play(fault := replace(fault, lines=base.survey.lines))
        found = umpire.verdict(fault, again)
        if found and (verdict[0] != "recovered" or found[0] in ("broken", "cannot tell")):
            return found, again
    return verdict, faulty
