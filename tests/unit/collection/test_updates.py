"""Updating a collection, and the store's operations on versions that share files."""

import asyncio
import io
import os
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

import firth
from firth.collection.collection import open_collection
from firth.operations.indexer import updates
from firth_app.api.model_cache import ModelCache
from firth_app.api.settings import ServerSettings
from firth_store.object_storage import ObjectStorage
from tests.support.record_collections import import_encoder, index_records, make_records, read_records
from tests.support.stores import overwrite_file, replace_remote_file

VECTORS_FILE = "segment-0.vectors.npy"


@pytest.fixture
def encoder(store, tmp_path, monkeypatch):
    monkeypatch.setattr(updates, "_MIN_SEGMENT_ROWS", 3)
    return import_encoder(store.root, tmp_path / "encoder")


@pytest.fixture
def shop(encoder):
    return index_records(encoder, make_records(40, long_every=15))


def get_inode(model, name):
    return (model.version.directory / name).stat().st_ino


def test_update_reports_counts_and_shares_files(shop, encoder):
    records = make_records(40, long_every=15)
    upserts = [records[1], records[2] | {"year": 1}, {"id": "new", "text": "cat"}]
    updated = firth.index(upserts, parent="shop", delete=["r3", "r3", "nothing"])
    report = updated.report
    assert (report.model, report.records, report.segments) == ("shop@2", 40, 2)
    assert (report.added, report.changed, report.unchanged, report.removed, report.absent) == (1, 1, 1, 1, ["nothing"])
    assert get_inode(updated, VECTORS_FILE) == get_inode(shop, VECTORS_FILE)
    assert get_inode(updated, "pieces.npy") == get_inode(encoder, "pieces.npy")
    assert 0.5 * updated.version.size < firth.describe("shop").shared_size < updated.version.size
    assert firth.remove("shop@1").size < 0.5 * shop.version.size
    firth.remove("encoder@1")
    firth.open("shop").version.verify()
    assert firth.open("shop").search("cat", mode="dense", k=1).results[0].id == "new"


def test_random_updates_equal_a_fresh_build(shop, encoder):
    rng, expected = np.random.default_rng(0), {record["id"]: record for record in make_records(40, long_every=15)}
    segment_counts = set()
    for step in range(1, 10):
        candidates = rng.permutation(make_records(60, seed=step, long_every=15)).tolist()
        upserts, deleted = candidates[: rng.integers(4)], [record["id"] for record in candidates[-2:]]
        shop = firth.index(upserts, parent=shop, delete=deleted)
        expected |= {record["id"]: record for record in upserts}
        expected = {key: record for key, record in expected.items() if key not in deleted}
        segment_counts.add(shop.report.segments)
    assert segment_counts <= {1, 2, 3}
    assert len(segment_counts) > 1
    open_collection(shop.embeddings).check_files()
    fresh = index_records(encoder, list(expected.values()), "fresh")
    for model in shop, firth.index(parent=shop, compact=True):
        assert read_records(model) == read_records(fresh)
        for mode in "dense", "hybrid":
            hits, fresh_hits = (other.search("king river", mode=mode, k=99).results for other in (model, fresh))
            assert {hit.id: hit.score for hit in hits} == pytest.approx(
                {hit.id: hit.score for hit in fresh_hits}, abs=1e-4
            )


def test_compact_erases_deleted_records(encoder):
    index_records(encoder, [*make_records(9), {"id": "x", "text": "private"}])
    firth.index(parent="shop", delete=["x"])
    compacted = firth.index(parent="shop", compact=True)
    files = [path for path in compacted.version.directory.iterdir() if path.name.startswith("segment")]
    assert not any(b"private" in path.read_bytes() for path in files)


def test_another_model_encodes_all_records_again(shop, store, tmp_path):
    other = import_encoder(store.root, tmp_path / "other", "other", dim=8)
    assert firth.index(parent="shop", model="encoder", delete=["r0"]).version.manifest.content.collection.dim == 16
    updated = firth.index(parent="shop", model=other)
    segment, row = open_collection(updated.embeddings).find_record("r1")
    np.testing.assert_allclose(segment.vectors[segment.get_passage_range(row)], other.encode([segment.get_text(row)]))
    assert firth.describe("shop").collection.encoder == "other@1"


def test_language_is_inherited_until_it_is_changed(encoder):
    def find_ids(model):
        return [hit.id for hit in model.search("gatos", mode="lexical").results]

    shop = index_records(encoder, [*make_records(9), {"id": "x", "text": "gata"}], language="es")
    assert find_ids(firth.index([{"id": "y", "text": "gata"}], parent=shop)) == ["x", "y"]
    assert find_ids(firth.index(parent="shop", language="none")) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "update is empty"),
        ({"records": [{"text": "cat"}]}, "found no id"),
        ({"records": [{"id": "r1", "year": 1}]}, "needs their text"),
        ({"records": [{"id": "r1", "text": "cat", "year": "soon"}]}, "'year'"),
        ({"records": [{"id": "r1", "text": "cat"}], "delete": ["r1"]}, "also in `delete`"),
        ({"records": [], "id_field": "sku"}, "the collection has 'id'"),
        ({"delete": "r1"}, "expected a list of ids"),
        ({"delete": [f"r{index}" for index in range(40)]}, "deletes every record"),
        ({"delete": ["r1"], "parent": "encoder"}, "not a collection"),
    ],
)
def test_rejects_invalid_updates(shop, store, options, message):
    with pytest.raises(firth.InputError, match=message):
        firth.index(**{"parent": "shop", **options})
    assert store.list_versions("shop") == [1]


