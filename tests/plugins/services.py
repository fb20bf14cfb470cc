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


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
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
