"""Reads a file of transcripts or traces, and writes a case and its tapes for each conversation."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from jmespath.exceptions import JMESPathError

from agenarc._base import documents
from agenarc._base.lenient import objects
from agenarc._base.paths import (
    CASE_SUFFIX,
    CASE_SUFFIXES,
    ROWS_SUFFIX,
    TAKES_SUFFIX,
    TAPE_SUFFIX,
    VARIANTS_SUFFIX,
)
from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls, file_name, plural, some_of
from agenarc._base.text_edits import map_text
from agenarc._base.values import as_text, nested_too_deeply, parse_json
from agenarc.cases.file.takes import MAX_TAKES, path_of_take
from agenarc.cases.importing.conversation import PastConversation, Round
from agenarc.cases.importing.messages import Json
from agenarc.cases.importing.proposals import (
    needs_simulation,
    note_missing_results,
    propose_ending,
    propose_steps,
)
from agenarc.cases.importing.scripts import script_of
from agenarc.cases.importing.scrubbing import scrub
from agenarc.cases.importing.sessions import read_sessions
from agenarc.cases.importing.spans import read_spans
from agenarc.cases.importing.template import NO_TARGET, read_template
from agenarc.cases.importing.transcripts import read_transcripts
from agenarc.cases.places import look_up
from agenarc.config import user_secrets
from agenarc.errors import AgenArcError, FileError, did_you_mean
from agenarc.tape import USER_DONE, learn_surroundings, set_aside

_DEEPEST = 100
_LONGEST_NAME = 60
_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d")
_SPACE = re.compile(r"\s*")
_NO_USAGE = "No token counts were captured for some model calls, so a replay estimates them."
_NO_TIMES = "No durations were captured for some model calls."
_UNANSWERED = "The user's last message has no answer, so no step sends it."
_FORMATS = "OpenAI-style messages, each with a `role`, or a trace as OTLP's or Jaeger's JSON"


@dataclass
class Imported:
    """What an import wrote, and what it could not."""

    cases: list[Path] = field(default_factory=list)
    takes: int = 0
    lacks: dict[str, list[str]] = field(default_factory=dict)
    """For each thing that the file did not hold, the names of the cases that go without it."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """For each reason, the places in the file that gave no case."""
    has_target: bool = True
    replaced: Path | None = None
    """The folder with a copy of each file that made way, if any did."""


def import_cases(
    file: str | PathLike[str],
    folder: str | PathLike[str],
    *,
    target: str | None = None,
    template: str | PathLike[str] | None = None,
    group_by: str | None = None,
    columns: Mapping[str, str] | None = None,
    stop_word: str | None = None,
    compare_results: bool = True,
    overwrite: bool = False,
) -> Imported:
    """Writes a case with a scripted tape for each conversation in a file of transcripts or traces.

    Conversations with the same value at `group_by` become the takes of one case. `columns` gives
    each column of the case's row its place in the record. With `stop_word`, a last message that
    nobody answered is sent to the agent unless it has that text. On an error, nothing is written.
    """
    file, folder, secrets = Path(file), Path(folder), user_secrets()
    shared = read_template(Path(template) if template else None, target, folder)
    learn_surroundings(secrets, folder / f"any{TAPE_SUFFIX}", shared.get("redact", ()), writes=True)
    imported = Imported(has_target=bool(shared["target"]))
    conversations = _usable(_read(file), file, imported, secrets)
    for one in conversations:
        if stop_word and one.parting and stop_word not in one.parting:
            one.rounds, one.parting = [*one.rounds, Round(one.parting)], ""
    files, names = dict[Path, str](), Counter[str]()
    for takes in _grouped(conversations, group_by, file):
        row = _row_of(takes, columns or {}, file)
        row = scrub(takes, row, secrets)
        name = _name_for(takes[0].id or f"{file.stem}-{len(imported.cases) + 1}", names)
        files |= _files_of(takes, row, folder / name, shared, compare_results)
        imported.cases.append(folder / f"{name}{CASE_SUFFIX}")
        imported.takes += len(takes)
        for lack in dict.fromkeys(secrets.text(lack) for take in takes for lack in take.lacks):
            imported.lacks.setdefault(lack, []).append(name)
    imported.replaced = _make_room(imported.cases, overwrite)
    for path, text in files.items():
        documents.write_atomically(path, text)
    return imported


@documents.collection_paused()
def _read(file: Path) -> list[PastConversation]:
    values = list(_values_in(documents.read_text(file), file))
    if nested_too_deeply(values, _DEEPEST):
        raise FileError(file, f"is nested more than {_DEEPEST} levels deep. Expected {_FORMATS}.")
    if (spans := read_spans(values)) is None:
        if conversations := read_transcripts(values):
            return conversations
        raise FileError(file, f"holds no conversation. Expected {_FORMATS}.")
    if conversations := read_sessions(spans):
        return conversations
    problem = f"has {plural(len(spans), 'span')}, and none is a model call"
    raise FileError(file, f"{problem}. Trace with a GenAI or OpenInference instrumentation.")


def _values_in(text: str, file: Path) -> Iterator[Any]:
    """Reads JSON, or several values one after another, as in JSON Lines."""
    decoder, at = json.JSONDecoder(), 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = decoder.raw_decode(text, at + (text[at] == "\ufeff"))
        except (ValueError, RecursionError):
            try:  # for its advice
                parse_json("\n" * text.count("\n", 0, at) + text[at:], str(file))
            except FileError as error:
                raise FileError(
                    file, f"{error.problem}. Expected {_FORMATS}.", error.line
                ) from None
            raise
        yield value


def _usable(
    conversations: list[PastConversation], file: Path, imported: Imported, secrets: Secrets
) -> list[PastConversation]:
    for one in conversations:
        if any(not asked.name for call in one.calls if call.reply for asked in call.reply.calls):
            one.why_left_out = "A tool call has no name."
        if one.why_left_out:
            imported.left_out.setdefault(secrets.text(one.why_left_out), []).append(one.place)
    if usable := [one for one in conversations if not one.why_left_out]:
        return usable
    reasons = (f"{some_of(places, 3)}: {why}" for why, places in imported.left_out.items())
    raise FileError(file, "\n  ".join(["has no conversation that can be imported.", *reasons]))


def _grouped(conversations: list[PastConversation], key: str | None, file: Path) -> list[list[Any]]:
    if key is None:
        return [[one] for one in conversations]
    groups: dict[str, list[PastConversation]] = {}
    for one in conversations:
        if (shared := _field(one, key, file)) in (None, ""):
            raise FileError(file, f"{one.place} has no '{key}' to tell which case it is a take of.")
        value = as_text(shared)
        one.id = f"{key.rpartition('.')[2]}-{value}"
        groups.setdefault(value, []).append(one)
        if len(groups[value]) > MAX_TAKES:
            problem = f"over {MAX_TAKES:,} conversations have the same '{key}' as {one.place}"
            raise FileError(file, f"{problem}. No case has so many takes. Group by another field.")
    return list(groups.values())


def _field(conversation: PastConversation, place: str, file: Path) -> Any:
    try:
        found = look_up(place, conversation.fields)
    except JMESPathError:
        raise AgenArcError(f"'{place}' is neither a field's name nor a JMESPath place.") from None
    if found.lacking is not None or (found.value is None and not conversation.fields):
        keys = list(conversation.fields)
        advice = did_you_mean(place, keys) or f" Its fields are: {some_of(keys, 20) or 'none'}."
        raise FileError(file, escape_controls(f"{conversation.place} has no '{place}'.{advice}"))
    return found.value


def _row_of(takes: Sequence[PastConversation], columns: Mapping[str, str], file: Path) -> Json:
    row = {}
    for name, place in columns.items():
        row[name], *others = (_field(take, place, file) for take in takes)
        if odd := next((t for t, v in zip(takes[1:], others, strict=True) if v != row[name]), None):
            problem = f"'{place}' differs between {takes[0].place} and {odd.place}"
            raise FileError(file, f"{problem}, which are takes of one case. Keep another field.")
    return {name: v if documents.fits_yaml(v) else json.dumps(v) for name, v in row.items()}


def _name_for(given: str, taken: Counter[str]) -> str:
    """Makes an id safe as a file's name and as a case's address, and unlike those before it."""
    name = file_name("-".join(re.findall(r"\w+", given.lower()))[:_LONGEST_NAME]) or "case"
    name = stem = f"case-{name}" if _DEVICE.fullmatch(name) or name[0] == "_" else name
    while taken[name]:
        taken[stem] += 1
        name = f"{stem}-{taken[stem]}"
    taken[name] += 1
    return name


def _files_of(
    takes: Sequence[PastConversation], row: Json, stem: Path, shared: Json, compares: bool
) -> dict[Path, str]:
    expects = not any("expect" in part for part in (shared, *objects(shared.get("steps"))))
    steps = shared.get("steps") or propose_steps(takes, expects)
    has_user = any("simulate" in step for step in objects(steps))
    case = {"version": 1, **shared}
    case |= {"takes": len(takes)} if len(takes) > (shared.get("takes") or 1) else {}
    case |= {**({"rows": [row]} if row else {}), "steps": steps}
    is_by_step = "steps" not in shared and not needs_simulation(takes)
    ending = propose_ending(takes, not is_by_step) if expects else case.pop("expect", None)
    case |= {"expect": ending} if ending else {}
    files = {}
    for number, take in enumerate(takes, 1):
        _note_lacks(take, has_user)
        tape = {"version": 2, "note": f"Imported from {take.place}."}
        turns = script_of(take, has_user, compares)
        path = path_of_take(Path(f"{stem}{TAPE_SUFFIX}"), number)
        files[path] = _as_yaml(tape | {"turns": turns}, list(take.lacks))
    remarks = ["The expectations say what happened, which need not be what should."] * expects
    text = _as_yaml(case, [*remarks, *[NO_TARGET] * (not shared["target"])])
    return files | {Path(f"{stem}{CASE_SUFFIX}"): text}


def _note_lacks(take: PastConversation, has_user: bool) -> None:
    note_missing_results(take)
    calls, texts = take.calls, [one.text for one in take.rounds]
    lacks = {
        _NO_USAGE: any(call.reply and not call.reply.usage.total for call in calls),
        _NO_TIMES: any(call.seconds is None for call in calls),
        _UNANSWERED: bool(take.parting) and not has_user,
        "A message of the user was not captured. Write it in.": None in texts,
        f"A message of the user ends with {USER_DONE}, which ends a simulation.": has_user
        and any((text or "").rstrip().endswith(USER_DONE) for text in texts),
    }
    take.lack(*(lack for lack, holds in lacks.items() if holds))


def _as_yaml(data: Json, remarks: Sequence[str]) -> str:
    if not documents.fits_yaml(data):  # half of a surrogate pair, where a logger cut a text
        data = map_text(data, lambda text, _: text.encode(errors="replace").decode())
    comments = "".join(f"# {escape_controls(remark)}\n" for remark in remarks)
    return comments + documents.format_yaml(documents.tighten(data, 3))


def _make_room(cases: Sequence[Path], overwrite: bool) -> Path | None:
    """Refuses to replace a file unless told to. An old take would be replayed, so it goes too."""
    there: list[Path] = []
    for case in cases:
        stem = str(case).removesuffix(CASE_SUFFIX)
        own = (Path(stem + ending) for ending in (*CASE_SUFFIXES, TAPE_SUFFIX))
        there += (path for path in own if path.exists() or path.is_symlink())
        for kind in (TAKES_SUFFIX, ROWS_SUFFIX, VARIANTS_SUFFIX):
            there += sorted(Path(stem + kind).rglob(f"*{TAPE_SUFFIX}"))
    if there and not overwrite:
        others = f", as do {plural(len(there) - 1, 'other')}" * (len(there) > 1)
        advice = "Choose another folder, or pass --force."
        raise FileError(there[0], f"already exists{others}, so nothing was written. {advice}")
    files = [path.absolute() for path in there if path.is_file()]
    return set_aside(files) if files else None
