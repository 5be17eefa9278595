"""Compares the SGNS kernel's throughput with one core's multiply-add peak, and breaks down the remaining time.

python -m benchmarks.kernel CORPUS
"""

import tempfile
import time
from itertools import islice
from pathlib import Path

import numba
import numpy as np

from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_call
from firth_trainer.config.registry import parse_options
from firth_trainer.core.examples import NO_COPIES
from firth_trainer.corpus.corpus import Corpus, read_corpus
from firth_trainer.cpu.sgns_step import GROUP_SIZE, build_groups, sgns_step
from firth_trainer.cpu.word2vec import CpuWord2vecTrainer
from firth_trainer.numba_utils.simd import LANES, load, splat, store
from firth_trainer.numba_utils.windows import sample_windows

SETTINGS = {"tokenizer": "whitespace", "window": 5, "negative": 5, "sample": 1e-3, "threads": 1}
ACCUMULATOR_COUNT = 10  # enough independent sums to hide the latency of a multiply-add
CACHED_ROW_COUNT = 8  # per table


@numba.njit(fastmath=True)
def multiply_add(values: np.ndarray, rounds: int) -> None:
    a, b, c, d, e = load(values, 0), load(values, 1), load(values, 2), load(values, 3), load(values, 4)
    f, g, h, i, j = load(values, 5), load(values, 6), load(values, 7), load(values, 8), load(values, 9)
    x, y = splat(values[10]), splat(values[11])
    for _ in range(rounds):
        a, b, c, d, e = a * x + y, b * x + y, c * x + y, d * x + y, e * x + y
        f, g, h, i, j = f * x + y, g * x + y, h * x + y, i * x + y, j * x + y
    store(values, 0, a + b + c + d + e + f + g + h + i + j)


def measure_peak_rate() -> float:
    """Return the multiply-adds per second of a loop that uses only registers."""
    values, rounds = np.full(32, 0.5, np.float32), 50_000_000
    return ACCUMULATOR_COUNT * LANES * rounds / min(time_call(multiply_add, values, rounds)[1] for _ in range(5))


def count_scored_rows(window_sizes: np.ndarray) -> int:
    """Return the total number of input rows over all groups. A word counts once per group, in however many windows."""
    centres, steps = np.arange(len(window_sizes))[:, None], np.arange(-window_sizes.max(), window_sizes.max() + 1)
    inside = (steps != 0) & (-window_sizes[:, :1] <= steps) & (steps <= window_sizes[:, 1:])
    return len(np.unique((centres // GROUP_SIZE * (len(window_sizes) + 1) + centres + steps)[inside]))


def profile_kernel(corpus: Corpus, dim: int, peak_rate: float) -> None:
    trainer = CpuWord2vecTrainer(corpus, parse_options(SETTINGS | {"dim": dim}), None)
    trainer.weights += 0  # touches every page
    sampling_seconds = update_seconds = cached_seconds = products = 0.0
    for index, span in enumerate(islice(trainer.create_spans(0), 101)):
        started = time.perf_counter()
        words, window_sizes = sample_windows(
            corpus.ids, span.positions, trainer.sampling.keep_probabilities, 5, span.seed, GROUP_SIZE
        )
        groups = build_groups(words, 5, trainer.sampling.alias, span.seed, NO_COPIES, NO_COPIES)
        sampled_at = time.perf_counter()
        sgns_step(trainer.inputs, trainer.outputs, *groups, window_sizes, False, 5, 0.025, 0.025)
        updated_at = time.perf_counter()
        cached_groups = [np.arange(rows.size, dtype=np.int32).reshape(rows.shape) % CACHED_ROW_COUNT for rows in groups]
        prepared_at = time.perf_counter()
        sgns_step(trainer.inputs, trainer.outputs, *cached_groups, window_sizes, False, 5, 1e-6, 1e-6)
        if index:  # The first span loads the kernels.
            cached_seconds += time.perf_counter() - prepared_at
            sampling_seconds += sampled_at - started
            update_seconds += updated_at - sampled_at
            products += 3 * count_scored_rows(window_sizes) * LANES * dim  # one score and two updates per pair of rows
    total_seconds, ideal_seconds = sampling_seconds + update_seconds, products / peak_rate
    durations = (ideal_seconds, cached_seconds - ideal_seconds, update_seconds - cached_seconds, sampling_seconds)
    fractions = (f"{duration / total_seconds:.0%}" for duration in durations)
    print_row(dim, f"{products / total_seconds / 1e9:.1f}", *fractions)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    args = parser.parse_args()

    peak_rate = measure_peak_rate()
    print(f"{describe_hardware()}. One core's peak: {peak_rate / 1e9:.1f} billion multiply-adds per second")
    print_header("dimension", "billion/s", "multiply-adds at peak", "other in-cache work", "cache misses", "sampling")
    with tempfile.TemporaryDirectory() as directory:
        corpus = read_corpus([args.corpus], parse_options(SETTINGS), Path(directory))
        for dim in (100, 300):
            profile_kernel(corpus, dim, peak_rate)


if __name__ == "__main__":
    main()