def test_concurrent_updates_all_apply(shop):
    with ThreadPoolExecutor(3) as executor:
        list(executor.map(lambda index: firth.index([{"id": index, "text": "cat"}], parent="shop"), range(3)))
    assert read_records(firth.open("shop@4")).keys() >= {"0", "1", "2"}


def test_update_never_drops_a_later_version_silently(shop, encoder, caplog):
    def publish_during_update():
        index_records(encoder, make_records(2))
        yield {"id": "new", "text": "cat"}

    with pytest.raises(firth.ConflictError, match="shop@2 was published during this update"):
        firth.index(publish_during_update(), parent="shop")
    firth.alias("shop@1", "prod")
    with pytest.raises(firth.ConflictError, match="shop@latest"):
        firth.index(parent="shop", delete=["r1"])
    assert len(firth.index(parent="shop@1", delete=["r1"])) == 39
    assert "shop@2 is newer than shop@1" in caplog.text


def test_copies_files_without_hard_links(shop, monkeypatch):
    def refuse_link(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse_link)
    updated = firth.index(parent=shop, delete=["r1"])
    updated.version.verify()
    assert get_inode(updated, VECTORS_FILE) != get_inode(shop, VECTORS_FILE)


def test_merge_does_not_hide_damage(shop):
    path = shop.version.directory / VECTORS_FILE
    overwrite_file(path, path.read_bytes()[:-4] + bytes(4))
    with pytest.raises(firth.DamagedVersionError):
        firth.index(parent="shop", delete=["r1"]).version.verify()
    with pytest.raises(firth.DamagedVersionError):
        firth.index(parent="shop", compact=True)


def test_replication_transfers_shared_files_once(encoder, tmp_path, monkeypatch):
    remote, replica, transferred = tmp_path / "remote", tmp_path / "replica", []
    index_records(encoder, make_records(1_100))
    firth.push(remote, "shop")
    firth.pull(remote, store=replica)
    updated = firth.index([{"id": "new", "text": "cat"}], parent="shop", delete=["r1"])
    for method in "compute_checksum", "download_file":

        def record_key(self, key, *arguments, original=getattr(ObjectStorage, method)):  # noqa: B008
            transferred.append(key.rpartition("/")[2])
            return original(self, key, *arguments)

        monkeypatch.setattr(ObjectStorage, method, record_key)
    firth.push(remote, "shop")
    assert firth.pull(remote, store=replica).copied == ["shop@2"]
    assert {name for name in transferred if not name.startswith("segment-1.")} == {"segment-0.deleted.npy"}
    first, second = firth.open("shop@1", replica), firth.open("shop@2", replica)
    for name in VECTORS_FILE, "segment-0.dense.codes.npy":
        assert get_inode(first, name) == get_inode(second, name)
    assert second.search("king cat") == updated.search("king cat")
    overwrite_file(second.version.directory / VECTORS_FILE, bytes(second.version.manifest.files[VECTORS_FILE].size))
    assert len(firth.pull(remote, store=replica, repair=True).copied) == 2
    firth.open("shop@1", replica).version.verify()


@pytest.mark.parametrize(
    ("name", "modify"),
    [
        ("vectors", lambda vectors: 2 * vectors),
        ("ids.order", np.zeros_like),
        ("passages.starts", lambda starts: starts[::-1]),
        ("passages.spans", np.negative),
    ],
)
def test_pull_rejects_invalid_segments(encoder, tmp_path, name, modify):
    model, content = index_records(encoder, make_records(3, long_every=2), "m"), io.BytesIO()
    firth.push(tmp_path / "remote", "m")
    np.save(content, modify(model.version.load_array(f"segment-0.{name}")))
    replace_remote_file(tmp_path / "remote", f"segment-0.{name}.npy", content.getvalue())
    assert "segment-0 are invalid" in firth.pull(tmp_path / "remote", store=tmp_path / "replica").failed["m@1"]


def test_word_models_do_not_replace_collections_silently(shop, caplog):
    for derive in firth.compress, firth.debias, lambda ref: firth.align(ref, "encoder"):
        with pytest.raises(firth.InputError, match=r"shop@1 is a collection.* its encoder, encoder@1"):
            derive("shop")
    with pytest.raises(firth.InputError, match="remove these abilities from that name: documents"):
        firth.compress("encoder", name="shop")
    firth.publish("shop", ["king"], [[1]])
    assert "'shop' is a collection" in caplog.text


def test_server_keeps_a_version_open_while_an_update_links_its_files(shop, store):
    async def load_around_update():
        cache = ModelCache(store, ServerSettings(), Mock())
        embeddings = await cache.get_embeddings("shop@1")
        firth.index(parent="shop", delete=["r1"])
        cache.evict_stale_entries()
        return embeddings, await cache.get_embeddings("shop@1")

    before, after = asyncio.run(load_around_update())
    assert after is before
