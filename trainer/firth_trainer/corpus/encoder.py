"""Converts blocks of text to word ids, with a cache that avoids most calls to the tokenizer.

A piece is a string between spaces, such as "however,". Pieces repeat, and always give the same tokens. So one kernel
interns the pieces, the tokenizer runs once on each distinct piece, and another kernel expands piece ids to word ids.
In a token block, each token is one piece, and is never split.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from firth.core.limits import MAX_WORD_LENGTH
from firth.text.tokenizer import Tokenizer, find_unsegmented_runs, is_unicode
from firth_store.errors import InputError
from firth_trainer.corpus.blocks import Block
from firth_trainer.corpus.interner import END_OF_CONTEXT, Interner, ensure_capacity
from firth_trainer.numba_utils.constants import LINE_BREAK
from firth_trainer.numba_utils.jit import kernel

_MAX_UNSEGMENTED_FRACTION = 0.1  # of the characters in distinct pieces
_MIN_SENTENCE_SPACES = 4
SPLIT_LISTS_REMEDY = "Each element of a list is one token. If the elements are running text, use `split_lists=True`."


class CorpusEncoder:
    """Encodes blocks and counts their words.

    Args:
        tokenizer: Splits pieces into words.
        memory: The size limit of the piece cache, in bytes. The caller limits `words` by calling `clear_words`.
        normalise_token: Maps a token of a token block to its word, or to "" to drop it.
        tokenize_lines: Replaces `tokenizer.separate_tokens`. It receives one piece on each line.

    Attributes:
        words: The distinct words so far.
        counts: The count of each word id. It may have unused entries at the end.
        sentence_like_count: The number of distinct tokens in token blocks that resemble sentences.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        memory: int,
        normalise_token: Callable[[str], str] = str,
        tokenize_lines: Callable[[str], str] | None = None,
    ) -> None:
        self._tokenizer, self._memory, self._normalise_token = tokenizer, memory, normalise_token
        self._tokenize_lines = tokenize_lines or tokenizer.separate_tokens
        self._has_token_pieces = False
        self.sentence_like_count = self._character_count = self._unsegmented_count = 0
        self.clear_words()

    def clear_words(self) -> None:
        """Discard all words and counts. Word ids restart at 0."""
        self.words = Interner()
        self.counts = np.zeros(1, np.int64)
        self._clear_pieces()

    def encode(self, block: Block) -> NDArray[np.int32]:
        """Return the word ids of `block`, with LINE_BREAK after each context, and add them to `counts`.

        Raises:
            InputError: A list element is invalid, or the whitespace tokenizer was given unsegmented text.
        """
        if self._pieces.memory_bytes > self._memory or self._has_token_pieces != isinstance(block, list):
            self._clear_pieces()
        self._has_token_pieces, first_new_id = isinstance(block, list), self._pieces.count
        if isinstance(block, str):
            pieces = self._pieces.intern_text(block)
            self._store_pieces(first_new_id, self._tokenize_pieces(first_new_id))
        else:
            pieces = self._intern_tokens(block)
            self._store_pieces(first_new_id, self._normalise_tokens(first_new_id))
        self.counts = ensure_capacity(self.counts, self.words.count)
        expanded = np.empty(_get_expanded_length(pieces, self._piece_starts), np.int32)
        _expand_pieces(pieces, self._piece_starts, self._piece_words, self.counts, expanded)
        return expanded

    def _check_segmented(self, pieces: str) -> None:
        runs = find_unsegmented_runs(pieces)
        self._character_count += len(pieces)
        self._unsegmented_count += sum(map(len, runs))
        if self._unsegmented_count > _MAX_UNSEGMENTED_FRACTION * self._character_count:
            raise InputError(
                f"The corpus has text without spaces between words, such as {runs[0][:30]!r}, so "
                '`tokenizer="whitespace"` would treat whole sentences as words. Use `tokenizer="words"`, which '
                "segments Chinese, Japanese and Thai, or segment the text first."
            )

    def _clear_pieces(self) -> None:
        self._pieces = Interner()
        self._piece_words = np.zeros(1, np.int32)  # each piece's word ids, followed by LINE_BREAK
        self._piece_starts = np.zeros(1, np.int64)

    def _intern_tokens(self, tokens: list[str]) -> NDArray[np.int32]:
        try:
            return self._pieces.intern_tokens(tokens)
        except UnicodeError as error:
            invalid = next(token for token in tokens if "\0" in token or not is_unicode(token))
            raise InputError(
                f"The list element {invalid[:60]!a} contains NUL or a lone surrogate. Remove it from the corpus."
            ) from error

    def _normalise_tokens(self, first_new_id: int) -> NDArray[np.int32]:
        words = []
        for token in self._pieces.get_strings(np.arange(first_new_id, self._pieces.count)):
            if len(token) > MAX_WORD_LENGTH:
                raise InputError(
                    f"The list element that starts with {token[:40]!r} has over {MAX_WORD_LENGTH:,} characters, the "
                    f"limit for a word in a query. {SPLIT_LISTS_REMEDY}"
                )
            self.sentence_like_count += token.count(" ") >= _MIN_SENTENCE_SPACES or bool(find_unsegmented_runs(token))
            word = self._normalise_token(token)
            words += [word, END_OF_CONTEXT] if word else [END_OF_CONTEXT]
        return self.words.intern_tokens(words)

    def _tokenize_pieces(self, first_new_id: int) -> NDArray[np.int32]:
        pieces = self._pieces.get_lines(first_new_id)
        if self._tokenizer.name == "whitespace":
            self._check_segmented(pieces)
        return self.words.intern_text(self._tokenize_lines(pieces))

    def _store_pieces(self, first_new_id: int, words: NDArray[np.int32]) -> None:
        """Append new pieces to the cache. `words` has each piece's word ids, followed by LINE_BREAK."""
        offset, count = self._piece_starts[first_new_id], self._pieces.count
        self._piece_words = ensure_capacity(self._piece_words, offset + len(words))
        self._piece_words[offset : offset + len(words)] = words
        self._piece_starts = ensure_capacity(self._piece_starts, count + 1)
        self._piece_starts[first_new_id + 1 : count + 1] = offset + 1 + np.flatnonzero(words == LINE_BREAK)


@kernel
def _get_expanded_length(pieces: NDArray[np.int32], starts: NDArray[np.int64]) -> int:
    length = 0
    for piece in pieces:
        length += 1 if piece == LINE_BREAK else starts[piece + 1] - starts[piece] - 1
    return length


@kernel
def _expand_pieces(
    pieces: NDArray[np.int32],
    starts: NDArray[np.int64],
    words: NDArray[np.int32],
    counts: NDArray[np.int64],
    expanded: NDArray[np.int32],
) -> None:
    """Write the word ids of `pieces` to `expanded`, and increment their `counts`."""
    length = 0
    for piece in pieces:
        if piece == LINE_BREAK:
            expanded[length] = LINE_BREAK
            length += 1
            continue
        for index in range(starts[piece], starts[piece + 1] - 1):
            expanded[length] = words[index]
            counts[words[index]] += 1
            length += 1
