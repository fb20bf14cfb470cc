"""Tool results that come back as a user's text, as smolagents sends them."""

import re
from typing import NamedTuple

_ERROR = r"(?:Call id: \S+\n)?Error:\n(?=(?s:.*?)\nNow let's retry)"
_OBSERVATION = re.compile(
    rf"^{_ERROR}(?P<error>.*?)\nNow let's retry"
    rf"|^Observation:\s?(?P<result>.*?)(?=\n{_ERROR}|\nNew task:|\Z)",
    re.MULTILINE | re.DOTALL,
)


class Observation(NamedTuple):
    """What the tools of one reply gave, all in one text."""

    text: str
    is_error: bool


def observations_in(text: str) -> list[Observation]:
    return [
        Observation(found["error"] or found["result"] or "", found["error"] is not None)
        for found in _OBSERVATION.finditer(text)
    ]
