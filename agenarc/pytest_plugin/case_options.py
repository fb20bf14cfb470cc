"""Lets pytest collect cases. Every pytest run loads this, so it imports the rest late."""

import argparse
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agenarc-cases", "AgenArc cases")
    group.addoption("--case-sweep", action="store_true", help="replay each case under every fault")
    group.addoption("--case-cell", metavar="SITE:FAULT", help="replay each case under one fault")
    group.addoption(
        "--case-repeat", type=int, default=0, metavar="N", help="rerun under N other hash seeds"
    )
    group.addoption("--case-shard", metavar="I/N", help="run only part I of N of the tests")
    group.addoption("--case-record", choices=("all", "missing"), help="record the cases' tapes")
    group.addoption("--case-provider", metavar="NAME", help="the provider to record against")
    # Only for `agenarc lab run`, where no plugin can skip a case and no option stops the run early.
    group.addoption("--case-ahead", action="store_true", help=argparse.SUPPRESS)
    # xdist refuses to hand a path argument to a remote worker unless it has copied it there.
    group.addoption("--case-target", action="append", help=argparse.SUPPRESS)


def pytest_configure(config: pytest.Config) -> None:
    config.args = config.getoption("case_target") or config.args


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith((".case.yaml", ".case.yml")):
        return None
    from agenarc.pytest_plugin.cases import CaseCollector

    return CaseCollector.from_parent(parent, path=file_path)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if shard := config.getoption("case_shard"):
        number, count = map(int, shard.split("/"))
        own = {item.nodeid for item in sorted(items, key=lambda i: i.nodeid)[number - 1 :: count]}
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid not in own])
        items[:] = [item for item in items if item.nodeid in own]
