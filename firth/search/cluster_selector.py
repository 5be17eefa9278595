"""Adaptive selection of the IVF clusters that a query probes.

A logistic model, fitted when the index is built, estimates the odds that each cluster contains a true neighbour. A
cluster is probed if its odds per scanned code exceed a threshold, so easy queries probe fewer clusters than hard ones.
"""

import numpy as np
from numpy.typing import NDArray

from firth.search.scoring import l2_normalize
from firth.utils.logistic_regression import fit_logistic_regression

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
ModelWeights = tuple[float, ...]  # 2 for the query and cluster, 4 for the query alone, 4 for the cluster alone

_PROBE_OVERHEAD_CODES = 100  # The fixed cost of probing a cluster equals that of scanning this many codes.
_MIN_PROBES = 4
_CENTROID_SCALE = 0.9  # Quantisation shrinks residuals by about 10%, so centroid scores are scaled to match.
_CLUSTER_ID_MASK = (1 << 15) - 1
_ZERO = np.float32(0)
_NEGATIVE_SAMPLE_RATE = 0.05
_L2_PENALTY = 0.01


class ClusterSelector:
    """Chooses the clusters to probe, from their `centroids` (clusters, dim) and `sizes`."""

    def __init__(self, centroids: Floats, sizes: Indices) -> None:
        self.costs = (sizes + _PROBE_OVERHEAD_CODES).astype(np.float32)
        self._directions = np.ascontiguousarray(l2_normalize(centroids).T, np.float32)  # (dim, clusters)
        self._norms = np.linalg.norm(centroids, axis=1)  # equal to the members' mean cosine with the centroid
        self._features = np.array([self._norms, self._norms**2, np.log(sizes + 1), np.ones(len(sizes))], np.float32)
        self._cluster_ids = np.arange(len(centroids), dtype=np.int32)
        self._uniform_weights = np.full(len(centroids), 1 / len(centroids), np.float32)
        self._coefficients: dict[ModelWeights, tuple[Floats, Floats, Floats]] = {}

    def score_clusters(self, queries: Floats, weights: ModelWeights) -> tuple[Floats, Floats]:
        """Return the log-odds per scanned code and the dot product with the centroid, (queries, clusters) each."""
        if weights not in self._coefficients:
            values = np.array(weights, np.float32)
            slopes, intercepts = values[0] + values[1] * self._norms, values[6:] @ self._features - np.log(self.costs)
            self._coefficients[weights] = slopes, intercepts, values[2:6]
        slopes, intercepts, query_weights = self._coefficients[weights]
        scores, dots, query_features = self._compute_features(queries)
        scores *= slopes
        scores += intercepts
        scores += query_weights.dot(query_features)[:, None]
        return scores, dots

    def select_clusters(self, queries: Floats, weights: ModelWeights, cutoff: float) -> tuple[Indices, Floats]:
        """Return the clusters whose score exceeds `cutoff`, and the offsets that FAISS adds to their codes' scores.

        Both arrays have the shape (queries, probes). Each query's clusters are sorted best first and padded with -1.
        """
        scores, dots = self.score_clusters(queries, weights)
        # Sorting floats with the cluster id packed into their low bits is several times faster than argsort.
        keys = np.subtract(cutoff, scores, out=scores)
        bits = keys.view(np.int32)
        bits &= ~_CLUSTER_ID_MASK
        bits |= self._cluster_ids
        keys.sort()
        probe_counts = [max(_MIN_PROBES, int(query_keys.searchsorted(_ZERO))) for query_keys in keys]
        cluster_ids = np.bitwise_and(bits[:, : max(probe_counts)], _CLUSTER_ID_MASK, dtype=np.int64)
        offsets = dots[np.arange(len(queries))[:, None], cluster_ids]
        offsets *= _CENTROID_SCALE
        for index, count in enumerate(probe_counts):
            # FAISS quantises scores to the range of the offsets, so padding must not make it depend on the batch.
            cluster_ids[index, count:], offsets[index, count:] = -1, offsets[index, 0]
        return cluster_ids, offsets

    def fit_weights(self, queries: Floats, neighbour_clusters: Indices) -> ModelWeights:
        """Fit the logistic model. `neighbour_clusters` (queries, k) holds the cluster of each true neighbour."""
        cosines, dots, query_features = self._compute_features(queries)
        labels = np.zeros(cosines.shape, bool)
        np.put_along_axis(labels, neighbour_clusters, True, 1)
        pairs = np.nonzero(labels | (np.random.default_rng(0).random(labels.shape) < _NEGATIVE_SAMPLE_RATE))
        features = np.vstack([cosines[pairs], dots[pairs], query_features[:, pairs[0]], self._features[:, pairs[1]]])
        weights = fit_logistic_regression(features.T.astype(np.float64), labels[pairs], _L2_PENALTY)
        return tuple(weights.round(4).tolist())

    def _compute_features(self, queries: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the cosines and dot products with the centroids, and (4, queries) features of each query.

        The features are the maximum cosine, the maximum dot product, and the cosines' mean and standard deviation.
        """
        cosines = queries @ self._directions[: queries.shape[1]]
        dots, query_features = cosines * self._norms, np.empty((4, len(queries)), np.float32)
        np.maximum.reduce(cosines, 1, out=query_features[0])
        np.maximum.reduce(dots, 1, out=query_features[1])
        centred = cosines - cosines.dot(self._uniform_weights, out=query_features[2])[:, None]
        np.sqrt(np.vecdot(centred, centred) / len(self.costs), out=query_features[3])
        return cosines, dots, query_features
