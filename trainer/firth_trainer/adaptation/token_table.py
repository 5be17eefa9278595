"""The trainable token vectors, with sparse AdaGrad updates."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional

TokenCounts: TypeAlias = csr_array  # (texts, tokens), float32

_LEARNING_RATE = 0.12  # relative to the vector's initial norm, which encodes the token's importance
_EPSILON = 1e-30


def multiply_sparse(counts: TokenCounts, vectors: Tensor) -> Tensor:
    """Return `counts @ vectors`. Unlike torch's sparse product, it runs on every device."""
    arrays = counts.indices.astype(np.int64), counts.indptr.astype(np.int64), counts.data
    indices, offsets, weights = (torch.from_numpy(array).to(vectors.device) for array in arrays)
    return functional.embedding_bag(indices, vectors, offsets[:-1], mode="sum", per_sample_weights=weights)


class TokenTable:
    """A copy of `vectors` to train. AdaGrad keeps one accumulator for each token, instead of one for each value."""

    def __init__(self, vectors: Tensor) -> None:
        self.vectors, self._learning_rates = vectors.clone(), _LEARNING_RATE * vectors.norm(dim=1)
        self._squared_gradients = vectors.new_full([len(vectors)], _EPSILON)

    def run_step(self, counts: TokenCounts, compute_loss: Callable[[Tensor], Tensor]) -> None:
        """Update the tokens in `counts`, to reduce `compute_loss` of the texts' unit vectors."""
        sums = multiply_sparse(counts, self.vectors).requires_grad_()
        compute_loss(functional.normalize(sums)).backward()
        assert sums.grad is not None
        # Autograd's gradient for the table would be dense, or have a row for each occurrence of a token.
        transposed = counts.T.tocsr()
        token_ids = np.flatnonzero(np.diff(transposed.indptr))
        rows, gradients = torch.from_numpy(token_ids).to(sums.device), multiply_sparse(transposed[token_ids], sums.grad)
        self._squared_gradients[rows] += gradients.norm(dim=1).square()
        rates = self._learning_rates[rows] * self._squared_gradients[rows].rsqrt()
        self.vectors.index_add_(0, rows, gradients.mul_(-rates[:, None]))
