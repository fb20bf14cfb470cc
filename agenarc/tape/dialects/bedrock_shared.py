"""What the dialects of Amazon Bedrock share."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from agenarc._base.lenient import count, mapping, objects, string, text_of
from agenarc._base.values import json_or_none
from agenarc.tape.dialects.base import Dialect, Json, ProviderRequest
from agenarc.tape.dialects.neutral import ErrorReport, Reply
from agenarc.tape.dialects.stand_ins import SCRIPTED_MODEL, embedding_of, estimate_tokens

_MODEL_PATH = re.compile(r"/model/(.+)/([\w-]+)/?$")
_URL_VARIABLES = (
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "AWS_ENDPOINT_URL_BEDROCK",
    "ANTHROPIC_BEDROCK_BASE_URL",
)
# Supplying one of these would change how a client signs in, so only a real one is replaced.
_OPTIONAL_KEYS = ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SESSION_TOKEN")
_EXCEPTIONS = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
    529: "ServiceUnavailableException",
}


class BedrockDialect(Dialect):
    """What Bedrock's protocols share: the model in the path, the credentials and the errors."""

    model_endpoints: str | None = (
        r"/model/.+/(?:converse(?:-stream)?|invoke(?:-with-\w+-stream)?|count-tokens)$"
        r"|/retrieveAndGenerate(?:Stream)?$|/agents/\w+/agentAliases/\w+/sessions/[^/]+/text$"
    )
    account_endpoints: str | None = r"/(?:foundation-models|inference-profiles|async-invoke)\b.*"
    sdk_header: str | None = "amz-sdk-invocation-id"
    address: str | None = None  # it depends on the region
    address_variable: str | None = _URL_VARIABLES[0]
    key_variables: tuple[str, ...] = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")

    def model_of(self, request: ProviderRequest) -> str:
        return _model_and_action(request)[0]

    def wants_stream(self, request: ProviderRequest) -> bool:
        return _model_and_action(request)[1].endswith("-stream")

    def write_error(self, status: int, message: str) -> Json:
        return {"message": message}

    def write_report(self, error: ErrorReport) -> Json:
        return self.write_error(error.status, error.message)

    def error_headers(self, error: ErrorReport) -> dict[str, str]:
        return {"x-amzn-errortype": _exception_for(error)}

    def write_broken_stream(
        self, reply: Reply, error: ErrorReport, request: ProviderRequest
    ) -> Iterator[Any]:
        yield from self.write_stream(reply, request)
        stem = _exception_for(error).removesuffix("Exception")
        yield {f"{stem[:1].lower()}{stem[1:]}Exception": {"message": error.message}}

    def answer_aside(self, method: str, request: ProviderRequest) -> Json | None:
        if method == "GET" and urlsplit(request.url).path.endswith("/foundation-models"):
            arn = f"arn:aws:bedrock:::foundation-model/{SCRIPTED_MODEL}"
            return {"modelSummaries": [{"modelArn": arn, "modelId": SCRIPTED_MODEL}]}
        model, action = _model_and_action(request)
        if action == "count-tokens":
            return {"inputTokens": _count_tokens(mapping(request.body.get("input")))}
        return _embed(request.body) if action == "invoke" and "embed" in model else None

    def environment(self, url: str, recording: bool) -> dict[str, str]:
        if recording:  # a signature covers the host, so a call must keep its own address
            return {}
        hidden = {name: "agenarc-placeholder" for name in _OPTIONAL_KEYS if os.environ.get(name)}
        return dict.fromkeys(_URL_VARIABLES, url) | hidden | {"AWS_EC2_METADATA_DISABLED": "true"}

    def is_own_request(self, path: str, headers: Mapping[str, str]) -> bool:
        return Dialect.is_own_request(self, path, headers)

    def authorise(self, headers: dict[str, str], key: str) -> None:
        """Puts a Bedrock API key in place of the request's signature."""
        for name in ("x-amz-date", "x-amz-security-token"):
            headers.pop(name, None)
        Dialect.authorise(self, headers, key)


def _model_and_action(request: ProviderRequest) -> tuple[str, str]:
    found = _MODEL_PATH.search(urlsplit(request.url).path)
    return (unquote(found[1]), found[2]) if found else ("", "")


def _exception_for(error: ErrorReport) -> str:
    usual = "ValidationException" if error.status < 500 else "InternalServerException"
    return error.code or _EXCEPTIONS.get(error.status, usual)


def _count_tokens(asked: Json) -> int:
    body = asked.get("converse")
    if encoded := string(mapping(asked.get("invokeModel")).get("body")):
        with suppress(ValueError):
            body = json_or_none(base64.b64decode(encoded))
    contents = (message.get("content") for message in objects(mapping(body).get("messages")))
    return estimate_tokens(map(text_of, [mapping(body).get("system"), *contents]))


def _embed(body: Json) -> Json | None:
    """Answers in the form of Amazon's Titan models or of Cohere's, as the request has it."""
    size = count(body.get("dimensions") or body.get("output_dimension")) or 1024
    if isinstance(text := body.get("inputText"), str):
        vector, tokens = embedding_of(text, size), estimate_tokens([text])
        by_type = {"float": vector}
        return {"embedding": vector, "embeddingsByType": by_type, "inputTextTokenCount": tokens}
    if not isinstance(texts := body.get("texts"), list):
        return None
    vectors = [embedding_of(string(text), size) for text in texts]
    embeddings = {"float": vectors} if body.get("embedding_types") else vectors
    return {"id": "tape", "texts": texts, "embeddings": embeddings}
