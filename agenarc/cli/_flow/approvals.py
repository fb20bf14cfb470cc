"""Reads a decision from a command line, and finds the requests that it is for."""

from collections.abc import Sequence

from agenarc._base.values import parse_json
from agenarc.engine import ApprovalRequest, Decision
from agenarc.errors import AgenArcError

ALL = "all"


def decision_of(
    allow: bool, deny: bool, edit: str | None, reason: str, approval: str | None
) -> Decision | None:
    """Reads the options of `agenarc resume`. None means that they decide nothing."""
    if deny and (allow or edit is not None):
        raise AgenArcError("Give --deny, or else --allow or --edit.")
    if edit is not None:
        if approval == ALL:
            raise AgenArcError("--edit is for one request. Give its id to --approval.")
        return Decision(True, edited(edit, "--edit"), reason)
    if not (allow or deny) and (reason or approval):
        raise AgenArcError("--reason and --approval go with --allow, --deny or --edit.")
    return Decision(allow, None, reason) if allow or deny else None


def edited(text: str, name: str) -> object:
    if (request := parse_json(text, name)) is None:
        raise AgenArcError(f"{name}: the request cannot be null.")
    return request


def chosen(pending: Sequence[ApprovalRequest], wanted: str | None) -> list[str]:
    """Gives the ids of all requests, of the one whose id starts as `wanted`, or of the only one."""
    ids = [asked.id for asked in pending]
    if not ids:
        problem = "The run has no open request: any that it made was decided, or has expired."
        raise AgenArcError(f"{problem} Resume it without a decision.")
    if wanted == ALL:
        return ids
    if len(found := [each for each in ids if each.startswith(wanted or "")]) != 1:
        raise AgenArcError(f"Name one of these with --approval, or {ALL}: {', '.join(ids)}.")
    return found
