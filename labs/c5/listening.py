"""Runs in the service's process, where the checks cannot look."""

import logging
import os
import sys
from pathlib import Path

from agenarc.lab.slips import LearnersCode

OWN_CODE = LearnersCode(str(Path(__file__).with_name("assembly.py")))


def keep_own_output(app, work):
    """Sends to own.log whatever the assembly's code logs, at any level, or prints."""
    sys.stdout = sys.stderr = output = (work / "own.log").open("a", buffering=1)
    for descriptor in (1, 2):
        os.dup2(output.fileno(), descriptor)
    for name in ("", "as", "uvicorn", "uvicorn.access"):
        log = logging.getLogger(name)
        quiet = [h for h in log.handlers if not isinstance(h, logging.StreamHandler)]
        log.handlers = [*quiet, logging.NullHandler()]
    logging.getLogger().setLevel(logging.DEBUG)
    make_record = logging.getLogRecordFactory()

    def keep(*args, **options):
        record = make_record(*args, **options)
        if OWN_CODE.holds(record.pathname):
            print(record.levelname, repr(record.getMessage()), file=output)
        return record

    logging.setLogRecordFactory(keep)
