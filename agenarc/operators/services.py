"""What the built-in operators need from outside the engine, for one run."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from agenarc.engine import NodeCall
from agenarc.protocol import Bundle

if TYPE_CHECKING:
    from agenarc.operators.memory import MemoryStore
    from agenarc.operators.models.access import Models
    from agenarc.operators.scripts.runners import ScriptRunners


class Services(NamedTuple):
    models: "Models"
    scripts: "ScriptRunners"
    memory: "MemoryStore"
    taped: bool
    """A tape is being played or recorded, so scripts get a fixed clock and seed."""
    rewinds_tape: bool
    """The run is resumed on the tape that it began on, whose used turns must be used again."""
    plugins: Callable[[], Any]
    """Gives the plugin host, which only the Plugin node looks into."""
    reload: Callable[[NodeCall, str], Awaitable[None]]
    """Does the work of Runtime_Reload for a target."""
    check_draft: Callable[[Bundle, Path, str], list[str]]
    """Gives the errors that a bundle would have with this text in its flow's or manifest's file."""


def services_of(call: NodeCall) -> Services:
    services: Services = call.run.shared.services
    return services
