"""Training inputs from Numba and from PyTorch: windows, negatives and co-occurrence counts."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from firth_trainer.core.examples import NO_COPIES
from firth_trainer.core.sampling import build_sampling_tables
from firth_trainer.cpu import cooccurrence as cpu_counting
from firth_trainer.cpu.sgns_step import GROUP_SIZE, build_groups
from firth_trainer.numba_utils import windows as cpu_windows
from firth_trainer.pytorch import cooccurrence as torch_counting
from firth_trainer.pytorch import windows as torch_windows
from tests.support.gpu import ON_HARDWARE

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def encode_lines(lines):
    return np.int32([word for line in lines for word in [*line, -1]])


def sample_with_numba(ids, span, sampling, window, negative):
    words, extents = cpu_windows.sample_windows(ids, span, sampling.keep_probabilities, window, 7, GROUP_SIZE)
    return words, extents, build_groups(words, negative, sampling.alias, 9, NO_COPIES, NO_COPIES)[1][:, GROUP_SIZE:]


def sample_with_torch(ids, span, sampling, window, negative):
    ids, keep, alias = (
        torch.tensor(array, device=DEVICE) for array in (ids, sampling.keep_probabilities, sampling.alias)
    )
    generator = torch.Generator(DEVICE).manual_seed(7)
    windows = torch_windows.sample_windows(ids, span, keep, window, generator)
    negatives = torch_windows.sample_negatives(alias, (len(windows.words), negative), generator)
    return [part.cpu().numpy() for part in (*windows, negatives)]


def list_pairs(words, extents, _negatives):
    return [
        (words[centre], words[index])
        for centre, (left, right) in enumerate(extents)
        for index in range(centre - left, centre + right + 1)
        if index != centre
    ]


parametrize_sampler = pytest.mark.parametrize(
    "sample", [sample_with_numba, pytest.param(sample_with_torch, marks=ON_HARDWARE)]
)


@parametrize_sampler
def test_window_of_two_gives_up_to_four_pairs_within_the_line(sample):
    # "watch funny movie on netflix", centred on "movie". Window sizes are uniform, so distance 2 occurs half the time.
    ids = encode_lines([range(5)] * 4000)
    pairs = Counter(list_pairs(*sample(ids, range(len(ids)), build_sampling_tables(np.full(5, 4000), 0, 0.75), 2, 3)))
    around_movie = {context: count / 4000 for (centre, context), count in pairs.items() if centre == 2}
    assert around_movie == pytest.approx({0: 0.5, 1: 1, 3: 1, 4: 0.5}, abs=0.03)
    assert {abs(centre - context) for centre, context in pairs} == {1, 2}


@parametrize_sampler
@given(lengths=st.lists(st.integers(1, 30), min_size=1, max_size=5), span=st.integers(1, 20))
def test_splitting_a_line_into_spans_loses_no_pair(sample, lengths, span):
    lines = np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])
    ids, sampling = encode_lines(lines), build_sampling_tables(np.ones(sum(lengths), np.int64), 0, 0.75)
    spans = [range(start, min(start + span, len(ids))) for start in range(0, len(ids), span)]
    actual = [pair for positions in spans for pair in list_pairs(*sample(ids, positions, sampling, 1, 1))]
    assert sorted(actual) == sorted((a, b) for line in lines for a in line for b in line if abs(a - b) == 1)


@parametrize_sampler
def test_subsampling_and_negatives_follow_word2vec(sample):
    counts = np.array([80_000, 16_000, 3_000, 900, 100])
    ids = encode_lines([np.random.default_rng(0).permutation(np.repeat(np.arange(5), counts))])
    words, extents, negatives = sample(ids, range(len(ids)), build_sampling_tables(counts, 0.01, 0.75), 5, 8)
    # (sqrt(f / t) + 1) * t / f, by hand, for f = 0.8, 0.16 and 0.03
    assert np.bincount(words[extents.any(axis=1)]) / counts == pytest.approx([0.1243, 0.3125, 0.9107, 1, 1], rel=0.04)
    assert np.bincount(negatives.ravel()) / negatives.size == pytest.approx(counts**0.75 / sum(counts**0.75), rel=0.08)


@given(st.lists(st.integers(1, 10**9), min_size=1, max_size=40), st.sampled_from([0.75, 0.0, 1.0, -0.5]))
def test_alias_table_gives_each_word_its_exact_probability(counts, exponent):
    sampling = build_sampling_tables(np.array(counts), 0, exponent)
    keep_probabilities = sampling.alias[:, 0] / 2**31
    probabilities = (keep_probabilities + np.bincount(sampling.alias[:, 1], 1 - keep_probabilities, len(counts))) / len(
        counts
    )
    weights = np.array(counts) ** exponent
    assert probabilities == pytest.approx(weights / weights.sum(), abs=1e-8)


def count_with_numba(ids, window, memory=10**9):
    counts = np.bincount(ids[ids >= 0])
    groups = cpu_counting.partition_words(counts, window, 4, memory)
    tiles = (tile for group in groups for tile in cpu_counting.count_group(ids, counts, window, group, 0))
    return [cell.tolist() for tile in tiles for cell in tile]


def count_with_torch(ids, window):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch_counting, "_PAIR_BATCH_SIZE", 24)  # several chunks, even for these tiny texts
        parts = torch_counting.count_pairs(ids, window, torch.device(DEVICE))
    return list(zip(*(part.tolist() for part in parts), strict=True))


def to_symmetric_matrix(cells):
    assert len({frozenset(cell[:2]) for cell in cells}) == len(cells)
    return {pair: count for row, column, count in cells for pair in ((row, column), (column, row))}


parametrize_counter = pytest.mark.parametrize(
    "count",
    [
        count_with_numba,
        partial(count_with_numba, memory=1),
        partial(count_with_numba, memory=500),
        pytest.param(count_with_torch, marks=ON_HARDWARE),
    ],
)


@parametrize_counter
def test_counts_of_the_worked_example(count):
    lines = [line.split() for line in ("I enjoy flying .", "I like NLP .", "I like deep learning .")]
    words = sorted({word for line in lines for word in line})
    single_pairs = "I-enjoy like-deep like-NLP enjoy-flying deep-learning learning-. NLP-. flying-."
    expected = [(*map(words.index, pair.split("-")), 1) for pair in single_pairs.split()]
    expected.append((words.index("I"), words.index("like"), 2))
    assert to_symmetric_matrix(
        count(encode_lines([map(words.index, line) for line in lines]), 1)
    ) == to_symmetric_matrix(expected)


@parametrize_counter
@given(
    lines=st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=15), min_size=1, max_size=5),
    window=st.integers(1, 20),
)
def test_counts_are_sums_of_one_over_distance(count, lines, window):
    expected = Counter()
    for line in lines:
        for i, word in enumerate(line):
            for j, other in enumerate(line):
                if 0 < abs(i - j) <= window:
                    expected[word, other] += 1 / abs(i - j)
    assert to_symmetric_matrix(count(encode_lines(lines), window)) == pytest.approx(dict(expected), rel=1e-6)
