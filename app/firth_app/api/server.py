"""Runs the application under uvicorn, in one or more worker processes."""

import os
import resource
import signal
import socket
import sys
import tempfile
from contextlib import suppress

import uvicorn
from uvicorn.supervisors import Multiprocess

from firth import FirthError
from firth_app.api.settings import ServerSettings
from firth_store.store import Store

_KEEP_ALIVE_SECONDS = 75  # longer than the idle timeout of proxies, so that the proxy closes the connection first
_WRITE_TIMEOUT_SECONDS = 60
_WORKER_TIMEOUT_SECONDS = 30
_MAX_OPEN_FILES = 65_536


class _Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        for listener in self.sockets:  # Otherwise new connections would wait in the backlog while the workers exit.
            listener.close()
        super().terminate_all()


def run_server(store: Store, settings: ServerSettings, listener: socket.socket, worker_count: int) -> None:
    """Serve `store` until SIGTERM or Ctrl-C. This changes the environment and the open file limit of the process.

    Args:
        store: The store to serve.
        settings: The result of `load_settings`, with the bind host and any additional allowed hosts.
        listener: A listening socket.
        worker_count: The number of worker processes. With 1, the server runs in this process.

    Raises:
        FirthError: `worker_count` is above 1, and there is no writable temporary directory.
    """
    # uvicorn spawns the workers and passes no arguments to the factory, so they are configured by the environment.
    os.environ["FIRTH_STORE"] = str(store.root)
    os.environ["FIRTH_ALLOWED_HOSTS"] = ",".join(settings.allowed_hosts)
    os.environ["FIRTH_BIND_HOST"] = settings.bind_host or ""
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # Run requests in parallel, and each search in one thread.
    os.environ["PROMETHEUS_DISABLE_CREATED_SERIES"] = "true"  # Multiprocess mode omits these series too.
    _raise_file_limit()
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Otherwise an unread response would hold its memory indefinitely.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _WRITE_TIMEOUT_SECONDS * 1000)
    config = uvicorn.Config(
        "firth_app.api.main:create_worker_app",
        factory=True,
        workers=worker_count,
        http="firth_app.api.http_protocol:HttpProtocol",
        ws="none",
        access_log=False,  # It would log query strings, which are user input.
        log_config=None,
        log_level="warning",
        server_header=False,
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=settings.trusted_proxies,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        timeout_worker_healthcheck=_WORKER_TIMEOUT_SECONDS,
    )
    if worker_count == 1:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn re-raises the signal after it shuts down.
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
        return
    with _create_workers_directory() as directory:
        os.environ.update(FIRTH_WORKERS_DIRECTORY=directory, PROMETHEUS_MULTIPROC_DIR=directory)
        _Supervisor(config, sockets=[listener]).run()


def _create_workers_directory() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix="firth-")
    except OSError as error:
        detail = "Multiple workers need a writable temporary directory. Set TMPDIR, or mount a tmpfs at /tmp."
        raise FirthError(detail) from error


def _raise_file_limit() -> None:
    """Raise the descriptor limit, typically 1,024. A connection uses one descriptor, and an open version about ten."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(_MAX_OPEN_FILES, hard)), hard))
