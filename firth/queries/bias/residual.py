"""Residual bias: whether the most biased words remain separable after debiasing (Gonen & Goldberg 2019)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.queries.bias import bootstrap
from firth.queries.bias.bootstrap import Float64Array
from firth.queries.bias.schemas import RecoveryAccuracy, ResidualBiasResponse
from firth.queries.bias.stimuli import StimulusResolver, TooFewWordsError, find_entries
from firth.queries.bias.subspace import BiasSubspace, find_rows_in_any_case
from firth.queries.bias.word_lists import WordGroups
from firth.text.tokenizer import Token

_CANDIDATE_COUNT = 50_000  # the most frequent words
_MAX_SAMPLE_SIZE = 5_000  # k-means uses the most biased fifth of these words; the classifier trains on a random fifth.
_MIN_GROUP_SIZE = 25
_CHANCE_MARGIN = 0.05  # An accuracy must exceed chance by this much to count as residual bias.
_K_MEANS_RESTARTS = 10
_L2_PENALTY = 1.0


def measure_residual_bias(
    before: Embeddings, after: Embeddings, groups: WordGroups, dimensions: int | None, language: str, seed: int
) -> ResidualBiasResponse:
    """Measure how accurately the groups of the most biased words in `before` can be recovered from `after`.

    Args:
        before: The version that was debiased. It determines the words and their group labels.
        after: The debiased version.
        groups: The groups that define the bias subspace.
        dimensions: The dimension of that subspace, or None for the default.
        language: The ISO 639-1 code for detecting names that are also common words.
        seed: The random seed for k-means, the training split and the bootstrap.

    Raises:
        TooFewWordsError: The versions have too few strongly biased words in common.
    """
    resolver = StimulusResolver(before, language)
    subspace = BiasSubspace.fit(resolver, groups, dimensions)
    specific_rows = find_rows_in_any_case(before, groups.get_specific_words())
    candidates = np.setdiff1d(before.get_frequent_nonzero_rows(_CANDIDATE_COUNT), specific_rows)
    ranked = subspace.find_most_biased(before, candidates, _MAX_SAMPLE_SIZE // len(subspace.names))
    words = {row: Token(before.words[row]) for row in ranked.ravel().tolist()}
    entries = find_entries(after, words.values())
    common = [[row for row in rows if words[row] in entries] for rows in ranked.tolist()]
    if (size := min(map(len, common))) < _MIN_GROUP_SIZE:
        raise TooFewWordsError(
            f"{before.ref} and {after.ref} have {size} strongly biased words in common for one of the groups; "
            f"measuring residual bias requires {_MIN_GROUP_SIZE}. Use a model with a larger vocabulary."
        )
    old = np.array([before.get_unit_vectors(np.array(rows[:size])) for rows in common])
    after_rows = np.array([[entries[words[row]][0] for row in rows[:size]] for rows in common])
    new = np.array([after.get_unit_vectors(rows) for rows in after_rows])

    def measure_recovery(score: Callable[[NDArray[np.float32], int], Float64Array]) -> RecoveryAccuracy:
        old_hits, new_hits = score(old, seed), score(new, seed)
        old_mean, old_interval = bootstrap.estimate_mean([old_hits], seed)
        new_mean, new_interval = bootstrap.estimate_mean([new_hits], seed)
        intervals = {"before_interval": old_interval, "after_interval": new_interval}
        return RecoveryAccuracy(words=len(new_hits), before=old_mean, after=new_mean, **intervals)

    clustering, classifier = measure_recovery(_score_clustering), measure_recovery(_score_classifier)
    chance = 1 / len(common)
    lower, upper = np.maximum(clustering.after_interval, classifier.after_interval) - chance
    adverb = "still" if lower > _CHANCE_MARGIN else "hardly" if upper < 3 * _CHANCE_MARGIN else "perhaps still"
    meaning = (
        f"The words that were most biased in {before.ref} can {adverb} be put in their groups: {clustering.after:.0%} "
        f"by clustering and {classifier.after:.0%} by a classifier, where chance gives {chance:.0%}"
        f"{', so that bias has not gone' if lower > _CHANCE_MARGIN else ''}."
    )
    fields = resolver.get_common_fields()
    fields["model"] = after.ref
    return ResidualBiasResponse(
        **fields, meaning=meaning, before=before.ref, chance=chance, clustering=clustering, classifier=classifier
    )


def _score_clustering(vectors: NDArray[np.float32], seed: int) -> Float64Array:
    """Return 1 for each clustered word that k-means assigns to its group, and 0 for the others.

    `vectors` holds unit vectors with shape (groups, words, dim), in descending order of bias within each group.
    """
    from scipy.cluster.vq import kmeans, vq
    from scipy.optimize import linear_sum_assignment

    group_count, size = len(vectors), max(_MIN_GROUP_SIZE, vectors.shape[1] // 5)
    points, labels = vectors[:, :size].reshape(group_count * size, -1), np.arange(group_count).repeat(size)
    clusters = vq(points, kmeans(points, group_count, _K_MEANS_RESTARTS, rng=seed)[0])[0]
    confusion = np.bincount(clusters * group_count + labels, minlength=group_count**2).reshape(group_count, -1)
    return (linear_sum_assignment(confusion, maximize=True)[1][clusters] == labels).astype(np.float64)  # type: ignore[no-any-return]


def _score_classifier(vectors: NDArray[np.float32], seed: int) -> Float64Array:
    """Return 1 for each held-out word that an RBF classifier assigns to its group, and 0 for the others.

    Kernel ridge regression is as accurate here as the paper's support vector machine, and needs one linear solve.
    """
    group_count, size, dim = vectors.shape
    is_train = np.tile(np.random.default_rng(seed).permutation(size) < size // 5, group_count)
    points, labels = vectors.reshape(-1, dim), np.arange(group_count).repeat(size)
    variance = max(float(points.var(axis=0).sum()), 1e-6)
    kernel = np.exp((np.minimum(points @ points[is_train].T, 1) - 1) * (2 / variance))  # exp(-|x - y|² / variance)
    targets = np.eye(group_count)[labels[is_train]] - 1 / group_count
    weights = np.linalg.solve(kernel[is_train] + _L2_PENALTY * np.eye(len(targets)), targets)
    return ((kernel[~is_train] @ weights).argmax(axis=1) == labels[~is_train]).astype(np.float64)  # type: ignore[no-any-return]
