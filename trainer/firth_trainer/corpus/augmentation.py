"""Data augmentation that swaps inflected forms of the same lemma, after Tan et al. (2020)."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from firth.queries.robustness.paradigms import get_paradigms
from firth.text.tokenizer import strip_tag
from firth_trainer.corpus.corpus import Corpus

_CHUNK_SIZE = 1 << 22
_RNG_STREAM_ID = 1 << 20  # makes these random numbers independent of those used for training


def swap_inflections(corpus: Corpus, rate: float, seed: int) -> int:
    """Shuffle the inflected forms of each lemma among a random subset of its occurrences, in place.

    Unlike sampling new forms, shuffling preserves every word's count, so the contexts of a frequent form do not
    dominate a rare form.

    Args:
        corpus: The corpus whose `ids` are modified.
        rate: The probability that an occurrence takes part in the shuffle.
        seed: The seed of the run.

    Returns:
        The number of tokens that changed.
    """
    lemma_ids = _get_lemma_ids(corpus.words + (corpus.rare_words or []))
    generator, changed_count = np.random.default_rng([seed, corpus.process_group.rank, _RNG_STREAM_ID]), 0
    for start in range(0, len(corpus.ids), _CHUNK_SIZE):
        ids = corpus.ids[start : start + _CHUNK_SIZE]
        indices = np.flatnonzero((lemma_ids[ids] >= 0) & (generator.random(len(ids), np.float32) < rate))
        sources = generator.permutation(indices)
        indices, sources = (group[lemma_ids[ids[group]].argsort(kind="stable")] for group in (indices, sources))
        changed_count += int(np.count_nonzero(ids[indices] != ids[sources]))
        ids[indices] = ids[sources]
    corpus.memmap.release_pages()
    return changed_count


def _get_lemma_ids(words: list[str]) -> NDArray[np.int32]:
    """Return each word's lemma id, or -1 if it has no lemma, several (`saw`), or no other form in `words`.

    An extra -1 at the end lets LINE_BREAK be used as an index.
    """
    rows_by_lemma = defaultdict(list)
    for row, word in enumerate(words):
        bare_word = strip_tag(word)
        tag = word[len(bare_word) + 1 :].replace("AUX", "VERB")
        if len(lemmas := {analysis.lemma for analysis in get_paradigms(bare_word) if tag in ("", analysis.tag)}) == 1:
            rows_by_lemma[lemmas.pop(), tag].append(row)
    lemma_ids = np.full(len(words) + 1, -1, np.int32)
    for lemma_id, rows in enumerate(rows_by_lemma.values()):
        lemma_ids[rows] = lemma_id if len(rows) > 1 else -1
    return lemma_ids
