"""Inference for the feed-forward neural language model of Bengio et al. (2003), in NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from firth.algorithms.language_model import BlankContext, BlankScores, EncodedSentence, LanguageModel, LogScores
from firth_store.matrix import make_block_slices
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary

Floats = NDArray[np.float32]
Ids = NDArray[np.integer]

_OUTCOME_BATCH_SIZE = 1024  # small enough that the scores of a batch of tokens stay in the CPU cache
_SECONDS_PER_WEIGHT = 3e-11
_WEIGHTS_PER_EXPONENTIAL = 64  # the cost of one exp or tanh, in multiplications by a weight


def get_histories(ids: Ids, positions: Ids, length: int, end_id: int) -> Ids:
    """Return the `length` ids before each of `positions`, nearest first.

    Args:
        ids: Whole sentences. The last id is therefore `end_id`, and the first positions wrap around to it.
        positions: Indices into `ids`.
        length: The number of ids in a history.
        end_id: The sentence boundary, which also pads a history that reaches the start of its sentence.

    Returns:
        An array of shape (positions, length).
    """
    histories = ids.take(positions[:, None] - np.arange(1, length + 1), mode="wrap")
    histories[np.logical_or.accumulate(histories == end_id, axis=1)] = end_id
    return histories


@dataclass(frozen=True)
class NnlmWeights:
    """The network's parameters. Each field is stored as an array of the same name."""

    vectors: Floats  # (words, dim)
    marks: Floats  # (2, dim): the input vectors of an unknown word and of a sentence start
    hidden_weights: Floats  # (hidden, history_length * dim)
    hidden_biases: Floats
    output_weights: Floats  # (words + 2, hidden)
    output_biases: Floats

    @property
    def history_length(self) -> int:
        """The number of preceding tokens that the network reads."""
        return int(self.hidden_weights.shape[1] // self.vectors.shape[1])

    def compute_hidden(self, ids: Ids, positions: Ids) -> Floats:
        """Return the hidden layer's activations for predicting `ids[positions]`, with shape (positions, hidden)."""
        word_count = len(self.vectors)
        histories = get_histories(ids, positions, self.history_length, word_count + 1)
        inputs, is_special = self.vectors.take(histories, axis=0, mode="clip"), histories >= word_count
        inputs[is_special] = self.marks[histories[is_special] - word_count]
        return np.tanh(inputs.reshape(len(positions), -1) @ self.hidden_weights.T + self.hidden_biases)

    def score_outcomes(self, ids: Ids) -> LogScores:
        """Return the log-probability of each of `ids`, which are whole sentences with the end id after each."""
        scores = np.empty(len(ids))
        for span in make_block_slices(len(ids), _OUTCOME_BATCH_SIZE):
            hidden, targets = self.compute_hidden(ids, np.arange(span.start, span.stop)), ids[span]
            logits = np.vecdot(hidden, self.output_weights[targets]) + self.output_biases[targets]
            scores[span] = logits - compute_log_normalisers(hidden, self.output_weights, self.output_biases)
        return scores


def compute_log_normalisers(hidden: Floats, weights: Floats, biases: Floats) -> LogScores:
    """Return logsumexp(weights @ row + biases) for each row of `hidden`, without storing all the logits."""
    totals = np.full(len(hidden), -np.inf)
    for start in range(0, len(weights), _OUTCOME_BATCH_SIZE):
        logits = weights[start : start + _OUTCOME_BATCH_SIZE] @ hidden.T
        logits += biases[start : start + _OUTCOME_BATCH_SIZE, None]
        max_logits = logits.max(axis=0)
        logits -= max_logits
        totals = np.logaddexp(totals, np.log(np.exp(logits, out=logits).sum(axis=0)) + max_logits)
    return totals


def estimate_layer_seconds(weights: Floats) -> float:
    """Estimate the time per token of a layer with weights (outputs, inputs), including its softmax or tanh."""
    return (weights.size + len(weights) * _WEIGHTS_PER_EXPONENTIAL) * _SECONDS_PER_WEIGHT


class _NnlmSettings(BaseModel):
    order: int
    hidden: int


class NnlmModel(LanguageModel):
    """The language model of an `nnlm` version."""

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        options, dim = _NnlmSettings.model_validate(settings), version.manifest.content.dim
        input_dim, hidden, outcomes = (options.order - 1) * dim, options.hidden, len(words) + 2
        shapes = [(len(words), dim), (2, dim), (hidden, input_dim), (hidden,), (outcomes, hidden), (outcomes,)]
        arrays = [version.load_array(field.name) for field in fields(NnlmWeights)]
        if input_dim < 1 or [array.shape for array in arrays if array.dtype == np.float32] != shapes:
            raise version.make_damaged_error("its weights do not match its manifest")
        self.weights = NnlmWeights(*arrays)
        layers = self.weights.hidden_weights, self.weights.output_weights
        self.seconds_per_outcome = sum(map(estimate_layer_seconds, layers))

    def check_files(self) -> None:
        if not all(np.isfinite(array).all() for array in vars(self.weights).values()):
            raise self.version.make_non_finite_error()

    def score_outcomes(self, sentences: Sequence[EncodedSentence]) -> LogScores:
        return self.weights.score_outcomes(self.concatenate_ids(sentences))

    def score_blank(self, blank: BlankContext) -> BlankScores:
        """Use only the left context: scoring the right context would take a full softmax for each candidate."""
        weights, left = self.weights, blank.left
        hidden = weights.compute_hidden(self.concatenate_ids([left]), np.array([len(left.ids)]))[0]
        logits = weights.output_weights @ hidden + weights.output_biases
        return BlankScores(logits[: len(self.words)], left.tokens[-weights.history_length :])
