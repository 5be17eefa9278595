"""Starts a server on loopback, and generates load with wrk."""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.common import FIRTH_COMMAND, make_environment

HttpCall = tuple[str, dict | None]  # a path, and a body if it is a POST
_MILLISECONDS_PER_UNIT = {"us": 1e-3, "ms": 1, "s": 1e3}
_WRK_SCRIPT = """
local calls, n = {}, 0
function init(args)
  local key = wrk.headers["Authorization"]
  for line in io.lines(args[1]) do
    local path, body = line:match("([^\\t]*)\\t(.*)")
    calls[#calls + 1] = body == "" and wrk.format("GET", path)
      or wrk.format("POST", path, {["Content-Type"] = "application/json", Authorization = key}, body)
  end
end
function request() n = n % #calls + 1; return calls[n] end
"""


@dataclass(frozen=True)
class ServerProcess:
    """A running server."""

    url: str
    pid: int
    startup_seconds: float
    log_path: Path


@dataclass(frozen=True)
class LoadResult:
    """The throughput and latencies of one wrk run. Latencies are in milliseconds."""

    per_second: float
    p50: float
    p99: float
    max_latency: float
    request_count: int

    def __str__(self) -> str:
        return f"{self.per_second:,.{0 if self.per_second > 20 else 1}f} ({self.p50:,.1f}, {self.p99:,.1f})"


def make_serve_command(store: object, *options: object) -> list[object]:
    """Return the `firth serve` command for `start_server`."""
    return [*FIRTH_COMMAND, "serve", "--store", store, "--port", "{port}", *options]


@contextmanager
def start_server(command: Sequence[object], ready_path: str = "/readyz", **variables: str) -> Iterator[ServerProcess]:
    """Run a server until the block exits. Its log goes to a file, as in production.

    Args:
        command: The server's command line. `{port}` is replaced by a free port.
        ready_path: Polled until it responds. The time until then is `startup_seconds`.
        variables: Additional environment variables.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url, arguments = f"http://127.0.0.1:{port}", [str(part).replace("{port}", str(port)) for part in command]
    client, started = httpx.Client(timeout=300, trust_env=False), time.perf_counter()
    with (
        client,
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(arguments, env=make_environment(**variables), stdout=log, stderr=log) as process,
    ):
        try:
            while process.poll() is None:
                try:
                    client.get(url + ready_path).raise_for_status()
                    break
                except httpx.ConnectError:
                    time.sleep(0.02)
            if process.returncode is not None:
                sys.exit(f"{arguments} failed:\n{Path(log.name).read_text()}")
            yield ServerProcess(url, process.pid, time.perf_counter() - started, Path(log.name))
        finally:
            process.terminate()


def run_load(url: str, calls: list[HttpCall], seconds: int, connections: int = 16, api_key: str = "") -> LoadResult:
    """Send `calls` in rotation for `seconds`, and return wrk's statistics. Exit if any request fails."""
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
    with (
        httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as client,
        tempfile.TemporaryDirectory() as directory,
    ):
        path, body = calls[-1]

        def send_one_request() -> None:
            client.request("POST" if body else "GET", path, json=body).raise_for_status()

        script, calls_path = Path(directory, "load.lua"), Path(directory, "calls")
        script.write_text(_WRK_SCRIPT)
        calls_path.write_text("".join(f"{path}\t{json.dumps(body) if body else ''}\n" for path, body in calls))
        send_one_request()  # Triggers lazy imports before timing starts.
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "--latency", "-s", script]
        options += [f"-H{name}: {value}" for name, value in headers.items()]
        output = subprocess.check_output(["wrk", *options, url, "--", calls_path], text=True)
        send_one_request()  # Waits for abandoned requests, so that they do not affect the next measurement.
    if "Non-2xx" in output or "Socket errors" in output:
        sys.exit(f"{path}\n{output}")
    latencies = [re.search(rf" {percentile}%\s+([\d.]+)(\w+)", output) for percentile in (50, 99)]
    latencies.append(re.search(r"Latency\s+\S+\s+\S+\s+([\d.]+)(\w+)", output))
    rate = float(re.search(r"Requests/sec:\s+(\S+)", output)[1])
    requests = int(re.search(r"(\d+) requests in", output)[1])
    return LoadResult(rate, *(float(match[1]) * _MILLISECONDS_PER_UNIT[match[2]] for match in latencies), requests)
