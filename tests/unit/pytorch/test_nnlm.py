"""The feed-forward language model, and word prediction with word2vec's full softmax."""

import numpy as np
import pytest
import torch

import firth
from firth.algorithms import nnlm
from firth.algorithms.unknown_words import UnknownWordModel
from firth.core.served_embeddings import ServedEmbeddings
from firth_trainer.algorithms.nnlm import FeedForwardNetwork
from tests.support.helpers import compute_topic_purity, make_topic_text
from tests.support.text_models import (
    DRINKS_OPTIONS,
    DRINKS_TEXT,
    assert_corruption_detected,
    get_probabilities,
    subsample_counts,
    train_on_text,
)

pytestmark = pytest.mark.slow  # The module's fixture trains a network.

TRAINING_OPTIONS = {
    "algo": "nnlm",
    "order": 4,
    "dim": 16,
    "hidden": 24,
    "epochs": 2,
    "batch_size": 512,
    "dropout": 0.05,
}


@pytest.fixture(scope="module")
def model_and_network(tmp_path_factory):
    networks, export_weights = [], FeedForwardNetwork.export_weights

    def record_network(network):
        networks.append(network)
        return export_weights(network)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FeedForwardNetwork, "export_weights", record_network)
        model = train_on_text(tmp_path_factory.mktemp("nnlm"), make_topic_text(4500), **TRAINING_OPTIONS)
    return model, networks[0].eval()


def test_nnlm_learns_topics(model_and_network):
    model, _ = model_and_network
    assert model.version.manifest.provenance.scores["perplexity"] < 100  # A unigram model scores 175.
    assert compute_topic_purity(model) > 0.9
    response = model.fill("t1w1 t3w1 t3w2 t3w3 ___ t5w5")
    assert response.context == ["t3w1", "t3w2", "t3w3"]
    assert {prediction.word[:2] for prediction in response.results} == {"t3"}


@pytest.mark.gpu
def test_nnlm_trains_on_gpu(tmp_path):
    model = train_on_text(tmp_path, make_topic_text(4500), device="cuda", **TRAINING_OPTIONS)
    assert model.version.manifest.provenance.scores["perplexity"] < 100
    assert compute_topic_purity(model) > 0.9


def test_served_probabilities_match_pytorch(model_and_network, monkeypatch):
    monkeypatch.setattr(nnlm, "_OUTCOME_BATCH_SIZE", 64)
    model, network = model_and_network
    a, b, c, unknown, end = *map(model.words.index, ("t0w0", "t1w1", "t2w2")), len(model), len(model) + 1
    histories = [[end, end, end], [a, end, end], [unknown, a, end], [b, unknown, a], [end, end, end], [c, end, end]]
    with torch.no_grad():
        weights, biases = map(torch.from_numpy, network.softmax.export_arrays())
        scores = torch.nn.functional.linear(network(np.array(histories)), weights, biases)
    expected = scores.log_softmax(1)[range(6), [a, unknown, b, end, c, end]].tolist()
    unknown_token_count = model.version.manifest.provenance.tokens - model.embeddings.counts.sum()
    expected[1] += UnknownWordModel(model.words, unknown_token_count).score_words(["zzz"])[0]
    actual = [token.log_probability for token in model.probability("t0w0 zzz t1w1\nt2w2").tokens]
    assert actual == pytest.approx(expected, abs=1e-4)
    for text, row in (("___", 0), ("t0w0 zzz ___", 2)):
        actual = get_probabilities(model.fill(text, len(model)))
        assert [actual[word] for word in model.words] == pytest.approx(scores[row, :-2].softmax(0).tolist(), rel=1e-3)


def test_corrupt_weights_are_detected(model_and_network):
    assert_corruption_detected(model_and_network[0], "hidden_weights", lambda weights: weights[:, 1:])
    assert_corruption_detected(model_and_network[0], "output_biases", lambda biases: biases * np.inf)


def test_full_softmax_fills_blank(tmp_path):
    model = train_on_text(tmp_path, DRINKS_TEXT, algo="cbow", loss="softmax", **DRINKS_OPTIONS | {"epochs": 1})
    expected = subsample_counts(tea=21, soup=6, milk=3)
    assert get_probabilities(model.fill("hot ___", 3)) == pytest.approx(expected, abs=0.05)


def test_server_limits_scored_tokens(model_and_network, monkeypatch):
    model, lines = model_and_network[0], ["a b c", "", "", "d e", "f", "g h i j"] * 3
    monkeypatch.setattr(
        "firth.queries.cost_limits.MAX_QUERY_SECONDS", 6.5 * model.embeddings.algorithm.seconds_per_outcome
    )
    expected = model.perplexity(lines).model_dump()
    monkeypatch.setattr(model, "embeddings", ServedEmbeddings(model.version))
    with pytest.raises(firth.InputError, match=r"Found 7 tokens .* is 6\."):
        model.probability("a b c d e f")
    assert model.perplexity(lines).model_dump() == pytest.approx(expected)
