"""What keeps `agenarc serve` from starting, before it listens."""

from tests.engine.drawing import START, llm


def test_another_address_needs_a_token(bundle, cli):
    done = cli("serve", bundle([START]), "--host", "0.0.0.0", "--port", 0)
    assert (done.code, "needs a token" in done.err) == (2, True)


def test_a_service_with_no_model_to_call_does_not_start(bundle, cli):
    done = cli("serve", bundle([llm("model", defaults={"messages": "hi"})]), "--port", 0)
    assert (done.code, "agenarc init" in done.err) == (2, True)
