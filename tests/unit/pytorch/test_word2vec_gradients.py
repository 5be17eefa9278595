"""word2vec: example construction, the PyTorch update against autograd, and the kernels against the PyTorch update."""

import heapq

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import logsigmoid

from firth_trainer.core.examples import NO_COPIES, ExampleBatch, ExampleBuilder, RaggedRows
from firth_trainer.core.huffman import build_huffman_paths
from firth_trainer.core.sampling import build_sampling_tables
from firth_trainer.core.tables import initialise_word2vec_weights
from firth_trainer.cpu.sgns_step import GROUP_SIZE, build_groups, sgns_step
from firth_trainer.cpu.word2vec_step import word2vec_step
from firth_trainer.pytorch import word2vec
from firth_trainer.pytorch.windows import WindowBatch
from tests.support.gpu import ON_HARDWARE, TRITON_DEVICE, compute_relative_error

WORD_COUNT, NGRAM_COUNT = 30, 10
SAMPLING = build_sampling_tables(np.arange(WORD_COUNT, 0, -1), 0, 0.75)
PATHS = build_huffman_paths(SAMPLING.subsampled_frequencies)
IDENTITY = RaggedRows.create_identity(WORD_COUNT)
BAGS = [
    [WORD_COUNT + (word + offset) % NGRAM_COUNT for offset in range(word % 5)] + [word] for word in range(WORD_COUNT)
]
WITH_NGRAMS = RaggedRows(np.cumsum([0, *map(len, BAGS)]), np.concatenate(BAGS).astype(np.int32))

parametrize_cbow = pytest.mark.parametrize("cbow", [False, True], ids=["skip-gram", "cbow"])


def get_row(ragged_rows, word):
    return ragged_rows.items[ragged_rows.starts[word] : ragged_rows.starts[word + 1]].tolist()


def make_inputs(dim, window, length=41, scale=1.0):
    """Return random weights, words and window sizes. The small vocabulary makes rows repeat within windows."""
    generator = np.random.default_rng(dim + window)
    weights = initialise_word2vec_weights(WORD_COUNT + NGRAM_COUNT, WORD_COUNT, dim, generator)
    weights[:, :dim] = generator.normal(size=(len(weights), dim)) * scale / dim**0.25
    indices = np.arange(length)
    extents = np.minimum(generator.integers(window + 1, size=(length, 2)), np.stack([indices, indices[::-1]], axis=1))
    return weights, generator.integers(WORD_COUNT, size=length).astype(np.int32), extents.astype(np.int32)


def split_tables(weights):
    return weights[: WORD_COUNT + NGRAM_COUNT], weights[WORD_COUNT + NGRAM_COUNT :]


def generate_samples(words, extents, cbow):
    """Yield (centre index, input words, predicted word), as the papers define them."""
    for centre, (left, right) in enumerate(extents):
        context = [words[index] for index in range(centre - left, centre + right + 1) if index != centre]
        if cbow and context:
            yield centre, context, words[centre]
        elif not cbow:
            yield from ((centre, [words[centre]], word) for word in context)


def run_torch_step(weights, examples, rate, rate_scales=None, softmax=False):
    updated = torch.tensor(weights, dtype=torch.float64)
    rate_scales = torch.ones(WORD_COUNT + NGRAM_COUNT) if rate_scales is None else torch.from_numpy(rate_scales)
    parts = [*(torch.tensor(part).long() for part in examples[:3]), torch.tensor(examples.weights).double()]
    loss = word2vec.word2vec_step(*split_tables(updated), rate_scales, *parts, rate, softmax)
    return updated.numpy() - weights, loss.item()


@pytest.mark.parametrize(("cbow", "bag", "predicted"), [(True, [0, 1, 3, 4], [2]), (False, [2], [0, 1, 3, 4])])
def test_one_window_gives_one_cbow_example_or_four_skip_gram_pairs(cbow, bag, predicted):
    # "watch funny movie on netflix", centred on "movie", with 7 negatives per predicted word.
    extents = np.zeros((5, 2), np.int32)
    extents[2] = 2
    examples, count = ExampleBuilder(cbow, IDENTITY, IDENTITY, 7, SAMPLING.alias).build_examples(
        np.arange(5, dtype=np.int32), extents, 0
    )
    assert (examples.bags.tolist(), examples.targets[examples.weights == -1].tolist()) == (bag, predicted)
    assert count == len(predicted)
    assert examples.weights[examples.weights > 0].sum() == pytest.approx(7 * count)


