"""A continued version keeps its parent's algorithm, and a derived one reports the abilities that it lacks."""

import shutil

import pytest

import firth
from firth.core.lineage import find_origin_algo
from firth_trainer.config.registry import ALGORITHMS
from tests.support.helpers import make_topic_text, parse_json_output
from tests.support.paths import FIXTURE_STORES

TRAINING_OPTIONS = ["--epochs", 1, "--threads", 1]


@pytest.fixture
def algorithm_store(store):
    shutil.copytree(FIXTURE_STORES / "format-1-methods", store.root)
    return store


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus.txt").write_text(make_topic_text(200))
    return tmp_path / "corpus.txt"


@pytest.mark.parametrize("algo", [algo for algo, spec in ALGORITHMS.items() if not spec.supports_warm_start])
def test_other_algorithms_cannot_be_continued(run_cli, algorithm_store, corpus, algo):
    if algo not in algorithm_store.list_names():
        assert run_cli("train", corpus, "--name", algo, "--algo", algo, "--dim", 4).exit_code == 0
    for options in ([], ["--algo", "sgns"], ["--algo", algo]):
        result = run_cli("train", corpus, "--from", algo, "--name", algo, *options)
        assert result.exit_code == 1
        assert f"--algo {algo}" in result.stderr
    assert algorithm_store.list_versions(algo) == [1]


@pytest.mark.parametrize("algo", ["sgns", "cbow", "fasttext", "glove"])
@pytest.mark.slow
def test_child_keeps_the_algorithm_through_a_derived_parent(run_cli, corpus, algo):
    run_cli("train", corpus, "--name", "m", "--algo", algo, "--dim", 4, *TRAINING_OPTIONS)
    firth.compress("m", "small")
    for parent in ("m", "small"):
        result = run_cli("train", corpus, "--from", parent, *TRAINING_OPTIONS, "--json")
        assert parse_json_output(result)["algo"] == algo
        result = run_cli("train", corpus, "--from", parent, "--algo", "sgns" if algo == "cbow" else "cbow")
        assert "keeps its parent's algorithm" in result.stderr


def test_origin_is_known_after_the_ancestors_are_removed(run_cli, algorithm_store, corpus):
    firth.align(firth.compress("lsa", "small").model, "lsa", "rotated")
    for name in ("lsa", "small"):
        shutil.rmtree(algorithm_store.root / name)
    assert "trained with --algo lsa" in run_cli("train", corpus, "--from", "rotated").stderr


def test_origin_of_an_older_derived_version_is_found_through_its_parent(algorithm_store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("firth.operations.derivation.find_origin_algo", lambda version: None)
        version = firth.open(firth.compress("lsa").model).version
    assert version.manifest.provenance.origin_algo is None
    assert find_origin_algo(version) == "lsa"


@pytest.mark.parametrize(("name", "ability"), [("lsa", "documents"), ("doc2vec", "documents"), ("nnlm", "probability")])
def test_derived_version_cannot_remove_abilities_from_a_name(run_cli, algorithm_store, name, ability):
    for command in (["compress", name], ["align", name, "sgns"]):
        result = run_cli(*command, "--name", name)
        assert result.exit_code == 1
        assert ability in result.stderr
        result = run_cli(*command, "--json")
        assert ability in parse_json_output(result)["lost_abilities"]
        assert ability in result.stderr
    assert algorithm_store.list_versions(name) == [1]


@pytest.mark.parametrize(("name", "ability"), [("lsa", "documents"), ("ngram", "probability"), ("brown", "clusters")])
def test_word_vectors_replace_another_kind_only_with_an_explicit_algo(run_cli, algorithm_store, corpus, name, ability):
    for command in (["train", corpus], ["train", corpus, "--from", "sgns"], ["compress", "sgns"]):
        result = run_cli(*command, "--name", name)
        assert result.exit_code == 1
        assert f"from that name: {ability}." in result.stderr
    assert algorithm_store.list_versions(name) == [1]
    assert run_cli("train", corpus, "--name", name, "--algo", "sgns", *TRAINING_OPTIONS).exit_code == 0


@pytest.mark.parametrize("name", ["SGNS", "lsa"])
def test_name_is_rejected_before_derivation_starts(algorithm_store, monkeypatch, name):
    for first_step in (
        "compression.Model.evaluate",
        "debias.pipeline.fit_transform",
        "alignment.aligner.match_vocabularies",
    ):
        monkeypatch.setattr(f"firth.operations.{first_step}", None)
    for derive in (
        lambda: firth.compress("sgns", name, evaluate=["pairs.txt"]),
        lambda: firth.debias("sgns", name),
        lambda: firth.align("sgns", "lsa", name),
    ):
        with pytest.raises(firth.FirthError, match=r"letter case|remove these abilities"):
            derive()


def test_loss_of_word2vec_predictions_is_reported(run_cli, algorithm_store):
    result = run_cli("compress", "sgns", "--name", "sgns")
    assert result.exit_code == 0
    assert "lacks these abilities: fill, contexts" in result.stderr
