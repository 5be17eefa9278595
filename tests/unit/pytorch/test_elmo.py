"""ELMo: training, inference, routes and commands."""

import json
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from fastapi.testclient import TestClient

from firth.algorithms.elmo_characters import ROW_LENGTH, encode_characters, to_code_points
from firth.algorithms.elmo_onnx import ElmoSession
from firth.algorithms.language_model_input import encode_sentences
from firth.core.embeddings import Embeddings
from firth.errors import DamagedVersionError, InputError, TrainingError, UnknownTextError, UnsupportedQueryError
from firth_app.api.main import create_app
from firth_store.store import Store
from firth_trainer import pipeline
from firth_trainer.algorithms import elmo
from firth_trainer.config.registry import parse_options
from firth_trainer.pytorch.elmo import BiLstm
from firth_trainer.train import train
from tests.support.helpers import parse_json_output

pytestmark = pytest.mark.slow  # The module's fixture trains a network.

# The words before and after "trust" in each of its three senses.
SENSES = [
    (["we", "they", "voters"], ["you", "him", "doctors"]),
    (["no", "little", "mutual"], ["remains", "grows", "faded"]),
    (["charitable", "family", "investment"], ["fund", "deed", "account"]),
]
TRAINING_OPTIONS = {"algo": "elmo", "dim": 32, "threads": 1, "epochs": 1, "lr": 0.02, "batch_size": 512}


def write_corpus(directory, line_count):
    choices = np.random.default_rng(0).integers(3, size=(line_count, 3))
    text = "".join(f"{SENSES[sense][0][a]} trust {SENSES[sense][1][b]}\n" for sense, a, b in choices)
    (directory / "text.txt").write_text(text + "a rare line\n")
    return [directory / "text.txt"]


@pytest.fixture(scope="module")
def training_run(tmp_path_factory):
    directory, splits = tmp_path_factory.mktemp("elmo"), []
    with pytest.MonkeyPatch.context() as patch:
        split = elmo.split_corpus
        patch.setattr(elmo, "split_corpus", lambda corpus: splits.append(split(corpus)) or splits[0])
        model = train(write_corpus(directory, 13_000), "elmo", TRAINING_OPTIONS, store := Store(directory / "store"))
    return SimpleNamespace(model=model, store=store, held_out=splits[0].validation)


@pytest.fixture
def model(training_run):
    return training_run.model


@pytest.mark.parametrize("hidden", [6, 10])
def test_onnx_runtime_matches_pytorch(hidden):
    words = ["a", "trust", "naïve", "東京", "antidisestablishmentarianism", ""]
    alphabet = np.unique(to_code_points(words[:3]))
    torch.manual_seed(0)
    characters = encode_characters(words, alphabet)
    network = BiLstm(characters, len(alphabet), SimpleNamespace(dim=12, hidden=hidden, dropout=0.5))
    ids = np.array([[-1, 0, 1, 2, 3, 4, 1, -1], [1, 1, 4, 0, -1, 2, 3, 0]]).T
    with torch.no_grad():
        network(ids)  # Update the normalisation's running statistics, so that they are not the identity.
        expected = network.eval()(ids).numpy()
    np.testing.assert_allclose(ElmoSession(network.export_arrays())(characters[ids]), expected, atol=1e-5)


def test_served_perplexity_matches_recorded_and_is_near_optimal(training_run, model):
    words = [*model.words, "\n"]
    served = model.probability(" ".join(words[token_id] for token_id in training_run.held_out)).perplexity
    assert served == pytest.approx(model.embeddings.version.manifest.provenance.scores["perplexity"], rel=1e-4)
    assert served == pytest.approx(27**0.25, rel=0.05)  # 27 sentences of 4 outcomes


@pytest.mark.gpu
def test_elmo_trains_on_gpu(tmp_path, store):
    model = train(write_corpus(tmp_path, 13_000), "elmo", TRAINING_OPTIONS | {"device": "cuda"}, store)
    assert model.version.manifest.provenance.scores["perplexity"] == pytest.approx(27**0.25, rel=0.05)
    assert {prediction.word for prediction in model.fill("we trust ___", 3).results} == set(SENSES[0][1])


def test_next_outcome_probabilities_sum_to_one(model):
    algorithm = model.embeddings.algorithm
    texts = [f"we trust {word}" for word in [*model.words, "unseen", ""]]
    scores = [algorithm.score_outcomes(encode_sentences(model.embeddings, algorithm, text))[2] for text in texts]
    assert np.exp(scores).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("left", "right"), SENSES)
