"""The reference implementation of every word2vec variant, which runs on any PyTorch device."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import softplus

from firth_store.manifest import SubwordConfig
from firth_trainer.config.word_vector_options import Word2vecOptions
from firth_trainer.core.base_trainer import Job, JobResult
from firth_trainer.core.word2vec import CorpusSpan, Word2vecTrainer
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.pytorch.damping import MAX_SUMMED_RATE
from firth_trainer.pytorch.device_tables import DeviceTablesMixin

_MAX_BATCH_SIZE, _MIN_BATCH_SIZE = 4096, 16  # examples
_MAX_SCORES_PER_BATCH = 1 << 21


def word2vec_step(
    inputs: Tensor,
    outputs: Tensor,
    rate_scales: Tensor,
    ends: Tensor,
    bags: Tensor,
    targets: Tensor,
    weights: Tensor,
    rate: float,
    softmax: bool = False,
    max_summed_rate: float = math.inf,
) -> Tensor:
    """Apply one SGD step on the summed loss of a batch, and return that loss.

    As in word2vec and fastText, each row of a bag receives the gradient of the bag's mean, undivided.

    Args:
        inputs: The input table, (rows, dim). Updated in place.
        outputs: The output table, with the same layout. Updated in place.
        rate_scales: The learning rate multiplier of each input row.
        ends, bags, targets, weights: The fields of an `ExampleBatch`.
        rate: The learning rate.
        softmax: Whether to use the full softmax instead of the logistic loss.
        max_summed_rate: The limit on a row's summed loss weights times its learning rate; see `pytorch.damping`.
    """
    sizes, tiles = ends.diff(dim=0, prepend=ends.new_zeros(1, 2)).unbind(1)
    row_owners = torch.repeat_interleave(sizes, output_size=len(bags))
    owners = torch.repeat_interleave(tiles, output_size=len(targets))
    hidden = inputs.new_zeros(len(ends), inputs.shape[1]).index_add_(0, row_owners, inputs[bags]) / sizes[:, None]
    totals = inputs.new_zeros(len(ends)).index_add_(0, owners, weights.abs().sum(dim=1))  # total weight per example
    rows = targets.flatten()
    loads = outputs.new_zeros(len(outputs)).index_add_(0, rows, weights.abs().flatten())

    def get_rates(loads: Tensor) -> Tensor:
        return (max_summed_rate / loads).clamp(max=rate)[:, None]

    if softmax:  # -Σ log softmax(U·h)[word]
        logs = (hidden @ outputs.T).log_softmax(dim=1)
        loss = (weights * logs[owners[:, None], targets]).sum()
        score_grads = logs.exp_().mul_(totals[:, None])
        loads += score_grads.sum(dim=0)
        score_grads.index_put_((owners[:, None], targets), weights, accumulate=True)  # d loss / d score
        gradients = score_grads @ outputs
        outputs -= get_rates(loads) * (score_grads.T @ hidden)
    else:  # -Σ |weight| log σ(∓u·h), which covers both negative sampling and the hierarchical softmax
        u, h = outputs[targets], hidden[owners]
        margins = weights.sign() * (u @ h[:, :, None])[:, :, 0]
        loss = (weights.abs() * softplus(margins)).sum()
        score_grads = weights * margins.sigmoid()
        gradients = torch.zeros_like(hidden).index_add_(0, owners, (score_grads[:, None] @ u)[:, 0])
        updates = (score_grads * get_rates(loads[rows]).view_as(score_grads))[:, :, None] * h[:, None]
        outputs.index_add_(0, rows, updates.flatten(0, 1), alpha=-1)
    loads = inputs.new_zeros(len(inputs)).index_add_(0, bags, totals[row_owners])
    inputs.index_add_(0, bags, gradients[row_owners] * (get_rates(loads[bags]) * rate_scales[bags, None]), alpha=-1)
    return loss


class TorchWord2vecTrainer(DeviceTablesMixin, Word2vecTrainer):
    """word2vec trainer that builds examples on the CPU and trains them on `device`."""

    def __init__(
        self, corpus: Corpus, options: Word2vecOptions, ngrams: SubwordConfig | None, device: torch.device
    ) -> None:
        super().__init__(corpus, options, ngrams)
        self.device_weights = torch.from_numpy(self.weights).to(device)
        self._device_rate_scales = torch.from_numpy(self.rate_scales).to(device)
        max_size = _MAX_SCORES_PER_BATCH // len(corpus.words) if options.loss == "softmax" else _MAX_BATCH_SIZE
        self._batch_size = max(_MIN_BATCH_SIZE, min(int(self.window_count / 1000), max_size, _MAX_BATCH_SIZE))

    def commit_tables(self) -> None:
        super().commit_tables()
        self._device_rate_scales.copy_(torch.from_numpy(self.rate_scales))

    def create_span_jobs(self, span: CorpusSpan) -> Iterator[Job]:
        yield partial(self._train_span, span)

    def _train_span(self, span: CorpusSpan) -> JobResult:
        examples, pairs = self.build_examples(span)
        ends, bags, targets = (torch.from_numpy(part).to(self.device_weights.device).long() for part in examples[:3])
        weights = torch.from_numpy(examples.weights).to(self.device_weights.device)
        inputs, outputs = self.device_weights.tensor_split([self.row_counts[0]])
        tables = inputs, outputs, self._device_rate_scales
        loss, row, tile = self.device_weights.new_zeros(()), 0, 0
        for start in range(0, len(ends), self._batch_size):
            stop = min(start + self._batch_size, len(ends))
            next_row, next_tile = examples.ends[stop - 1].tolist()
            batch = ends[start:stop] - ends.new_tensor([row, tile]), bags[row:next_row], targets[tile:next_tile]
            rate = span.first_rate + (span.last_rate - span.first_rate) * start / len(ends)
            softmax = self.options.loss == "softmax"
            loss += word2vec_step(*tables, *batch, weights[tile:next_tile], rate, softmax, MAX_SUMMED_RATE)
            row, tile = next_row, next_tile
        return JobResult(len(span.positions) / len(self.ids), loss.item(), pairs)
