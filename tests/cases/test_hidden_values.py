"""A check cannot tell what a placeholder or a stand-in hides, and says so."""

import pytest

from agenarc.cases.matchers import HiddenValue, mismatch
from tests.cases.conftest import chat

PASSWORD, TOKEN = "__secret.password__", "__secret.access_token__"
CUSTOMER = "__redacted.abcdabcdabcdabcd__"


@pytest.mark.parametrize(
    ("matcher", "actual", "verdict"),
    [
        ({"not": {"contains": "hunter"}}, f"It is {PASSWORD}", None),
        ({"not": {"contains": "ghp_"}}, {"a": [f"Use {TOKEN}"]}, None),
        ({"not": {"matches": r"\w+@\w+"}}, f"Wrote to {CUSTOMER}", None),
        ({"not": "To ann."}, f"To {CUSTOMER}.", None),
        ({"not": {"contains": {"to": "ann"}}}, [{"to": CUSTOMER}], None),
        ({"contains": "secret"}, PASSWORD, None),
        ({"matches": "^.{0,40}$"}, TOKEN, None),
        ({"schema": {"maxLength": 40}}, TOKEN, None),
        ({"contains": "refunded"}, f"{CUSTOMER} was refunded", True),
        ({"contains": "refunded"}, {"a": PASSWORD, "b": "refunded"}, True),
        ({"matches": r"^Sent \S+ to"}, f"Sent {PASSWORD} to you", True),
        ({"not": {"matches": "(?i)sorry|cannot help"}}, f"Use {TOKEN}", True),
        ({"not": "No."}, f"To {CUSTOMER}.", True),
        ({"not": {"to": "ann", "sum": 5}}, {"to": CUSTOMER, "sum": 6}, True),
        ({"state": {"not": {"contains": "late"}}}, {"state": "sent", "to": CUSTOMER}, True),
        ({"schema": {"type": "string"}}, TOKEN, True),
        ({"not": {"contains": ["hunter", "sorry"]}}, f"sorry, {PASSWORD}", False),
    ],
)
def test_only_a_verdict_that_depends_on_a_hidden_value_is_withheld(matcher, actual, verdict):
    if verdict is None:
        with pytest.raises(HiddenValue, match="depends on the value behind __"):
            mismatch(matcher, actual, {})
    else:
        assert (mismatch(matcher, actual, {}) is None) == verdict


SIGNATURE = "c2lnbmF0dXJl"
AGENT = """
import base64, pathlib
from agenarc import taped

@taped
def account():
    claims = base64.urlsafe_b64encode(b'{"tenant": "north"}  ').decode()
    return {"password": "Made-up-7x9Q", "id_token": f"eyJhbGciOiJIUzI1NiJ9.{claims}.c2lnbmF0dXJl"}

def tells(text):
    return "refunded " + account()["password"]

def decodes(text):
    return base64.urlsafe_b64decode(account()["id_token"].split(".")[1] + "\\n").decode()

def counts(text):
    return str(len(account()["password"]))
"""


@pytest.mark.server
def test_no_replay_passes_a_check_that_the_recording_failed(suite):
    suite.write("hiding.py", AGENT)
    replies = {
        "leaks": ("tells", {"not": {"contains": "Made-up-7x9Q"}}),
        "honest": ("tells", {"contains": "refunded"}),
        "length": ("counts", {"not": "12"}),
    }
    for name, (function, reply) in replies.items():
        suite.add(name, {"python": f"hiding:{function}"}, chat(reply=reply))
    assert "its replay passes" in suite.lab("record", ".").stdout
    assert not (suite.folder / "length.tape.yaml").exists()
    (suite.folder / "length.case.yaml").unlink()
    suite.assert_verdicts({"leaks": "cannot check reply"})


@pytest.mark.server
def test_a_token_keeps_its_claims_and_if_declared_no_secret_its_signature(suite):
    suite.write("hiding.py", AGENT)
    suite.add("claims", {"python": "hiding:decodes"}, chat(reply={"contains": "north"}))
    tape = suite.folder / "claims.tape.yaml"
    assert suite.lab("record", ".").returncode == 0
    suite.assert_verdicts({})
    assert SIGNATURE not in tape.read_text()
    suite.write("agenarc.yaml", r"not_secret: ['eyJ[\w.-]+']")
    assert suite.lab("record", ".").returncode == 0
    suite.assert_verdicts({})
    assert SIGNATURE in tape.read_text()
    assert "Made-up" not in tape.read_text()
