"""Sets the environment variables that SDKs read, here and for child processes."""

import os
from collections.abc import Mapping
from contextlib import ExitStack

from agenarc.tape.adapters.interception import ProcessPatch
from agenarc.tape.dialects.registry import all_dialects

PLACEHOLDER_KEY = "agenarc-placeholder-key"
"""What an SDK gets for a key on replay, so that it starts without a real one."""
# A child's uploads cannot be intercepted, and would go to the framework's own host.
_NO_TRACING = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
}


def _key_variables() -> set[str]:
    return {name for dialect in all_dialects() for name in dialect.key_variables}


def _set_for_now(undo: ExitStack, name: str, value: str) -> None:
    if name in os.environ:
        undo.callback(os.environ.__setitem__, name, os.environ[name])
    else:
        undo.callback(os.environ.pop, name, None)
    os.environ[name] = value


def _supply_keys(undo: ExitStack) -> None:
    for name in _key_variables():
        if not os.environ.get(name):
            _set_for_now(undo, name, PLACEHOLDER_KEY)


def _bypass_proxies(undo: ExitStack) -> None:
    """Turns proxies off: through one on loopback, the guard would not see where a call goes."""
    for name in ("no_proxy", "NO_PROXY"):
        _set_for_now(undo, name, "*")


placeholder_keys = ProcessPatch(_supply_keys)
"""While `.held()`, each provider's key variable that is not set holds a placeholder."""
no_proxies = ProcessPatch(_bypass_proxies)
"""While `.held()`, clients that read the environment use no proxy."""


def child_environment(
    url: str, recording: bool, given: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Copies the environment and points it at a tape server. Replay hands on no real key.

    Addresses that were `given` for this child alone are kept.
    """
    variables = {"AGENARC_TAPE_URL": url}
    for dialect in all_dialects():
        variables |= dialect.environment(url, recording)
    for name, value in variables.items():
        if url in value and given.get(name) not in (None, os.environ.get(name)):
            variables[name] = given[name]
    for name in ("no_proxy", "NO_PROXY"):
        if (bypassed := given.get(name, "")) != "*":
            variables[name] = ",".join(filter(None, [bypassed, "127.0.0.1"]))
    if not recording:
        variables |= dict.fromkeys(sorted(_key_variables()), PLACEHOLDER_KEY) | _NO_TRACING
    return {**given, **variables}