def test_negatives_follow_the_noise_distribution():
    _, words, extents = make_inputs(1, 5, length=60_000)
    examples, _ = ExampleBuilder(False, IDENTITY, IDENTITY, 5, SAMPLING.alias).build_examples(words, extents, 0)
    sampled = np.bincount(examples.targets.ravel(), examples.weights.clip(0).ravel())
    assert sampled / sampled.sum() == pytest.approx(SAMPLING.noise, abs=2e-3)


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=40))
def test_huffman_tree_is_optimal_and_leaf_probabilities_sum_to_one(counts):
    paths = build_huffman_paths(np.array(counts, np.float64))
    heap, optimal_cost = sorted(counts), 0
    while len(heap) > 1:
        heapq.heappush(heap, merged := heapq.heappop(heap) + heapq.heappop(heap))
        optimal_cost += merged
    assert np.diff(paths.starts) @ counts == optimal_cost
    first = np.random.default_rng(0).random(len(counts) - 1)  # the probability of each node's first branch
    leaves = [
        [first[node] if node >= 0 else 1 - first[~node] for node in get_row(paths, w)] for w in range(len(counts))
    ]
    assert sum(map(np.prod, leaves)) == pytest.approx(1)


@parametrize_cbow
@pytest.mark.parametrize("bags", [IDENTITY, WITH_NGRAMS], ids=["words", "subwords"])
@pytest.mark.parametrize("loss", ["ns", "hs", "softmax"])
def test_update_is_the_gradient_of_the_papers_loss(cbow, bags, loss):
    weights, words, extents = make_inputs(7, 12)
    builder = ExampleBuilder(cbow, bags, PATHS if loss == "hs" else IDENTITY, 4 * (loss == "ns"), SAMPLING.alias)
    examples, _ = builder.build_examples(words, extents, 0)
    table = torch.tensor(weights, dtype=torch.float64, requires_grad=True)
    inputs, outputs = split_tables(table)

    def compute_mean(rows):  # Each row receives the undivided gradient, as in word2vec and fastText.
        return inputs[rows].sum(0) + (inputs[rows].mean(0) - inputs[rows].sum(0)).detach()

    expected = 0
    for _, bag, word in generate_samples(words, extents, cbow):
        scores = outputs @ compute_mean([row for bag_word in bag for row in get_row(bags, bag_word)])
        if loss == "hs":
            expected -= sum(logsigmoid(scores[node] if node >= 0 else -scores[~node]) for node in get_row(PATHS, word))
        else:
            expected -= scores.log_softmax(0)[word] if loss == "softmax" else logsigmoid(scores[word])
    for (row, tile), (rows, tiles) in zip([(0, 0), *examples.ends], examples.ends, strict=False):
        for target, weight in zip(examples.targets[tile:tiles].flat, examples.weights[tile:tiles].flat, strict=True):
            if loss == "ns" and weight > 0:
                expected -= float(weight) * logsigmoid(
                    -outputs[target] @ compute_mean(examples.bags[row:rows].tolist())
                )
    expected.backward()

    change, actual_loss = run_torch_step(weights, examples, 0.1, softmax=loss == "softmax")
    assert actual_loss == pytest.approx(expected.item(), rel=1e-9)
    assert compute_relative_error(change, -0.1 * table.grad) < 1e-9


SHAPES = [(1, 1, 1), (7, 2, 4), (100, 5, 5), (33, 3, 6), (128, 20, 13), (300, 5, 2)]


