"""Runs `agenarc` commands in this process, for tests to which a real one adds nothing."""

import io
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess

import pytest

from agenarc.cli import main


def agenarc(*args, check=False):
    with (
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as stop,
    ):
        main([str(arg) for arg in args])
    done = CompletedProcess(args, stop.value.code or 0, out.getvalue(), err.getvalue())
    assert not (check and done.returncode), done.stderr
    return done
