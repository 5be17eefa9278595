"""`firth demo` and `firth serve` as subprocesses: training, the printed examples, and shutdown."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

from firth.queries.registry import list_specs
from firth_store.store import Store
from firth_trainer.demo import DEMO_NAMES
from tests.support.servers import FIRTH_COMMAND

pytestmark = pytest.mark.slow


@contextmanager
def start_server(*arguments):
    """Run a serving command, and yield its process, its start-up output, and a client for the printed URL."""
    command = [*FIRTH_COMMAND, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            output = ""
            while "Ctrl-C" not in output:
                line = process.stdout.readline()
                assert line, output
                output += line
            base_url = re.search(r"(http://\S+)/docs", output)[1]
            with httpx.Client(base_url=base_url, timeout=30, trust_env=False) as client:
                yield process, output, client
        finally:
            process.send_signal(signal.SIGINT)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    root = tmp_path_factory.mktemp("demo")
    with start_server("demo", "--store", root) as server:
        yield root, *server


def test_printed_curl_command_returns_related_words(demo):
    _, _, output, client = demo
    response = client.get(re.search(r"curl '(.+)'", output)[1]).json()
    assert {"railroads", "railway"} & {hit["word"] for hit in response["results"]}
    assert [model["id"] for model in client.get("/v1/models").json()["data"]] == sorted(DEMO_NAMES)
    assert client.get("/v1/models/sotu-early/vector?word=nuclear").status_code == 404
    assert client.get("/v1/models/sotu-late/vector?word=nuclear").status_code == 200


def test_word_has_low_probability_in_its_own_context(demo):
    results = demo[-1].get("/v1/models/sotu/contexts?word=railroad&k=100").json()["results"]
    assert {hit["word"]: hit["probability"] for hit in results}.get("railroad", 0) < 0.1  # It is 0.007 in the corpus.


def test_every_swagger_example_succeeds(demo):
    client, example_count = demo[-1], 0
    without_demo = {spec.name for spec in list_specs() if spec.example_model is None}
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if operation["operationId"] in without_demo:
                continue
            values = {
                parameter["name"]: next(iter(parameter["examples"].values()))["value"]
                for parameter in operation.get("parameters", [])
                if parameter["required"]
            }
            url = path.format(ref=values.pop("ref", None))
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            for example in body["examples"].values() if body else [{"value": None}]:
                response = client.request(method, url, params=values, json=example["value"])
                assert response.status_code == 200, response.text
                example_count += 1
    assert example_count == 86


def test_swagger_ui_is_served_locally(demo):
    client = demo[-1]
    assets = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(assets) == 3
    for asset in assets:
        assert asset.startswith("/")
        assert client.get(asset).status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_server_maps_model_files_and_loads_neither_torch_nor_numba(demo):
    root, process, _, client = demo
    assert client.get("/v1/models/sotu/neighbours?word=war").status_code == 200
    mapped = Path(f"/proc/{process.pid}/maps").read_text()
    assert all(f"{root}/sotu/1/{name}" in mapped for name in ("vectors.npy", "index.faiss"))
    assert not re.search(r"/(torch|numba|llvmlite)/", mapped)


def test_second_run_reuses_models(demo, run_cli):
    result = run_cli("demo", "--no-serve", "--store", demo[0])
    assert result.exit_code == 0
    assert "Reusing" in result.stderr
    assert Store(demo[0]).list_versions("sotu") == [1]


def test_workers_serve_and_stop_with_parent(royal_model):
    with start_server("serve", "--workers", 2) as (process, _, client):
        assert client.get("/v1/models/royal/vector?word=king").json()["vector"] == [3, 4, 0]
        children = psutil.Process(process.pid).children()
        assert len(children) >= 2
    _, alive = psutil.wait_procs(children, timeout=10)
    assert not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]


def test_sigint_exits_with_status_zero(royal_model):
    with start_server("serve") as (process, _, client):
        assert client.get("/readyz").status_code == 200
    assert process.returncode == 0
