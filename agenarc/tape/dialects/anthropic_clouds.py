"""The dialects of Anthropic's Messages API as Amazon Bedrock and Google's Vertex AI serve it."""

# The parent's settings are inferred from its own values, which are narrower than Dialect allows.
# mypy: disable-error-code="assignment,misc"

from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from agenarc.tape.dialects.anthropic import AnthropicMessages
from agenarc.tape.dialects.base import Dialect, Json, ProviderRequest
from agenarc.tape.dialects.bedrock_shared import BedrockDialect
from agenarc.tape.dialects.event_stream import AwsChunkStream
from agenarc.tape.dialects.gemini import model_and_verb
from agenarc.tape.dialects.neutral import Prompt


class AnthropicOnBedrock(BedrockDialect, AnthropicMessages):
    path_end = ("/invoke", "/invoke-with-response-stream")
    framing = AwsChunkStream()
    noise_keys = AnthropicMessages.noise_keys | {"amazon-bedrock-invocationMetrics"}

    def recognises(self, body: Json) -> bool:
        return "anthropic_version" in body and "messages" in body  # other models share the path

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        body = _for_cloud(super().write_request(prompt), "bedrock-2023-05-31")
        return ProviderRequest(f"/model/{quote(prompt.model, safe='')}/invoke", body, {})


class AnthropicOnVertex(AnthropicMessages):
    path_end = (":rawPredict", ":streamRawPredict")
    model_endpoints = r"/models/[^/]+:(?:streamR|r)awPredict$"
    account_endpoints = sdk_header = None
    address, address_variable = None, "ANTHROPIC_VERTEX_BASE_URL"  # it depends on the region
    key_variables = ()

    def recognises(self, body: Json) -> bool:
        # A token count has the same path, but no max_tokens.
        return {"anthropic_version", "messages", "max_tokens"} <= body.keys()

    def model_of(self, request: ProviderRequest) -> str:
        return model_and_verb(request)[0]

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        if not urlsplit(request.url).path.endswith("/models/count-tokens:rawPredict"):
            return None
        return {"input_tokens": self.tokens_in(request)}

    def write_request(self, prompt: Prompt) -> ProviderRequest:
        """Writes a question for an address that ends with the project and the location."""
        body = _for_cloud(super().write_request(prompt), "vertex-2023-10-16")
        return ProviderRequest(f"/publishers/anthropic/models/{prompt.model}:rawPredict", body, {})

    def environment(self, url: str, recording: bool) -> dict[str, str]:
        return {} if recording else {"ANTHROPIC_VERTEX_BASE_URL": f"{url}/v1"}

    def is_own_request(self, path: str, headers: Mapping[str, str]) -> bool:
        return Dialect.is_own_request(self, path, headers)

    def authorise(self, headers: dict[str, str], key: str) -> None:
        Dialect.authorise(self, headers, key)


def _for_cloud(request: ProviderRequest, version: str) -> Json:
    body = {key: value for key, value in request.body.items() if key != "model"}
    return body | {"anthropic_version": version}
