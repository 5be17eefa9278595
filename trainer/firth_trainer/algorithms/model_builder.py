"""Converting the trained tables of word2vec and GloVe to the arrays of a version."""

from collections.abc import Callable
from functools import partial

import numpy as np

from firth.utils.concurrency import thread_map
from firth_store.manifest import MethodRecord
from firth_store.matrix import RowSelector, make_block_slices
from firth_store.ngrams import SUBWORD_ROWS
from firth_trainer.algorithms.build_context import BuildContext
from firth_trainer.algorithms.output_layer import write_output_layer
from firth_trainer.config.word_vector_options import GloveOptions, SkipGramOptions
from firth_trainer.core.base_trainer import Trainer
from firth_trainer.core.subwords import NgramRows
from firth_trainer.core.tables import Floats, Tables
from firth_trainer.core.training_loop import require_finite


def compose_tables(trainer: Trainer, words: list[str], thread_count: int) -> Tables:
    """Return the trainer's tables. With subwords, each input vector is the mean of a word's row and its n-grams'."""
    tables = trainer.get_tables()
    if not (ngrams := trainer.ngrams):
        return tables
    subwords, word_rows = ngrams.wrap_table(tables["subwords"]), tables["input"]
    vectors = np.empty(word_rows.shape, np.float32)

    def compose_block(block: slice) -> None:
        vectors[block] = subwords.compute_word_vectors(ngrams.encode_words(words[block]), word_rows[block])

    list(thread_map(compose_block, make_block_slices(*word_rows.shape), thread_count))
    return tables | {"input": vectors}


class ModelBuilder:
    """Merges the trained tables with the parent's. Parent words that are not in the corpus keep their values.

    Attributes:
        words: The published vocabulary, most frequent first.
        counts: Each word's count in the corpus plus its count in the parent.
    """

    def __init__(self, context: BuildContext[SkipGramOptions | GloveOptions]) -> None:
        self._context, self._options, self._parent, corpus = context, context.options, context.parent, context.corpus
        self.words, self.counts = corpus.words, corpus.counts
        # Each published word's row in the trained tables and in the parent, or -1 if it has none.
        self._trained_rows, self._parent_rows = np.arange(len(corpus.words)), np.full(len(corpus.words), -1)
        if parent := context.parent:
            rows, parent_size = parent.get_rows(corpus.words), len(parent.rows)
            new_ids = np.flatnonzero(rows < 0)
            rows[new_ids] = parent_size + np.arange(len(new_ids))
            counts = np.pad(parent.embeddings.counts, (0, len(new_ids)))
            counts[rows] += corpus.counts
            trained_rows, order = np.full(len(counts), -1), np.argsort(-counts, kind="stable")
            trained_rows[rows] = np.arange(len(rows))
            words = [*parent.rows, *(corpus.words[word_id] for word_id in new_ids)]
            self.words, self.counts = [words[row] for row in order], counts[order]
            self._trained_rows, self._parent_rows = trained_rows[order], np.where(order < parent_size, order, -1)

    def score_tables(self, trainer: Trainer) -> dict[str, float]:
        """Return the scores that the model would get if it were published now."""
        if not self._context.datasets:
            return {}
        tables = compose_tables(trainer, self._context.corpus.words, self._options.threads)
        return self._context.score_vectors(self.words, partial(self._read_served, tables, self._compute_centre(tables)))

    def write_tables(self, trainer: Trainer) -> MethodRecord | None:
        """Write the served vectors, and the arrays from which the raw tables can be recovered.

        Returns:
            The record with which a word2vec model predicts words, or None for GloVe.

        Raises:
            DivergedError: A value is not finite.
        """
        options, corpus, draft = self._options, self._context.corpus, self._context.draft
        tables = compose_tables(trainer, corpus.words, options.threads)
        centre = self._compute_centre(tables)
        self._write_matrix("vectors", partial(self._read_served, tables, centre), len(self.words))
        if options.centre:
            draft.add_array("centre", centre)
        has_tree = isinstance(options, SkipGramOptions) and options.loss == "hs"
        for name in ({"input"} if has_tree else {"input", "output"}) - {options.vectors}:
            self._write_matrix(name, partial(self._read_raw, tables, name), len(self.words))
        if isinstance(options, GloveOptions):
            for name in ("biases", "adagrad"):
                draft.add_array(name, require_finite(self._read_raw(tables, name, slice(None)), options))
            return None
        if trainer.ngrams:
            self._write_subwords(trainer.ngrams, tables["subwords"], centre)
        return write_output_layer(options, tables["output"], self._trained_rows, draft, corpus.counts)

    def _write_subwords(self, ngrams: NgramRows, table: Floats, centre: Floats) -> None:
        buckets, parent_table = ngrams.buckets, self._parent.embeddings.subwords if self._parent else None
        if parent_table:
            has_parent_row = True if parent_table.rows is None else parent_table.rows >= 0
            buckets = np.concatenate([buckets, np.flatnonzero(has_parent_row & (ngrams.rows < 0))])
        elif not len(buckets):  # Every word is shorter than `min_n`, but a stored table cannot be empty.
            buckets = np.zeros(1, np.int64)

        def read_block(block: slice) -> Floats:
            rows, shape = ngrams.rows[buckets[block]], (len(buckets[block]), len(centre))
            vectors = parent_table[buckets[block]].copy() if parent_table else np.zeros(shape, np.float32)
            vectors[rows >= 0] = table[rows[rows >= 0]] - centre  # Any mean of these rows is then centred too.
            return vectors

        self._write_matrix("subwords", read_block, len(buckets))
        stored_rows = np.full(len(ngrams.rows), -1, np.int32)
        stored_rows[buckets] = np.arange(len(buckets))
        self._context.draft.add_array(SUBWORD_ROWS, stored_rows)

    def _write_matrix(self, name: str, read_block: Callable[[slice], Floats], row_count: int) -> None:
        blocks = thread_map(read_block, make_block_slices(row_count, self._options.dim), self._options.threads)
        self._context.draft.add_matrix(name, (require_finite(block, self._options) for block in blocks))

    def _read_selected(self, tables: Tables, rows: RowSelector) -> Floats:
        """Return trained rows of the table that the `vectors` option selects."""
        name = self._options.vectors
        return (tables["input"][rows] + tables["output"][rows]) / 2 if name == "mean" else tables[name][rows]

    def _compute_centre(self, tables: Tables) -> Floats:
        if not self._options.centre:
            return np.zeros(self._options.dim, np.float32)
        if self._parent and self._parent.centre is not None:  # The child must stay in its parent's vector space.
            return self._parent.centre
        blocks = make_block_slices(*tables["input"].shape)
        total = sum(self._read_selected(tables, rows).sum(axis=0, dtype=np.float64) for rows in blocks)
        return np.asarray(total / len(tables["input"]), np.float32)

    def _read_served(self, tables: Tables, centre: Floats, rows: RowSelector) -> Floats:
        trained_rows, vectors = self._trained_rows[rows], self._read_selected(tables, self._trained_rows[rows]) - centre
        if self._parent:
            vectors[trained_rows < 0] = self._parent.embeddings.get_vectors(self._parent_rows[rows][trained_rows < 0])
        return vectors

    def _read_raw(self, tables: Tables, name: str, rows: RowSelector) -> Floats:
        trained_rows, values = self._trained_rows[rows], tables[name][self._trained_rows[rows]]
        if self._parent:
            inherited = self._parent.read_table(name, self._parent_rows[rows][trained_rows < 0])
            values[trained_rows < 0] = (1 if name == "adagrad" else 0) if inherited is None else inherited
        return values
