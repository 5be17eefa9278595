"""word2vec training on CPU threads, which update shared tables without locks (Hogwild; Niu et al. 2011).

The most frequently updated ("hot") rows are the exception, because their cache lines would move between cores
constantly. Each thread trains a private copy of them during a span, and the threads' updates are then averaged.
"""

import threading
from collections.abc import Iterator
from functools import partial
from queue import SimpleQueue

import numpy as np

from firth_store.manifest import SubwordConfig
from firth_trainer.config.word_vector_options import Word2vecOptions
from firth_trainer.core.base_trainer import Job, JobResult
from firth_trainer.core.examples import ExampleBatch, RowCopies
from firth_trainer.core.word2vec import CorpusSpan, Word2vecTrainer
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.cpu.sgns_step import GROUP_SIZE, ROUND_SIZE, build_groups, sgns_step
from firth_trainer.cpu.word2vec_step import word2vec_step
from firth_trainer.numba_utils.windows import sample_windows

_MAX_SUMMED_RATE = 0.5  # the limit on a group's summed updates to one row, times the learning rate
_MAX_HOT_ROWS = 256
_MIN_HOT_ROW_UPDATES = 15_000  # per thread over the whole run; with this many, averaging does not reduce quality


class CpuWord2vecTrainer(Word2vecTrainer):
    """word2vec trainer that uses `sgns_step` for plain negative sampling, and `word2vec_step` otherwise."""

    def __init__(self, corpus: Corpus, options: Word2vecOptions, ngrams: SubwordConfig | None) -> None:
        super().__init__(corpus, options, ngrams)
        self.thread_count = options.threads
        # The group kernel has no per-row learning rates, which a warm start needs.
        is_plain = options.loss == "ns" and not ngrams and not options.is_warm_start
        # In a tiny vocabulary, a group's negatives would all update the same row at once, and overshoot.
        negative_terms = GROUP_SIZE * min(2 * options.window, ROUND_SIZE) * options.negative
        self._uses_groups = is_plain and negative_terms * self.sampling.noise.max() * options.lr <= _MAX_SUMMED_RATE
        self._free_copies: SimpleQueue[int] = SimpleQueue()
        for thread in range(options.threads):
            self._free_copies.put(thread)
        self._merge_lock = threading.Lock()

    def get_extra_row_counts(self) -> tuple[int, int]:
        threads = self.options.threads
        min_updates = _MIN_HOT_ROW_UPDATES * threads / self.options.epochs if threads > 1 else np.inf
        self._hot_row_counts = [
            int(np.count_nonzero(self.estimate_row_updates(rows)[:_MAX_HOT_ROWS] >= min_updates))
            for rows in (self.example_builder.inputs, self.example_builder.outputs)
        ]
        return threads * self._hot_row_counts[0], threads * self._hot_row_counts[1]

    def create_span_jobs(self, span: CorpusSpan) -> Iterator[Job]:
        yield partial(self._run_job, span)

    def _run_job(self, span: CorpusSpan) -> JobResult:
        thread = self._free_copies.get()
        sizes = zip(self._hot_row_counts, self.row_counts, strict=True)
        inputs, outputs = ((hot, rows + thread * hot) for hot, rows in sizes)
        self.rate_scales[inputs[1] : sum(inputs)] = self.rate_scales[: inputs[0]]
        copies = []
        for table, (hot, start) in ((self.inputs, inputs), (self.outputs, outputs)):
            table[start : start + hot] = before = table[:hot].copy()
            copies.append((table[:hot], table[start : start + hot], before))
        loss, pairs = self.train_span(span, (inputs, outputs))
        with self._merge_lock, np.errstate(all="ignore"):  # Divergence is reported through the loss.
            for shared, local, before in copies:
                shared += (local - before) / self.thread_count
        self._free_copies.put(thread)
        return JobResult(len(span.positions) / len(self.ids), loss, pairs)

    def train_span(self, span: CorpusSpan, copies: tuple[RowCopies, RowCopies]) -> tuple[float, int]:
        """Train on `span`, with hot rows redirected to `copies`. Return the summed loss and the prediction count."""
        if self._uses_groups:
            return self._train_groups(span, copies)
        return self.train_examples(span, *self.build_examples(span, copies))

    def train_examples(self, span: CorpusSpan, examples: ExampleBatch, pairs: int) -> tuple[float, int]:
        """Run the general kernel on `examples`. Return the summed loss and `pairs`."""
        tables, rates = (self.inputs, self.outputs, self.rate_scales), (span.first_rate, span.last_rate)
        return word2vec_step(*tables, examples.ends, examples.bags, examples.targets, examples.weights, *rates), pairs

    def _train_groups(self, span: CorpusSpan, copies: tuple[RowCopies, RowCopies]) -> tuple[float, int]:
        options, cbow, keep = self.options, self.example_builder.cbow, self.sampling.keep_probabilities
        words, extents = sample_windows(self.ids, span.positions, keep, options.window, span.seed, GROUP_SIZE)
        groups = build_groups(words, options.negative, self.sampling.alias, span.seed + 2, *copies)
        rates = span.first_rate, span.last_rate
        loss = sgns_step(self.inputs, self.outputs, *groups, extents, cbow, options.negative, *rates)
        return loss, int(np.count_nonzero(extents[:, 0] | extents[:, 1]) if cbow else extents.sum())
