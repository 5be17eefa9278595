"""Interpolated Kneser-Ney smoothing, with the three discounts of Chen & Goodman (1998)."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.ngram import NgramLevel, NgramTrie, get_array_name
from firth.errors import InputError
from firth.utils.concurrency import thread_map
from firth_store.manifest import MethodRecord
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.algorithms.validation_split import Ids, ValidationSplit, split_corpus, to_class_ids
from firth_trainer.config.language_model_options import NgramOptions

_PARTITION_COUNT = 24  # N-grams are sorted in this many partitions, which bounds the memory for sorting.
_MIN_PARTITION_SIZE = 1 << 16
_FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)  # used if the estimates from the counts are undefined or out of range


class _NgramCounts(NamedTuple):
    keys: NDArray[np.int64]  # as in `NgramLevel`
    counts: Ids
    suffixes: Ids  # the node of each n-gram without its first word


def build(context: BuildContext[NgramOptions]) -> BuildResult:
    """Estimate the model, and add its trie to the draft."""
    options, corpus, word_count = context.options, context.corpus, len(context.corpus.words)
    to_classes = partial(to_class_ids, word_count=word_count)
    if len(corpus.ids) >= 2**31 - 1:
        raise InputError(f'Found {corpus.token_count:,} tokens; `algo="ngram"` takes up to 2 billion. Use less text.')

    def build_trie(ids: Ids) -> NgramTrie:
        return estimate_kneser_ney(to_classes(ids), word_count + 2, options.order, options.discount, options.threads)

    def validate(split: ValidationSplit) -> dict[str, float]:
        return split.compute_scores(lambda ids: build_trie(split.training).score_outcomes(to_classes(ids)))

    scores = validate(split_corpus(corpus))
    levels = build_trie(corpus.ids).levels  # Counting is fast, so the published model also uses the validation set.
    for length, level in enumerate(levels, 1):
        for field, array in level._asdict().items():
            context.draft.add_array(get_array_name(length, field), array)
    settings = {"order": len(levels), "contexts": options.contexts}
    return BuildResult(None, MethodRecord(name="ngram", settings=settings), scores)


def estimate_kneser_ney(ids: Ids, size: int, order: int, discount: float | None = None, threads: int = 1) -> NgramTrie:
    """Estimate an interpolated Kneser-Ney model.

    Args:
        ids: Whole sentences, as class ids.
        size: The number of classes. The last class is the sentence end.
        order: The maximum n-gram length.
        discount: One discount for all counts. By default, three are estimated for each length.
        threads: The number of threads for counting.
    """
    pending, levels = _count_ngrams(ids, size, order, threads), list[NgramLevel]()
    probabilities = np.array([1 / size], np.float32)  # of the previous level
    while pending:
        keys, counts, suffixes = pending.pop(0)
        if pending:  # Lower orders count distinct preceding words, except where no word can precede.
            continuations = np.bincount(pending[0].suffixes, minlength=len(keys))
            counts = np.where(continuations, continuations, counts)
        discounts = _estimate_discounts(counts, discount)[np.minimum(counts, 3)]
        contexts = (keys // size).astype(np.int32)
        totals, backoff_mass = np.zeros((2, len(probabilities)))
        np.add.at(totals, contexts, counts.astype(np.float64))
        np.add.at(backoff_mass, contexts, discounts.astype(np.float64))
        backoff_mass[totals == 0] = totals[totals == 0] = 1
        if levels:
            levels[-1] = levels[-1]._replace(backoffs=np.log(backoff_mass / totals, dtype=np.float32))
        probabilities = probabilities[suffixes] * backoff_mass.astype(np.float32)[contexts]
        probabilities += np.subtract(counts, discounts, dtype=np.float32)
        probabilities /= totals.astype(np.float32)[contexts]
        levels.append(NgramLevel(keys, np.log(probabilities), np.empty(0, np.float32)))
    return NgramTrie(levels)


def _estimate_discounts(counts: Ids, discount: float | None) -> NDArray[np.float32]:
    """Return the discounts for counts of 0, 1, 2, and 3 or more."""
    if discount is not None:
        return np.array([0, *[discount] * 3], np.float32)
    ranks, histogram = np.arange(1, 4), np.array([np.count_nonzero(counts == count) for count in range(1, 5)])
    with np.errstate(divide="ignore", invalid="ignore"):
        values = ranks - (ranks + 1) * histogram[0] / (histogram[0] + 2 * histogram[1]) * histogram[1:] / histogram[:-1]
    return np.array([0, *(values if ((values > 0) & (values < ranks)).all() else _FALLBACK_DISCOUNTS)], np.float32)


def _count_ngrams(ids: Ids, size: int, order: int, threads: int) -> list[_NgramCounts]:
    """Count the n-grams of each length up to `order`, or up to the longest sentence."""
    counts = np.zeros(size, np.int64)
    np.add.at(counts, ids, 1)
    levels = [_NgramCounts(np.arange(size), counts.astype(np.int32), np.zeros(size, np.int32))]
    ids = nodes = np.insert(ids, 0, size - 1)
    for length in range(2, order + 1):
        level, nodes = _extend_ngrams(ids, nodes, levels[-1].counts, length, size, min(threads, _PARTITION_COUNT // 4))
        if not len(level.keys):
            break
        levels.append(level)
    return levels


def _extend_ngrams(ids: Ids, nodes: Ids, counts: Ids, length: int, size: int, threads: int) -> tuple[_NgramCounts, Ids]:
    """Count the n-grams of `length`, given the node of the shorter n-gram at each position (or -1).

    Returns:
        The counts, and the node of the longer n-gram at each position.
    """
    offsets = np.arange(0, len(ids), max(_MIN_PARTITION_SIZE, len(ids) // _PARTITION_COUNT))[1:]
    boundaries = np.unique([0, *counts.cumsum().searchsorted(offsets), len(counts)]).tolist()

    def count_partition(bounds: tuple[int, int]) -> tuple[_NgramCounts, NDArray[np.intp], NDArray[np.intp]]:
        positions = np.flatnonzero((nodes[:-1] >= bounds[0]) & (nodes[:-1] < bounds[1]))
        if length > 2:  # Do not extend past a sentence end. As a unigram, it is also the next sentence's start.
            positions = positions[ids[positions + length - 2] != size - 1]
        keys = nodes[positions].astype(np.int64) * size + ids[positions + length - 1]
        keys, inverse, key_counts = np.unique(keys, return_inverse=True, return_counts=True)
        suffixes = np.empty(len(keys), np.int32)
        suffixes[inverse] = nodes[positions + 1]
        return _NgramCounts(keys, key_counts.astype(np.int32), suffixes), positions, inverse

    parts, new_nodes, node_count = [], np.full(len(ids), -1, np.int32), 0
    for part, positions, inverse in thread_map(count_partition, pairwise(boundaries), threads):
        new_nodes[positions] = node_count + inverse
        parts.append(part)
        node_count += len(part.keys)
    return _NgramCounts(*map(np.concatenate, zip(*parts, strict=True))), new_nodes
