"""Tapes: scripted or recorded stand-ins for a model."""

from agenarc.tape.adapters.hosts import LOOPBACK
from agenarc.tape.adapters.tools import taped
from agenarc.tape.api import play, record
from agenarc.tape.ledger import Call, Ledger, LedgerError
from agenarc.tape.player import Player
from agenarc.tape.recording.recorder import Recorder

__all__ = [
    "LOOPBACK",
    "Call",
    "Ledger",
    "LedgerError",
    "Player",
    "Recorder",
    "play",
    "record",
    "taped",
]
