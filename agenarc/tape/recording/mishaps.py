"""Collects what went wrong with a recording's live calls, for its last line."""

from urllib.parse import urlsplit

from agenarc._base.secrets import Secrets
from agenarc._base.text import escape_controls
from agenarc.tape.wire import GoLive, Request, Response

_MOST_FAILURES = 5
_LONGEST_FAILURE = 200


class Mishaps:
    """What a provider's client may hide from the user, or show only as a dropped connection."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._said: dict[str, None] = {}

    def passed_over(self, sent: Request) -> None:
        """Notes a call that did not go to the provider that was named."""
        self._said[f"Calls to {host_of(sent)} went there, and not to the named provider."] = None

    def unanswered(self, take: GoLive, response: Response) -> None:
        """Notes why a call got no answer, if it broke or a provider failed it."""
        sent, shorten = take.outgoing, self._secrets.shorten
        is_failed = response.status and (response.status >= 400 or response.breaks is None)
        if response.breaks and take.failure:
            problem = f"failed: {shorten(take.failure, _LONGEST_FAILURE)}"
        elif is_failed and (sent.dialect or sent.is_for_provider):
            said = " ".join(response.content.decode(errors="replace").split()) or "with no body"
            problem = f"got {response.status} {shorten(said, _LONGEST_FAILURE)}"
        else:
            return
        mishap = f"{sent.method} {host_of(sent)}{sent.path} {problem.rstrip('. ')}."
        if len(self._said) < _MOST_FAILURES:
            self._said[escape_controls(mishap)] = None

    def after(self, outcome: str) -> str:
        """Gives the outcome followed by the mishaps."""
        return self._secrets.text(" ".join([outcome, *self._said]))


def host_of(request: Request) -> str:
    return urlsplit(request.url).netloc.rpartition("@")[2]
