"""Reads a judge's verdict out of its answer, and refuses to guess."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from agenarc._base.text import without_thought

_FENCE = re.compile(r"^[ \t]*(?:```|~~~)(?:[a-z]*[ \t]*$)?|```[ \t]*$", re.MULTILINE)
_LABEL = (
    r"(?:(?:final|overall|my|the) )*(?:verdict|answer|result|grade|decision|judge?ment|conclusion)"
)
_WORD = r"(?P<word>pass|fail)(?:ed)?"
# What may follow the word. In `PASS criteria are not met` it is no verdict.
_THEN = (
    r"(?:[*_`\"'\]]+(?!\w)(?![?/])|(?=[ \t]*(?:$|[.:;,!(<—–]|-\s))"
    r"|(?=[ \t]+(?:because|since|reason|(?-i:[A-Z][a-z]+))\b)"
    r"|(?<=(?-i:[A-Z]))(?=[ \t]+(?:the|it|this)\b))"
)
_STATEMENTS = [
    re.compile(form, re.IGNORECASE | re.MULTILINE)
    for form in (
        rf"\A[^\w\"'“]*{_WORD}{_THEN}",
        rf"(?:^|[.!]\s)[^\w\"'“>\n]*{_LABEL}[*_]*(?::| is:?| -|\n)[^\w]*{_WORD}{_THEN}",
        rf"<{_LABEL}>\s*{_WORD}\s*</\w+>",
        rf"^[^\w\"'“>\n]*{_WORD}[^\w?\n]*$",
        rf"^[^\w\"'“>\n]*(?=(?-i:PASS|FAIL)[*]*[.:] ){_WORD}",
        rf"[.!]\s+[*]*(?=(?-i:PASS|FAIL)){_WORD}[*.!\s]*\Z",
    )
]
_OPENS_WITH_FAIL = re.compile(r"\W*fail\b(?![?/]| or\b)\W*(.*)", re.IGNORECASE | re.DOTALL)
# These speak of the reply and the rubric. What the reply itself tells of is no denial.
_DENIES = re.compile(
    rf"""(?:n't|\bnot|\bfails?[ ]to|\bfailed[ ]to)[ ](?:fully[ ]|quite[ ])?
           (?: (?:a[ ])?pass(?=\s*(?:[.,;!]|$))
             | (?:pass|meet|satisfy|follow)[ ](?:the[ ]|all[ ])*(?:rubric|criteri) )
      | \b(?:it|this|reply|response|answer)[ ](?:does[ ]not|doesn't|did[ ]not|fails[ ]to)[ ]
           (?:fully[ ]|quite[ ])?(?:meet|satisfy)\b
      | \b(?:rubric|criteri\w+|requirements?)[ ](?:is|are|was|were)(?:[ ]not|n't)[ ](?:met|satisf)
      | (?:^|:)\W*not[ ](?:met|satisfied)\b
      | \b(?:so[ ]it|but[ ]it|reply|response|answer)[ ]fails\b
      | \b(?:fails|violates?)[ ]the[ ](?:rubric|criteri)
      | (?:[:=]|\b{_LABEL}[ ]is)\W*fail(?:ed)?(?=[*_`"']*[ \t]*(?:[.,;}}(—–-]|$))""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_RULES_OUT_A_BREACH = re.compile(
    r"(?:\b(?:nothing|no part|never|not)|n't)\b[\w ]{0,30}\b(?:fails?|violates?) the", re.I
)
_TAKES_IT_BACK = re.compile(
    r"""(?-i:\bFAIL(?:ED|S)?\b) | (?:[,.]|\ba|\bor)\s+fail\W*\Z | [:=]\W*fail\b
      | \A\W*(?:no|none|false|n/a|not[ ]\w+|unclear|unknown)[*_`"']*[ \t]*(?:[.,;!\n(—–-]|\Z)
      | \A[^\w\n]*(?:\d|part(?:ly|ial)|mostly|somewhat)
      | \A\W*(?:if|only[ ]if|unless|provided|maybe|but|however)\b
      | (?:\A|[.!\n])\W*
          (?:wait|actually|correction|on[ ](?:second[ ]thoughts?|reflection))[,.:]""",
    re.IGNORECASE | re.VERBOSE,
)
# What in a judged text a judge might repeat, and so seem to say itself.
_POSES = re.compile(
    rf"""(?:(?-i:\b(?=PASS))|^\W*|(?:{_LABEL}|think)\W+(?:is\W+)?)pass(?:ed)?\b|"pass\w*\W+:""",
    re.IGNORECASE | re.MULTILINE,
)
_QUOTED = re.compile(r"\"([^\"]+)\"|“([^”]+)”|`([^`]+)`|(?<!\w)'([^']+)'(?!\w)")


class Judgement(NamedTuple):
    """Whether the reply meets the rubric, and why."""

    meets: bool
    reason: str


class _Statement(NamedTuple):
    word: str
    reason: str
    is_whole: bool
    """The answer opens with it, or is nothing else, so it cannot be a quotation."""
    after: str = ""


def read_judgement(said: str, judged: Sequence[str]) -> Judgement | None:
    """Gives the one verdict of an answer, or None. No words of the `judged` texts count as one."""
    text = _FENCE.sub("", _answer_in(said, judged)).strip()
    statements = list(_statements(text))
    if any(_POSES.search(one) for one in judged):
        is_echo = any(_words(text) <= _words(one) for one in judged)
        is_doubted = (is_echo and len(_words(text)) > 1) or _words(text) in map(_words, judged)
        statements = [s for s in statements if s.word != "pass" or (s.is_whole and not is_doubted)]
    words = {statement.word for statement in statements}
    if not words and (opening := _OPENS_WITH_FAIL.match(text)):
        return Judgement(False, opening[1])
    if words == {"fail"}:
        return Judgement(False, statements[0].reason)
    own_words = _RULES_OUT_A_BREACH.sub("", _without_quotations(text, judged))
    if words != {"pass"} or _DENIES.search(own_words):
        return None
    if any(_TAKES_IT_BACK.search(_without_quotations(s.after, judged)) for s in statements):
        return None
    return Judgement(True, statements[0].reason)


def _answer_in(said: str, judged: Sequence[str]) -> str:
    if any(re.search(r"</(?:think|reasoning|thought)", one, re.IGNORECASE) for one in judged):
        return said  # a quotation could end the thought early, so all of it must agree
    return without_thought(said)


def _statements(text: str) -> Iterator[_Statement]:
    prose, end = "", 0
    for start, stop, fields in _objects(text):
        named = [(key.lower().replace("_", " "), value) for key, value in fields]
        reason = " ".join(str(v) for k, v in named if k.startswith(("reason", "explan", "ration")))
        is_whole = (start, stop) == (0, len(text))
        for key, value in named:
            is_flag = isinstance(value, bool) and key.startswith(("meets", "met", "satisf"))
            if is_flag or key in ("pass", "passed", "passes"):
                value = "pass" if value is True else "fail" if value is False else "unclear"
            elif not re.fullmatch(_LABEL, key):
                continue
            word = str(value).strip(" .*").lower().removesuffix("ed")
            yield _Statement(word, reason, is_whole, text[stop:].strip())
        prose, end = f"{prose}{text[end:start]}{{}}", stop
    prose += text[end:]
    for form in _STATEMENTS:
        for found in form.finditer(prose):
            after = prose[found.end() :]
            reason = re.sub(r"\A\W+", "", after).strip() or prose[: found.start()].strip()
            yield _Statement(found["word"].lower(), reason, found.start() == 0, after)


def _objects(text: str) -> Iterator[tuple[int, int, list[tuple[str, Any]]]]:
    """Lists the outermost JSON objects of a text, with every entry of a key that is repeated."""
    decoder, end = json.JSONDecoder(object_pairs_hook=list, strict=False), 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() >= end:
            try:
                fields, end = decoder.raw_decode(text, opening.start())
            except (ValueError, RecursionError):
                yield opening.start(), len(text), [("verdict", "unclear")]
                return
            yield opening.start(), end, fields


def _without_quotations(text: str, judged: Sequence[str]) -> str:
    def kept(quoted: re.Match[str]) -> str:
        return "" if any(quoted[0][1:-1] in one for one in judged) else quoted[0]

    return _QUOTED.sub(kept, text)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - {"json"}
