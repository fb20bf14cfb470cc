import json
import sys
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        pages = {"/health": {"status": "ok"}, "/operators": {"operators": ["Sha256"]}}
        self.answer(200 if self.path in pages else 404, pages.get(self.path))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text = request["inputs"].get("text")
        if self.path != "/operators/Sha256/execute":
            self.answer(404, {"error": "no such operator"})
        elif not isinstance(text, str):
            self.answer(422, {"error": "text should be a string"})
        else:
            self.answer(200, {"digest": sha256(text.encode()).hexdigest()})

    def answer(self, status, data):
        body = json.dumps(data).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
