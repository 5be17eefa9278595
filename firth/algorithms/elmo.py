"""Inference for ELMo (Peters et al. 2018): the layers of each token, and the forward and backward language models."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby, islice

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from firth.algorithms.elmo_characters import encode_characters
from firth.algorithms.elmo_onnx import LAYER_COUNT, ElmoSession, Floats, get_weight_shapes
from firth.algorithms.language_model import BlankContext, BlankScores, EncodedSentence, LanguageModel, LogScores
from firth.algorithms.language_model_input import encode_sentences, list_dropped_symbols
from firth.algorithms.nnlm import compute_log_normalisers, estimate_layer_seconds
from firth.core.algorithm_registry import SECONDS_PER_LOOKUP
from firth.core.lookup import Lookup, TextEncoder
from firth.core.requests import Weighting
from firth.errors import FirthError
from firth.utils.extras import require_extra
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary

_BOUNDARY = ""  # the token for the start or end of a sentence
_CHUNK_LENGTH = 1024  # A longer sentence is encoded in chunks of this many tokens.
_CHUNK_OVERLAP = 64  # tokens of context on each side of a chunk, or of a blank
_WEIGHTS_PER_LOOKUP = 25_000  # multiplications by a weight that take as long as one vector lookup


class _ElmoSettings(BaseModel):
    hidden: int = Field(ge=1)


class ElmoModel(LanguageModel, TextEncoder):
    """An `elmo` version. Encoding a text needs ONNX Runtime; the static word vectors do not."""

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        self._width = version.manifest.content.dim  # the dimension of one direction, and of a static vector
        dim = self.text_dim = 2 * self._width
        self._alphabet = version.load_array("alphabet", np.int32)
        network_shapes = get_weight_shapes(len(self._alphabet), dim, _ElmoSettings.model_validate(settings).hidden)
        expected = network_shapes | {"layers.mean": (LAYER_COUNT, dim), "layers.scale": (LAYER_COUNT, dim)}
        expected |= {"output.weight": (len(words) + 2, self._width), "output.bias": (len(words) + 2,)}
        arrays = self._arrays = {name: version.load_array(name) for name in expected}
        actual = {name: array.shape for name, array in arrays.items() if array.dtype == np.float32}
        if actual != expected or not (dim and len(self._alphabet)):
            raise version.make_damaged_error("its weights do not match its manifest")
        self.word_cost = 1 + sum(arrays[name].size for name in network_shapes) // _WEIGHTS_PER_LOOKUP
        self.seconds_per_outcome = self.word_cost * SECONDS_PER_LOOKUP + estimate_layer_seconds(arrays["output.weight"])

    def check_files(self) -> None:
        for array in self._arrays.values():
            self._check_finite(array)

    def warm_up(self) -> None:
        super().warm_up()
        with suppress(FirthError):  # Without ONNX Runtime, the static vectors can still be served.
            self._run_network([[_BOUNDARY]])

    def encode_text(self, lookup: Lookup, text: str) -> list[EncodedSentence]:
        """Return the sentences of `text`, and record its token count and unknown tokens in `lookup`.

        Unknown tokens are kept, because every token is encoded from its characters.

        Raises:
            UnknownTextError: If `text` has no token.
        """
        if not (sentences := encode_sentences(lookup.embeddings, self, text)):
            raise lookup.make_unknown_text_error(text, [])
        for tokens, ids in sentences:
            lookup.token_count += len(tokens)
            pairs = zip(tokens, ids, strict=True)
            lookup.from_subwords |= {str(token): None for token, token_id in pairs if token_id == self.unknown_id}
        return sentences

    def compute_layers(self, tokens: list[str]) -> Iterator[Floats]:
        """Yield a sentence's activations in chunks of shape (tokens, LAYER_COUNT, dim).

        Each value is a z-score against the training text.
        """
        return (layers[:, 0] for layers in self._compute_batch_layers([tokens]))

    def embed_text(self, lookup: Lookup, text: str, weighting: Weighting) -> NDArray[np.float64]:
        """Return the mean of the activations over all layers and tokens of `text`."""
        embeddings = lookup.embeddings
        lookup.unknown |= dict.fromkeys(list_dropped_symbols(embeddings, text))
        total, total_weight = np.zeros(self.text_dim), 0.0
        for batch in _batch_by_length(self.encode_text(lookup, text)):
            ids = np.array([sentence.ids for sentence in batch]).T
            counts = embeddings.counts.take(ids, mode="clip") * (ids != self.unknown_id)
            weights = embeddings.compute_sif_weights(counts) if weighting == "sif" else np.ones(ids.shape)
            total_weight += weights.sum()
            for layers in self._compute_batch_layers([sentence.tokens for sentence in batch]):
                total += np.tensordot(weights[: len(layers)], layers.mean(axis=2))
                weights = weights[len(layers) :]
        return total / total_weight

    def score_outcomes(self, sentences: Sequence[EncodedSentence]) -> LogScores:
        """Use only the forward model, because the two directions together are not a distribution over sentences."""
        runs = (self._run_in_chunks([[_BOUNDARY, *tokens]], 0, len(tokens) + 1) for tokens, _ in sentences)
        hidden = np.concatenate([states[:, 0, -1, : self._width].copy() for chunks in runs for states in chunks])
        weights, biases = self._arrays["output.weight"], self._arrays["output.bias"]
        targets = self.concatenate_ids(sentences)
        scores: LogScores = np.vecdot(hidden, weights[targets]) + biases[targets]
        for start in range(0, len(scores), _CHUNK_LENGTH):
            span = slice(start, start + _CHUNK_LENGTH)
            scores[span] -= compute_log_normalisers(hidden[span], weights, biases)
        return scores

    def score_blank(self, blank: BlankContext) -> BlankScores:
        """Compute P(word | left) * P(word | right) / P(word).

        This is Bayes' rule if the two sides are independent given the word.
        """
        left, right = blank.left.tokens[-_CHUNK_OVERLAP:], blank.right.tokens[:_CHUNK_OVERLAP]
        before = [_BOUNDARY, *left][-_CHUNK_OVERLAP:]
        after = [*right, _BOUNDARY][:_CHUNK_OVERLAP] if blank.ends_sentence else right
        # One run serves both directions, since each is read before it reaches the other side.
        top_layer = self._run_network([before + after])[:, 0, -1]
        weights, biases = (self._arrays[name][: len(self.words)] for name in ("output.weight", "output.bias"))
        hidden = top_layer[len(before) - 1, : self._width]
        if after:
            hidden, biases = hidden + top_layer[len(before), self._width :], 2 * biases - self._log_counts
        return BlankScores(weights @ hidden + biases, left + right)

    @cached_property
    def _session(self) -> ElmoSession:
        require_extra("elmo", f"Encoding a text with {self.version.ref}", "onnx", "onnxruntime")
        return ElmoSession(self._arrays)

    def _compute_batch_layers(self, sentences: list[list[str]]) -> Iterator[Floats]:
        """Yield standardised chunks of shape (steps, sentences, LAYER_COUNT, dim), for sentences of equal length."""
        padded = [[_BOUNDARY, *tokens, _BOUNDARY] for tokens in sentences]
        for states in self._run_in_chunks(padded, 1, len(sentences[0]) + 1):
            with np.errstate(all="ignore"):
                standardised = (states - self._arrays["layers.mean"]) * self._arrays["layers.scale"]
            yield self._check_finite(standardised)

    def _run_in_chunks(self, batch: list[list[str]], start: int, stop: int) -> Iterator[Floats]:
        """Yield the activations of the steps from `start` to `stop`, in chunks of at most `_CHUNK_LENGTH` steps."""
        for first in range(start, stop, _CHUNK_LENGTH):
            last, offset = min(first + _CHUNK_LENGTH, stop), max(0, first - _CHUNK_OVERLAP)
            states = self._run_network([tokens[offset : last + _CHUNK_OVERLAP] for tokens in batch])
            yield states[first - offset : last - offset]

    def _run_network(self, batch: list[list[str]]) -> Floats:
        tokens = [token for step in zip(*batch, strict=True) for token in step]
        return self._session(encode_characters(tokens, self._alphabet).reshape(len(batch[0]), len(batch), -1))

    def _check_finite(self, values: Floats) -> Floats:
        if not np.isfinite(values).all():
            raise self.version.make_non_finite_error()
        return values


def _batch_by_length(sentences: list[EncodedSentence]) -> Iterator[list[EncodedSentence]]:
    """Yield batches of sentences of equal length, with up to `_CHUNK_LENGTH` tokens in each.

    Encoding short sentences one at a time would take several times as long.
    """
    by_length = sorted(sentences, key=lambda sentence: len(sentence.ids))
    for length, group in groupby(by_length, lambda sentence: len(sentence.ids)):
        while batch := list(islice(group, max(1, _CHUNK_LENGTH // (length + 2)))):
            yield batch
