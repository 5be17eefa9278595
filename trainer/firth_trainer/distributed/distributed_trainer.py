"""Data-parallel training: each rank trains its own copy of the tables, and the copies are merged after each round.

By Zipf's law, most updates go to few rows. So rows are merged in tiers: tier 0 is all rows, and each further tier is
the most frequent eighth of the previous one, which is merged several times as often.
"""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial

import torch

from firth.utils.progress import log_progress
from firth_trainer.config.options import GradientOptions
from firth_trainer.core.base_trainer import Job, JobResult, ShardableTrainer, Trainer, WeightDecay, get_learning_rate
from firth_trainer.core.tables import Tables
from firth_trainer.core.training_loop import run_jobs
from firth_trainer.distributed.delta_merge import DeltaMerger
from firth_trainer.distributed.torch_group import TorchProcessGroup
from firth_trainer.pytorch.device_tables import DeviceTablesMixin

_TIER_SIZE_RATIO, _MAX_TIER = 8, 3
_UNITS_PER_ROW = 60  # words or cells per rank between full merges, which then take about a tenth of the time
_MIN_FULL_MERGES = 5  # per run
_MIN_ROUND_UNITS = 4_000
_CONVERGED_RATE_SUM = 100  # lr × a row's term count, at which one rank alone has about corrected that row
_ADAGRAD_GAIN = 1.5  # Above 2, an error could grow with each merge.


class DistributedTrainer(Trainer):
    """Wraps one rank's trainer. A job is one round: a partition of the local epoch, followed by a merge."""

    def __init__(self, local: ShardableTrainer, options: GradientOptions, group: TorchProcessGroup) -> None:
        self._local, self._options, self._group, self.unit = local, options, group, local.unit
        self.weights, self.mapped_file, self.ngrams = local.weights, local.mapped_file, local.ngrams
        epoch_size, untrained_loss = group.all_reduce(
            [local.epoch_size / local.shard_count, local.untrained_loss]
        ).tolist()
        self.epoch_size, self.untrained_loss = int(epoch_size), untrained_loss / group.size

        torch.set_num_threads(options.threads)  # torchrun sets it to 1.
        table = local.device_weights if isinstance(local, DeviceTablesMixin) else torch.from_numpy(local.weights)
        table, self._row_ranges = table.view(-1, table.shape[-1]), local.get_row_ranges()
        rank_units = self.epoch_size / group.size
        self._tier_factor = factor = 3 if group.size == 2 else 4  # The copies of more ranks diverge sooner.
        full_merges = round(rank_units / sum(map(len, self._row_ranges)) / _UNITS_PER_ROW)  # per epoch
        full_merges = max(full_merges, math.ceil(_MIN_FULL_MERGES / options.epochs))
        self._max_tier = min(_MAX_TIER, int(math.log(max(1, rank_units / full_merges / _MIN_ROUND_UNITS), factor)))
        self._round_count = full_merges * factor**self._max_tier  # per epoch

        row_merges, self._tier_rows = torch.full((len(table),), full_merges), {}
        for tier in range(1, self._max_tier + 1):
            ranges = ((rows.start, math.ceil(len(rows) / _TIER_SIZE_RATIO**tier)) for rows in self._row_ranges)
            tier_rows = torch.cat([start + torch.arange(count) for start, count in ranges])
            row_merges[tier_rows], self._tier_rows[tier] = full_merges * factor**tier, tier_rows.to(table.device)
        gains = torch.full((len(table),), _ADAGRAD_GAIN)
        if (terms := local.count_terms_per_row()) is not None:
            gains = _CONVERGED_RATE_SUM / options.lr / (torch.from_numpy(terms) / row_merges / group.size).clamp(min=1)
        self._channel = group.create_channel(table.device)
        self._merger = DeltaMerger(table, local.accumulator_column_count, self._channel, gains.float().to(table.device))
        self._merge_seconds, self._merge_count = 0.0, 0

    def create_jobs(self, epoch: int) -> Iterator[Job]:
        decay, round_count, max_tier = WeightDecay(self._local.weight_decay), self._round_count, self._max_tier
        for number, jobs in enumerate(self._local.partition_epoch(epoch, round_count), 1):
            tier = next(tier for tier in range(max_tier + 1) if number % self._tier_factor ** (max_tier - tier) == 0)
            rate = get_learning_rate(self._options, epoch + (number - 0.5) / round_count)
            yield partial(self._run_round, jobs, tier, decay.advance(1 / round_count, rate, number == round_count))

    def synchronise_ranks(self) -> None:
        self._merge_tier(0)

    def report_timings(self) -> dict[str, float]:
        megabytes, seconds = self._channel.bytes_sent / 1e6, self._merge_seconds
        log_progress(f"Each rank sent {megabytes:,.1f} MB in {self._merge_count:,} rounds, which took {seconds:.1f} s")
        return {"exchanging": seconds}

    def get_tables(self) -> Tables:
        return self._local.get_tables()

    def commit_tables(self) -> None:
        self._local.commit_tables()
        self._merger.base.copy_(self._merger.table)

    def _run_round(self, jobs: Iterable[Job], tier: int, decay_factor: float | None) -> JobResult:
        with closing(run_jobs(self._local, jobs)) as pending:
            results = list(pending)
        # Reduce before merging, so that waiting for a slower rank does not count as merge time.
        totals = [float(sum(job.loss for job in results)), float(sum(job.term_count for job in results))]
        loss, term_count = self._group.all_reduce(totals).tolist()
        self._merge_tier(tier)
        if decay_factor is not None:  # All ranks apply the same decay, so it must not appear as a delta.
            for table in (self._merger.table, self._merger.base):
                table.mul_(self._local.get_decay_multiplier(decay_factor))
        return JobResult(1 / self._round_count, loss, term_count)

    def _merge_tier(self, tier: int) -> None:
        start_time = time.perf_counter()
        if tier:
            self._merger.merge_rows(self._tier_rows[tier])
        else:
            for rows in self._row_ranges:
                self._merger.merge_changed_rows(rows)
        self._merge_seconds += time.perf_counter() - start_time
        self._merge_count += 1
