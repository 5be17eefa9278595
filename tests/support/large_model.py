"""A model that is large enough for an IVF index, and a brute-force search to compare it with."""

import numpy as np
import pytest

import firth
from tests.support.helpers import find_nearest_with_numpy

LARGE_WORD_COUNT, LARGE_DIM = 12_000, 33


@pytest.fixture(scope="module")
def large_store(tmp_path_factory):
    """A store whose model has 60 overlapping clusters. It ends with 41 identical vectors and then 5 zero vectors."""
    generator, root = np.random.default_rng(0), tmp_path_factory.mktemp("large")
    centres = generator.normal(size=(60, LARGE_DIM))[generator.integers(60, size=LARGE_WORD_COUNT)]
    vectors = centres + generator.normal(size=centres.shape)
    vectors *= generator.uniform(0.1, 9, (LARGE_WORD_COUNT, 1))
    vectors[-5:], vectors[-45:-5] = 0, vectors[-46]
    firth.publish("large", [f"w{row}" for row in range(LARGE_WORD_COUNT)], vectors, index="approximate", store=root)
    return root


@pytest.fixture
def large_model(large_store):
    return firth.open("large", large_store)


def find_true_neighbours(model, query, k, excluded=(), rows=slice(-5)):
    """Return the exact top `k` among `rows`, by default all but the zero vectors."""
    return find_nearest_with_numpy(model.words[rows], model.vectors[rows], query, k, excluded)
