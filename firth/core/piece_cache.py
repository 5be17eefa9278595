"""Caches the token ids of whitespace-separated pieces of text, so that a repeated piece costs one dictionary lookup."""

import math
import struct
from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate, count

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup

_MAX_CACHE_BYTES = 32 << 20
_ENTRY_BYTES = 128  # the overhead of a dictionary slot, a string and a short value
_MAX_CACHED_LENGTH = 64  # characters
_ID_FORMAT = struct.Struct("i")


class TokenKind(IntEnum):
    """Why a token has no usable row. `Lookup` lists unknown tokens in this order."""

    SYMBOL = 0  # a symbol that the tokenizer drops, and that does not count as a token
    MISSING = 1  # not in the vocabulary, although subwords may give it a vector
    ZERO_VECTOR = 2


class PieceCache(dict[str, bytes]):
    """Maps a piece to the packed int32 ids of its tokens. Thread-safe. Its owner replaces it once it `is_full`.

    A token's id is its row. Any other token gets an id of at least the vocabulary size.

    Attributes:
        other_tokens: The kind and spelling of each id that is not a row.
    """

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings, self._inverse_norms = embeddings, embeddings.searcher.inverse_norms.data
        self._split_pieces = embeddings.splitter.get_piece_splitter()
        self._find_plain_word = embeddings.splitter.find_plain_word
        self._find_exact_row = embeddings.entry_index.find_row
        self._checks_sentences = bool(embeddings.tokenizer_probes and embeddings.tokenizer_probes.splits_sentences)
        self.other_tokens: dict[int, tuple[TokenKind, str]] = {}
        self._other_ids: dict[tuple[TokenKind, str], bytes] = {}
        self._next_id, self._size = count(len(embeddings.words)), 0

    @property
    def is_full(self) -> bool:
        """Whether the estimated memory use exceeds its limit."""
        return self._size > _MAX_CACHE_BYTES

    def encode_texts(self, texts: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return the concatenated token ids of `texts`, and the `len(texts) + 1` offsets that delimit each text's."""
        embeddings, join, get_ids = self._embeddings, b"".join, self.__getitem__
        if self._checks_sentences:  # A cached piece would skip this check. The others depend only on non-ASCII pieces.
            for text in texts:
                embeddings.check_tokenizer_drift(text)
        if split_pieces := self._split_pieces:
            packed = [join(map(get_ids, split_pieces(text))) for text in texts]
        else:
            packed = list(map(self._encode_text, texts))
        offsets = np.array([0, *accumulate([len(ids) >> 2 for ids in packed])], np.int32)
        return np.frombuffer(join(packed), np.int32), offsets

    def __missing__(self, piece: str) -> bytes:
        if len(piece) > _MAX_CACHED_LENGTH:
            return self._encode_text(piece)
        if (word := self._find_plain_word(piece)) is None:
            ids = self._encode_text(piece)
        else:
            ids = self._encode_plain_word(word) if word == piece else self[word]
        self[piece] = ids
        self._size += _ENTRY_BYTES + len(piece) + len(ids)
        return ids

    def _encode_plain_word(self, word: str) -> bytes:
        """Resolve an ASCII word as `find_entry` does: by its own spelling, or else in lower case."""
        if (row := self._find_exact_row(word)) is not None:
            return self._encode_token(word, row)
        if word == (lower := word.lower()):
            return self._encode_other(TokenKind.MISSING, word)
        other = self.other_tokens.get(_ID_FORMAT.unpack(self[lower])[0])
        return self._encode_other(other[0], word) if other else self[lower]

    def _encode_text(self, text: str) -> bytes:
        lookup = Lookup(self._embeddings)
        tokens = lookup.tokenize(text)
        symbol_ids = [self._encode_other(TokenKind.SYMBOL, symbol) for symbol in lookup.unknown]
        return b"".join([*symbol_ids, *map(self._encode_token, tokens, lookup.find_rows(tokens))])

    def _encode_token(self, token: str, row: int) -> bytes:
        if row < 0:
            return self._encode_other(TokenKind.MISSING, token)
        if math.isnan(self._inverse_norms[row]):
            return self._encode_other(TokenKind.ZERO_VECTOR, token)
        return _ID_FORMAT.pack(row)

    def _encode_other(self, kind: TokenKind, token: str) -> bytes:
        if (ids := self._other_ids.get(key := (kind, token))) is None:
            self.other_tokens[token_id := next(self._next_id)] = key
            ids = self._other_ids[key] = _ID_FORMAT.pack(token_id)
            self._size += 2 * _ENTRY_BYTES + 4 * len(token)
        return ids
