"""Word prediction with skip-gram and CBOW, from the input and output tables that their versions store."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from firth.algorithms.language_model import BlankContext, BlankScores, LogScores, WordPredictor
from firth.core.lookup import Lookup
from firth_store.ngrams import SubwordTable, hash_ngrams
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary

TREE_ARRAY, BRANCHES_ARRAY = "tree", "tree.branches"
_MIN_SUBSAMPLING_THRESHOLD = 5  # occurrences; without it, a corpus of a few lines would lose nearly every token
_MAX_COMPOSED_LENGTH = 100  # characters of a token whose vector is composed from subwords
_MIN_PRIOR_MASS = 1e-7  # float32 rounding error


def compute_keep_probabilities(counts: NDArray[np.int64], sample: float) -> NDArray[np.float64]:
    """Return the probability that subsampling keeps an occurrence of each word.

    The formula is that of word2vec's code and of gensim, which differs from the paper's.

    Args:
        counts: The corpus count of each word.
        sample: The subsampling threshold, as a fraction of all tokens. 0 keeps every token.
    """
    if not sample:
        return np.ones(len(counts))
    ratios = max(sample * int(counts.sum()), _MIN_SUBSAMPLING_THRESHOLD) / counts
    return np.minimum(1, np.sqrt(ratios) + ratios)


class Word2vecSettings(BaseModel):
    """The training options that prediction depends on, as stored in the manifest."""

    loss: Literal["ns", "hs", "softmax"]
    vectors: Literal["input", "output", "mean"]
    centre: bool
    window: int = Field(ge=1, le=100_000)
    sample: float = Field(ge=0, lt=1)
    ns_exponent: float = Field(ge=-2, le=2)
    contexts: str


class _ContextWindow(NamedTuple):
    """The tokens around a blank, in text order."""

    tokens: list[str]
    ids: list[int]
    vectors: NDArray[np.float32]  # (tokens, dim), from the input table
    weights: NDArray[np.float64]  # the probability that a window of random size includes each token


class _Word2vecModel(WordPredictor):
    """Base of skip-gram and CBOW. Both are trained on subsampled text, and so predict its distribution."""

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        self._options = Word2vecSettings.model_validate(settings)

    def check_files(self) -> None:
        if not all(np.isfinite(table).all() for table in (self._inputs, self._outputs, self._centre)):
            raise self.version.make_non_finite_error()
        if self._options.loss == "hs":
            self._branches  # noqa: B018 (loading validates it)

    def score_blank(self, blank: BlankContext) -> BlankScores:
        """Use up to `window` tokens on each side. Without any, fall back to the unigram distribution."""
        window = self._build_window(blank)
        scores = self._log_priors + self._score_window(window) if window.tokens else self._log_counts
        return BlankScores(scores, window.tokens)

    def _score_window(self, window: _ContextWindow) -> LogScores:
        """Return log P(word | window) - log P(word) for every word, up to an additive constant."""
        raise NotImplementedError

    def _build_window(self, blank: BlankContext) -> _ContextWindow:
        """Unknown tokens without a subword vector are skipped, as training removed them before it drew windows."""
        size = self._options.window
        left = list(islice(self._embed_tokens(blank.left.tokens[::-1], blank.left.ids[::-1]), size))
        right = list(islice(self._embed_tokens(blank.right.tokens, blank.right.ids), size))
        entries = left[::-1] + right
        distances = np.concatenate([np.arange(len(left))[::-1], np.arange(len(right))])
        vectors = np.array([vector for _, _, vector in entries], np.float32).reshape(-1, len(self._centre))
        tokens, ids = [token for token, _, _ in entries], [token_id for _, token_id, _ in entries]
        return _ContextWindow(tokens, ids, vectors + self._centre, 1 - distances / size)

    def _embed_tokens(self, tokens: list[str], ids: list[int]) -> Iterator[tuple[str, int, NDArray[np.float32]]]:
        for token, token_id in zip(tokens, ids, strict=True):
            vector = self._compose_vector(token) if token_id == self.unknown_id else self._inputs[token_id]
            if vector is not None:
                yield token, token_id, vector

    def _compose_vector(self, token: str) -> NDArray[np.float32] | None:
        """Return the mean of the token's character n-gram vectors, or None if it has none."""
        if self._subwords is None or len(token) > _MAX_COMPOSED_LENGTH:
            return None
        sums, counts = self._subwords.sum_ngram_vectors([token.encode(self._subwords.config.encoding, "replace")])
        return sums[0] / counts[0] if sums.any() else None

    def _compute_pmi(self, window: _ContextWindow, weights: NDArray[np.float64]) -> LogScores:
        """Return log P(word | the weighted mean of `window.vectors`) - log P(word), in subsampled text.

        It is at most 0 for the window's own words: their scores with themselves would otherwise outrank the rest.
        """
        scores = self._score_words(weights @ window.vectors / weights.sum())
        pmi, window_rows = scores - self._log_priors, list({*window.ids} - {self.unknown_id})
        scores[window_rows] = -np.inf
        if math.isfinite(max_score := float(scores.max())):  # Normalise both distributions over the other words.
            prior_mass = 1 - np.exp(self._log_priors[window_rows]).sum(dtype=np.float64)
            pmi -= max_score + math.log(np.exp(scores - max_score).sum() / max(prior_mass, _MIN_PRIOR_MASS))
            pmi[window_rows] = np.minimum(pmi[window_rows], 0)
        return pmi

    def _score_words(self, hidden: NDArray[np.floating]) -> LogScores:
        """Return log P(word | hidden) in subsampled text for every word, up to an additive constant."""
        logits: LogScores = self._outputs @ hidden.astype(np.float32)  # Centring the outputs changes only the constant.
        if self._options.loss == "hs":
            return self._score_tree_paths(logits)
        # Negative sampling learns log-odds against the noise distribution (Levy & Goldberg 2014).
        return logits + self._options.ns_exponent * self._log_counts

    def _score_tree_paths(self, logits: LogScores) -> LogScores:
        """Return each word's log-probability under hierarchical softmax, given the logits of the inner nodes."""
        inner, leaves = np.split(self._branches, [len(logits)])
        log_sigmoids = np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))
        branch_scores = np.append(np.stack([log_sigmoids, log_sigmoids - logits], axis=1), np.float32(-np.inf))
        path_scores, ancestors = branch_scores[inner], inner >> 1
        path_scores[0] = ancestors[0] = 0
        while ancestors.any():  # Pointer jumping: each pass doubles the length of the path that a node has summed.
            path_scores += path_scores[ancestors]
            ancestors = ancestors[ancestors]
        return np.asarray(branch_scores[leaves] + path_scores[leaves >> 1])

    @cached_property
    def _keep_probabilities(self) -> NDArray[np.float64]:
        return compute_keep_probabilities(self._counts.clip(1), self._options.sample)

    @cached_property
    def _log_priors(self) -> LogScores:
        """Each word's log-probability in subsampled text."""
        counts = self._counts.clip(1) * self._keep_probabilities
        return np.asarray(np.log(counts / counts.sum()), np.float32)

    @cached_property
    def _subwords(self) -> SubwordTable | None:
        return self.version.load_subwords()

    @cached_property
    def _inputs(self) -> NDArray[np.float32]:
        """The input table, minus `_centre`."""
        return self._load_table("input")

    @cached_property
    def _centre(self) -> NDArray[np.float32]:
        dim = self.version.manifest.content.dim
        is_centred = self._options.centre and self._options.vectors == "input"
        return self.version.load_array("centre", np.float32, dim) if is_centred else np.zeros(dim, np.float32)

    @cached_property
    def _outputs(self) -> NDArray[np.float32]:
        if self._options.loss != "hs":
            return self._load_table("output")
        inner_node_count = len(self.version.load_array(BRANCHES_ARRAY, np.int32)) - len(self.words)
        return self.version.load_matrix(TREE_ARRAY, max(1, inner_node_count)).values

    @cached_property
    def _branches(self) -> NDArray[np.int64]:
        """For each inner node and then each word: 2 * parent, plus 1 for a second child; -1 if it has no parent."""
        node_count = len(self._outputs)
        branches = self.version.load_array(BRANCHES_ARRAY, np.int32, node_count + len(self.words)).astype(np.int64)
        parents = branches >> 1
        is_in_range = (parents >= -1) & (parents < np.minimum(np.arange(len(parents)), node_count))
        if not is_in_range.all() or -1 in parents[1:node_count]:
            raise self.version.make_damaged_error(f"{BRANCHES_ARRAY}.npy is not a tree")
        return branches

    def _load_table(self, name: str) -> NDArray[np.float32]:
        return self.version.load_matrix("vectors" if name == self._options.vectors else name, len(self.words)).values


