"""GloVe and PyTorch's dense SGNS: the PyTorch updates against autograd, and the kernels against the PyTorch updates."""

import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid

from firth_trainer.core.glove import GloveCells
from firth_trainer.core.tables import (
    BIAS,
    BIAS_SQUARES,
    VECTOR_SQUARES,
    initialise_glove_weights,
    initialise_word2vec_weights,
)
from firth_trainer.cpu import glove_step as cpu_glove
from firth_trainer.numba_utils.simd import LANES
from firth_trainer.pytorch import glove, sgns
from firth_trainer.pytorch.windows import WindowBatch
from tests.support.gpu import ON_HARDWARE, TRITON_DEVICE, compute_relative_error

WORD_COUNT = 60


def make_sgns_inputs(dim, window, negative, length=40):
    """Return random weights, words, window sizes and negatives. The small vocabulary makes rows collide."""
    generator = np.random.default_rng(dim + window + negative)
    weights = initialise_word2vec_weights(WORD_COUNT, WORD_COUNT, dim, generator).reshape(2, WORD_COUNT, -1)
    weights[..., :dim] = generator.normal(size=(2, WORD_COUNT, dim)) / dim**0.25
    indices = np.arange(length)
    extents = np.minimum(generator.integers(window + 1, size=(length, 2)), np.stack([indices, indices[::-1]], axis=1))
    words = generator.integers(WORD_COUNT, size=length)
    arrays = words, extents, generator.integers(WORD_COUNT, size=(length, negative))
    return weights, [array.astype(np.int32) for array in arrays]


def test_sgns_update_is_the_gradient_of_the_papers_loss():
    weights, (words, extents, negatives) = make_sgns_inputs(dim=7, window=3, negative=4)
    table = torch.tensor(weights, dtype=torch.float64, requires_grad=True)
    inputs, outputs = table
    loss = 0
    for centre, (left, right) in enumerate(extents):
        for index in set(range(centre - left, centre + right + 1)) - {centre}:
            v = inputs[words[index]]
            loss -= logsigmoid(outputs[words[centre]] @ v)
            loss -= sum(logsigmoid(-outputs[word] @ v) for word in negatives[centre] if word != words[centre])
    loss.backward()

    updated = torch.tensor(weights, dtype=torch.float64)
    windows = WindowBatch(torch.from_numpy(words), torch.from_numpy(extents))
    batch = sgns.build_batch(windows, torch.from_numpy(negatives), torch.arange(len(words)), 3)
    actual_loss = sgns.sgns_step(updated, *batch, updated.new_full((2, WORD_COUNT), 0.1))
    assert actual_loss.item() == pytest.approx(loss.item(), rel=1e-9)
    assert compute_relative_error(updated.numpy() - weights, -0.1 * table.grad) < 1e-9


def make_glove_inputs(dim, rows, columns, weight=1.0):
    generator = np.random.default_rng(dim)
    table = initialise_glove_weights(WORD_COUNT, dim, generator)
    table[..., :dim] = generator.normal(size=(WORD_COUNT, 2, dim)) / dim**0.25
    table[..., BIAS - LANES] = generator.normal(size=(WORD_COUNT, 2))
    table[..., [VECTOR_SQUARES - LANES, BIAS_SQUARES - LANES]] += generator.random((WORD_COUNT, 2, 2))
    logs, weights = generator.normal(size=len(rows)), weight * generator.random(len(rows))
    return table, GloveCells(np.int32(rows), np.int32(columns), np.float32(logs), np.float32(weights))


def run_torch_glove(table, cells, dim, rate, damping=None):
    updated = torch.tensor(table, dtype=torch.float64)
    damping = torch.ones(WORD_COUNT) if damping is None else damping
    loss = glove.glove_step(updated, GloveCells(*map(torch.from_numpy, cells)), dim, rate, damping)
    return updated.numpy() - table, loss.item()


DISJOINT_PAIRS = np.arange(0, 42, 2), np.arange(1, 43, 2)  # no row is updated twice
OVERLAPPING_PAIRS = tuple(np.random.default_rng(0).integers(9, size=(2, 50)))  # includes repeats and diagonal cells


def test_glove_update_is_adagrad_on_the_papers_loss():
    dim, rate = 5, 0.3
    table, cells = make_glove_inputs(dim, *DISJOINT_PAIRS)
    leaf = torch.tensor(table, dtype=torch.float64, requires_grad=True)
    vectors, biases = leaf[..., :dim], leaf[..., BIAS - LANES]
    loss = sum(
        float(weight) * (vectors[i, 0] @ vectors[j, 1] + biases[i, 0] + biases[j, 1] - float(log)) ** 2
        for row, column, log, weight in zip(*cells, strict=True)
        for i, j in ((row, column), (column, row))
    )
    (loss / 2).backward()
    updates, bias_gradients = rate * leaf.grad[..., :dim].numpy(), leaf.grad[..., BIAS - LANES].numpy()
    vector_squares = table[..., VECTOR_SQUARES - LANES] + (updates**2).mean(axis=2)
    bias_squares = table[..., BIAS_SQUARES - LANES] + bias_gradients**2

    change, actual_loss = run_torch_glove(table, cells, dim, rate)
    assert actual_loss == pytest.approx(loss.item(), rel=1e-9)
    assert compute_relative_error(change[..., :dim], -updates / np.sqrt(vector_squares)[..., None]) < 1e-9
    assert compute_relative_error(change[..., BIAS - LANES], -bias_gradients / np.sqrt(bias_squares)) < 1e-9
    assert compute_relative_error((table + change)[..., VECTOR_SQUARES - LANES], vector_squares) < 1e-9


def run_numba_glove(table, cells, dim, rate):
    updated = table.copy()
    loss = cpu_glove.glove_step(updated, *cells, dim, rate)
    return updated, loss, None


def run_triton_glove(table, cells, dim, rate):
    pytest.importorskip("triton")
    from firth_trainer.cuda.glove import glove_step

    damping = torch.rand(WORD_COUNT, generator=torch.Generator().manual_seed(0))
    updated, *fields = (torch.tensor(array, device=TRITON_DEVICE) for array in (table, *cells))
    loss = glove_step(updated, GloveCells(*fields), dim, rate, damping.to(TRITON_DEVICE), programs=2)
    return updated.cpu().numpy(), loss.item(), damping


@pytest.mark.parametrize("kernel", [run_numba_glove, pytest.param(run_triton_glove, marks=ON_HARDWARE)])
@pytest.mark.parametrize("dim", [1, 13, 100, 128, 300])
@pytest.mark.parametrize(
    ("pairs", "weight", "tolerance"), [(DISJOINT_PAIRS, 1.0, 1e-5), (OVERLAPPING_PAIRS, 1e-4, 0.01)]
)
def test_glove_kernels_agree_with_pytorch(kernel, dim, pairs, weight, tolerance):
    table, cells = make_glove_inputs(dim, *pairs, weight)
    updated, loss, damping = kernel(table, cells, dim, 0.3)
    expected, expected_loss = run_torch_glove(table, cells, dim, 0.3, damping)
    assert compute_relative_error((updated - table)[..., :dim], expected[..., :dim]) < tolerance
    assert compute_relative_error((updated - table)[..., dim:], expected[..., dim:]) < tolerance
    assert loss == pytest.approx(expected_loss, rel=tolerance)
