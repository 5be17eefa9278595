"""A real uvicorn server in a thread of the test process, so that tests can patch and inspect it."""

import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn

from firth_app.api.http_protocol import HttpProtocol
from firth_app.api.main import create_app


@contextmanager
def serve_in_thread(app, listener):
    """Serve `app` on the socket `listener`, and yield the `uvicorn.Server`."""
    server = uvicorn.Server(uvicorn.Config(app, http=HttpProtocol, log_config=None))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield server
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def server_url(store):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with serve_in_thread(create_app(store), listener):
            yield url
