"""Static text models, such as model2vec's, which embed any word or text with their own subword tokenizer."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.piece_encoder import PieceEncoder
from firth.core.algorithm_registry import SECONDS_PER_LOOKUP
from firth.core.embeddings import Embeddings
from firth.core.lookup import BatchTextEncoder, Lookup
from firth.core.requests import Weighting
from firth.errors import InputError, UnknownTextError
from firth.text.spelling import RowFinder, find_entry
from firth.text.tokenizer import Tokenizer
from firth_store.pieces import PieceSettings, PieceTable
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary


class StaticTextModel(BatchTextEncoder):
    """A piece table with its tokenizer. The version's word vectors are its encodings of its whole-word tokens."""

    encodes_words = True

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        self.text_dim, self.piece_settings = version.manifest.content.dim, PieceSettings.model_validate(settings)

    @cached_property
    def encoder(self) -> PieceEncoder:
        """The encoder on the mapped table. Loading its tokenizer takes time in proportion to the vocabulary."""
        table = PieceTable.load(self.version, self.piece_settings)
        try:
            return PieceEncoder(table)
        except ValueError as error:
            raise self.version.make_damaged_error(f"its tokenizer or piece table is invalid ({error})") from error

    def check_files(self) -> None:
        if not self.encoder.table.has_valid_values():
            raise self.version.make_non_finite_error()

    def warm_up(self) -> None:
        self.encoder.encode(["word"])

    def resolve_word(self, find_row: RowFinder, tokenizer: Tokenizer, word: str) -> tuple[int, str] | None:
        """Accept another spelling only if it has the same tokens, because any other entry has a different vector."""
        if (entry := find_entry(find_row, tokenizer, word)) is None or (spelling := self.words[entry[0]]) == word:
            return entry
        ids, offsets = self.encoder.tokenize([word, spelling])
        return entry if np.array_equal(ids[: offsets[1]], ids[offsets[1] :]) else None

    def encode_words(self, words: Sequence[str]) -> NDArray[np.float32]:
        return self.encoder.encode(words)

    def encode_texts(self, texts: Sequence[str], weighting: Weighting) -> NDArray[np.float32]:
        self.check_weighting(weighting)
        return self.encoder.encode_units(texts)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return self.encoder.count_tokens(texts)

    def truncates_any(self, texts: Sequence[str]) -> bool:
        """Return whether the model's `max_length` drops a token from any of `texts`."""
        return self.encoder.count_tokens(texts, truncate=False) != self.encoder.count_tokens(texts)

    def estimate_cost(self, texts: Sequence[str]) -> int:
        """Return the time to encode `texts` and count their tokens, in units of one dense vector lookup."""
        return int(self.encoder.estimate_seconds(texts) / SECONDS_PER_LOOKUP)

    def embed_text(self, lookup: Lookup, text: str, weighting: Weighting) -> NDArray[np.float64]:
        """Return the vector of `text`, with the model's own normalisation.

        Raises:
            InputError: `weighting` is "sif".
            UnknownTextError: The text has no known token.
        """
        self.check_weighting(weighting)
        words = list(dict.fromkeys(text.split()))
        text_token_count, *word_token_counts = np.diff(self.encoder.tokenize([text, *words])[1]).tolist()
        lookup.token_count += text_token_count
        lookup.unknown |= {word: None for word, count in zip(words, word_token_counts, strict=True) if not count}
        if not text_token_count:
            raise lookup.make_unknown_text_error(text, words)
        vector = self.encoder.encode([text]).ravel().astype(np.float64)
        if not np.isfinite(vector).all():
            raise self.version.make_non_finite_error()
        if not vector.any():
            raise UnknownTextError(f"The text {text[:60]!r} has no vector: its tokens sum to zero. Use other words.")
        return vector

    def check_weighting(self, weighting: Weighting) -> None:
        """Raise InputError if `weighting` does not apply to a static text model."""
        if weighting == "sif":
            raise InputError(f"{self.version.ref} has its own token weights, so sif does not apply. Omit `weighting`.")


def get_piece_encoder(embeddings: Embeddings) -> PieceEncoder | None:
    """Return the encoder of a static text model, or None for any other kind of model."""
    return embeddings.algorithm.encoder if isinstance(embeddings.algorithm, StaticTextModel) else None
