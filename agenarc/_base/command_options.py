"""Finds the passwords and keys that a command is given, on a line or as a printed list."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from agenarc._base.named_values import MORE_THAN_A_VALUE, Named
from agenarc._base.ordinary_values import is_made_of_words
from agenarc._base.patterns import lazy_pattern

_GAP = r"""(?:(?:\ ++(?:\\+r?\n\ *+)?|\\*+["'](?:,\s*+|\ ))(?:\\*+["'])?)"""
_END_OF_AN_ITEM = r"""(?:\\*+["'],)?+"""
# Atomic, since a quote that may be read in two ways would double the work each time.
_WITHIN_A_COMMAND = (
    r"""(?>(?!(?<!\S)&&|&&(?!\w+=))[^\n|;'"]|'[^'\n]{0,200}+'|"[^"\n]{0,200}+"|['"]|(?<=\\)\n)"""
)
_OPTION_START = r"""["']?(?<![^\s"'])"""
_VALUE = r"""(?![-$`])([^\s"'`\\]{6,4096}+)"""
_ACCOUNT = r"""[^\s:"'`\\]*+:(?!//|\d++/)[^\s"'`\\]*+"""
_QUOTED_WORDS = lazy_pattern(
    r"""(--\w[\w-]{2,60}+)(?:=| |\\*+['"], )(\\*+['"])([^'"\n\\]{6,200}+)\2"""
)
_ACCOUNT_IN_CODE = lazy_pattern(
    r"""(?:(?:auth|AUTH)['"]?(?:\ ?=\ ?|:\ ) | (?:Basic|Digest|Proxy|Ntlm)Auth) \( \s*+
    (?: ['"]([^'"\n]{0,200}+)['"] | [\w.]++ ) , \s*+ ['"]([^'"\n\\]{0,4096}+)['"]""",
    re.VERBOSE,
)
_LONG_OPTION = lazy_pattern(rf"""(--(?<![^\s"']--)\w[\w-]{{2,60}}+){_GAP}{_VALUE}""")
_SWITCH = lazy_pattern(r"--(?:no|ask|prompt|show|with|use|skip)-")

# In other commands the same letter is a port, a user or a folder.
_PASSWORD_OPTIONS = {
    "curl": rf"(?:-[a-zA-Z]{{0,6}}u{_GAP}?|--user(?:={_GAP}?|{_GAP}))({_ACCOUNT})",
    "http": rf"(?:-a{_GAP}|--auth(?:={_GAP}?|{_GAP}))({_ACCOUNT}|[\w.-]{{12,}}+(?!:))",  # HTTPie
    "xh": rf"-a{_GAP}({_ACCOUNT})",
    "mysql": rf"""-p(?:\\*+["'])?{_VALUE}""",
    "sshpass": rf"-p{_GAP}?{_VALUE}",
    "login": rf"-p{_GAP}{_VALUE}",
    "redis-cli": rf"-a{_GAP}{_VALUE}",
}
_IS_RUN = {  # else the word is too common
    "login": lazy_pattern(rf"\b(?:docker|podman|skopeo|registry|az|oc|cf){_GAP}login\b"),
    "http": lazy_pattern(r"""http(?:(?<![\w/-]http)|(?<=bin/http))s?[ '"]"""),
    "xh": lazy_pattern(r"xh(?<!\wxh) "),
    "mysql": lazy_pattern(r"mysql(?<!/lib/mysql)(?<!/etc/mysql)(?<!/log/mysql)"),
}
_SHORTEST_KEY_AS_A_USER = 16
_COMMANDS = {
    command: lazy_pattern(
        rf"""{command}{_END_OF_AN_ITEM} (?:(?!{command}){_WITHIN_A_COMMAND}){{0,400}}?
        {_OPTION_START}{option}""",
        re.VERBOSE,
    )
    for command, option in _PASSWORD_OPTIONS.items()
}


def credentials_in_commands(text: str) -> Iterator[Named]:
    """Gives the name and the value of each long option, and the passwords of well-known tools."""
    for name, spelled in _LONG_OPTION.findall(text):
        value = spelled.rstrip(".,;)")
        is_switch = _SWITCH.match(name) and is_made_of_words(value)
        if not (is_switch or MORE_THAN_A_VALUE.fullmatch(value) or value[:3] == "id="):
            yield name, value
    for command, pattern in _COMMANDS.items():
        if command in text and (command not in _IS_RUN or _IS_RUN[command].search(text)):
            for value in pattern.findall(text):
                parts = secrets_of_account(value) if command in ("curl", "http", "xh") else [value]
                yield from (("password", part) for part in parts)


def credentials_in_arguments(items: Sequence[Any]) -> Iterator[Named]:
    """Reads a command that is given as a list, where no sign in a value is the shell's."""
    yield from credentials_in_commands(" ".join(words := [str(item) for item in items]))
    for name, value in pairwise(words):
        looks_like_syntax = value.startswith(("-", "$")) and not value.startswith("--")
        if looks_like_syntax and name.startswith("--") and not _SWITCH.match(name):
            yield name, value


def phrases_in_commands(text: str) -> Iterator[Named]:
    """Gives the long options whose values have spaces, and so are in quotes."""
    found = _QUOTED_WORDS.findall(text) if "--" in text else ()
    return ((name, value) for name, _, value in found if " " in value and "$" not in value[0])


def credentials_in_code(text: str) -> Iterator[Named]:
    """Reads an account as HTTP clients take it, as in `auth=("ann", "...")`."""
    for user, password in _ACCOUNT_IN_CODE.findall(text) if "uth" in text or "AUTH" in text else ():
        yield from (("password", part) for part in secrets_of_account(f"{user}:{password}"))


def secrets_of_account(account: str) -> list[str]:
    """Reads `user:password`. Some services take a key as the user, and ignore what follows."""
    user, _, password = account.partition(":")
    is_key = len(user) >= _SHORTEST_KEY_AS_A_USER and user.isalnum() and not is_made_of_words(user)
    return (
        [password, user]
        if password and is_key and is_made_of_words(password)
        else [password or user]
    )
