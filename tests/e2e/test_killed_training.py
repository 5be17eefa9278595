"""Resuming a training process that was killed with SIGKILL."""

import subprocess
import time

import pytest

import firth
from firth_trainer.checkpoints import list_interrupted_runs
from tests.support.helpers import compute_topic_purity
from tests.support.servers import FIRTH_COMMAND


@pytest.mark.slow
def test_killed_run_resumes(run_cli, topic_corpus, store):
    arguments = ["train", topic_corpus, "--name", "m", "--dim", 20, "--epochs", 150, "--threads", 2]
    command = [*FIRTH_COMMAND, *map(str, arguments), "--checkpoint-every", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while b"epoch 3/" not in (line := process.stderr.readline()):
            assert line
        assert list_interrupted_runs(store, "m") == []  # The running process holds the lock on its checkpoint.
        process.kill()
    time.sleep(0.1)
    result = run_cli(*arguments, "--checkpoint-every", 60, "--resume")
    assert "resuming" in result.stderr
    assert "epoch 1/" not in result.stderr
    assert len(firth.describe("m").losses) == 150
    assert compute_topic_purity(firth.open("m")) > 0.9
