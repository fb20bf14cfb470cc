import re
from pathlib import Path

import pytest

from agenarc.tape.matching.tokens import UUID
from tests.support import run_python
from tests.upstream import calling_tools, echo, saying

pytestmark = pytest.mark.server

AGENT = Path(__file__).with_name("framework_agent.py")


def shop_model(request):
    if not request.prompt:
        return echo(request)
    results = " ".join(result.text for result in request.prompt.tool_results)
    if not results:
        return calling_tools(create_order={"item": "tea"}, check_stock={"item": "tea"})
    if order := re.search(UUID, results):
        return calling_tools(get_order={"order_id": order[0]})
    return saying(f"Your order is {results}.")


@pytest.mark.parametrize("framework", ["pydantic_ai", "langgraph", "openai_agents"])
def test_an_unmodified_agent_replays_on_another_date_without_a_key(upstream, tape_path, framework):
    def run(mode, days_ahead, *later_checksums, **variables):
        arguments = framework, mode, tape_path, f"{upstream.url}/v1", days_ahead, "9f86d081884c7d65"
        return run_python(AGENT, *arguments, *later_checksums, env=variables)

    upstream.answer = shop_model
    recorded = run("record", 0, OPENAI_API_KEY="a-key-for-the-provider")
    assert recorded.stdout == "Your order is shipped.\n", recorded.stderr
    upstream.requests.clear()

    # A run prints only once its ledger is clean, so this is the first run's output alone.
    replayed = run("play", 40, "60303ae22b998861")
    assert (replayed.returncode, replayed.stdout) == (1, recorded.stdout), replayed.stderr
    assert "checksum [-9f86d081884c7d65-]{+60303ae22b998861+}" in replayed.stderr
    assert upstream.requests == []
