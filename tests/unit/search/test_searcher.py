"""Each search method, compared with a float64 brute-force search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth.search import brute_force
from firth.search.scoring import compute_inverse_norms, l2_normalize
from firth_store.matrix import DenseMatrix
from tests.support.helpers import assert_hits, find_nearest_with_numpy
from tests.support.large_model import LARGE_WORD_COUNT, find_true_neighbours
from tests.support.large_model import large_model as large_model
from tests.support.large_model import large_store as large_store


@pytest.mark.slow
def test_recorded_recall_holds_for_unseen_words_and_analogies(large_model):
    record, units = large_model.version.manifest.index, l2_normalize(large_model.vectors)
    assert not record.exact
    assert record.recall >= 0.99
    assert record.efforts["word"].scanned < 0.6
    triples = np.random.default_rng(7).integers(LARGE_WORD_COUNT - 5, size=(600, 3))
    word_triples = [[large_model.words[row] for row in rows] for rows in triples]
    a, b, c = units[triples.T]
    for batch, query_rows, queries in [
        (large_model.neighbours_batch([words[0] for words in word_triples]), triples[:, :1], a),
        (large_model.analogy_batch(word_triples), triples, l2_normalize(b - a + c)),
    ]:
        scores = queries @ units.T
        np.put_along_axis(scores, query_rows, -2, 1)
        result_rows = np.array([[int(hit.word[1:]) for hit in item.answer.results] for item in batch.items])
        actual_scores = np.take_along_axis(scores, result_rows, 1)
        assert 0.985 <= np.mean(actual_scores >= np.sort(scores)[:, -10:-9] - 1e-9) <= 1
        assert [hit.score for hit in batch.items[0].answer.results] == pytest.approx(actual_scores[0], abs=1e-6)
        assert not batch.items[0].answer.exact


def test_result_is_independent_of_batch(large_model):
    words = large_model.words[:100]
    expected = [large_model.neighbours(word) for word in words]
    assert [item.answer for item in large_model.neighbours_batch(words).items] == expected


@pytest.mark.parametrize("word", ["w0", "w777"])
def test_exact_and_filtered_searches_match_brute_force(large_model, word):
    query, nearest = large_model.vectors[int(word[1:])], [hit.word for hit in large_model.neighbours(word, 300).results]
    for options, excluded, rows in [
        ({"exact": True}, {word}, slice(-5)),
        ({"most_frequent": 500}, {word}, slice(500)),
        ({"allow": large_model.words[5:9000:700]}, {word}, slice(5, 9000, 700)),
        ({"exclude": nearest, "exact": True}, {word, *nearest}, slice(-5)),
    ]:
        response = large_model.neighbours(word, **options)
        assert response.exact
        assert_hits(response.model_dump()["results"], find_true_neighbours(large_model, query, 10, excluded, rows))
    assert len(large_model.neighbours(word, exclude=nearest).results) == 10
    assert len(large_model.neighbours(word, k=10**6).results) == LARGE_WORD_COUNT - 6


def test_too_few_candidates_fall_back_to_exact_search(large_model):
    searcher = large_model.embeddings.searcher
    searcher._default_params = [params._replace(threshold=1e6) for params in searcher._default_params]
    response = large_model.neighbours("w0", k=700)
    assert response.exact
    assert len(response.results) == 700


@given(st.integers(1, 300), st.integers(1, 40), st.sampled_from(["cosine", "dot"]), st.integers(0, 99), st.booleans())
def test_blockwise_scan_finds_top_rows(row_count, k, metric, seed, has_extreme_norms):
    generator = np.random.default_rng(seed)
    norms = generator.choice([0, 1, 5, 1e-30, 1e30] if has_extreme_norms else [0, 1, 5], (row_count, 1))
    matrix = DenseMatrix((generator.normal(size=(row_count, 4)) * norms).astype(np.float32))
    terms = l2_normalize(generator.normal(size=(3, 1, 4)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(brute_force, "_ELEMENT_BATCH_SIZE", 4 * 17)
        _, scores = brute_force.scan_rows(matrix, compute_inverse_norms(matrix), metric, terms, k, row_count)
    nonzero_vectors = matrix.values[norms[:, 0] > 0].astype(np.float64)
    for actual, query in zip(scores, terms[:, 0], strict=True):
        expected = np.sort((nonzero_vectors if metric == "dot" else l2_normalize(nonzero_vectors)) @ query)[::-1][:k]
        assert actual[: len(expected)] == pytest.approx(expected, rel=1e-9, abs=0)
        assert np.isnan(actual[len(expected) :]).all()


@pytest.mark.parametrize("distribution", ["identical", "clustered", "one-dimensional"])
@pytest.mark.slow
def test_degenerate_vectors_give_correct_scores(distribution):
    generator = np.random.default_rng(0)
    vectors = {
        "identical": np.ones((2500, 8)),
        "clustered": np.repeat(generator.normal(size=(50, 8)), 50, 0) + 0.01 * generator.normal(size=(2500, 8)),
        "one-dimensional": generator.normal(size=(2500, 1)),
    }[distribution]
    model = firth.publish("m", [f"w{row}" for row in range(2500)], vectors, index="approximate")
    expected = [score for _, score in find_nearest_with_numpy(model.words, vectors, vectors[3], 10, {"w3"})]
    assert [hit.score for hit in model.neighbours("w3").results] == pytest.approx(expected, abs=1e-5)


def test_parallel_search_scores_at_least_as_high_as_serial(large_model, monkeypatch):
    serial_results = [large_model.neighbours(word).results for word in large_model.words[:30]]
    monkeypatch.setattr("firth.search.ivf_index._MIN_ELEMENTS_PER_THREAD", 1)
    monkeypatch.setattr("firth.search.ivf_index.get_cpu_count", lambda: 3)
    for word, expected in zip(large_model.words, serial_results, strict=False):
        hits = large_model.neighbours(word).results
        assert len({hit.word for hit in hits}) == 10
        for hit, serial_hit in zip(hits, expected, strict=True):
            assert hit.score >= serial_hit.score - 1e-6
        assert hits[0].score == pytest.approx(large_model.similarity(word, hits[0].word).score, abs=1e-6)
