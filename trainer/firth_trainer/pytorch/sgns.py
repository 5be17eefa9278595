"""Skip-gram with negative sampling as dense batches, which is the efficient form for PyTorch on a GPU.

The pairs are those of `pytorch.word2vec` with the roles reversed: a window's context words are the inputs, and they
share the centre word's output row and negatives (Ji et al. 2016). A batch can therefore be sampled on the device.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import softplus

from firth_trainer.core.base_trainer import Job, JobResult
from firth_trainer.core.word2vec import CorpusSpan
from firth_trainer.pytorch.device_sampler import DeviceSamplingTrainer
from firth_trainer.pytorch.windows import WindowBatch

_MAX_VALUES_PER_BATCH = 1 << 26


def sgns_step(weights: Tensor, contexts: Tensor, targets: Tensor, rates: Tensor) -> Tensor:
    """Apply one SGD step on the sum over pairs of -log σ(u·v) - Σ log σ(-u_negative·v), and return that sum.

    Args:
        weights: (2, words, dim): the input and output tables. Updated in place.
        contexts: (batch, m): the input words, padded with -1.
        targets: (batch, 1 + k): the centre word, then its negatives.
        rates: (2, words): the learning rate of each row.
    """
    present = contexts >= 0
    contexts = torch.where(present, contexts, targets[:, :1])  # Padding with one row would serialise atomic additions.
    v, u = weights[0][contexts], weights[1][targets]
    signs = (targets != targets[:, :1]).to(v.dtype)  # A negative that equals the centre word gets weight 0.
    signs[:, 0] = -1
    signs = signs[:, None, :] * present[:, :, None]  # (batch, m, 1 + k)
    margins = signs * (v @ u.mT)
    gradients = signs * margins.sigmoid()  # d loss / d (u·v)
    for side, rows, factors, others in ((0, contexts, gradients, u), (1, targets, gradients.mT, v)):
        updates = (factors * -rates[side][rows][..., None]) @ others
        weights[side].index_add_(0, rows.flatten(), updates.flatten(0, 1))
    return (softplus(margins) * signs.abs()).sum()


def build_batch(windows: WindowBatch, negatives: Tensor, centres: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """Return the `contexts` and `targets` arguments of `sgns_step` for the windows at the indices `centres`."""
    words, extents = windows
    offsets = torch.arange(-window, window, device=words.device)
    offsets += offsets >= 0
    inside = (offsets >= -extents[centres, :1]) & (offsets <= extents[centres, 1:])
    contexts = torch.where(inside, words[(centres[:, None] + offsets).clamp(0, len(words) - 1)], -1)
    return contexts, torch.cat([words[centres, None], negatives[centres]], dim=1)


class TorchSgnsTrainer(DeviceSamplingTrainer):
    """Skip-gram trainer that uses the dense PyTorch update."""

    def get_concurrency(self) -> int:
        options = self.options
        value_count = 2 * options.window * max(options.dim, 1 + options.negative) + options.negative * options.dim
        return max(1, int(min(self.window_count / 1000, 16_384, _MAX_VALUES_PER_BATCH / value_count)))

    def get_values_per_window(self) -> float:
        return 1 + self.options.negative

    def create_span_jobs(self, span: CorpusSpan) -> Iterator[Job]:
        windows = self.sample_windows(span)
        negatives = self.sample_negatives(len(windows.words), self.options.negative)
        centres = windows.extents.any(dim=1).nonzero()[:, 0]
        order = torch.randperm(len(centres), generator=self.generator, device=self.generator.device)
        centres, size = centres[order.to(self.device)], 64 * self.concurrency  # Each job synchronises with the device.
        tables, factors = self.device_weights.unflatten(0, (2, -1)), self.row_scales.view(2, -1)

        def train(start: int) -> JobResult:
            group, losses = centres[start : start + size], []
            for index, batch in enumerate(group.split(self.concurrency)):
                progress = (start + index * self.concurrency) / len(centres)
                rate = span.first_rate + (span.last_rate - span.first_rate) * progress
                contexts, targets = build_batch(windows, negatives, batch, self.options.window)
                losses.append(sgns_step(tables, contexts, targets, rate * factors))
            fraction = len(group) / len(centres) * len(span.positions) / len(self.ids)
            return JobResult(fraction, torch.stack(losses).sum().item(), windows.extents[group].sum().item())

        return (partial(train, start) for start in range(0, len(centres), size))
