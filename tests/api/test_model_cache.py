"""Loading, verification, replacement and eviction of versions in a running server."""

import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import firth
from firth_store.version import Version
from tests.support.problems import assert_problem
from tests.support.requests import KING_URL
from tests.support.stores import overwrite_file


def wait_for_ref_cache_expiry():
    time.sleep(0.051)


@pytest.mark.parametrize("name", ["index.faiss", "vectors.npy", "words.text.npy"])
@pytest.mark.parametrize("already_open", [False, True])
def test_corrupt_version_is_rejected_until_restored(create_client, royal_model, noise_model, name, already_open):
    client, path = create_client(), noise_model.version.directory / name
    original = path.read_bytes()
    if already_open:
        assert client.get("/v1/models/noise/vector?word=w1").status_code == 200
        wait_for_ref_cache_expiry()
    overwrite_file(path, original[:-1] + bytes([original[-1] ^ 1]))
    for _ in range(2):
        assert name in assert_problem(client.get("/v1/models/noise/vector?word=w1"), 503, "damaged_version")["detail"]
    assert client.get(KING_URL).status_code == client.get("/readyz").status_code == 200
    assert_problem(client.get("/v1/models/noise"), 503, "damaged_version")
    assert list(client.get("/v1/models").json()["unavailable"]) == ["noise"]
    assert_problem(create_client(required_models=["royal", "noise"]).get("/readyz"), 503, "not_ready")
    time.sleep(0.011)  # File timestamps have a resolution of up to 10 ms.
    overwrite_file(path, original)
    assert client.get("/v1/models/noise/vector?word=w1").status_code == 200


def test_old_version_serves_while_new_version_loads(create_client, royal_model, monkeypatch):
    client, loading, release = create_client(), threading.Event(), threading.Event()
    monkeypatch.setattr("firth_app.api.model_cache._SWAP_GRACE_SECONDS", 60)
    client.get(KING_URL)
    firth.publish("royal", ["king"], [[1]])
    wait_for_ref_cache_expiry()
    monkeypatch.setattr(Version, "verify", lambda *_: loading.set() or release.wait(30))
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(client.get, KING_URL)
        assert loading.wait(30)
        concurrent = client.get(KING_URL)
        release.set()
    assert concurrent.json()["model"] == "royal@1"
    assert first.result().json()["model"] == client.get(KING_URL).json()["model"] == "royal@2"


@pytest.mark.parametrize("settings", [{"max_open_models": 2}, {"max_open_size": "70MB"}])
def test_least_recently_used_version_is_evicted_and_freed(create_client, settings):
    client, references = create_client(**settings), {}
    for name in "abc":
        firth.publish(name, ["w"], [[1]])
    for name in "abac":
        assert client.get(f"/v1/models/{name}/neighbours?word=w").json()["model"] == f"{name}@1"
        references[name] = weakref.ref(client.portal.call(client.app.state.model_cache.get_embeddings, name))
        wait_for_ref_cache_expiry()
    gc.collect()
    assert {name for name, reference in references.items() if reference()} == {"a", "c"}
    assert client.get("/v1/models/b/vector?word=w").status_code == 200
