"""Tapes: scripted or recorded stand-ins for a model."""

from agenarc.tape.api import play
from agenarc.tape.ledger import Call, Ledger, LedgerError
from agenarc.tape.player import Player

__all__ = ["Call", "Ledger", "LedgerError", "Player", "play"]
