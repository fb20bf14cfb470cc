"""The `stage` fixture: the graded assembly in real processes, with the lab's tape as its model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from agenarc.lab.checks import CheckFailed, FunctionReference, LabRun
from agenarc.lab.stage.base import Processes
from agenarc.lab.stage.gate import Hold
from agenarc.service import Json, Service, ServiceError, ServiceProcess, Session, TurnFailed
from agenarc.tape import Player

_Slots = dict[str, Callable[[], Any]]


class Stage(Processes):
    def __init__(self, lab: LabRun, show_output: bool) -> None:
        super().__init__(lab)
        self._show_output = show_output

    def service(
        self,
        folder: str = "service",
        *,
        tape_url: str | None = None,
        adapt: FunctionReference | None = None,
        **slots: Callable[[], Any],
    ) -> ServiceProcess:
        """Boots the assembly. Services with one `folder` share their work folder.

        A slot is given as a function that makes its content. It runs in the new process, so it must
        pickle. So does `adapt`, which gets the built app and its work folder.
        """
        for slot in slots:
            self._lab.require_slot(slot)
        service = ServiceProcess(
            partial(_build, self._lab.assembly, slots, adapt),
            self._lab.work_folder / folder,
            spawn=self._spawn,
            tape_url=tape_url or self.gate.url,
            show_output=self._show_output,
            deadline=self._lab.deadline,
            secrets=self._lab.secrets,
        )
        try:
            return self._lab.cleanup.enter_context(service)
        except ServiceError as error:
            raise CheckFailed("a service that boots", "no service", str(error)) from error

    def session(
        self,
        service: Service,
        agent: Json | None = None,
        player: Player | None = None,
        **settings: Any,
    ) -> Session:
        """Creates a credential, an agent and a session. `player` is the one at the tape's URL."""
        opened = Session.open(service, player or self._lab.player, agent, **settings)
        return self._lab.cleanup.enter_context(opened)

    @contextmanager
    def mid_turn(self, session: Session, question: str, first_words: str) -> Iterator[Hold]:
        """Asks the question. Inside the block, the model has said its first words and no more."""

        def has_ended() -> bool:
            stored = session.messages()
            return len(stored) > before and bool(stored[-1].get("finished_reason"))

        before = len(session.messages())
        with self.gate.holding(first_words) as hold:
            session.send(question)
            try:
                hold.wait(has_ended)
            except CheckFailed as error:
                if has_ended() and (turn := session.wait(check=False)).problem:
                    raise TurnFailed(turn) from error
                raise
            yield hold


def state_of(app: Any) -> Any:
    """Finds FastAPI's `state`, where AgentScope keeps its parts, under any ASGI middleware."""
    while not hasattr(app, "state") and hasattr(app, "app"):
        app = app.app
    return getattr(app, "state", None)


def _build(
    assembly: FunctionReference, slots: _Slots, adapt: FunctionReference | None, work: Path
) -> Any:
    app = assembly(work, **{slot: make() for slot, make in slots.items()})
    if adapt:
        adapt(app, work)
    return app
