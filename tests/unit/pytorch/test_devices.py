"""Device selection, and the Triton trainers against the PyTorch trainers."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from firth_trainer.config.registry import parse_options
from firth_trainer.core.training_loop import TrainingProgress, run_epochs
from firth_trainer.corpus.corpus import read_corpus
from firth_trainer.devices import create_trainer, select_device
from tests.support.gpu import ON_HARDWARE, TRITON_DEVICE
from tests.support.helpers import make_topic_text

WORD_VECTOR_ALGOS = ["sgns", "glove", "cbow", "fasttext"]


@pytest.mark.parametrize(
    ("overrides", "device"),
    [
        *(({"algo": algo}, "cuda") for algo in WORD_VECTOR_ALGOS),
        ({"tokens": 10**6}, "cpu"),
        ({"threads": 1}, "cpu"),
        ({"loss": "hs"}, "cpu"),
        ({"free": 10**9}, "cpu"),
        ({"triton": False}, "cpu"),
        ({"algo": "sense2vec"}, "cpu"),
    ],
    ids=str,
)
def test_auto_selects_cuda_for_large_jobs_with_a_triton_kernel(monkeypatch, overrides, device):
    user_options = {"tokens": 10**9, "threads": 8, "free": 10**10, "triton": True} | overrides
    token_count, free_bytes, has_triton = (user_options.pop(name) for name in ("tokens", "free", "triton"))
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda: (free_bytes, 10**11))
    monkeypatch.setattr("firth_trainer.devices._is_triton_usable", lambda: has_triton)
    corpus = SimpleNamespace(ids=range(token_count), words=range(10**5))
    assert select_device(corpus, parse_options(user_options)) == device


@pytest.mark.parametrize("algo", [pytest.param(algo, marks=ON_HARDWARE) for algo in WORD_VECTOR_ALGOS])
@pytest.mark.slow
def test_triton_trainers_match_the_pytorch_trainers(tmp_path, monkeypatch, algo):
    # The corpus is tiny, because without a GPU this runs in Triton's slow interpreter.
    pytest.importorskip("triton")
    from firth_trainer.cuda import glove, word2vec

    for module in (word2vec, glove):
        monkeypatch.setattr(module, "get_multiprocessor_count", lambda device: 1)
    (tmp_path / "tiny.txt").write_text(make_topic_text(10))
    user_options = {"algo": algo, "dim": 8, "window": 2, "epochs": 2, "min_count": 1, "sample": 0}
    # The trainers sample different negatives, so more than one would hide the correlation of their updates.
    user_options |= {} if algo == "glove" else {"negative": 1}
    options = parse_options(user_options | {"device": TRITON_DEVICE, "kernel": "pytorch"})
    corpus, device = read_corpus([tmp_path / "tiny.txt"], options, tmp_path), torch.device(TRITON_DEVICE)
    if algo == "glove":
        actual = glove.CudaGloveTrainer(corpus, options, device)
    else:
        actual = word2vec.CudaWord2vecTrainer(corpus, options, options.ngrams, device)
    initial, progress = actual.get_tables()["input"].copy(), (TrainingProgress(), TrainingProgress())
    with create_trainer(corpus, options, tmp_path, options.ngrams) as expected:
        for trainer, trainer_progress in zip((actual, expected), progress, strict=True):
            list(run_epochs(trainer, options, trainer_progress))
    assert progress[0].losses == pytest.approx(progress[1].losses, rel=0.05)
    deltas = [(trainer.get_tables()["input"] - initial).ravel() for trainer in (actual, expected)]
    assert np.corrcoef(deltas)[0, 1] > 0.7
