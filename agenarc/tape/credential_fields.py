"""Hides what stands in a credential's place: in a URL, a form, a body's settings or a header."""

import re
from collections.abc import Container
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from agenarc._base.credential_names import (
    names_credential,
    passes_on_credential,
    surely_holds_credential,
)
from agenarc._base.http_credentials import (
    credentials_within,
    is_secret_parameter,
    secrets_of_header,
)
from agenarc._base.ordinary_values import is_made_of_words
from agenarc._base.secret_signs import is_likely_token
from agenarc._base.secrets import MIN_SECRET_LENGTH, REDACTED, Secret, Secrets
from agenarc._base.text_edits import map_text
from agenarc._base.web_tokens import NO_SIGNATURE
from agenarc.tape.dialects.registry import provider_endpoint
from agenarc.tape.file.exchange import HISTORY_KEYS, Sent
from agenarc.tape.headers import kept_of_response
from agenarc.tape.provenance import Provenance
from agenarc.tape.secret_names import SecretNames
from agenarc.tape.wire import Response

_PARAMETER = re.compile(r"(?<=[?&])([\w-]+)=([^&#]*)")
_FORM = re.compile(r"[\w.%+\[\]-]+=[^&\s]*(?:&[^&\s]*)*")
_QUERY = re.compile(r"\?[^\s<>\"]+")


class CredentialFields:
    def __init__(self, secrets: Secrets, names: SecretNames, provenance: Provenance) -> None:
        self._secrets, self._names, self._provenance = secrets, names, provenance

    def hidden_in(
        self, sent: Sent, widely: bool = True, only: Container[str] | None = None
    ) -> Sent:
        """Hides credential fields by name, however short, so that replay may send a dummy.

        Unless `widely`, it leaves those that only a URL or a mapping of headers shows to be such.
        """
        address = sent.address._replace(netloc=sent.address.netloc.rpartition("@")[2], fragment="")
        dialect = sent.dialect
        for_provider = bool(dialect or provider_endpoint(address.path))
        url = self._clean_query(address.geturl(), for_provider, widely)
        content = sent.content
        if isinstance(content, dict):
            # A history is the conversation: a field called password there is no credential.
            histories = (*HISTORY_KEYS, dialect and dialect.history_key)
            content = {
                key: value if key in histories else map_text(value, self._field, key)
                for key, value in content.items()
                if only is None or key in only
            }
            if widely:
                settings = (key for key in content if key not in histories)
                content |= {key: self._passed_on(content[key], key) for key in settings}
        elif sent.form == "parts":
            content = [
                part | {"text": self._field(part["text"], part.get("name"))}
                if "text" in part
                else part
                for part in content
            ]
        elif sent.form == "text" and _FORM.fullmatch(content):
            content = self._clean_query(f"?{content}", False, widely)[1:]
        return Sent(sent.method, url, sent.form, content, sent.headers)

    def headers_of(self, response: Response, is_model_call: bool) -> dict[str, str]:
        """Gives a response's headers as a tape keeps them."""
        self._secrets.add(credentials_within(response.headers), "token")
        return {
            name: self._handed_out(name, response.headers[name])
            if value == REDACTED
            else _QUERY.sub(lambda query: self._clean_query(query[0], False), value)
            for name, value in kept_of_response(response, is_model_call).items()
        }

    def learn(self, name: str, *values: str) -> None:
        long = (value for value in values if len(value) >= MIN_SECRET_LENGTH)
        self._secrets.add((value for value in long if not self._provenance.is_made_up(value)), name)

    def _named(self, name: str, value: str) -> str:
        """Gives the placeholder for a field's value, which is hidden there however short it is."""
        is_plain = self._secrets.is_declared_plain(value) or value.endswith(NO_SIGNATURE)
        if is_plain or self._provenance.is_made_up(value):
            return value
        found = self._secrets.find(value)
        is_whole = [span[:2] for span in found] == [(0, len(value))]
        return self._names.placeholder(found[0][2] if is_whole else Secret(name, value, "field"))

    def _handed_out(self, name: str, value: str) -> str:
        if not surely_holds_credential(name) and is_made_of_words(value):
            return value
        return self._field(value, name, is_credential=True)

    def _passed_on(self, data: Any, key: str) -> Any:
        """Hides the credentials in the headers and URL that a body gives for another server."""
        if isinstance(data, list):
            return [self._passed_on(item, key) for item in data]
        if isinstance(data, dict) and key.lower().endswith("headers"):
            return {name: self._header(name, value) for name, value in data.items()}
        if isinstance(data, dict):
            return {name: self._passed_on(value, name) for name, value in data.items()}
        is_url = isinstance(data, str) and key.lower().endswith("url") and data.startswith("http")
        return self._clean_query(data, False) if is_url else data

    def _header(self, name: str, value: Any) -> Any:
        name = name.lower()
        if not (passes_on_credential(name) and isinstance(value, str) and value):
            return value
        if not surely_holds_credential(name) and is_made_of_words(value):
            return value
        self.learn(name, *secrets_of_header(name, value))
        return self._field(value, name, is_credential=True)

    def _clean_query(self, url: str, for_provider: bool, widely: bool = True) -> str:
        base, _, query = url.partition("?")
        if not query:
            return url
        pairs = parse_qsl(query, keep_blank_values=True)
        cleaned = [
            (
                name,
                self._providers_key(value)
                if for_provider and name == "key"
                else self._field(value, name),
            )
            for name, value in pairs
        ]
        url = url if cleaned == pairs else f"{base}?{urlencode(cleaned)}"
        return _PARAMETER.sub(self._parameter, url) if widely else url

    def _providers_key(self, value: str) -> str:
        """Hides a key that is not compared, like the header that it stands in for."""
        self._secrets.add([value])
        if len(value) >= MIN_SECRET_LENGTH:
            self._names.hidden[value] = Secret("key", value, "given")
        return value and REDACTED

    def _parameter(self, found: re.Match[str]) -> str:
        """Hides a value in its place, so that a URL which has a dummy there still fits."""
        name, value = found[1], unquote(found[2])
        if not is_secret_parameter(name, value, found.string):
            return found[0]
        self.learn(name, value, found[2])
        return found[0] if (hidden := self._named(name, value)) == value else f"{name}={hidden}"

    def _field(self, value: str, name: str | None, is_credential: bool = False) -> str:
        if not (value and name and (is_credential or names_credential(name))):
            if name and is_likely_token(name, value):
                self.learn(name, value)
            return value
        bare = value.removeprefix("Bearer ") or value
        self.learn(name, bare)
        hidden = self._named(name, bare)
        return hidden if hidden == REDACTED else value.removesuffix(bare) + hidden
