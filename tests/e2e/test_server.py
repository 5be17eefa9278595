"""Server subprocesses: multiple workers, signals, logging, and replicas behind the reverse proxy."""

import json
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import psutil
import pytest

import firth
from tests.support.alias_swaps import swap_alias_under_load
from tests.support.paths import PROJECT_ROOT
from tests.support.record_collections import import_encoder, index_records, make_records
from tests.support.requests import KING_URL, parse_metrics
from tests.support.servers import (
    FIRTH_COMMAND,
    find_free_ports,
    find_program,
    start_firth_server,
    start_process,
    wait_until,
)

pytestmark = pytest.mark.slow

CLOSE_CONNECTION = {"connection": "close"}  # A new connection can reach any worker.


def get_workers(server):
    return [child for child in psutil.Process(server.process.pid).children() if "spawn_main" in child.cmdline()[-2]]


def sum_metric(server, name, **labels):
    samples = parse_metrics(server.client.get("/metrics", headers=CLOSE_CONNECTION).text)
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def open_socket(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30)


def is_listening(server):
    try:
        open_socket(server).close()
    except ConnectionError:
        return False
    return True


def test_swaps_and_removals_under_load(store):
    words, generator = [f"w{row}" for row in range(500)], np.random.default_rng(0)
    models = {f"m@{number}": firth.publish("m", words, generator.normal(size=(500, 16))) for number in range(1, 5)}
    store.set_alias("m@1", "prod")
    with start_firth_server("--workers", 2, FIRTH_MAX_OPEN_MODELS="2") as server:
        wait_until(lambda: sum_metric(server, "firth_workers") == 2)
        assert swap_alias_under_load(store, server.url, models, swap_count=9) == {"m@1", "m@2", "m@3", "m@4"}
        assert firth.prune(keep=1).versions == ["m@1", "m@3"]
        wait_until(lambda: server.client.get("/v1/models/m@1/vector?word=w1").status_code == 404)
        wait_until(
            lambda: not any("/m/1/" in mapping.path for child in get_workers(server) for mapping in child.memory_maps())
        )
        assert server.client.get("/v1/models/m/vector?word=w1").json()["model"] == "m@2"


def test_metrics_and_rate_limit_are_shared_and_survive_worker_exit(royal_model):
    with start_firth_server("--workers", 2, FIRTH_RATE_LIMIT="30/day") as server:
        wait_until(lambda: sum_metric(server, "firth_workers") == 2)
        statuses = []
        for suspended in get_workers(server):  # The other worker then gets all requests.
            suspended.suspend()
            statuses += [server.client.get(KING_URL, headers=CLOSE_CONNECTION).status_code for _ in range(20)]
            suspended.resume()
        assert statuses == [200] * 30 + [429] * 10
        wait_until(lambda: sum_metric(server, "firth_requests_total", status="200", model="royal@1") == 30)
        wait_until(lambda: len(server.read_log()) > 41)
        worker_ids = {line["request_id"][:12] for line in server.read_log() if "route" in line}
        assert len(worker_ids) == 2
        (killed := get_workers(server)[0]).kill()
        wait_until(lambda: not killed.is_running())
        assert sum_metric(server, "firth_workers") <= 2
        wait_until(lambda: sum_metric(server, "firth_workers") == 2)
        assert sum_metric(server, "firth_request_duration_seconds_count", route="/v1/models/{ref}/vector") == 40
        orphans = get_workers(server)
        server.process.kill()
        wait_until(
            lambda: all(not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE for worker in orphans)
        )


@pytest.mark.parametrize("worker_count", [1, 2])
def test_sigterm_drains_in_flight_requests(royal_model, worker_count):
    body = json.dumps({"word": "king", "k": 1}).encode()
    head = b"POST /v1/models/royal/neighbours HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    with (
        start_firth_server("--workers", worker_count, FIRTH_DRAIN_SECONDS="1") as server,
        open_socket(server) as connection,
    ):
        connection.sendall(head + b"content-length: %d\r\n\r\n" % len(body) + body[:5])
        wait_until(lambda: sum_metric(server, "firth_requests_in_progress") == 1)
        server.process.terminate()
        wait_until(lambda: "stopping" in server.client.get("/readyz", headers=CLOSE_CONNECTION).text)
        wait_until(lambda: not is_listening(server))
        connection.sendall(body[5:])
        assert json.loads(connection.makefile("rb").read().partition(b"\r\n\r\n")[2])["results"][0]["word"] == "man"
        assert server.process.wait(30) == 0
        assert "/v1/models/{ref}/neighbours" in [line.get("route") for line in server.read_log()]


