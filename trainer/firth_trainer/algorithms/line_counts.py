"""Counting each word in each line of a corpus. A line is a sentence, a line of text or a document."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, get_index_dtype

from firth_store.sparse import CsrArray
from firth_trainer.core.examples import Ints
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.numba_utils.jit import kernel


def count_words_by_line(corpus: Corpus) -> CsrArray:
    """Return the (words, lines) count matrix, as float32. An empty line is a column of zeros."""
    starts = np.zeros(np.count_nonzero(corpus.ids < 0) + 1, get_index_dtype(maxval=len(corpus.ids)))
    # Upper bounds: only the pages of the non-zero cells are written. float32 counts would saturate at 2**24.
    rows, counts = np.empty(len(corpus.ids), np.int32), np.empty(len(corpus.ids), np.int32)
    cell_count = _count_cells(corpus.ids, len(corpus.words), starts, rows, counts)
    shape = len(corpus.words), len(starts) - 1
    return csc_array((counts[:cell_count].astype(np.float32), rows[:cell_count], starts), shape).tocsr()


@kernel
def _count_cells(ids: Ints, word_count: int, starts: NDArray[np.integer], rows: Ints, counts: Ints) -> int:
    """Fill a CSC matrix with one cell for each distinct word of each line. Return the number of cells."""
    last_cell = np.full(word_count, -1, np.int64)
    cell_count = line_index = 0
    for word in ids:
        if word < 0:
            line_index += 1
            starts[line_index] = cell_count
        elif last_cell[word] >= starts[line_index]:
            counts[last_cell[word]] += 1
        else:
            last_cell[word], rows[cell_count], counts[cell_count] = cell_count, word, 1
            cell_count += 1
    return cell_count
