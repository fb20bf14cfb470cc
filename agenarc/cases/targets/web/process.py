"""Gives one life of an app a process of its own, so that a restart takes all its memory."""

import atexit
import os
import select
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

from agenarc._base.process import variables
from agenarc._base.process.channel import Channel
from agenarc._base.process.forks import Fork
from agenarc._base.process.group import kill_tree
from agenarc.cases.targets import Scene, TargetBroke
from agenarc.cases.targets.web.host import AppHost
from agenarc.errors import AgenArcError

MakeHost = Callable[[Callable[[], float]], AppHost]
"""Makes the host in the new process, given the function that tells its seconds left."""

_MILLISECONDS_BETWEEN_LOOKS = 100


class AppProcess:
    """A fork that waits to be used, and then has the methods of an `AppHost`.

    It holds only what was in memory when it was made. Its calls go to this process's tape.
    """

    def __init__(self, make_host: MakeHost, scene: Scene, others: Iterable["AppProcess"]) -> None:
        self._scene = scene
        self._fork: Fork = Fork(
            partial(_serve, make_host, scene, [other._fork.channel for other in others])
        )
        scene.count_as_own(self._fork.pid)

    def take_surroundings(self) -> None:
        """Hands over the variables, current folder and search path that a set-up has left."""
        self._fork.channel.send((variables.raw_variables(), os.getcwd(), sys.path))  # noqa: PTH109

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._ask, method)

    @property
    def is_running(self) -> bool:
        return self._fork.exit_code(waits=False) is None

    def kill(self) -> None:
        """Ends it and its children at once, so that nothing is saved on the way out."""
        if self.is_running:
            kill_tree(self._fork.pid)
            self._fork.exit_code()
        self._fork.channel.close()

    def _ask(self, method: str, *arguments: Any) -> Any:
        scene, channel, waiting = self._scene, self._fork.channel, select.poll()
        waiting.register(channel, select.POLLIN)
        try:
            channel.send((method, arguments, scene.seconds_left(), scene.player.clock.shift))
            while not waiting.poll(_MILLISECONDS_BETWEEN_LOOKS):
                if not self.is_running:  # a child of its own may hold the channel open
                    raise EOFError
            outcome, new_variables = channel.receive()
        except (EOFError, OSError):
            status = self._fork.exit_code() or 0
            how = f"died of {signal.Signals(-status).name}" if status < 0 else None
            problem = f"The app's process {how or f'ended with status {status}'}."
            raise TargetBroke("an app that stays up", problem) from None
        scene.player.secrets.add_environment(new_variables)
        if isinstance(outcome, AgenArcError):
            raise outcome
        return outcome


def _serve(make_host: MakeHost, scene: Scene, not_its_own: list[Channel], parent: Channel) -> None:
    for channel in not_its_own:
        channel.close()
    atexit._clear()
    with suppress(EOFError):
        given, folder, sys.path[:] = parent.receive()
        variables.restore(given)
        os.chdir(folder)
        end = 0.0
        host = make_host(lambda: end - monotonic())
        for method, arguments, seconds, shift in parent:
            scene.player.clock.shift = shift  # the tape moves only its own process's clock on
            end, before = monotonic() + seconds, variables.raw_variables()
            try:
                outcome = getattr(host, method)(*arguments)
            except AgenArcError as error:
                outcome = error
            if method == "stop":
                atexit._run_exitfuncs()
            sys.stdout.flush()
            changes = variables.changes_since(before)
            parent.send((outcome, {name: value for name, value in changes.items() if value}))
