"""The clients that the tests' own environment has. tools/clients.py also runs the others."""

import re
import shutil

import pytest

from tests.clients.roster import CLIENTS, HARD_CODED
from tests.clients.trial import JUDGES, try_client, try_hard_coded
from tools.clients import PAGE

AT_HAND = [client for client in CLIENTS if not client.apart]


@pytest.mark.server
@pytest.mark.parametrize("client", AT_HAND, ids=lambda client: client.name)
def test_an_unmodified_agent_earns_a_yes_in_every_column(client, tmp_path):
    trial = try_client(client, tmp_path)
    assert (trial.objections, trial.hits) == ({}, 0), trial.output
    # A judge that could not say no would also accept the cases that are not its own.
    for own, judge in JUDGES.values():
        assert [name for name, case in trial.cases.items() if not judge(case)] == [own]


@pytest.mark.server
@pytest.mark.parametrize("command", HARD_CODED.values(), ids=HARD_CODED)
def test_a_child_with_a_hard_coded_address_does_not_reach_the_provider(command, tmp_path):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    assert try_hard_coded(command, tmp_path)[1] == 0


def test_the_guide_has_a_row_for_each():
    titles = re.findall(r"^\| (.+?) \|.* \| \d+ \|$", PAGE.read_text("utf-8"), re.M)
    assert titles == [*(client.title for client in CLIENTS), *HARD_CODED]
