"""`push`, `pull` and `follow` with a local directory as the remote store."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import firth
from firth_store.remote import RemoteStore
from tests.support.paths import FIXTURE_STORES
from tests.support.stores import overwrite_file, publish_version, replace_remote_file
from tests.support.stores import replica_store as replica_store


@pytest.mark.parametrize("root", sorted(FIXTURE_STORES.iterdir()), ids=lambda root: root.name)
def test_every_fixture_store_round_trips(root, tmp_path, replica_store):
    root = shutil.copytree(root, tmp_path / "source")  # A push records the synced aliases in its source store.
    refs = firth.push(tmp_path / "remote", store=root).copied
    assert firth.pull(tmp_path / "remote", store=replica_store.root).copied == refs != []
    for ref in refs:
        original, replica = firth.open(ref, root), firth.open(ref, replica_store.root)
        assert original.version.manifest.digest == replica.version.manifest.digest
        if "vectors" in original.embeddings.abilities:  # test_format_compatibility.py covers the other queries.
            word = original.words[-1]
            assert replica.neighbours(word, exact=True) == original.neighbours(word, exact=True)


def test_damaged_version_is_not_pushed(tmp_path):
    path = publish_version().version.directory / "counts.npy"
    overwrite_file(path, path.read_bytes()[:-1] + b"!")
    assert "counts.npy does not match" in firth.push(tmp_path / "remote").failed["m@1"]
    assert RemoteStore(tmp_path / "remote").list_versions("m") == []


def test_untrusted_index_is_never_loaded(tmp_path, replica_store):
    model, remote = publish_version(), tmp_path / "remote"
    firth.push(remote)
    replace_remote_file(remote, "index.faiss", b"crafted")
    firth.pull(remote, store=replica_store.root)
    assert firth.open("m", replica_store.root).neighbours("a") == model.neighbours("a")
    firth.pull(remote, trust_index=True, store=tmp_path / "trusting")
    assert (tmp_path / "trusting/m/1/index.faiss").read_bytes() == b"crafted"
    replace_remote_file(remote, "index.faiss", b"disguised", derived=False)
    assert "lists index.faiss" in firth.pull(remote, store=tmp_path / "third").failed["m@1"]


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("words.order", np.array([0, 7], np.int32)),
        ("words.offsets", np.array([0, 9, 2])),
        ("counts", np.array([1])),
        ("vectors", np.array([[1, np.nan], [1, 1]], np.float32)),
        ("vectors", np.array([[1, None], [1, 1]], object)),
    ],
)
def test_invalid_arrays_with_valid_checksums_are_rejected(tmp_path, replica_store, name, array):
    publish_version()
    firth.push(tmp_path / "remote")
    np.save(tmp_path / "array.npy", array)
    replace_remote_file(tmp_path / "remote", f"{name}.npy", (tmp_path / "array.npy").read_bytes())
    assert "is damaged" in firth.pull(tmp_path / "remote", store=replica_store.root).failed["m@1"]


def test_array_with_negative_length_is_rejected(tmp_path, replica_store):
    stored = publish_version().version.load_file("counts.npy").tobytes()
    firth.push(tmp_path / "remote")
    replace_remote_file(tmp_path / "remote", "counts.npy", stored.replace(b"(2,), ", b"(-2,),"))
    assert "counts.npy does not match" in firth.pull(tmp_path / "remote", store=replica_store.root).failed["m@1"]


def test_debiased_version_with_invalid_directions_is_rejected(store, replica_store, bias_model, tmp_path):
    firth.debias("society", name="m")
    firth.compress("m", name="thin", dim=4)
    firth.push(tmp_path / "remote")
    np.save(tmp_path / "array.npy", firth.open("m").embeddings.erased_directions * 1e-310)
    replace_remote_file(tmp_path / "remote", "erased.npy", (tmp_path / "array.npy").read_bytes())
    result = firth.pull(tmp_path / "remote", store=replica_store.root)
    assert result.copied == ["society@1", "thin@1"]
    assert "directions are invalid" in result.failed["m@1"]


def test_prod_is_copied_before_other_versions(store, replica_store, tmp_path):
    remote = tmp_path / "remote"
    publish_version()
    publish_version(value=2)
    store.set_alias("m@1", "prod")
    assert firth.push(remote, "m@2").aliases == {"m@prod": "m@1"}
    result = firth.pull(remote, "m@2", "absent", store=tmp_path / "third")
    assert result.aliases == {"m@prod": "m@1"}
    assert list(result.failed) == ["absent"]
    (remote / "m/versions/1").write_bytes(b"")
    assert "instead of m@prod" in firth.pull(remote, store=replica_store.root).failed["m@2"]
    assert replica_store.list_names() == []


def test_alias_is_copied_only_from_side_where_it_moved(store, replica_store, tmp_path):
    def get_prod_targets():
        return [registry.list_aliases("m")["prod"] for registry in (store, RemoteStore(remote), replica_store)]

    remote = tmp_path / "remote"
    publish_version()
    publish_version(value=2)
    publish_version(value=3)
    store.set_alias("m@1", "prod")
    firth.push(remote)
    firth.pull(remote, store=replica_store.root)
    store.set_alias("m@2", "prod")
    firth.pull(remote)
    firth.push(remote)
    assert firth.push(remote, store=replica_store.root).failed == {}
    assert get_prod_targets() == [2, 2, 1]
    replica_store.set_alias("m@3", "prod")
    assert "Pull first" in firth.push(remote, store=replica_store.root).failed["m@prod"]
    firth.pull(remote, store=replica_store.root)
    assert get_prod_targets() == [2, 2, 2]
    replica_store.set_alias("m@1", "prod")
    firth.pull(remote, store=replica_store.root)
    assert get_prod_targets() == [2, 2, 1]
    firth.push(remote, store=replica_store.root)
    firth.push(remote, "m@prod")
    assert get_prod_targets() == [2, 2, 1]
    firth.pull(remote, "m@prod", store=replica_store.root)
    assert get_prod_targets() == [2, 2, 2]


@pytest.mark.parametrize("name", ["vectors.npy", "manifest.json"])
def test_pull_repairs_damaged_local_version(store, tmp_path, name):
    store.set_alias(publish_version().ref, "prod")
    firth.push(tmp_path / "remote")
    overwrite_file(path := store.get_version_path("m", 1) / name, path.read_bytes()[:-1] + b"!")
    assert firth.pull(tmp_path / "remote", repair=True).copied == ["m@1"]
    firth.open("m").version.verify()


@pytest.mark.slow
def test_pull_applies_local_bias_limits(store, replica_store, bias_model, tmp_path):
    firth.debias("society", name="society")
    firth.push(tmp_path / "remote")
    firth.pull(tmp_path / "remote", store=replica_store.root)
    firth.alias("society@2", "prod", limits={"lean/gender": 0.01}, store=replica_store.root)
    store.set_alias("society@1", "prod")
    firth.push(tmp_path / "remote")
    assert "was not moved" in firth.pull(tmp_path / "remote", store=replica_store.root).failed["society@prod"]
    assert replica_store.list_aliases("society") == {"prod": 2}


def test_newest_selects_same_versions_as_prune(store, replica_store, tmp_path):
    for value in range(4):
        publish_version(value=value)
    store.set_alias("m@1", "old")
    firth.push(tmp_path / "remote")
    firth.pull(tmp_path / "remote", newest=2, store=replica_store.root)
    assert replica_store.list_versions("m") == [1, 3, 4]
    assert firth.prune(keep=2, store=replica_store.root).versions == []


def test_follow_continues_after_outage(store, replica_store, tmp_path, monkeypatch):
    results = firth.follow(tmp_path / "remote", every=0, store=replica_store.root)
    assert "has no models" in next(results).failed[str(tmp_path / "remote")]
    publish_version()
    firth.push(tmp_path / "remote")
    assert next(results).copied == ["m@1"]
    monkeypatch.setattr(RemoteStore, "read_manifest", None)  # An idle poll must not read any manifest.
    assert next(results).unchanged == ["m@1"]


def test_follow_retries_failed_version_with_exponential_backoff(replica_store, tmp_path, monkeypatch):
    publish_version()
    firth.push(tmp_path / "remote")
    (tmp_path / "remote/m/versions/1").write_bytes(b"")
    clock = SimpleNamespace(seconds=0, monotonic=lambda: clock.seconds, sleep=lambda _: None)
    attempt_seconds, read_manifest = [], RemoteStore.read_manifest

    def record_attempt(*arguments):
        attempt_seconds.append(clock.seconds)
        return read_manifest(*arguments)

    monkeypatch.setattr("firth.operations.replication.transfer.time", clock)
    monkeypatch.setattr(RemoteStore, "read_manifest", record_attempt)
    results = firth.follow(tmp_path / "remote", store=replica_store.root)
    for seconds in range(16):
        clock.seconds = seconds
        assert "is damaged" in next(results).failed["m@1"]
    assert attempt_seconds == [0, 1, 3, 7, 15]
