"""The `stage` fixture: the graded assembly in real processes, with the lab's tape as its model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from agenarc.lab.checks import CheckFailed, FunctionReference, LabRun
from agenarc.lab.stage.base import Processes
from agenarc.lab.stage.gate import Hold
from agenarc.lab.stage.watch import SlipLog
from agenarc.lab.stored import state_of
from agenarc.service import Json, Service, ServiceError, ServiceProcess, Session, TurnFailed
from agenarc.tape import Player, serving

_Slots = dict[str, Callable[[], Any]]


class Stage(Processes):
    def __init__(self, lab: LabRun, show_output: bool) -> None:
        super().__init__(lab)
        self._show_output = show_output
        self._slips = SlipLog(lab.work_folder.with_name("slips.jsonl"), lab.folder)

    def take_slips(self) -> list[str]:
        """Gives the learner's lines that have raised in a service since this was last asked."""
        return self._slips.take()

    def serve(self, player: Player) -> str:
        """Serves another player until the lab ends, and gives the `tape_url` for a service."""
        return self._lab.cleanup.enter_context(serving(lambda _: player))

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
        tape_url = tape_url or self.gate.url
        service = ServiceProcess(
            partial(_build, self._lab.assembly, slots, adapt, self._slips),
            self._lab.work_folder / folder,
            spawn=partial(self._spawn_sealed, tape_url),
            tape_url=tape_url,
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


def _build(
    assembly: FunctionReference,
    slots: _Slots,
    adapt: FunctionReference | None,
    slips: SlipLog,
    work: Path,
) -> Any:
    watch = slips.watch(assembly.load())
    with watch.noting():
        app = assembly(work, **{slot: make() for slot, make in slots.items()})
    if not callable(app):
        return app
    watch.wrap_factories(state_of(app))
    if adapt:
        adapt(app, work)
    return watch.around(app)
