"""The Target seam: how to drive an agent, and which evidence it offers.

A case is validated without importing what it runs on, so a target imports that in `load`.
"""

import asyncio
import math
import os
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Coroutine, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from agenarc._base.documents import StrictModel
from agenarc._base.rest.watch import Leftover, Outlook, Stake, Watch, names_of
from agenarc._base.seams import Seam
from agenarc._base.user_modules import UserModules, users_code
from agenarc._base.values import as_data, json_or_none
from agenarc.cases.attempt import Health
from agenarc.cases.matcher_mistakes import JmesPath
from agenarc.cases.matchers import show
from agenarc.cases.places import search
from agenarc.cases.targets.requests import as_options
from agenarc.cases.trajectory import Reported
from agenarc.errors import RunFailed, describe_error
from agenarc.tape import Player

_LEAST_HORIZON = 30.0

Stop = Callable[[Callable[[], None]], "Future[bool]"]
"""Interrupts the agent's turn, from any thread, and first calls its argument if one is under way.

The future is done once the agent has been told.
"""


class StillWorking(RunFailed):
    """What a step set off had not ended by the deadline, so no evidence is whole."""


class TargetBroke(RunFailed):
    """The agent has failed apart from any step, as in its start-up, so no case can expect it."""

    def __init__(self, expected: str, problem: str, trace: str = "") -> None:
        super().__init__(expected, problem, trace)
        self.expected, self.problem, self.trace = expected, problem, trace

    def __str__(self) -> str:
        return self.problem


@dataclass(frozen=True)
class Action:
    """A step of a case, with its placeholders filled. `name` is its key, such as `chat`."""

    name: str
    value: Any
    args: dict[str, Any] | None = None
    wait: bool = True
    reason: str = ""
    node: str = ""


@dataclass(frozen=True)
class StepResult:
    """What a step gave. `error` is the failure that the target reported, if any."""

    reply: Any = None
    json: Any = None
    http: int | None = None
    finish: str | None = None
    error: str | None = None
    outcome_key: str | None = None
    """The expectation, besides `error`, with which a case may expect that failure."""
    trace: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    """A response's, by name in lower case. Those of one name are joined by line breaks."""
    is_aside: bool = False
    """It is of a request that was no turn of the conversation, whatever its `reply`."""


def result_of_response(request: str, response: Any, body: Any) -> StepResult:
    """Makes a step's result from an httpx2 response, and its body as data."""
    status, headers = response.status_code, response.headers
    return StepResult(
        json=body,
        http=status,
        error=f"{request} -> {status} {show(body)}" if response.is_error else None,
        outcome_key="http",
        headers={name: "\n".join(headers.get_list(name)) for name in headers},
    )


@dataclass(frozen=True)
class Scene:
    """What a target is given for one attempt at a case.

    `folder` is the case's own, `work` is the attempt's current folder, and `scratch` is for files
    that the agent should not see. `values` fill the placeholders, and a target may add to them.
    """

    folder: Path
    scratch: Path
    work: Path
    player: Player
    values: dict[str, Any]
    settings: Mapping[str, Any]
    """The case's `agent` and `session`."""
    uses: Collection[str]
    """The case's keys and actions, and its placeholders as `{{name}}`."""
    provider: str | None
    """The configured provider that a recording goes to."""
    is_swept: bool
    crashes_at: Callable[[str, int], bool]
    """Whether a sweep wants this kind of crash at the checkpoint with this number."""
    seconds_left: Callable[[], float] = lambda: math.inf
    """How long it may still wait, and have time left to say what it waited for."""
    processes_at_work: Callable[[], list[str]] = list
    """Names the attempt's processes that still have something to finish."""
    restarts: int = 0
    """How often the agent will be started again."""
    count_as_own: Callable[[int], None] = lambda pid: None
    """Lets the fork with this id reach what the case's own process may, such as loopback."""
    uses_checkpoints: bool = False
    """A sweep counts the checkpoints of this attempt, or crashes it at one."""
    will_be_killed: bool = False
    """A sweep will kill the process in which the agent starts, and then call `revive`."""
    runs_here: Callable[[Stop], None] = lambda stop: None
    """Tells a sweep that the agent has started in this process, and how to interrupt it."""

    @property
    def horizon(self) -> float:
        """The seconds from which a sleep or a timer is at rest."""
        return max(self.seconds_left(), _LEAST_HORIZON)

    def function(self, name: str) -> Callable[..., Any]:
        """Imports a user's MODULE:FUNCTION, looking beside the case first."""
        found = UserModules(self.folder).function(name)
        users_code.claim(name.rpartition(":")[0])
        return found


