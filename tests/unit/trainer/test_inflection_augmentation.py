"""Corpus augmentation that swaps the inflected forms of each lemma."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firth_trainer.corpus.augmentation import swap_inflections


@given(st.integers(0, 99), st.sampled_from([0.2, 1.0]))
def test_swap_preserves_counts_and_lemma_positions(seed, rate):
    words, lemmas = ["dog", "dogs", "eat", "ate", "the", "leaves", "leaf"], np.array([0, 0, 1, 1, 2, 3, 4, 5])
    before = np.random.default_rng(seed).integers(-1, len(words), 4_000).astype(np.int32)
    corpus = SimpleNamespace(words=words, rare_words=None, ids=before.copy(), process_group=SimpleNamespace(rank=0))
    corpus.memmap = SimpleNamespace(release_pages=lambda: None)
    changed = swap_inflections(corpus, rate, seed)
    assert np.array_equal(np.sort(corpus.ids), np.sort(before))
    assert np.array_equal(lemmas[corpus.ids], lemmas[before])  # `leaves` has two lemmas, so it is never swapped.
    assert changed == np.count_nonzero(corpus.ids != before) == pytest.approx(1_000 * rate, rel=0.3)
