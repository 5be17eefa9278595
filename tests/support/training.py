"""Flags and fixtures for tests of `firth train`."""

import os
import signal

import pytest

from firth_trainer.core import training_loop

WORD_VECTOR_MODELS = ["--algo sgns --decay 3", "--algo cbow --loss hs", "--algo fasttext --min-n 5", "--algo glove"]
SMALL_RUN_FLAGS = ["--dim", 20, "--epochs", 6, "--threads", 1]


@pytest.fixture
def train_on_topics(run_cli, topic_corpus):
    """Return a function that runs `firth train` on the topic corpus, with the name `m` and the given flags."""
    return lambda *flags: run_cli("train", topic_corpus, "--name", "m", *flags)


@pytest.fixture
def interrupt_training(run_cli, monkeypatch):
    """Return a function that runs `firth train`, and sends it a signal after `job_count` jobs."""

    def run_until_signal(job_count, *arguments, signal_number=signal.SIGINT):
        record_job, results = training_loop._record_job, []

        def record_job_and_signal(progress, result):
            record_job(progress, result)
            results.append(result)
            if len(results) == job_count:
                os.kill(os.getpid(), signal_number)

        with monkeypatch.context() as patch:
            patch.setattr(training_loop, "_record_job", record_job_and_signal)
            result = run_cli("train", *arguments)
        assert result.exit_code == 1
        assert "--resume" in result.stderr

    return run_until_signal