class Target(StrictModel):
    """A kind of agent. Its fields are its YAML, and one bears its name in `agenarc.targets`.

    Each attempt has a copy of its own, which may keep state in attributes named `_like_this`.
    """

    offers: ClassVar[frozenset[str]] = frozenset(
        {"chat", "simulate", "input", "request", "output", "allow_hosts"}
        | {"reply", "json", "http", "error", "calls", "files"}
    )
    """The steps, keys and evidence that a case may use. `read` gives any further evidence."""
    of_a_turn: ClassVar[frozenset[str]] = frozenset({"reply", "finish", "calls"})
    """The evidence that a `request` or `restart` step does not have."""
    placeholders: ClassVar[tuple[str, ...]] = ()
    """The names that it adds to the scene's values."""
    own_placeholders: ClassVar[tuple[str, ...]] = ()
    """The names that it fills in its own fields, such as `chat` for a step's text."""
    filled_at_each_step: ClassVar[tuple[str, ...]] = ()
    """Its fields that may hold what an earlier step has captured."""
    needs_provider: ClassVar[bool] = False
    """It has no provider of its own, so recording takes `--provider`."""
    calls_tape_server: ClassVar[bool] = False
    """Its model calls go to a tape server, which must send them on when recording."""
    imports_first: ClassVar[tuple[str, ...]] = ()
    """The slow modules that `load` imports before the user's, which many cases can then share."""
    imports_agent: ClassVar[bool] = False
    """Its worker runs in the project's Python, if AgenArc is installed apart from that."""
    has_tool_functions: ClassVar[bool] = True
    """Its tools are Python functions. Otherwise, what it waits for after a call is that tool."""

    output: JmesPath | None = None
    """Picks the reply from what the agent gives."""
    reload: bool = True
    """Import your own modules afresh for each case, so that no state carries over."""

    if TYPE_CHECKING:  # to pydantic it would be a private attribute, which is slow to read
        _scene: Scene
        _watch: Watch

    @property
    def scene(self) -> Scene:
        """The attempt that this copy belongs to."""
        return self._scene

    @property
    def workspace(self) -> Path:
        """The folder in which the agent keeps its files."""
        return self.scene.work

    @property
    def module(self) -> str:
        """The user's module that runs in this process. Its libraries are imported ahead."""
        return ""

    @property
    def has_state(self) -> bool:
        """Whether `read` can give its state."""
        return self.why_not("state", None) is None

    @property
    def declares_state(self) -> bool:
        """Whether the case has said where its state is, and so where its tools' effects are."""
        return False

    @property
    def agent_object(self) -> object:
        """The user's object that lasts from step to step, if there is one."""
        return None

    def in_scene(self, scene: Scene) -> Self:
        """Makes the copy for one attempt."""
        copy = self.model_copy()
        copy._scene, copy._watch = scene, Watch(copy._leftovers, copy._let_run)
        return copy

    def mistakes(self, folder: Path) -> Iterable[tuple[str, str]]:
        """Names each of its fields that is wrong for a case in this folder, and says why."""
        return ()

    @contextmanager
    def reserving(self) -> Iterator[None]:
        """Holds what must be made before any of the user's code has run, such as a clean fork."""
        yield

    def load(self) -> None:
        """Imports and reads what it needs. This is not under the case's deadline."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Keeps the agent up for the case's steps."""
        yield

    @abstractmethod
    def perform(self, action: Action) -> StepResult:
        """Carries out any step but a `request`."""

    def settle(self) -> None:
        """Waits until all that the steps have set off is at rest, or raises `StillWorking`.

        It is called after a `request` and at the end. `perform` does its own waiting.
        """
        left = self._watch.wait(self.scene.seconds_left())
        if busy := [one for one in left if one.outlook is Outlook.WORKS]:
            raise StillWorking(
                f"The agent was not at rest by the deadline. Still going: {names_of(busy)}."
            )

    def unsettled(self, stake: Stake, patience: float = math.inf) -> str:
        """Waits for all that could yet change such evidence, and names what has not ended."""
        return names_of(self._watch.wait(min(self.scene.seconds_left(), patience), stake))

    def _leftovers(self) -> list[Leftover]:
        return []

    def _left_in_process(
        self, loop: asyncio.AbstractEventLoop, residents: Collection[threading.Thread]
    ) -> list[Leftover]:
        from agenarc._base.rest import tasks, threads

        horizon = self.scene.horizon
        in_threads = threads.leftovers_among(threading.enumerate(), horizon, residents)
        return [*in_threads, *tasks.leftovers_on(loop, horizon), *self._left_in_children()]

    def _left_in_children(self) -> list[Leftover]:
        names = self.scene.processes_at_work()
        return [Leftover(f"the process {name}", Outlook.POLLS, "processes") for name in names]

    def _let_run(self, seconds: float) -> None:
        time.sleep(seconds)

    def pause(self, seconds: float) -> StepResult | None:
        """Lets the agent go on by itself for an `until`, and gives any reply that it has made."""
        self._let_run(seconds)
        return None

    def read(self, evidence: str) -> Any:
        """Gives, as JSON data, what the agent holds now under a name that it `offers`."""
        raise RunFailed(f"cannot check: {type(self).__name__} has no way to read {evidence}.")

    def awaited(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Runs a coroutine of the user's, on the agent's event loop if this process has that."""
        return asyncio.run(coroutine)

    def variable(self, name: str) -> str | None:
        """Gives an environment variable as the agent has it."""
        return os.environ.get(name)

    def fetch_file(self, name: str) -> Path | None:
        """Copies here a file of a workspace that is elsewhere, as in a container, if it has it."""
        return None

    def answer(self, given: Any) -> StepResult:
        """Makes a step's result from what the agent gave, in which `output` picks the reply."""
        data = as_data(given)
        parsed = json_or_none(data) if isinstance(data, str) else None
        whole = data if parsed is None else parsed
        if self.output is None:
            return StepResult(data, whole)
        if (reply := search(self.output, whole)) is None:
            return StepResult(json=whole, error=f"There is no {self.output} in {show(whole)}.")
        return StepResult(reply, whole)

    def take_request(self, fields: dict[str, Any], wait: bool, named: Sequence[str]) -> StepResult:
        """Carries out a `request` step, which expects one of the `named` statuses, if any."""
        return self.request(**fields)

    def request(self, path: str, method: str = "GET", **options: Any) -> StepResult:
        """Makes a request to a whole URL, or through `call_route`."""
        import httpx2

        options = as_options(options, (self.scene.work, self.scene.folder))
        is_url = path.startswith(("http://", "https://")) or "routes" not in self.offers
        send = partial(httpx2.request, timeout=None) if is_url else self.call_route
        try:
            response = send(method.upper(), path, **options)
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            return StepResult(error=f"{method} {path} raised {describe_error(error)}")
        data = json_or_none(response.content)
        return result_of_response(
            f"{method} {path}", response, response.text if data is None else data
        )

    def call_route(self, method: str, path: str, **options: Any) -> Any:
        """Gives the httpx2 response of one of its own routes, if it offers `routes`."""
        raise NotImplementedError

    def possible_values(self, evidence: str) -> Collection[str]:
        """Lists all that this evidence can be, if that is a few names. It catches misspellings."""
        return ()

    def tool_reports(self) -> Mapping[str, Reported]:
        """Gives what the agent itself says of its tool calls, by their ids."""
        return {}

    def health(self) -> Health:
        """Measures what a fault of the sweep must not damage."""
        return Health()

    @property
    def faults(self) -> frozenset[str]:
        """Those of `interrupt`, `reorder` and `crash` that it has shown it can meet."""
        return frozenset()

    def revive(self) -> None:
        """Starts the agent again on its storage, after the sweep's `crash`."""
        raise NotImplementedError

    def why_not(self, name: str, action: str | None) -> str | None:
        """Says why a step with this action, or the case's end, cannot use this key or evidence."""
        if name not in self.offers:
            kinds = [kind for kind in TARGETS if name in TARGETS[kind].offers]
            if not kinds:
                return f"this needs '{name}', which no installed target offers."
            own = next(kind for kind in TARGETS if kind in self.model_fields_set)
            fitting, given = _with_article(" or ".join(kinds)), _with_article(own)
            return f"this is for {fitting} target, and not {given} one."
        if name == "http" and action != "request":
            return "only a request step has a status code."
        if name == "error" and action in (None, "until"):
            return "this belongs to the step that fails."
        lacking = self.of_a_turn | {"json"} if action == "restart" else self.of_a_turn
        if action in ("request", "restart") and name in lacking:
            return f"a {action} step has none. Move it to a chat, or to the end."
        return None


def stop_on(
    loop: asyncio.AbstractEventLoop, stop: Callable[[], bool], on_stop: Callable[[], None]
) -> "Future[bool]":
    """Does what a `Stop` does, with a function for the loop that says if there was a turn."""
    told: Future[bool] = Future()

    def tell() -> None:
        if was_under_way := stop():
            on_stop()
        told.set_result(was_under_way)

    loop.call_soon_threadsafe(tell)
    return told


def _with_article(name: str) -> str:
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


TARGETS = Seam("agenarc.targets", Target)  # type: ignore[type-abstract]
