"""The faults of a sweep, and the sites at which a case can meet them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from agenarc.cases.mishaps import Survey, Turn
from agenarc.tape import Lines

OF_THE_PROVIDER = ("429", "500", "timeout", "cut", "bad-args")
OF_A_TOOL = ("tool-error", "tool-timeout")
FAILING = (*OF_THE_PROVIDER, *OF_A_TOOL)
CUTTING_OFF = ("interrupt", "crash")
AT_A_CHECKPOINT = ("crash-before", "crash-after")


@dataclass(frozen=True)
class Fault:
    """A kind of fault, and where it fires."""

    kind: str
    at: Turn
    tool: int | None = None
    """The place, among the calls of that turn's reply, of the tool at which it fires."""
    lines: Lines | None = None
    """What a stand-in for the model goes by, if the agent may leave its tape."""
    step: int = 0
    """A control takes the steps up to this one."""
    follows_up: bool = False
    """A control then sends another message."""

    @classmethod
    def control(cls, lines: Lines, step: int, follows_up: bool) -> "Fault":
        """Gives what goes as a cell went, but with nothing wrong."""
        return cls("control", (0, 0), None, lines, step, follows_up)


def planned_faults(survey: Survey, checkpoints: int) -> Iterator[tuple[str, Fault]]:
    """Lists the faults, each with its site, such as `call-2` or `checkpoint-1`."""
    for number, site in enumerate(survey.calls, 1):
        for kind in OF_THE_PROVIDER:
            if kind != "bad-args" or site.calls_tools:
                yield f"call-{number}", Fault(kind, site.at)
        kinds = [*CUTTING_OFF * site.can_be_cut_off, *["reorder"] * (len(site.ran) > 1)]
        for kind in filter(survey.faults.__contains__, kinds):
            yield f"call-{number}", Fault(kind, site.at, lines=survey.lines)
    tools = ((site, place) for site in survey.calls for place in site.ran)
    for number, (site, place) in enumerate(tools, 1):
        if site.can_be_cut_off and "interrupt" in survey.faults:
            yield f"tool-{number}", Fault("interrupt", site.at, place, survey.lines)
    for number, at in enumerate(survey.requests, 1):
        fault = Fault("", at, lines=survey.lines)
        yield from ((f"request-{number}", replace(fault, kind=kind)) for kind in OF_A_TOOL)
    for number in range(1, checkpoints + 1):
        yield from ((f"checkpoint-{number}", Fault(kind, (number, 1))) for kind in AT_A_CHECKPOINT)
