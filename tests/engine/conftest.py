import asyncio
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from agenarc.cli import main
from agenarc.runtime import Runtime, open_flow, open_tape
from tests.engine.drawing import write_bundle
from tests.engine.talking import talks


@pytest.fixture
def bundle(tmp_path):
    """Writes a bundle, and returns its folder."""
    numbers = itertools.count(1)

    def write(nodes, edges="", name=None, **more):
        return write_bundle(tmp_path / (name or f"flow{next(numbers)}.agrc"), nodes, edges, **more)

    return write


@pytest.fixture
def tape(tmp_path):
    """Writes a scripted tape, and returns its path."""
    numbers = itertools.count(1)

    def write(*turns):
        path = tmp_path / f"{next(numbers)}.tape.yaml"
        path.write_text(json.dumps({"turns": turns}))
        return path

    return write


@pytest.fixture
def run():
    """Runs a bundle. Afterwards `run.events` has its events and `run.sent` what a tape was sent."""

    def run_once(path, inputs=None, tape=None, **options):
        async def go(link):
            async with Runtime() as runtime:
                listener = run_once.events.append
                return await runtime.run(plan, inputs, tape=link, listener=listener, **options)

        run_once.events = []
        with open_flow(path) as plan, open_tape(tape) as link:
            result = asyncio.run(go(link))
            run_once.sent = [call.body for call in link.player.calls] if link else []
            return result

    return run_once


@pytest.fixture
def talk_to():
    with talks() as opener:
        yield opener


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return call


class Provider(ThreadingHTTPServer):
    """A provider on loopback. `answer` takes a request's JSON to text, JSON or a status."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.headers = []
        self.paths = []
        self.answer = lambda body: f"re: {body['messages'][-1]['content']}"

    def handle_error(self, request, client_address):
        """Clients that are cancelled or killed hang up in mid-reply."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        self.server.paths.append(self.path)
        answer = self.server.answer(body)
        if isinstance(answer, int):
            refusal = {"error": {"message": f"refused {self.headers['authorization']}"}}
            self._send(answer, "application/json", json.dumps(refusal))
        elif isinstance(answer, dict):
            self._send(200, "application/json", json.dumps(answer))
        elif self.path.endswith("/messages"):
            message = {"content": [{"type": "text", "text": answer}], "stop_reason": "end_turn"}
            self._send(200, "application/json", json.dumps(message))
        elif body.get("stream"):
            choice = {"index": 0, "delta": {"content": answer}, "finish_reason": "stop"}
            events = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"
            self._send(200, "text/event-stream", events)
        else:
            message = {"role": "assistant", "content": answer}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            self._send(200, "application/json", json.dumps({"choices": [choice]}))

    def _send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(text.encode())))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def start_provider(monkeypatch):
    """Starts a provider. Given a name, it is set up through the environment too."""
    servers = []

    def start(name=None):
        servers.append(server := Provider())
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        if name:
            server.key = f"{name}-key-0123456789"
            monkeypatch.setenv(f"AGENARC_{name.upper()}_BASE_URL", server.url)
            monkeypatch.setenv(f"AGENARC_{name.upper()}_API_KEY", server.key)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def provider(start_provider):
    return start_provider("main")
