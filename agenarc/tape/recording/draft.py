"""Makes the new tape from a recording's calls, unless they are not worth the old one."""

from collections.abc import Sequence
from dataclasses import replace

from agenarc.tape.failures import (
    RecordingFailed,
    answer_after,
    is_answer,
    is_failure,
    name_of_failure,
)
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape
from agenarc.tape.matching.constants import is_a_day
from agenarc.tape.matching.cursor import Cursor
from agenarc.tape.recording.holdings import Holdings
from agenarc.tape.recording.options import RecordingOptions
from agenarc.tape.recording.reconciling import Reconciler, Unasked
from agenarc.tape.recording.saving import (
    tokens_gained,
    tokens_in,
    values_in,
    with_unproven_times,
)
from agenarc.tape.wire import LIBRARIES

_HOW_TO_KEEP = "To record the failure itself, use --keep-failures (in Python, keep_failures=True)."

Made = tuple[Exchange, int | None]
"""A call as a tape keeps it, and the place of the held turn that answered it, if one did."""


class Draft:
    """The tape that a recording which has ended would write."""

    def __init__(
        self, held: Holdings, options: RecordingOptions, missing: bool, cursor: Cursor
    ) -> None:
        self._held, self._options, self._clock = held, options, cursor.clock
        self._written = cursor.written
        self._is_missing, self._only_adds = missing, missing or options.stale
        old = held.old
        if options.sets_aside and old.varies is None and not self._only_adds:
            old = replace(old, varies=[])  # the proof would take a wrong guess for a fact
        self._reconciler = Reconciler(old, cursor.clock, cursor.written, self._only_adds)

    def take(self, calls: Sequence[Made], unchanged: str) -> None:
        """Takes the calls, or raises RecordingFailed with the sentence on the `unchanged` tape."""
        self._check_worth_keeping(calls, unchanged)
        reconciler, turns = self._reconciler, [turn for turn, _ in calls]
        for number, (turn, played) in enumerate(calls, 1):
            place = None if played is None else self._held.place_in_old(played)
            if place is None:
                retry = answer_after(turn, turns[number:]) if is_failure(turn) else None
                reconciler.add_live(turn, retry)
            elif isinstance(self._held.old.turns[place], Exchange):
                reconciler.add_played(turn, place)
            else:
                reconciler.pass_scripted(place)
        failure = reconciler.failure_in_an_answers_place()
        if failure and not self._options.keep_failures:
            raise RecordingFailed(
                f"A call failed (with {name_of_failure(failure.response)}) where the old tape has "
                f"an answer, so {unchanged} {_HOW_TO_KEEP}"
            )

    def tape(
        self, dated: Tape, times_of_day: set[str], note: str | None
    ) -> tuple[Tape | None, str]:
        """Gives the new tape, or None if the old one stays, and a count of its turns.

        `dated` says when the recording counts as made, and its requests told the `times_of_day`.
        """
        reconciler, held, options = self._reconciler, self._held, self._options
        old, is_new = held.old, reconciler.has_new_turns
        # A tape that gains turns, or is to be proven, must replay with this run's calls alone.
        must_fit = is_new or (options.sets_aside and not held.is_borrowed)
        unasked: Unasked = ("become spare" if must_fit else "stay") if self._is_missing else "go"
        turns = reconciler.turns(unasked)
        is_changed = list(map(id, turns)) != list(map(id, old.turns))
        if not (is_changed or held.is_damaged or held.has_new_settings or options.renews):
            return None, reconciler.summary(turns)
        dated = dated if is_new or not self._only_adds else old
        if dated.recorded_at != old.recorded_at or not self._only_adds:
            # A time in a request binds by its distance from the start of its call.
            tells_time = times_of_day and times_of_day - {*values_in(old)}
            turns = reconciler.turns(unasked, on_new_clock=True, retimes=bool(tells_time))
        now = [*old.now, *self._clock.present]
        tape = replace(old, turns=turns, now=now, note=note or old.note)
        tape = replace(tape, recorded_at=dated.recorded_at, zone=dated.zone)
        tokens, present = tokens_in(tape), set(now)
        gained = tokens_gained(tokens, old)
        new = [token for token in gained if token.text not in present]
        if new:
            tape = replace(tape, varies=None)  # no proof has seen the new values
        # An id or a time that an earlier run made may have been written to a file since.
        found = self._written.among([*new, *filter(is_a_day, tokens.values())])
        tape = with_unproven_times(replace(tape, constants={**old.constants, **found}), gained)
        return tape, reconciler.summary(turns)

    def _check_worth_keeping(self, calls: Sequence[Made], unchanged: str) -> None:
        old = self._held.old
        if not calls and (old.turns or not old.digest):
            raise RecordingFailed(
                f"No call was made, so {unchanged} Clients built on {LIBRARIES} "
                "are recorded; for any other, use `agenarc tape run --record`."
            )
        live = [turn for turn, played in calls if played is None]
        if not live or self._options.keep_failures or any(is_answer(turn) for turn, _ in calls):
            return
        if old.has_script or any(map(is_answer, old.exchanges.values())):
            raise RecordingFailed(
                f"Every call failed (the last with {name_of_failure(live[-1].response)}), so "
                f"{unchanged} Check the provider's address and key. {_HOW_TO_KEEP}"
            )
