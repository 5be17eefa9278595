"""The two training tasks. In each, a query must rank its own passage first among the passages of a batch."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from torch import Tensor

from firth.operations.indexer.adaptation.job import AdaptationJob
from firth_trainer.adaptation.token_table import TokenCounts

_BATCH_SIZE = 512
_MIN_SPAN_TOKENS, _MAX_SPAN_TOKENS = 8, 31
_LEADING_SPAN_FRACTION = 0.5  # A title or a first sentence resembles a query more than a random span does.
_MIN_VALIDATION_PASSAGES, _MAX_VALIDATION_PASSAGES = 32, 512
_VALIDATION_SPAN_COUNT, _MAX_VALIDATION_SPANS_PER_PASSAGE = 2_048, 16
_MAX_VALIDATION_QUERIES = 1_000
_VALIDATION_NEGATIVE_COUNT = 4_096

Indexes = NDArray[np.int64]


class Batch(NamedTuple):
    """Queries and the passages that they rank."""

    counts: TokenCounts  # the queries, and then the passages
    is_relevant: NDArray[np.bool_]  # (queries, passages)

    def compute_cosines(self, unit_vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return the cosines of queries and passages, and `is_relevant` on their device."""
        queries, passages = unit_vectors[: len(self.is_relevant)], unit_vectors[len(self.is_relevant) :]
        return queries @ passages.T, torch.from_numpy(self.is_relevant).to(unit_vectors.device)


class Task(Protocol):
    """A source of training batches, with fixed validation batches from held-out examples."""

    training_count: int
    validation_count: int
    required_gains: tuple[int, int]  # in standard errors: to keep the first checkpoint, and each later one
    min_relative_gain: float  # of the final MRR over the initial one; a stage with less is discarded
    validation_batches: list[Batch]  # Each has one query for each held-out example.

    def sample_batch(self) -> Batch: ...


def count_tokens(job: AdaptationJob, starts: Indexes, lengths: Indexes) -> TokenCounts:
    """Return the token counts of the slices of `job.token_ids` with these `starts` and `lengths`."""
    offsets = np.append(0, np.cumsum(lengths))
    token_ids = job.token_ids[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])]
    counts = csr_array((np.ones(len(token_ids), np.float32), token_ids, offsets), (len(starts), len(job.vectors)))
    counts.sum_duplicates()
    return counts


def count_text_tokens(job: AdaptationJob, texts: Indexes) -> TokenCounts:
    """Return the token counts of the whole texts with these indexes."""
    return count_tokens(job, job.offsets[texts], job.offsets[texts + 1] - job.offsets[texts])


class ClozeTask:
    """The inverse cloze task: a random span of a passage is the query for the rest of it.

    Training removes every occurrence of the span's tokens from the passage. Matching equal tokens, which BM25 already
    does, then cannot solve the task, and the model has to learn which different tokens belong to one topic.
    Validation removes only the span, so its score falls if the model loses the ability to match equal tokens.
    """

    required_gains = (2, 1)  # The task is only a proxy, so an unchanged encoder is the safe result.
    min_relative_gain = 0.1  # General text, which the encoder already knows, gains less, and its searches can suffer.

    def __init__(self, job: AdaptationJob, rng: np.random.Generator) -> None:
        self._job, self._rng = job, rng
        self.validation_count = min(max(job.sample_count // 10, _MIN_VALIDATION_PASSAGES), _MAX_VALIDATION_PASSAGES)
        self.training_count = job.sample_count - self.validation_count
        batch_count = min(_VALIDATION_SPAN_COUNT // self.validation_count, _MAX_VALIDATION_SPANS_PER_PASSAGE)
        held_out = np.arange(self.validation_count)
        self.validation_batches = [self._create_batch(held_out, is_training=False) for _ in range(batch_count)]

    def sample_batch(self) -> Batch:
        indexes = self._rng.choice(self.training_count, min(_BATCH_SIZE, self.training_count), replace=False)
        return self._create_batch(self.validation_count + indexes, is_training=True)

    def _create_batch(self, passages: Indexes, is_training: bool) -> Batch:
        starts = self._job.offsets[passages]
        lengths = self._job.offsets[passages + 1] - starts
        span_lengths = np.minimum(self._rng.integers(_MIN_SPAN_TOKENS, _MAX_SPAN_TOKENS + 1, len(starts)), lengths // 2)
        span_offsets = self._rng.integers(lengths - span_lengths + 1)
        if is_training:
            span_offsets[self._rng.random(len(starts)) < _LEADING_SPAN_FRACTION] = 0
        spans = count_tokens(self._job, starts + span_offsets, span_lengths)
        counts = count_tokens(self._job, starts, lengths)
        contexts = counts - (counts.multiply(spans > 0) if is_training else spans)
        return Batch(vstack([spans, contexts], "csr"), np.eye(len(passages), dtype=np.bool_))


class PairTask:
    """The user's queries. The negatives are the other queries' passages, and random ones."""

    required_gains = (0, 0)  # A few held-out queries rarely show a significant gain, even where there is one.
    min_relative_gain = 0.0

    def __init__(self, job: AdaptationJob, rng: np.random.Generator) -> None:
        self._job, self._rng = job, rng
        self._queries, query_rows = np.unique(job.pairs[:, 0], return_inverse=True)
        self._relevance = csr_array((np.ones(len(job.pairs), np.bool_), (query_rows, job.pairs[:, 1])))
        self._relevance.resize((len(self._queries), len(job.offsets)))
        self.validation_count = min(len(self._queries) // 5, _MAX_VALIDATION_QUERIES)
        self.training_count = len(self._queries) - self.validation_count
        self.validation_batches = [self._create_batch(np.arange(self.validation_count), _VALIDATION_NEGATIVE_COUNT)]

    def sample_batch(self) -> Batch:
        rows = self._rng.choice(self.training_count, min(_BATCH_SIZE // 2, self.training_count), replace=False)
        return self._create_batch(self.validation_count + rows, _BATCH_SIZE)

    def _create_batch(self, rows: Indexes, negative_count: int) -> Batch:
        relevance, sample_count = self._relevance[rows], self._job.sample_count
        positives = relevance.indices[self._rng.integers(relevance.indptr[:-1], relevance.indptr[1:])]
        passages = np.union1d(positives, self._rng.choice(sample_count, min(negative_count, sample_count), False))
        counts = count_text_tokens(self._job, np.concatenate([self._queries[rows], passages]))
        return Batch(counts, relevance[:, passages].toarray())
