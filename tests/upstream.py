"""A small provider on loopback. Like a real one, it makes new ids for every reply."""

import json
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from agenarc.tape.dialects.neutral import Reply, ToolCall
from agenarc.tape.wire import Request, Response, encode_reply

SSE = {"content-type": "text/event-stream"}


def saying(*chunks):
    return Reply(chunks=chunks, finish="stop")


def calling_tools(**calls):
    made = [ToolCall(f"call_{uuid4().hex}", name, json.dumps(a)) for name, a in calls.items()]
    return Reply(calls=tuple(made), finish="tool_calls")


def echo(request):
    if request.prompt:
        return saying("Re: ", request.prompt.user)
    return Response(200, {"content-type": "text/plain"}, [b"got ", request.path.encode()])


def chat_event(text, finish=None):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    return f"data: {json.dumps({'id': 'c', 'choices': [choice]}, ensure_ascii=False)}\n\n".encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.server.url + self.path, headers, content)
        self.server.requests.append(request)
        response = self.server.answer(request)
        if isinstance(response, Reply):
            response = encode_reply(replace(response, id=f"r{uuid4().hex}"), request)
        self.close_connection = bool(response.breaks)
        if response.status:
            with suppress(ConnectionError):
                self.send(response)

    def send(self, response):
        self.send_response(response.status)
        headers = response.headers
        for name, value in headers.items() if isinstance(headers, dict) else headers:
            self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, response.chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if not response.breaks:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *args):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = echo

    def answers(self, *answers):
        """These, in order."""
        queue = iter(answers)
        self.answer = lambda request: next(queue)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # a client that hangs up is part of several tests
