"""An in-memory S3 service on loopback, whose handling of `If-None-Match` is configurable."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    @property
    def key(self):
        return unquote(urlsplit(self.path).path).removeprefix("/bucket").removeprefix("/")

    def send_body(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"0"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_error_code(self, status, code):
        self.send_body(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())

    def send_listing(self):
        prefix = dict(parse_qsl(urlsplit(self.path).query)).get("prefix", "")
        entries = set()
        for key, content in self.server.objects.copy().items():
            child, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash:
                entries.add(f"<CommonPrefixes><Prefix>{prefix}{child}/</Prefix></CommonPrefixes>")
            elif key.startswith(prefix):
                entries.add(f"<Contents><Key>{key}</Key><Size>{len(content)}</Size></Contents>")
        body = f"<ListBucketResult><KeyCount>{len(entries)}</KeyCount>{''.join(sorted(entries))}</ListBucketResult>"
        self.send_body(200, body.encode())

    def do_GET(self):
        if not self.key:
            self.send_listing()
        elif (content := self.server.objects.get(self.key)) is None:
            self.send_error_code(404, "NoSuchKey")
        else:
            self.send_body(200, content)

    do_HEAD = do_GET

    def do_PUT(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.before_put(self.key)
        mode = self.server.conditional_mode if "If-None-Match" in self.headers else "ignore"
        if mode == "reject":
            self.send_error_code(501, "NotImplemented")
        elif mode == "enforce" and self.key in self.server.objects:
            self.send_error_code(412, "PreconditionFailed")
        else:
            self.server.objects[self.key] = content
            self.send_body(200)

    def do_DELETE(self):
        self.server.objects.pop(self.key, None)
        self.send_body(204)


@contextmanager
def serve_mock_s3():
    """Yield a server with the bucket `bucket`. Its `conditional_mode` is "enforce", "reject" (501) or "ignore"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.objects, server.conditional_mode, server.before_put = {}, "enforce", lambda _key: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
