import json

import pytest

from agenarc._base.secrets import Secrets
from agenarc.runtime import learn_secrets
from tests.engine.drawing import START, node, script
from tests.engine.test_conversation import saying, talk

SECRET = "hunter2-hunter2-hunter2"
TELLS = f"""
class Tell:
    def execute(self, inputs, context):
        raise OSError("{SECRET} tea-house")
"""


def test_only_a_successful_turn_is_true(bundle):
    path = bundle(
        [START, script("divide", "result = 1 / context.get('payload')")], "start > divide"
    )
    results, _ = talk(path, saying(1, 0))
    assert [(result.status, bool(result)) for result in results] == [
        ("success", True),
        ("failed", False),
    ]


@pytest.mark.parametrize(
    "config",
    [
        {"api_key": SECRET},
        {"shop": {"accessToken": SECRET}},
        {"env": {"SHOP_PASSWORD": SECRET}},
        {"headers": {"Authorization": f"Bearer {SECRET}"}},
        {"api-keys": [SECRET]},
    ],
)
def test_a_python_plugins_config_may_hold_secrets(bundle, config):
    manifest = json.dumps({"operators": ["Tell"], "config": config | {"name": "tea-house"}})
    files = {"plugins/shop/agenarc.json": manifest, "plugins/shop/plugin.py": TELLS}
    path = bundle([node("tell", "Plugin", plugin="shop", function="Tell")], files=files)
    (result,), _ = talk(path, saying("a"))
    assert "[REDACTED] tea-house" in result.error
    learn_secrets(secrets := Secrets(), files=[path / "plugins/shop/agenarc.json"])
    assert secrets.text(SECRET) == "[REDACTED]"
