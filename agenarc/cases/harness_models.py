"""The models that a case asks for itself, a judge and a simulated user, apart from the agent's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from agenarc import tape
from agenarc._base.documents import StrictModel
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.matchers import show
from agenarc.cases.placeholders import Values, fill_text
from agenarc.config import ConfigError, get_config
from agenarc.tape import Message, Player, Prompt, Reply, Sent, Upstream

Role = Literal["judge", "user"]
"""The provider that bears a role's name plays it, where a case names no other."""

_HEADERS = {"judge": tape.JUDGE_HEADER, "user": tape.USER_HEADER}
_NAMES = {"judge": "the judge", "user": "the simulated user"}
_KEYS = {"judge": "rubric", "user": "simulate"}
_HOW_TO_NAME = {
    "judge": "A rubric needs a provider to record. Give the case `judge: {provider: NAME}`, use "
    "--judge NAME, or set up a provider named judge.",
    "user": "A simulated user needs a provider to record. Give the step `provider: NAME`, or set "
    "up a provider named user.",
}


class ModelChoice(StrictModel):
    """A model that is not the agent's."""

    provider: str | None = Field(default=None, min_length=1)
    """A provider of ~/.agenarc/config.yaml. Only a recording needs it to be set up."""
    model: str | None = Field(default=None, min_length=1)
    """By default, the provider's default model."""


@dataclass(frozen=True)
class HarnessModels:
    """Asks the model for a role. Its own choice comes first, then the case's, then the run's."""

    case_judge: ModelChoice | None = None
    run_judge: str | None = None
    run_provider: str | None = None

    def chosen(self, role: Role, own: ModelChoice, values: Values) -> tuple[str, str]:
        """Gives the provider and the model that the case names. Either may be empty."""
        wider = (self.case_judge if role == "judge" else None) or own
        provider = own.provider or wider.provider
        # A model's name means nothing to another provider than the one that it was written for.
        model = own.model or (wider.model if provider == wider.provider else None)
        return fill_text(provider or "", values), fill_text(model or "", values)

    def upstream(self, role: Role, own: ModelChoice, values: Values) -> Upstream:
        """Gives where a recording sends the role's calls, or raises ConfigError."""
        config, (name, model) = get_config(), self.chosen(role, own, values)
        of_its_name = role if role in map(str.lower, config.provider_names()) else None
        for_run = self.run_judge if role == "judge" else None
        if not (name := name or for_run or of_its_name or self.run_provider or ""):
            raise ConfigError(_HOW_TO_NAME[role])
        provider = config.provider(name)
        return Upstream.of(replace(provider, model=model or provider.model))

    def ask(
        self,
        player: Player,
        role: Role,
        own: ModelChoice,
        values: Values,
        messages: Sequence[Message],
        like: Sent | None,
    ) -> Reply:
        """Gives the model's answer. A replay asks in the dialect and of the model of `like`."""
        import httpx2

        if isinstance(player, tape.Recorder):
            upstream = player.harness_upstream = self.upstream(role, own, values)
            dialect, model = tape.dialect_named(upstream.dialect), upstream.model
        else:
            dialect = (like and like.dialect) or tape.dialect_named("openai-chat")
            recorded = like.prompt if like else None
            model = self.chosen(role, own, values)[1] or (recorded and recorded.model) or None
        request = dialect.write_request(Prompt(model or role, tuple(messages)))
        url, headers = f"{tape.TAPE_URL}{request.url}", {**request.headers, _HEADERS[role]: "1"}
        with httpx2.Client(transport=player.transport(), timeout=600, trust_env=False) as client:
            try:
                response = client.post(url, json=request.body, headers=headers)
            except httpx2.TransportError as error:
                problem = f"{_NAMES[role]} could not be reached: {error}"
                raise CannotCheck(_KEYS[role], problem) from error
        call = next(one for one in reversed(player.calls) if one.request.is_of_harness)
        if not call.reply or not call.response.is_success:
            raise CannotCheck(_KEYS[role], f"{_NAMES[role]} gave no answer: {show(response.text)}")
        return call.reply


def unplayed_first(player: Player) -> list[Sent]:
    """Lists the recorded requests, with those that have yet to play before the others."""
    played = {call.turn for call in player.calls if call.outcome != "miss"}
    turns = sorted(player.tape.exchanges.items(), key=lambda at: at[1].spare or at[0] + 1 in played)
    return [turn.sent for _, turn in turns]
