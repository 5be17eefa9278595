"""Tokenizer rules 1 and 2 in training and continued training."""

import shutil

import numpy as np
import pytest

import firth
from firth.core.lookup import Lookup
from tests.support.paths import FIXTURE_STORES
from tests.support.terms import FAMILY_EMOJI, get_used_entries

TRAINING_OPTIONS = ["--dim", 4, "--epochs", 1, "--threads", 1, "--min-count", 1]


def train_model(run_cli, tmp_path, text, *options, name="m"):
    (tmp_path / "corpus.txt").write_text(f"{text}\n" * 3, encoding="utf-8")
    result = run_cli("train", tmp_path / "corpus.txt", "--name", name, *TRAINING_OPTIONS, *options)
    assert result.exit_code == 0, result.output
    return firth.open(name)


def test_continued_model_trains_its_parents_terms(run_cli, tmp_path):
    text = "il-6 rose in the (u.s.), so-so 3.5\nIL-6, rose in the U.S. so-so 3.5."
    firth.publish("parent", ["the", "il-6", "u.s.", "3.5", "rose", "unused-term"], np.eye(6))
    (tmp_path / "corpus.txt").write_text(f"{text}\n" * 3)
    options = ["--min-count", 1, "--threads", 1]
    for parent, child in ("parent", "child"), ("child", "grandchild"):
        result = run_cli("train", tmp_path / "corpus.txt", "--from", parent, "--name", child, *options)
        assert result.exit_code == 0, result.output
        assert set(firth.open(child).words) == {*firth.open("parent").words, "in", "so"}
        assert firth.open(child).vector("il-6").vector != firth.open(parent).vector("il-6").vector


def test_training_keeps_emoji_and_sign_suffixes(run_cli, tmp_path):
    model = train_model(run_cli, tmp_path, f"C++, c# and C😍{FAMILY_EMOJI} 我用c++编程")
    assert {"c++", "c#", "c", "😍", FAMILY_EMOJI} <= set(model.words)
    assert "tokenizer-2" in model.version.manifest.content.requires


@pytest.mark.parametrize("options", ["--stem tr", "--stem turkish", "--language tr-TR", "--language az --case fold"])
def test_turkic_casing_applies_to_training_words_and_texts(run_cli, tmp_path, options):
    model = train_model(run_cli, tmp_path, "Işık ışık İz iz Irmak ırmak", *options.split())
    assert len(model) == 3
    for upper, lower in (("IŞIK", "ışık"), ("İZ", "iz"), ("IRMAK", "ırmak")):
        assert model.vector(upper).vector == model.vector(lower).vector == model.text_vector(f"{upper}.", "mean").vector


def test_invalid_language_is_rejected(run_cli, topic_corpus):
    assert "ISO 639" in run_cli("train", topic_corpus, "--name", "m", "--language", "türkçe").stderr


def test_rules_1_are_kept_by_stored_derived_and_continued_versions(run_cli, store, tmp_path):
    shutil.copytree(FIXTURE_STORES / "format-1-stemmed", store.root)
    firth.compress("terms", "small", precision="float32")
    text = "c++ il-6 😍 \u095bरा كتـاب € rose."
    expected_entries = {"c", "il", "6", "rose"}, {"\u091c\u093cरा", "كتـاب"}  # the result in release 7f8bdf8
    assert get_used_entries(firth.open("terms"), text) == get_used_entries(firth.open("small"), text)
    assert get_used_entries(firth.open("terms"), text) == expected_entries
    (tmp_path / "more.txt").write_text("g++ rose 🥳 c\n" * 9, encoding="utf-8")
    assert run_cli("train", tmp_path / "more.txt", "--from", "small", "--name", "child", "--threads", 1).exit_code == 0
    child = firth.open("child")
    assert set(child.words) - set(firth.open("terms").words) == {"g"}
    assert Lookup(child.embeddings).tokenize("c++ il-6 😍") == ["c", "il", "6"]
    assert "tokenizer-2" not in child.version.manifest.content.requires
