"""The interface between the training loop and an algorithm's implementation on a device."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth_trainer.config.options import GradientOptions
from firth_trainer.core.subwords import NgramRows
from firth_trainer.core.tables import Tables
from firth_trainer.memmap import MappedInt32File

if TYPE_CHECKING:
    from torch import Tensor

MIN_DECAY_STEP = 0.04  # Decay is applied once its accumulated exponent reaches this.
_MIN_RATE_FRACTION = 1e-4  # of the initial learning rate


class JobResult(NamedTuple):
    """What one job contributes to an epoch."""

    epoch_fraction: float
    loss: float  # summed over the terms, each computed before its update
    term_count: float  # predicted words in word2vec, cells in GloVe


Job = Callable[[], JobResult]


class Trainer(ABC):
    """One algorithm on one device, with its tables."""

    unit: str  # the unit in which speed is reported, such as "words"
    epoch_size: int  # units per epoch
    untrained_loss: float  # the mean loss with all-zero tables
    weights: NDArray[np.float32]  # all the tables
    mapped_file: MappedInt32File  # the file that it reads during training
    thread_count = 1  # the number of jobs that may run concurrently
    ngrams: NgramRows | None = None

    @abstractmethod
    def create_jobs(self, epoch: int) -> Iterable[Job]:
        """Return the jobs of `epoch`, counted from 0. They use no earlier state, so a run can resume at any job."""

    @abstractmethod
    def get_tables(self) -> Tables:
        """Return views of all trained state, by checkpoint key. After writing to them, call `commit_tables`."""

    @property
    def checkpoint_bytes(self) -> int:
        """The approximate size of a checkpoint. Unlike `get_tables`, it copies nothing from the device."""
        return self.weights.nbytes

    def commit_tables(self) -> None:  # noqa: B027 (optional)
        """Copy the arrays from `get_tables` back to the device, if it has its own memory."""

    def synchronise_ranks(self) -> None:  # noqa: B027 (optional)
        """Make the tables equal on all ranks, as they are at the end of an epoch."""

    def report_timings(self) -> dict[str, float]:
        """Log any stages within the training time, and return their seconds by name."""
        return {}


class ShardableTrainer(Trainer):
    """A trainer that `DistributedTrainer` can run as one of several ranks."""

    shard_count = 1  # This rank trains `epoch_size / shard_count` units per epoch.
    accumulator_column_count = 0  # columns at the end of each row of `weights` that are running sums, not parameters
    weight_decay = 0.0

    @abstractmethod
    def partition_epoch(self, epoch: int, partition_count: int) -> Iterable[Iterable[Job]]:
        """Return the jobs of `epoch` in exactly `partition_count` parts of similar cost, without weight decay."""

    @abstractmethod
    def get_row_ranges(self) -> list[range]:
        """Return each table's rows within `weights`. Each table has its most frequently updated rows first."""

    def count_terms_per_row(self) -> NDArray[np.floating] | None:
        """Return the expected loss terms per epoch for each row of `weights`, or None if the rate is adaptive."""
        return None

    def get_decay_multiplier(self, factor: float) -> "float | Tensor":
        """Return what weight decay multiplies `weights` by: a scalar, or a column with one value per row."""
        return factor


class WeightDecay:
    """Accumulates weight decay, which is applied to whole tables between jobs so that it costs the kernels nothing."""

    def __init__(self, strength: float) -> None:
        self._strength, self._pending = strength, 0.0  # the sum of epoch_fraction × rate since the last application

    def advance(self, epoch_fraction: float, rate: float, is_last: bool) -> float | None:
        """Account for one job. Return the factor to apply now, or None. The last job of an epoch always gets one."""
        self._pending += epoch_fraction * rate
        if not self._strength or (self._pending * self._strength < MIN_DECAY_STEP and not is_last):
            return None
        factor, self._pending = math.exp(-self._pending * self._strength), 0
        return factor


def get_learning_rate(options: GradientOptions, elapsed_epochs: float) -> float:
    """Return the learning rate after `elapsed_epochs`. It decreases linearly from `options.lr` to almost 0."""
    return options.lr * max(_MIN_RATE_FRACTION, 1 - elapsed_epochs / options.epochs)
