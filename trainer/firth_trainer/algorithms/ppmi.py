"""Positive pointwise mutual information (Church & Hanks 1990), with the options of Levy, Goldberg & Dagan (2015)."""

import numpy as np

from firth.errors import InputError
from firth_store.matrix import make_block_slices
from firth_store.sparse import CsrArray
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.counts import count_contexts, make_term_context_result
from firth_trainer.config.count_options import PpmiOptions


def build(context: BuildContext[PpmiOptions]) -> BuildResult:
    """Return the PPMI matrix as sparse word vectors."""
    return make_term_context_result(context, compute_ppmi(context))


def compute_ppmi(context: BuildContext[PpmiOptions]) -> CsrArray:
    """Return the (words, contexts) PPMI matrix of the corpus. Raise `InputError` if it is all zero."""
    options = context.options
    matrix = convert_to_ppmi(count_contexts(context), options.context_smoothing, options.add_k, options.shift)
    if not matrix.nnz:
        remedy = "Lower `shift`" if options.shift > 1 else f"Use more text, with more than one {options.context}"
        raise InputError(f"No word occurs in any context often enough to have a positive PMI. {remedy}.")
    return matrix


def convert_to_ppmi(matrix: CsrArray, smoothing: float, add_k: float, shift: float) -> CsrArray:
    """Convert counts to PPMI in bits, in place. The marginals include `add_k` for every cell, even the empty ones."""
    word_count, context_count = matrix.shape
    word_totals = matrix @ np.ones(context_count) + add_k * context_count  # accumulates in float64, unlike `sum`
    context_totals = (np.ones(word_count) @ matrix + add_k * word_count) ** smoothing
    expected = context_totals * (shift / context_totals.sum())  # per occurrence of a word
    for block in make_block_slices(matrix.nnz, 1):
        totals = np.repeat(word_totals, np.diff(matrix.indptr.clip(block.start, block.stop)))
        pmi = np.log2((matrix.data[block] + np.float64(add_k)) / (totals * expected[matrix.indices[block]]))
        matrix.data[block] = np.where(pmi > 1e-12, pmi, 0)  # Rounding error must not make independent pairs positive.
    matrix.eliminate_zeros()
    return matrix
