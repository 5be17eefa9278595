"""GloVe training on CPU threads, which update shared tables without locks."""

import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firth.utils.concurrency import thread_map
from firth.utils.progress import create_progress_bar
from firth_trainer.config.word_vector_options import GloveOptions
from firth_trainer.core.base_trainer import Job, JobResult
from firth_trainer.core.glove import WEIGHT_EXPONENT, GloveCells, GloveTrainer, get_rank_mask
from firth_trainer.core.tables import get_padded_dim
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.cpu.cooccurrence import WordGroup, count_group, partition_words
from firth_trainer.cpu.glove_step import glove_step
from firth_trainer.memmap import MappedInt32File

_BLOCK_BYTES = 2 << 20  # table bytes per block; a thread updates two blocks at a time
_MIN_BLOCKS, _MAX_BLOCKS = 8, 64  # More blocks allow more threads, but each costs one pass over the corpus.


class CpuGloveTrainer(GloveTrainer):
    """GloVe trainer that counts co-occurrences into a memory-mapped file in `scratch`, and trains one tile per job."""

    def __init__(self, corpus: Corpus, options: GloveOptions, scratch: Path) -> None:
        table_bytes = 8 * len(corpus.words) * get_padded_dim(options.dim)
        blocks = min(max(1 << (table_bytes // _BLOCK_BYTES).bit_length(), _MIN_BLOCKS), _MAX_BLOCKS)
        groups = partition_words(corpus.counts, options.window, blocks, options.memory // options.threads)
        write_lock, ranks = threading.Lock(), corpus.process_group

        def write_group(group: WordGroup) -> list[tuple[int, int, int, float, float]]:
            """Write the group's tiles. Return each tile's (start, stop, cell count, initial loss, total weight)."""
            written = []
            for counts in count_group(corpus.ids, corpus.counts, options.window, group, options.seed):
                if ranks.size > 1:
                    counts = counts[get_rank_mask(counts["row"].astype(np.int64), counts["column"], ranks)]
                if not len((tile := _weight_cells(counts, options.x_max)).rows):
                    continue
                cells = 2 * len(tile.rows) - int(np.count_nonzero(tile.rows == tile.columns))
                loss = 2 * float((tile.weights * tile.log_counts**2).sum())
                with write_lock:
                    start = file.tell() // 4
                    file.writelines(part.data for part in tile)
                written.append((start, start + 4 * len(tile.rows), cells, loss, 2 * float(tile.weights.sum())))
            return written

        tiles, progress = [], create_progress_bar("counting", len(groups), " blocks")
        with tempfile.TemporaryFile(dir=scratch) as file, progress as bar:
            for written in thread_map(write_group, groups, options.threads):
                tiles += written
                bar.update()
            self.mapped_file = MappedInt32File(file, options.memory)
        corpus.memmap.release_pages()
        super().__init__(corpus, options)  # Allocate the tables after counting, to lower peak memory.
        self.thread_count, self.epoch_size = options.threads, sum(tile[2] for tile in tiles)
        self.untrained_loss = sum(tile[3] for tile in tiles) / self.epoch_size
        self.mean_weight = sum(tile[4] for tile in tiles) / self.epoch_size
        self._bounds = np.array([tile[:2] for tile in tiles])

    def partition_epoch(self, epoch: int, partition_count: int) -> Iterator[Iterator[Job]]:
        order = np.random.default_rng([self.options.seed, epoch, 1]).permutation(self._bounds)
        ends = np.diff(order).cumsum()
        for tiles in np.split(order, ends.searchsorted(np.arange(1, partition_count) * ends[-1] / partition_count)):
            yield (partial(self._train_tile, start, stop, self.get_epoch_rate(epoch)) for start, stop in tiles.tolist())

    def _train_tile(self, start: int, stop: int, rate: float) -> JobResult:
        tile = self.mapped_file.array[start:stop].reshape(4, -1)
        rows, columns, logs, weights = *tile[:2], *tile[2:].view(np.float32)
        fraction = tile.size / len(self.mapped_file.array)
        loss = glove_step(self.weights, rows, columns, logs, weights, self.options.dim, rate)
        return JobResult(fraction, loss, fraction * self.epoch_size)


def _weight_cells(tile: NDArray[np.void], x_max: float) -> GloveCells[NDArray[Any]]:
    rows, columns, counts = (np.ascontiguousarray(tile[field]) for field in ("row", "column", "count"))
    logs = np.log(counts)
    weights = np.exp(np.minimum(logs - np.float32(np.log(x_max)), 0) * np.float32(WEIGHT_EXPONENT))
    weights[rows == columns] /= 2
    return GloveCells(rows, columns, logs, weights)
