"""Soft debiasing (Bolukbasi et al. 2016): a linear map that trades bias against preserving all inner products."""

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.operations.debias.transform import DebiasTransform
from firth.queries.bias.bootstrap import Float64Array
from firth.queries.bias.subspace import BiasSubspace

_MIN_RELATIVE_VARIANCE = 1e-10


def fit_soft(
    embeddings: Embeddings, subspace: BiasSubspace, specific_rows: NDArray[np.int64], strength: float
) -> DebiasTransform:
    """Fit soft debiasing with λ = `strength`. All words except `specific_rows` count as neutral."""
    moments, size = embeddings.compute_second_moments(), len(embeddings.words)
    neutral_moments = (moments - embeddings.compute_second_moments(specific_rows)) / max(1, size - len(specific_rows))
    return DebiasTransform(solve_soft_matrix(moments / size, neutral_moments, subspace.basis, strength))


def solve_soft_matrix(
    moments: Float64Array, neutral_moments: Float64Array, basis: Float64Array, strength: float
) -> Float64Array:
    """Return the symmetric T that minimises mean((TW)ᵀ(TW) - WᵀW)² + λ · mean((TN)ᵀ(TB))².

    The paper uses sums instead of means. Its first sum has a term for each pair of words and its second a term for
    each word, so its λ of 0.2 would leave a real vocabulary unchanged.

    With X = TᵀT and G the mean of bbᵀ, the gradient is zero where 2 C X C + λ (M X G + G X M) = 2 C C. That system is
    linear in X, and well conditioned after whitening by C, so conjugate gradients solve it.

    Args:
        moments: C, the mean second moments of all words W, with shape (dim, dim).
        neutral_moments: M, the same for the neutral words N.
        basis: B, the axes b of the bias subspace, with shape (axes, dim).
        strength: λ.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    variances, axes = np.linalg.eigh(moments)
    is_spanned = variances > _MIN_RELATIVE_VARIANCE * variances[-1]
    variances, whitening = variances[is_spanned], axes[:, is_spanned] / np.sqrt(variances[is_spanned])
    neutral, bias, size = whitening.T @ neutral_moments @ whitening, basis @ whitening, len(variances)

    def multiply(flat: Float64Array) -> Float64Array:
        mxg = neutral @ (flat.reshape(size, size) @ bias.T) @ bias / len(basis)
        gxm = bias.T @ (bias @ flat.reshape(size, size) @ neutral) / len(basis)
        return flat + (strength / 2 * (mxg + gxm)).ravel()  # type: ignore[no-any-return]

    solution, _ = cg(LinearOperator((size**2, size**2), multiply), np.diag(variances).ravel(), rtol=1e-12)
    eigenvalues, axes = np.linalg.eigh(whitening @ solution.reshape(size, size) @ whitening.T)
    return axes * np.sqrt(eigenvalues.clip(min=0)) @ axes.T  # type: ignore[no-any-return]