def test_fill_uses_either_side_of_blank(model, left, right):
    assert {prediction.word for prediction in model.fill(f"{left[0]} trust ___", 3).results} == set(right)
    response = model.fill(f"___ trust {right[0]}.", 3)
    assert {prediction.word for prediction in response.results} == set(left)
    assert response.context == ["trust", right[0]]


def test_three_senses_of_trust_are_separated(model):
    texts = [[f"{a} trust {b}" for a, b in zip(*sense, strict=True)] for sense in SENSES]
    for same_sense in texts:
        others = (text for group in texts for text in group)
        scores = {other: model.similarity_in_context("trust", same_sense[0], other).score for other in others}
        assert set(sorted(scores, key=scores.get)[-3:]) == set(same_sense)


def test_layers_are_weighted_and_only_first_ignores_context(model):
    def embed_trust(text, layers):
        return np.array(model.vectors_in_context(text, layers).tokens[1].vector)

    a = np.array([embed_trust("we trust you", layers) for layers in np.eye(3)])
    b = np.array([embed_trust("no trust remains", layers) for layers in np.eye(3)])
    np.testing.assert_allclose(embed_trust("we trust you", (2, 0, 6)), 0.25 * a[0] + 0.75 * a[2], atol=1e-5)
    response = model.similarity_in_context("Trust", "we trust you", "no trust remains", layers=(0, 1, 0))
    cosines = np.vecdot(a, b) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    assert [*response.layer_scores, response.score] == pytest.approx([1, *cosines[1:], cosines[1]], abs=1e-5)
    assert max(cosines[1:]) < 0.9


def test_occurrence_and_word_form_can_be_selected(model):
    text = "We trust you.\nNo trust remains"
    response = model.similarity_in_context("trust", text, "no trust remains", occurrence_a=2)
    assert (response.a.start, response.a.end, response.score) == (17, 22, pytest.approx(1))
    response = model.similarity_in_context("trust", text, "we Semi-Trusted him", word_b="semi-trusted")
    assert (response.b.token, response.b.start, response.b.end) == ("semi trusted", 3, 15)
    assert response.from_subwords == ["semi", "trusted"]


@pytest.mark.parametrize(
    ("overrides", "phrase"),
    [
        ({"b": "we trusted him"}, "are 'we trusted him'"),
        ({"word": "!"}, "not among the tokens"),
        ({"occurrence_b": 2}, "has 1"),
        ({"layers": (0, 0, 0)}, "above 0"),
        ({"layers": (1, 1)}, "at least 3"),
        ({"layers": (1, float("nan"), 1)}, "layers.1"),
        ({"a": "..."}, "finds no token"),
    ],
)
def test_invalid_request_error_names_cause(model, overrides, phrase):
    with pytest.raises(InputError, match=phrase):
        model.similarity_in_context(**{"word": "trust", "a": "we trust you", "b": "we trust him", **overrides})


def test_text_vector_is_mean_of_known_and_unknown_tokens(model):
    text = "We trust Zürich.\nTrust\nNo trust remains"
    vectors = np.array([token.vector for token in model.vectors_in_context(text).tokens])
    response = model.text_vector(text)
    np.testing.assert_allclose(response.vector, vectors.mean(axis=0), atol=1e-5)
    assert (response.tokens, response.unknown, response.from_subwords) == (7, [], ["zürich"])
    # SIF weights the only rare word far above the others.
    np.testing.assert_allclose(model.text_vector(text, "sif").vector, vectors[2], atol=0.3)
    with pytest.raises(UnknownTextError):
        model.text_vector("?!")


def test_text_vector_lists_dropped_symbols(model):
    assert model.text_vector("I trust € and %").unknown == ["€", "%"]


