"""Takes credentials, and the names of this run's folders and sessions, out of what is stored."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote

from agenarc._base.credential_names import (
    hands_out_credential,
    may_be_credential,
    names_key_parameter,
    surely_holds_credential,
)
from agenarc._base.http_credentials import secrets_of_header
from agenarc._base.named_values import elements_in
from agenarc._base.ordinary_values import is_made_of_words
from agenarc._base.patterns import lazy_pattern
from agenarc._base.redaction import MADE_UP_NUMBER, STAND_IN
from agenarc._base.secret_signs import secret_fields
from agenarc._base.secrets import Found, Secret, Secrets
from agenarc._base.text_edits import Edit, apply_edits, map_numbers
from agenarc._base.values import json_or_none
from agenarc.tape.attachments.hiding import PrivateFiles
from agenarc.tape.credential_fields import CredentialFields
from agenarc.tape.dialects.base import Dialect
from agenarc.tape.encoded_text import (
    FileEditor,
    decoded_texts,
    edits_in_base64,
    lists_tokens,
    without_tokens,
)
from agenarc.tape.file.exchange import HISTORY_KEYS, Exchange, Sent
from agenarc.tape.file.format import Tape
from agenarc.tape.file_kinds import is_plain_text
from agenarc.tape.headers import kept_of_request
from agenarc.tape.hidden_on_tape import HiddenOnTape
from agenarc.tape.identity import ByIdentity
from agenarc.tape.made_values import PLACEHOLDER, MadeValues
from agenarc.tape.placeholders import ENCODED_MARKS, PLAIN_MARKS, stand_ins_in
from agenarc.tape.provenance import Provenance
from agenarc.tape.redacted_values import RedactedValues
from agenarc.tape.rewrite import (
    OPAQUE,
    Editor,
    edit,
    rewrite_payloads,
    rewrite_response,
    rewrite_sent,
    with_true_length,
)
from agenarc.tape.secret_fitting import SecretFitter
from agenarc.tape.secret_names import SecretNames
from agenarc.tape.wire import Request, Response, decode_reply

_MARKS = (*PLAIN_MARKS, *ENCODED_MARKS)
_LONGEST_REMEMBERED = 64
_PAGE = lazy_pattern(r"html|script|css")
"""Its code calls much by names like `token` that is no secret."""


class Scrubber:
    """Learns credentials from HTTP, and takes them and the run's made values out of what is stored.

    Recording and replay clean requests alike, so a scrubbed tape still matches.
    """

    def __init__(self, secrets: Secrets, tape: Tape) -> None:
        self.secrets = secrets
        self._on_tape = HiddenOnTape(tape)
        self.names = SecretNames(secrets, self._on_tape)
        self.fitter = SecretFitter(self.names, self._on_tape)
        self.redacted = RedactedValues(secrets, self.names, self._on_tape, self.clean)
        self.made = MadeValues(tape)
        self.search_further: Callable[[], None] | None = None
        """Learns the secrets that take a while to find, which most replays never need."""
        self._provenance = Provenance(tape)
        self._fields = CredentialFields(secrets, self.names, self._provenance)
        self.files = PrivateFiles(secrets, self._on_tape, self._provenance, self.names)
        self._unread: dict[int, Request] = {}
        self._last_read: Request | None = None
        self._cleaned: dict[tuple[str | None, str], Any] = {}
        self._entries = ByIdentity(partial(self._clean_part, None))
        self._plain: set[tuple[str, str | None]] = set()
        """Short texts, with their keys, in which nothing has to change."""
        self._cleaned_knowing = self.knowledge

    @property
    def knowledge(self) -> object:
        """A value that stays equal for as long as the same text is cleaned alike."""
        return self.secrets.known, self.names.changes, len(self.made), self.files.unpacks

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
        if search and any(hidden.startswith("__secret.") for hidden in self._on_tape.in_requests):
            search()
        return self.files.begin_to_unpack() or self.secrets.known != known

    def learn(self, request: Request) -> None:
        """Takes note of the request's own credentials, wherever else they may turn up."""
        self.learn_headers(request.headers)
        self.learn_sent(Sent.of(request))
        self._last_read = request
        self.made.add_those_named_in(request.headers)

    def learn_sent(self, sent: Sent) -> None:
        """Takes note of the credentials in a request's URL and body."""
        address = sent.address
        self.secrets.add([unquote(address.password or address.username or "")], "password")
        for name, value in parse_qsl(address.query) if address.query else ():
            if names_key_parameter(name) and not is_made_of_words(value):
                self._fields.learn(name, value)
        new = self._provenance.hear(sent.content)
        self._fields.hidden_in(sent, only=new if isinstance(new, dict) else None)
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
        elif body is None and not _PAGE.search(response.headers.get("content-type", "")):
            self._learn_download(
                response.content.decode() if is_plain_text(response.content) else ""
            )
        if fields_of_body := secret_fields(body):  # a model that says one did not make it up
            self._provenance.hear_more([one.value for one in fields_of_body], by_model=False)
        self.learn_fields(body)

    def _learn_download(self, text: str) -> None:
        """Takes only passwords and random values, since it may be a manual full of examples."""
        fields = secret_fields(text)
        plain = {
            value
            for name, value, _ in fields
            if is_made_of_words(value) and not ("pass" in name.lower() and "-" not in value)
        }
        if found := [value for _, value, _ in fields if value not in plain]:
            self._provenance.hear_more(found, by_model=False)
            self.secrets.add_fields(text, lambda v: v in plain or self._provenance.is_made_up(v))

    def learn_fields(self, data: Any) -> None:
        """Takes note of the fields with secret names, unless a model made up their values."""
        self._provenance.hear_more(decoded := decoded_texts(data), by_model=False)
        self.secrets.add_fields([data, decoded], unless=self._provenance.is_made_up)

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

    def clean(self, sent: Sent) -> Sent:
        """Gives a request as a tape keeps it."""
        known = self.secrets.known
        cleaned = self._clean_once(sent)
        # One part may have shown what an earlier one holds.
        return cleaned if self.secrets.known == known else self._clean_once(sent)

    def _clean_once(self, sent: Sent) -> Sent:
        sent = self._fields.hidden_in(self.files.hidden_in_request(sent))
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
        yield rewrite_sent(sent, self.made.edits)
        yield rewrite_sent(self._fields.hidden_in(sent, widely=False), self.made.edits)
        if self.files.found:
            yield rewrite_sent(self._fields.hidden_in(sent), self._edits_but_for_files)
        if self._on_tape.in_requests:
            yield rewrite_sent(self._fields.hidden_in(sent), self._edits_on_tape)

    def written_back(self, response: Response, dialect: Dialect | None) -> Response:
        """Gives a recorded response with this run's values in the place of their placeholders."""
        if not (response.mentions(*_MARKS) or "__" in "".join(response.headers.values())):
            return response
        self.catch_up()
        to_live = partial(self._to_live, bool(dialect))
        if (file := self.files.opened_body(response)) is not None:
            return _with_file(response, file, to_live)
        return rewrite_response(response, to_live, dialect)

    def _to_live(self, by_model: bool, text: str, key: str | None) -> list[Edit]:
        plain = self._names_to_live(text, key)
        edits = _with_base64(plain, text, key, self._names_to_live, self.files.opened_run)
        if by_model:  # so that it is cleaned as when recorded, though it be a `Basic` header's
            self._provenance.hear_more([one[2] for one in edits if one not in plain], by_model)
        return edits

    def _names_to_live(self, text: str, key: str | None) -> list[Edit]:
        if "__redacted." in text:
            self.files.catch_up()
        return self.names.to_live(text, key)

    def why_key_is_needed(self) -> list[str]:
        """Says what takes the project's key, though no pattern has asked for it."""
        files = {secret.name for secret in self.files.found.values()} - {"redact"}
        reasons = {
            "A file is hidden as a whole, for what it holds: {}.": files,
            "What may be a password or not is hidden, and compared with the help of a key: {}. "
            "If it is none, list it under `not_secret:` and record again.": self.names.keyed(),
        }
        return [why.format(", ".join(sorted(names))) for why, names in reasons.items() if names]

    def remarks_on_key(self) -> list[str]:
        """Tells whoever has recorded a stand-in what other machines need, if they may lack it."""
        reasons = self.why_key_is_needed()
        is_needed = reasons or self.files.found or any(map(STAND_IN.fullmatch, self.names.values))
        return [*reasons, *self.redacted.how_to_share_key()] if is_needed else []

    def clean_text(self, text: str) -> str:
        plain, files = self.secrets.edits(text), self.files.run_in_report
        edits = _with_base64(plain, text, None, self.secrets.edits, files)
        return self.made.in_report(apply_edits(text, edits))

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

    def _edits(self, text: str, key: str | None, is_response: bool = False) -> list[Edit]:
        if (text, key) in self._plain and self._cleaned_knowing == self.knowledge:
            return []
        plain = self._plain_edits(text, key)
        files = partial(self.files.hidden_run, is_response)
        edits = _with_base64(plain, text, key, self._secret_edits, files, to_keep=is_response)
        if not edits and len(text) <= _LONGEST_REMEMBERED:
            self._plain.add((text, key))
        return edits

    def _edits_but_for_files(self, text: str, key: str | None) -> list[Edit]:
        plain = self._plain_edits(text, key)
        return _with_base64(plain, text, key, self._secret_edits, lambda *_: None)

    def _edits_on_tape(self, text: str, key: str | None) -> list[Edit]:
        """Gives those of the edits that the recording is seen to have made."""
        edits = self._plain_edits(text, key)
        return [
            one for one in edits if one[2].startswith("<<") or one[2] in self._on_tape.in_requests
        ]

    def _plain_edits(self, text: str, key: str | None) -> list[Edit]:
        """Hides each secret that is not within a made value, and names the other made values."""
        hidden, made = self._found_in(text, key), self.made.edits(text, key)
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
        return secret.source in ("shape", "field") and self._provenance.is_made_up(secret.value)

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

    def clean_kept(self, turn: Exchange) -> Exchange:
        """Takes out of an earlier recording's turn what only this run has shown to be private."""
        old, new = map(_text_of, (turn, cleaned := self.clean_stored(turn)))
        learned = [s.value for s in self.secrets.learned() if s.source == "field"]
        has_field = any(value in text for text in (old, *decoded_texts(old)) for value in learned)
        return cleaned if has_field or len(stand_ins_in(new)) > len(stand_ins_in(old)) else turn

    def clean_response(self, response: Response, dialect: Dialect | None) -> Response:
        headers = self._fields.headers_of(response, is_model_call=bool(dialect))
        numbers = self.secrets.may_hide_number if self.secrets.hides_numbers else None
        edits = partial(self._edits, is_response=True)
        response, original = replace(response, headers=headers), response
        if not dialect and (file := self.files.body_to_keep(response)) is not None:
            return _with_file(response, file, edits)
        kept = rewrite_response(response, edits, dialect, numbers)
        if dialect and lists_tokens(kept.content) and kept.mentions(*_MARKS):
            kept = rewrite_payloads(kept, without_tokens)
        kept.take_readings_of(original)
        return kept


