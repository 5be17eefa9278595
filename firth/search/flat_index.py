"""The exact index of a small model: float16 copies of its unit vectors, which FAISS scans."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from firth.search.scoring import SHORTLIST_MARGIN, QueryTerms, RankedRows, l2_normalize, rescore_shortlists
from firth_store.matrix import DenseMatrix

if TYPE_CHECKING:
    from faiss import Index

KIND = "SQfp16"
# float16 rounding moves a unit vector by at most 2**-11. The rest allows for float32 rounding in the dot product.
_MAX_SCORE_ERROR = 2.0**-10


def get_padded_dim(dim: int) -> int:
    """Round `dim` up to a multiple of 8, which FAISS scans over ten times faster than other dimensions."""
    return -(-dim // 8) * 8


def pad_vectors(vectors: NDArray[np.floating], dim: int) -> NDArray[np.float32]:
    """Return a float32 copy of `vectors`, padded with zeros to `dim` columns."""
    padded = np.zeros((len(vectors), dim), np.float32)
    padded[:, : vectors.shape[1]] = vectors
    return padded


def build_flat_index(matrix: DenseMatrix) -> "Index":
    """Return an in-memory index of the normalised rows of `matrix`."""
    import faiss

    index = faiss.index_factory(get_padded_dim(matrix.dim), KIND, faiss.METRIC_INNER_PRODUCT)
    for block in matrix.iterate_blocks():
        index.add(pad_vectors(l2_normalize(block), index.d))
    return index


def search_flat_index(
    index: "Index", matrix: DenseMatrix, terms: QueryTerms, k: int
) -> tuple[RankedRows, NDArray[np.bool_]]:
    """Return each query's top `k` by cosine, and whether the float16 error bound proves that result exact."""
    queries = pad_vectors(terms[:, 0], get_padded_dim(matrix.dim))
    approximate_scores, shortlists = index.search(queries, min(k + 2 * SHORTLIST_MARGIN, len(matrix)))
    rows, scores = rescore_shortlists(matrix, "cosine", terms, shortlists, k)
    return (rows, scores), scores[:, -1] > approximate_scores[:, -1] + _MAX_SCORE_ERROR