def test_chunked_sentence_matches_unchunked(model, monkeypatch):
    def run_queries():
        scores = [token.log_probability for token in model.probability(text).tokens]
        return scores, [token.vector for token in model.vectors_in_context(text).tokens], model.text_vector(text).vector

    text = "we trust you no trust remains " * 8
    unchunked = run_queries()
    monkeypatch.setattr("firth.algorithms.elmo._CHUNK_LENGTH", 7)
    for actual, expected in zip(run_queries(), unchunked, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_static_neighbours_share_syntactic_role(model):
    for group in (group for sense in SENSES for group in sense):
        assert {hit.word for hit in model.neighbours(group[0], 2).results} == set(group[1:])


def test_routes_and_commands_match_library(training_run, model, run_cli, royal_model):
    pair = {"word": "trust", "a": "we trust you", "b": "no trust remains"}
    expected, root = model.similarity_in_context(**pair, layers=(0, 1, 2)).model_dump(), training_run.store.root
    with TestClient(create_app(training_run.store)) as client:
        response = client.post("/v1/models/elmo/in-context/similarity", json=pair | {"layers": [0, 1, 2]})
        assert response.json() == expected
        vectors = client.post("/v1/models/elmo/in-context/vectors", json={"text": pair["a"]}).json()
        assert "5,000" in client.post("/v1/models/elmo/in-context/vectors", json={"text": "a " * 2501}).json()["detail"]
    similarity = ["in-context", "similarity", "elmo", *pair.values(), "--layers", 0, 1, 2, "--store", root]
    assert parse_json_output(run_cli(*similarity, "--json")) == expected
    assert run_cli(*similarity).stdout.startswith(f"{expected['score']:.4f}  mixed")
    assert parse_json_output(run_cli("in-context", "vectors", "elmo", pair["a"], "--store", root, "--json")) == vectors
    with pytest.raises(UnsupportedQueryError, match="no vectors in context"):
        royal_model.vectors_in_context("man")


def test_lone_surrogate_does_not_fail_embedding(training_run, model):
    body = json.dumps({"model": model.ref, "input": "trust \ud83d"})
    with TestClient(create_app(training_run.store)) as client:
        assert client.post("/v1/embeddings", content=body, headers={"content-type": "application/json"}).is_success


def test_server_without_onnx_runtime_serves_static_vectors(training_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with TestClient(create_app(training_run.store)) as client:
        assert client.get("/v1/models/elmo/neighbours?word=we").status_code == 200
        assert "'.[elmo]'" in client.post("/v1/models/elmo/in-context/vectors", json={"text": "we"}).json()["detail"]


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("highway.weight", lambda array: array[1:]),
        ("output.bias", lambda array: array.astype(np.float64)),
        ("forwards.1.lstm.weight_hh_l0", lambda array: array * np.nan),
        ("alphabet", lambda array: array[:0]),
    ],
)
def test_corrupt_arrays_are_detected(training_run, name, corrupt):
    version = training_run.store.open("elmo")
    Embeddings(version).algorithm.check_files()
    load_array = version.load_array

    def load_corrupt_array(requested, *arguments):
        return corrupt(load_array(requested)) if requested == name else load_array(requested, *arguments)

    version.load_array = load_corrupt_array
    with pytest.raises(DamagedVersionError):
        Embeddings(version).algorithm.check_files()


def test_interrupted_run_resumes_to_identical_version(tmp_path, store, monkeypatch):
    files, options = write_corpus(tmp_path, 500), TRAINING_OPTIONS | {"epochs": 2, "dropout": 0.1, "epoch_tokens": 1500}
    uninterrupted = train(files, "uninterrupted", options, store)
    with monkeypatch.context() as patch:
        stop_flags = iter([False] * 3 + [True])
        patch.setattr(
            pipeline, "defer_stop_signals", lambda: nullcontext(SimpleNamespace(is_set=lambda: next(stop_flags)))
        )
        with pytest.raises(TrainingError, match="into epoch 2"):
            train(files, "interrupted", options, store)
    resumed = train([], "interrupted", {"threads": 1}, store, resume=True)
    assert resumed.embeddings.version.manifest.digest == uninterrupted.embeddings.version.manifest.digest


def test_epoch_tokens_is_capped_unless_epochs_is_set():
    assert parse_options({"algo": "elmo"}, 10**9).epoch_tokens == 8_000_000
    assert parse_options({"algo": "elmo", "epochs": 1}, 10**9).epoch_tokens is None
    with pytest.raises(InputError, match="even"):
        parse_options({"algo": "elmo", "dim": 33})


def test_long_word_keeps_prefix_and_suffix():
    rows = encode_characters(["", "x" * 99, "a" + "x" * 99, "x" * 99 + "a"], np.array([ord("a"), ord("x")], np.int32))
    assert np.unique(rows, axis=0).shape == (4, ROW_LENGTH)
