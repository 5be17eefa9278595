"""The GloVe update as one fused Triton kernel. Updates are atomic additions, so none is lost."""

import torch
import triton.language as tl
from torch import Tensor

from firth_trainer.core.glove import GloveCells
from firth_trainer.core.tables import BIAS, BIAS_SQUARES, VECTOR_SQUARES, get_padded_dim
from firth_trainer.cuda.jit import get_multiprocessor_count, kernel, load_uncached
from firth_trainer.numba_utils.simd import LANES
from firth_trainer.pytorch.glove import TorchGloveTrainer

_PROGRAMS_PER_MULTIPROCESSOR = 8
_MIN_ROUNDS = 256  # per program; a small matrix uses fewer programs, which limits gradient staleness

_LANES, _BIAS = tl.constexpr(LANES), tl.constexpr(BIAS)
_VECTOR_SQUARES, _BIAS_SQUARES = tl.constexpr(VECTOR_SQUARES), tl.constexpr(BIAS_SQUARES)


@kernel()
def _update_rows(
    row: tl.tensor,  # (cells,) pointers
    state: tl.tensor,  # (cells, 4): the row's bias and AdaGrad accumulators
    partner: tl.tensor,  # (cells, BLOCK)
    grads: tl.tensor,
    factors: tl.tensor,
    valid: tl.tensor,
    rate: float,
    dim: int,
    END: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    columns, slots = tl.arange(0, BLOCK)[None, :], tl.arange(0, 4)[None, :]
    vector_square = rate * rate * grads * grads * tl.sum(partner * partner, axis=1) / dim
    vector_step = factors * rate * grads * tl.rsqrt(_get_slot(state, _VECTOR_SQUARES) + vector_square)
    bias_step = factors * grads * tl.rsqrt(_get_slot(state, _BIAS_SQUARES) + grads * grads)
    mask = valid[:, None] & (columns < END)
    tl.atomic_add(row[:, None] + columns, -vector_step[:, None] * partner, mask, sem="relaxed")
    change = tl.where(slots == _BIAS, -bias_step[:, None], 0.0)
    change = tl.where(slots == _VECTOR_SQUARES, vector_square[:, None], change)
    change = tl.where(slots == _BIAS_SQUARES, (grads * grads)[:, None], change)
    tl.atomic_add(row[:, None] + END + slots, change, valid[:, None], sem="relaxed")


@kernel()
def _get_slot(state: tl.tensor, SLOT: tl.constexpr) -> tl.tensor:
    return tl.sum(tl.where(tl.arange(0, 4)[None, :] == SLOT, state, 0.0), axis=1)


@kernel("entries", "dim")
def _glove_kernel(
    table: tl.tensor,
    damping: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    logs: tl.tensor,
    weights: tl.tensor,
    losses: tl.tensor,
    entries: int,
    dim: int,
    rate: float,
    END: tl.constexpr,  # the padded vector length; the row's state follows it
    BLOCK: tl.constexpr,
    ENTRIES: tl.constexpr,
) -> None:
    cells = tl.arange(0, 2 * ENTRIES)  # each entry as (row, column), then as (column, row)
    lanes, slots = tl.arange(0, BLOCK)[None, :], tl.arange(0, 4)[None, :]
    loss = tl.zeros((2 * ENTRIES,), tl.float32)
    for start in range(tl.program_id(0) * ENTRIES, entries, tl.num_programs(0) * ENTRIES):
        index = start + cells // 2
        valid = index < entries
        row, column = tl.load(rows + index, valid, other=0), tl.load(columns + index, valid, other=0)
        word, context = tl.where(cells % 2 == 0, row, column), tl.where(cells % 2 == 0, column, row)
        w_ptr = table + word.to(tl.int64) * (2 * (END + _LANES))
        c_ptr = table + context.to(tl.int64) * (2 * (END + _LANES)) + (END + _LANES)
        w = load_uncached(w_ptr[:, None] + lanes, lanes < END)
        c = load_uncached(c_ptr[:, None] + lanes, lanes < END)
        w_state = load_uncached(w_ptr[:, None] + END + slots, slots < _LANES)
        c_state = load_uncached(c_ptr[:, None] + END + slots, slots < _LANES)

        errors = tl.sum(w * c, axis=1) + _get_slot(w_state + c_state, _BIAS) - tl.load(logs + index, valid, other=0.0)
        grads = tl.load(weights + index, valid, other=0.0) * errors
        loss += grads * errors
        _update_rows(w_ptr, w_state, c, grads, tl.load(damping + word), valid, rate, dim, END, BLOCK)
        _update_rows(c_ptr, c_state, w, grads, tl.load(damping + context), valid, rate, dim, END, BLOCK)
    tl.store(losses + tl.program_id(0), tl.sum(loss))


def _get_block_shape(end: int) -> tuple[int, int]:
    """Return the vector length rounded up to a power of two, as Triton requires, and the entries per iteration."""
    block = max(128, 1 << (end - 1).bit_length())
    return block, max(1, 512 // block)


def glove_step(
    table: Tensor, cells: GloveCells[Tensor], dim: int, rate: float, damping: Tensor, programs: int
) -> Tensor:
    """Launch `programs` programs. The other arguments and the result match `pytorch.glove.glove_step`."""
    losses = torch.empty(programs, device=table.device)
    end = table.shape[2] - LANES
    block, entries = _get_block_shape(end)
    _glove_kernel[(programs,)](
        table, damping, *cells, losses, len(cells.rows), dim, rate,
        END=end, BLOCK=block, ENTRIES=entries, num_warps=4 if block <= 512 else 8, num_stages=1,
    )  # fmt: skip
    return losses.sum()


class CudaGloveTrainer(TorchGloveTrainer):
    """GloVe trainer that uses the Triton kernel."""

    def get_concurrency(self, entries: int) -> int:
        _, entries_per_program = _get_block_shape(get_padded_dim(self.options.dim))
        max_programs = _PROGRAMS_PER_MULTIPROCESSOR * get_multiprocessor_count(self.device_weights.device)
        self._programs = max(1, min(max_programs, entries // entries_per_program // _MIN_ROUNDS))
        return entries_per_program * self._programs

    def get_job_size(self) -> int:
        return 1 << 28  # The kernel uses int32 indices.

    def update(self, cells: GloveCells[Tensor], rate: float) -> Tensor:
        return glove_step(self.device_weights, cells, self.options.dim, rate, self.damping, self._programs)
