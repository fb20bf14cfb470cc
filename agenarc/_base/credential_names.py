"""What a name says of its value: that of a variable, a field, a URL's parameter or a header."""

import re
from functools import lru_cache
from typing import Literal

from agenarc._base.patterns import lazy_pattern

_SECRET_VARIABLE = lazy_pattern(
    r"(?:(?:^|_)(?:API_?KEY|ACCESS_KEY|SECRET_KEY|TOKEN|SECRET)|PASSWORD)$"
)
_PASSWORD_VARIABLE = lazy_pattern(
    r"(?:PASS(?:WORD|WD|PHRASE)|(?:^|_|DB|PG|SQL|SSH|SMTP|FTP|ADMIN|ROOT)PASS|_PWD?)(?:_\d+)?$"
)
_MAYBE_SECRET_VARIABLE = lazy_pattern(
    r"(?:^|_)(?:KEY|PASS|PASSWD|AUTH|CREDENTIALS?|DSN|TOKEN)(?:_|$)"
)
_SECRET_IF_NOT_WORDS = lazy_pattern(
    r"(?:^|_)(?:(?:API|AUTH|ACCESS|SECRET|PRIVATE)?(?:KEY|TOKEN)S?|SECRETS?|PASSWORD|AUTH"
    r"|AUTHORIZATION|CREDENTIALS?|PAT|JWT|BEARER|COOKIE|SALT)(?:_|$)"
)
_NO_CREDENTIAL = lazy_pattern(
    r"(?:^|_)(?:PUBLIC|PUBLISHABLE|CACHE|IDEMPOTENCY|PARTITION|SORT|ROUTING|OBJECT|GPG)_KEY"
    r"|_(?:FILE|PATH|DIR|SOCK|URL|URI|ENDPOINT|HOST|DOMAIN|NAME|ID|ARN|TYPE|HEADER|PREFIX|USER)$"
    r"|_(?:IMAGE|MODEL|REGION|VERSION)$"
)
_OF_A_TABLE = lazy_pattern(r"PRIMARY|FOREIGN|UNIQUE|LOOKUP|COLUMN|FIELD")
_HOOK_VARIABLE = lazy_pattern(r"(?:^|_)(?:WEB)?HOOK")

# The names below are as `in_words` gives them.
_RECORD = (
    r"(?:tenant|customer|org|organi[sz]ation|team|workspace|project|space|issue|ticket|order|item"
    r"|product|store|shard|row|region|feature|flag|experiment|s3|partition|routing|cache|sort"
    r"|object|company|namespace|dataset|collection|document|bucket|entity|record|foreign|lookup)"
)
_KEY_OF_A_RECORD = lazy_pattern(rf"(?:.*_)?{_RECORD}_keys?(?:_\d+)?")
_ANY_KEY = lazy_pattern(r"(?:.*_)?keys?(?:_.*)?")
_SERVICES = "openai|anthropic|gemini|stripe|sendgrid|twilio|mailgun|supabase|pinecone|tavily"
_OPENS_SOMETHING = lazy_pattern(
    r"(?:^|_)(?:api|auth\w*|access|secret|private|token|password|jwt|sign(?:ing)?|encryption|master"
    rf"|admin|service|license|subscription|webhook|ssh|deploy|consumer|hmac|write|google|azure|aws"
    rf"|{_SERVICES})(?:_|$)"
)
_CALLS_IT_A_KEY = lazy_pattern(
    rf"(?:\b|_)(?:(?P<record>{_RECORD}[ _-]?)?(?:api)?key|bearer|token|secret|password|credentials?"
    r"|auth\w*)(?: is| was| provided)?\W{1,8}$",
    re.IGNORECASE,
)
_CREDENTIAL_FIELD = lazy_pattern(
    r"(?:.*[_-])?(?:api[_-]?key|(?:access|refresh|id|api|auth|authorization|security|bearer|bot"
    r"|identity|subject)[_-]?token|(?:client)?[_-]?secret|(?:secret|access|subscription|private)[_-]?key"
    r"|pass(?:word|wd|phrase))|(?:(?:proxy|http|x)[_-])?authorization"
    r"|x_(?:amz|goog)_(?:signature|credential)",
    re.IGNORECASE,
)
_MAYBE_PASSWORD = lazy_pattern(r"(?:.*_)?(?:pass|pwd|pw|passcode)")
_OF_AN_ACCOUNT = lazy_pattern(
    r"(?:.*_)?(?:db|database|pg|postgres|mysql|sql|redis|mongo|smtp|e?mail|imap|s?ftp|ssh|ldap"
    r"|proxy|admin|root|user|login|auth)_(?:pass|pwd|pw)"
)
_ANOTHER_PASS = lazy_pattern(
    r"(?:.*_)?(?:first|second|third|last|final|next|single|multi|forward|backward|render|boarding"
    r"|day|season|gate|bus|rail|guest_day|tests?|checks?|all|must|did|low|high|band)_pass"
)

