"""A version's results after a change in the stemmer, lemmatiser, segmenter or Unicode tables.

The stemmed models in tests/stores/ were trained under PyStemmer 3.0.0, on these lines rotated:
international internal interval trade trading traded nation nations rose roses run running
`ambiguous` lacks "interval", and format-1-stemmed was written by release 7f8bdf8.
"""

import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import regex
import Stemmer

import firth
from firth.text import morphology, tokenizer
from firth.text.drift import probes
from tests.support.helpers import parse_json_output
from tests.support.paths import FIXTURE_STORES

needs_later_stemmer = pytest.mark.skipif(
    Stemmer.Stemmer("en").stemWord("international") == "intern", reason="needs PyStemmer 3.1 or later"
)


@pytest.fixture
def replace_reducer(monkeypatch):
    """Simulate a library upgrade that changes the results for some words."""

    def replace(factory_name, changes):
        factory = getattr(morphology, factory_name)

        def create_reducer(language):
            reduce = factory(language)
            return lambda word: changes.get(word) or reduce(word)

        monkeypatch.setattr(morphology, factory_name, create_reducer)
        tokenizer._create_reduction.cache_clear()

    yield replace
    tokenizer._create_reduction.cache_clear()


def train_model(run_cli, tmp_path, line, *options):
    (tmp_path / "corpus.txt").write_text(f"{line}\n" * 6, encoding="utf-8")
    result = run_cli("train", tmp_path / "corpus.txt", "--name", "m", *options)
    assert result.exit_code == 0, result.output


def get_entry(ref, word):
    model = firth.open(ref)
    assert model.text_vector(word, "mean").vector == model.vector(word).vector
    return model.words[model.embeddings.find_row(word)]


@needs_later_stemmer
def test_stored_forms_keep_their_entries_in_a_version_and_its_descendants(run_cli, store, tmp_path):
    shutil.copytree(FIXTURE_STORES / "format-1-tokenizer-2", store.root)
    firth.compress("stems", "small")
    (tmp_path / "more.txt").write_text("international trade\n")
    assert "pip install PyStemmer==3.0.0" in run_cli("train", tmp_path / "more.txt", "--from", "small").stderr
    for ref in ("stems", "small"):
        assert get_entry(ref, "International") == "intern"
        assert get_entry(ref, "interv") == "interv"
        assert get_entry(ref, "trades") == "trade"  # not in the training text
        assert [get_entry(ref, word) for word in ("internationally", "intervals")] == ["intern", "interv"]
    result = run_cli("verify", "stems")
    assert result.exit_code == 1
    assert "is whole" not in result.stdout
    assert "3 of its 12 stored word forms" in result.stdout


@needs_later_stemmer
def test_stemmer_of_a_version_without_forms_is_inferred_from_its_vocabulary(run_cli, store):
    shutil.copytree(FIXTURE_STORES / "format-1-stemmed", store.root)
    assert [get_entry("stems", word) for word in ("internationally", "intervals")] == ["intern", "interv"]
    with pytest.raises(firth.UnknownWordError, match="Did you mean 'intern'"):
        firth.open("ambiguous").vector("international")
    warnings = parse_json_output(run_cli("verify", "--json"))["warnings"]
    assert warnings.keys() == {"stems@1", "ambiguous@1"}
    assert "pip install PyStemmer==3.0.0" in warnings["ambiguous@1"]


def test_lemmatiser_drift_is_reported_only_if_it_affects_the_version(run_cli, tmp_path, replace_reducer):
    train_model(run_cli, tmp_path, "mice chased cats", "--lemmatise", "en", "--threads", 1)
    replace_reducer("create_lemmatiser", {"geese": "gander"})
    assert run_cli("verify", "m").exit_code == 0
    replace_reducer("create_lemmatiser", {"mice": "cat"})
    assert get_entry("m", "mice") == "mouse"
    assert "pip install simplemma==" in run_cli("verify", "m").stdout


def test_continued_version_stores_its_own_forms_and_its_parents(run_cli, tmp_path):
    train_model(run_cli, tmp_path, "cats chased", "--stem", "en", "--threads", 1)
    train_model(run_cli, tmp_path, "dogs chasing", "--from", "m", "--threads", 1)
    expected = {"cats": "cat", "chased": "chase", "dogs": "dog", "chasing": "chase"}
    assert firth.open("m").embeddings.reduction_hook.read_all() == expected


