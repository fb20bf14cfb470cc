"""A case's `audit` key, and the names of mutants."""

from fnmatch import fnmatchcase
from typing import Annotated, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from agenarc._base.documents import StrictModel
from agenarc.errors import did_you_mean
from agenarc.reports import MutantKind


def check_name(name: str) -> str:
    """Raises ValueError unless this is KIND or KIND:SITE."""
    kinds = get_args(MutantKind)
    if (kind := name.partition(":")[0].strip()) not in kinds:
        advice = did_you_mean(kind, kinds) or f" The mutants are: {', '.join(kinds)}."
        raise ValueError(f"there is no mutant '{kind}'.{advice}")
    return name


def stands_for(name: str, kind: str, site: str) -> bool:
    """Whether a name covers a mutant. A tool's name covers each of its calls and arguments."""
    named_kind, _, named_site = map(str.strip, name.partition(":"))
    call, dot, argument = site.partition(".")
    tool = call.partition("#")[0]
    spellings = {site, call, tool, tool + dot + argument}
    pattern = named_site.replace("[", "[[]")  # as in `book.flights[0].date`
    is_there = not named_site or any(fnmatchcase(one, pattern) for one in spellings)
    return named_kind == kind and is_there


def _as_name(written: object) -> object:
    """Reads `drop: refund`, which YAML takes for a mapping."""
    if isinstance(written, dict) and len(written) == 1:
        return ":".join(map(str, *written.items()))
    return written


class AuditRules(StrictModel):
    """What `--audit` may find in this case."""

    allow: list[Annotated[str, BeforeValidator(_as_name), AfterValidator(check_name)]] = Field(
        default_factory=list
    )
    """The mutants that may survive, each as KIND or KIND:SITE, such as `drop:search`."""
