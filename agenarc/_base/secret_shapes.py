"""Knows well-known keys, and the secrets in a URL, by their shape."""

import re
from collections.abc import Iterator

from agenarc._base.ordinary_values import is_example, is_made_of_words
from agenarc._base.patterns import lazy_pattern

# Each shape needs a left boundary and a long tail: `task-list` and `hf_model` are not keys.
_KEY_SHAPE = lazy_pattern(
    r"""
    (?: (?<![A-Za-z0-9]) | (?<=\\[nrt]) | (?<=%[0-9A-F]{2}) )
    (?: (?:glpat|xox[abprs])-(?=[\w-]*[0-9A-Z])[\w-]{20,}
      | (?:sk|xai|pplx)-(?=[\w-]{0,200}?(?:[^\W_]{20}|\d[^\W_]{11}|[^\W_]{11}\d))[\w-]{20,}
      | (?:hf|gsk|r8|gh[pousr]|[sr]k_live|[sr]k_test)_[A-Za-z0-9]{20,}
      | (?:github_pat|lsv2)_\w{20,}
      | AIza[\w-]{35}
      | (?:AKIA|ASIA)[0-9A-Z]{16}(?![A-Za-z0-9])
      | ya29\.[\w-]{20,}
      | eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}
    )
    | -----BEGIN\ [A-Z ]{0,20}PRIVATE\ KEY-----
      (?: [^-]+-----END\ [A-Z ]{0,20}PRIVATE\ KEY-----
        | [\w+/=\s]{64,}+ (?:-----END\ [A-Z ]{0,30})? \.\.\.  # as `shorten` leaves one
      )
    """,
    re.VERBOSE | re.ASCII,
)
# Each shape holds one of these, which are far quicker to look for.
_KEY_HINTS = (
    *("glpat-", "xox", "sk-", "xai-", "pplx-", "hf_", "gsk_", "r8_", "k_live_", "k_test_"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "lsv2_", "AIza", "AKIA", "ASIA"),
    *("ya29.", "eyJ", "-----BEGIN"),
)
_URL_HINTS = ("=", "://", ".com/", ".org/")
# HTTP libraries put the whole URL into their exceptions. A group's name is the secret's.
_IN_URL = lazy_pattern(
    r"""
      [?&] [\w-]{0,30} (?:api[_-]?key|(?:access|private|auth|api)[_-]?token|secret|password) =
      (?P<token> (?=[\w%.~+/=-]{0,200}\d) [\w%.~+/=-]{11,} [\w=] )
    | [?&] (?: key|token|appid|sig | code (?==[\w%.~+/=-]{40}) ) =
      (?P<key> (?=[\w%.~+/=-]{0,200}\d) [\w%.~+/=-]{15,} [\w=] )
    | :// [\w%.~+-]{0,100} : (?P<password> [^\s/@"'<>{}\[\]]{1,200} ) @
    | (?: hooks\.slack\.com/(?:services|triggers|workflows) | discord(?:app)?\.com/api/webhooks ) /
      (?P<webhook> (?:\w+/)+ [\w-]{20,} )
    | api\.telegram\.org/bot (?P<bot> \d+:[\w-]{30,} )
    """,
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)


def shapes_in(text: str) -> Iterator[tuple[int, int, str]]:
    """Gives the span of each string that is shaped like a secret, and a name for it."""
    if any(map(text.__contains__, _KEY_HINTS)):
        yield from ((*found.span(), "key") for found in _KEY_SHAPE.finditer(text))
    for found in _IN_URL.finditer(text) if any(map(text.__contains__, _URL_HINTS)) else ():
        name = found.lastgroup or ""
        value = found[name]
        if not (is_example(value) or (name == "key" and is_made_of_words(value))):
            yield *found.span(name), name
