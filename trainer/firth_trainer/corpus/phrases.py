"""Phrase detection by normalised pointwise mutual information, or NPMI (Bouma 2009)."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth_trainer.config.options import TextOptions
from firth_trainer.corpus.sharding import get_rank_min_count
from firth_trainer.corpus.word_counter import TokenIds
from firth_trainer.numba_utils.jit import kernel
from firth_trainer.process_group import ProcessGroup

Counts = NDArray[np.int64]
_PAIR_BATCH_SIZE = 1 << 22
_BYTES_PER_TOKEN = 8  # 4 for the id of the next token, and an estimated 4 for the resulting pairs


class PhraseResult(NamedTuple):
    """The corpus after phrases were joined."""

    stream: TokenIds
    words: list[str]  # the original words, followed by the phrases
    counts: Counts
    scores: dict[str, float]  # the NPMI of each learned phrase


def join_phrases(
    stream: TokenIds,
    words: list[str],
    counts: Counts,
    token_count: int,
    options: TextOptions,
    passes: int,
    known_phrases: Collection[str],
    group: ProcessGroup,
) -> PhraseResult:
    """Replace adjacent pairs of words in `stream` with phrases, in place.

    Args:
        stream: The token ids of this rank's shard.
        words: The word for each id.
        counts: The count of each id in `stream`.
        token_count: The number of tokens in the whole corpus.
        options: Supplies `phrases`, `phrase_threshold`, `min_count` and `memory`.
        passes: The number of passes. Each can double the length of a phrase.
        known_phrases: Phrases that are joined regardless of their count and score.
        group: The ranks that share the corpus.
    """
    word_ids = {word: index for index, word in enumerate(words)}
    scores: dict[str, float] = {}
    for _ in range(passes):
        words = list(word_ids)
        pairs = _find_phrase_pairs(known_phrases, word_ids)
        if options.phrases:
            lefts, rights, pair_counts = _count_global_pairs(stream, counts, options, group)
            totals = group.all_reduce(counts)
            with np.errstate(divide="ignore", invalid="ignore"):
                surprisal = np.log(token_count / pair_counts)
                pmi = np.log(token_count / totals[lefts]) + np.log(token_count / totals[rights]) - surprisal
                npmi = pmi / surprisal
            is_phrase = npmi > options.phrase_threshold
            learned = list(zip(lefts[is_phrase].tolist(), rights[is_phrase].tolist(), strict=True))
            phrases = (f"{words[left]}_{words[right]}" for left, right in learned)
            scores.update(zip(phrases, npmi[is_phrase].tolist(), strict=True))
            pairs.update(learned)
        lefts, rights = np.array(sorted(pairs), np.int64).reshape(-1, 2).T.copy()
        phrases = (f"{words[left]}_{words[right]}" for left, right in sorted(pairs))
        phrase_ids = np.array([word_ids.setdefault(phrase, len(word_ids)) for phrase in phrases], np.int64)
        counts = np.pad(counts, (0, len(word_ids) - len(counts)))
        length = _merge_pairs(stream, np.searchsorted(lefts, np.arange(len(words) + 1)), rights, phrase_ids, counts)
        token_count, stream = token_count - int(group.all_reduce([len(stream) - length])[0]), stream[:length]
    return PhraseResult(stream, list(word_ids), counts, scores)


def _find_phrase_pairs(phrases: Collection[str], word_ids: dict[str, int]) -> set[tuple[int, int]]:
    """Return every pair of word ids that forms one of `phrases` when joined with an underscore."""
    halves = ((text[:index], text[index + 1 :]) for text in phrases for index in range(len(text)) if text[index] == "_")
    return {(word_ids[left], word_ids[right]) for left, right in halves if left in word_ids and right in word_ids}


def _count_global_pairs(stream: TokenIds, counts: Counts, options: TextOptions, group: ProcessGroup) -> Counts:
    """Run `_count_frequent_pairs` on the whole corpus: each rank proposes candidates, and all ranks count them."""
    local_pairs = _count_frequent_pairs(stream, counts, get_rank_min_count(options.min_count, group), options.memory)
    if group.size == 1:
        return local_pairs
    payloads = group.all_gather((local_pairs[0] << 32 | local_pairs[1]).tobytes())
    keys = np.unique(np.frombuffer(b"".join(payloads), np.int64))
    pair_counts = np.zeros(len(keys), np.int64)
    for start in range(0, len(stream) if len(keys) else 0, _PAIR_BATCH_SIZE):
        ids = stream[start : start + _PAIR_BATCH_SIZE + 1].astype(np.int64)
        # A key is negative, and so matches no candidate, unless both ids are words.
        batch_keys, batch_counts = np.unique(ids[:-1] << 32 | ids[1:], return_counts=True)
        indices = keys.searchsorted(batch_keys).clip(max=len(keys) - 1)
        pair_counts[indices[keys[indices] == batch_keys]] += batch_counts[keys[indices] == batch_keys]
    pair_counts = group.all_reduce(pair_counts)
    return np.array([keys >> 32, keys & 0xFFFFFFFF, pair_counts])[:, pair_counts >= options.min_count]


def _count_frequent_pairs(stream: TokenIds, counts: Counts, min_count: int, memory: int) -> NDArray[np.int64]:
    """Return the left ids, right ids and counts of the pairs that reach `min_count`, with shape (3, pair_count).

    This scans `stream` once for each range of left ids whose followers fit in `memory` bytes.
    """
    starts = np.concatenate([[0], np.cumsum(counts)])
    results, first = [np.empty((0, 3), np.int64)], 0
    while first < len(counts):
        stop = max(first + 1, int(np.searchsorted(starts, starts[first] + memory // _BYTES_PER_TOKEN, "right")) - 1)
        range_starts = starts[first : stop + 1] - starts[first]
        results.append(_count_followers(stream, first, range_starts, len(counts), min_count))
        first = stop
    return np.concatenate(results).T


@kernel
def _count_followers(stream: TokenIds, first: int, starts: Counts, word_count: int, min_count: int) -> Counts:
    """Return (left, right, count) rows for the left ids from `first`. `starts` has their cumulative counts."""
    followers, ends = np.empty(starts[-1], np.int32), starts[:-1].copy()
    for index in range(len(stream) - 1):
        if 0 <= stream[index] - first < len(ends) and stream[index + 1] >= 0:
            followers[ends[stream[index] - first]] = stream[index + 1]
            ends[stream[index] - first] += 1
    counts, pairs, length = np.zeros(word_count, np.int64), np.empty((starts[-1] // min_count + 1, 3), np.int64), 0
    for left in range(len(ends)):
        for right in followers[starts[left] : ends[left]]:
            counts[right] += 1
        for right in followers[starts[left] : ends[left]]:
            if counts[right] >= min_count:
                pairs[length, 0], pairs[length, 1], pairs[length, 2] = first + left, right, counts[right]
                length += 1
            counts[right] = 0
    return pairs[:length]


@kernel
def _merge_pairs(stream: TokenIds, starts: Counts, rights: Counts, phrase_ids: Counts, counts: Counts) -> int:
    """Replace pairs with their phrase ids, update `counts`, and return the new length of `stream`.

    The scan is left to right, so the left one of two overlapping pairs is joined. The pairs of left id w are at
    `starts[w]:starts[w + 1]` in `rights`, which is sorted within that range, and in `phrase_ids`.
    """
    index = length = 0
    while index < len(stream):
        word = stream[index]
        index += 1
        if word >= 0 and starts[word] < starts[word + 1]:  # `index` is in bounds: the stream ends with LINE_BREAK.
            low, high, right = starts[word], starts[word + 1] - 1, stream[index]
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if rights[middle] < right else (low, middle)
            if rights[low] == right:
                counts[word] -= 1
                counts[right] -= 1
                word, index = phrase_ids[low], index + 1
                counts[word] += 1
        stream[length] = word
        length += 1
    return length
