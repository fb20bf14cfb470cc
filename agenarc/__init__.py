"""AgenArc: a deterministic, offline evaluation harness for LLM agents."""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.errors import AgenArcError
    from agenarc.service import TapeCredential
    from agenarc.tape import LedgerError, Player, play, record, taped
else:
    __getattr__ = load_on_first_use(__name__)

__version__ = "1.0.0"
__all__ = ["AgenArcError", "LedgerError", "Player", "TapeCredential", "play", "record", "taped"]
