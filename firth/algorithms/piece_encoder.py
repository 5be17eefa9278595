"""Encodes texts with a static model's own tokenizer, and finds the whole words among its tokens."""

import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
from model2vec_rs import StaticModel
from numpy.typing import NDArray

from firth.core.limits import MAX_WORD_LENGTH
from firth.errors import InputError
from firth_store.formats.tokenizer_json import list_tokens
from firth_store.pieces import PieceTable

# Byte-level BPE writes each printable Latin-1 byte as itself, and the other bytes as U+0100 and up, in order.
_UNPRINTABLE_BYTES = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_LEVEL_DECODING = {0x100 + index: byte for index, byte in enumerate(_UNPRINTABLE_BYTES)}
_TOKENIZER_CHUNK_SIZE = 64  # model2vec-rs tokenizes up to this many texts without its thread pool.
_SECONDS_PER_CHARACTER = {"wordpiece": 6e-8, "unigram": 2e-7, "tokenizers": 1e-6}  # by tokenizer backend
_NON_ASCII_COST_FACTOR = 2


class PieceEncoder:
    """Runs model2vec-rs on a `PieceTable`, without copying a mapped float32 or int8 table. It is thread-safe.

    Attributes:
        is_parallel: Whether batches use model2vec-rs's global thread pool. The vectors are the same either way.

    Raises:
        ValueError: The tokenizer is malformed, or does not match the arrays.
    """

    def __init__(self, table: PieceTable) -> None:
        self.table, self._settings = table, table.settings
        vectors = table.vectors.astype(np.float32) if table.vectors.dtype == np.float16 else table.vectors
        try:
            self._model = StaticModel.from_arrays(
                table.tokenizer_json.decode(),
                vectors,
                table.settings.normalize,
                table.weights,
                table.mapping,
                table.settings.max_length,
            )
        except BaseException as error:
            if not _is_rust_failure(error):
                raise
            raise ValueError(f"failed to load tokenizer: {error}") from error
        self._tokenizer, self.is_parallel = self._model.tokenizer, True
        self._seconds_per_character = _SECONDS_PER_CHARACTER[self._tokenizer.backend]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the same vectors as model2vec, with the model's own normalisation. Unknown texts get zeros."""
        try:
            vectors = self._model.encode(texts) if self.is_parallel else self._model.encode(texts, batch_size=1)
        except BaseException as error:
            _raise_text_error(error)
        return vectors.astype(np.float16).astype(np.float32) if self._settings.float16_output else vectors

    def encode_units(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Like `encode`, but return unit vectors even if the model does not normalise."""
        vectors = self.encode(texts)
        if not self._settings.normalize:
            norms = np.sqrt(np.vecdot(vectors, vectors))[:, None]
            np.divide(vectors, norms, out=vectors, where=norms > 0)
        return vectors

    def tokenize(self, texts: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Return the token ids that `encode` pools, and offsets: text i has `ids[offsets[i] : offsets[i + 1]]`."""
        return self._tokenize(texts, self._settings.max_length)

    def count_tokens(self, texts: Sequence[str], truncate: bool = True) -> list[int]:
        """Return the number of tokens in each text, without the unknown token. It runs in the calling thread."""
        max_length, token_counts = self._settings.max_length if truncate else None, []
        for start in range(0, len(texts), _TOKENIZER_CHUNK_SIZE):
            offsets = self._tokenize(texts[start : start + _TOKENIZER_CHUNK_SIZE], max_length)[1].tolist()
            token_counts += [end - begin for begin, end in pairwise(offsets)]
        return token_counts

    def estimate_seconds(self, texts: Sequence[str]) -> float:
        """Return the approximate time for one thread to run `encode` and `count_tokens`."""
        character_count = sum(map(len, texts))
        if not all(map(str.isascii, texts)):
            character_count *= _NON_ASCII_COST_FACTOR
        return character_count * self._seconds_per_character

    def find_single_tokens(self, texts: Sequence[str]) -> NDArray[np.int32]:
        """Return the id of each text that is exactly one token, and -1 for the other texts."""
        ids, offsets = self._tokenize(texts, None)
        return np.where(np.diff(offsets) == 1, np.append(ids, np.int32(-1))[offsets[:-1]], -1)

    def list_whole_words(self) -> list[str]:
        """Return the words that are single tokens, without special tokens and markers, roughly by frequency."""
        tokenizer = json.loads(self.table.tokenizer_json)
        special_ids = {token["id"] for token in tokenizer.get("added_tokens") or () if token.get("special")}
        tokens = {token: token_id for token, token_id in list_tokens(tokenizer).items() if token_id not in special_ids}
        ids_by_word = _strip_word_markers(tokenizer, tokens)
        words = [word for word in ids_by_word if word == word.strip() and 0 < len(word) <= MAX_WORD_LENGTH]
        # A token such as "##ing" or "[unused1]" is not a word, because its spelling is tokenized differently.
        ids = np.array([ids_by_word[word] for word in words])
        is_word = (self.find_single_tokens(words) == ids) | (self.find_single_tokens([f" {w}" for w in words]) == ids)
        words = [word for word, is_kept in zip(words, is_word.tolist(), strict=True) if is_kept]
        # Ids follow frequency, except that the alphabet comes first.
        return sorted(words, key=lambda word: (len(word) == 1, ids_by_word[word]))

    def _tokenize(self, texts: Sequence[str], max_length: int | None) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        try:
            return self._tokenizer.tokenize(texts, max_length)
        except BaseException as error:
            _raise_text_error(error)


def _is_rust_failure(error: BaseException) -> bool:
    """A Rust panic is a `BaseException`, whose class cannot be imported."""
    return type(error).__name__ in ("PanicException", "RuntimeError")


def _raise_text_error(error: BaseException) -> NoReturn:
    if not _is_rust_failure(error):
        raise error
    raise InputError(
        f"The model's tokenizer failed on a text ({error}). A tokenizer without an unknown token fails on characters "
        "outside its vocabulary. Remove them from the text, or save the model with an unknown token."
    ) from error


def _strip_word_markers(tokenizer: dict[str, Any], tokens: dict[str, int]) -> dict[str, int]:
    """Return the tokens that the tokenizer marks as starting or ending a word, as text. Without markers, return all."""
    if suffix := tokenizer["model"].get("end_of_word_suffix"):
        marked = {token.removesuffix(suffix): token_id for token, token_id in tokens.items() if token.endswith(suffix)}
    else:
        marked = {}
    steps = json.dumps([tokenizer.get("normalizer"), tokenizer.get("pre_tokenizer")], ensure_ascii=False)
    if '"ByteLevel"' in steps:
        decoded = {}
        for token, token_id in (marked or tokens).items():
            with suppress(UnicodeError):  # The token is part of a multi-byte character.
                decoded[token.translate(_BYTE_LEVEL_DECODING).encode("latin-1").decode()] = token_id
        tokens, marked = decoded, {}
    prefixed = {token[1:]: token_id for token, token_id in tokens.items() if token[:1] in (" ", "▁") and token[1:]}
    return marked or (prefixed if '"ByteLevel"' in steps or "▁" in steps else {}) or tokens
