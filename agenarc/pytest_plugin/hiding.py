"""Cleans what pytest shows of a test, since a replay writes the real values back into replies."""

import re
from collections.abc import Sequence
from typing import Any

import pytest

from agenarc._base.secrets import REDACTED, map_text
from agenarc.tape import Player

_SHORTEST_PIECE = 4
# pytest cuts long values in the middle, and skips what two texts begin with alike.
_CUT = re.compile(r"(\.\.\.|^(?:E +| +)[-+] )", re.MULTILINE)


def hide_secrets_in(report: Any, player: Player, config: pytest.Config) -> None:
    """Hides the player's secrets in a report's traceback and captured output."""
    report.sections = [(title, player.without_secrets(text)) for title, text in report.sections]
    if reason := getattr(report, "wasxfail", None):
        report.wasxfail = player.without_secrets(reason)
    if isinstance(report.longrepr, tuple):  # the place of a skip, and its reason
        report.longrepr = (*report.longrepr[:-1], player.without_secrets(report.longrepr[-1]))
        return

    def hide(text: str, key: str | None = None) -> str:
        text = player.without_secrets(text)
        return _without_pieces(text, [s.value for s in player.playback.scrubber.secrets.learned()])

    if hide(report.longreprtext) != report.longreprtext:
        data = config.hook.pytest_report_to_serializable(config=config, report=report)
        data["longrepr"] = map_text(data["longrepr"], hide)
        cleaned = config.hook.pytest_report_from_serializable(config=config, data=data)
        report.longrepr = cleaned.longrepr


def _without_pieces(text: str, secrets: Sequence[str]) -> str:
    """Hides the start or the end of a secret that a cut has left."""
    parts = _CUT.split(text)
    for at in range(1, len(parts), 2):
        for secret in secrets:
            sizes = range(len(secret) - 1, _SHORTEST_PIECE - 1, -1)
            if size := next((n for n in sizes if parts[at - 1].endswith(secret[:n])), 0):
                parts[at - 1] = parts[at - 1][:-size] + REDACTED
            if size := next((n for n in sizes if parts[at + 1].startswith(secret[-n:])), 0):
                parts[at + 1] = REDACTED + parts[at + 1][size:]
    return "".join(parts)