@parametrize_cbow
@pytest.mark.parametrize(("dim", "window", "negative"), [*SHAPES, (50, 7, 0)])
def test_general_kernel_agrees_with_pytorch(cbow, dim, window, negative):
    # The kernel updates per example and PyTorch per batch, so the results differ by O(learning rate²).
    weights, words, extents = make_inputs(dim, window)
    builder = ExampleBuilder(cbow, WITH_NGRAMS, IDENTITY if negative else PATHS, negative, SAMPLING.alias)
    examples, _ = builder.build_examples(words, extents, 0)
    rate_scales = np.random.default_rng(0).random(WORD_COUNT + NGRAM_COUNT, np.float32)
    expected, expected_loss = run_torch_step(weights, examples, 5e-5, rate_scales)
    updated = weights.copy()
    loss = word2vec_step(*split_tables(updated), rate_scales, *examples, 5e-5, 5e-5)
    assert compute_relative_error(updated - weights, expected) < 0.01
    assert loss == pytest.approx(expected_loss, rel=0.005)
    assert not updated[:, dim:].any()


def make_group_examples(words, extents, targets, cbow, negative):
    """Return one example per sample. The group kernel reverses skip-gram pairs: the context word is the input."""
    bags, rows, weights, negative_slots = [], [], [], targets.shape[1] - GROUP_SIZE
    for centre, bag, word in generate_samples(words, extents, cbow):
        bags.append(bag if cbow else [word])
        rows.append([words[centre]] * GROUP_SIZE + targets[centre // GROUP_SIZE, GROUP_SIZE:].tolist())
        weights.append([-1, 0, 0] + [negative / negative_slots] * negative_slots)
    ends = np.cumsum([(len(bag), targets.shape[1] // 8) for bag in bags], axis=0)
    return ExampleBatch(ends, np.concatenate(bags), np.reshape(rows, (-1, 8)), np.reshape(weights, (-1, 8)))


@parametrize_cbow
@pytest.mark.parametrize(("dim", "window", "negative"), SHAPES)
def test_group_kernel_agrees_with_pytorch(cbow, dim, window, negative):
    weights, words, extents = make_inputs(dim, window)
    rows, targets = build_groups(words, negative, SAMPLING.alias, 0, NO_COPIES, NO_COPIES)
    examples = make_group_examples(words, extents, targets, cbow, negative)
    expected, expected_loss = run_torch_step(weights, examples, 2e-5)
    updated = weights.copy()
    loss = sgns_step(*split_tables(updated), rows, targets, extents, cbow, negative, 2e-5, 2e-5)
    assert compute_relative_error(updated - weights, expected) < 0.01
    assert loss == pytest.approx(expected_loss, rel=0.005)
    assert not updated[:, dim:].any()


@pytest.mark.parametrize("scale", [0.01, 1, 4, 30])
def test_single_example_update_is_exact_for_large_scores(scale):
    weights, *_ = make_inputs(50, 5, scale=scale)
    targets, signed = np.arange(8, dtype=np.int32)[None], np.float32([[-1, -1, 0, 2, 2, 2, 0.5, 1]])
    examples = ExampleBatch(np.int32([[2, 1]]), np.int32([3, 9]), targets, signed)
    expected, expected_loss = run_torch_step(weights, examples, 0.5)
    updated = weights.copy()
    loss = word2vec_step(*split_tables(updated), np.ones(WORD_COUNT + NGRAM_COUNT, np.float32), *examples, 0.5, 0.5)
    assert compute_relative_error(updated - weights, expected) < 2e-5
    assert loss == pytest.approx(expected_loss, rel=2e-5)


def test_hot_rows_are_redirected_to_their_copies():
    _, words, extents = make_inputs(1, 3, length=42)
    builder, copies = ExampleBuilder(False, WITH_NGRAMS, PATHS, 0, SAMPLING.alias), ((4, 100), (9, 200))
    plain = [
        *builder.build_examples(words, extents, 0)[0][1:3],
        *build_groups(words, 5, SAMPLING.alias, 0, NO_COPIES, NO_COPIES),
    ]
    redirected = [
        *builder.build_examples(words, extents, 0, copies)[0][1:3],
        *build_groups(words, 5, SAMPLING.alias, 0, *copies),
    ]
    for before, updated, (count, start) in zip(plain, redirected, copies * 2, strict=True):
        assert np.array_equal(updated, np.where(before < count, before + start, before))


def test_nan_weights_give_a_nan_loss():
    weights, words, extents = make_inputs(8, 2)
    split_tables(weights)[1][:] = np.nan
    examples, _ = ExampleBuilder(False, IDENTITY, IDENTITY, 2, SAMPLING.alias).build_examples(words, extents, 0)
    groups = build_groups(words, 2, SAMPLING.alias, 0, NO_COPIES, NO_COPIES)
    assert np.isnan(
        word2vec_step(*split_tables(weights.copy()), np.ones(len(weights), np.float32), *examples, 0.01, 0.01)
    )
    assert np.isnan(sgns_step(*split_tables(weights), *groups, extents, False, 2, 0.01, 0.01))


def make_tile_examples(words, extents, negatives, centres, bags, cbow, negative):
    """Return one example per sample, with the negatives that its tile shares."""
    input_bags, rows, shared = [], [], negatives.shape[1]
    for centre, bag, word in generate_samples(words, extents, cbow):
        input_bags.append([row for bag_word in bag for row in get_row(bags, bag_word)])
        rows.append([word, *negatives[centre // centres]])
    ends = np.cumsum([(len(bag), 1) for bag in input_bags], axis=0)
    return ExampleBatch(
        ends, np.concatenate(input_bags), np.array(rows), [[-1] + [negative / shared] * shared] * len(rows)
    )


@parametrize_cbow
@pytest.mark.parametrize("bags", [IDENTITY, WITH_NGRAMS], ids=["words", "subwords"])
@pytest.mark.parametrize(
    ("dim", "window", "shared"),
    [pytest.param(*shape, marks=ON_HARDWARE) for shape in [(1, 1, 1), (33, 40, 70), (100, 5, 22)]]
    + [pytest.param(*shape, marks=pytest.mark.gpu) for shape in [(200, 8, 86), (1001, 3, 9)]],
)
def test_triton_kernel_agrees_with_pytorch(cbow, bags, dim, window, shared):
    pytest.importorskip("triton")
    from firth_trainer.cuda.word2vec import build_bags
    from firth_trainer.cuda.word2vec_step import CENTRES, word2vec_step

    # Lines of several lengths, then a full tile with no windows, then a partial tile.
    weights, *line = make_inputs(dim, window, length=CENTRES + 13)
    line_break = np.full(1, -1, np.int32), np.zeros((1, 2), np.int32)
    pieces = [
        make_inputs(dim, window, length=5)[1:],
        line_break,
        line,
        *[line_break] * 2 * CENTRES,
        make_inputs(dim, window, length=17)[1:],
    ]
    words, extents = map(np.concatenate, zip(*pieces, strict=True))
    generator = np.random.default_rng(0)
    negatives = generator.integers(WORD_COUNT, size=(-(-len(words) // CENTRES), shared), dtype=np.int32)
    factors = generator.random(len(weights), np.float32)
    examples = make_tile_examples(words, extents, negatives, CENTRES, bags, cbow, 3)
    expected, expected_loss = run_torch_step(weights, examples, 5e-5)

    def to_device(*arrays):
        return [torch.tensor(array, device=TRITON_DEVICE) for array in arrays]

    updated, rates, sampled = to_device(weights, factors, negatives)
    windows = WindowBatch(*to_device(words, extents))
    input_bags = build_bags(windows.words, *to_device(*bags)) if cbow or bags is WITH_NGRAMS else None
    loss = word2vec_step(
        split_tables(updated), split_tables(rates), windows, input_bags, sampled, cbow, 3, 5e-5, 5e-5, programs=2
    )
    for actual, expected_change in zip(
        split_tables(updated.cpu().numpy() - weights), split_tables(expected * factors[:, None]), strict=True
    ):
        assert compute_relative_error(actual, expected_change) < 0.01
    assert loss.item() == pytest.approx(expected_loss, rel=0.005)
    assert not updated[:, dim:].any()
