"""Queries on sparse vectors give the same results as on a dense copy."""

import json

import numpy as np
import pytest

import firth
from tests.support.sparse_models import WORDS, assert_approx_equal
from tests.support.sparse_models import sparse_and_dense as sparse_and_dense
from tests.support.stores import replace_remote_file

TEXT = "w1 w30 w30 nothing w7"
QUERIES = {
    "a rare word": lambda model: model.neighbours(model.words[-2], 999),
    "a frequent word": lambda model: model.neighbours("W1", exclude=["w2"], min_score=0.05),
    "dot": lambda model: model.neighbours("w9", metric="dot"),
    "most frequent": lambda model: model.neighbours("w9", most_frequent=20),
    "few allowed": lambda model: model.neighbours("w1", allow=[*model.words[-3:], "nothing"]),
    "many allowed": lambda model: model.neighbours(model.words[-2], allow=model.words[1:]),
    "a vector": lambda model: model.neighbours(vector=np.random.default_rng(0).normal(size=model.dim)),
    "a text": lambda model: model.neighbours(text=TEXT, weighting="sif"),
    "a sum": lambda model: model.neighbours(positive={"w1": 2, "w5": 0.5}, negative=["w3"]),
    "a dot sum": lambda model: model.neighbours(negative=["w3"], metric="dot"),
    "analogy": lambda model: model.analogy("w4", "w8", "w20"),
    "3cosmul": lambda model: model.analogy(*model.words[-4:-1], method="3cosmul"),
    "batch": lambda model: model.neighbours_batch([*WORDS, "lone", {"text": TEXT, "k": 3}]),
    "analogy batch": lambda model: model.analogy_batch([WORDS[:3], WORDS[3:6]], method="3cosmul", most_frequent=9),
    "vector": lambda model: model.vector_batch(["w3", "lone"]),
    "similarity": lambda model: model.similarity("w3", "w4"),
    "matrix": lambda model: model.matrix(WORDS, WORDS[:5]),
    "matrix of rare words": lambda model: model.matrix(model.words[-9:-1]),
    "matrix of texts": lambda model: model.matrix([TEXT, "w2 lone", "w9"], kind="texts"),
    "rank": lambda model: model.rank("w3", ["lone", *WORDS, "nothing"]),
    "rank texts": lambda model: model.rank(TEXT, ["w2 w3", "lone", "w30"], kind="texts"),
    "odd one out": lambda model: model.odd_one_out(WORDS),
    "text vector": lambda model: model.text_vector(TEXT, "sif"),
    "distance": lambda model: model.distance(TEXT, "w1 w2 lone"),
    "synonyms": lambda model: model.synonyms(most_frequent=50, min_score=0.1),
}


@pytest.mark.parametrize("name", QUERIES)
def test_sparse_queries_match_dense(sparse_and_dense, name, monkeypatch):
    monkeypatch.setattr("firth.queries.vectors.similarity._MAX_DENSE_TEXT_DIM", 0)
    sparse_response, dense_response = (QUERIES[name](model).model_dump() for model in sparse_and_dense)
    if name in ("a rare word", "a dot sum"):  # Only the dense copy lists words that share no context.
        del dense_response["results"][[hit["score"] for hit in dense_response["results"]].index(0) :]
    assert_approx_equal(sparse_response, dense_response)


def test_explanation_contributions_sum_to_one(sparse_and_dense):
    model = sparse_and_dense[0]
    response = model.explain("w3", "w4", 999)
    a, b = (np.array(model.vector(word).vector) for word in ("w3", "w4"))
    assert response.score == pytest.approx(model.similarity("w3", "w4").score)
    assert response.total == len(response.results) == np.count_nonzero(a * b) > 3
    expected_fractions = np.sort(a * b / (a @ b))[::-1][: response.total]
    assert [context.share for context in response.results] == pytest.approx(expected_fractions)
    for context in response.results:
        assert context.a == a[context.column]
        assert context.context == model.words[context.column]
    with pytest.raises(firth.InputError, match="stores no contexts"):
        sparse_and_dense[1].explain("w3", "w4")


@pytest.mark.parametrize(
    "query", [lambda model: model.matrix(["w1", "lone"]), lambda model: model.explain("w1", "lone")]
)
def test_zero_vector_error_names_the_word(sparse_and_dense, query):
    with pytest.raises(firth.InputError, match="'lone' is all zeros"):
        query(sparse_and_dense[0])


@pytest.mark.parametrize(
    ("part", "index", "value"),
    [("columns", 5, 999), ("columns", 0, -1), ("columns", 9, 0), ("starts", 3, 10**6), ("values", 2, np.inf)],
)
def test_pull_copies_valid_and_rejects_corrupt_sparse_arrays(sparse_and_dense, tmp_path, store, part, index, value):
    model, remote = sparse_and_dense[0], tmp_path / "remote"
    firth.push(remote, store=model.version.store_root)
    assert "m@1" in firth.pull(remote).copied
    firth.open("m").version.verify()
    assert firth.open("m").neighbours(model.words[-2]) == model.neighbours(model.words[-2])
    assert json.loads(firth.open("m").version.raw_manifest)["files"] == json.loads(model.version.raw_manifest)["files"]

    array = model.version.load_array(f"vectors.{part}").copy()
    array[index] = value
    np.save(tmp_path / "array.npy", array)
    replace_remote_file(remote, f"vectors.{part}.npy", (tmp_path / "array.npy").read_bytes())
    assert "is damaged" in firth.pull(remote, store=tmp_path / "other").failed["m@1"]
