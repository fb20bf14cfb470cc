"""Hides as a whole a file that holds a secret, if an edit would miss the secret or break the file.

A request keeps only the file's stand-in, which is enough to compare it. A response keeps it
encrypted too, since the agent must get the same bytes.
"""

from base64 import b64decode
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from agenarc._base.keys import decrypt_file, encrypt_file
from agenarc._base.redaction import STAND_IN, Redaction
from agenarc._base.secret_shapes import shapes_in
from agenarc._base.secret_signs import can_be_hidden, secret_fields
from agenarc._base.secrets import REDACTED, Secret, Secrets
from agenarc._base.text_edits import Edit
from agenarc.tape.attachments.contents import FileContents
from agenarc.tape.attachments.reading import read_file
from agenarc.tape.encoded_text import Base64Run, EncodedText, runs_of_base64
from agenarc.tape.file.exchange import Sent
from agenarc.tape.file_kinds import CONTROL_BYTE, is_packed, is_plain_text
from agenarc.tape.hidden_on_tape import HiddenOnTape
from agenarc.tape.placeholders import WRITTEN_BACK
from agenarc.tape.provenance import Provenance
from agenarc.tape.redact_key import HOW_TO_GET_IT, KeyNeeded, redaction_for
from agenarc.tape.rewrite import charset_of, rewrite_bytes
from agenarc.tape.secret_names import SecretNames
from agenarc.tape.wire import Response

_GAP = b"\0\xff\xff\xff"
"""After the stand-in. In base64 it shows which of the two alphabets the file came in."""
_AS_BYTES, _AS_WRITTEN = b"b", b"w"
"""Begin what is encrypted: the file, or its base64 if that has line breaks or lacks padding."""
_STAND_IN_LENGTH = len("__redacted.__") + 16
_OF_AN_EMAIL = b"\nContent-Transfer-Encoding: base64"
_IN_BASE64, _AS_A_BODY = b"base64:", b"body:"
_CHARSETS_OF_RAW_BYTES = ("utf-8", "utf-16-le", "utf-32-le")
_SHORTEST_IN_RAW_BYTES = 6
_SHORTEST_NUMBER_IN_RAW_BYTES = 10
_UNSEARCHED = Secret("a part that cannot be searched", "", "field")


