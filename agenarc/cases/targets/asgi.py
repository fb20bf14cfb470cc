"""Any ASGI app as a target, driven through its routes."""

from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, cast

from pydantic import Discriminator, Tag

from agenarc._base.process import forks
from agenarc._base.rest.watch import Watch
from agenarc._base.user_modules import users_code
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.matchers import show
from agenarc.cases.project import project_python
from agenarc.cases.targets import Action, StepResult, Target, TargetBroke, result_of_response
from agenarc.cases.targets.requests import as_options
from agenarc.cases.targets.web.chat_route import OWN_PLACEHOLDERS, ChatRoute, RouteChat
from agenarc.errors import AgenArcError, describe_error

if TYPE_CHECKING:
    from agenarc.cases.targets.web.calls import AppFailure, AppRequest, AppResponse
    from agenarc.cases.targets.web.host import AppHost
    from agenarc.cases.targets.web.process import AppProcess


class AsgiTarget(Target):
    """An ASGI app, such as one made with FastAPI, Starlette, Django, Quart or Litestar."""

    offers = Target.offers - {"input"} | {"restart", "wait", "routes", "state", "events", "kill"}
    own_placeholders = OWN_PLACEHOLDERS
    filled_at_each_step = ("chat",)
    imports_first = ("agenarc.cases.targets.web.client", "agenarc.cases.targets.web.process")
    imports_agent = True

    asgi: str
    """MODULE:APP, or MODULE:FUNCTION that returns the app and may take the work folder."""
    chat: (
        Annotated[
            Annotated[str, Tag("(path)")] | Annotated[ChatRoute, Tag("(route)")],
            Discriminator(lambda value: "(path)" if isinstance(value, str) else "(route)"),
        ]
        | None
    ) = None
    """The route that `chat` and `simulate` steps go to: its path, or the whole request."""
    state: str | None = None
    """MODULE:FUNCTION that gives the app's state. It may take the app."""

    if TYPE_CHECKING:
        _host: AppHost
        _spares: list[AppProcess]
        """The app's process and those that will follow it. Without a restart it needs none."""

    @property
    def module(self) -> str:
        return self.asgi.rpartition(":")[0]

    @property
    def declares_state(self) -> bool:
        return self.state is not None

    @property
    def faults(self) -> frozenset[str]:
        return frozenset(["interrupt", "reorder", *["crash"] * (self.reload and forks.IS_SAFE)])

    def why_not(self, name: str, action: str | None) -> str | None:
        if name == "state" and not self.state:
            return "name the function that gives it, as the target's `state`."
        if name in ("chat", "simulate") and not self.chat:
            return "name the route that it goes to in the target, as in `chat: /chat`."
        if name == "restart" and not self.reload:
            return "with `reload: false` the app would keep its memory. Remove that."
        if (name, action) in (("http", "chat"), ("reply", "request"), ("calls", "request")):
            return None
        return super().why_not(name, action)

    @contextmanager
    def reserving(self) -> Iterator[None]:
        """Forks a process for each restart now, so that none holds anything of the user's."""
        self._spares = []
        if self.scene.restarts and not forks.IS_SAFE:
            raise CannotCheck("a restart", "it takes a fork, which is not safe on this system.")
        try:
            for _ in range(self.scene.restarts + self.scene.will_be_killed):
                self._spares.append(self._new_process())
            yield
        finally:
            for spare in self._spares:
                spare.kill()

    def load(self) -> None:
        from agenarc.cases.targets.web.client import Client

        if (python := project_python(self.scene.folder)) and (problem := python.why_no_worker()):
            raise AgenArcError(problem)
        route = ChatRoute(path=self.chat) if isinstance(self.chat, str) else self.chat
        self._chat, self._client = route and RouteChat(route), Client(self._send)
        if self._spares:
            users_code.begins()
            self._spares.insert(0, self._new_process())
            for spare in self._spares:
                spare.take_surroundings()
        self._load_next()

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            self._host.start()
            yield
        except BaseException:
            with suppress(TargetBroke):  # the first failure is the cause
                self._stop()
            raise
        self._stop()

    def perform(self, action: Action) -> StepResult:
        if action.name == "restart":
            self._restart(kills=action.value == "kill")
            return StepResult()
        assert self._chat
        fields = self._chat.request_for(action.value, self.scene.values)
        self.scene.player.note_secrets(fields)
        self._chat.note(result := self._exchange(fields, action.wait, (), is_chat=True))
        return result

    def take_request(self, fields: dict[str, Any], wait: bool, named: Sequence[str]) -> StepResult:
        from agenarc.cases.targets.web.client import is_own

        if is_own(fields["path"]):
            return self._exchange(fields, wait, named, is_chat=False)
        if "events" in fields:
            raise AgenArcError("`events` is for the app's own routes, and not another server's.")
        return super().take_request(fields, wait, named)

    def settle(self) -> None:
        super().settle()
        self._require_no_crash()

    def read(self, evidence: str) -> Any:
        return self._host.read(str(self.state))

    def awaited(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return super().awaited(coroutine) if self._spares else self._host.awaited(coroutine)

    def variable(self, name: str) -> str | None:
        return self._host.variable(name)

    def _let_run(self, seconds: float) -> None:
        self._host.let_run(seconds)

    def _send(self, asked: "AppRequest") -> "AppResponse":
        self._host.begin(asked)
        return self._host.answer(self.scene.seconds_left()) or self._host.hang_up()

    def _exchange(
        self, fields: dict[str, Any], wait: bool, named: Sequence[str], is_chat: bool
    ) -> StepResult:
        import httpx2

        from agenarc.cases.targets.web.replies import read_body

        self._require_no_crash()
        options = as_options(fields, (self.scene.work, self.scene.folder))
        method, path = options.pop("method", "GET").upper(), options.pop("path")
        events, earlier = options.pop("events", None), len(self.scene.player.calls)
        request = f"{method} {path}"
        try:
            response = self._client.request(method, path, named, events, **options)
        except (httpx2.RequestError, httpx2.InvalidURL, UnicodeError) as error:
            return StepResult(error=f"{request} raised {describe_error(error)}")
        if wait:
            super().settle()
        kind = response.headers.get("content-type", "")
        body = read_body(response.content, response.text, kind, self.output, events)
        has_called = any(call.request.dialect for call in self.scene.player.calls[earlier:])
        is_turn = is_chat or has_called or (body.is_named and method != "GET")
        result = result_of_response(request, response, body.data)
        result = replace(result, reply=body.reply, is_aside=not is_turn)
        if crashes := self._host.crashes():
            return _with_crash(result, crashes[0])
        if result.error is None and body.error:
            problem = f"{request} streamed an error: {body.error}"
            return replace(result, error=problem, outcome_key=None)
        if result.error is None and is_chat and (result.reply is None or response.is_redirect):
            what = f"no {self.output}" if self.output else "no reply. Name its place with `output`"
            problem = f"{request} -> {result.http} {show(body.data)}, which has {what}."
            return replace(result, error=problem)
        return result

    def _require_no_crash(self) -> None:
        """Fails the case for an exception in a request that was not waited for."""
        for crash in self._host.crashes():
            problem = f"{crash.request} raised, after its step had ended, {crash.error}"
            raise TargetBroke("requests that end well", problem, crash.trace)

    def _new_host(self, seconds_left: Callable[[], float] | None = None) -> "AppHost":
        from agenarc.cases.targets.web.host import AppHost

        if seconds_left:
            self._scene = replace(self.scene, seconds_left=seconds_left)
        return AppHost(self.asgi, self.scene, self._left_in_process)

    def _new_process(self) -> "AppProcess":
        from agenarc.cases.targets.web.process import AppProcess

        return AppProcess(self._new_host, self.scene, self._spares)

    def _load_next(self) -> None:
        self._host = cast("AppHost", self._spares[0]) if self._spares else self._new_host()
        self._watch = cast(Watch, self._host)
        self._host.load()
        self._is_up = True

    def _restart(self, kills: bool) -> None:
        self._require_no_crash()
        self._stop(kills)
        self._start_next()

    def revive(self) -> None:
        self._is_up = False
        self._spares.pop(0).kill()
        self._start_next()

    def _start_next(self) -> None:
        self._load_next()
        self._host.start()
        self.settle()

    def _stop(self, kills: bool = False) -> None:
        """Ends this life of the app. Only one with a process of its own can be killed."""
        if not self._is_up:
            return
        self._is_up = False
        try:
            self.scene.player.remarks += self._host.unheard_errors()
            if not kills:
                self._host.stop()
        finally:
            if self._spares:
                self._spares.pop(0).kill()


def _with_crash(result: StepResult, crash: "AppFailure") -> StepResult:
    """Only a status that says so lets `http` expect a crash. Otherwise it takes `error`."""
    if crash.is_a_500 and (result.http or 0) >= 500:
        problem = f"{crash.request} -> {result.http}: {crash.error}"
        return replace(result, error=problem, trace=crash.trace)
    problem = f"{crash.request} raised, after it had sent its status, {crash.error}"
    return replace(result, error=problem, trace=crash.trace, outcome_key=None)
