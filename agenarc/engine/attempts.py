"""One attempt at one node: its templates, its time limit, and its place in the journal."""

import asyncio
import os
from collections.abc import Awaitable, Mapping
from typing import Any

from pydantic import ValidationError

from agenarc._base.documents import explain
from agenarc.engine.approvals import RunWaits
from agenarc.engine.contract import NodeCall, Plan
from agenarc.engine.errors import InFlight, JournalEnded, NodeFailure
from agenarc.engine.events import CheckpointSaved, NodeStarted
from agenarc.engine.journal import AttemptKey, AttemptResult
from agenarc.engine.state import Outputs
from agenarc.engine.templates import Key
from agenarc.errors import AgenArcError, Halt


def fill_templates(call: NodeCall) -> None:
    """Gives the call its config and port defaults as the context now stands."""
    step = call.step
    facts = call.context.facts
    facts["_node_id"], facts["_node_type"] = step.id, step.node.type

    def lookup(key: Key) -> Any:
        value = environment_value(call.run.plan, key, call.run.shared.environment)
        return call.context.lookup(key) if value is None else value

    unfed = {name: v.expand(lookup) for name, v in step.defaults.items() if name not in call.inputs}
    call.inputs = call.inputs | unfed
    if step.templated:
        call.config = step.config | {key: v.expand(lookup) for key, v in step.templated.items()}
        call.settings = step.operator.Settings.model_validate(call.config)
    facts["_node_config"] = call.config


def environment_value(
    plan: Plan, key: Key, variables: Mapping[str, str] = os.environ
) -> str | None:
    """The value of `{{env.NAME}}`, if the manifest allows it. None for any other key."""
    allowed = plan.bundle.manifest.permissions.allowed_env
    is_allowed = key[0] == "env" and len(key) == 2 and key[1] in allowed
    return variables.get(key[1]) if is_allowed else None


async def attempt(call: NodeCall, filled: bool = False) -> AttemptResult:
    """Runs the call, unless the journal has its result. It fills templates unless `filled`."""
    run, step = call.run, call.step
    journal = run.shared.journal
    call.number = run.attempts[step.number] = run.attempts[step.number] + 1
    key = (run.path, step.id, call.number)
    result = journal.recorded.get(key) if journal.recorded else None
    call.replayed = result is not None
    if run.turns and result is None and step.sees_outside:
        await _take_turn(call)
    failure = None
    if not filled and (step.templated or step.defaults or step.traits.uses_context):
        try:
            fill_templates(call)
        except (AgenArcError, ValidationError) as error:
            failure = _as_failure(error)
    if run.listener:
        run.listener(NodeStarted(run.scope, step.id, call.inputs, call.replayed))
    if result is not None:
        return await _replay(call, result, can_run=failure is None)
    if run.replay_only:
        raise JournalEnded(f"The run's checkpoints end before node '{step.id}'.")
    outputs = None
    if failure is None:
        if step.saves:
            await _begin(call, key)
        try:
            started = step.operator.run(call)
            outputs = started if isinstance(started, dict) else await _in_time(call, started)
        except Halt as halt:
            journal.paused += [key] * (step.saves and isinstance(halt, RunWaits))
            raise
        except Exception as error:
            failure = _as_failure(error)
    changes = None if step.traits.overlaps else run.context.take_changes()
    ended = outputs, failure, changes, call.held, call.partial or False, call.asked
    result = tuple.__new__(AttemptResult, ended)  # its own constructor is a call for each node
    journal.unsaved.append((key, result))
    if step.saves:
        journal.save()
        await journal.flush(_is_alone(call))
        run.emit(CheckpointSaved(*call.place, "after"))
    return result


def _is_alone(call: NodeCall) -> bool:
    """Whether its run is unlikely to have other work that could go on meanwhile."""
    return call.run.shared.concurrency == 1 or not (call.step.traits.overlaps or call.run.parent)


async def _take_turn(call: NodeCall) -> None:
    for turn in call.run.turns:
        await turn.wait()


async def _replay(call: NodeCall, result: AttemptResult, can_run: bool) -> AttemptResult:
    if can_run:
        call.asked = result.asked or []
        await call.step.operator.replay(call)
    if result.changes:
        call.context.apply(result.changes)
    return result


async def _begin(call: NodeCall, key: AttemptKey) -> None:
    step, shared = call.step, call.run.shared
    if step.node.idempotent and not step.traits.effect:
        return
    call.interrupted = key in shared.journal.in_flight
    if call.interrupted and not step.node.idempotent and not shared.rerun_in_flight:
        raise InFlight(step.id, shared.run_id)
    shared.journal.save(begun=key)
    # A model call that was under way is made again, whether or not that is known.
    if not (step.traits.calls_model and step.node.idempotent):
        await shared.journal.flush(_is_alone(call))
    call.run.emit(CheckpointSaved(*call.place, "before"))


async def _in_time(call: NodeCall, work: Awaitable[Outputs]) -> Outputs:
    seconds = call.settings.timeout or call.step.traits.timeout
    try:
        async with asyncio.timeout(seconds) as limit:
            return await work
    except TimeoutError:
        if not limit.expired():
            raise
        message = f"timed out after {seconds:g} s. To allow longer, set the node's config.timeout."
        raise NodeFailure(message, "timeout") from None


def _as_failure(error: Exception) -> NodeFailure:
    if isinstance(error, NodeFailure):
        return error
    kind = type(error).__name__
    if isinstance(error, ValidationError):
        return NodeFailure(explain(error), kind)
    return NodeFailure(str(error) if isinstance(error, AgenArcError) else f"{kind}: {error}", kind)
