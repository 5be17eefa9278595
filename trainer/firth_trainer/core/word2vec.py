"""The device-independent part of skip-gram and CBOW (Mikolov et al. 2013), with any loss and with subwords."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.errors import InputError
from firth_store.manifest import SubwordConfig
from firth_trainer.config.word_vector_options import Word2vecOptions
from firth_trainer.core.base_trainer import Job, JobResult, ShardableTrainer, WeightDecay, get_learning_rate
from firth_trainer.core.examples import NO_COPIES, ExampleBatch, ExampleBuilder, RaggedRows, RowCopies
from firth_trainer.core.huffman import build_huffman_paths
from firth_trainer.core.sampling import build_sampling_tables
from firth_trainer.core.subwords import NgramRows
from firth_trainer.core.tables import Tables, check_table_memory, initialise_word2vec_weights
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.numba_utils.windows import sample_windows

MAX_SOFTMAX_WORDS = 30_000
_MAX_SPAN_TOKENS = 1 << 15
_MAX_SPAN_PRODUCTS = 1 << 31  # A kernel cannot be interrupted, so expensive settings get shorter spans.
_MAX_SPAN_SLOTS = 1 << 23


class CorpusSpan(NamedTuple):
    """A contiguous part of the corpus, with its learning rates and random seed."""

    positions: range  # in `Corpus.ids`
    first_rate: float
    last_rate: float
    seed: int
    is_last: bool  # in its epoch


class Word2vecTrainer(ShardableTrainer):
    """The tables, sampling distributions and schedule of word2vec. Subclasses implement `create_span_jobs`.

    Attributes:
        inputs: The input table: the n-grams' rows, the words' rows, and any extra rows.
        outputs: The output table: the rows of the words or of the tree's inner nodes, and any extra rows.
        row_counts: The sizes of both tables without their extra rows.
        rate_scales: Each input row's factor on the learning rate.
        window_count: The expected number of windows per epoch, after subsampling.

    Raises:
        InputError: The vocabulary is too large for the full softmax, or the tables do not fit in memory.
    """

    unit = "words"

    def __init__(self, corpus: Corpus, options: Word2vecOptions, ngrams: SubwordConfig | None) -> None:
        word_count, group = len(corpus.words), corpus.process_group
        is_cbow, is_softmax = options.algo == "cbow", options.loss == "softmax"
        if is_softmax and word_count > MAX_SOFTMAX_WORDS:
            raise InputError(
                f"The full softmax scores every word at every step, and supports up to {MAX_SOFTMAX_WORDS:,} words; "
                f'this vocabulary has {word_count:,}. Use `loss="hs"`, `loss="ns"` or `max_vocab=10000`.'
            )
        self.ids, self.mapped_file, self.options, self.weight_decay = corpus.ids, corpus.memmap, options, options.decay
        self.epoch_size, self.shard_count, self._rank = corpus.token_count, group.size, group.rank
        self.sampling = build_sampling_tables(corpus.counts, options.sample, options.ns_exponent)
        self.window_count = float(corpus.counts @ self.sampling.keep_probabilities)
        frequencies = self.sampling.subsampled_frequencies
        self.ngrams = NgramRows(corpus.words, frequencies, ngrams) if ngrams else None
        bags = self.ngrams.bags if self.ngrams else RaggedRows.create_identity(word_count)
        paths = build_huffman_paths(frequencies) if options.loss == "hs" else RaggedRows.create_identity(word_count)
        self.example_builder = ExampleBuilder(is_cbow, bags, paths, options.negative, self.sampling.alias)
        self._terms_per_word = options.negative + float(frequencies @ np.diff(paths.starts))
        self.untrained_loss = math.log(word_count) if is_softmax else self._terms_per_word * math.log(2)

        slots = options.window * int(self._terms_per_word + np.diff(bags.starts).mean())  # per token
        products = options.dim * (word_count if is_softmax else slots)
        self.span_length = max(1, min(_MAX_SPAN_TOKENS, _MAX_SPAN_PRODUCTS // products, _MAX_SPAN_SLOTS // slots))

        self._ngram_count = len(self.ngrams.buckets) if self.ngrams else 0
        self.row_counts = self._ngram_count + word_count, word_count - (options.loss == "hs")
        input_count, output_count = map(sum, zip(self.row_counts, self.get_extra_row_counts(), strict=True))
        check_table_memory(input_count + output_count, options.dim)
        generator = np.random.default_rng(options.seed)
        self.weights = initialise_word2vec_weights(input_count, output_count, options.dim, generator)
        self.inputs, self.outputs = self.weights[:input_count], self.weights[input_count:]
        self.rate_scales = np.ones(input_count, np.float32)

    def get_extra_row_counts(self) -> tuple[int, int]:
        """Return how many rows the subclass needs at the end of the input table and of the output table."""
        return 0, 0

    def get_tables(self) -> Tables:
        dim, ngrams, words = self.options.dim, slice(self._ngram_count), slice(self._ngram_count, self.row_counts[0])
        tables = {"input": self.inputs[words, :dim], "output": self.outputs[: self.row_counts[1], :dim]}
        tables["input.mobility"] = self.rate_scales[words]  # The keys are stored in checkpoints.
        if self.ngrams:
            tables |= {"subwords": self.inputs[ngrams, :dim], "subwords.mobility": self.rate_scales[ngrams]}
        return tables

    def create_jobs(self, epoch: int) -> Iterator[Job]:
        decay = WeightDecay(self.weight_decay)
        for span in self.create_spans(epoch):
            yield from self.create_span_jobs(span)
            epoch_fraction, rate = len(span.positions) / len(self.ids), (span.first_rate + span.last_rate) / 2
            if (factor := decay.advance(epoch_fraction, rate, span.is_last)) is not None:
                yield partial(self._run_decay_job, factor)

    def partition_epoch(self, epoch: int, partition_count: int) -> Iterator[Iterator[Job]]:
        partition_length = len(self.ids) / partition_count
        span_count = self.thread_count * math.ceil(partition_length / self.thread_count / self.span_length)
        spans = self.create_spans(epoch, math.ceil(partition_length / span_count))
        for _ in range(partition_count):
            yield chain.from_iterable(map(self.create_span_jobs, list(islice(spans, span_count))))

    def count_terms_per_row(self) -> NDArray[np.floating]:
        terms, builder = np.zeros(len(self.weights)), self.example_builder
        pairs_per_window, offset = self.options.window + 1, len(self.inputs)
        inputs, outputs = self.estimate_row_updates(builder.inputs), self.estimate_row_updates(builder.outputs)
        terms[: len(inputs)] = pairs_per_window * self._terms_per_word * inputs
        if self.options.negative:
            outputs = outputs + self.options.negative * self.sampling.noise * self.window_count
        terms[offset : offset + len(outputs)] = (1 if builder.cbow else pairs_per_window) * outputs
        return terms

    def get_row_ranges(self) -> list[range]:
        ngram_count, (input_count, output_count), offset = self._ngram_count, self.row_counts, len(self.inputs)
        return [range(ngram_count), range(ngram_count, input_count), range(offset, offset + output_count)]

    @abstractmethod
    def create_span_jobs(self, span: CorpusSpan) -> Iterable[Job]:
        """Return the jobs that train on `span`."""

    def apply_decay(self, factor: float) -> None:
        """Multiply the tables by `factor`."""
        self.inputs[: self.row_counts[0]] *= factor
        self.outputs[: self.row_counts[1]] *= factor

    def _run_decay_job(self, factor: float) -> JobResult:
        self.apply_decay(factor)
        return JobResult(0, 0, 0)

    def create_spans(self, epoch: int, length: int | None = None) -> Iterator[CorpusSpan]:
        """Split the corpus into spans of `length` tokens, by default `span_length`.

        The spans are shuffled, so that no topic is trained only at the start or the end of the rate schedule.
        """
        generator = np.random.default_rng([self.options.seed, epoch, 1 + self._rank])
        elapsed, total, length = 0, len(self.ids), length or self.span_length
        for start in generator.permutation(np.arange(0, total, length)).tolist():
            positions = range(start, min(start + length, total))
            first_rate = get_learning_rate(self.options, epoch + elapsed / total)
            elapsed += len(positions)
            last_rate = get_learning_rate(self.options, epoch + elapsed / total)
            yield CorpusSpan(positions, first_rate, last_rate, int(generator.integers(2**62)), elapsed == total)

    def build_examples(
        self, span: CorpusSpan, copies: tuple[RowCopies, RowCopies] = (NO_COPIES, NO_COPIES)
    ) -> tuple[ExampleBatch, int]:
        """Sample the windows of `span`. Return their examples, and the number of words that they predict."""
        keep_probabilities = self.sampling.keep_probabilities
        windows = sample_windows(self.ids, span.positions, keep_probabilities, self.options.window, span.seed)
        return self.example_builder.build_examples(*windows, span.seed + 2, copies)

    def estimate_row_updates(self, rows: RaggedRows) -> NDArray[np.floating]:
        """Return, for each table row in `rows`, the expected number of windows per epoch whose centre word uses it."""
        frequencies = np.repeat(self.sampling.subsampled_frequencies, np.diff(rows.starts))
        return np.bincount(np.maximum(rows.items, ~rows.items), frequencies) * self.window_count
