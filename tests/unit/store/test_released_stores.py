"""Stores written by released versions of Firth open with the same results.

Never regenerate these fixtures: they represent the stores that users already have.
"""

import shutil

import numpy as np
import pytest

import firth
from tests.support.paths import FIXTURE_STORES


def test_format_1_store_opens():
    root = FIXTURE_STORES / "format-1"
    for ref in ("pets@1", "pets@2", "pets-glove@1"):
        firth.open(ref, root).version.verify()
    model = firth.open("pets", root)
    assert model.ref == "pets@1"
    assert model.words == ["cat", "dog", "café"]
    assert model.vector("Café").vector == [0, 0, 2]
    neighbours = [(hit.word, round(hit.score, 4)) for hit in model.neighbours("cat").results]
    assert neighbours == [("dog", 0.7071), ("café", 0)]
    trained = firth.describe("pets@2", root)
    assert trained.algo == "sgns"
    assert trained.tokens == 120
    assert trained.options["dim"] == 4
    assert len(trained.losses) == 5


def test_format_1_store_with_subwords_quantisation_and_ivf_index():
    root = FIXTURE_STORES / "format-1-imported"
    for name in ("subwords", "quantised", "clustered"):
        firth.open(name, root).version.verify()
    gensim_vector = [0.05175004, -0.00244561, -0.04105906, -0.00519583]
    assert firth.open("subwords", root).vector("cats").vector == pytest.approx(gensim_vector, abs=1e-7)
    assert firth.open("quantised", root).vector("cats").vector == pytest.approx(gensim_vector, abs=2e-3)
    clustered = firth.open("clustered", root)
    approximate_items = clustered.neighbours_batch(clustered.words[:200], exact=False).items
    exact_items = clustered.neighbours_batch(clustered.words[:200], exact=True).items
    assert not approximate_items[0].answer.exact
    pairs = zip(approximate_items, exact_items, strict=True)
    matches = [actual.answer.results[-1].word == expected.answer.results[-1].word for actual, expected in pairs]
    assert np.mean(matches) > 0.9


def test_format_1_store_with_debiased_version_and_alias_gate(store):
    shutil.copytree(FIXTURE_STORES / "format-1-debiased", store.root)
    model = firth.open("jobs")
    model.version.verify()
    assert model.text_vector("nurse", "sif").vector[0] == pytest.approx(0, abs=1e-9)
    description = firth.describe("jobs")
    assert description.model == "jobs@2"
    assert description.limits == {"prod": {"lean": 0.01}}
    assert description.audits["audit@prod"].passed
    with pytest.raises(firth.LimitError, match="lean/g is"):
        firth.alias("jobs@1", "prod")
    assert firth.alias("jobs@2", "prod").limits == {"lean": 0.01}
