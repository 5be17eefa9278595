"""Dense searches of collections, against NumPy."""

import numpy as np
import pytest

import firth
from firth.collection.search import open_searcher
from firth.errors import InputError, UnknownDocumentError, UnknownTextError
from tests.support.record_collections import import_encoder, index_records, make_records


def normalize(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def index_vectors(vectors, name="points", **columns):
    records = [
        {"id": f"p{row:05}", "vector": vector, **{field: values[row] for field, values in columns.items()}}
        for row, vector in enumerate(vectors.tolist())
    ]
    return firth.index(records, name, vector_field="vector", field=list(columns))


def list_ids(response):
    return [hit.id for hit in response.results]


@pytest.fixture
def encoder(store, tmp_path):
    return import_encoder(store.root, tmp_path / "encoder")


def test_updated_collection_matches_numpy_with_filters_deletions_and_ties(store):
    rng = np.random.default_rng(0)
    vectors, groups = rng.normal(size=(400, 7))[rng.integers(400, size=1_300)], rng.integers(60, size=1_300)
    parent = index_vectors(vectors, group=groups.tolist())
    vectors[:20] = vectors[100:120]
    changed = [{"id": f"p{row:05}", "vector": vectors[row].tolist(), "group": int(groups[row])} for row in range(20)]
    model = firth.index(changed, parent=parent, delete=[f"p{row:05}" for row in range(20, 60)])
    assert len(open_searcher(model.embeddings).collection.segments) == 2
    is_live = (np.arange(1_300) < 20) | (np.arange(1_300) >= 60)
    filters = [(None, is_live), ({"group": {"$lt": 30}}, groups < 30), ({"group": 3}, groups == 3)]
    for query in [*vectors[95:125], *rng.normal(size=(10, 7))]:
        scores = np.vecdot(normalize(vectors), normalize(query))
        for filter, mask in filters:
            rows = [row for row in np.argsort(-scores, kind="stable") if mask[row] and is_live[row]][:30]
            response = model.search(vector=query * 1e-200, k=30, filter=filter)
            assert list_ids(response) == [f"p{row:05}" for row in rows]
            np.testing.assert_allclose([hit.score for hit in response.results], scores[rows], atol=1e-6)
    assert model.search(vector=vectors[0], filter={"group": -1}).results == []
    with pytest.raises(UnknownDocumentError, match="p00020"):
        model.search(id="p00020")
    pages = [model.documents(offset=offset, limit=1_000) for offset in (0, 1_000)]
    assert [(page.total, page.next_offset) for page in pages] == [(1_260, 1_000), (1_260, None)]
    listed = {item.id: item.fields for page in pages for item in page.results}
    assert listed == {f"p{row:05}": {"group": groups[row]} for row in np.flatnonzero(is_live)}


def make_distribution(kind, rng, count, dim):
    if kind == "isotropic":
        return rng.normal(size=(count, dim))
    centres = rng.normal(size=(40, dim))[rng.integers(40, size=count)]
    if kind == "duplicates":
        return (centres + 0.3 * rng.normal(size=(count, dim)))[rng.integers(60, size=count)]
    return centres + {"clusters": 0.7, "tight clusters": 0.02}[kind] * rng.normal(size=(count, dim))


@pytest.mark.parametrize(
    ("kind", "dim"), [("isotropic", 33), ("clusters", 48), ("tight clusters", 18), ("duplicates", 24)]
)
def test_approximate_search_keeps_recall_on_any_data_and_filter(store, monkeypatch, kind, dim):
    monkeypatch.setattr("firth.collection.dense_ranking.MAX_EXACT_PASSAGES", 0)
    monkeypatch.setattr("firth.collection.dense.index._MIN_PROBED_PASSAGES", 0)
    monkeypatch.setattr("firth.collection.dense.builder._PASSAGES_PER_CLUSTER", 40)
    rng = np.random.default_rng(1)
    vectors = normalize(make_distribution(kind, rng, 4_000, dim))
    ranks = vectors[:, 0].argsort().argsort()  # A filter on it correlates with the clusters.
    model = index_vectors(vectors, rank=ranks.tolist())
    queries = normalize(vectors[:60] + 0.15 * rng.normal(size=(60, dim)))
    queries[::2, 0] += 0.5  # away from the records that pass
    for limit in (4_000, 2_100, 600):
        items = model.search_batch([{"vector": query} for query in queries], filter={"rank": {"$lt": limit}}).items
        scores = normalize(queries) @ vectors.T
        rows = np.array([[int(hit.id[1:]) for hit in item.answer.results] for item in items])
        assert ranks[rows].max() < limit
        tenth_scores = np.sort(scores[:, ranks < limit])[:, -10:-9]
        assert np.mean(np.take_along_axis(scores, rows, 1) >= tenth_scores - 1e-6) >= 0.98


def test_long_record_gives_one_result_with_its_best_passage(encoder):
    model = index_records(encoder, make_records(30, long_every=2))
    [segment] = open_searcher(model.embeddings).collection.segments
    scores = segment.vectors @ model.encode([text := segment.get_passage(1)])[0]
    best_scores = np.maximum.reduceat(scores, segment.passage_starts[:-1])
    for k in (1, 10, 100):
        assert list_ids(model.search(text, k, mode="dense")) == [f"r{row}" for row in np.argsort(-best_scores)[:k]]
    hits = {hit.id: hit for hit in model.search(text, 30, mode="dense").results}
    assert (hits["r0"].passage, hits["r1"].passage) == (text, None)


def test_search_by_id_omits_the_record_and_min_score_applies(encoder):
    records = make_records(40)
    model = index_records(encoder, records)
    by_text = model.search(records[5]["text"], 11, mode="dense").results
    assert (by_text[0].id, by_text[0].fields["year"]) == ("r5", records[5]["year"])
    assert list_ids(model.search(id="r5")) == [hit.id for hit in by_text[1:]]
    assert model.search(records[5]["text"], mode="dense", min_score=by_text[2].score).results == by_text[:3]
    assert model.similar_documents(id="r5") == model.search(id="r5")


def test_record_without_known_token_is_never_a_dense_result(encoder):
    records = [{**record, "text": "☃"} if index % 2 else record for index, record in enumerate(make_records(2_100))]
    for name, count in (("small", 10), ("indexed", 2_100)):
        model = index_records(encoder, records[:count], name)
        assert set(list_ids(model.search(id="r0", k=10**12))) == {f"r{index}" for index in range(2, count, 2)}
    with pytest.raises(InputError, match="has no vector"):
        model.search(id="r1")
    with pytest.raises(UnknownTextError):
        model.search("☃", mode="dense")


def test_invalid_query_fails_only_its_batch_item(store):
    model = index_vectors(np.eye(3), size=[1, 2, 3])
    messages = {
        "exactly one": {"id": "p00000", "vector": [1, 0, 0]},
        "expected 3": {"vector": [1, 0]},
        "all zeros": {"vector": [0, 0, 0]},
        "needs a text or an id": {"vector": [1, 0, 0], "mode": "hybrid"},
        "no text fields": "a text",
        "no record": {"id": 7},
        "colour": {"id": "p00000", "filter": {"colour": 1}},
    }
    valid, *invalid = model.search_batch([{"vector": [0, 1, 0]}, *messages.values()], k=1).items
    assert list_ids(valid.answer) == ["p00001"]
    for message, item in zip(messages, invalid, strict=True):
        assert message in item.error.detail


def test_filter_cache_is_bounded_and_distinguishes_values_with_the_same_json(store, monkeypatch):
    monkeypatch.setattr("firth.collection.selection._MIN_CACHE_BYTES", 20_000)
    cache = open_searcher(index_vectors(np.eye(3), size=[1, None, 3]).embeddings).selections
    assert cache.select({"size": 1}) is cache.select({"size": 1})
    assert list(cache.select({"size": None})[0].rows) == [1]
    with pytest.raises(InputError):
        cache.select({"size": float("nan")})
    for max_row_count, expected in ((1, False), (2, True)):
        assert cache.prefetch_if_small({"size": {"$gt": 0}}, max_row_count) == expected
        assert cache.is_cached({"size": {"$gt": 0}}) == expected
    for size in range(2, 50):
        cache.select({"size": size})
    assert [cache.is_cached({"size": size}) for size in (1, 49)] == [False, True]