def _text_of(turn: Exchange) -> str:
    return f"{turn.sent.url} {turn.sent.content} {turn.response.content.decode(errors='replace')}"


def _with_file(response: Response, file: bytes, editor: Editor) -> Response:
    """Edits only the headers of a response, whose body is to be that file."""
    return replace(rewrite_response(replace(response, chunks=[]), editor, None), chunks=[file])


def _with_base64(
    edits: list[Edit],
    text: str,
    key: str | None,
    editor: Editor,
    files: FileEditor,
    to_keep: bool = False,
) -> list[Edit]:
    """Adds to a text's edits those within its runs of base64, unless they hide a run anyway."""
    if key == OPAQUE or not (within := edits_in_base64(text, editor, files, to_keep)):
        return edits
    runs, by_chance = list[Edit](), set[Edit]()
    for run in within:
        touching = [one for one in edits if one[0] < run[1] and run[0] < one[1]]
        if all(_is_small_part(one, run) for one in touching):
            runs.append(run)
            by_chance.update(touching)
    return sorted([*runs, *(one for one in edits if one not in by_chance)])


def _is_small_part(edit: Edit, run: Edit) -> bool:
    """Whether an edit lies within a run of base64, where a pattern has matched by chance."""
    return run[0] <= edit[0] and edit[1] <= run[1] and edit[1] - edit[0] < (run[1] - run[0]) / 2
