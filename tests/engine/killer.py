"""Runs a bundle once for each moment around a save, and kills it there with SIGKILL.

Run N uses the bundle FOLDER/N/flow.agrc and the home FOLDER/N. Even runs die just before a save,
and odd ones just after. Runs are forked after a run of FOLDER/warm, so that what they load is paid
for once. That flow must have no confined script, whose threads a fork would lack.
"""

import gc
import itertools
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from agenarc.cli import main
from agenarc.engine.checkpoints import CheckpointStore


def run_until(moment, home):
    moments, append = itertools.count(), CheckpointStore.append

    def die_if_due():
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def append_or_die(*arguments):
        die_if_due()
        append(*arguments)
        die_if_due()

    CheckpointStore.append = append_or_die
    run(home)


def run(home):
    os.environ["HOME"] = str(home)
    main(["run", str(home / "flow.agrc"), "--input", f'{{"payload": "run {home.name}"}}'])


if __name__ == "__main__":
    with suppress(SystemExit):
        run(Path(sys.argv[1], "warm"))
    gc.freeze()  # Or each fork would copy every page, to collect it.
    for moment in range(int(sys.argv[2])):
        if not (child := os.fork()):
            run_until(moment, Path(sys.argv[1], str(moment)))
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