@needs_later_stemmer
def test_unseen_form_gets_the_stem_of_the_recorded_release(run_cli, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:  # Both releases give the same stems for this text.
        patch.setattr("firth.core.drift_reporting.get_release", lambda library: "3.0.0")
        train_model(run_cli, tmp_path, "intern trade", "--stem", "en", "--threads", 1)
    assert get_entry("m", "international") == "intern"
    train_model(run_cli, tmp_path, "international trade", "--from", "m", "--threads", 1)
    assert get_entry("m", "international") == "internat"
    assert run_cli("verify").exit_code == 0


def test_changed_stem_is_detected_for_an_unseen_form(run_cli, tmp_path, replace_reducer):
    train_model(run_cli, tmp_path, "universal trade", "--stem", "en", "--threads", 1)
    replace_reducer("create_stemmer", {"universal": "univ", "universally": "univ"})
    with pytest.raises(firth.UnsupportedVersionError, match="'universally' cannot be determined"):
        firth.open("m").vector("universally")


def test_changed_suffix_rule_is_detected_for_an_unseen_form(run_cli, tmp_path, replace_reducer):
    train_model(run_cli, tmp_path, "kindness darkness sad", "--stem", "en", "--threads", 1)
    assert get_entry("m", "sadness") == "sad"
    replace_reducer("create_stemmer", {word: word for word in ("kindness", "darkness", "sadness")})
    with pytest.raises(firth.UnsupportedVersionError, match="'sadness' cannot be determined"):
        firth.open("m").vector("sadness")


def test_segmenter_drift_rejects_only_affected_texts(run_cli, monkeypatch):
    firth.publish("m", ["北京", "中国", "首都", "rose"], np.eye(4))
    assert run_cli("verify").exit_code == 0
    segment = tokenizer._segment_text
    monkeypatch.setattr(tokenizer, "_segment_text", lambda chunk: segment(chunk).replace("首都", "首 都"))
    model = firth.open("m")
    assert model.text_vector("北京是中国的", "mean").vector == [0.5, 0.5, 0, 0]
    with pytest.raises(firth.UnsupportedVersionError, match=r"'首都'.*pip install icu4py=="):
        model.text_vector("中国的首都")
    assert run_cli("verify").exit_code == 1


def test_unicode_table_drift_is_detected(run_cli, monkeypatch):
    firth.publish("m", ["ŋa", "été"], np.eye(2))
    monkeypatch.setattr(tokenizer, "_NOT_WORD", regex.compile(f"ŋ|{tokenizer._NOT_WORD.pattern}"))
    assert firth.open("m").text_vector("été", "mean").vector == [0, 1]
    with pytest.raises(firth.UnsupportedVersionError, match="pip install regex=="):
        firth.open("m").text_vector("ŋa été")
    assert run_cli("verify").exit_code == 1


def test_sentence_splitter_drift_is_detected(run_cli, tmp_path, monkeypatch):
    train_model(run_cli, tmp_path, "Mr. Hill left. We met him.", "--algo", "ngram")
    split = probes.insert_sentence_breaks
    monkeypatch.setattr(probes, "insert_sentence_breaks", lambda chunk: split(chunk).replace("Mr. ", "Mr. \n"))
    assert firth.open("m").probability("We met him.").log_probability < 0
    with pytest.raises(firth.UnsupportedVersionError, match=r"'Mr\.'"):
        firth.open("m").probability("Mr. Hill left.")


def test_resumed_run_stores_the_forms_and_keeps_its_tokenizer_rules(run_cli, store, tmp_path, monkeypatch):
    (tmp_path / "corpus.txt").write_text("cats chased dogs\n" * 6)
    with monkeypatch.context() as patch:
        patch.setattr("firth_trainer.pipeline.publish_draft", Mock(side_effect=firth.FirthError("interrupted")))
        options = ["--stem", "en", "--threads", 1, "--epochs", 2, "--checkpoint-every", 0]
        assert run_cli("train", tmp_path / "corpus.txt", "--name", "m", *options).exit_code == 1
    [record_path] = store.ensure_checkpoints_directory().glob("*/run.json")
    record = json.loads(record_path.read_text())
    assert record.pop("tokenizer_rules") == 2  # A checkpoint of release 7f8bdf8 lacks that key.
    record_path.write_text(json.dumps(record))
    assert run_cli("train", "--name", "m", "--resume").exit_code == 0
    embeddings = firth.open("m").embeddings
    assert embeddings.reduction_hook.read_all() == {"cats": "cat", "chased": "chase", "dogs": "dog"}
    assert embeddings.tokenizer.rules == 1