class CbowModel(_Word2vecModel):
    """The word predictor of a CBOW version."""

    def _score_window(self, window: _ContextWindow) -> LogScores:
        """Evaluate the trained distribution at the expected mean of a subsampled window."""
        keep = [1.0 if token_id == self.unknown_id else self._keep_probabilities[token_id] for token_id in window.ids]
        weights = window.weights * keep
        if self._subwords:  # Training averaged over all rows of a window's words, including their n-grams.
            config = self._subwords.config
            weights *= 1 + hash_ngrams([token.encode(config.encoding, "replace") for token in window.tokens], config)[1]
        return self._compute_pmi(window, weights)


class SkipGramModel(_Word2vecModel):
    """The word predictor of a skip-gram version."""

    def score_contexts(self, lookup: Lookup, word: str) -> LogScores:
        """Return log P(context | word) for every context, up to an additive constant; -inf for `word` itself.

        Raises:
            UnknownWordError: If `word` is outside the vocabulary and has no subword vector.
        """
        row = lookup.find_rows([word])[0]
        scores = self._score_words((lookup.get_vectors([word])[0] if row < 0 else self._inputs[row]) + self._centre)
        if row >= 0:
            scores[row] = -np.inf
        return scores

    def _score_window(self, window: _ContextWindow) -> LogScores:
        """Apply naive Bayes: the weighted sum of each word's PMI with the tokens of the window."""
        return float(window.weights.sum()) * self._compute_pmi(window, window.weights)
