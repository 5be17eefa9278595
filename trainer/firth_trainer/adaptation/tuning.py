"""The contrastive training loop, and its stopping rule."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from firth.operations.indexer.adaptation.job import MAX_STEPS
from firth.operations.indexer.adaptation_report import StageReport
from firth_trainer.adaptation.tasks import Batch, Task
from firth_trainer.adaptation.token_table import TokenTable, multiply_sparse

_STEPS_PER_VALIDATION, _WARM_UP_STEPS, _MAX_STEPS_WITHOUT_GAIN = 10, 10, 20
_INITIAL_SCALE, _MAX_SCALE, _LOG_SCALE_LEARNING_RATE = 10, 50, 0.5


def compute_loss(batch: Batch, log_scale: Tensor, unit_vectors: Tensor) -> Tensor:
    """Return the cross-entropy between each query's softmax over the passages and its relevant passages."""
    cosines, is_relevant = batch.compute_cosines(unit_vectors)
    return functional.cross_entropy(cosines * log_scale.exp(), is_relevant / is_relevant.sum(1, keepdim=True))


def compute_reciprocal_ranks(task: Task, vectors: Tensor) -> NDArray[np.float64]:
    """Return the mean reciprocal rank of the first relevant passage, for each held-out example."""
    totals = np.zeros(task.validation_count)
    for batch in task.validation_batches:
        cosines, is_relevant = batch.compute_cosines(functional.normalize(multiply_sparse(batch.counts, vectors)))
        best = cosines.masked_fill(~is_relevant, -2).amax(1, keepdim=True)
        # Ties and NaN count against the query.
        totals += 1 / (1 + (~(cosines < best) & ~is_relevant).sum(1).cpu().numpy())
    return totals / len(task.validation_batches)


def tune_vectors(task: Task, vectors: Tensor, on_step: Callable[[], object]) -> tuple[Tensor, StageReport]:
    """Train until the held-out examples' ranks stop improving.

    Returns:
        The best checkpoint, or `vectors` itself if the gain is too small, and a report.
    """
    table = TokenTable(vectors)
    # The inverse temperature is learned. A fixed one would push apart short records that only paraphrase each other.
    log_scale = vectors.new_tensor(math.log(_INITIAL_SCALE)).requires_grad_()
    best_vectors = vectors
    initial_ranks = best_ranks = compute_reciprocal_ranks(task, vectors)
    chance_mrr = np.mean(1 / np.arange(1, task.validation_batches[0].is_relevant.shape[1] + 1))
    step = best_step = 0
    while step < min(MAX_STEPS, (best_step or _WARM_UP_STEPS) + _MAX_STEPS_WITHOUT_GAIN):
        step, batch = step + 1, task.sample_batch()
        table.run_step(batch.counts, partial(compute_loss, batch, log_scale))
        assert log_scale.grad is not None
        with torch.no_grad():
            log_scale.sub_(_LOG_SCALE_LEARNING_RATE * log_scale.grad).clamp_(0, math.log(_MAX_SCALE))
        log_scale.grad = None
        if step % _STEPS_PER_VALIDATION == 0:
            ranks = compute_reciprocal_ranks(task, table.vectors)
            is_better = is_significant_gain(ranks - best_ranks, task.required_gains[best_step > 0])
            # A short passage lacks its own span's tokens, so it starts below chance, and even noise would be a gain.
            if is_better and is_significant_gain(ranks - chance_mrr, 2):
                best_vectors, best_ranks, best_step = table.vectors.clone(), ranks, step
        on_step()
    if best_ranks.mean() < (1 + task.min_relative_gain) * initial_ranks.mean():
        best_vectors, best_ranks, best_step = vectors, initial_ranks, 0
    return best_vectors, StageReport(
        training_count=task.training_count,
        validation_count=task.validation_count,
        steps=best_step,
        steps_run=step,
        mrr_before=round(initial_ranks.mean(), 4),
        mrr_after=round(best_ranks.mean(), 4),
    )


def is_significant_gain(gains: NDArray[np.float64], standard_error_count: float) -> bool:
    """Return whether the mean of the paired differences `gains` exceeds this many of its standard errors."""
    return bool(gains.mean() > standard_error_count * gains.std(ddof=1) / math.sqrt(len(gains)))
