"""Latent semantic analysis: the truncated SVD of the weighted term-document matrix."""

import numpy as np

from firth.algorithms.term_weighting import has_idf
from firth.utils.progress import log_warning
from firth_store.manifest import MethodRecord
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.svd import compute_truncated_svd
from firth_trainer.algorithms.tfidf import build_weighted_matrix, compute_column_norms
from firth_trainer.config.document_options import LsaOptions
from firth_trainer.core.tables import check_table_memory

_MIN_ROW_NORM = 1e-5  # A smaller norm is rounding error: the word lies outside the retained subspace.
# Up to this many values, an approximate word index would double the build time to save 1 or 2 ms per query.
_MAX_EXACT_SEARCH_SIZE = 40_000_000


def build(context: BuildContext[LsaOptions]) -> BuildResult:
    """Factorise the matrix, and add the document vectors and singular values to the draft."""
    matrix, options = build_weighted_matrix(context), context.options
    dim = min(options.dim, *matrix.shape)
    check_table_memory(2 * sum(matrix.shape), dim)
    if has_idf(options.weights):  # Otherwise the longest or the shortest documents would dominate.
        matrix.data /= compute_column_norms(matrix)[matrix.indices]
    vectors, values, _ = compute_truncated_svd(matrix, dim, options.seed, options.threads)
    if len(values) < options.dim:
        log_warning(f"The documents span only {len(values)} dimensions, so the vectors have that dimension.")
    vectors[np.vecdot(vectors, vectors) < _MIN_ROW_NORM**2] = 0
    assert context.corpus.documents is not None
    settings = context.corpus.documents.write_dense(context.draft, matrix.T @ vectors)  # folded in, as queries are
    context.draft.add_array("singular-values", values)
    vectors *= values
    method = MethodRecord(name="lsa", settings=settings | {"weights": options.weights})
    return BuildResult(vectors, method, index="exact" if vectors.size <= _MAX_EXACT_SEARCH_SIZE else "auto")
