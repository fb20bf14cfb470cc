"""The model protocols that tapes understand. Any other request is plain HTTP."""

from typing import Any

from agenarc.tape.dialects.anthropic import AnthropicMessages
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.dialects.openai_chat import OpenAIChat
from agenarc.tape.dialects.openai_responses import OpenAIResponses

DIALECTS = (OpenAIChat(), OpenAIResponses(), AnthropicMessages())


def recognise(method: str, path: str, body: Any) -> Dialect | None:
    """By path, on any host, so that compatible providers and gateways count."""
    if method == "POST" and isinstance(body, dict):
        for dialect in DIALECTS:
            if dialect.recognises(path.rstrip("/"), body):
                return dialect
    return None
