"""PCA and k-means for up to a few thousand unit vectors."""

import numpy as np
from numpy.typing import NDArray

UnitVectors = NDArray[np.float32]  # (words, dim)
Coordinates = NDArray[np.float64]  # (words, 2)

_RESTART_COUNT, _MAX_ITERATIONS = 3, 20


def project_pca(vectors: UnitVectors) -> tuple[Coordinates, list[float]]:
    """Return the coordinates on the first two principal axes, and the fraction of the variance on each axis."""
    centred = vectors - vectors.mean(axis=0, dtype=np.float64)
    use_gram = len(centred) < centred.shape[1]  # Decompose the smaller of the Gram and covariance matrices.
    variances, axes = np.linalg.eigh(centred @ centred.T if use_gram else centred.T @ centred)
    variances, axes = variances[::-1].clip(0), axes[:, :-3:-1]
    points, fractions = np.zeros((len(vectors), 2)), np.zeros(2)
    if variances.sum() > 1e-12:
        points[:, : axes.shape[1]] = axes * np.sqrt(variances[:2]) if use_gram else centred @ axes
        fractions[: axes.shape[1]] = variances[:2] / variances.sum()
    # Fix the sign of each axis, which is arbitrary and would differ between machines.
    return points * np.sign(points[np.abs(points).argmax(axis=0), [0, 1]]), fractions.tolist()


def normalize_coordinates(points: Coordinates) -> Coordinates:
    """Centre `points`, scale both axes equally to fit within [-1, 1], and round to five decimals."""
    points = points - (points.max(axis=0) + points.min(axis=0)) / 2
    return np.asarray(np.round(points / (np.abs(points).max() or 1), 5))


def cluster_k_means(vectors: UnitVectors, cluster_count: int, seed: int) -> list[NDArray[np.int64]]:
    """Cluster `vectors` by cosine into at most `cluster_count` clusters, keeping the best of several runs.

    Returns:
        The indices of each cluster's members, nearest to its centroid first. The largest cluster is first.
    """
    generator = np.random.default_rng(seed)
    runs = (_run_k_means(vectors, cluster_count, generator) for _ in range(_RESTART_COUNT))
    cosines = max(runs, key=lambda run: run.max(axis=1).sum())
    order = (-cosines.max(axis=1)).argsort(kind="stable")
    labels = cosines.argmax(axis=1)[order]
    return sorted((order[labels == label] for label in np.unique(labels)), key=len, reverse=True)


def _run_k_means(vectors: UnitVectors, cluster_count: int, generator: np.random.Generator) -> NDArray[np.float32]:
    """Return the (words, clusters) cosines after one run, initialised by k-means++ (Arthur & Vassilvitskii 2007)."""
    columns, distances = list[NDArray[np.float32]](), np.ones(len(vectors))
    while len(columns) < cluster_count and distances.max() > 1e-5:
        columns.append(vectors @ vectors[generator.choice(len(vectors), p=distances / distances.sum())])
        distances = np.minimum(distances, (1 - columns[-1]).clip(0))
    cosines: NDArray[np.float32] = np.stack(columns, axis=1)
    for _ in range(_MAX_ITERATIONS):
        labels = cosines.argmax(axis=1)
        sums = np.eye(len(columns), dtype=np.float32)[labels].T @ vectors
        cosines = vectors @ sums.T / np.linalg.norm(sums, axis=1).clip(1e-9)
        if (cosines.argmax(axis=1) == labels).all():
            break
    return cosines
