"""A released store with one small model of each algorithm."""

import shutil

import pytest

from tests.support.paths import FIXTURE_STORES

ALGORITHM_STORE = FIXTURE_STORES / "format-1-methods"
ALGORITHMS = sorted(path.name for path in ALGORITHM_STORE.iterdir())
SAMPLE_TEXT = "the cat chased the duck"


@pytest.fixture
def algorithm_store(store):
    shutil.copytree(ALGORITHM_STORE, store.root)
    return store