def test_unread_log_does_not_block_responses(royal_model):
    [port] = find_free_ports(1)
    with (
        subprocess.Popen(
            [*FIRTH_COMMAND, "serve", "--port", str(port)], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        try:
            wait_until(lambda: client.get("/readyz").is_success)
            assert all(client.get(KING_URL).is_success for _ in range(800))  # A pipe holds about 300 lines.
        finally:
            process.terminate()
        assert process.wait(30) == 0


def test_rate_limit_uses_forwarded_address_only_from_trusted_proxies(royal_model):
    for trusted, expected in (("", [200, 429]), ("127.0.0.0/8", [200, 200])):
        with start_firth_server(FIRTH_RATE_LIMIT="1/day", FIRTH_TRUSTED_PROXIES=trusted) as server:
            responses = (server.client.get(KING_URL, headers={"x-forwarded-for": f"192.0.2.{n}"}) for n in (1, 2))
            assert [response.status_code for response in responses] == expected


def test_client_sends_api_key_and_honours_retry_after(royal_model):
    with start_firth_server(FIRTH_API_KEYS="key", FIRTH_RATE_LIMIT="1/second") as server:
        with pytest.raises(firth.ServerError, match="needs an API key"):
            firth.Client(server.url, trust_env=False).models()
        retrying, non_retrying = (firth.Client(server.url, api_key="key\n", retries=n, trust_env=False) for n in (2, 0))
        assert retrying.models() == retrying.models() == firth.models()
        with pytest.raises(firth.BusyError, match="1 requests per second"):
            non_retrying.models(), non_retrying.models()


@pytest.mark.exhaustive
def test_replicas_behind_the_proxy_lose_no_request(royal_model, tmp_path):
    caddy, (port, *ports) = find_program("caddy"), find_free_ports(4)
    variables = {"PROXY_HOST": "127.0.0.1", "PROXY_PORT": str(port), "XDG_DATA_HOME": str(tmp_path)}
    variables |= {
        "PROXY_REPLICAS": " ".join(f"127.0.0.1:{replica_port}" for replica_port in ports),
        "XDG_CONFIG_HOME": str(tmp_path),
    }
    with ExitStack() as stack, ThreadPoolExecutor(4) as threads:
        settings = {"FIRTH_DRAIN_SECONDS": "2", "FIRTH_TRUSTED_PROXIES": "*", "FIRTH_API_KEYS": "secret-key"}
        settings["FIRTH_ALLOWED_HOSTS"] = "proxy"
        replicas = [stack.enter_context(start_firth_server(port=replica_port, **settings)) for replica_port in ports]
        proxy = stack.enter_context(
            start_process([caddy, "run", "--config", PROJECT_ROOT / "deploy/Caddyfile"], port, "/readyz", **variables)
        )
        proxy.client.headers["authorization"], stop = "Bearer secret-key", threading.Event()

        def send_requests():
            statuses = set()
            while not stop.is_set():
                statuses.add(proxy.client.get(f"{KING_URL}&").status_code)
                statuses.add(
                    proxy.client.post("/v1/models/royal/text/vector", json={"text": "secret king"}).status_code
                )
            return statuses

        clients = [threads.submit(send_requests) for _ in range(4)]
        try:
            wait_until(lambda: all(len(replica.read_log()) > 20 for replica in replicas))
            for replica, signal_number in zip(replicas, (signal.SIGKILL, signal.SIGTERM), strict=False):
                replica.process.send_signal(signal_number)
                replica.process.wait(30)
            time.sleep(0.3)
        finally:
            stop.set()
        assert [client.result() for client in clients] == [{200}] * 4
        assert proxy.client.get("/metrics").status_code == 404
        assert proxy.client.get(KING_URL, headers={"host": "proxy"}).status_code == 200
        assert proxy.client.get(KING_URL, headers={"host": "other"}).status_code == 400
        replicas[2].process.kill()
        assert proxy.client.get("/v1/models/royal/vector?word=secret").status_code in {502, 503}
        wait_until(
            lambda: any(line["logger"].startswith("http.log.error") for line in proxy.read_log() if "logger" in line)
        )
        assert "secret" not in proxy.output_path.read_text()


@pytest.mark.exhaustive
def test_schemathesis_finds_no_5xx_or_schema_violation(bias_model):
    arguments = ["-m", "benchmarks.schema", "society", "--phases", "examples,fuzzing", "--examples", "3"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:]
    assert "{200: " in result.stdout


@pytest.mark.exhaustive
def test_schemathesis_covers_a_collection(store, tmp_path):
    records = [record | {"president": "Grant", "party": "Whig"} for record in make_records(50, long_every=10)]
    index_records(import_encoder(store.root, tmp_path / "encoder"), records)
    arguments = ["-m", "benchmarks.schema", "shop", "--paths", "/search|/documents", "--phases", "examples,fuzzing"]
    arguments += ["--examples", "10"]
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:]
    assert "Paths that never returned 200: none" in result.stdout


def test_serve_combines_the_flag_and_the_setting(royal_model):
    with start_firth_server("--allowed-host", "flag.example", FIRTH_ALLOWED_HOSTS="setting.example") as server:
        hosts = ["flag.example", "setting.example", "localhost", "rebound.example", "192.0.2.7"]
        assert [server.client.get(KING_URL, headers={"host": host}).status_code for host in hosts] == [200] * 3 + [
            400
        ] * 2
