"""`Model.duplicates`: chains, updates, long records and the approximate search."""

import numpy as np
import pytest

import firth
from firth.collection.duplicates import finder
from tests.support.record_collections import import_encoder, index_records
from tests.support.static_models import WORDS


def index_vectors(vectors):
    records = [{"id": row, "vector": vector, "parity": row % 2} for row, vector in enumerate(vectors)]
    return firth.index(records, "points", vector_field="vector", field="parity")


def make_unit_vectors(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)


def list_clusters(response):
    return [[record.id for record in cluster.records] for cluster in response.clusters]


def test_chain_is_split_and_each_duplicate_joins_its_nearest_kept_record():
    model = index_vectors(make_unit_vectors(0, 20, 25, 40, 41, 60, 180))  # A cosine of 0.9 is 25.8 degrees.
    response = model.duplicates(0.9, filter={"id": {"$ne": 1}})
    assert list_clusters(response) == [["3", "4", "2", "5"]]
    scores = [record.score for record in response.clusters[0].records]
    assert scores == pytest.approx(np.cos(np.radians([0, 1, 15, 20])), abs=1e-5)
    assert (response.record_count, response.duplicate_count, response.exact) == (6, 3, True)
    assert list_clusters(model.duplicates(0.9, filter={"parity": 1})) == [["1", "3"]]


def test_identical_records_form_one_cluster_and_deleted_ones_are_omitted():
    vector = np.random.default_rng(0).normal(size=8)
    model = index_vectors([vector] * 2_100 + [-vector])
    changes = [{"id": 1, "vector": -vector, "parity": 1}]
    response = firth.index(changes, parent=model, delete=[0]).duplicates(min_score=1)
    assert list_clusters(response) == [list(map(str, range(2, 2_100))), ["2100", "1"]]


def test_long_records_must_match_passage_by_passage(store, tmp_path, caplog):
    first, second = WORDS[:2]
    text = f"{first} " * 1_000 + f"{second} " * 1_000
    interleaved_text = f"{first} {second} " * 1_000  # It has the same mean vector, but other passages.
    texts = [text, interleaved_text, f"{first} " * 40 + text, f"{first} " * 1_000, "", ""]
    records = [{"id": row, "text": text} for row, text in enumerate(texts)]
    response = index_records(import_encoder(store.root, tmp_path / "encoder"), records).duplicates(0.97)
    assert list_clusters(response) == [["0", "2"]]
    assert response.clusters[0].records[0].excerpt == text[:200]
    assert "Skipped 2 of 6 records" in caplog.text


def test_approximate_search_finds_planted_duplicates(monkeypatch):
    generator = np.random.default_rng(0)
    originals = generator.normal(size=(1_500, 48))
    model = index_vectors([*originals, *(originals[:400] + 0.25 * generator.normal(size=(400, 48)))])
    expected = {frozenset(cluster) for cluster in list_clusters(model.duplicates())}
    assert expected == {frozenset([str(row), str(row + 1_500)]) for row in range(400)}
    monkeypatch.setattr(finder, "MAX_EXACT_RECORDS", 100)
    response = model.duplicates()
    found = {frozenset(cluster) for cluster in list_clusters(response)}
    assert not response.exact
    assert found <= expected
    assert len(found) >= 392


@pytest.mark.parametrize("min_score", [0, 90, float("nan"), "0.9"])
def test_invalid_min_score_is_an_input_error(min_score):
    with pytest.raises(firth.InputError, match="expected a cosine"):
        index_vectors(np.eye(2)).duplicates(min_score)


def test_word_model_is_unsupported(royal_model):
    with pytest.raises(firth.UnsupportedQueryError, match="not a collection"):
        royal_model.duplicates()
