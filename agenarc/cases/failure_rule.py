"""The one rule for whether a tool's result, or an agent's reply, says that it failed."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agenarc._base.values import as_json_data, as_text, json_or_none
from agenarc.cases.matchers import HiddenValue, Inapplicable, is_forbidden, show
from agenarc.cases.placeholders import Values

# How exceptions and frameworks tell of a failure, where the protocol has no flag for it.
_SAYS_IT_FAILED = re.compile(
    r"""\A\W* (?: [\w.]*(?:Error|Exception) (?: [:(] | \s*\Z )
                | [\w.]*[a-z](?:Timeout|DoesNotExist|NotFound)[:(]
                | error: | ERROR: | Traceback[ ]\( | tool_use_error>
                | Error[ ](?:(?!handling[ ](?:in|with|for)\b)\w+ing|occurred|in[ ]tool)\b
                      (?: [^\n]{0,200}: | [ ]tool\b )
                | An[ ](?:unexpected[ ])?error[ ](?:has[ ])?occurred
                | I[ ]encountered[ ]an[ ]error | You[ ]tried[ ]to[ ]use[ ]the[ ]tool
                | I[ ]tried[ ]reusing[ ]the[ ]same[ ]input | MCP[ ]error\b
                | Unknown[ ]tool\b | \d+[ ]validation[ ]errors?\b
                | (?:The[ ])?[Tt]ool[ ](?:\S+[ ])?(?:failed|timed[ ]out|not[ ]found
                      | was[ ](?:denied|not[ ]approved) | blocked | has[ ]reached[ ]its[ ]usage)\b )
      | (?: [Ff]ix[ ]the[ ]errors?[ ]and[ ]try[ ]again | Please[ ]fix[ ]your[ ]mistakes )\.\s*\Z""",
    re.VERBOSE,
)
# How a tool's author might, and also how something that the tool found might begin.
_SOUNDS_FAILED = re.compile(
    r"""\A\W* (?: [\w.]*(?:error|exception)\b
                      (?![ -](?:rate|count|budget|log|report|free|handling[ ](?:in|with|for))s?\b)
                | (?:failed|failure|fatal|unable[ ]to|could[ ]not|couldn't|cannot|unauthori[sz]ed)\b
                | (?!(?:0|no|none|nothing)\b)(?:\w+[ ]){1,3}(?:failed|timed[ ]out)\s*(?:[:.(]|\Z)
                | (?:permission|access)[ ]denied | connection[ ](?:refused|reset) | Errno[ ]\d
                | HTTP[ ][45]\d\d\b | [45]\d\d:?[ ](?:\w+[ ]){0,2}(?:error|not[ ]found|unavailable
                      | forbidden | unauthorized | bad[ ]request | too[ ]many)\b
                | (?!no\b)(?:\w+[ ]){1,3}(?:error|exception)(?::|[ ]'?[45]\d\d\b)
                | \w+(?:\.\w+)+\.(?-i:[A-Z]\w+): | class[ ]'[\w.]*(?:error|exception)'
                | not[ ]found\W*\Z | (?:错误|失败|异常)[:：] )
      | Traceback[ ]\(most[ ]recent | max[ ]retries[ ]exceeded | non-zero[ ]exit[ ]status
      | \A.{0,30}\b(?:an[ ]error[ ]occurred | something[ ]went[ ]wrong)""",
    re.VERBOSE | re.IGNORECASE,
)
_FAILED_STATUS = re.compile(
    r"(?<!\bno.)(?:error(?:ed)?|fail(?:ed|ure)?|declined|denied|time[ _]?out|timed.out"
    r"|unauthorized|forbidden)(?:$|:)|^[45]\d\d\b"
)
_PRINTED_OBJECT = re.compile(r"\s*(?:[\w.]+\()?\w+=")
_PRINTED_FIELD = re.compile(r"""\b(\w+)=('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w-]+)""")
_WRAPPERS = frozenset({"result", "output", "response", "content", "text", "structuredcontent"})
_BESIDE_A_WRAPPER = frozenset({"type", "iserror", "meta", "annotations", "resulttype"})
_OF_AN_OUTCOME = frozenset({"status", "message", "msg", "detail", "details", "reason", "code"})
_HOLD_AN_OUTCOME = frozenset({"result", "output", "response", "data", "body"})
_DOUBTFUL_FLAGS = {
    *(("failed", "true"), ("haserror", "true"), ("issuccess", "false"), ("status", "false")),
}
_SAYS_NONE = ("", "none", "null", "false", "no", "0", "ok", "n/a", "no error", "no errors")
_LONGEST_LITERAL = 100_000


class Sign(NamedTuple):
    """What says in a result that it is a failure."""

    text: str
    is_certain: bool
    """If not, it may as well describe what the tool looked up, such as a payment that failed."""


@dataclass(frozen=True)
class FailureRule:
    """Decides whether a tool's result, or an agent's reply, says that it failed.

    A case's matcher `fails_when` takes the place of the usual signs, wherever it can be applied.
    """

    fails_when: Any = None
    values: Values = field(default_factory=dict)

    def sign_in(self, result: str, reads_prose: bool = True, guesses: bool = True) -> Sign | None:
        """Finds the surest sign of a failure. Cutting the rest off gives no new sign."""
        data, fits = data_in(result), []
        for form in () if self.fails_when is None else (result, result if data is None else data):
            with suppress(Inapplicable):
                try:
                    fits.append(is_forbidden(self.fails_when, form, self.values))
                except HiddenValue:  # a tool does not tell of its failure inside a secret
                    fits.append(False)
        if fits:
            return Sign("what fails_when matches", True) if any(fits) else None
        wordings = [_SAYS_IT_FAILED, *[_SOUNDS_FAILED] * guesses] if reads_prose else []
        return max(_signs(result, wordings), key=lambda sign: sign.is_certain, default=None)

    def signs_in_reply(self, reply: str) -> list[str]:
        """Finds the signs in a reply and in its parts, since an agent may wrap a result."""
        data = data_in(reply)
        parts = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
        texts = [reply, *(as_text(part) for part in parts if isinstance(part, dict))]
        return [sign.text for text in texts if (sign := self.sign_in(text, guesses=False))]


def data_in(text: str) -> Any:
    """Parses JSON, or a dict or list as Python prints it, which several frameworks send."""
    data = json_or_none(text)
    if data is None and text.lstrip()[:1] in ("{", "[") and len(text) < _LONGEST_LITERAL:
        failures = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
        with suppress(*failures), warnings.catch_warnings(action="ignore"):
            return as_json_data(ast.literal_eval(text.strip()))
    return data


def _signs(result: Any, wordings: list[re.Pattern[str]], depth: int = 0) -> Iterator[Sign]:
    """Lists the signs in a result, and in what MCP, Gemini and the like have wrapped in it."""
    if depth > 6:
        return
    if isinstance(result, str):
        if (data := data_in(result)) is not None:
            yield from _signs(data, wordings, depth + 1)
            return
        for wording in wordings:
            if found := wording.search(result):
                yield Sign(show(found[0].strip()), wording is _SAYS_IT_FAILED)
        yield from _signs_in_printed(result)
    elif isinstance(result, list):
        for part in result:
            if isinstance(part, dict) and part.get("type") == "text":
                yield from _signs(part, wordings, depth + 1)
        if len(result) == 1:  # of several, one that failed is something that the tool found
            yield from _doubts_within(result[0], wordings, depth)
    elif isinstance(result, dict):
        yield from _signs_in_fields(result, wordings, depth)


def _signs_in_fields(
    result: dict[str, Any], wordings: list[re.Pattern[str]], depth: int
) -> Iterator[Sign]:
    fields = {_plain(name): value for name, value in result.items()}
    for name, value in result.items():
        if (is_certain := _weigh(_plain(name), value, fields)) is not None:
            yield Sign(f"{name}: {show(value)}", is_certain)
    wordings = [] if fields.get("iserror") is False else wordings
    if fields.keys() <= _WRAPPERS | _BESIDE_A_WRAPPER:
        for key in sorted(fields.keys() & _WRAPPERS):
            yield from _signs(fields[key], wordings, depth + 1)
    elif fields.keys() <= _OF_AN_OUTCOME:
        for key in sorted(fields.keys() & {"message", "msg", "detail"}):
            said = _signs(fields[key], wordings, depth + 1)
            yield from (sign._replace(is_certain=False) for sign in said)
    else:
        for key in sorted(fields.keys() & _HOLD_AN_OUTCOME):
            yield from _doubts_within(fields[key], wordings, depth)


def _doubts_within(part: Any, wordings: list[re.Pattern[str]], depth: int) -> Iterator[Sign]:
    """Doubts a result of which a part is certainly a failure, which may be the tool's own."""
    signs = _signs(part, wordings, depth + 1)
    return (sign._replace(is_certain=False) for sign in signs if sign.is_certain)


def _signs_in_printed(text: str) -> Iterator[Sign]:
    """Reads the fields of a printed model or dataclass. Which of them are its own is a guess."""
    if text.lstrip().startswith("{'"):
        text = re.sub(r"'(\w+)': ", r"\1=", text)
    elif not _PRINTED_OBJECT.match(text):
        return
    for name, value in _PRINTED_FIELD.findall(text):
        if _weigh(_plain(name), value.strip("'\""), ()) is not None:
            yield Sign(f"{name}={value}", False)


def _plain(name: str) -> str:
    return re.sub("[_-]", "", name.lower())


def _weigh(key: str, value: Any, fields: Iterable[str]) -> bool | None:
    """Says whether a field is a certain sign of failure or a doubtful one, or gives None."""
    word = str(value).strip().lower()
    is_set = bool(value) and word not in _SAYS_NONE
    if key in ("error", "errors", "exception", "iserror") and is_set:
        return type(value) not in (int, float)  # a number may be a count or a measurement
    if key in ("ok", "success", "succeeded", "successful") and word in ("false", "0"):
        return word == "false"
    if key in ("status", "statuscode", "httpstatus") and _FAILED_STATUS.search(word):
        others = [name for name in fields if not name.startswith("error")]
        return word == "error" and _OF_AN_OUTCOME.issuperset(others)
    is_error_code = key == "code" and _OF_AN_OUTCOME.issuperset(fields) and word[:1] in "45"
    if is_error_code and _FAILED_STATUS.search(word):
        return False
    if key in ("type", "state", "outcome", "result") and word in ("error", "failed", "failure"):
        return False
    if (key, word) in _DOUBTFUL_FLAGS:
        return False
    if key in ("err", "errormessage", "errormsg", "errorcode", "errcode") and is_set:
        return False
    return False if key in ("exitcode", "returncode") and is_set else None
