"""Base classes of the models that fill blanks and assign probabilities to sentences.

All language models predict the same outcomes, so that their perplexities are comparable: each word of the
vocabulary, an unknown word (id `len(words)`), and the end of the sentence (the next id). In a context, the end id
also marks the start of the sentence. `LanguageModel.score_sentences` divides the probability of the unknown outcome
among the possible words.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.unknown_words import UnknownWordModel
from firth.core.algorithm_registry import Algorithm
from firth.utils.cache import memoize_by_word

END_TOKEN = "</s>"
LogScores = NDArray[np.floating]


class EncodedSentence(NamedTuple):
    """A sentence, or part of one, without start and end markers."""

    tokens: list[str]
    ids: list[int]  # vocabulary rows; `len(words)` for an unknown token


class BlankContext(NamedTuple):
    """The sentence around a blank. Either side may be empty."""

    left: EncodedSentence  # from the start of the sentence
    right: EncodedSentence
    ends_sentence: bool  # whether the sentence ends after `right`; if not, it may continue


class BlankScores(NamedTuple):
    """A model's prediction for a blank."""

    scores: LogScores  # (words,): natural log-probabilities, up to an additive constant
    context: list[str]  # the tokens that the model used, in text order


class WordPredictor(Algorithm):
    """A model that predicts the word in a blank."""

    @property
    def unknown_id(self) -> int:
        """The id shared by all tokens outside the vocabulary."""
        return len(self.words)

    @property
    def end_id(self) -> int:
        """The id of a sentence boundary."""
        return len(self.words) + 1

    @cached_property
    def get_token_id(self) -> Callable[[str], int]:
        """A memoized function from a token to its id.

        It tries no other spelling, because training treated a rare `John's` as unknown and not as `john`.
        """
        find_row, unknown_id = self.words.find_row, self.unknown_id
        return memoize_by_word(lambda token: unknown_id if (row := find_row(token)) is None else row)

    def score_blank(self, blank: BlankContext) -> BlankScores:
        """Score every word of the vocabulary as the missing word."""
        raise NotImplementedError

    @cached_property
    def _counts(self) -> NDArray[np.int64]:
        return self.version.load_array("counts", np.int64, len(self.words))

    @cached_property
    def _log_counts(self) -> NDArray[np.float32]:
        return np.asarray(np.log(self._counts.clip(1)), np.float32)


class LanguageModel(WordPredictor):
    """A model that assigns a probability to a sentence.

    Its setting `contexts` is the training option of that name, and determines how a query is split into sentences.
    """

    seconds_per_outcome = 0.0  # time to score one token or sentence end on one core; 0 if negligible

    def warm_up(self) -> None:
        self._unknown_word_model  # noqa: B018 (fills the cached property)

    def score_outcomes(self, sentences: Sequence[EncodedSentence]) -> LogScores:
        """Return the natural log-probability of each outcome, given the earlier tokens of its sentence.

        Args:
            sentences: At least one sentence. Each is non-empty, and may have any length.

        Returns:
            A flat array in the order of `concatenate_ids`. An unknown token has the total probability of all
            unknown words.
        """
        raise NotImplementedError

    def score_sentences(self, sentences: Sequence[EncodedSentence]) -> LogScores:
        """Like `score_outcomes`, but give each unknown token its own probability, estimated from its spelling."""
        scores, unknown_id = self.score_outcomes(sentences).astype(np.float64), self.unknown_id
        unknown_tokens = [
            token
            for tokens, ids in sentences
            if unknown_id in ids
            for token, token_id in zip(tokens, ids, strict=True)
            if token_id == unknown_id
        ]
        if unknown_tokens:
            is_unknown = self.concatenate_ids(sentences) == unknown_id
            scores[is_unknown] += self._unknown_word_model.score_words(unknown_tokens)
        return scores

    def concatenate_ids(self, sentences: Sequence[EncodedSentence]) -> NDArray[np.int64]:
        """Return the ids of all sentences in one array, with `end_id` after each sentence."""
        end = [self.end_id]
        return np.fromiter(chain.from_iterable(sentence.ids + end for sentence in sentences), np.int64)

    @cached_property
    def _unknown_word_model(self) -> UnknownWordModel:
        known_token_count = int(self._counts.sum())
        token_count = self.version.manifest.provenance.tokens or known_token_count
        return UnknownWordModel(self.words.get_first_words(len(self.words)), token_count - known_token_count)
