"""What an agent's calls cost, and how long they took, when they were recorded."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from agenarc._base.values import json_or_none
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.trajectory import agents_calls, is_agents_model_call, tokens_of
from agenarc.tape import SCRIPTED_MODEL, Call, Exchange, Player, Price, ScriptedTurn, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# A script has no date. This one gives it the latest price, on any day that it is played.
_UNDATED = datetime(2999, 1, 1, 12, tzinfo=UTC)
_BILLED_BY_USE = ("web_search", "google_search", "file_search", "code_", "image_generation")
_VERSION = re.compile(r"[-:@](?:latest|\d{4}-\d\d-\d\d|\d{8}|\d{3,4})$")
_BILLED_BY_MEDIA = ("/images/", "/audio/", "/videos", ":predict")


class Charge(NamedTuple):
    """What one call is paid for."""

    model: str
    url: str
    usage: Usage


@dataclass(frozen=True)
class Spending:
    """What some calls used. It is priced late, since the list of prices is slow to load."""

    charges: tuple[Charge, ...] = ()
    unpriced: str = ""
    """Why the charges are not all that was paid for, if they are not."""
    date: datetime = _UNDATED
    seconds: float | None = None

    def cost(self, prices: Mapping[str, Price]) -> float:
        """Gives the US dollars, or raises CannotCheck. `prices` come before the bundled ones."""
        if self.unpriced:
            raise CannotCheck("cost", self.unpriced)
        return round(sum(self._cost_of(charge, prices) for charge in self.charges), 10)

    def known_cost(self, prices: Mapping[str, Price]) -> float | None:
        """Gives the cost, or None if it cannot be told."""
        with suppress(CannotCheck):
            return self.cost(prices)
        return None

    def _cost_of(self, charge: Charge, prices: Mapping[str, Price]) -> float:
        usage = charge.usage
        if own := prices.get(charge.model):
            cached = own.input if own.cached is None else own.cached
            written = own.input if own.cache_written is None else own.cache_written
            plain = usage.input - usage.cached - usage.cache_written
            read = plain * own.input + usage.cached * cached + usage.cache_written * written
            return (read + usage.output * own.output) / 1e6
        if (cost := _listed_cost(charge, self.date)) is None:
            entry = f"prices: {{{charge.model}: {{input: 0.5, output: 1.5}}}}"
            advice = f"Give it in dollars for a million tokens, as in `{entry}`."
            raise CannotCheck("cost", f"the price of '{charge.model}' is not known. {advice}")
        return cost


def spending_on(player: Player, calls: Sequence[Call]) -> Spending:
    """Sums up those of these calls that are the agent's own."""
    calls = agents_calls(calls)
    unpriced = next(filter(None, (_why_unpriced(player, call) for call in calls)), "")
    charges = () if unpriced else filter(None, (_charge_of(player, call) for call in calls))
    date = player.tape.recorded_at or (datetime.now(UTC) if player.is_recording else _UNDATED)
    return Spending(tuple(charges), unpriced, date, _seconds_of(player, calls))


def _why_unpriced(player: Player, call: Call) -> str | None:
    turn = _turn_of(player, call)
    if isinstance(turn, ScriptedTurn) and call.reply and not turn.usage:
        return f"turn {call.turn} is scripted, and its tokens are only a guess. Give it `usage`."
    if tokens_of([call]) is None:
        return "a reply reports no token usage, or only part of it."
    for hosted in call.reply.hosted if call.reply else ():
        if hosted.name.startswith(_BILLED_BY_USE):
            return f"the provider bills its tool {hosted.name} apart from the tokens."
    request = call.request
    if request.dialect or request.method != "POST" or not call.response.is_success:
        return None
    is_embedding = "embed" in request.path.lower() and not _embedded_tokens(call)
    is_billed = is_embedding or any(part in request.path for part in _BILLED_BY_MEDIA)
    if is_billed and request.is_for_provider:
        return f"the reply to POST {request.path} does not say what it is billed for."
    return None


def _turn_of(player: Player, call: Call) -> Exchange | ScriptedTurn | None:
    return player.tape.turns[call.turn - 1] if call.turn and not player.is_recording else None


def _charge_of(player: Player, call: Call) -> Charge | None:
    turn = _turn_of(player, call)
    url = turn.sent.url if isinstance(turn, Exchange) else call.request.url
    if is_agents_model_call(call) and call.prompt and call.reply:
        is_real = isinstance(turn, Exchange) or player.is_recording
        model = _model_to_pay_for(call, call.prompt.model) if is_real else call.prompt.model
        return Charge(model, url, call.reply.usage)
    if "embed" in call.request.path.lower() and (tokens := _embedded_tokens(call)):
        return Charge(str(call.body.get("model")), url, Usage(input=tokens))
    return None


def _model_to_pay_for(call: Call, asked: str) -> str:
    """A recording through `--provider`, or a gateway, may have had another than the one asked."""
    named = call.model_that_answered
    return named if named and _bare(named) != _bare(asked) else asked


def _bare(model: str) -> str:
    return _VERSION.sub("", model.rpartition("/")[2]).lower()


def _embedded_tokens(call: Call) -> int:
    match call.body, json_or_none(call.response.content):
        case {"model": _}, {"usage": {"total_tokens": int(tokens)}} | {
            "prompt_eval_count": int(tokens)
        }:
            return tokens
    return 0


def _seconds_of(player: Player, calls: Sequence[Call]) -> float | None:
    """Gives the time during which at least one call was under way."""
    total, spans = 0.0, []
    for call in calls:
        if call.turn is None and call.outcome == "played":
            continue  # no turn answered it: it is a sweep's fault, or a script's own count
        started, seconds = player.timing_of(call)
        if seconds is None:
            return None
        if started is None:
            total += seconds
        else:
            spans.append((started, started + seconds))
    reached = 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return round(total, 3)


def load_prices() -> None:
    """Loads the list of prices ahead of its first use."""
    import_module("genai_prices.data")


def _listed_cost(charge: Charge, date: datetime) -> float | None:
    if charge.model == SCRIPTED_MODEL or not (listed := _listed(charge.model, charge.url)):
        return None
    import genai_prices

    price, usage = listed.get_prices(date), charge.usage
    counts = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.cache_written,
    )
    with suppress(ValueError):  # the counts do not add up, or its price needs others
        return float(price.calc_price(counts)["total_price"]) if vars(price) else None
    return None


@lru_cache(maxsize=256)
def _listed(model: str, url: str) -> "ModelInfo | None":
    """Finds a model at the provider of this address. Behind a gateway, its name must tell."""
    from genai_prices import data, data_snapshot

    # Not the library's current list, which the agent's own code may have updated.
    bundled = data_snapshot.DataSnapshot(data.providers, from_auto_update=False)
    bare = model.rpartition("/")[2]
    # OpenAI's embedding models are the ones whose names do not lead to their provider.
    for name, provider, address in ((model, None, url), (bare, None, None), (bare, "openai", None)):
        with suppress(LookupError):
            return bundled.find_provider_model(name, None, provider, address)[1]
    return None
