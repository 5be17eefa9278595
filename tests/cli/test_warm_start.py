"""Continuing a trained or imported version with `firth train --from`."""

import numpy as np
import pytest

import firth
from tests.support.helpers import assert_rejected, compute_topic_purity, make_topic_text, parse_json_output
from tests.support.training import SMALL_RUN_FLAGS, WORD_VECTOR_MODELS
from tests.support.training import interrupt_training as interrupt_training
from tests.support.training import train_on_topics as train_on_topics


@pytest.fixture
def new_corpus(tmp_path):
    """A corpus of topics 0 to 4 only, in which a new word replaces each topic's word 0."""
    lines = (line.split() for line in make_topic_text(seed=1).splitlines())
    lines = ([word.replace("w0", "w0new") for word in line if word[1] < "5"] for line in lines)
    path = tmp_path / "new.txt"
    path.write_text("".join(" ".join(line) + "\n" for line in lines if len(line) > 5))
    return path


@pytest.mark.parametrize("is_imported", [False, True], ids=["trained", "imported"])
@pytest.mark.parametrize("model", [*WORD_VECTOR_MODELS, "--algo sgns --vectors mean"])
def test_child_learns_new_words_and_keeps_the_parent_words(
    run_cli, train_on_topics, topic_corpus, new_corpus, tmp_path, model, is_imported
):
    has_subwords = "fasttext" in model
    train_on_topics(*SMALL_RUN_FLAGS, *model.split(), *(["--buckets", 5000] if has_subwords else []))
    if is_imported:
        firth.open("m").export(tmp_path / "m.bin", "fasttext-bin" if has_subwords else "word2vec-bin")
        run_cli("import", tmp_path / "m.bin", "--name", "m")
    description = parse_json_output(run_cli("train", new_corpus, "--from", "m", "--json"))
    parent, child = firth.open("m"), firth.open("m-continued")
    assert description["parent"] == {"ref": parent.ref, "digest": parent.version.manifest.digest}
    assert set(child.words) == {*parent.words, *(f"t{topic}w0new" for topic in range(5))}
    assert (np.diff(child.embeddings.counts) <= 0).all()
    assert compute_topic_purity(child) > 0.95
    assert child.vector("t7w3").vector == parent.vector("t7w3").vector
    before, after = (np.array(version.vector("t1w3").vector) for version in (parent, child))
    assert 0 < np.linalg.norm(after - before) < 0.5 * np.linalg.norm(before)
    if has_subwords:
        assert child.vector("t7w13x").vector == pytest.approx(parent.vector("t7w13x").vector, abs=0.05)
    assert run_cli("train", topic_corpus, "--from", "m-continued", "--name", "grandchild").exit_code == 0
    assert compute_topic_purity(firth.open("grandchild")) > 0.95


@pytest.mark.parametrize("model", WORD_VECTOR_MODELS)
def test_parent_rate_zero_adds_words_and_freezes_the_parent_words(run_cli, train_on_topics, new_corpus, model):
    train_on_topics(*SMALL_RUN_FLAGS, *model.split())
    run_cli("train", new_corpus, "--from", "m", "--name", "child", "--parent-rate", 0)
    parent, child = firth.open("m"), firth.open("child")
    assert child.vectors[[child.words.index(word) for word in parent.words]] == pytest.approx(parent.vectors, abs=1e-5)
    assert child.neighbours("t2w0new", 1).results[0].word[:2] == "t2"


def test_child_uses_the_parent_tokenizer(run_cli, train_on_topics, topic_corpus, tmp_path):
    topic_corpus.write_text(make_topic_text().replace("t0w0", "Los Angeles"))
    train_on_topics(*SMALL_RUN_FLAGS, "--phrases", "--stop-words", "en")
    (tmp_path / "more.txt").write_text("The LOS angeles t0w1 t0w2\n")
    run_cli("train", tmp_path / "more.txt", "--from", "m", "--name", "child")
    parent, child = firth.open("m"), firth.open("child")
    assert set(child.words) == set(parent.words)
    parent_count, child_count = (model.embeddings.counts[model.words.index("los_angeles")] for model in (parent, child))
    assert child_count == parent_count + 1
    assert child.embeddings.tokenizer == parent.embeddings.tokenizer


def test_warm_started_run_resumes(run_cli, train_on_topics, interrupt_training, new_corpus):
    train_on_topics(*SMALL_RUN_FLAGS)
    run_cli("train", new_corpus, "--from", "m", "--name", "uninterrupted", "--threads", 1)
    interrupt_training(2, new_corpus, "--from", "m", "--name", "child", "--threads", 1)
    run_cli("train", new_corpus, "--from", "m", "--name", "child", "--resume")
    assert firth.describe("child").digest == firth.describe("uninterrupted").digest


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--dim", 9], "keeps its parent's"),
        (["--stem", "en"], "--stem is en"),
        (["--algo", "fasttext"], "no subwords"),
        (["--algo", "lsa"], "--algo lsa cannot continue a model"),
        (["--decay", 3], "--decay is 3"),
    ],
)
def test_child_cannot_change_options_fixed_by_the_parent(run_cli, topic_corpus, noise_model, store, arguments, phrase):
    assert_rejected(run_cli("train", topic_corpus, "--from", "noise", *arguments), store, phrase, names=["noise"])
