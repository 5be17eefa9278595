"""Two-dimensional maps, with scikit-learn as the oracle."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import firth
from firth.queries.projection import tsne
from firth.search.scoring import l2_normalize
from tests.support.comparison_models import clustered_model as clustered_model
from tests.support.helpers import make_topic_text
from tests.support.text_models import train_on_text


def get_coordinates(response):
    return np.array([(point.x, point.y) for point in response.points])


@pytest.mark.parametrize("count", [5, 160])
def test_pca_matches_scikit_learn(clustered_model, count):
    from sklearn.decomposition import PCA

    response, oracle = clustered_model.map(most_frequent=count), PCA(2)
    expected, points = oracle.fit_transform(l2_normalize(clustered_model.vectors[:count])), get_coordinates(response)
    points -= points.mean(axis=0)
    assert np.abs(points) / points.std() == pytest.approx(np.abs(expected) / expected.std(), abs=1e-3)
    assert response.explained == pytest.approx(oracle.explained_variance_ratio_, abs=1e-5)
    assert np.abs(get_coordinates(response)).max() == 1


@pytest.mark.slow
def test_tsne_matches_scikit_learn_trustworthiness_and_is_deterministic(clustered_model):
    from sklearn.manifold import TSNE, trustworthiness

    response, vectors = clustered_model.map(method="tsne", clusters=4), l2_normalize(clustered_model.vectors)
    with threadpool_limits(1):  # scikit-learn's threads would spin-wait on a busy machine.
        oracle = TSNE(random_state=0, max_iter=500).fit_transform(vectors)
    assert trustworthiness(vectors, get_coordinates(response)) > trustworthiness(vectors, oracle) - 0.01
    assert len({(point.word[:2], point.cluster) for point in response.points}) == len(response.clusters) == 4
    assert response == clustered_model.map(method="tsne", clusters=4)
    assert get_coordinates(response).tolist() != get_coordinates(clustered_model.map(method="tsne", seed=1)).tolist()


def test_grid_repulsion_approximates_exact_repulsion():
    points = np.random.default_rng(0).normal(0, 4, 600).astype(np.float32).view(np.complex64)
    differences = points[:, None] - points
    kernel = 1 / (1 + np.abs(differences) ** 2) - np.eye(len(points))
    exact = (kernel**2 * differences).sum(axis=1) / kernel.sum()
    approximate = tsne.compute_repulsion(points, 0.1, tsne.build_grid_kernels)
    assert np.linalg.norm(approximate - exact) < 0.02 * np.linalg.norm(exact)


def test_word_map_contains_word_and_its_neighbours(clustered_model):
    response = clustered_model.map("G1W3", 7)
    neighbours = [hit.word for hit in clustered_model.neighbours("g1w3", 7).results]
    assert [point.word for point in response.points] == ["g1w3", *neighbours]
    assert [point.chosen for point in response.points] == [True] + [False] * 7
    assert [point.word[:2] for point in clustered_model.map(words=["g0w0", "g3w0"], k=2).points] == ["g0", "g3"] * 3


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_map_handles_few_duplicate_and_zero_vectors(method):
    model = firth.publish("degenerate", list("abcdez"), [[1, 0]] * 4 + [[0, 1e30], [0, 0]])
    for words in ("a", "ae", "abcd", "abcde"):
        response = model.map(words=[*words, "A", "z", "?"], method=method, clusters=9)
        assert "".join(point.word for point in response.points) == words
        assert sorted(response.unknown) == ["?", "z"]
        has_two_directions = "e" in words
        assert len(response.clusters) == (2 if has_two_directions else 1)
        assert np.abs(get_coordinates(response)).max() == (1 if has_two_directions else 0)


@pytest.mark.slow
def test_sparse_model_maps_like_its_dense_copy(tmp_path):
    sparse = train_on_text(tmp_path, make_topic_text(), algo="ppmi")
    copy = firth.publish("copy", sparse.words, sparse.vectors.toarray())
    for query in ({"word": "t3w1", "k": 30}, {"most_frequent": 50}, {"words": ["t1w1", "t2w2", "t3w3", "?"]}):
        assert get_coordinates(sparse.map(**query)) == pytest.approx(get_coordinates(copy.map(**query)), abs=1e-3)
    response = sparse.compare(copy)
    assert (response.shared, response.alignment, response.moved) == (len(copy), None, [])
    assert "no dense word vectors" in " ".join(response.notes)
    neighbours = sparse.compare_neighbours(copy, "t3w1")
    assert (neighbours.overlap, neighbours.distance) == (1, None)
