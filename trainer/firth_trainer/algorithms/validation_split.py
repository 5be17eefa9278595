"""Splitting a language model's corpus into training sentences and a small validation set."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.unknown_words import UnknownWordModel
from firth.queries.language_model.schemas import compute_perplexity
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.numba_utils.constants import LINE_BREAK

Ids = NDArray[np.int32]

_VALIDATION_FRACTION = 0.01
_MIN_TOKENS, _MAX_TOKENS = 500, 30_000  # A smaller validation set is too noisy, so a small corpus is not split.
_SEED = 0  # Independent of `seed`, so that all runs on a corpus are validated on the same sentences.


@dataclass(frozen=True)
class ValidationSplit:
    """Two streams in the format of `Corpus.ids`: each sentence ends in LINE_BREAK, and rare words keep their ids."""

    training: Ids
    validation: Ids  # may be empty
    unknown_log_probability: float = 0.0  # the sum of log P(word | unknown) over the rare words in `validation`

    def compute_scores(self, score_ids: Callable[[Ids], NDArray[np.floating]]) -> dict[str, float]:
        """Return `BuildResult.scores`. `score_ids` gives the natural log probability of each id, line breaks too."""
        if not len(self.validation):
            return {}
        total = float(score_ids(self.validation).sum(dtype=np.float64)) + self.unknown_log_probability
        return {"perplexity": compute_perplexity(total, len(self.validation))}


def split_corpus(corpus: Corpus) -> ValidationSplit:
    """Hold out random sentences with up to 1% of the tokens."""
    lengths = np.diff(np.flatnonzero(corpus.ids == LINE_BREAK), prepend=-1)
    max_tokens = min(int(_VALIDATION_FRACTION * len(corpus.ids)), _MAX_TOKENS)
    lines = np.random.default_rng(_SEED).permutation(np.flatnonzero(lengths <= max_tokens))
    lines = lines[np.cumsum(lengths[lines]) <= max_tokens]
    if lengths[lines].sum() < _MIN_TOKENS:
        return ValidationSplit(corpus.ids, corpus.ids[:0])
    mask = np.isin(np.arange(len(lengths)), lines).repeat(lengths)
    return ValidationSplit(corpus.ids[~mask], corpus.ids[mask], _score_unknown_words(corpus, corpus.ids[mask]))


def _score_unknown_words(corpus: Corpus, ids: Ids) -> float:
    """Return the sum of log P(word | unknown) over the rare words in `ids`, as the published version computes it."""
    if not corpus.rare_words:
        return 0.0
    words = [corpus.rare_words[index] for index in (ids[ids >= len(corpus.words)] - len(corpus.words)).tolist()]
    return float(UnknownWordModel(corpus.words, corpus.token_count - int(corpus.counts.sum())).score_words(words).sum())


def to_class_ids(ids: Ids, word_count: int) -> Ids:
    """Map token ids to a language model's classes: `word_count` for a rare word, and the next for a sentence end."""
    class_ids = np.minimum(ids, word_count)
    class_ids[ids == LINE_BREAK] = word_count + 1
    return class_ids
