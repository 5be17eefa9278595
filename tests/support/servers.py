"""Server subprocesses on the loopback interface: Firth, the reverse proxy and S3."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

FIRTH_COMMAND = [sys.executable, "-m", "firth_app.cli"]


def find_program(name):
    """Return the path of an executable, or skip the test if it is not installed."""
    path = shutil.which(name, path=os.pathsep.join([f"{sys.prefix}/programs/bin", os.environ["PATH"]]))
    return path or pytest.skip(f"needs {name}, which `make test` installs if micromamba is present")


def find_free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


def wait_until(condition, timeout=30):
    """Poll `condition` and return its first truthy result. Connection errors count as false."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if result := condition():
                return result
        time.sleep(0.02)
    pytest.fail(f"The condition was still false after {timeout} s.")


@dataclass
class ServerProcess:
    process: subprocess.Popen
    port: int
    client: httpx.Client
    output_path: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def read_log(self):
        return [json.loads(line) for line in self.output_path.read_text().splitlines() if line.startswith("{")]


@contextmanager
def start_process(command, port, ready_path="/healthz", **variables):
    """Run `command` with the extra environment `variables`, and yield a `ServerProcess` once `ready_path` responds."""
    with (
        tempfile.NamedTemporaryFile("ab") as output,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client,
        subprocess.Popen(list(map(str, command)), env=os.environ | variables, stdout=output, stderr=output) as process,
    ):
        try:
            wait_until(lambda: process.poll() is not None or not ready_path or client.get(ready_path).is_success, 60)
            assert process.poll() is None, Path(output.name).read_text()
            yield ServerProcess(process, port, client, Path(output.name))
        finally:
            process.terminate()
            try:
                process.wait(3 if command[0] != sys.executable else 30)
            except subprocess.TimeoutExpired:
                process.kill()


def start_firth_server(*options, port=None, **variables):
    port = port or find_free_ports(1)[0]
    return start_process([*FIRTH_COMMAND, "serve", "--port", port, *options], port, **variables)


@contextmanager
def start_s3_server():
    """Run SeaweedFS with an empty bucket `firth`, and yield the environment variables for a client."""
    flags = [f"-{name}.port{kind}" for name in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(flags, find_free_ports(len(flags)), strict=True))
    variables = {
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "tester-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with tempfile.TemporaryDirectory() as directory:
        command = [find_program("weed"), f"-logdir={directory}", "server", f"-dir={directory}", "-ip=127.0.0.1"]
        command += ["-ip.bind=127.0.0.1", "-s3", "-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none"]
        command += ["-volume.max=20", "-master.volumeSizeLimitMB=1000"]
        command += [f"-filer.localSocket={directory}/f", f"-s3.localSocket={directory}/s"]
        command += [f"{flag}={port}" for flag, port in ports.items()]
        with start_process(command, ports["-s3.port"], "/status", **variables):
            import s3fs

            keys = {"key": variables["AWS_ACCESS_KEY_ID"], "secret": variables["AWS_SECRET_ACCESS_KEY"]}
            s3fs.S3FileSystem(endpoint_url=variables["AWS_ENDPOINT_URL"], **keys).mkdir("firth")
            yield variables
