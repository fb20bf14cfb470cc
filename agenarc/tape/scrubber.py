"""Takes credentials, and the names of this run's folders and sessions, out of what is stored."""

import json
import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from agenarc._base.credential_names import (
    hands_out_credential,
    may_be_credential,
    names_credential,
    names_key_parameter,
    passes_on_credential,
    surely_holds_credential,
)
from agenarc._base.redaction import MADE_UP_NUMBER
from agenarc._base.secret_signs import (
    credentials_within,
    elements_in,
    is_likely_token,
    is_made_of_words,
    is_secret_parameter,
    secrets_of_header,
)
from agenarc._base.secrets import (
    MIN_SECRET_LENGTH,
    REDACTED,
    Edit,
    Found,
    Secret,
    Secrets,
    apply_edits,
    map_numbers,
    map_text,
)
from agenarc._base.values import json_or_none
from agenarc._base.web_tokens import NO_SIGNATURE
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.dialects.registry import provider_endpoint
from agenarc.tape.encoded_text import edits_in_base64, lists_tokens, marks_in_base64, without_tokens
from agenarc.tape.file.exchange import HISTORY_KEYS, Exchange, Sent
from agenarc.tape.file.format import Tape
from agenarc.tape.headers import kept_of_request, kept_of_response
from agenarc.tape.identity import ByIdentity
from agenarc.tape.provenance import Provenance
from agenarc.tape.rewrite import (
    JSON_TEXT,
    OPAQUE,
    Editor,
    edit,
    rewrite_payloads,
    rewrite_response,
    rewrite_sent,
    with_true_length,
)
from agenarc.tape.secret_names import WRITTEN_BACK, SecretNames
from agenarc.tape.wire import Request, Response, decode_reply

MADE_HEADER = "x-agenarc-made"
"""The header in which a client names what its run made, as JSON from each kind to its value."""
PLACEHOLDER = re.compile(r"<<tape:([a-z]+):(\d+)>>")

_PLAIN_MARKS = (b"__secret.", b"__redacted.")
_MARKS = (*_PLAIN_MARKS, *chain.from_iterable(map(marks_in_base64, _PLAIN_MARKS)))
_PARAMETER = re.compile(r"(?<=[?&])([\w-]+)=([^&#]*)")
_FORM = re.compile(r"[\w.%+\[\]-]+=[^&\s]*(?:&[^&\s]*)*")
_QUERY = re.compile(r"\?[^\s<>\"]+")
_SHORTEST_MADE_VALUE = 4
_LONGEST_REMEMBERED = 64
_WHOLE_PATH = r"(?:(?<![\w.-])|(?<=\\[nrt])){}(?![\w-]|\.\w)"


