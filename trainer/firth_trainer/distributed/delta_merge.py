"""Merging the deltas that the ranks have applied to their copies of a table.

Summing the deltas is correct where they are orthogonal, but overshoots where all ranks corrected the same error.
Averaging has the opposite problem. So the sum is scaled by Σ|dᵢ|² / |Σdᵢ|², which is 1 in the first case and 1 / ranks
in the second.

That scale suits the few dominant directions, in which one update corrects a row. In the other directions, each rank
corrects only part of the error unless the row had many updates, so the scale is multiplied by a per-row gain.
"""

import torch
from torch import Tensor

from firth_trainer.distributed.torch_group import TensorChannel

_BLOCK_ELEMENTS = {"cpu": 1 << 19, "cuda": 1 << 26}  # On a CPU, a block fits in the cache.
_DOMINANT_DIRECTION_COUNT = 8
_MALLOC_THRESHOLD_BYTES = 30 << 20
_SAMPLED_ROW_COUNT = 512
_MAX_SPARSE_FRACTION = 0.8  # If more rows changed, selecting them costs more than sending the whole block.


def combine_deltas(deltas: Tensor, directions: Tensor, gains: Tensor) -> Tensor:
    """Combine the ranks' deltas as the module docstring describes.

    Args:
        deltas: (ranks, rows, dim).
        directions: (dim, direction count), orthonormal: the dominant directions.
        gains: (rows,): the factor on the scale outside those directions.

    Returns:
        (rows, dim).
    """
    total, projected = deltas.sum(0), deltas @ directions
    projected_total, projected_squares = projected.sum(0), projected.square().sum(0)
    projected_total_squared = projected_total.square()
    residual_squares = torch.linalg.vector_norm(deltas, dim=2).square().sum(0) - projected_squares.sum(1)
    residual_total_squared = torch.linalg.vector_norm(total, dim=1).square() - projected_total_squared.sum(1)
    residual_scale = _compute_scale(residual_squares * gains, residual_total_squared, len(deltas))[:, None]
    projected_scale = _compute_scale(projected_squares, projected_total_squared, len(deltas))
    return total.mul_(residual_scale).addmm_(projected_total * (projected_scale - residual_scale), directions.T)


def _compute_scale(sum_of_squares: Tensor, squared_sum: Tensor, rank_count: int) -> Tensor:
    return torch.where(squared_sum > sum_of_squares, sum_of_squares / squared_sum, 1).clamp_(1 / rank_count, 1)


class DeltaMerger:
    """Each rank receives all deltas for a subset of the rows, combines them, and sends the result to the others.

    Args:
        table: This rank's copy, which is updated in place.
        accumulator_column_count: The number of columns at the end of each row whose deltas are summed unscaled.
        channel: The connection to the other ranks.
        gains: As in `combine_deltas`, for every row.

    Attributes:
        base: The value of each row after its last merge, which is equal on all ranks.
    """

    def __init__(self, table: Tensor, accumulator_column_count: int, channel: TensorChannel, gains: Tensor) -> None:
        self.table, self.base, self._channel, self._gains = table, table.clone(), channel, gains
        # Freeing this raises glibc's threshold for returning memory to the system, which halves a merge's time.
        torch.empty(_MALLOC_THRESHOLD_BYTES, dtype=torch.uint8)
        self._width = table.shape[1] - accumulator_column_count
        self._block_size = max(1, _BLOCK_ELEMENTS[table.device.type] // table.shape[1])
        self._dense_blocks: set[int] = set()  # exceeded `_MAX_SPARSE_FRACTION` once, and are always sent whole
        self._directions = torch.eye(self._width, min(self._width, _DOMINANT_DIRECTION_COUNT), device=table.device)

    def merge_rows(self, rows: Tensor) -> None:
        """Make `rows` equal on all ranks."""
        for block in rows.split(self._block_size):
            self._merge_block(block, self.table[block] - self.base[block])

    def merge_changed_rows(self, rows: range) -> None:
        """Make `rows` equal on all ranks, without sending the rows that no rank has changed."""
        for start in range(rows.start, rows.stop, self._block_size):
            block = slice(start, min(start + self._block_size, rows.stop))
            deltas = self.table[block] - self.base[block]
            if start not in self._dense_blocks:
                changed = self._channel.all_gather_tensor((deltas.sum(1) != 0).byte()).any(0).nonzero()[:, 0]
                if len(changed) <= _MAX_SPARSE_FRACTION * len(deltas):
                    if len(changed):
                        self._merge_block(start + changed, deltas[changed])
                    continue
                self._dense_blocks.add(start)
            self._merge_block(block, deltas)

    def _merge_block(self, rows: slice | Tensor, deltas: Tensor) -> None:
        (row_count, column_count), channel, width = deltas.shape, self._channel, self._width
        padding = -row_count % channel.size
        sent = deltas.new_empty((row_count + padding, column_count), dtype=torch.bfloat16)
        sent[:row_count], sent[row_count:] = deltas, 0  # bfloat16's rounding is far below the gradient noise.
        received = channel.all_to_all(sent.view(channel.size, -1, column_count)).float()
        self._update_directions(received[0, :_SAMPLED_ROW_COUNT, :width])
        gains = torch.nn.functional.pad(self._gains[rows], (0, padding)).view(channel.size, -1)[channel.rank]
        merged = combine_deltas(received[..., :width], self._directions, gains)
        if width < column_count:
            merged = torch.cat([merged, received[..., width:].sum(0)], dim=1)
        deltas.copy_(channel.all_gather_tensor(merged.bfloat16()).view(-1, column_count)[:row_count])
        self.table[rows] = self.base[rows] = deltas.add_(self.base[rows])

    def _update_directions(self, deltas: Tensor) -> None:
        """Run one step of subspace iteration towards the principal axes of `deltas`."""
        deltas = deltas.nan_to_num(0, 0, 0)
        self._directions, _ = torch.linalg.qr(deltas.T @ (deltas @ self._directions) + 1e-12 * self._directions)
