"""A real `agenarc serve` on loopback, for the tests and the benchmark."""

import json
import re
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection
from types import SimpleNamespace

import psutil

from tests.engine.drawing import START, log, node, write_bundle
from tests.plugins.writing import external_plugin, use, write_files

PLANTED = {
    "allowed_env": "walnut-from-a-variable",
    "config key": "hazelnut-from-a-provider",
    "plugin setting": "chestnut-from-a-setting",
    "plugin manifest": "pistachio-from-a-manifest",
}
_PASSING_ON = """
    import json, sys
    for request in map(json.loads, sys.stdin):
        result = {"operators": ["Op"], "value": request["params"].get("inputs", {}).get("text")}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def plant_secrets(folder, home, monkeypatch, provider_url):
    """Writes a flow that sends its message to a model and logs the reply.

    Each value of `PLANTED` is made secret in one way only, and none looks like a key.
    """
    monkeypatch.setenv("SHOP_KEY", PLANTED["allowed_env"])
    provider = {
        "base_url": f"{provider_url}/v1",
        "default_model": "tiny",
        "api_key": PLANTED["config key"],
    }
    settings = {"kit": {"token": PLANTED["plugin setting"]}}
    config = json.dumps({"providers": {"main": provider}, "plugins": settings})
    write_files(home, {".agenarc/config.yaml": config})
    variables = {"KIT_TOKEN": PLANTED["plugin manifest"]}
    return write_bundle(
        folder / "planted.agrc",
        [START, use("op"), node("model", "LLM_Task", stream=True), log("out")],
        "start.payload > op.text, op.value > model.messages, model.response > out.message",
        manifest={"permissions": {"allowed_env": ["SHOP_KEY"]}},
        files=external_plugin(_PASSING_ON, env=variables),
    )


def ways_that_leaked(texts, *folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    written = [path.read_bytes() for path in files if path.name != "config.yaml"]
    assert written
    everything = b"".join([*written, *map(str.encode, texts)])
    return [way for way, secret in PLANTED.items() if secret.encode() in everything]


def until(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def refusal(bundle, *options):
    """For a service that should not start. In the test's own process, one that did would hang."""
    command = _command(bundle, *options)
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def _command(bundle, *options):
    return [sys.executable, "-m", "agenarc", "serve", *map(str, (bundle, "--port", 0, *options))]


class Served:
    def __init__(self, bundle, log, *options):
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                _command(bundle, *options), stdout=file, stderr=file, start_new_session=True
            )

    @property
    def output(self):
        return self._log.read_text("utf-8", errors="replace")

    def wait_until_up(self):
        until(lambda: "service started" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        self.port = int(re.search(r"Listening on http://.*:(\d+)", self.output)[1])
        return self

    def request(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=90)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            data = json.loads(response.read())
            return SimpleNamespace(code=response.status, json=data, headers=response.headers)
        finally:
            connection.close()

    def post(self, payload, path="/webhook", headers=None):
        headers = {"content-type": "application/json", **(headers or {})}
        return self.request("POST", path, json.dumps(payload), headers)

    def ask(self, payload=None, path="/webhook"):
        """Posts, and gives the finished event."""
        return self.post(payload, f"{path}?wait=60").json

    def answer(self, payload=None):
        finished = self.ask(payload)
        assert finished.get("status") == "success", finished
        return finished["answer"]

    def outcome(self, event_id):
        return self.request("GET", f"/events/{event_id}?wait=60").json

    def health(self):
        return self.request("GET", "/health").json

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
