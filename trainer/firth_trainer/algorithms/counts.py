"""Term-context counts: a word's vector holds its number of occurrences in each context."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from firth.utils.concurrency import thread_map
from firth.utils.progress import create_progress_bar
from firth_store.manifest import MethodRecord
from firth_store.sparse import CsrArray
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.line_counts import count_words_by_line
from firth_trainer.config.count_options import CountOptions
from firth_trainer.core.subsampling import subsample_corpus
from firth_trainer.cpu.cooccurrence import count_cells, get_distance_weights, partition_words


def build(context: BuildContext[CountOptions]) -> BuildResult:
    """Return the count matrix as sparse word vectors."""
    return make_term_context_result(context, count_contexts(context))


def make_term_context_result(context: BuildContext[CountOptions], matrix: CsrArray) -> BuildResult:
    """Return the result for a (words, contexts) matrix. If its columns are documents, add their ids to the draft."""
    if context.corpus.documents:
        context.corpus.documents.write_metadata(context.draft)
    return BuildResult(matrix, MethodRecord(name="term-context", settings={"context": context.options.context}))


def count_contexts(context: BuildContext[CountOptions]) -> CsrArray:
    """Return the (words, contexts) count matrix, as float32."""
    options = context.options
    if options.has_documents:
        return count_words_by_line(context.corpus)
    corpus = subsample_corpus(context.corpus, options, context.scratch)
    weights, word_count = get_distance_weights(options.window, options.window_weights), len(corpus.words)
    groups = partition_words(corpus.counts, options.window, 1, options.memory // (4 * options.threads))
    parts = []
    with create_progress_bar("counting", len(groups), " blocks") as bar:
        for cells in thread_map(partial(count_cells, corpus.ids, corpus.counts, weights), groups, options.threads):
            parts.append(cells)
            bar.update()
    rows, columns, counts = (np.concatenate([part[field] for part in parts]) for field in ("row", "column", "count"))
    del parts
    counts[rows == columns] /= 2
    triangle = csr_array((counts, (columns, rows)), (word_count, word_count))  # Transposed, each row is already sorted.
    del rows, columns, counts
    return triangle + triangle.T
