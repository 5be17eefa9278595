"""Linear sentiment models that are fitted on the vectors of a lexicon's words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import as_file, files
from typing import Literal

import numpy as np

from firth.errors import InputError
from firth.queries.bias.bootstrap import Float64Array
from firth.queries.bias.lexicon_files import read_lexicon
from firth.queries.bias.schemas import LexiconFit, LexiconRequest
from firth.queries.bias.sources import ProbeSource
from firth.queries.bias.stimuli import StimulusResolver, TooFewWordsError, find_word_vectors
from firth.search.scoring import l2_normalize
from firth.utils.logistic_regression import add_intercept_column, fit_logistic_regression, sigmoid

_MIN_LEXICON_WORDS = 4
_L2_PENALTY = 1.0
_MIN_RELIABLE_CORRELATION = 0.3


@dataclass(frozen=True)
class SentimentModel:
    """A ridge regression from unit vectors to lexicon scores.

    `Embeddings` caches the VADER model, so the model holds no reference to them: the reference cycle would keep the
    files of a closed version mapped.
    """

    words: list[str]  # one spelling of each entry, in the order of `ratings`
    ratings: Float64Array
    weights: Float64Array
    intercept: float
    fit: LexiconFit
    _classifiers: dict[bool, Float64Array] = field(default_factory=dict)  # the weights, by `normalise`

    def predict_scores(self, vectors: Float64Array) -> Float64Array:
        """Return the sentiment of each vector, on the lexicon's scale."""
        return l2_normalize(vectors) @ self.weights + self.intercept

    def predict_negativity(self, source: ProbeSource, vectors: Float64Array, normalise: bool) -> Float64Array:
        """Return the probability that each vector is negative, by logistic regression on the signs of the ratings.

        Raises:
            TooFewWordsError: The known lexicon words do not have scores of both signs.
            InputError: `normalise` is false, and the norms are too large for the solver.
        """

        def compute_features(samples: Float64Array) -> Float64Array:
            return add_intercept_column(l2_normalize(samples) if normalise else samples)

        if normalise not in self._classifiers:
            if not self.ratings.min() < 0 < self.ratings.max():
                raise TooFewWordsError(
                    f"The lexicon words in {source.ref} have scores from {self.ratings.min():g} to "
                    f"{self.ratings.max():g}; expected scores of both signs. Shift the scores so that 0 is neutral."
                )
            mask = self.ratings != 0
            found = find_word_vectors(source, self.words)
            indices = np.array([found.entries[word][0] for word in self.words])
            features = compute_features(found.get_vectors(indices[mask]).astype(np.float64))
            try:
                self._classifiers[normalise] = fit_logistic_regression(features, self.ratings[mask] < 0, _L2_PENALTY)
            except np.linalg.LinAlgError as error:
                raise InputError(f"{source.ref} has norms too large to fit. Use `normalise=True`.") from error
        return sigmoid(compute_features(vectors) @ self._classifiers[normalise])


def get_sentiment_model(resolver: StimulusResolver, request: LexiconRequest) -> SentimentModel:
    """Fit a model on the request's lexicon, or return the cached model for VADER's.

    `resolver` records the missing words of a user's lexicon, but not the thousands that are missing from VADER's.

    Raises:
        InputError: The request's lexicon fields conflict, or the model has too few of the lexicon's words.
    """
    if (lexicon := get_user_lexicon(request)) is None:
        model = resolver.source.get_or_compute("vader", lambda: _fit_model(resolver, "vader", load_vader_lexicon()))
    else:
        model = _fit_model(resolver, "own", lexicon)
    if (correlation := model.fit.correlation) < _MIN_RELIABLE_CORRELATION:
        resolver.mark_unreliable(f"The sentiment model hardly predicts its own lexicon (r = {correlation:.2f}).")
    if lexicon is None and request.language != "en":
        resolver.mark_unreliable("VADER's lexicon is English. Give one in the model's language.")
    return model


@cache
def load_vader_lexicon() -> dict[str, float]:
    """Return the score of each word in the vaderSentiment package's lexicon, from -4 to 4."""
    with as_file(files("vaderSentiment") / "vader_lexicon.txt") as path:
        return read_lexicon(path, "utf-8")


def get_user_lexicon(request: LexiconRequest) -> Mapping[str, float] | None:
    """Return the lexicon that `request` gives, or None for VADER's. Raise `InputError` if its fields conflict."""
    if request.positive is None and request.negative is None:
        return request.lexicon
    if request.lexicon is not None or request.positive is None or request.negative is None:
        raise InputError("Give either a lexicon, or both positive and negative words.")
    positive, negative = set(request.positive), set(request.negative)
    # Published lists have a few words in common, which score 0.
    return {word: (word in positive) - (word in negative) for word in [*request.positive, *request.negative]}


def _fit_model(
    resolver: StimulusResolver, name: Literal["vader", "own"], lexicon: Mapping[str, float]
) -> SentimentModel:
    """Fit a ridge regression. Its leave-one-out predictions have a closed form, so they need no refitting."""
    entries, get_vectors = find_word_vectors(resolver.source, lexicon)
    if name == "own":
        resolver.missing["lexicon"] = [word for word in lexicon if word not in entries]
    words, indices = list(entries), np.array([index for index, _ in entries.values()], np.int64)
    rows, first, inverse = np.unique(indices, return_index=True, return_inverse=True)
    resolver.check_count("lexicon", len(rows), _MIN_LEXICON_WORDS, "lexicon's words")
    ratings = np.bincount(inverse, [lexicon[word] for word in entries]) / np.bincount(inverse)
    samples = l2_normalize(get_vectors(rows))
    centroid, mean = samples.mean(axis=0), float(ratings.mean())
    samples -= centroid
    solved = samples @ np.linalg.inv(samples.T @ samples + _L2_PENALTY * np.eye(len(centroid)))
    weights = (ratings - mean) @ solved
    leverage = np.vecdot(solved, samples) + 1 / len(rows)
    loo_predictions = ratings - (ratings - mean - samples @ weights) / (1 - leverage)
    if min(ratings.std(), loo_predictions.std()) < 1e-12:
        raise TooFewWordsError(
            f"The lexicon words in {resolver.source.ref} all have one score. Give both positive and negative words."
        )
    correlation = np.corrcoef(ratings, loo_predictions)[0, 1]
    fit = LexiconFit(name=name, known=len(rows), total=len(lexicon), correlation=correlation)
    return SentimentModel([words[index] for index in first], ratings, weights, mean - float(centroid @ weights), fit)