# These are as `_bare` gives them.
_CREDENTIAL_PARAMETER = lazy_pattern(
    r"(?:private|personal|oauth|job|deploy|admin|app|user|client|secret|license)token"
    r"|(?:hapi|app|auth|license|consumer|master|functions?)key|pwd|pass(?:code)?|jwt"
    r"|(?:auth|authorization|device)code|(?:code|oauth)verifier|oauthsignature"
)
_PARAMETERS_IF_NOT_WORDS = {"key", "token", "auth", "appid", "sig", "signature"}
_NOT_A_PLACE = r"(?!.*(?:page|next|continuation|cursor|sync|delta|skip|resume|starting))"
_PARAMETER_IF_RANDOM = lazy_pattern(
    r"code|ticket|credentials?|bearer|hmac|otp|(?:session|user|client|account|service)key"
    rf"|{_NOT_A_PLACE}.*token"
)
_FIELD_IF_RANDOM = lazy_pattern(
    rf"{_NOT_A_PLACE}(?!.*(?:idempotency|request|pagination|payment|card|lock|change|version))"
    r"(?!(?:from|to|in|out|input|output|base|quote|buy|sell|src|dst|source|target|client)token).*token"
    r"|(?:client|saml)?assertion|.*jwt|.*credentials?|(?:oauth2?)?bearer|.*secret(?:string|value|text|binary)"
    r"|(?:hapi|app|auth|license|consumer|master|account|signing|encryption)key"
    rf"|(?:{_SERVICES})key"
)

# These are headers' names, in lower case.
_CREDENTIAL_HEADER = lazy_pattern(
    r"auth(?!or\b)|cookie|token|secret|password|signature|credential|jwt|(?<!idempotency-)key"
)
_ABOUT_CREDENTIALS = lazy_pattern(
    r"\b(?:(?:rate)?limit|count|tokens|usage|spend|cost|budget|authenticate|scopes|expir\w+)\b"
)
_PLACE_IN_A_LIST = lazy_pattern(r"\b(?:page|continuation|next|cursor|cache|surrogate)\b")
_SURE_HEADER = lazy_pattern(r"auth(?!or\b)|api-?key|access|secret|password")
_KEY_TO_A_SERVICE = lazy_pattern(r"(?:subscription|license|private|app|admin|master)-?key")
_SESSION_HEADER = lazy_pattern(r"session|pass|bearer")
_PREFERENCE = lazy_pattern(r"lang|locale|theme|zone|tz|region|country|currency|team|route", re.I)


