"""AgenArc's pytest plugin: tapes under tests, and cases as tests.

Every pytest run loads this, so it imports the rest of AgenArc only when a test needs it.
"""

from argparse import SUPPRESS
from functools import partial
from typing import TYPE_CHECKING

import pytest

from agenarc._base.exports import load_on_first_use

if TYPE_CHECKING:
    from agenarc.pytest_plugin.finding import case_files_in
    from agenarc.pytest_plugin.suite import Spread, run_suite
else:
    __getattr__ = load_on_first_use(__name__)

__all__ = ["Spread", "case_files_in", "run_suite"]

pytest_plugins = ["agenarc.pytest_plugin.tapes", "agenarc.pytest_plugin.collecting"]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agenarc", "AgenArc tapes and cases")
    add_record = partial(group.addoption, action="store_const", dest="tape_record")
    record_help = "call the real provider, and record the tapes of the selected tests"
    add_record("--tape-record", const="all", help=record_help)
    missing_help = "record only the turns that the tapes lack"
    add_record("--tape-record-missing", const="missing", help=missing_help)
    prove_help = "replay each new recording in a fresh process before it replaces the old tape"
    group.addoption("--tape-prove", action="store_true", help=prove_help)
    group.addoption("--tape-proof", help=SUPPRESS)
    keep_help = "let a provider's failure replace a recorded answer"
    group.addoption("--tape-keep-failures", action="store_true", help=keep_help)
    group.addoption("--case-sweep", action="store_true", help="replay each case under every fault")
    group.addoption("--case-cell", metavar="SITE:FAULT", help="replay each case under one fault")
    group.addoption("--case-audit", action="store_true", help="try each case under worse models")
    group.addoption("--case-mutant", metavar="KIND:SITE", help="try each case under one of them")
    group.addoption(
        "--case-repeat", type=int, default=0, metavar="N", help="rerun under N other hash seeds"
    )
    group.addoption("--case-shard", metavar="I/N", help="run only part I of N of the tests")
    choose = partial(group.addoption, action="append", default=[])
    choose("--case-tag", metavar="TAG", help="run only the cases with this tag")
    choose("--case-variant", metavar="NAME", help="run only this variant of the cases")
    choose("--case-where", metavar="COLUMN=VALUE", help="run only the rows with this cell")
    group.addoption("--case-take", type=int, metavar="N", help="replay only take N of the cases")
    group.addoption("--case-takes", type=int, metavar="K", help="record until there are K takes")
    group.addoption("--case-record", choices=("all", "missing"), help="record the cases' tapes")
    group.addoption("--case-provider", metavar="NAME", help="the provider to record against")
    group.addoption("--case-judge", metavar="NAME", help="the provider that judges rubrics")
    offline_help = "set placeholder keys before collection, and refuse model calls outside any tape"
    parser.addini("tape_offline", offline_help, type="bool", default=False)
