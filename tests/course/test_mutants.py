import re
import shutil

import pytest

from agenarc.lab.catalog import bundled_labs
from tests.course.conftest import require
from tests.support import ROOT

SERVICES = [lab for lab in bundled_labs() if not lab.grades_flow]
# In groups, since each process has to import AgentScope.
GROUPS = [*(SERVICES[n::3] for n in range(3)), [x for x in bundled_labs() if x.grades_flow]]


@pytest.mark.parametrize("labs", GROUPS, ids=lambda labs: "-".join(lab.id for lab in labs))
@pytest.mark.server
def test_every_check_turns_red_for_a_mutant_and_every_starter_fails(learner, labs):
    require(*(need for lab in labs for need in lab.about.needs))
    code, output = learner("mutants", *(lab.id for lab in labs))
    assert code == 0, output
    assert output.count("ok    the starter") == len(labs)
    naming_the_todo = re.findall("the starter: .*TODO in the assembly", output)
    assert len(naming_the_todo) == sum(not lab.grades_flow for lab in labs), output
    assert output.count("  ok  ") == sum(len(lab.about.mutants) + 2 for lab in labs)
    assert learner.leftovers() == []


def test_a_bare_check_a_survivor_and_a_wrong_reason_are_all_reported(learner):
    lab = shutil.copytree(ROOT / "labs/g2", learner.folder / "mine")
    with (lab / "checks.py").open("a") as checks:
        checks.write("\n\ndef test_always(evidence):\n    evidence('fine')\n")
    about = (lab / "lab.yaml").read_text()
    about = about.replace('"max_iterations": 5', '"max_iterations":3')
    (lab / "lab.yaml").write_text(about.replace("saying: the number of laps", "saying: other"))
    code, output = learner("mutants", "mine")
    assert code == 1
    assert "WRONG every check has a mutant: none for always" in output
    assert "WRONG a looser limit: limit: passed" in output
    assert "WRONG a loop that ends too soon: loop: failed" in output
    assert output.count("WRONG") == 3
