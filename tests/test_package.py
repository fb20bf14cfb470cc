import re

import agenarc
from agenarc._base.secrets import Secrets
from tests.support import ROOT, run_python


def test_importing_agenarc_loads_neither_agentscope_nor_an_sdk():
    script = "import sys; from agenarc import play; print(*sys.modules)"
    loaded = set(run_python("-c", script, check=True).stdout.split())
    assert not loaded & {"agentscope", "openai", "anthropic"}


def test_the_public_names():
    for name in (
        "AgenArcError",
        "LedgerError",
        "Player",
        "TapeCredential",
        "play",
        "record",
        "taped",
    ):
        assert getattr(agenarc, name).__name__ == name


def test_constraints_pin_versions_and_hold_no_address():
    for line in (ROOT / "constraints.txt").read_text().splitlines():
        assert re.fullmatch(r"#.*|[\w.-]+==[\w.]+( ;[^/]*)?", line)


def test_redaction_takes_keys_and_leaves_ordinary_text():
    secrets = Secrets(["test", "my own secret/1"])
    ordinary = (
        "a test of task-list-management-for-teams, sk-learn-is-a-library-for-you and hf_model"
    )
    assert secrets.text(ordinary) == ordinary
    assert secrets.text("?k=my%20own%20secret%2F1") == "?k=[REDACTED]"
    key = "sk-" + "A1" * 12
    assert secrets.data({"a": [f"\\n{key}."], "signature": key}) == {
        "a": ["\\n[REDACTED]."],
        "signature": key,
    }
