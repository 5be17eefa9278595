"""A sparse model and its dense copy."""

import numpy as np
import pytest

import firth
from firth_store.store import Store
from firth_trainer.train import train

WORDS = [f"w{number}" for number in range(1, 40)]


@pytest.fixture(scope="module")
def sparse_and_dense(tmp_path_factory):
    """A PPMI model, and a dense model with the same values. The word "lone" has no contexts, so its vector is zero."""
    directory, generator = tmp_path_factory.mktemp("sparse"), np.random.default_rng(0)
    lines = [" ".join(f"w{number % 300}" for number in generator.zipf(1.2, 8)) for _ in range(400)]
    (directory / "text").write_text("\n".join([*lines, "lone"]))
    sparse = train([directory / "text"], "m", {"algo": "ppmi", "min_count": 1}, store := Store(directory / "store"))
    options = {"counts": sparse.embeddings.counts, "tokenizer": sparse.embeddings.tokenizer, "store": store.root}
    return sparse, firth.publish("full", sparse.words, sparse.embeddings.vectors[:], **options)


def assert_approx_equal(actual, expected):
    """Compare two dumped responses recursively, ignoring their `model` fields and float rounding."""
    if isinstance(actual, dict):
        actual, expected = ([fields[key] for key in actual if key != "model"] for fields in (actual, expected))
    if isinstance(actual, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_approx_equal(actual_item, expected_item)
    else:
        assert actual == (pytest.approx(expected, abs=1e-6) if isinstance(actual, float) else expected)
