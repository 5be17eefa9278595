"""The reference implementation of GloVe, which runs on any PyTorch device."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from firth_trainer.config.word_vector_options import GloveOptions
from firth_trainer.core.base_trainer import Job, JobResult
from firth_trainer.core.glove import WEIGHT_EXPONENT, GloveCells, GloveTrainer, get_rank_mask
from firth_trainer.core.tables import BIAS, BIAS_SQUARES, VECTOR_SQUARES
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.numba_utils.simd import LANES
from firth_trainer.pytorch.cooccurrence import count_pairs
from firth_trainer.pytorch.damping import compute_damping
from firth_trainer.pytorch.device_tables import DeviceTablesMixin

_MAX_SUMMED_RATE = 0.5  # the limit on the summed weights of a row's concurrent cells, times the learning rate
_MAX_VALUES_PER_BATCH = 1 << 24


def glove_step(table: Tensor, cells: GloveCells[Tensor], dim: int, rate: float, damping: Tensor) -> Tensor:
    """Apply one AdaGrad step on L / 2, where L = Σ f(X)(w·c + b + b' - log X)² over both directions, and return L.

    Args:
        table: (words, 2, padded dim + LANES): the vectors, biases and accumulators. Updated in place.
        cells: The batch of co-occurrence entries.
        dim: The vector dimension.
        rate: The learning rate.
        damping: (words,): the step multiplier of each word.
    """
    rows = table.flatten(0, 1)
    state = rows[:, -LANES:]
    words = torch.cat([cells.rows, cells.columns]).long()
    touched = torch.stack([2 * words, 2 * words.roll(len(cells.rows)) + 1])  # (2, cells): input and output rows
    vectors = rows[touched, :dim]
    errors = vectors.prod(dim=0).sum(dim=1) + state[touched, BIAS].sum(dim=0) - cells.log_counts.repeat(2)
    gradients = cells.weights.repeat(2) * errors

    touched, row_gradients = touched.flatten(), gradients.repeat(2)
    updates = rate * row_gradients[:, None] * vectors.flip(0).flatten(0, 1)
    state[:, VECTOR_SQUARES].index_add_(0, touched, updates.square().mean(dim=1))
    state[:, BIAS_SQUARES].index_add_(0, touched, row_gradients.square())
    factors = -damping[touched // 2]
    rows[:, :dim].index_add_(0, touched, updates * (factors * state[touched, VECTOR_SQUARES].rsqrt())[:, None])
    state[:, BIAS].index_add_(0, touched, row_gradients * factors * state[touched, BIAS_SQUARES].rsqrt())
    return (gradients * errors).sum()


class TorchGloveTrainer(DeviceTablesMixin, GloveTrainer):
    """GloVe trainer that keeps the shuffled co-occurrence entries on `device`."""

    def __init__(self, corpus: Corpus, options: GloveOptions, device: torch.device) -> None:
        super().__init__(corpus, options)
        self.mapped_file = corpus.memmap
        self.device_weights = torch.from_numpy(self.weights).to(device)
        count_device = device if device.type == "cuda" else torch.device("cpu")  # Counting needs float64.
        rows, columns, counts = count_pairs(corpus.ids, options.window, count_device)
        if corpus.process_group.size > 1:
            mask = get_rank_mask(rows.long(), columns, corpus.process_group)
            rows, columns, counts = rows[mask], columns[mask], counts[mask]
        weights = (counts / options.x_max).clamp(max=1) ** WEIGHT_EXPONENT / (1 + (rows == columns))
        self.epoch_size = 2 * len(rows) - int((rows == columns).sum())
        self.untrained_loss = 2 * float((weights * counts.log().square()).sum()) / self.epoch_size
        self.mean_weight = 2 * float(weights.sum()) / self.epoch_size
        generator = torch.Generator(count_device).manual_seed(options.seed)
        order = torch.randperm(len(rows), generator=generator, device=count_device)
        self.cells = GloveCells(*(part[order].to(device) for part in (rows, columns, counts.log(), weights)))

        self.concurrency = self.get_concurrency(len(rows))
        load = torch.bincount(rows, weights, len(corpus.words)) + torch.bincount(columns, weights, len(corpus.words))
        collisions = load.cpu().double().numpy() * self.concurrency / len(rows)
        self.damping = compute_damping(collisions, _MAX_SUMMED_RATE / self.get_epoch_rate(0), device)

    def get_concurrency(self, entries: int) -> int:
        """Return the number of entries that are updated from the same stale weights."""
        return max(1, min(entries // 500, 65_536, _MAX_VALUES_PER_BATCH // self.options.dim))

    def partition_epoch(self, epoch: int, partition_count: int) -> Iterator[Iterator[Job]]:
        rate = self.get_epoch_rate(epoch)
        for part in zip(*(field.tensor_split(partition_count) for field in self.cells), strict=True):
            chunks = zip(*(field.split(self.get_job_size()) for field in part), strict=True)
            yield (partial(self._train_cells, GloveCells(*chunk), rate) for chunk in chunks if len(chunk[0]))

    def get_job_size(self) -> int:
        """Return the number of entries per job. Each job synchronises with the device to read its loss."""
        return 64 * self.concurrency

    def update(self, cells: GloveCells[Tensor], rate: float) -> Tensor:
        """Train on `cells` and return the summed loss."""
        batches = map(GloveCells, *(field.split(self.concurrency) for field in cells))
        losses = [glove_step(self.device_weights, batch, self.options.dim, rate, self.damping) for batch in batches]
        return torch.stack(losses).sum()

    def _train_cells(self, cells: GloveCells[Tensor], rate: float) -> JobResult:
        fraction = len(cells.rows) / len(self.cells.rows)
        return JobResult(fraction, self.update(cells, rate).item(), fraction * self.epoch_size)
