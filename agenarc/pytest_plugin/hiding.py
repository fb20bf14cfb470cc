"""Cleans what pytest shows of a test, since a replay writes the real values back into replies."""

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any

import pytest

from agenarc._base.secrets import REDACTED, Secrets
from agenarc._base.text_edits import map_text

_SHORTEST_PIECE = 4
# pytest and unittest cut long values in the middle, and skip what two texts begin with alike.
_CUT = re.compile(r"(\.\.\.|\[\d+ chars\]|^(?:E +| +)[-+] )", re.MULTILINE)


def cleaned_output(text: str, secrets: Secrets) -> str:
    """Also hides the text's own fields. A tape must not learn those, as a replay may log less."""
    (wider := copy(secrets)).add_fields(text)
    return wider.text(text)


def hide_secrets_in(
    report: Any, clean: Callable[[str], str], secrets: Secrets, config: pytest.Config
) -> None:
    """Has `clean` hide the secrets in a report's traceback, captured output and properties."""
    report.sections = [
        (title, cleaned_output(clean(text), secrets)) for title, text in report.sections
    ]
    report.user_properties = _cleaned_pairs(report.user_properties, clean)
    if reason := getattr(report, "wasxfail", None):
        report.wasxfail = clean(reason)
    if isinstance(report.longrepr, tuple):  # the place of a skip, and its reason
        report.longrepr = (*report.longrepr[:-1], clean(report.longrepr[-1]))
        return

    def hide(text: str, key: str | None = None) -> str:
        return _without_pieces(clean(text), [secret.value for secret in secrets.learned()])

    if hide(report.longreprtext) != report.longreprtext:
        data = config.hook.pytest_report_to_serializable(config=config, report=report)
        data["longrepr"] = map_text(data["longrepr"], hide)
        cleaned = config.hook.pytest_report_from_serializable(config=config, data=data)
        report.longrepr = cleaned.longrepr


def hide_secrets_in_junit(clean: Callable[[str], str], config: pytest.Config) -> None:
    """Cleans what `record_testsuite_property` and `record_xml_attribute` write past the report."""
    for junit in config.pluginmanager.get_plugins():
        if hasattr(junit, "global_properties"):
            junit.global_properties[:] = _cleaned_pairs(junit.global_properties, clean)
            for case in junit.node_reporters.values():
                case.attrs.update(_cleaned_pairs(case.attrs.items(), clean))


def _cleaned_pairs(
    pairs: Iterable[tuple[str, Any]], clean: Callable[[str], str]
) -> list[tuple[str, Any]]:
    return [
        (clean(str(name)), value if (text := clean(str(value))) == str(value) else text)
        for name, value in pairs
    ]


def _without_pieces(text: str, secrets: Sequence[str]) -> str:
    """Hides the start or the end of a secret that a cut has left."""
    parts = _CUT.split(text)
    for at in range(1, len(parts), 2):
        for secret in secrets:
            sizes = range(len(secret) - 1, _SHORTEST_PIECE - 1, -1)
            if size := next((n for n in sizes if parts[at - 1].endswith(secret[:n])), 0):
                parts[at - 1] = parts[at - 1][:-size] + REDACTED
            if size := next((n for n in sizes if parts[at + 1].startswith(secret[-n:])), 0):
                parts[at + 1] = REDACTED + parts[at + 1][size:]
    return "".join(parts)
