"""What the drivers of all targets share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx2

from agenarc._base.values import as_data, as_text, json_or_none
from agenarc.cases.checks.matchers import search, show
from agenarc.cases.checks.trajectory import Reported
from agenarc.cases.file.placeholders import fill
from agenarc.cases.file.schema import CaseStep
from agenarc.cases.run.jobs import Health, Job
from agenarc.errors import describe_error
from agenarc.tape import Player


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

    def act(self, step: CaseStep, given: Any) -> Seen:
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
        data = json_or_none(response.content)
        body = response.text if data is None else data
        refusal = f"{request.method} {path} -> {response.status_code} {show(body)}"
        problem = refusal if response.is_error else None
        return Seen(json=body, http=response.status_code, error=problem, outcome_key="http")

    @abstractmethod
    def perform(self, step: CaseStep, given: Any) -> Seen: ...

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
        parsed = json_or_none(data) if isinstance(data, str) else None
        whole = data if parsed is None else parsed
        if self.target.output is None:
            return Seen(data, whole)
        if (reply := search(self.target.output, whole)) is None:
            return Seen(json=whole, error=f"There is no {self.target.output} in {show(whole)}.")
        return Seen(reply, whole)
