"""The device-independent part of GloVe (Pennington, Socher & Manning 2014)."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from firth_trainer.config.word_vector_options import GloveOptions
from firth_trainer.core.base_trainer import Job, ShardableTrainer, get_learning_rate
from firth_trainer.core.tables import VECTOR_SQUARES, Tables, get_glove_tables, initialise_glove_weights
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.numba_utils.simd import LANES
from firth_trainer.process_group import ProcessGroup

WEIGHT_EXPONENT = 0.75
# A higher mean cell weight, as in repetitive text, would diverge at the full rate, so the rate is scaled down.
_MAX_MEAN_WEIGHT, _MIN_RATE_SCALE = 0.16, 0.4

Array = TypeVar("Array")


class GloveCells(NamedTuple, Generic[Array]):
    """Half of the symmetric matrix. Each entry is trained as (row, column) and as (column, row)."""

    rows: Array  # int32
    columns: Array  # int32
    log_counts: Array  # float32
    weights: Array  # float32; halved on the diagonal, where both directions are the same cell


def get_rank_mask(rows: Array, columns: Array, group: ProcessGroup) -> Array:
    """Return which entries this rank trains. `rows` must be 64-bit.

    Every rank counts the whole corpus, since the logarithms of partial counts cannot be added.
    """
    return (rows * 7_919 + columns) % 1_000_003 % group.size == group.rank  # type: ignore[operator, return-value]


class GloveTrainer(ShardableTrainer):
    """The tables and rate schedule of GloVe. Subclasses count the cells and implement `partition_epoch`."""

    unit = "cells"
    accumulator_column_count = LANES - VECTOR_SQUARES
    mean_weight: float  # of the cells

    def __init__(self, corpus: Corpus, options: GloveOptions) -> None:
        self.options = options
        self.weights = initialise_glove_weights(len(corpus.words), options.dim, np.random.default_rng(options.seed))

    def create_jobs(self, epoch: int) -> Iterable[Job]:
        [jobs] = self.partition_epoch(epoch, 1)
        return jobs

    def get_row_ranges(self) -> list[range]:
        return [range(2 * len(self.weights))]

    def get_tables(self) -> Tables:
        return get_glove_tables(self.weights, self.options.dim)

    def get_epoch_rate(self, epoch: int) -> float:
        """Return the learning rate of `epoch`. Its mean over the run is `lr`, comparable to Stanford's constant rate.

        A decreasing rate reaches a lower loss than a constant one.
        """
        scale = min(max(_MAX_MEAN_WEIGHT / self.mean_weight, _MIN_RATE_SCALE), 1)
        return 2 * scale * get_learning_rate(self.options, epoch + 0.5)
