"""AgentScope's own models over a tape, so that its real formatting and parsing run."""

import json
import os
import re
from pathlib import PurePath
from typing import Any

import httpx2
from agentscope.credential import AnthropicCredential, OpenAICredential
from agentscope.model import AnthropicChatModel, ChatModelBase, OpenAIChatModel, OpenAIResponseModel
from pydantic import SecretStr

from agenarc.tape import MADE_HEADER, PLACEHOLDER_KEY, Request

# How AgentScope's system text names what it has made.
_SESSION = re.compile(r"You're within a session \(id=([\w-]+)\)")
_WORKSPACE = re.compile(r"workspace at (.+?) with the following structure")
_GENERATED_ID = re.compile(r"[0-9a-f]{32}")
# AgentScope never closes a model, so a connection that was kept would stay open.
_UNPOOLED = httpx2.Limits(max_keepalive_connections=0)


async def _announce_made(request: httpx2.Request) -> None:
    prompt = Request(request.method, str(request.url), content=request.content).prompt
    system, made = prompt.system if prompt else "", {}
    if session := _SESSION.search(system):
        made["session"] = session[1]
    if workspace := _WORKSPACE.search(system):
        made["workspace"] = workspace[1]
        if _GENERATED_ID.fullmatch(name := PurePath(workspace[1]).name):
            made["agent"] = name
    request.headers[MADE_HEADER] = json.dumps(made)


def _on_tape(model_class: Any, credential_class: Any) -> type[ChatModelBase]:
    def initialise(self: Any, credential: Any, model: str, **options: Any) -> None:
        player = credential.player()
        client = httpx2.AsyncClient(
            transport=player.transport() if player else httpx2.AsyncHTTPTransport(limits=_UNPOOLED),
            event_hooks={"request": [_announce_made]},
        )
        url = "http://tape.invalid" if player else os.environ["AGENARC_TAPE_URL"]
        model_class.__init__(
            self,
            credential_class(api_key=SecretStr(PLACEHOLDER_KEY), base_url=url),
            model,
            retry_delay=0,
            client_kwargs={"http_client": client, "max_retries": 0},
            **options,
        )

    members = {"__init__": initialise, "__module__": __name__}
    return type(f"Tape{model_class.__name__}", (model_class,), members)


MODELS_BY_DIALECT = {
    "openai-chat": _on_tape(OpenAIChatModel, OpenAICredential),
    "openai-responses": _on_tape(OpenAIResponseModel, OpenAICredential),
    "anthropic": _on_tape(AnthropicChatModel, AnthropicCredential),
}
