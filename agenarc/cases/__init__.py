"""Cases: checks without Python, in `NAME.case.yaml`.

pytest collects them (`plugin`). Each attempt at one runs in a child process (`pool`, `worker`,
`attempt`), so that a target which hangs or crashes costs only its own case.
"""

from typing import TYPE_CHECKING

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.cases.file.loader import Case, load_cases
    from agenarc.cases.file.schema import CaseFile
    from agenarc.cases.run.case import evaluate, first_job
    from agenarc.cases.run.jobs import CaseMode
    from agenarc.cases.run.pool import Pool
    from agenarc.cases.starter import SUITE, write_starter_suite
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = [
    "SUITE",
    "Case",
    "CaseFile",
    "CaseMode",
    "Pool",
    "evaluate",
    "first_job",
    "load_cases",
    "write_starter_suite",
]
