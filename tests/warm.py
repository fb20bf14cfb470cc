"""Runs Python in forks of an interpreter that has imported the libraries, which takes seconds.

A fork has its own environment, folder and output, and ends as an interpreter does. What is settled
as one starts is the same for all: the hash seed, PYTHONPATH, and the modules that are loaded.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path

PATIENCE = 180
LOADED = [
    "agenarc.cli.lab",
    "agenarc.lab.mutants",
    "agenarc.lab.runner",
    "agenarc.lab.stage.flow",
    "httpcore2",
    "openai.resources.chat.completions",
]


def run_in_fork(arguments, cwd, env, also=()):
    """Runs `python -m MODULE ...` or `python -c CODE ...`, with this whole environment.

    `also` names further modules to load ahead, in an interpreter of their own.
    """
    template = _template(also)
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"{folder}/out", f"{folder}/err"]
        print(json.dumps([arguments, str(cwd), env, outputs]), file=template.stdin, flush=True)
        code = int(template.stdout.readline())
        texts = [Path(name).read_text("utf-8") for name in outputs]
    return subprocess.CompletedProcess(arguments, code, *texts)


@cache
def _template(also):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    template = subprocess.Popen([sys.executable, "-P", __file__, *also], **pipes)
    atexit.register(template.communicate)
    return template


def _next_fork():
    """Returns only in a fork, with its request. The template reports how each one ended."""
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)


def _become(arguments, cwd, env, outputs):
    signal.alarm(PATIENCE)
    for number, name in enumerate([os.devnull, *outputs]):
        os.dup2(opened := os.open(name, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
        os.close(opened)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.path.insert(0, cwd)
    flag, program, *rest = arguments
    sys.argv = [flag, *rest]
    if flag == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})


if __name__ == "__main__":
    gc.disable()
    for module in [*LOADED, *sys.argv[1:]]:
        import_module(module)
    gc.freeze()
    gc.enable()
    _become(*_next_fork())