class Scrubber:
    """Learns credentials from HTTP, and takes them and the run's made values out of what is stored.

    Recording and replay clean requests alike, so a scrubbed tape still matches.
    """

    def __init__(self, secrets: Secrets, tape: Tape) -> None:
        self.secrets = secrets
        self.names = SecretNames(secrets, tape)
        self.search_further: Callable[[], None] | None = None
        """Learns the secrets that take a while to find, which most replays never need."""
        self._provenance = Provenance(tape)
        self._tape = tape
        self._unread: dict[int, Request] = {}
        self._last_read: Request | None = None
        self._placeholders: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._roots: set[str] = set()
        self._cleaned: dict[tuple[str | None, str], Any] = {}
        self._entries = ByIdentity(partial(self._clean_part, None))
        self._plain: set[tuple[str, str | None]] = set()
        """Short texts, with their keys, in which nothing has to change."""
        self._cleaned_knowing = self.knowledge

    @property
    def knowledge(self) -> object:
        """A value that stays equal for as long as the same text is cleaned alike."""
        return self.secrets.known, self.names.changes, len(self._placeholders)

    def made(self, kind: str, value: str, is_root: bool = False) -> None:
        """Gives the value a placeholder, which stands for it even if it is a secret.

        A root is replaced only as a whole path, and not in reports.
        """
        if value in self._placeholders or len(value) < _SHORTEST_MADE_VALUE:
            return
        number = 1 + sum(known.startswith(f"<<tape:{kind}:") for known in self._values)
        placeholder = f"<<tape:{kind}:{number}>>"
        if not PLACEHOLDER.fullmatch(placeholder):
            raise ValueError(f"The kind of a made value is a lower-case word, not {kind!r}.")
        self._values[placeholder] = value
        # Tapes of earlier releases have no placeholder for what looks secret by name or shape.
        hidden = Secrets().text(value) if self._tape.exchanges else value
        if hidden != value and hidden in self._recorded and placeholder not in self._recorded:
            placeholder = hidden
        spellings = (value, json.dumps(value)[1:-1])
        self._placeholders |= dict.fromkeys(spellings, placeholder)
        self._roots.update(spellings if is_root else ())

    @cached_property
    def _recorded(self) -> str:
        requests = [turn.sent.content for turn in self._tape.exchanges.values()]
        return json.dumps(requests, ensure_ascii=False)

    def value_of(self, placeholder: str, key: str | None) -> str:
        value = self._values.get(placeholder, placeholder)
        return json.dumps(value)[1:-1] if key == JSON_TEXT else value

    def learn_later(self, request: Request) -> None:
        """Puts off `learn` until `catch_up`, because a literal match needs none of it."""
        if request is not self._last_read:
            self._unread[id(request)] = request

    def catch_up(self) -> None:
        unread, self._unread = self._unread, {}
        for request in unread.values():
            self.learn(request)

    def learns_more(self) -> bool:
        """Searches further, once, if the tape hides a secret. It says whether that found any."""
        known, search, self.search_further = self.secrets.known, self.search_further, None
        if search and any(hidden.startswith("__secret.") for hidden in self._hidden_on_tape):
            search()
        return self.secrets.known != known

    def learn(self, request: Request) -> None:
        """Takes note of the request's own credentials, wherever else they may turn up."""
        self.learn_headers(request.headers)
        self.learn_sent(Sent.of(request))
        self._last_read = request
        made = json_or_none(request.headers.get(MADE_HEADER, "null"))
        for kind, value in made.items() if isinstance(made, dict) else ():
            with suppress(ValueError):
                self.made(kind, str(value))

    def learn_sent(self, sent: Sent) -> None:
        """Takes note of the credentials in a request's URL and body."""
        address = sent.address
        self.secrets.add([unquote(address.password or address.username or "")], "password")
        for name, value in parse_qsl(address.query) if address.query else ():
            if names_key_parameter(name) and not is_made_of_words(value):
                self._add(name, value)
        new = self._provenance.hear(sent.content)
        self._without_credential_fields(sent, only=new if isinstance(new, dict) else None)
        self.learn_fields(new)
        self.names.hear(new)

    def learn_response(self, response: Response, dialect: Dialect | None) -> None:
        """Takes note of cookies, and of the credentials that a server or a tool hands out."""
        if not dialect and (b"eyJ" in response.content or "eyJ" in str(response.headers)):
            self.catch_up()
            self.names.hand_out(f"{response.headers} {response.content.decode('latin-1')}")
        self.learn_headers({n: v for n, v in response.headers.items() if hands_out_credential(n)})
        if dialect:
            self.catch_up()
            if reply := decode_reply(response, dialect):
                self._provenance.hear_reply(reply)
                self.learn_fields([call.arguments for call in (*reply.calls, *reply.hosted)])
                self.learn_fields([call.result for call in reply.hosted])
            return
        body = json_or_none(response.content)
        if "x-www-form-urlencoded" in response.headers.get("content-type", ""):
            body = dict(parse_qsl(response.content.decode("latin-1")))
        elif "xml" in response.headers.get("content-type", ""):
            fields = elements_in(response.content.decode(errors="replace"))
            body = [{name: value} for name, value in fields]
        self.learn_fields(body)

    def learn_fields(self, data: Any) -> None:
        """Takes note of the fields with secret names, unless a model made up their values."""
        self.secrets.add_fields(data, unless=self._is_made_up)

    def learn_given(self, data: Any) -> None:
        """Takes note of what a test gives or gets, so that stand-ins for it are written back."""
        self.learn_fields(data)
        if self.secrets.redaction:
            self.secrets.data(map_numbers(data, self.secrets.text, self.secrets.may_hide_number))

    def learn_headers(self, headers: Mapping[str, str]) -> None:
        for name, value in headers.items():
            if may_be_credential(name):
                is_sure = surely_holds_credential(name)
                found = secrets_of_header(name, value)
                self.secrets.add((v for v in found if is_sure or not is_made_of_words(v)), name)

    def _add(self, name: str, *values: str) -> None:
        long = (value for value in values if len(value) >= MIN_SECRET_LENGTH)
        self.secrets.add((value for value in long if not self._is_made_up(value)), name)

    def _is_made_up(self, value: str) -> bool:
        return self._provenance.is_made_up(value)

    def _named(self, name: str, value: str) -> str:
        """Gives the placeholder for a field's value, which is hidden there however short it is."""
        is_plain = self.secrets.is_declared_plain(value) or value.endswith(NO_SIGNATURE)
        if is_plain or self._is_made_up(value):
            return value
        found = self.secrets.find(value)
        is_whole = [span[:2] for span in found] == [(0, len(value))]
        return self.names.placeholder(found[0][2] if is_whole else Secret(name, value, "field"))

    def clean(self, sent: Sent) -> Sent:
        """Gives a request as a tape keeps it."""
        known = self.secrets.known
        cleaned = self._clean_once(sent)
        # One part may have shown what an earlier one holds.
        return cleaned if self.secrets.known == known else self._clean_once(sent)

    def _clean_once(self, sent: Sent) -> Sent:
        sent = self._without_credential_fields(sent)
        if not isinstance(sent.content, dict):
            return rewrite_sent(sent.with_content(self._without_numbers(sent.content)), self._edits)
        self._forget_if_outdated()
        content = {
            edit(key, self._edits): self._entries.of_each(value)
            if key in HISTORY_KEYS and isinstance(value, list)
            else self._clean_part(key, value)
            for key, value in sent.content.items()
        }
        return rewrite_sent(sent.with_content({}), self._edits).with_content(content)

    def as_once_stored(self, sent: Sent) -> Iterator[Sent]:
        """Gives the forms in which a recording that knew fewer secrets may have kept a request.

        They have secrets in them, and so are only to compare.
        """
        yield rewrite_sent(sent, self._made_edits)
        yield rewrite_sent(self._without_credential_fields(sent, widely=False), self._made_edits)
        if self._hidden_on_tape:
            yield rewrite_sent(self._without_credential_fields(sent), self._edits_on_tape)

    def written_back(self, response: Response, dialect: Dialect | None) -> Response:
        """Gives a recorded response with this run's values in the place of their placeholders."""
        if not (response.mentions(*_MARKS) or "__" in "".join(response.headers.values())):
            return response
        self.catch_up()
        return rewrite_response(response, self._to_live, dialect)

    def _to_live(self, text: str, key: str | None) -> list[Edit]:
        return _with_base64(self.names.to_live(text, key), text, key, self.names.to_live)

    def clean_text(self, text: str) -> str:
        text = self.secrets.text(text)
        made = self._made_edits(text, None)
        return apply_edits(text, (e for e in made if text[e[0] : e[1]] not in self._roots))

    def clean_file(self, text: str) -> str:
        """Names the known secrets in the text of a tape that is hand-written or does not open."""
        found = self.secrets.find(text, is_answer=True)
        return apply_edits(text, ((a, b, self.names.placeholder(s)) for a, b, s in found))

    def _clean_part(self, key: str | None, value: Any) -> Any:
        """Cleans a value only once, since each request repeats the ones before."""
        known_as = (key, json.dumps(value))
        if known_as not in self._cleaned:
            content = {key or "": self._without_numbers(value)}
            part = rewrite_sent(Sent("", "", "body", content), self._edits)
            (self._cleaned[known_as],) = part.content.values()
        return self._cleaned[known_as]

    def _forget_if_outdated(self) -> None:
        if self._cleaned_knowing != self.knowledge:
            self._cleaned, self._plain, self._cleaned_knowing = {}, set(), self.knowledge
            self._entries = ByIdentity(partial(self._clean_part, None))

    def _without_numbers(self, data: Any) -> Any:
        if not (self.secrets.hides_numbers or self.names.numbers):
            return data
        return map_numbers(data, partial(edit, editor=self._edits), self.secrets.may_hide_number)

    def _edits(self, text: str, key: str | None) -> list[Edit]:
        if (text, key) in self._plain and self._cleaned_knowing == self.knowledge:
            return []
        edits = _with_base64(self._plain_edits(text, key), text, key, self._secret_edits)
        if not edits and len(text) <= _LONGEST_REMEMBERED:
            self._plain.add((text, key))
        return edits

    def _edits_on_tape(self, text: str, key: str | None) -> list[Edit]:
        """Gives those of the edits that the recording is seen to have made."""
        edits = self._plain_edits(text, key)
        return [one for one in edits if one[2].startswith("<<") or one[2] in self._hidden_on_tape]

    @cached_property
    def _hidden_on_tape(self) -> set[str]:
        return {found[0] for found in WRITTEN_BACK.finditer("".join(self.names.recorded.values()))}

    def _plain_edits(self, text: str, key: str | None) -> list[Edit]:
        """Hides each secret that is not within a made value, and names the other made values."""
        hidden, made = self._found_in(text, key), self._made_edits(text, key)
        if not hidden:
            return made
        named = [edit[:2] for edit in made] + [found.span() for found in PLACEHOLDER.finditer(text)]
        hidden = [h for h in hidden if not any(a <= h[0] and h[1] <= b for a, b in named)]
        apart = [m for m in made if all(b <= m[0] or m[1] <= a for a, b, _ in hidden)]
        return sorted([(a, b, self._hide(secret, text[a:b])) for a, b, secret in hidden] + apart)

    def _secret_edits(self, text: str, key: str | None) -> list[Edit]:
        return [(a, b, self._hide(secret, text[a:b])) for a, b, secret in self._found_in(text, key)]

    def _found_in(self, text: str, key: str | None) -> list[Found]:
        return [one for one in self._with_numbers(text, key) if not self._is_harmless(one[2])]

    def _with_numbers(self, text: str, key: str | None) -> list[Found]:
        """Finds the secrets, and the numbers that this run was given in the place of some."""
        if not (numbers := self.names.numbers):
            return self.secrets.find(text, key)
        given = [number for number in MADE_UP_NUMBER.finditer(text) if number[0] in numbers]
        rest = apply_edits(text, ((*number.span(), " " * len(number[0])) for number in given))
        found = ((*n.span(), Secret("number", numbers[n[0]], "given")) for n in given)
        return [*self.secrets.find(rest, key), *found]

    def _is_harmless(self, secret: Secret) -> bool:
        return secret.source in ("shape", "field") and self._is_made_up(secret.value)

    def _hide(self, secret: Secret, spelled: str) -> str:
        if secret.source == "shape":  # it may turn up again without what gave it away
            self.secrets.add_certain(secret.value, secret.name, "shape")
        return self.names.placeholder(secret, spelled)

    def clean_exchange(self, request: Request, response: Response) -> Exchange:
        """Gives a call as a tape keeps it."""
        if request.path.endswith("/token") and response.status == 200:  # it may come bare
            said = response.content.decode(errors="replace").strip()
            self.learn_fields({"token": said} if json_or_none(said) is None else None)
        sent = Sent.of(request)
        sent = replace(sent, headers={**kept_of_request(request, response), **sent.headers})
        return self.clean_stored(Exchange(sent, response))

    def clean_stored(self, turn: Exchange) -> Exchange:
        """Takes out of a turn the secrets known by now, though it may have been cleaned before."""
        known, sent = -1, turn.sent
        while known != self.secrets.known:
            known = self.secrets.known
            cleaned = self.clean(sent), self.clean_response(turn.response, sent.dialect)
        return replace(turn, sent=cleaned[0], response=with_true_length(cleaned[1], sent.method))

    def clean_response(self, response: Response, dialect: Dialect | None) -> Response:
        self.secrets.add(credentials_within(response.headers), "token")
        headers = {
            name: self._handed_out(name, response.headers[name])
            if value == REDACTED
            else _QUERY.sub(lambda query: self._clean_query(query[0], False), value)
            for name, value in kept_of_response(response, bool(dialect)).items()
        }
        numbers = self.secrets.may_hide_number if self.secrets.hides_numbers else None
        kept = rewrite_response(replace(response, headers=headers), self._edits, dialect, numbers)
        if dialect and lists_tokens(kept.content) and kept.mentions(*_MARKS):
            kept = rewrite_payloads(kept, without_tokens)
        kept.take_readings_of(response)
        return kept

    def _handed_out(self, name: str, value: str) -> str:
        if not surely_holds_credential(name) and is_made_of_words(value):
            return value
        return self._field(value, name, is_credential=True)

    def _without_credential_fields(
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
        self._add(name, *secrets_of_header(name, value))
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
        self.secrets.add([value])
        if len(value) >= MIN_SECRET_LENGTH:
            self.names.hidden[value] = Secret("key", value, "given")
        return value and REDACTED

    def _parameter(self, found: re.Match[str]) -> str:
        """Hides a value in its place, so that a URL which has a dummy there still fits."""
        name, value = found[1], unquote(found[2])
        if not is_secret_parameter(name, value, found.string):
            return found[0]
        self._add(name, value, found[2])
        return found[0] if (hidden := self._named(name, value)) == value else f"{name}={hidden}"

    def _field(self, value: str, name: str | None, is_credential: bool = False) -> str:
        if not (value and name and (is_credential or names_credential(name))):
            if name and is_likely_token(name, value):
                self._add(name, value)
            return value
        bare = value.removeprefix("Bearer ") or value
        self._add(name, bare)
        hidden = self._named(name, bare)
        return hidden if hidden == REDACTED else value.removesuffix(bare) + hidden

    def _made_edits(self, text: str, key: str | None) -> list[Edit]:
        present = [] if key == OPAQUE else [v for v in self._placeholders if v in text]
        if not present:
            return []
        longest_first = "|".join(
            _WHOLE_PATH.format(re.escape(value)) if value in self._roots else re.escape(value)
            for value in sorted(present, key=len, reverse=True)
        )
        return [(*m.span(), self._placeholders[m[0]]) for m in re.finditer(longest_first, text)]


def _with_base64(edits: list[Edit], text: str, key: str | None, editor: Editor) -> list[Edit]:
    """Adds to a text's edits those within the runs of base64 that they leave whole."""
    if key == OPAQUE or not (within := edits_in_base64(text, editor)):
        return edits
    apart = (one for one in within if all(b <= one[0] or one[1] <= a for a, b, _ in edits))
    return sorted([*edits, *apart])
