"""Finds the secrets, and the data that `redact:` names, which a tape still holds."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from agenarc._base.documents import parse_yaml, read_text
from agenarc._base.paths import CASE_SUFFIX, folder_beside, lineage_of
from agenarc._base.redaction import EMPTY_KEY
from agenarc._base.secret_signs import is_opaque
from agenarc._base.secrets import Secret, Secrets
from agenarc._base.text_edits import Edit, map_text
from agenarc.config import user_secrets
from agenarc.errors import FileError
from agenarc.tape.file.exchange import Exchange
from agenarc.tape.file.format import Tape, read_tape
from agenarc.tape.file.store import STORE_FOLDER, STORED_NAME, store_of
from agenarc.tape.placeholders import SHORT_CHECKSUM, stand_ins_in
from agenarc.tape.recording.backups import backups_of
from agenarc.tape.rewrite import rewrite_response
from agenarc.tape.scrubber import Scrubber
from agenarc.tape.surroundings import learn_other_dotenvs, learn_surroundings


class Leak(NamedTuple):
    """Where a value first stands, and what it is. Nothing here gives the value away."""

    place: str
    what: str
    is_sure: bool = True

    def __str__(self) -> str:
        return f"{'error' if self.is_sure else 'warning'}: {self.place}: {self.what}."


def is_stored_value(path: Path) -> bool:
    """Whether a file is one of those in which tapes share their large values."""
    return path.parent.name == STORE_FOLDER and STORED_NAME.fullmatch(path.name) is not None


def leaks_in(path: Path) -> list[Leak]:
    """Searches a tape with the shared values that it names, or one shared value."""
    secrets = user_secrets()
    if is_stored_value(path):
        learn_surroundings(secrets, path.parent)
        learn_other_dotenvs(secrets, path.parent)
        found = _plainly_in(parse_yaml(read_text(path), path), secrets)
        return [_leak(secret, [path]) for secret in dict.fromkeys(found)]
    tape, text = read_tape(path), read_text(path)
    learn_surroundings(secrets, path, [*tape.redact, *_patterns_of_case(path)])
    learn_other_dotenvs(secrets, path)
    stored = dict.fromkeys(store_of(path) / name[0] for name in STORED_NAME.finditer(text))
    files, leaks = [path, *filter(Path.is_file, stored)], dict[str, Leak]()
    for number, secret, is_sure in _in_turns(tape, secrets):
        if secret.value not in leaks:
            leaks[secret.value] = _leak(secret, files, number)._replace(is_sure=is_sure)
    comments = re.findall(r"(?m)^[ \t]*#.*", text)
    for secret in _plainly_in(
        [tape.note, tape.varies, [*tape.constants.values()], comments], secrets
    ):
        leaks.setdefault(secret.value, _leak(secret, files))
    return [*leaks.values(), *_about_keys(files, secrets), *_in_backups(path, secrets)]


def _in_backups(path: Path, secrets: Secrets) -> Iterator[Leak]:
    """Only warns, since a copy is seldom committed."""
    for copy in backups_of(path):
        with suppress(FileError):
            if sure := [
                (n, one) for n, one, is_sure in _in_turns(read_tape(copy), secrets) if is_sure
            ]:
                yield _leak(sure[0][1], [copy], sure[0][0])._replace(is_sure=False)


def _about_keys(files: list[Path], secrets: Secrets) -> Iterator[Leak]:
    if short := next(filter(None, (SHORT_CHECKSUM.search(read_text(f)) for f in files)), None):
        what = "it holds a checksum that was made without a key, and narrows guesses at a password"
        yield Leak(next(_lines_with(short[0], files)), what, is_sure=False)
    by_key = {one[1]: one[0] for file in files for one in stand_ins_in(read_text(file))}
    own = secrets.with_key().key if by_key else None
    for name, stand_in in by_key.items():
        place = next(_lines_with(stand_in, files), str(files[0]))
        if name == EMPTY_KEY.name:
            what = "it holds stand-ins that were made without a key, so that guesses can be tested"
            yield Leak(place, what)
        elif own and own.text and name != own.name:
            yield Leak(place, f"its stand-ins have another key than that in {own.source}", False)


def secrets_around(paths: Sequence[Path], tapes: Sequence[Tape]) -> Secrets:
    """Learns what to hide when tapes from these places are shown, however old they are."""
    secrets = user_secrets()
    patterns = [pattern for tape in tapes for pattern in tape.redact]
    for path in paths:
        learn_surroundings(secrets, path, [*patterns, *_patterns_of_case(path)])
    for tape in tapes:
        scrubber = scrubber_of(tape, secrets)
        for turn in tape.exchanges.values() if secrets.redaction else ():
            scrubber.clean_stored(turn)  # a pattern's value may recur without its context
    return secrets


def scrubber_of(tape: Tape, secrets: Secrets) -> Scrubber:
    """Makes a scrubber that has heard all of a tape, as if it were being recorded."""
    scrubber = Scrubber(secrets, Tape())
    for turn in tape.exchanges.values():
        scrubber.learn_sent(turn.sent)
        scrubber.learn_response(turn.response, turn.sent.dialect)
    return scrubber


def _in_turns(tape: Tape, secrets: Secrets) -> Iterator[tuple[int, Secret, bool]]:
    """Gives what a recording would hide today, and any other text that is shaped like a key."""
    scrubber = scrubber_of(tape, secrets)
    for number, each in enumerate(tape.turns, 1):
        if not isinstance(each, Exchange):
            yield from ((number, s, True) for s in _plainly_in(each.model_dump(), secrets))
            continue
        scrubber.names.hidden.clear()
        scrubber.files.found.clear()
        cleaned = scrubber.clean_stored(each)
        hidden = (*scrubber.names.hidden.values(), *scrubber.files.found.values())
        found = [(secret, bool(secret.value)) for secret in hidden]
        # A recording that has a date leaves a key in a reply only if the model made it up.
        is_sure = tape.recorded_at is None
        found += [(secret, is_sure) for secret in _plainly_in(_texts_of(cleaned), secrets)]
        for secret, is_sure in found:
            # A number of the protocol's own, such as the time in a reply, is nobody's data.
            if not (secret.value.isdigit() and secret.value.encode() in cleaned.response.content):
                yield number, secret, is_sure


def _texts_of(turn: Exchange) -> list[str]:
    texts = list[str]()

    def keep(text: str, key: str | None) -> list[Edit]:
        texts.append("" if is_opaque(text, key) else text)
        return []

    rewrite_response(turn.response, keep, turn.sent.dialect)
    return texts


def _plainly_in(data: Any, secrets: Secrets) -> list[Secret]:
    """Finds known values, keys and redacted data. A password in a URL may be a model's example."""
    found = list[Secret]()

    def search(text: str, key: str | None) -> str:
        found.extend(secret for _, _, secret in secrets.find(text, key))
        return text

    map_text(data, search)
    return [secret for secret in found if secret.source != "shape" or secret.name != "password"]


def _patterns_of_case(path: Path) -> list[str]:
    case = folder_beside(lineage_of(path)[-1], CASE_SUFFIX)
    with suppress(FileError, AttributeError, TypeError, re.error):  # `lab run` reports a broken one
        return [re.compile(p).pattern for p in parse_yaml(read_text(case), case).get("redact", [])]
    return []


def _leak(secret: Secret, files: list[Path], turn: int | None = None) -> Leak:
    what = {
        "variable": f"the value of {secret.name}",
        "pattern": "text that a `redact:` pattern matches",
        "shape": f"text shaped like a secret ({secret.name})",
    }.get(
        secret.source, f"a secret ({secret.name})" if secret.value else f"a file with {secret.name}"
    )
    place = next(_lines_with(secret.value, files if secret.value else []), str(files[0]))
    return Leak(place, f"{f'turn {turn}' if turn else 'it'} holds {what}")


def _lines_with(value: str, files: list[Path]) -> Iterator[str]:
    for file in files:
        text = read_text(file)
        for spelling in (value, json.dumps(value)[1:-1]):
            if (at := text.find(spelling)) >= 0:
                line = text.count("\n", 0, at) + 1
                yield f"{file}:{line}"
