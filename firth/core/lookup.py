"""Resolves one query's words and texts to vectors, and records how each was resolved."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from firth.core.algorithm_registry import Algorithm
from firth.core.embeddings import Embeddings
from firth.core.limits import MAX_WORD_LENGTH
from firth.core.pooling import Pooling
from firth.core.requests import Weighting
from firth.core.responses import LenientFields, LookupFields
from firth.errors import UnknownTextError, UnknownWordError, summarise_words
from firth.search.scoring import compute_norms, get_nonzero_mask, to_dense

CANCELLATION_THRESHOLD = 1e-9  # A sum whose norm is below this fraction of its terms' is only rounding error.


class Lookup:
    """The lookup state of one query.

    Attributes:
        used_rows: The rows of the query's own words.
        token_count: The number of tokens in the texts that were tokenized.
        from_subwords: The words whose vectors were composed from subwords, as an ordered set.
        unknown: The words and symbols that have no vector, as an ordered set.
    """

    def __init__(self, embeddings: Embeddings) -> None:
        self.embeddings = embeddings
        self.used_rows: set[int] = set()
        self.token_count = 0
        self._spellings: dict[str, str] = {}
        self.from_subwords: dict[str, None] = {}
        self.unknown: dict[str, None] = {}

    def get_fields(self) -> LookupFields:
        """Return the fields of a `LookupResponse`. Call this after the query's last lookup."""
        return {"model": self.embeddings.ref, "spellings": self._spellings, "from_subwords": [*self.from_subwords]}

    def get_lenient_fields(self) -> LenientFields:
        """Return the fields of a `LenientResponse`. Call this after the query's last lookup."""
        return {**self.get_fields(), "unknown": [*self.unknown]}

    def get_spelling(self, word: str) -> str:
        """Return the vocabulary entry that `word` resolved to in this query, or else `word`."""
        return self._spellings.get(word, word)

    def get_used_words(self) -> list[str]:
        """Return the entries and the subword-composed words that the query has used."""
        return [*map(self.embeddings.words.__getitem__, self.used_rows), *self.from_subwords]

    def get_vectors(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Return the dense vectors of `words`.

        Raises:
            UnknownWordError: A word has no vector. The error has no suggestions, because computing them takes
                milliseconds; the caller adds them.
        """
        indices, _, vectors = self.find_vectors(words)
        if len(indices) < len(words):
            raise self._make_unknown_word_error(next(word for word in words if word in self.unknown))
        return to_dense(vectors)

    def get_row(self, word: str) -> int:
        """Return the row of `word`. Raise UnknownWordError if it is not in the vocabulary."""
        if (row := self.find_rows([word])[0]) < 0:
            raise self._make_unknown_word_error(word)
        return row

    def get_directions(self, words: Sequence[str]) -> NDArray[np.float64]:
        """Like `get_vectors`, but return unit vectors. Raise InputError for a zero vector."""
        rows, embeddings = self.find_rows(words), self.embeddings
        self.used_rows.update(rows)
        return embeddings.normalize_vectors(self.get_vectors(words) if -1 in rows else embeddings.vectors[rows], words)

    def find_vectors(self, words: Sequence[str]) -> tuple[list[int], list[int], NDArray[np.float32]]:
        """Look up `words`, and add those without a vector to `unknown`.

        Returns:
            For the words that have a vector: their indices in `words`, their rows (-1 if composed from subwords), and
            their vectors, which are sparse if the model's are.
        """
        rows = self.find_rows(words)
        self.used_rows.update(rows)
        if -1 not in rows:
            return list(range(len(rows))), rows, self.embeddings.get_stored_vectors(rows)
        self.used_rows.discard(-1)
        missing = [word for word, row in zip(words, rows, strict=True) if row < 0]
        composed = {}
        if self.embeddings.composes_words:
            vectors = self.embeddings.compose_from_subwords([word[:MAX_WORD_LENGTH] for word in missing])
            composed = dict(compress(zip(missing, vectors, strict=True), get_nonzero_mask(vectors)))
        self.from_subwords |= dict.fromkeys(composed)
        self.unknown |= {word: None for word in missing if word not in composed}
        indices = [index for index, row in enumerate(rows) if row >= 0 or words[index] in composed]
        rows = [rows[index] for index in indices]
        vectors = self.embeddings.get_stored_vectors(rows)
        for position, index in enumerate(indices if composed else ()):
            if words[index] in composed:
                vectors[position] = composed[words[index]]
        return indices, rows, vectors

    def find_rows(self, words: Sequence[str]) -> list[int]:
        """Return each word's row, or -1 if it is not in the vocabulary."""
        rows, find_entry = [], self.embeddings.find_entry
        for word in words:
            row, spelling = (len(word) <= MAX_WORD_LENGTH and find_entry(word)) or (-1, word)
            if spelling != word:
                self._spellings[str(word)] = spelling
            rows.append(row)
        return rows

    def find_filter_rows(self, words: Sequence[str]) -> list[int]:
        """Return the rows of a filter's known words. They are not marked as used, and subwords do not apply."""
        rows = self.find_rows(words)
        self.unknown |= dict.fromkeys(word for word, row in zip(words, rows, strict=True) if row < 0)
        return [row for row in rows if row >= 0]

    def tokenize(self, text: str) -> list[str]:
        """Return all tokens of `text`, known or not, normalised as the vocabulary's entries are."""
        tokens, dropped_symbols = self.embeddings.split_text(text)
        if dropped_symbols:
            self.unknown |= dict.fromkeys(dropped_symbols)
        tokens = self.embeddings.join_phrases(tokens)
        self.token_count += len(tokens)
        if "'" in text or not text.isascii():
            tokens = [self._strip_clitic(token) if "'" in token else token for token in tokens]
        return tokens

    def get_token_rows(self, text: str) -> NDArray[np.int64]:
        """Return the rows of the known tokens of `text`, in order. Raise UnknownTextError if there are none."""
        tokens = self.tokenize(text)
        distinct = list(dict.fromkeys(tokens))
        rows_by_token = dict(zip(distinct, self.find_rows(distinct), strict=True))
        rows = np.fromiter(map(rows_by_token.__getitem__, tokens), np.int64, len(tokens))
        if len(known_rows := rows[rows >= 0]) < len(rows):
            self.unknown |= {token: None for token, row in rows_by_token.items() if row < 0}
        if not len(known_rows):
            raise self.make_unknown_text_error(text, distinct)
        return known_rows

    def make_unknown_text_error(self, text: str, tokens: Sequence[str]) -> UnknownTextError:
        """Return the error for a `text` whose distinct `tokens`, if it has any, are all unknown."""
        exception = " but stop words" if self.embeddings.tokenizer.stop_words else ""
        cause = f"knows none of its {summarise_words(tokens)}" if tokens else f"finds no token in it{exception}"
        ref = self.embeddings.ref
        return UnknownTextError(f"The text {text[:60]!r} has no vector: {ref} {cause}. Use other words.")

    def get_bag_of_words(self, text: str) -> tuple[list[int], NDArray[np.float32], NDArray[np.float64]]:
        """Return the rows, vectors and relative frequencies of the distinct known tokens of `text`.

        A token with a zero vector counts as unknown.

        Raises:
            UnknownTextError: No token is known.
        """
        tokens = self.tokenize(text)
        token_counts = dict.fromkeys(tokens, 0)
        for token in tokens:
            token_counts[token] += 1
        distinct = list(token_counts)
        indices, rows, vectors = self.find_vectors(distinct)
        if False in (nonzero := get_nonzero_mask(vectors)):
            self.unknown |= {distinct[index]: None for index, kept in zip(indices, nonzero, strict=True) if not kept}
            indices, rows, vectors = [*compress(indices, nonzero)], [*compress(rows, nonzero)], vectors[nonzero]
        if not indices:
            raise self.make_unknown_text_error(text, distinct)
        counts = [token_counts[distinct[index]] for index in indices]
        return rows, vectors, np.array(counts, np.float64) / sum(counts)

    def embed_text(self, text: str, weighting: Weighting) -> NDArray[np.float64]:
        """Return the vector of `text`, from the model's text encoder if it has one, and else by pooling."""
        if self.embeddings.text_encoder:
            return self.embeddings.get_algorithm("texts", TextEncoder).embed_text(self, text, weighting)
        pooling = self.embeddings.pooling if weighting is None else None
        mean = self.compute_mean_vector(text, weighting)
        return pooling.whiten(mean) if pooling else mean

    def compute_mean_vector(self, text: str, weighting: Weighting | Pooling) -> NDArray[np.float64]:
        """Return the weighted mean of the word vectors of `text`. It is not whitened, so it is comparable with them.

        Args:
            text: The text.
            weighting: "mean", "sif", None for the version's own weights, or another version's pooling.

        Raises:
            UnknownTextError: No token is known, or the vectors cancel out.
        """
        if isinstance(encoder := self.embeddings.text_encoder, BatchTextEncoder):
            return encoder.embed_text(self, text, None if isinstance(weighting, Pooling) else weighting)
        (rows, vectors, weights), embeddings = self.get_bag_of_words(text), self.embeddings
        if (weighting := weighting or embeddings.pooling or "mean") != "mean":
            if isinstance(weighting, Pooling) and embeddings.pooling and embeddings.pooling.stem_rows is not None:
                stem_rows = embeddings.pooling.stem_rows.data
                rows = [row if row < 0 else stem_rows[row] for row in rows]
                stem_vectors = embeddings.get_vectors(rows)
                is_replaced = (np.array(rows) >= 0) & stem_vectors.any(axis=1)
                vectors = np.where(is_replaced[:, None], stem_vectors, vectors)
            counts = embeddings.counts.take(rows)
            if -1 in rows:
                counts *= np.array(rows) >= 0
            if isinstance(weighting, Pooling):
                weights *= weighting.compute_weights(counts, embeddings.total_count, compute_norms(vectors))
            else:
                weights *= embeddings.compute_sif_weights(counts)
        mean: NDArray[np.float64] = weights @ vectors
        initial_squared_norm = squared_norm = mean.dot(mean)
        if weighting == "sif":
            mean -= mean.dot(embeddings.common_direction) * embeddings.common_direction
            squared_norm = mean.dot(mean)
        if squared_norm <= initial_squared_norm * CANCELLATION_THRESHOLD**2:
            raise UnknownTextError(f"The text {text[:60]!r} has no vector: its words cancel out. Use other words.")
        return mean

    def _make_unknown_word_error(self, word: str) -> UnknownWordError:
        return UnknownWordError(word, self.embeddings.ref, [], self.embeddings.tokenizer.is_stop_word(word))

    def _strip_clitic(self, token: str) -> str:
        if (base := self.embeddings.strip_clitic(token)) != token and (entry := self.embeddings.find_entry(base)):
            self._spellings[str(token)] = entry[1]
            return entry[1]
        return token


class TextEncoder(Algorithm):
    """Base class for an algorithm that has the ability "texts", and so replaces the mean of word vectors."""

    def embed_text(self, lookup: Lookup, text: str, weighting: Weighting) -> NDArray[np.float64]:
        """Return the vector of `text`, of length `text_dim`, and record its unknown tokens in `lookup`."""
        raise NotImplementedError


class BatchTextEncoder(TextEncoder):
    """A text encoder that embeds many texts in one call, and whose text vectors are in the space of its words."""

    def encode_texts(self, texts: Sequence[str], weighting: Weighting) -> NDArray[np.float32]:
        """Return a unit vector for each text, or zeros if it has no known token, as (texts, text_dim)."""
        raise NotImplementedError

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Return the number of tokens that `encode_texts` pools for each of `texts`."""
        raise NotImplementedError
