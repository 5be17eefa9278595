"""Converting context windows to training examples, in a form that all word2vec models and losses share.

An example is a bag of input rows and the words that it predicts. The bag is the centre word in skip-gram, and the
context in CBOW. With subwords, it also has the rows of each word's n-grams. The loss determines the output rows:

- negative sampling: the predicted words and some negatives
- hierarchical softmax: the inner nodes on the words' paths
- full softmax: the predicted words only
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth_trainer.numba_utils.jit import inlined, kernel
from firth_trainer.numba_utils.simd import LANES
from firth_trainer.numba_utils.splitmix import get_random_bits, scale_to_range

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]
RowCopies = tuple[int, int]  # (count, start): a table's first `count` rows are trained in copies that begin at `start`
NO_COPIES = (0, 0)

MAX_PREDICTED_WORDS = 10  # per example; a wider window gives several examples
PAIRS_PER_NEGATIVE = 2  # the maximum number of an example's pairs that share one negative
USES_PER_NEGATIVE = 4  # Other examples reuse a negative while its row is in the cache.
_NEGATIVE_STRIDE = 7  # Adjacent examples are too similar to share negatives, so reuse is strided.


class ExampleBatch(NamedTuple):
    """Examples in the layout that the kernels read. A tile is `LANES` output rows."""

    ends: Ints  # (examples, 2): each example's end offsets in `bags` and in `targets`
    bags: Ints  # input rows
    targets: Ints  # (tiles, LANES): output rows
    weights: Floats  # (tiles, LANES): each term's weight; negative where the score should rise, and 0 for padding


class RaggedRows(NamedTuple):
    """A list of table rows per word. Word w has items[starts[w]:starts[w + 1]]."""

    starts: NDArray[np.int64]
    items: Ints

    @classmethod
    def create_identity(cls, word_count: int) -> "RaggedRows":
        """Return the lists in which word w has only row w."""
        return cls(np.arange(word_count + 1), np.arange(word_count, dtype=np.int32))


class ExampleBuilder:
    """Builds the examples of one model and loss.

    Args:
        cbow: Whether the context predicts the centre word, instead of the reverse.
        inputs: Each word's input rows.
        outputs: Each word's output rows, with ~row where the score should be low.
        negative: The number of negatives per pair, or 0.
        alias: `SamplingTables.alias`.
    """

    def __init__(self, cbow: bool, inputs: RaggedRows, outputs: RaggedRows, negative: int, alias: Ints) -> None:
        self.cbow, self.inputs, self.outputs, self.negative, self.alias = cbow, inputs, outputs, negative, alias
        self._bag_sizes, self._max_path_length = np.diff(inputs.starts), int(np.diff(outputs.starts).max())

    def build_examples(
        self, words: Ints, extents: Ints, seed: int, copies: tuple[RowCopies, RowCopies] = (NO_COPIES, NO_COPIES)
    ) -> tuple[ExampleBatch, int]:
        """Convert the result of `sample_windows`. Return the examples, and the number of words that they predict."""
        max_context = int(extents.max(initial=0)) * 2
        per_window = 1 if self.cbow else -(-max_context // MAX_PREDICTED_WORDS)
        max_predicted = 1 if self.cbow else min(max_context, MAX_PREDICTED_WORDS)
        max_tiles = _count_tiles(max_predicted * self._max_path_length, max_predicted, self.negative)
        # These sizes are upper bounds. Pages that are never written use no memory.
        ends = np.empty((len(words) * per_window, 2), np.int32)
        bags = np.empty(int(self._bag_sizes[words].sum()) * (max_context if self.cbow else per_window), np.int32)
        targets = np.empty((len(ends) * max_tiles, LANES), np.int32)
        weights = np.empty(targets.shape, np.float32)
        max_negatives = targets.size // USES_PER_NEGATIVE + len(ends) + max_tiles * LANES * _NEGATIVE_STRIDE
        pool = np.empty(max_negatives if self.negative else 0, np.int32)
        model = self.cbow, self.inputs, self.outputs, self.negative, self.alias
        flat_batch = ExampleBatch(ends, bags, targets.reshape(-1), weights.reshape(-1))
        count, pair_count = _fill_examples(words, extents, *model, seed, copies, pool, flat_batch)
        row_count, tile_count = ends[count - 1] if count else (0, 0)
        return ExampleBatch(ends[:count], bags[:row_count], targets[:tile_count], weights[:tile_count]), pair_count


@kernel
def _count_tiles(term_count: int, predicted_count: int, negative: int) -> int:
    negative_count = max(negative, -(-predicted_count * negative // PAIRS_PER_NEGATIVE))
    return -(-(term_count + negative_count) // LANES)


@inlined
def redirect_row(row: int, copies: RowCopies) -> int:
    """Return the index of the copy of `row`, or `row` if it has none."""
    # The shift gives all ones if the row has a copy. A comparison would compile to a branch that is often mispredicted.
    return row + (copies[1] & ((row - copies[0]) >> 63))


@inlined
def sample_negative(alias: Ints, seed: int, counter: int) -> int:
    """Sample a word from `SamplingTables.alias`. The result depends only on `seed` and `counter`."""
    row_bits, coin_bits = get_random_bits(seed, counter)
    row = scale_to_range(row_bits, len(alias))
    other = alias[np.uintp(row), 1]
    return other + (row - other) * (coin_bits >> 1 < alias[np.uintp(row), 0])  # type: ignore[no-any-return]


@kernel
def _fill_examples(
    words: Ints,
    extents: Ints,
    cbow: bool,
    inputs: RaggedRows,
    outputs: RaggedRows,
    negative: int,
    alias: Ints,
    seed: int,
    copies: tuple[RowCopies, RowCopies],
    pool: Ints,  # scratch space for the sampled negatives
    batch: ExampleBatch,  # the output, with flattened `targets` and `weights`
) -> tuple[int, int]:
    (input_starts, input_rows), (output_starts, output_rows), (input_copies, output_copies) = inputs, outputs, copies
    ends, bags, targets, weights = batch
    count = pair_count = bag_end = slot = pool_end = pool_start = 0
    for centre in range(len(words)):
        left, context = extents[centre, 0], extents[centre, 0] + extents[centre, 1]
        for first in range(0, min(context, 1) if cbow else context, MAX_PREDICTED_WORDS):
            for index in range(context if cbow else 1):
                word = np.uintp(words[np.uintp(centre - left + index + (index >= left) if cbow else centre)])
                for item in range(input_starts[word], input_starts[word + np.uintp(1)]):
                    bags[np.uintp(bag_end)] = redirect_row(input_rows[np.uintp(item)], input_copies)
                    bag_end += 1

            start, predicted_count = slot, 1 if cbow else min(MAX_PREDICTED_WORDS, context - first)
            for index in range(first, first + predicted_count):
                word = np.uintp(words[np.uintp(centre if cbow else centre - left + index + (index >= left))])
                for item in range(output_starts[word], output_starts[word + np.uintp(1)]):
                    row = output_rows[np.uintp(item)]
                    sign_mask = row >> 31
                    targets[np.uintp(slot)] = redirect_row(row ^ sign_mask, output_copies)
                    weights[np.uintp(slot)] = -1 - 2 * sign_mask
                    slot += 1

            # Negatives fill the rest of the tiles, and are weighted to total `negative` per pair.
            free_slots = _count_tiles(slot - start, predicted_count, negative) * LANES - (slot - start)
            if negative:
                while pool_end < pool_start + free_slots * _NEGATIVE_STRIDE:
                    pool[np.uintp(pool_end)] = redirect_row(sample_negative(alias, seed, pool_end), output_copies)
                    pool_end += 1
                weight = np.float32(predicted_count * negative) / np.float32(free_slots)
                for index in range(free_slots):
                    targets[np.uintp(slot + index)] = pool[np.uintp(pool_start + index * _NEGATIVE_STRIDE)]
                    weights[np.uintp(slot + index)] = weight
                pool_start += -(-free_slots // USES_PER_NEGATIVE)
            else:
                for index in range(free_slots):
                    targets[np.uintp(slot + index)], weights[np.uintp(slot + index)] = targets[np.uintp(start)], 0
            slot += free_slots
            ends[count, 0], ends[count, 1] = bag_end, slot // LANES
            count, pair_count = count + 1, pair_count + predicted_count
    return count, pair_count
