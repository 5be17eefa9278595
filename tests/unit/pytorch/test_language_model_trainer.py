"""The trainer and the sampled softmax that the neural language models share."""

from itertools import islice
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn

from firth_trainer.pytorch.language_model import LanguageModelNetwork, LanguageModelTrainer, SampledSoftmax, WordTable

WORD_COUNT = 200
ZIPF = 1 / np.arange(1, WORD_COUNT + 1)
TRUE_PROBABILITIES = np.stack([ZIPF, ZIPF[::-1]]) / ZIPF.sum()  # P(next word | context), for two contexts


class BigramNetwork(LanguageModelNetwork):
    def __init__(self):
        super().__init__()
        self.table = WordTable(torch.randn(2, 8), rate_multiplier=1)
        self.layer = nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.01))
        self.output = SampledSoftmax((TRUE_PROBABILITIES.sum(0) * 1e5).astype(int), 8, sample_count=50)

    def compute_hidden(self, contexts):
        return self.layer(self.table(contexts)).tanh()

    def compute_loss(self, examples, generator):
        contexts = examples % 2
        targets = (TRUE_PROBABILITIES.cumsum(1)[contexts] < generator.random((len(examples), 1))).sum(1)
        return self.output(self.compute_hidden(contexts), targets, generator), len(examples)


def create_bigram_trainer(example_count):
    options = SimpleNamespace(
        threads=1, seed=1, device="cpu", batch_size=256, epochs=1, lr=0.005, dropout=0.01, decay=0
    )
    return LanguageModelTrainer(BigramNetwork, options, None, example_count=example_count, class_count=WORD_COUNT)


def test_sampled_softmax_learns_the_full_softmax():
    trainer = create_bigram_trainer(60_000)
    for job in trainer.create_jobs(0):
        job()
    weights, biases = trainer.network.output.export_arrays()
    with torch.no_grad():
        learned = np.exp(trainer.network.eval().compute_hidden(np.arange(2)).numpy() @ weights.T + biases)
    learned /= learned.sum(1, keepdims=True)
    kl_divergences = (TRUE_PROBABILITIES * np.log(TRUE_PROBABILITIES / learned)).sum(1)
    assert kl_divergences.max() < 0.03  # The unigram model's is 0.42.


def test_tables_hold_all_state_needed_to_resume():
    uninterrupted, resumed = create_bigram_trainer(2_000), create_bigram_trainer(2_000)
    for job_index, job in enumerate(uninterrupted.create_jobs(0)):
        if job_index == 3:
            for name, table in resumed.get_tables().items():
                table[...] = uninterrupted.get_tables()[name]
            resumed.commit_tables()
        job()
    for job in islice(resumed.create_jobs(0), 3, None):
        job()
    for name, table in uninterrupted.get_tables().items():
        np.testing.assert_array_equal(resumed.get_tables()[name], table)
