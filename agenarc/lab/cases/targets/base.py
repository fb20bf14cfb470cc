"""What the drivers of all targets share."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2
from pydantic_core import to_jsonable_python

from agenarc.errors import first_in_group
from agenarc.lab.cases.jobs import Health, Job
from agenarc.lab.cases.matchers import search, show
from agenarc.lab.cases.placeholders import as_text, fill
from agenarc.lab.cases.schema import Step
from agenarc.lab.cases.trajectory import Reported
from agenarc.lab.importing import import_function
from agenarc.tape import Player
from agenarc.tape.wire import parse_json


@dataclass(frozen=True)
class Seen:
    """What a step gave."""

    reply: Any = None
    json: Any = None
    http: int | None = None
    finish: str | None = None
    error: str | None = None
    """The failure that the target reported."""
    outcome_key: str | None = None
    """The expectation, besides `error`, with which a case may expect that failure."""
    trace: str = ""


class Driver(ABC):
    checkpoints = 0
    """How many a flow has saved."""

    def __init__(self, job: Job, player: Player, values: dict[str, Any]) -> None:
        self.job, self.player = job, player
        self.values = values
        """The placeholders' values. A driver adds its own."""
        self.target = job.case.spec.target
        self.workspace = job.work

    @abstractmethod
    def load(self) -> None:
        """Imports and reads what it needs. This is not under the case's deadline."""

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    def act(self, step: Step, given: Any) -> Seen:
        """`given` is the value of the step's action, with its placeholders filled."""
        if step.request is None:
            return self.perform(step, given)
        request = step.request
        path = as_text(
            fill(
                request.path,
                self.values,
                lambda text: quote(text, safe=":/" * text.startswith("http")),
            )
        )
        options = {
            "json": given.get("json"),
            "headers": {name: as_text(value) for name, value in given.get("headers", {}).items()},
        }
        try:
            response = self.send(request.method.upper(), path, options)
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            return Seen(error=f"{request.method} {path} raised {describe_error(error)}")
        data = parse_json(response.content)
        body = response.text if data is None else data
        refusal = f"{request.method} {path} -> {response.status_code} {show(body)}"
        problem = refusal if response.is_error else None
        return Seen(json=body, http=response.status_code, error=problem, outcome_key="http")

    @abstractmethod
    def perform(self, step: Step, given: Any) -> Seen: ...

    def send(self, method: str, url: str, options: dict[str, Any]) -> httpx2.Response:
        return httpx2.request(method, url, timeout=None, **options)

    def read(self, key: str) -> Any:
        """What the target holds now, for an expectation such as `state`."""
        raise NotImplementedError(key)  # the loader lets through only what a driver can read

    def possible_values(self, key: str) -> Collection[str]:
        """Of an expectation that has only a few."""
        return ()

    def tool_reports(self) -> Mapping[str, Reported]:
        return {}

    def health(self) -> Health:
        return Health()

    def answered(self, answer: Any) -> Seen:
        """The target's `output` picks the reply."""
        data = as_data(answer)
        parsed = parse_json(data) if isinstance(data, str) else None
        whole = data if parsed is None else parsed
        if self.target.output is None:
            return Seen(data, whole)
        if (reply := search(self.target.output, whole)) is None:
            return Seen(json=whole, error=f"There is no {self.target.output} in {show(whole)}.")
        return Seen(reply, whole)


def as_data(value: Any, depth: int = 0) -> Any:
    """JSON from dicts, models, dataclasses and plain objects, whatever else they hold."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if depth > 12:
        return f"<{type(value).__name__}>"
    if isinstance(value, Mapping):
        return {str(key): as_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item, depth + 1) for item in value]
    if dataclasses.is_dataclass(value) or hasattr(type(value), "model_fields"):
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        names = [field.name for field in fields] or list(getattr(type(value), "model_fields", ()))
        public = (name for name in names if not name.startswith("_"))
        return {name: as_data(getattr(value, name, None), depth + 1) for name in public}
    is_own_object = depth == 0 and not isinstance(value, Enum | str) and hasattr(value, "__dict__")
    if is_own_object and (public_values := {k: v for k, v in vars(value).items() if k[0] != "_"}):
        return as_data(public_values, depth + 1)
    return to_jsonable_python(
        value, bytes_mode="base64", fallback=lambda v: f"<{type(v).__name__}>"
    )


def describe_error(error: BaseException) -> str:
    error = first_in_group(error)
    return f"{type(error).__name__}: {error}"


def own_function(name: str, case_folder: Path) -> Callable[..., Any]:
    """The module is looked for beside the case, then in each folder above it and their src/."""
    module = name.rpartition(":")[0]
    top = module.partition(".")[0]
    for folder in () if module.endswith(".py") else (case_folder, *case_folder.parents):
        for root in (folder, folder / "src"):
            is_package = (root / top / "__init__.py").exists() or (
                (root / top).is_dir() and "." in module
            )
            if is_package or (root / f"{top}.py").exists():
                return import_function(name, root)
        if (folder / ".git").exists():
            break
    return import_function(name, case_folder)
