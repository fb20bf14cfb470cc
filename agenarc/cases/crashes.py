"""Tells a crash from a failure that an agent reports, by what the agent left in words."""

import re
import signal

from agenarc._base.text import shorten

_NEVER_MEANT = "UnboundLocalError|NameError|ReferenceError|NullPointerException"
_SLIPS = (
    f"{_NEVER_MEANT}|AttributeError|TypeError|IndexError|KeyError|ZeroDivisionError|RecursionError"
    "|StopIteration|ImportError|ModuleNotFoundError|RangeError|NoMethodError|ClassCastException"
    r"|NullReferenceException|\w*IndexOutOf(?:Bounds|Range)Exception"
)
# Node's own fetch reports a dropped connection as a TypeError.
_SLIP = re.compile(
    rf"\b(?:{_SLIPS})(?:[:()]|$)(?! (?:fetch failed|terminated)\b).*"
    r"|^panic: runtime error.*|^thread '.*panicked at.*",
    re.MULTILINE,
)
_SLIP_NEVER_MEANT = re.compile(
    rf"\b(?:{_NEVER_MEANT})[:(].*|\b(?:Key|Index|Attribute)Error\(['\"].*"
    r"|cannot access local variable '.*|name '\w+' is not defined"
    r"|'NoneType' object (?:has no attribute|is not \w+).*"
)
_CAUSE_ENDS = re.compile(r"^(?:During handling of the above|The above exception was).*", re.M)
# The tape's own complaint quotes the request, which may tell the model of a tool's exception.
_FROM_THE_TAPE = re.compile(
    r"AgenArc tape (?:miss|drift|refusal):.*?(?=^(?:During handling of|The above exception)|\Z)",
    re.MULTILINE | re.DOTALL,
)
_EXIT = re.compile(r"\b(?:exit status|exit code|with status|with code) (-?\d+)\b")
_SIGNAL = re.compile(r"\b(?:died (?:of|with)|killed by|ended by) \S*?(SIG[A-Z]+)\b")
_SHELLS_OFFSET = 128  # A shell whose child died of signal N exits with 128 + N.

_FRAME = re.compile(r"\s+(?:at|from) \S")
_IN_A_STACK = re.compile(r"\s|$|[}\]]+$|Caused by: ")
_CAUSE = re.compile(r"\s*(?:\[cause\]|Caused by): ")
_HEADING = re.compile(r"(?:Uncaught |Exception in thread .*)?[\w.$]*(?:Error|Exception)\b")
_NODES_FOOTER = re.compile(r"(?:\(Use `node --trace-uncaught.*)?\s*^Node\.js v\d\S*\Z", re.M)
_PANIC = re.compile(
    r"^(?:panic|fatal error): .*(?=(?:\n.*){1,8}\ngoroutine \d)"
    r"|^thread '.*panicked at .*(?:\n(?!note: |stack backtrace:).+){0,3}",
    re.MULTILINE,
)
_LONGEST_MESSAGE_LINES = 30
_MOST_SAID = 1000


def crash_in(error: str, trace: str = "") -> str | None:
    """Names the signal or programming error behind a step's failure, if there is one.

    An error that the agent caught and answered with another counts only if no program means it.
    """
    error, trace = (_FROM_THE_TAPE.sub("\n", text) for text in (error, trace))
    if death := _SIGNAL.search(error):
        return f"it died of {death[1]}"
    if status := _EXIT.search(error):
        code = int(status[1])
        number = -code if code < 0 else code - _SHELLS_OFFSET
        if name := next((known.name for known in signal.Signals if known == number), None):
            return f"it died of {name}"
    last = _CAUSE_ENDS.split(trace)[-1].rpartition("Traceback (most recent call last):")[2]
    headings = "\n".join(line for line in last.splitlines() if not line.startswith((" ", "\t")))
    if slip := _SLIP.match(error) or _SLIP.search(headings if trace else error):
        return shorten(slip[0].strip(), 300)
    return slip_in(error) or slip_in(re.sub(r"(?m)^[ \t].*", "", trace))


def slip_in(text: str) -> str | None:
    """Finds a programming error that a catch-all has put into words, such as a reply's."""
    slip = _SLIP_NEVER_MEANT.search(text)
    return shorten(slip[0].strip(), 300) if slip else None


def last_words(output: str) -> str:
    """Gives the error of a program that failed: what heads its last stack trace, or else its end.

    Python prints an error below its trace. Most other runtimes print it above.
    """
    text = _NODES_FOOTER.sub("", output[-200_000:].rstrip()).rstrip()
    lines = text.splitlines()
    if error := _above_stack(lines) or _PANIC.findall(text)[-1:]:
        return shorten("\n".join(error).strip(), _MOST_SAID)
    return "\n".join(lines[-3:])[-_MOST_SAID:]


def _above_stack(lines: list[str]) -> list[str]:
    """Gives the message and causes of the stack trace with which the lines end, if they do."""
    start = len(lines) - 1
    while start > 0 and _IN_A_STACK.match(lines[start]):
        start -= 1
    frame = next((at for at in range(start + 1, len(lines)) if _FRAME.match(lines[at])), None)
    if frame is None or lines[start] == "stack backtrace:" or lines[start].startswith("note: "):
        return []
    for at in range(start, max(start - _LONGEST_MESSAGE_LINES, -1), -1):
        if _FRAME.match(lines[at]):  # an earlier trace, which the program survived
            break
        if _HEADING.match(lines[at]):
            start = at
            break
    return lines[start:frame] + [line.strip() for line in lines[frame:] if _CAUSE.match(line)]
