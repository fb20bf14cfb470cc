import os
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import httpx2
import openai

from agenarc._base.documents import parse_yaml, read_text
from agenarc.cli import main
from tests.warm import run_in_fork

ROOT = Path(__file__).parents[1]
# Only ever used with an injected or intercepting transport; the name cannot resolve.
NOWHERE = "http://provider.invalid"


def read_yaml(path):
    return parse_yaml(read_text(path), path)


def as_variables(env):
    return {name: str(value) for name, value in (env or {}).items()}


def run_python(*args, cwd=ROOT, env=None, **options):
    return subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env=os.environ | as_variables(env),
        capture_output=True,
        encoding="utf-8",
        timeout=180,
        **options,
    )


def agenarc(*args, **options):
    return run_python("-m", "agenarc", *args, **options)


def python_in_fork(*args, cwd=ROOT, env=None):
    """Like `run_python` with -m or -c, in a process that has done its imports. See warm.py."""
    if not hasattr(os, "fork"):
        return run_python(*args, cwd=cwd, env=env)
    return run_in_fork(list(map(str, args)), cwd, os.environ | as_variables(env))


def agenarc_in_fork(*args, **options):
    return python_in_fork("-m", "agenarc", *args, **options)


def agenarc_in_process(*args, cwd=ROOT, env=None):
    """Like `agenarc`, without the second that a new interpreter takes."""
    code, as_text = 0, {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    with (
        # Files, so that what a fork prints is caught too.
        tempfile.TemporaryFile("a+", **as_text) as out,
        tempfile.TemporaryFile("a+", **as_text) as err,
        chdir(cwd),
        mock.patch.dict(os.environ, as_variables(env)),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main(list(map(str, args)))
        except SystemExit as end:
            code = end.code or 0
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(args, code, out.read(), err.read())


def openai_client(player, base_url=f"{NOWHERE}/v1", api_key="unused", max_retries=0):
    http = httpx2.Client(transport=player.transport())
    return openai.OpenAI(
        base_url=base_url, api_key=api_key, max_retries=max_retries, http_client=http
    )


def user(text):
    return {"role": "user", "content": text}


def system(text):
    return {"role": "system", "content": text}


def calling(*call_ids, name="lookup", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    calls = [{"id": id_, "type": "function", "function": function} for id_ in call_ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def chat(client, *messages, model="m", **settings):
    messages = [user(m) if isinstance(m, str) else m for m in messages]
    return client.chat.completions.create(model=model, messages=messages, **settings)


def ask(client, *messages, **settings):
    return chat(client, *messages, **settings).choices[0].message.content


def client_for(upstream, api_key="unused", max_retries=0, **options):
    """An unmodified client, which reaches the upstream unless a tape intercepts it."""
    return openai.OpenAI(
        base_url=f"{upstream.url}/v1", api_key=api_key, max_retries=max_retries, **options
    )
