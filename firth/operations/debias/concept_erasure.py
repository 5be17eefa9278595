"""Linear concept erasure: INLP and LEACE remove what lets a linear classifier predict a word's group."""

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.operations.debias.transform import DebiasTransform
from firth.queries.bias.bootstrap import Float64Array
from firth.queries.bias.stimuli import TooFewWordsError
from firth.queries.bias.subspace import EPSILON, BiasSubspace
from firth.utils.logistic_regression import add_intercept_column, fit_logistic_regression

_CANDIDATE_COUNT = 150_000  # the most frequent words
_MAX_EXAMPLES = 15_000
_MIN_GROUP_SIZE = 10
_VALIDATION_STRIDE = 5  # Every fifth example is held out.
_CHANCE_MARGIN = 0.02
_L2_PENALTY = 1.0


def fit_inlp(embeddings: Embeddings, subspace: BiasSubspace, max_rounds: int) -> DebiasTransform:
    """Fit iterative nullspace projection (Ravfogel et al. 2020) on the most biased words of each group.

    Each round trains a classifier and projects out its directions, until the validation accuracy is at chance.

    Raises:
        TooFewWordsError: A group has too few strongly biased words.
    """
    candidates = embeddings.get_frequent_nonzero_rows(_CANDIDATE_COUNT)
    examples = subspace.find_most_biased(embeddings, candidates, _MAX_EXAMPLES // len(subspace.names))
    (group_count, size), dim = examples.shape, embeddings.vectors.dim
    if size < _MIN_GROUP_SIZE:
        raise TooFewWordsError(
            f"{embeddings.ref} has {size} strongly biased words for one of the groups; INLP requires at least "
            f"{_MIN_GROUP_SIZE}. Use another `method`: hard, soft or leace."
        )
    samples, labels = embeddings.get_unit_vectors(examples.ravel()), np.arange(group_count).repeat(size)
    is_train = np.tile(np.arange(size) % _VALIDATION_STRIDE != _VALIDATION_STRIDE // 2, group_count)
    projection, removed, rounds = np.eye(dim), 0, 0
    while rounds < max_rounds and removed + group_count <= dim:
        features = add_intercept_column(samples @ projection.astype(np.float32))
        weights = _fit_one_vs_rest(features[is_train], labels[is_train], group_count)
        accuracy = ((features[~is_train] @ weights.T).argmax(axis=1) == labels[~is_train]).mean()
        if rounds and accuracy < 1 / group_count + _CHANCE_MARGIN:
            break
        # The predictions depend only on the differences between the groups' weights.
        directions = _orthonormalise((weights[1:, :-1] - weights[0, :-1]) @ projection)
        projection -= directions.T @ directions
        removed, rounds = removed + len(directions), rounds + 1
    details = {"examples": examples.size, "rounds": rounds, "dimensions_removed": removed}
    return DebiasTransform(projection, details=details)


def fit_leace(embeddings: Embeddings, examples: NDArray[np.float32]) -> DebiasTransform:
    """Fit LEACE (Belrose et al. 2023): the least-squares linear change that makes the groups' means equal.

    `examples` holds the defining sets' vectors, as (sets, groups, dim). INLP's examples are unsuitable: they
    differ in topic as much as in group, and erasing that difference in one step can increase the occupations' bias.
    """
    means = examples.mean(axis=0, dtype=np.float64)
    matrix, removed = compute_eraser(embeddings.compute_second_moments(), means - means.mean(axis=0))
    return DebiasTransform(matrix, details={"examples": examples[..., 0].size, "dimensions_removed": removed})


def compute_eraser(moments: Float64Array, offsets: Float64Array) -> tuple[Float64Array, int]:
    """Return the oblique projection that maps `offsets` to zero, and the number of dimensions that it removes.

    Of all such projections, it has the least squared displacement for vectors whose second moments are `moments`.
    """
    variances, axes = np.linalg.eigh(moments)
    is_spanned = variances > EPSILON**2 * variances[-1]
    scales, axes = np.sqrt(variances[is_spanned]), axes[:, is_spanned]
    directions = _orthonormalise(offsets @ axes / scales)
    return np.eye(len(moments)) - (axes / scales) @ directions.T @ directions @ (axes * scales).T, len(directions)


def _fit_one_vs_rest(features: NDArray[np.float32], labels: NDArray[np.int64], class_count: int) -> Float64Array:
    others = [fit_logistic_regression(features, labels == label, _L2_PENALTY) for label in range(1, class_count)]
    first = -others[0] if class_count == 2 else fit_logistic_regression(features, labels == 0, _L2_PENALTY)
    return np.array([first, *others])


def _orthonormalise(vectors: Float64Array) -> Float64Array:
    _, singular_values, axes = np.linalg.svd(vectors, full_matrices=False)
    return axes[singular_values > EPSILON * singular_values[0]]  # type: ignore[no-any-return]
