"""A released store of static text models gives the same vectors. Never regenerate it."""

import numpy as np
import pytest

import firth
from tests.support.paths import FIXTURE_STORES

TEXTS = ["The dishwasher sat on a mat in the house", "she is a nurse"]  # The first is truncated at 6 tokens.
# From model2vec: for the imported directory, and for an export of the debiased int8 version.
EXPECTED_VECTORS = {
    "pieces": [[-0.604652, -0.027667, 0.1787, 0.775691], [0.228324, -0.614517, 0.563726, -0.502444]],
    "small": [[-0.697381, -0.127781, 0.076236, 0.701085], [0.36209, -0.401858, 0.798891, -0.26301]],
}


@pytest.mark.parametrize("name", EXPECTED_VECTORS)
def test_text_vectors_are_unchanged(name):
    model = firth.open(name, FIXTURE_STORES / "format-1-static-text")
    model.version.verify()
    np.testing.assert_allclose(model.encode(TEXTS), EXPECTED_VECTORS[name], atol=2e-6)


def test_debiased_version_has_no_lean_for_a_composed_word():
    model = firth.open("fair", FIXTURE_STORES / "format-1-static-text")
    assert model.similarity("nurses", "she").score == pytest.approx(model.similarity("nurses", "he").score, abs=1e-6)
