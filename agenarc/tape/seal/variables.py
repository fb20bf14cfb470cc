"""The environment variables that point a child process's SDKs at a tape."""

import os
from collections.abc import Mapping

from agenarc.tape.adapters.environment import PLACEHOLDER_KEY, key_variables
from agenarc.tape.dialects.registry import all_dialects
from agenarc.tape.recording.addresses import recording_variables

# Uploads of traces come on a timer, and are of no use on replay.
_NO_TRACING = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
}


def child_environment(
    url: str, recording: bool, given: Mapping[str, str] = os.environ
) -> dict[str, str]:
    """Copies the environment and points it at a tape server. Replay hands on no real key.

    Addresses that were `given` for this child alone are kept.
    """
    variables = {"AGENARC_TAPE_URL": url}
    if recording:
        variables |= recording_variables(url)
    else:
        for dialect in all_dialects():
            variables |= dialect.environment(url, False)
    for name, value in variables.items():
        if url in value and given.get(name) not in (None, os.environ.get(name)):
            variables[name] = given[name]
    for name in ("no_proxy", "NO_PROXY"):
        if (bypassed := given.get(name, "")) != "*":
            variables[name] = ",".join(filter(None, [bypassed, "127.0.0.1"]))
    if not recording:
        variables |= dict.fromkeys(sorted(key_variables()), PLACEHOLDER_KEY) | _NO_TRACING
    return {**given, **variables}
