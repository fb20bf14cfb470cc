import pytest

from tests.support import agenarc, run_python
from tests.upstream import saying

ON_ANOTHER_DAY = """
import datetime, sys, time_machine
from agenarc.cli import main
with time_machine.travel(datetime.datetime.now() + datetime.timedelta(40)):
    main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("protocol", "path"), [("openai", "/chat/completions"), ("anthropic", "/messages")]
)
@pytest.mark.server
def test_a_lab_records_and_replays_on_another_day_in_another_folder(
    upstream, tmp_path, home, protocol, path
):
    key = "the-providers-own-key"
    (home / ".agenarc").mkdir()
    (home / ".agenarc/config.yaml").write_text(
        f"providers:\n  local: {{default_model: tiny, protocol: {protocol}, api_key: {key}}}"
    )
    upstream.answers(saying("Here ", "I am."))
    provider = {"AGENARC_LOCAL_BASE_URL": f"{upstream.url}/v1"}
    recorded = agenarc("lab", "record", "c1", "--provider", "local", cwd=tmp_path, env=provider)
    assert recorded.returncode == 0, recorded.stdout + recorded.stderr
    (request,) = upstream.requests
    assert (request.path, request.prompt.model) == (f"/v1{path}", "tiny")
    assert request.headers["authorization"] == f"Bearer {key}"
    assert "x-agenarc-made" not in request.headers
    tape = (tmp_path / "tapes/c1.tape.yaml").read_text()
    assert key not in tape
    assert "agenarc-" not in tape  # the work folder's name

    replayed = run_python("-c", ON_ANOTHER_DAY, "lab", "run", "c1", cwd=tmp_path)
    assert replayed.returncode == 0, replayed.stdout
    assert 'reply "Here I am."' in replayed.stdout
    assert len(upstream.requests) == 1


def test_a_provider_that_is_not_set_up_exits_2(tmp_path):
    done = agenarc("lab", "record", "c1", "--provider", "local", cwd=tmp_path)
    assert done.returncode == 2
    assert "AGENARC_LOCAL_BASE_URL" in done.stderr
