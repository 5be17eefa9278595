"""The PPMI transform, against its dense formula and NLTK; and options inherited with `--like`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import csr_array

from firth_trainer.algorithms.ppmi import convert_to_ppmi
from firth_trainer.config.loader import merge_options
from firth_trainer.config.registry import parse_options

COUNT_MATRICES = arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 50), fill=st.just(0))


@given(
    COUNT_MATRICES.filter(np.any),
    st.sampled_from([0.5, 0.75, 1]),
    st.sampled_from([0, 0.1, 2]),
    st.sampled_from([1, 1.5]),
)
def test_ppmi_matches_dense_formula_for_observed_pairs(counts, smoothing, add_k, shift):
    full = counts.astype(np.float64) + add_k
    context_probabilities = full.sum(axis=0) ** smoothing / (full.sum(axis=0) ** smoothing).sum()
    with np.errstate(all="ignore"):
        pmi = np.log2(full / full.sum(axis=1, keepdims=True) / context_probabilities) - np.log2(shift)
    table = convert_to_ppmi(csr_array(counts), smoothing, add_k, shift)
    assert table.toarray() == pytest.approx(np.where(counts > 0, np.maximum(pmi, 0), 0), abs=1e-5)
    assert table.data.all()


def test_unsmoothed_pmi_matches_nltk():
    from nltk.metrics import BigramAssocMeasures

    counts = np.random.default_rng(0).integers(1, 9, (3, 4)).astype(np.float32)
    table = convert_to_ppmi(csr_array(counts), 1, 0, 1)
    for (row, column), count in np.ndenumerate(counts):
        pmi = BigramAssocMeasures.pmi(count, (counts[row].sum(), counts[:, column].sum()), counts.sum())
        assert table[row, column] == pytest.approx(max(pmi, 0), abs=1e-5)


@pytest.mark.parametrize(
    ("earlier", "flags", "expected"),
    [
        ({"algo": "ppmi"}, {"context": "document"}, {"contexts": "document"}),
        ({"algo": "ppmi", "context": "document"}, {"context": "window"}, {"contexts": "line"}),
        ({"algo": "ppmi", "context": "line", "excerpt": 9}, {"phrases": True}, {"excerpt": 9}),
        ({"algo": "doc2vec"}, {"mode": "dm"}, {"lr": 0.15}),
        ({"algo": "doc2vec", "mode": "dm"}, {"mode": "dbow"}, {"lr": 0.1}),
        ({"algo": "doc2vec", "mode": "dm", "window": 9}, {"phrases": True}, {"window": 9}),
        ({"algo": "doc2vec", "train_words": True}, {"train_words": False}, {"train_words": False}),
        ({"algo": "doc2vec", "mode": "dm"}, {"algo": "lsa"}, {"weights": "log-tfidf"}),
    ],
)
def test_like_drops_only_options_that_conflict_with_flags(earlier, flags, expected):
    assert (
        parse_options(merge_options(parse_options(earlier).to_record(), flags)).to_record().items() >= expected.items()
    )
