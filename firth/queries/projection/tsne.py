"""t-SNE (van der Maaten & Hinton 2008). A point is a complex number, so that one array holds both coordinates."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from firth.queries.projection.reduction import Coordinates, UnitVectors, project_pca
from firth_store.matrix import make_block_slices
from firth_store.sparse import CsrArray

Points = NDArray[np.complex64]
GridKernels = tuple[NDArray[np.complex64], NDArray[np.float32]]

# Each phase is (exaggeration, momentum, grid cell width, step count). The kernel's width is 1. The finer grid of the
# last phase separates points that shared a cell.
_PHASES = ((3, 0.8, 0.75, 100), (1.5, 0.8, 0.75, 100), (1, 0.9, 0.75, 250), (1, 0.8, 0.3, 40))
_MAX_STEP_SIZE = 5
_MIN_PERPLEXITY = 5  # for small maps, in which pairs of points would otherwise coincide
_MIN_GRID_SIZE, _MAX_GRID_SIZE = 24, 256  # cells along one side


def project_tsne(vectors: UnitVectors, perplexity: float, seed: int) -> Coordinates:
    """Return the t-SNE embedding of `vectors`, initialised by PCA. With fewer than four vectors, return the PCA.

    Args:
        vectors: The unit vectors to embed.
        perplexity: The effective number of neighbours of a point. It is lowered for small maps.
        seed: The seed of the noise that is added to the initial coordinates.
    """
    initial, count = project_pca(vectors)[0], len(vectors)
    if count < 4 or not initial.any():
        return initial
    affinities = _compute_affinities(vectors, min(perplexity, max((count - 1) / 3, min(count - 2, _MIN_PERPLEXITY))))
    starts, degrees, neighbours = affinities.indptr[:-1], np.diff(affinities.indptr), affinities.indices.astype(np.intp)
    initial = initial / initial[:, 0].std() + np.random.default_rng(seed).normal(0, 0.05, initial.shape)
    points = np.ascontiguousarray(initial / 100, np.float32).view(np.complex64).ravel()
    get_kernels = lru_cache(2)(build_grid_kernels)
    for exaggeration, momentum, cell_width, step_count in _PHASES:
        velocity, gains = np.zeros(2 * count, np.float32), np.ones(2 * count, np.float32)
        learning_rate = count / exaggeration  # from Belkina et al. (2019)
        for _ in range(step_count):
            forces = points.repeat(degrees) - points.take(neighbours)
            forces *= affinities.data / (1 + forces.real**2 + forces.imag**2)
            attraction = exaggeration * np.add.reduceat(forces, starts)
            gradient = (attraction - compute_repulsion(points, cell_width, get_kernels)).view(np.float32)
            gains = np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8).clip(0.01)
            velocity = (momentum * velocity - learning_rate * gains * gradient).clip(-_MAX_STEP_SIZE, _MAX_STEP_SIZE)
            points += velocity.view(np.complex64)
            points -= points.mean()
    return points.view(np.float32).reshape(-1, 2).astype(np.float64)


def _compute_affinities(vectors: UnitVectors, perplexity: float) -> CsrArray:
    """Return the joint probabilities as a sparse matrix, from each point's 3 * `perplexity` nearest neighbours."""
    from scipy import sparse

    count, k = len(vectors), min(len(vectors) - 1, int(3 * perplexity))
    neighbours, distances = np.empty((count, k), np.int64), np.empty((count, k), np.float32)
    for span in make_block_slices(count, count // 8 + 1):
        block = -vectors[span] @ vectors.T
        np.fill_diagonal(block[:, span], np.inf)
        neighbours[span] = block.argpartition(k - 1)[:, :k]
        distances[span] = np.take_along_axis(block, neighbours[span], axis=1)
    distances -= distances.min(axis=1, keepdims=True)
    log_precisions = np.full((count, 1), 6, np.float32)
    for step in range(16):  # Bisect for the Gaussian precision that gives each point the requested perplexity.
        scaled = distances * np.exp(log_precisions)
        weights = np.exp(-scaled.clip(max=40))
        totals = weights.sum(axis=1, keepdims=True)
        weights /= totals
        entropies = np.log(totals) + np.vecdot(weights, scaled)[:, None]
        log_precisions += np.sign(entropies - np.log(perplexity)) * 6 / 2**step
    csr_arrays = weights.ravel() / (2 * count), neighbours.ravel(), np.arange(count + 1) * k
    conditional = sparse.csr_array(csr_arrays, (count, count))
    return conditional + conditional.T


def compute_repulsion(points: Points, max_width: float, get_kernels: Callable[[int, float], GridKernels]) -> Points:
    """Approximate the repulsive force on each point, following Linderman et al. (2019).

    The points are interpolated onto a grid, which is convolved with the kernels by FFT and interpolated back.

    Args:
        points: The current embedding.
        max_width: The maximum width of a grid cell. It is exceeded only to keep the grid within `_MAX_GRID_SIZE`.
        get_kernels: `build_grid_kernels`, or a cached version of it.
    """
    from scipy import fft

    coordinates = np.stack([points.real - points.real.min(), points.imag - points.imag.min()])
    extent = max(float(coordinates.max()), 1e-6)
    # Round the cell width and the grid size to few distinct values, so that the kernels are rarely rebuilt.
    rounded_extent = 2 ** float(np.ceil(np.log2(extent)))
    width = max(min(max_width, rounded_extent / (2 * _MIN_GRID_SIZE)), rounded_extent / (2 * _MAX_GRID_SIZE))
    size = fft.next_fast_len(16 * (int(extent / width + 2) // 16 + 1), real=True)
    (u, v), cells = np.modf(coordinates / width)
    corners = np.array([size, 1]) @ cells.astype(np.intp) + np.array([[0], [1], [size], [size + 1]])
    weights = np.stack([(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v])  # bilinear
    density = np.bincount(corners.ravel(), weights.ravel(), size**2).astype(np.float32).reshape(size, size)
    spectra, corner_kernel = get_kernels(size, width)
    spectra = spectra * fft.fft(fft.rfft(density, 2 * size), 2 * size, axis=0)  # zero-padded against wrap-around
    fields = fft.irfft(fft.ifft(spectra, axis=1, overwrite_x=True)[:, :size])[..., :size].reshape(3, -1)
    kernel_sums, x, y = (fields.take(corners, axis=1) * weights).sum(axis=1)
    # Subtract each point's interaction with itself from the normaliser.
    total = max(kernel_sums.sum() - ((corner_kernel @ weights) * weights).sum(), len(points) / (1 + 2 * extent**2))
    return np.asarray((x + 1j * y) / total, np.complex64)


def build_grid_kernels(size: int, cell_width: float) -> GridKernels:
    """Build the kernels for a grid of `size` by `size` cells.

    Returns:
        The spectra of the Student-t kernel and of its force along x and y, and the (4, 4) kernel between the corners
        of a cell.
    """
    from scipy import fft

    x = fft.fftfreq(2 * size, 1 / (2 * size * cell_width)).astype(np.float32)
    kernel = 1 / (1 + x[:, None] ** 2 + x**2)
    corner_kernel = kernel[:2, :2].ravel()[np.arange(4)[:, None] ^ np.arange(4)]
    return fft.rfft2(np.stack([kernel, x[:, None] * kernel**2, x * kernel**2])), corner_kernel
