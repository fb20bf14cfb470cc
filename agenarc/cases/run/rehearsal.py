"""Fills the caches that a first case fills, so that each fork need not."""

import logging
import os
import re
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from agenarc import tape
from agenarc._base.process import variables
from agenarc.cases.project import project_python
from agenarc.cases.run.jobs import Job
from agenarc.cases.run.temporary import own_temporary_folder
from agenarc.cases.trajectory import tokens_of

_CLIENT: dict[str, Any] = {"api_key": "none", "base_url": tape.TAPE_URL, "max_retries": 0}
_MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
_SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}}
_TURN = {"when": {"user": "Hello"}, "say": "Hello", "call": [{"name": "tool", "args": {"a": "b"}}]}
_SERVICE_SECONDS = 10


def rehearse(used: frozenset[str]) -> None:
    """Makes a scripted call of each kind whose module is among those `used`."""
    for module, call in _CALLS.items():
        for streams in (False, True) if module in used else ():
            with suppress(Exception):  # another version of the SDK: the forks are only slower
                player = _player_of(_TURN)
                sdk = sys.modules[module.partition(".")[0]]
                sdk.DefaultHttpxClient().close()
                with sdk.DefaultHttpxClient(transport=player.transport()) as client:
                    answer = call(sdk, _CLIENT | {"http_client": client}, streams)
                    for part in answer if streams else [answer]:
                        part.model_dump(warnings=False)
                tokens_of(player.calls)
                player.close()


def rehearse_opening(job: Job) -> None:
    """Looks up what each case in this one's folder looks up before it begins."""
    import agenarc._base.rest.threads  # noqa: F401

    project_python(job.case.folder)
    # A case may choose another temporary folder, so Python must not keep the one that it finds.
    usual = tempfile.tempdir
    with suppress(Exception), chdir(job.work), own_temporary_folder(job):
        tape.Player(tape.Tape(), job.case.path).close()
    tempfile.tempdir = usual


def rehearse_service(folder: Path) -> None:
    """Plays one turn of a stock service, in a new folder within `folder`. Its threads then end."""
    from agenarc.service import Service, Session, own_credential_types, stock_app

    threads = set(threading.enumerate())
    with suppress(Exception), ExitStack() as stack:
        # A case may choose another temporary folder, and its log must hold nothing of this.
        stack.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        # No seal stands around it, so FastAPI must not find where to send telemetry.
        exporting = [name for name in os.environ if name.startswith(("OTEL_", "FASTAPI_"))]
        stack.enter_context(variables.changed(dict.fromkeys(exporting)))
        work = stack.enter_context(tempfile.TemporaryDirectory(dir=folder))
        stack.enter_context(own_credential_types())
        service = stack.enter_context(Service(stock_app, Path(work), deadline=_SERVICE_SECONDS))
        with Session.open(service, _player_of({"say": "Hello"})) as session:
            session.chat("Hello")
    for thread in set(threading.enumerate()) - threads:
        thread.join(_SERVICE_SECONDS)


def _player_of(turn: dict[str, Any]) -> tape.Player:
    turns = tape.TapeFile.model_validate({"turns": [turn]})
    return tape.Player(tape.expand(turns, Path("rehearsal")), Path("rehearsal"))


class Compiled(NamedTuple):
    """What a process has compiled on first use: pydantic's schemas, and regular expressions."""

    models: frozenset[tuple[str, str]] = frozenset()
    patterns: tuple[tuple[Any, int], ...] = ()

    @classmethod
    def by_now(cls, is_wanted: Callable[[str], bool]) -> Self:
        """Lists this process's, with the models of only the wanted modules."""
        built = (name for name, model in _models() if model.__pydantic_complete__)
        cached = list(getattr(re, "_cache", ()))
        patterns = tuple((key[1], int(key[2])) for key in cached if key[0] in (str, bytes))
        return cls(frozenset(name for name in built if is_wanted(name[0])), patterns)

    def compile_here(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            for pattern, flags in self.patterns:
                re.compile(pattern, flags)
        for name, model in _models():
            if name in self.models and not model.__pydantic_complete__:
                with suppress(Exception):
                    model.model_rebuild(_parent_namespace_depth=0)


def _models() -> Iterator[tuple[tuple[str, str], type[BaseModel]]]:
    waiting = [BaseModel]
    while waiting:
        for model in type.__subclasses__(waiting.pop()):
            waiting.append(model)
            yield (model.__module__, model.__qualname__), model


def _chat(openai: Any, client: dict[str, Any], streams: bool) -> Any:
    tools = [{"type": "function", "function": {"name": "tool", "parameters": _SCHEMA}}]
    create = openai.OpenAI(**client).chat.completions.create
    return create(model="m", messages=_MESSAGES, tools=tools, stream=streams)


def _responses(openai: Any, client: dict[str, Any], streams: bool) -> Any:
    tools = [{"type": "function", "name": "tool", "parameters": _SCHEMA}]
    create = openai.OpenAI(**client).responses.create
    return create(model="m", input=_MESSAGES, tools=tools, stream=streams)


def _messages(anthropic: Any, client: dict[str, Any], streams: bool) -> Any:
    tools = [{"name": "tool", "input_schema": _SCHEMA}]
    create = anthropic.Anthropic(**client).messages.create
    return create(model="m", max_tokens=9, messages=_MESSAGES[1:], tools=tools, stream=streams)


_CALLS = {
    "openai.resources.chat": _chat,
    "openai.resources.responses": _responses,
    "anthropic.resources.messages": _messages,
}
