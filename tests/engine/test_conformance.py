"""Each bundle under conformance/ has a case.json with its input and what it must give."""

import json
import shutil
from pathlib import Path

import pytest

BUNDLES = sorted((Path(__file__).parent / "conformance").glob("*.agrc"))


def test_the_bundles_are_there():
    assert len(BUNDLES) >= 15


@pytest.mark.parametrize("mode", ["sync", "async", "parallel"])
@pytest.mark.parametrize("source", BUNDLES, ids=lambda path: path.stem)
def test_conformance(source, mode, tmp_path, cli, provider):
    folder = shutil.copytree(source, tmp_path / source.name)
    case = json.loads((folder / "case.json").read_text())
    expect, replies = case["expect"], list(case.get("model_replies", []))
    provider.answer = lambda body: replies.pop(0)

    done = cli("run", folder, "--input", json.dumps(case["input"]), "--json", "--mode", mode)

    report = json.loads(done.out)
    assert report.keys() == {"status", "run_id", "outputs"}
    assert report["status"] == expect["status"]
    assert done.code == (0 if expect["status"] == "success" else 1)
    for node, ports in expect["outputs"].items():
        assert {port: report["outputs"][node][port] for port in ports} == ports
    assert not report["outputs"].keys() & set(expect.get("not_run", []))
    assert [body["messages"] for body in provider.requests] == expect.get("model_requests", [])
    for body, params in zip(provider.requests, expect.get("model_params", []), strict=True):
        assert {key: body.get(key) for key in params} == params