@lru_cache(maxsize=4096)
def in_words(name: str) -> str:
    """Spells a name as `api_key`, however its words were joined."""
    return re.sub("[-. ]|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _bare(name: str) -> str:
    return in_words(name).replace("_", "")


def is_secret_name(name: str) -> bool:
    return _SECRET_VARIABLE.search(name.upper()) is not None


def may_name_a_secret(name: str) -> bool:
    """Tests a name more widely than `is_secret_name`, for the variables that a bundle reads."""
    return is_secret_name(name) or _MAYBE_SECRET_VARIABLE.search(name.upper()) is not None


def names_password_variable(name: str) -> bool:
    return _PASSWORD_VARIABLE.search(name) is not None


def suggests_secret_variable(name: str) -> bool:
    """Whether a variable of that name holds a secret unless its value is words or a path."""
    return bool(_SECRET_IF_NOT_WORDS.search(name) and not _NO_CREDENTIAL.search(name))


def names_a_column(name: str) -> bool:
    return _OF_A_TABLE.search(name) is not None


def names_a_webhook(name: str) -> bool:
    return _HOOK_VARIABLE.search(name) is not None


@lru_cache(maxsize=4096)
def names_a_record(name: str) -> bool:
    """Whether it is a name like `TENANT_KEY`, whose key more likely picks a thing than opens it."""
    return _KEY_OF_A_RECORD.fullmatch(in_words(name)) is not None


@lru_cache(maxsize=4096)
def may_name_an_id(name: str) -> bool:
    """Whether it is a name like `SHOP_KEY`, which leaves open what the key is for."""
    words = in_words(name)
    is_open = _ANY_KEY.fullmatch(words) and not _OPENS_SOMETHING.search(words)
    return bool(is_open) or names_a_record(name)


def announces_a_credential(lead: str) -> bool:
    """Whether the words before a value call it one, as `Bearer` does and `tenant key:` does not."""
    found = _CALLS_IT_A_KEY.search(lead)
    return bool(found and not found["record"])


def names_secret_setting(name: str) -> bool:
    """Whether a plugin's setting of that name, in any spelling, is a secret."""
    words = in_words(name)
    is_password = _OF_AN_ACCOUNT.fullmatch(words) is not None
    return is_password or is_secret_name(words) or is_secret_name(words.removesuffix("s"))


@lru_cache(maxsize=4096)
def names_credential(name: str | None) -> bool:
    """Whether a field or a parameter of that name holds a credential, whatever its value."""
    return _CREDENTIAL_FIELD.fullmatch(in_words(name or "")) is not None


@lru_cache(maxsize=4096)
def suggests_token(name: str) -> bool:
    """Whether a field of that name holds a credential if its value looks random."""
    return _FIELD_IF_RANDOM.fullmatch(_bare(name)) is not None


def kind_of_pass(name: str) -> Literal["password", "unclear", "another"] | None:
    """Tells `db_pass` from `pass` and from `boarding_pass`. Gives None for any other name."""
    if "pass" not in name and "pw" not in name:
        return None
    if _ANOTHER_PASS.fullmatch(name):
        return "another"
    if _OF_AN_ACCOUNT.fullmatch(name):
        return "password"
    return "unclear" if _MAYBE_PASSWORD.fullmatch(name) else None


def names_credential_parameter(name: str) -> bool:
    """Whether a URL's parameter of that name holds a credential, though a field's may not."""
    return _CREDENTIAL_PARAMETER.fullmatch(_bare(name)) is not None


def suggests_credential_parameter(name: str) -> bool:
    """Whether a URL's parameter of that name holds a credential if its value looks random."""
    return _PARAMETER_IF_RANDOM.fullmatch(_bare(name)) is not None


def names_key_parameter(name: str) -> bool:
    """Whether a URL's parameter of that name holds a credential unless its value is words."""
    return name.lower() in _PARAMETERS_IF_NOT_WORDS


def may_name_credential(parameter: str) -> bool:
    """Whether a parameter of that name in a URL may hold a credential."""
    is_sure = names_credential(parameter) or names_credential_parameter(parameter)
    return is_sure or names_key_parameter(parameter)


@lru_cache(maxsize=1024)
def may_be_credential(header: str) -> bool:
    """Whether a header of that name may hold a credential."""
    return _CREDENTIAL_HEADER.search(header) is not None


def surely_holds_credential(header: str) -> bool:
    """Whether such a header is secret even if its value is words, unlike `x-routing-key`."""
    return bool(
        _SURE_HEADER.search(header) or "key" not in header or _KEY_TO_A_SERVICE.search(header)
    )


@lru_cache(maxsize=1024)
def hands_out_credential(header: str) -> bool:
    """Whether a response's header holds one, and does not only count tokens or ask for a key."""
    is_a_place = _PLACE_IN_A_LIST.search(header) and not _SURE_HEADER.search(header)
    return may_be_credential(header) and not (is_a_place or _ABOUT_CREDENTIALS.search(header))


def passes_on_credential(header: str) -> bool:
    """Whether a header that a body gives for another server holds a credential or a session."""
    return hands_out_credential(header) or _SESSION_HEADER.search(header) is not None


def names_a_preference(cookie: str) -> bool:
    return _PREFERENCE.search(cookie) is not None
