"""AgenArc: a deterministic, offline evaluation harness for LLM agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agenarc.errors import AgenArcError as AgenArcError
    from agenarc.service import TapeCredential as TapeCredential
    from agenarc.tape import LedgerError as LedgerError
    from agenarc.tape import Player as Player
    from agenarc.tape import play as play
    from agenarc.tape import record as record
    from agenarc.tape import taped as taped

__version__ = "1.0.0"

# Each name loads on first use, so that `import agenarc` needs neither AgentScope nor an SDK.
_HOMES = {
    "AgenArcError": "errors",
    "LedgerError": "tape",
    "Player": "tape",
    "TapeCredential": "service",
    "play": "tape",
    "record": "tape",
    "taped": "tape",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'agenarc' has no attribute '{name}'")
    return getattr(import_module(f"agenarc.{_HOMES[name]}"), name)
