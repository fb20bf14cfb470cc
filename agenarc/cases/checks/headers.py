"""The check of a response's headers."""

import re
from collections.abc import Iterator

from pydantic import Field

from agenarc._base.rest.watch import Stake
from agenarc._base.secrets import Secrets
from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.checks import Context, MatcherCheck
from agenarc.cases.matcher_mistakes import TextMatcher
from agenarc.cases.placeholders import fill_text
from agenarc.cases.places import meant_by
from agenarc.reports import Failure


class HeadersCheck(MatcherCheck):
    """A response's headers, by name in any case. Those of one name are joined by line breaks."""

    label, needs, stake, subject = "header", frozenset({"http"}), Stake.REPLY, "turn"
    root: dict[str, TextMatcher] = Field(min_length=1)

    def failures(self, context: Context) -> Iterator[Failure]:
        if context.read("http") is None:
            raise CannotCheck("headers", "there was no response.")
        headers, secrets = context.result.headers, Secrets()
        secrets.add_fields(dict(headers))
        secrets.add(re.findall(r"(?m)^[^=]*=([^;\n]*)", headers.get("set-cookie", "")))
        for written, matcher in self.root.items():
            name = fill_text(written, context.values).lower()
            failures = list(context.compare(f"header {name}", matcher, headers.get(name)))
            if name not in headers and not failures and (meant := meant_by(name, headers)):
                raise CannotCheck(f"that there is no header {name}", f"did you mean '{meant}'?")
            yield from (failure.mapped(secrets.text) for failure in failures)
