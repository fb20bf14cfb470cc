"""Knows what may stand under a name like `password` and be none: words, code, a file, a message.

A secret's placeholder binds to any value, so to take one of these for a secret hides a change.
"""

import re

from agenarc._base.credential_names import in_words, may_name_a_secret
from agenarc._base.patterns import lazy_pattern

MIN_SECRET_LENGTH = 12
"""Anything shorter may be a dummy such as `test`, and removing it could damage ordinary text."""
PATH = lazy_pattern(r"(?:~|\.{0,2})(?:/[\w.@ -]+)+/?|[A-Z]:\\.*")
_FILE = lazy_pattern(
    r"(?:[\w./-]*/)?[\w-]+(?:\.\w+)?\.(?:pem|key|crt|p12|json|ya?ml|txt|sh|py|[jt]s)"
)
_EXAMPLE = lazy_pattern(
    r"(?:(?:my|your|db|the)[_-]?)?(?:pass(?:word|wd)?|pwd?|secret)(?:[_-]here)?"
    r"|\*+|x+|\.+|%s|\{.*\}|<.*>|\[.*\]|\$\{.*\}|\$(?:[a-z_]+\d*|(?-i:[A-Z\d_]+|[a-z\d_]+))"
    r"|your[_-][a-z_-]+|[a-z]{2,4}[_-](?:x{3,}|\.{3})"
    r"|\d{1,3}(?:day|char(?:acter)?|digit|bit|byte)s"  # as a policy has them
    r"|n?(?:var)?(?:char2?|binary)(?:\(\w+\))?|(?:string|text)\(\d+\)",  # the type of a column
    re.IGNORECASE,
)
_WORDS = lazy_pattern(
    r"(?:[A-Z]?[a-z]{1,20}(?:[A-Z][a-z]{2,15})*+|[A-Z]{1,20})?\d{0,4}|\d{1,10}|[a-z]\d+[a-z]"
)
_TERM = lazy_pattern(r"(?=.*[a-z]{4})[a-z._-]*+[\d.-]*+[a-z._-]*+")
_OF_A_SENTENCE = lazy_pattern(
    r"\b(?:must|should|can't|cannot|too|least|required|(?:in)?valid|incorrect|wrong|blank|missing"
    r"|expired|weak|ok|accepted|changed|updated|configured|characters|already|\w+fully"
    r"|please|enter|needs"
    r"|not (?:set|found|match|provided|allowed|available)|(?:password|key|token|secret)s?\b.*\.$)"
    r"(?!\w)",
    re.IGNORECASE,
)
UNSPACED_LETTER = lazy_pattern(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
"""One of Thai, Japanese, Chinese or Korean, where the next word or a particle follows at once."""
_IDENTIFIER = lazy_pattern(r"(?:[a-z]{2,}+|[A-Z]++[a-z]{2,}+|[A-Z]++(?![a-z])|v?\d{1,5}+|[._])+")
_SAYS_CREDENTIAL = lazy_pattern(r"(?:^|_)(?:pass|pwd|secret|token|key|credential|auth)")
_TYPE_OR_ATTRIBUTE = lazy_pattern(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+|_?[A-Z]\w*[A-Z][a-z]+T?")
_REFERENCE = lazy_pattern(r"(?:existing|pull|tls)_(?:\w+_)?secret$")
"""Kubernetes and Helm give the name of a secret there."""
_ATTRIBUTE = lazy_pattern(r"(?=.*_)[A-Za-z_]+(?:\.[A-Za-z_]+)+")
_PROSE_GOES_ON = lazy_pattern(r" [A-Za-z]+[ .,]")
_NAME_OF_A_TEST = lazy_pattern(r"(?:\S*[/:.])?[Tt]est(?:s/|[A-Z_])[\w/:.-]*(?:\[.*)?")
_BEFORE_A_NOTE = lazy_pattern(r"(?=[!-~]*\d)(?=[!-~]*[A-Za-z])[!-~]{6,}+(?= \(|[^ -~])")


def is_made_of_words(value: str) -> bool:
    """Whether a value reads like `created_at`, `customer-support` or `reports/2024/q3.csv`."""
    parts = re.split(r"[\s_.,:;/#|@{}-]+", value)
    return all(not part.isascii() or _WORDS.fullmatch(part) for part in parts)


def may_be_a_term(value: str) -> bool:
    """Whether a value has one number in small letters, as `argon2id` and `8-64characters` do."""
    return _TERM.fullmatch(value) is not None


def is_example(value: str) -> bool:
    """Whether a value only shows where a secret goes, as `your_password` and `$TOKEN` do."""
    return _EXAMPLE.fullmatch(value) is not None


def is_path(value: str) -> bool:
    """Whether a value names a file or a folder, unlike a key in base64 that has slashes."""
    has_a_folder = "." in value and "/" in value[1:]
    is_plain = PATH.fullmatch(value) and (has_a_folder or "\\" in value or is_made_of_words(value))
    return bool(is_plain or _FILE.fullmatch(value))


def is_message(value: str) -> bool:
    """Whether a value reads like `must be at least 8 characters`, and not like a passphrase."""
    if not value.isascii() and len(UNSPACED_LETTER.findall(value)) > len(value) / 2:
        return True
    if " " not in value or not _OF_A_SENTENCE.search(value):
        return False
    return is_made_of_words(re.sub(r"""[!?'"()]""", " ", value))


def without_note(value: str) -> str:
    """Cuts a remark off a password, as in `Summer2024 (expires soon)` or before Chinese text."""
    found = _BEFORE_A_NOTE.match(value)
    note = value[found.end() :] if found else ""
    return value.removesuffix(note) if note[:1] == " " or UNSPACED_LETTER.search(note) else value


def is_name_of_a_test(value: str) -> bool:
    return _NAME_OF_A_TEST.fullmatch(value) is not None


def only_names_a_secret(name: str, value: str) -> bool:
    """Whether a value is a variable's name, or repeats its own, as in `KEY_FIELD = "key"`."""
    is_variable = value.isupper() and "_" in value and not value[-1].isdigit()
    if is_variable and may_name_a_secret(value) and is_made_of_words(value):
        return True
    if _REFERENCE.search(in_words(name)) and is_made_of_words(value):
        return True
    return set(in_words(value).split("_")) <= {"", *in_words(name).split("_")}


def is_code(name: str, value: str, before: str, after: str) -> bool:
    """Whether a value without quotes is an identifier, or begins a sentence, by what is around it.

    `before` ends in the sign that gives it to its name.
    """
    if before.endswith(" = ") and _ATTRIBUTE.fullmatch(value):
        return True
    if not _IDENTIFIER.fullmatch(value):
        return False
    if before.endswith(": ") and value.isalpha() and _PROSE_GOES_ON.match(after):
        return True
    if "." not in value and (name.isupper() or re.search(r"\d", value.removeprefix(name)[1:])):
        return False
    is_argument = before.endswith("=") and after.startswith((",", ")"))
    is_statement = before.endswith(" ") and _TYPE_OR_ATTRIBUTE.fullmatch(value)
    return bool((is_argument or is_statement) and _SAYS_CREDENTIAL.search(in_words(value)))
