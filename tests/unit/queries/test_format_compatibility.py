"""A stored model of every algorithm gives the same results as when it was written."""

import json
from pathlib import Path

import pytest

import firth
from tests.support.algorithm_store import ALGORITHMS, SAMPLE_TEXT
from tests.support.algorithm_store import algorithm_store as algorithm_store

# The results of each model when it was stored, or since a query was last corrected.
EXPECTED_RESULTS_PATH = Path(__file__).with_name("format_compatibility.json")
ALGORITHMS_WITHOUT_VECTORS = {"brown", "dbow", "ngram"}
QUERIES_BY_ABILITY = {
    "vectors": lambda model: model.neighbours("cat", 1).results[0].score,
    "texts": lambda model: model.text_similarity(SAMPLE_TEXT, "we pay the dog").score,
    "explain": lambda model: model.explain("cat", "dog").results[0].share,
    "documents": lambda model: model.similar_documents(SAMPLE_TEXT).results[0].score,
    "senses": lambda model: model.senses("duck").results[0].share,
    "clusters": lambda model: int("1" + model.cluster("cat").bits, 2),
    "fill": lambda model: model.fill("a dog ___ the cat").results[0].probability,
    "contexts": lambda model: model.contexts("cat").results[0].probability,
    "probability": lambda model: model.probability(SAMPLE_TEXT).log_probability,
    "in-context": lambda model: model.similarity_in_context("duck", SAMPLE_TEXT, "banks duck the taxes").score,
}


def compute_results(model):
    return {ability: QUERIES_BY_ABILITY[ability](model) for ability in model.embeddings.abilities if ability != "dense"}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_stored_version_gives_recorded_results_and_rejects_other_queries(algorithm_store, name):
    model, expected = firth.open(name), json.loads(EXPECTED_RESULTS_PATH.read_text())[name]
    model.version.verify()
    assert compute_results(model) == pytest.approx(expected, abs=1e-4)
    assert ("vectors" in expected) == (name not in ALGORITHMS_WITHOUT_VECTORS)
    for ability in QUERIES_BY_ABILITY.keys() - expected.keys():
        with pytest.raises(firth.UnsupportedQueryError, match=r"It supports: .*vocabulary"):
            QUERIES_BY_ABILITY[ability](model)


def test_push_and_pull_preserve_results_for_every_algorithm(algorithm_store, tmp_path):
    firth.push(str(tmp_path / "remote"))
    firth.pull(str(tmp_path / "remote"), store=tmp_path / "replica")
    for name in ALGORITHMS:
        expected = compute_results(firth.open(name))
        assert compute_results(firth.open(name, tmp_path / "replica")) == pytest.approx(expected)
