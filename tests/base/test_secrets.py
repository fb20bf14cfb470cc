import sys

import pytest

from agenarc._base.secrets import REDACTED, Secrets


@pytest.mark.parametrize(("method", "value"), [("add", "a long key {}"), ("add_certain", "pw-{}")])
def test_no_secret_is_lost_when_threads_add_at_once(method, value):
    """Another thread may run at any call of a Python function, so one adds a secret at each."""
    secrets, added = Secrets(), []

    def add(*_):
        added.append(secret := value.format(f"{len(added):04}"))
        getattr(secrets, method)([secret] if method == "add" else secret)

    sys.setprofile(lambda frame, event, _: event == "call" and add())
    try:
        add()
    finally:
        sys.setprofile(None)
    assert {secrets.text(secret) for secret in added} == {REDACTED}


def test_a_variable_that_is_not_utf_8_is_hidden_like_any_other():
    secret = "caf\udce9-0123456789"
    assert Secrets([secret]).text(f"is {secret}") == f"is {REDACTED}"
