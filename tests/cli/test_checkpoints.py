"""Saving checkpoints, resuming from them, and scoring each epoch."""

import shutil
import signal

import numpy as np
import pytest

import firth
from firth_trainer.core.training_loop import TrainingProgress
from tests.support.helpers import TOPIC_COUNT, assert_rejected, make_topic_text, parse_json_output
from tests.support.paths import PROJECT_ROOT
from tests.support.training import SMALL_RUN_FLAGS, WORD_VECTOR_MODELS
from tests.support.training import interrupt_training as interrupt_training
from tests.support.training import train_on_topics as train_on_topics

# Written by commit 7f8bdf8, and never regenerated. `run` is `firth train /dev/stdin --name m --dim 8 --epochs 6
# --threads 1 --sample 0`, stopped in epoch 3. `expected-vectors.npy` is from the same command without the stop.
RELEASED_CHECKPOINT = PROJECT_ROOT / "tests" / "checkpoints" / "format-1"


@pytest.mark.parametrize("model", WORD_VECTOR_MODELS)
def test_resumed_run_gives_identical_bytes_without_the_corpus(run_cli, interrupt_training, topic_corpus, store, model):
    arguments = topic_corpus, *SMALL_RUN_FLAGS, *model.split()
    expected = parse_json_output(run_cli("train", *arguments, "--name", "uninterrupted", "--json"))
    interrupt_training(3, *arguments, "--name", "m")
    topic_corpus.unlink()
    interrupt_training(4, "--name", "m", "--resume", signal_number=signal.SIGTERM)
    assert store.list_names() == ["uninterrupted"]
    actual = parse_json_output(run_cli("train", "--name", "m", "--resume", "--json"))
    for key in ("digest", "losses", "sources"):
        assert actual[key] == expected[key]
    assert list(store.ensure_checkpoints_directory().iterdir()) == []


def test_checkpoint_from_the_first_release_resumes(run_cli, store):
    shutil.copytree(RELEASED_CHECKPOINT / "run", store.ensure_checkpoints_directory() / "released")
    result = run_cli("train", "--name", "m", "--resume", "--json")
    assert "resuming 100% into epoch 3 of 6" in result.stderr
    expected_losses = [3.894878, 2.677220, 2.521618, 2.502940, 2.493341, 2.492094]
    assert parse_json_output(result)["losses"] == pytest.approx(expected_losses, rel=1e-5)
    # The tolerance allows for processors without fused multiply-add.
    assert firth.open("m").vectors == pytest.approx(np.load(RELEASED_CHECKPOINT / "expected-vectors.npy"), abs=1e-4)


def test_resume_rejects_different_options_or_corpus_and_keeps_the_checkpoint(
    run_cli, train_on_topics, interrupt_training, topic_corpus, tmp_path
):
    interrupt_training(3, topic_corpus, "--name", "m", *SMALL_RUN_FLAGS)
    (tmp_path / "other.txt").write_text(make_topic_text(seed=1))
    assert "has --dim 20, not 30" in train_on_topics("--dim", 30, "--resume").stderr
    assert "has --x-max none, not 3" in train_on_topics("--x-max", 3, "--resume").stderr
    assert "read a different corpus" in run_cli("train", tmp_path / "other.txt", "--name", "m", "--resume").stderr
    assert train_on_topics("--dim", 20, "--threads", 2, "--resume").exit_code == 0
    assert firth.describe("m").options["epochs"] == 6


def test_resume_without_a_checkpoint_requires_the_corpus(run_cli, train_on_topics, store):
    assert_rejected(run_cli("train", "--name", "m", "--resume"), store, "no interrupted run")
    assert "a new run starts" in train_on_topics(*SMALL_RUN_FLAGS, "--resume").stderr


@pytest.mark.parametrize("file", ["ids", "tables.npz", "run.json"])
def test_damaged_checkpoint_is_reported(run_cli, interrupt_training, topic_corpus, store, file):
    interrupt_training(3, topic_corpus, "--name", "m", *SMALL_RUN_FLAGS)
    (path,) = store.ensure_checkpoints_directory().glob(f"*/{file}")
    content = path.read_bytes()
    path.write_bytes(content[:3000] + b"\x7f" * 99 + content[3099:] if file != "run.json" else content[:99])
    result = run_cli("train", "--name", "m", "--resume")
    assert result.exit_code == 1
    assert "is damaged" in result.stderr
    assert store.list_names() == []


@pytest.mark.parametrize(("seconds", "corpus_seed", "kept_count"), [(-60, 0, 0), (3540, 0, 1), (-60, 1, 1)])
def test_new_run_deletes_only_shorter_runs_on_the_same_corpus(
    train_on_topics, interrupt_training, topic_corpus, store, monkeypatch, seconds, corpus_seed, kept_count
):
    with monkeypatch.context() as patch:
        patch.setattr("firth_trainer.pipeline.TrainingProgress", lambda: TrainingProgress(seconds=seconds))
        interrupt_training(1, topic_corpus, "--name", "m", *SMALL_RUN_FLAGS)
    topic_corpus.write_text(make_topic_text(seed=corpus_seed))
    assert "--resume would continue" in train_on_topics(*SMALL_RUN_FLAGS).stderr
    assert len(list(store.ensure_checkpoints_directory().iterdir())) == kept_count


@pytest.mark.parametrize("model", WORD_VECTOR_MODELS)
def test_epoch_scores_match_the_eval_command(train_on_topics, tmp_path, model):
    pairs = [(f"t{a}w{a}", f"T{b}W{b + 1}", int(a == b)) for a in range(TOPIC_COUNT) for b in range(TOPIC_COUNT)]
    (path := tmp_path / "pairs.txt").write_text("".join(f"{a} {b} {score}\n" for a, b, score in pairs))
    result = train_on_topics(*SMALL_RUN_FLAGS, *model.split(), "--eval", path, "--json")
    description, expected = parse_json_output(result), firth.open("m").evaluate(path).mean
    assert description["scores"] == pytest.approx({"pairs.txt": expected, "mean": expected})
    assert description["scores"] == description["epoch_scores"][-1]
    assert len(description["epoch_scores"]) == result.stderr.count(" score ") == 6
    assert expected > 40
