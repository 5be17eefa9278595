"""The weighted term-document matrix. Its rows are the word vectors, and its columns the document vectors."""

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.term_weighting import compute_term_frequencies, has_idf
from firth.errors import InputError
from firth_store.manifest import MethodRecord
from firth_store.sparse import CsrArray
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.line_counts import count_words_by_line
from firth_trainer.config.document_options import TfidfOptions

_SEARCH_COST_PER_CELL = 2  # A search reads about a fifth of the cells, each at ten times the cost of a dense value.


def build(context: BuildContext[TfidfOptions]) -> BuildResult:
    """Weight the counts, and add the documents' ids and norms to the draft."""
    matrix, weights = build_weighted_matrix(context), context.options.weights
    assert context.corpus.documents is not None
    settings = context.corpus.documents.write_norms(context.draft, compute_column_norms(matrix))
    settings |= {"dim": matrix.shape[0], "numbers": _SEARCH_COST_PER_CELL * matrix.nnz, "weights": weights}
    return BuildResult(matrix, MethodRecord(name="tfidf", settings=settings))


def build_weighted_matrix(context: BuildContext[TfidfOptions]) -> CsrArray:
    """Return the (words, documents) matrix, and add the idf to the draft so that queries use the same weights.

    Raises:
        InputError: Every word's idf is 0.
    """
    matrix, weights = count_words_by_line(context.corpus), context.options.weights
    document_counts, lengths = np.diff(matrix.indptr), matrix.sum(axis=0)
    idf = np.log10(np.count_nonzero(lengths) / document_counts) if has_idf(weights) else np.ones(len(document_counts))
    if not idf.any():
        raise InputError(
            "Every word of the vocabulary is in every non-empty document, so its idf is 0. "
            'Add documents, lower `min_count`, or use `weights="count"`.'
        )
    context.draft.add_array("idf", idf := idf.astype(np.float32))
    matrix.data = compute_term_frequencies(weights, matrix.data, lengths[matrix.indices]) * idf.repeat(document_counts)
    matrix.eliminate_zeros()
    return matrix


def compute_column_norms(matrix: CsrArray) -> NDArray[np.float32]:
    """Return the L2 norm of each column."""
    return np.sqrt(np.bincount(matrix.indices, np.square(matrix.data), matrix.shape[1])).astype(np.float32)
