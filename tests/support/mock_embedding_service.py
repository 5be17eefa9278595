"""A scriptable mock of an OpenAI-compatible embedding service, on the loopback interface."""

import base64
import json
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np


def encode_randomly(texts):
    """Return a vector that depends only on the text, for each text."""
    return np.array([np.random.default_rng(zlib.crc32(text.encode())).normal(size=8) for text in texts], np.float32)


def build_response_body(request):
    """Return a valid response, with the items in reverse order."""
    vectors = encode_randomly(request["input"])
    is_base64 = request.get("encoding_format") == "base64"
    values = [base64.b64encode(vector).decode() if is_base64 else vector.tolist() for vector in vectors]
    return {"data": [{"index": index, "embedding": value} for index, value in enumerate(values)][::-1]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(self)
        with suppress(ConnectionError):
            if self.server.respond(self) is None:
                self.send_json(200, build_response_body(self.body))

    def send_json(self, status, content, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"content-length": str(len(body)), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def log_message(self, *_):
        pass


@contextmanager
def serve_embeddings(respond=lambda _: None):
    """Yield a server with `url`, `requests` and the event `stopped`.

    `respond` receives each request, which has `path`, `headers`, `body` and `send_json`. If it returns None, the server
    sends a valid response.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.respond = f"http://127.0.0.1:{server.server_port}", respond
        server.requests, server.stopped = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.stopped.set()
            server.shutdown()
