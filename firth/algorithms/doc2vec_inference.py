"""Inference of a new text's paragraph vector: the vector that minimises its loss while all tables are fixed.

The negative samples' part of that loss is a smooth function of the hidden vector that does not depend on the text.
Training stores a quadratic approximation of it. Inference is therefore deterministic, scores only the text's own
words, and converges in a few conjugate gradient steps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Rows = NDArray[np.int64]

_MAX_STEPS = 20
_TOLERANCE = 1e-3  # relative to the first step's preconditioned squared gradient norm
_MAX_SCORE_CHANGE = 4  # per step; the loss is flat far from 0, where a Newton step would overshoot
_TOKEN_BATCH_SIZE = 4_096


@dataclass(frozen=True)
class Doc2vecInference:
    """The parameters of inference, which training computes."""

    outputs: Floats  # (words, dim)
    keep: Floats  # (words,): the probability that subsampling keeps an occurrence
    # Each (dim,). The negative samples' loss is about slope · y + curvature · y² / 2, where y = hidden - mean_hidden.
    mean_hidden: Floats
    slope: Floats
    curvature: Floats
    mean: Floats  # the mean document vector
    prior: float  # strength of the L2 penalty towards `mean`, which imitates training's limited number of steps
    window: int  # 0 for PV-DBOW

    def infer_vector(self, token_rows: Rows, get_inputs: Callable[[Rows], Floats]) -> Floats:
        """Return the vector of a text, minus the mean document vector.

        Args:
            token_rows: The rows of the text's known tokens, in order.
            get_inputs: Returns the input vectors of the given rows. Only PV-DM calls it.
        """
        if self.window:  # Subsample deterministically, by the cumulative sum of the keep probabilities.
            token_rows = token_rows[np.diff(np.ceil(self.keep[token_rows].cumsum(dtype=np.float64)), prepend=0) > 0]
        rows, indices, counts = np.unique(token_rows, return_inverse=True, return_counts=True)
        outputs, document_weight = self.outputs.take(rows, axis=0), 1 / (self.window + 2) if self.window else 1
        scores, hidden = outputs @ self.mean * document_weight, self.mean * document_weight
        if self.window:
            context_scores, mean_context = self._sum_contexts(get_inputs(rows), outputs, indices)
            scores, hidden = scores + (context_scores / counts).astype(np.float32), hidden + mean_context
        weights = (counts if self.window else counts * self.keep[rows]).astype(np.float32)
        total = float(weights.sum())
        slope = self.slope + self.curvature * (hidden - self.mean_hidden)
        curvature = self.curvature + self.prior / total
        return minimize_loss(outputs, scores, weights / total, slope, curvature) / document_weight

    def _sum_contexts(self, inputs: Floats, outputs: Floats, indices: Rows) -> tuple[NDArray[np.float64], Floats]:
        """Return the context words' contributions to the scores and to the mean hidden vector.

        Each word's score is summed over its occurrences. `indices` gives each token's row in `inputs` and `outputs`.
        """
        scores, context_sum = np.zeros(len(outputs)), np.zeros(inputs.shape[1], np.float32)
        for start in range(0, len(indices), _TOKEN_BATCH_SIZE):
            batch = indices[start : start + _TOKEN_BATCH_SIZE]
            vectors, sizes = inputs.take(batch, axis=0), np.ones(len(batch), np.float32)
            contexts = np.zeros_like(vectors)
            for distance in range(1, min((self.window + 1) // 2 + 1, len(batch))):
                contexts[distance:] += vectors[:-distance]
                contexts[:-distance] += vectors[distance:]
                sizes[distance:] += 1
                sizes[:-distance] += 1
            scores += np.bincount(batch, np.vecdot(contexts, outputs.take(batch, axis=0)) / sizes, len(scores))
            context_sum += 1 / sizes @ contexts
        return scores, (context_sum / len(indices)).astype(np.float32)


def minimize_loss(outputs: Floats, scores: Floats, weights: Floats, slope: Floats, curvature: Floats) -> Floats:
    """Return the x that minimises weights · softplus(-scores - outputs @ x) + slope · x + curvature · x² / 2.

    The method is Polak-Ribière conjugate gradients, preconditioned by `curvature`, with one Newton step along each
    direction.
    """
    x, direction, previous_residual = np.zeros_like(slope), np.zeros_like(slope), np.zeros_like(slope)
    first_norm = previous_norm = 0.0
    for _ in range(_MAX_STEPS):
        errors = 0.5 - 0.5 * np.tanh(0.5 * scores)  # sigmoid(-scores)
        weighted_errors = weights * errors
        residual = weighted_errors @ outputs - slope - curvature * x  # the negative gradient
        preconditioned = residual / curvature
        norm = float(residual @ preconditioned)
        if norm <= _TOLERANCE * (first_norm := first_norm or norm):
            break
        beta = max(0.0, (norm - float(previous_residual @ preconditioned)) / previous_norm) if previous_norm else 0.0
        direction = preconditioned + beta * direction
        previous_residual, previous_norm, changes = residual, norm, outputs @ direction
        hessian_weights = weighted_errors - weighted_errors * errors
        second_derivative = float(hessian_weights @ (changes * changes) + (curvature * direction) @ direction)
        step = float(residual @ direction) / second_derivative
        step /= max(1.0, abs(step) * float(np.abs(changes).max()) / _MAX_SCORE_CHANGE)
        x += step * direction
        scores = scores + step * changes
    return x
