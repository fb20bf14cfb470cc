"""A provider on loopback that asks for a refund, and then says that it is done."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Message = dict[str, Any]
REFUND = {"name": "refund", "arguments": '{"order": 7}'}


def start(on_request: Callable[[list[Message]], None]) -> str:
    """Serves OpenAI's chat protocol, and gives the base URL. `on_request` sees each history."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            on_request(body["messages"])
            said: Message = {"role": "assistant", "content": "Done."}
            if not any(message["role"] == "assistant" for message in body["messages"]):
                call = {"index": 0, "id": "call_1", "type": "function", "function": REFUND}
                said |= {"content": None, "tool_calls": [call]}
            finish = "tool_calls" if "tool_calls" in said else "stop"
            choice = {"index": 0, "message": said, "delta": said, "finish_reason": finish}
            text = json.dumps({"id": "1", "model": "mock", "created": 0, "choices": [choice]})
            kind = "text/event-stream" if body.get("stream") else "application/json"
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write((f"data: {text}\n\n" if body.get("stream") else text).encode())

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, *_: Any) -> None:
            """A client that was killed is expected."""

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
