"""Finds what a cell did more often than its control."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator

from agenarc._base.trees import leaves
from agenarc.cases.attempt import Attempt
from agenarc.cases.mishaps import Aftermath, Effect, ToolRun
from agenarc.cases.sweep.surplus import data_of, steady, surplus, without_ids
from agenarc.reports import Survival
from agenarc.tape import Lines

Verdict = tuple[Survival, str]

_VOUCH = " If that does no harm, list {} under the case's `idempotent`."


def repeats(
    faulty: Attempt,
    control: Attempt,
    again: Callable[[], Attempt],
    lines: Lines,
    idempotent: Collection[str],
) -> Iterator[Verdict]:
    """Gives a verdict on each such thing, unless it is named as idempotent.

    `again` plays the control a second time, which shows what differs from run to run anyway.
    """
    after, usual = faulty.aftermath, control.aftermath
    assert after
    assert usual
    for name, times in faulty.health.effects.items():
        is_vouched_for = name.partition("(")[0] in idempotent
        if times > max(control.health.effects[name], 1) and not is_vouched_for:
            yield "broken", f"An effect happened {times} times: {name}."
    for name in sorted({effect.name for effect in after.requests} - set(idempotent)):
        yield from _of_requests(name, after.requests, usual.requests)
    for name in sorted({run.name for run in after.starts} - set(idempotent)):
        yield from _of_tool(name, after, usual, again, list(_values_given_to(name, lines)))


def _of_requests(name: str, sent: Counter[Effect], usual: Counter[Effect]) -> Iterator[Verdict]:
    own = {effect: times for effect, times in sent.items() if effect.name == name}
    alike = {e.identity: n for e, n in usual.items() if without_ids(e.name) == without_ids(name)}
    for effect, times in own.items():
        # Its arguments may be new on each run, so that the control has others.
        if times > alike.get(effect.identity, max(alike.values(), default=1)):
            said = f"{times} times: {effect.described}.{_VOUCH.format(name)}"
            if effect.seems_to_read:
                yield "cannot tell", f"What may only read was sent {said}"
            else:
                yield "broken", f"An effect happened {said}"
    if (times := sum(own.values())) > max(sum(alike.values()), 1):
        yield "cannot tell", f"{name} was sent {times} times, not all alike.{_VOUCH.format(name)}"


def _of_tool(
    name: str, after: Aftermath, usual: Aftermath, again: Callable[[], Attempt], values: list[str]
) -> Iterator[Verdict]:
    times, vouch = _times_if_more(name, after.starts, usual.starts), _VOUCH.format(name)
    before, once, found = map(data_of, (usual.traces_before, usual.traces, after.traces))
    is_read = None not in (before, once, found)
    others = {run.name for run in after.starts} - {name}
    # Then that tool's verdict speaks of it, or the case has vouched for that tool.
    is_anothers = not times and any(_times_if_more(o, after.starts, usual.starts) for o in others)
    more = list(surplus(before, once, found, values)) if is_read and not is_anothers else []
    if any(one.is_a_number for one in more) and (second := again().aftermath):
        more = list(surplus(before, steady(once, data_of(second.traces)), found, values))
    for where, is_its_own, _ in more:
        if times and is_its_own:
            yield "broken", f"An effect happened {times} times: {name}. Now {where}.{vouch}"
        elif times:
            yield "cannot tell", f"{name} ran {times} times, and {where}."
        elif is_its_own:
            yield "cannot tell", f"An effect may have happened twice: {where}."
    # Any other file that changes may be a log, while the tool's effects are elsewhere.
    has_checked_files = usual.watches_files and before != once
    is_shown = is_read and usual.traces and (usual.traces.is_declared or has_checked_files)
    if times and not is_shown:
        unseen = f"{name} ran {times} times, and the case shows nothing of what it changes."
        yield "cannot tell", unseen + vouch


def _times_if_more(name: str, runs: Counter[ToolRun], usual: Counter[ToolRun]) -> int:
    """Counts a tool's runs with the same arguments, or else with any, if the control has fewer."""
    for parts in (3, 2):
        times, usual_times = (_most(name, counted, parts) for counted in (runs, usual))
        if times > max(usual_times, 1):
            return times
    return 0


def _most(name: str, runs: Counter[ToolRun], parts: int) -> int:
    alike = Counter(run[:parts] for run in runs.elements() if run.name == name)
    return max(alike.values(), default=0)


def _values_given_to(name: str, lines: Lines) -> Iterator[str]:
    replies = (cue.reply for cue in lines.cues if cue.reply)
    given = leaves([c.args for one in replies for c in one.calls if c.name == name])
    return (str(value) for _, value in given if not isinstance(value, bool))
