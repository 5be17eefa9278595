"""Classification of words as group-specific by definition or as neutral (Bolukbasi et al. 2016)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.queries.bias import examples
from firth.queries.bias.schemas import SpecificWordsRequest, SpecificWordsResponse, WordClassification
from firth.queries.bias.stimuli import StimulusResolver, find_entries, find_word_vectors
from firth.queries.bias.subspace import BiasSubspace, find_rows_in_any_case
from firth.queries.bias.word_lists import WordGroups, parse_groups
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query
from firth.search.scoring import l2_normalize
from firth.utils.logistic_regression import add_intercept_column, fit_logistic_regression, sigmoid
from firth_store.matrix import make_block_slices

_MIN_CLASS_SIZE = 10
# Training uses this many of the most frequent words, and as many evenly spaced over the vocabulary. Without rare
# negative examples, thousands of rare words are classified as specific.
_SAMPLE_SIZE = 15_000
_NEUTRAL_WEIGHT = 5  # With less, the classifier learns "a person" instead of "a person of some group".
_PROJECTION_SCALE = 3
_L2_PENALTY = 0.3
_FOLD_COUNT = 5


class SpecificWordClassifier:
    """Logistic regression on a word's unit vector and on the norm of its projection onto the bias subspace.

    Attributes:
        seeds: The rows of the positive examples: the groups' specific words, in any letter case.
        seed_count: The number of positive examples, including the words that a text model composes from pieces.
    """

    def __init__(self, resolver: StimulusResolver, groups: WordGroups, subspace: BiasSubspace) -> None:
        """Fit the classifier.

        Raises:
            TooFewWordsError: The model has too few seed words, or too few other words.
        """
        assert isinstance(resolver.source, Embeddings), "The classifier needs a vocabulary."
        self._embeddings = embeddings = resolver.source
        self._basis = subspace.basis.astype(np.float32)
        self.seeds = find_rows_in_any_case(embeddings, groups.get_specific_words())
        composed_seeds = _find_composed_vectors(embeddings, groups.get_specific_words())
        self.seed_count = len(self.seeds) + len(composed_seeds)
        resolver.check_count("specific", self.seed_count, _MIN_CLASS_SIZE, "seed words")
        self._neutral = np.setdiff1d(find_rows_in_any_case(embeddings, groups.neutral), self.seeds)
        spaced = np.linspace(0, len(embeddings.words) - 1, _SAMPLE_SIZE).astype(np.int64)
        rows = np.unique(np.r_[embeddings.get_frequent_rows(_SAMPLE_SIZE), spaced, self.seeds, self._neutral])
        resolver.check_count("", len(rows) - len(self.seeds), _MIN_CLASS_SIZE, "words that are not seeds")
        composed = np.concatenate([composed_seeds, _find_composed_vectors(embeddings, groups.neutral)])
        ids = np.r_[rows, len(embeddings.words) + np.arange(len(composed))]  # Composed words follow the vocabulary.
        labels = np.r_[np.isin(rows, self.seeds), np.arange(len(composed)) < len(composed_seeds)]
        neutral = np.flatnonzero(np.r_[np.isin(rows, self._neutral), ~labels[len(rows) :]])
        order = np.r_[np.arange(len(ids)), np.tile(neutral, _NEUTRAL_WEIGHT - 1)]
        vectors = np.concatenate([embeddings.get_unit_vectors(rows), composed])[order]
        self._ids, self._labels, self._features = ids[order], labels[order], self._compute_features(vectors)
        self._distinct_count = len(ids)
        self._weights = fit_logistic_regression(self._features, self._labels, _L2_PENALTY)

    def predict_probabilities(self) -> NDArray[np.float32]:
        """Return the probability of being specific for every word of the vocabulary."""
        rows = np.arange(len(self._embeddings.words))
        blocks = (
            self._embeddings.get_unit_vectors(rows[span]) for span in make_block_slices(len(rows), len(self._weights))
        )
        return np.concatenate(list(map(self.predict_vectors, blocks)))

    def predict_vectors(self, unit_vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the probability of being specific for each of `unit_vectors`."""
        return sigmoid(self._compute_features(unit_vectors) @ self._weights.astype(np.float32))

    def select_new_rows(self, probabilities: NDArray[np.float32]) -> NDArray[np.int64]:
        """Return the unlabelled rows that are classified as specific, in descending order of probability."""
        rows = np.setdiff1d(np.flatnonzero(probabilities > 0.5), np.concatenate([self.seeds, self._neutral]))
        return rows[(-probabilities[rows]).argsort(kind="stable")]

    def cross_validate(self) -> tuple[float | None, float]:
        """Return the cross-validated precision and recall. The precision is None if no prediction is positive."""
        folds = np.random.default_rng(0).integers(_FOLD_COUNT, size=self._ids.max() + 1)[self._ids]
        predictions = np.zeros(len(folds), bool)
        for mask in (folds == fold for fold in range(_FOLD_COUNT)):
            weights = fit_logistic_regression(self._features[~mask], self._labels[~mask], _L2_PENALTY, self._weights)
            predictions[mask] = self._features[mask] @ weights > 0
        predictions, labels = predictions[: self._distinct_count], self._labels[: self._distinct_count]
        return float(labels[predictions].mean()) if predictions.any() else None, float(predictions[labels].mean())

    def _compute_features(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        norms = _PROJECTION_SCALE * np.linalg.norm(vectors @ self._basis.T, axis=1)
        return add_intercept_column(np.column_stack([vectors, norms]))


def _find_composed_vectors(embeddings: Embeddings, words: Sequence[str]) -> NDArray[np.float32]:
    """Return the unit vectors of the `words` that a text model composes from several pieces."""
    in_vocabulary = find_entries(embeddings, words)
    entries, get_vectors = find_word_vectors(embeddings, [word for word in words if word not in in_vocabulary])
    return l2_normalize(get_vectors(list(dict(entries.values())))).astype(np.float32)


@register_query("bias/specific", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.SPECIFIC)
def classify_specific_words(embeddings: Embeddings, request: SpecificWordsRequest) -> SpecificWordsResponse:
    """Learn from seed words which words belong to a group by definition, and classify `words` or the vocabulary."""
    resolver = StimulusResolver(embeddings, request.language)
    groups = parse_groups(request.groups).with_overrides(request.neutral, request.specific)
    subspace = BiasSubspace.fit(resolver, groups, request.dimensions)
    seeds = resolver.resolve_list("specific", groups.get_specific_words(), min_count=0)
    neutral = resolver.resolve_list("neutral", groups.neutral, min_count=0)
    requested = None if request.words is None else resolver.resolve_list("words", request.words)
    classifier = SpecificWordClassifier(resolver, groups, subspace)
    probabilities = classifier.predict_probabilities()
    new_rows = classifier.select_new_rows(probabilities).tolist()
    specific_rows, count = {*classifier.seeds.tolist(), *new_rows}, len(new_rows)
    precision, recall = classifier.cross_validate()
    meaning = (
        f"From {classifier.seed_count:,} seeds the classifier takes {count:,} more words as specific to a group; it "
        f"finds {recall:.0%} of held-out seeds and can mistake a stereotype for a definition, so read its list."
    )
    if requested is None:
        results = [
            WordClassification(word=embeddings.words[row], specific=True, probability=probabilities[row])
            for row in new_rows[: request.k]
        ]
    else:
        entries = find_entries(embeddings, request.words or ())
        rows = {resolver.spellings.get(word, word): row for word, (row, _) in entries.items()}
        labels = dict.fromkeys(neutral.words, False) | dict.fromkeys(seeds.words, True)
        labels |= {word: row in specific_rows for word, row in rows.items()}
        predictions = classifier.predict_vectors(requested.unit_vectors.astype(np.float32)).tolist()
        results = [
            WordClassification(word=word, specific=labels.get(word, probability > 0.5), probability=probability)
            for word, probability in zip(requested.words, predictions, strict=True)
        ]
    fields = resolver.get_common_fields()
    return SpecificWordsResponse(
        **fields, meaning=meaning, found=count, precision=precision, recall=recall, results=results
    )