class PrivateFiles:
    def __init__(
        self, secrets: Secrets, on_tape: HiddenOnTape, provenance: Provenance, names: SecretNames
    ) -> None:
        self._secrets, self._on_tape, self._provenance = secrets, on_tape, provenance
        self._names, self._is_replay = names, False
        self.unpacks = True
        """Else it puts off the reading of PDFs and archives, which most replays never need."""
        self._has_left_one_unread = False
        self._unread: dict[bytes, bytes] = {}
        self.found: dict[str, Secret] = {}
        """Why it has hidden each file, by its stand-in."""
        self._private: set[bytes] = set()
        """The digests of the files that it has hidden or opened."""
        self._unpacked: dict[bytes, FileContents] = {}
        self._learned: dict[tuple[bytes, bool], Secret | None] = {}

    def note_replay(self) -> None:
        self._is_replay, self.unpacks = True, False

    def hidden_in_request(self, sent: Sent) -> Sent:
        """Hides a body that is a file, and the files among a form's parts."""
        if sent.form == "parts":
            return sent.with_content(list(map(self._hidden_part, sent.content)))
        if sent.form == "body" or not sent.content:
            return sent
        ((form, content),) = self._hidden_part({sent.form: sent.content}).items()
        return replace(sent, form=form, content=content)

    def _hidden_part(self, part: dict[Any, Any]) -> dict[Any, Any]:
        form = "base64" if "base64" in part else "text"
        spelled = part.get(form, "")
        content = b64decode(spelled) if form == "base64" else spelled.encode(errors="replace")
        if is_plain_text(content) or not (hidden := self._stand_in_for_body(content)):
            return part
        return {key: value for key, value in part.items() if key != form} | {
            "text": hidden.decode()
        }

    def body_to_keep(self, response: Response) -> bytes | None:
        """Gives what a tape holds of a body that is a file, or None for one to edit as text."""
        content = response.content
        if is_plain_text(content) and _OF_AN_EMAIL not in content:
            return None
        if _is_encrypted(content):
            return content
        if stand_in := self._stand_in_for_body(content, charset_of(response)):
            return self._with_encrypted(stand_in, _AS_BYTES + content)
        return content if is_packed(content) else None

    def hidden_run(self, to_keep: bool, run: Base64Run, texts: list[EncodedText]) -> Edit | None:
        """Hides a file in base64. One `to_keep` is a response's."""
        if _is_encrypted(run.content):
            return *run.found.span(), run.found[0]  # so that no edit is made within it by chance
        if not (stand_in := self._stand_in_for_run(run, texts)):
            return None
        if not to_keep:
            return run.replaced_by(stand_in)
        is_usual = run.replaced_by(run.content)[2] == run.found[0]
        kept = _AS_BYTES + run.content if is_usual else _AS_WRITTEN + run.found[0].encode()
        return run.replaced_by(self._with_encrypted(stand_in, kept))

    def opened_body(self, response: Response) -> bytes | None:
        """Gives back a body that the tape holds encrypted, and None for any other."""
        if not _is_encrypted(response.content):
            return None
        self._note_hidden(content := self._decrypted(response.content).removeprefix(_AS_BYTES))
        return content

    def opened_run(self, run: Base64Run, texts: list[EncodedText]) -> Edit | None:
        if not _is_encrypted(run.content):
            return None
        form, content = (kept := self._decrypted(run.content))[:1], kept[1:]
        edit = (
            run.replaced_by(content) if form == _AS_BYTES else (*run.found.span(), content.decode())
        )
        for file in runs_of_base64(edit[2]):
            self._note_hidden(file.content)
        return edit

    def run_in_report(self, run: Base64Run, texts: list[EncodedText]) -> Edit | None:
        """Hides a file that is known to be private. A tape must learn nothing from a report."""
        is_private = self._private and sha256(run.content).digest() in self._private
        return (*run.found.span(), REDACTED) if is_private else None

    def catch_up(self) -> bool:
        """Reads the hidden files that it has put off, and says whether there were any."""
        unread, self._unread = self._unread, {}
        for content in unread.values():
            self._read(content, is_edited=False)
        return bool(unread)

    def begin_to_unpack(self) -> bool:
        """Reads all files from now on, and says whether that may clean a request otherwise."""
        was_unread, self.unpacks = self._has_left_one_unread and not self.unpacks, True
        return self.catch_up() or was_unread

    def _note_hidden(self, content: bytes) -> None:
        """Other turns may have stand-ins for what it says."""
        self._private.add(digest := sha256(content).digest())
        self._unread[digest] = content
        if self.unpacks:
            self.catch_up()

    def _with_encrypted(self, stand_in: bytes, kept: bytes) -> bytes:
        """With no key, which only a check or a report may lack, it gives the stand-in alone."""
        key = self._secrets.with_key().key.text
        return stand_in + _GAP + encrypt_file(kept, key) if key else stand_in

    def _decrypted(self, stored: bytes) -> bytes:
        key = self._secrets.with_key().key
        if key.text and (kept := decrypt_file(stored[_STAND_IN_LENGTH + len(_GAP) :], key.text)):
            return kept
        which = f"the key in {key.source} does not open" if key.source else "needs a key"
        raise KeyNeeded(
            f"its recorded response holds an encrypted file, which {which}. {HOW_TO_GET_IT}"
        )

    def _stand_in_for_run(self, run: Base64Run, texts: list[EncodedText]) -> bytes | None:
        if sum(len(text.run.content) for text in texts) < len(run.content) / 2:
            return self._stand_in(run.content, _IN_BASE64)
        if (text := texts[0]).run is not run:  # other text has run into its digits
            return None
        holds_files = any(inner.may_be_a_file for inner in runs_of_base64(text.plain))
        if is_plain_text(run.content) and not holds_files:
            return None
        return self._stand_in(
            run.content, _IN_BASE64, lambda: text.spelled(self._secrets.text(text.plain))
        )

    def _stand_in_for_body(self, content: bytes, charset: str | None = None) -> bytes | None:
        is_wide = (charset or "").lower().startswith(("utf-16", "utf-32"))
        if is_packed(content) or (CONTROL_BYTE.search(content) and not is_wide):
            return self._stand_in(content, _AS_A_BODY)
        edited = partial(rewrite_bytes, content, self._secrets.edits, True, charset)
        return self._stand_in(content, _AS_A_BODY, edited)

    def _stand_in(
        self, content: bytes, form: bytes, edited: Callable[[], bytes] | None = None
    ) -> bytes | None:
        """Gives None for a file that may stay. `edited` gives what is left of one that is text.

        Each `form` has its own stand-in, since a file may be edited in one and hidden in another.
        """
        if self._is_on_tape(form + content):
            self._note_hidden(content)
            return self._redaction().stand_in_for_file(form + content).encode()
        if is_packed(content) and not self.unpacks:
            self._has_left_one_unread = True
            return None
        file, secret = self._read(content, is_edited=bool(edited))
        if edited and (rest := edited()) != content:
            file, secret = self._read(rest, is_edited=False)
        if not (secret := secret or self._secret_in(file)):
            return None
        self._note_hidden(content)
        self.found[stand_in := self._redaction().stand_in_for_file(form + content)] = secret
        return stand_in.encode()

    def _redaction(self) -> Redaction:
        return redaction_for(self._secrets, "a file holds a secret")

    def _is_on_tape(self, content: bytes) -> bool:
        """Whether the recording hid it, which may have known a secret that this run does not."""
        if not self._on_tape.key_names:
            return False
        return self._secrets.with_key().stand_in_for_file(content) in self._on_tape.in_requests

    def _read(self, content: bytes, is_edited: bool) -> tuple[FileContents, Secret | None]:
        """Takes note of a file's private values, which a reply may repeat, and gives the first."""
        digest = sha256(content).digest()
        file = self._unpacked.get(digest) or read_file(content)
        if is_packed(content):
            self._unpacked[digest] = file
        if (digest, is_edited) not in self._learned:
            texts = list(filter(None, file.texts))
            self._provenance.hear_more(texts, by_model=False)
            redacted = self._secrets.expect_redacted([*texts, *file.rejoined])
            if is_edited:
                self._secrets.add_fields(texts, unless=self._provenance.is_made_up)
            secret = None if is_edited else self._expect_secrets(texts, file.tables)
            self._learned[digest, is_edited] = secret or redacted
        return file, self._learned[digest, is_edited]

    def _expect_secrets(self, texts: list[str], tables: list[Any]) -> Secret | None:
        """Has them get stand-ins, as no request shows which is which for a placeholder."""
        found = [Secret(name, value, "field") for name, value, _ in secret_fields([texts, tables])]
        found += (Secret(name, t[a:b], "shape") for t in texts for a, b, name in shapes_in(t))
        found = [one for one in found if self._is_private(one.value)]
        if found:
            # A replay could not find the stand-in of one that a call before the file has shown.
            known = () if self._is_replay else self._names.placeholders
            self._redaction()
            self._secrets.expect(one.value for one in found if one.value not in known)
        return next(iter(found), None)

    def _is_private(self, value: str) -> bool:
        is_hidden = WRITTEN_BACK.search(value) or REDACTED in value
        is_plain = not can_be_hidden(value) or self._secrets.is_declared_plain(value)
        return not (is_hidden or is_plain or self._provenance.is_made_up(value))

    def _secret_in(self, file: FileContents) -> Secret | None:
        if file.is_too_large or file.has_closed_part:
            return _UNSEARCHED
        for text in filter(None, (*file.texts, *file.rejoined)):
            for *_, secret in self._secrets.find(text):
                is_example = secret.source == "shape" and self._provenance.is_made_up(secret.value)
                if not is_example:
                    return secret
        for secret in filter(_is_beyond_chance, self._secrets.learned()):
            spellings = (secret.value.encode(name, "replace") for name in _CHARSETS_OF_RAW_BYTES)
            is_there = any(spelled in part for spelled in spellings for part in file.raw)
            if is_there and not self._secrets.is_declared_plain(secret.value):
                return secret
        return None


def _is_beyond_chance(secret: Secret) -> bool:
    shortest = _SHORTEST_NUMBER_IN_RAW_BYTES if secret.value.isdigit() else _SHORTEST_IN_RAW_BYTES
    return len(secret.value) >= shortest


def _is_encrypted(content: bytes) -> bool:
    """Whether bytes are an encrypted file, as a tape holds one."""
    start = content[:_STAND_IN_LENGTH].decode("latin-1")
    return content.startswith(_GAP, _STAND_IN_LENGTH) and STAND_IN.fullmatch(start) is not None
