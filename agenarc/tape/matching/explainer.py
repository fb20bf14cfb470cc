"""Says why no turn equals a request, and what `tape accept` could do about it."""

from dataclasses import replace

from agenarc.tape.file.descriptions import describe_sent
from agenarc.tape.file.exchange import TOOL_METHOD, Sent
from agenarc.tape.file.last_run import Proposal
from agenarc.tape.ledger import Outcome
from agenarc.tape.matching.cursor import Cursor, TurnOffer
from agenarc.tape.matching.diffs import diff_lines, volatile_hint
from agenarc.tape.matching.index import Match
from agenarc.tape.rewrite import rewrite_sent
from agenarc.tape.wire import Request

_MOST_MISSES_EXPLAINED = 20  # finding the nearest turn reads the whole tape


class Explainer:
    """Deals with the requests of one playing for which its cursor found no turn."""

    def __init__(self, cursor: Cursor, plays_drift: bool) -> None:
        self.proposals: list[Proposal] = []
        self._cursor = cursor
        self._plays_drift = plays_drift
        self._misses = 0

    def explain(self, request: Request) -> TurnOffer:
        """Tells a repeated GET, which plays again, from a drift and from a miss."""
        cursor, index, secrets = self._cursor, self._cursor.index, self._cursor.scrubber.secrets
        sent, live = cursor.view(request)
        missed = f"no turn answers {describe_sent(sent, secrets)}."
        if not index.exchanges:
            return TurnOffer(cursor.reject(request, "miss", f"{missed} {self._advice(request)}"))
        if match := index.used_up(live, request.any_host):
            if request.method == "GET":
                return cursor.offer(request, match)
            detail = f"{missed} It equals turn {match.index + 1}, which is used up."
            return TurnOffer(cursor.reject(request, "miss", detail, match.index + 1))
        if request.dialect and (match := index.drifted(live)):
            detail = f"turn {match.index + 1} differs:\n{self._propose('drift', sent, match)}"
            if not self._plays_drift:
                return TurnOffer(cursor.reject(request, "drift", detail, match.index + 1))
            played = cursor.offer(request, match).call
            return TurnOffer(replace(played, outcome="drift", detail=secrets.text(detail)), match)
        if request.prompt and cursor.script.owed():
            missed += f" {self._advice(request)}"
        self._misses += 1
        if self._misses > _MOST_MISSES_EXPLAINED:
            return TurnOffer(cursor.reject(request, "miss", missed))
        match = index.nearest(live, request.any_host)
        detail = (
            f"{missed} Nearest is turn {match.index + 1}:\n{self._propose('miss', sent, match)}"
        )
        return TurnOffer(cursor.reject(request, "miss", detail.removesuffix("\n"), match.index + 1))

    def _advice(self, request: Request) -> str:
        if request.prompt:
            return self._cursor.script.explain_miss(request.prompt, self._cursor.scrubber.secrets)
        if request.method == TOOL_METHOD:
            return "Record it, or add a turn with `tool`, `args` and `returns`."
        return "It is not a model call. Record it, or let it through with allow_hosts."

    def _propose(self, outcome: Outcome, sent: Sent, match: Match) -> str:
        """Keeps the request for `tape accept`, and returns how it differs from the turn's."""
        comparison = match.comparison
        assert comparison
        diff, hint = diff_lines(comparison), volatile_hint(comparison)
        for_tape = rewrite_sent(sent, self._cursor.index.bindings.to_tape(comparison))
        now = self._cursor.clock.present_in(comparison.live.times())
        self.proposals.append(Proposal(outcome, match.index, for_tape, diff, comparison.times, now))
        return "\n".join([*diff, hint] if hint else diff)
