"""Dense word vectors from the truncated SVD of the PPMI matrix (Bullinaria & Levy 2012; Levy & Goldberg 2014)."""

import numpy as np

from firth.utils.progress import log_warning
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.ppmi import compute_ppmi
from firth_trainer.algorithms.svd import compute_truncated_svd
from firth_trainer.config.count_options import PpmiSvdOptions
from firth_trainer.core.tables import check_table_memory

_MIN_ROW_NORM = 1e-6  # A smaller row is only rounding error, which would give arbitrary cosines.


def build(context: BuildContext[PpmiSvdOptions]) -> BuildResult:
    """Return the left singular vectors, scaled by the singular values to the power `singular_power`."""
    options, word_count = context.options, len(context.corpus.words)
    check_table_memory(7 * word_count, min(options.dim, word_count))
    vectors, values, _ = compute_truncated_svd(compute_ppmi(context), options.dim, options.seed, options.threads)
    if len(values) < options.dim:
        log_warning(f"The PPMI matrix has rank {len(values):,}, so that is the dimension, not {options.dim:,}.")
    vectors[np.vecdot(vectors, vectors) < _MIN_ROW_NORM**2] = 0
    vectors *= values**options.singular_power
    return BuildResult(vectors, centre=options.centre)
