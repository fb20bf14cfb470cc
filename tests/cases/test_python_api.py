import json
from contextlib import closing

import pytest

from agenarc.cases import CaseRunner, load_cases, run_case
from agenarc.errors import FileError
from agenarc.reports import Ending
from tests.cases.conftest import chat, say


def test_a_case_runs_from_python_and_a_failed_one_is_false(suite, monkeypatch):
    monkeypatch.chdir(suite.folder)
    rows = [{"id": "right", "said": "Hi"}, {"id": "wrong", "said": "Ho"}]
    suite.add("a", "retrying", chat(reply="Hi"), turns=[say("{{said}}")], rows=rows)
    right = run_case("a.case.yaml::right", sweep=True)
    assert right
    assert (right.id, right.calls) == ("a.case.yaml::right", 1)
    assert {cell.outcome for cell in right.sweep} == {"recovered"}
    wrong = run_case(load_cases("a.case.yaml")[1])
    assert not wrong
    assert (wrong.verdict, wrong.ending, wrong.actual) == ("failed", Ending.FINISHED, '"Ho"')
    for address, message in (("a.case.yaml", "has 2 rows"), ("a.case.yaml::x", "has no row 'x'")):
        with pytest.raises(FileError, match=message):
            run_case(address)


def test_a_runner_that_is_kept_sees_edits_and_new_variables(suite, monkeypatch):
    def log(name):
        nodes = [{"id": name, "type": "Log", "label": name}]
        suite.write("flow.json", json.dumps({"version": "1.0.0", "nodes": nodes, "edges": []}))

    log("one")
    suite.add("flow", {"flow": "flow.json"}, chat(outputs={"keys(@)": ["one"]}))
    suite.write("reader.py", "import os\ndef read(text): return os.environ['SHOP_MODE']")
    suite.add("env", {"python": "reader:read"}, chat(reply="open"))
    monkeypatch.setenv("SHOP_MODE", "open")
    (flow,), (env,) = (load_cases(suite.folder / f"{name}.case.yaml") for name in ("flow", "env"))
    with closing(CaseRunner()) as runner:
        assert runner.run(flow)
        log("another")
        assert runner.run(flow).actual == 'keys(@) is ["another"]'
        assert runner.run(env)
        monkeypatch.setenv("SHOP_MODE", "shut")
        assert runner.run(env).actual == '"shut"'
