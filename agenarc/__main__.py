"""Starts and ends the `agenarc` command as a process of its own."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def start() -> None:
    gc.disable()  # these imports leave no garbage worth a search
    from agenarc.cli import main

    gc.freeze()
    gc.enable()
    try:
        main()
    except SystemExit as leaving:
        if sys.argv[1:3] == ["lab", "run"] and isinstance(leaving.code, int):
            _leave_at_once(leaving.code)
        raise


def _leave_at_once(status: int) -> None:
    """Spares Python taking its modules apart. Agents ran elsewhere, so none has a file to close."""
    atexit._run_exitfuncs()
    with suppress(OSError, ValueError, AttributeError):  # Python then reports it as it leaves
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    start()
