"""Building the vocabulary of an import: selecting rows, decoding their words and reporting anomalies."""

import codecs
import unicodedata

import numpy as np
from numpy.typing import NDArray

from firth.core.limits import MAX_WORD_LENGTH
from firth.errors import summarise_words
from firth_store.errors import InputError
from firth_store.formats.common import FormatError
from firth_store.formats.vector_file import VectorBlock

_REPLACEMENT = "\ufffd".encode()
_MAX_COLLISIONS = 30  # bounds the U+FFFD characters that are appended to make a word unique
_MIN_TRUNCATED_WORD_BYTES = 48  # word2vec's tools truncate a word at about 50, 60 or 100 bytes.
_MAX_DAMAGED_WORDS, _MAX_DAMAGED_FRACTION = 10, 0.005
_VALID_WORDS_PER_DAMAGED_WORD = 10
_UTF8_LEAD_BYTES = range(0xC2, 0xDF)  # Single-byte encodings have upper-case letters here, which are rare in a word.


def _normalize_word(word: bytes) -> str:
    return unicodedata.normalize("NFC", word.decode(errors="surrogateescape"))


class VocabularyBuilder:
    """Collects the unique, non-empty words of a vector file, block by block.

    Args:
        encoding: The file's encoding.
        limit: The maximum number of words to keep, or None for all.
        is_transcoded: Whether the file's reader has already converted the words to UTF-8.

    Attributes:
        originals: The kept words, as the reader yielded them.
        entries: The kept words, as valid UTF-8.
        duplicates: The words of the rows that were dropped as duplicates.
        damaged: The entries in which U+FFFD replaces undecodable bytes.
    """

    def __init__(self, encoding: str, limit: int | None, *, is_transcoded: bool) -> None:
        self._file_encoding, self._limit = encoding.upper(), limit
        self._encoding = "utf-8" if is_transcoded else encoding
        self._non_ascii_count = 0
        self._undecodable: list[bytes] = []
        self.originals: list[bytes] = []
        self.entries: list[bytes] = []
        self.duplicates: list[str] = []
        self.damaged: list[str] = []
        self._seen: set[bytes] = set()  # `originals`, for fast lookup
        self._changed_entries: set[bytes] = set()
        self._zero_vector_words: list[str] = []
        self._words_with_spaces: list[str] = []
        self._overlong_words: list[str] = []
        self._uncounted_words: list[str] = []
        self._empty_word_count = 0

    @property
    def is_full(self) -> bool:
        """Whether `limit` words have been collected."""
        return self._limit is not None and len(self.entries) >= self._limit

    def add_block(self, block: VectorBlock) -> NDArray[np.float32]:
        """Add a block's new words, up to the limit, and return their vectors."""
        words, vectors = block
        capacity = len(words) if self._limit is None else self._limit - len(self.entries)
        distinct = set(words)
        if len(distinct) == len(words) <= capacity and b"" not in distinct and distinct.isdisjoint(self._seen):
            self._seen |= distinct
        else:
            rows = self._select_rows(words, capacity)
            words, vectors = [words[row] for row in rows], vectors[rows]
        self.originals += words
        joined = b"".join(words)
        added = words if joined.isascii() else [word if word.isascii() else self._make_entry(word) for word in words]
        self.entries += added
        self._zero_vector_words += [added[row].decode() for row in np.flatnonzero(~vectors.any(axis=1))]
        if b" " in joined:
            self._words_with_spaces += [word.decode() for word in added if b" " in word]
        if max(map(len, added), default=0) > MAX_WORD_LENGTH:
            self._overlong_words += [text for word in added if len(text := word.decode()) > MAX_WORD_LENGTH]
        return vectors

    def _select_rows(self, words: list[bytes], max_count: int) -> list[int]:
        """Return the rows whose words are neither empty nor duplicates."""
        rows = list[int]()
        for row, word in enumerate(words):
            if len(rows) == max_count:
                break
            if not word:
                self._empty_word_count += 1
            elif word in self._seen:
                self.duplicates.append(word.decode(self._encoding, "replace"))
            else:
                self._seen.add(word)
                rows.append(row)
        return rows

    def check_encoding(self, *, is_binary: bool) -> None:
        """Distinguish a file with a few damaged words from a file in another encoding.

        Args:
            is_binary: Whether the file has a binary format, in which truncated words are more common.

        Raises:
            FormatError: So many words are undecodable that the encoding must be wrong.
        """
        valid_count = self._non_ascii_count - len(self._undecodable)
        damaged = [word for word in self._undecodable if not self._is_truncated_at_limit(word)]
        has_few_damaged = len(damaged) <= min(_MAX_DAMAGED_WORDS, _MAX_DAMAGED_FRACTION * len(self.entries))
        if has_few_damaged or _VALID_WORDS_PER_DAMAGED_WORD * len(damaged) <= valid_count:
            return
        if len(damaged) <= max(2, valid_count) and len(damaged) < len(self.entries):
            if (is_binary or valid_count) and None not in map(self._decode_truncated, damaged):
                return
            high_bytes = [byte for word in damaged for byte in word[1:] if byte > 0x7F]
            if len(damaged) == len(high_bytes) == 1 and (is_binary or high_bytes[0] in _UTF8_LEAD_BYTES):
                return  # A single byte was lost or changed.
        raise self._make_encoding_error(damaged[0])

    def align_counts(self, counts: dict[bytes, int]) -> NDArray[np.int64]:
        """Return the count of each entry, which is 0 if `counts` lacks it.

        Args:
            counts: Counts by word. A key is either UTF-8 or in the vector file's encoding.

        Raises:
            InputError: `counts` has none of the words.
        """
        entries = self.entries
        aligned = [counts.get(word, counts.get(entry)) for word, entry in zip(self.originals, entries, strict=True)]
        if missing_rows := [row for row, count in enumerate(aligned) if count is None]:
            # The two files may differ in Unicode normalization.
            normalized = {_normalize_word(word): count for word, count in counts.items() if not word.isascii()}
            for row in missing_rows:
                aligned[row] = normalized.get(_normalize_word(entries[row]))
        self._uncounted_words = [entries[row].decode() for row in missing_rows if aligned[row] is None]
        if len(self._uncounted_words) == len(entries):
            raise InputError("The counts include none of the vectors' words. Check that the two files belong together.")
        return np.array([max(0, count or 0) for count in aligned], np.int64)

    def make_notes(self) -> list[str]:
        """Return one message for each kind of anomaly that was found."""
        remedy = " If the file is in another encoding, set `encoding`."
        findings = [
            (self.duplicates, "Dropped as a duplicate of an earlier row", ""),
            (self.damaged, f"Kept with U+FFFD for bytes that are not {self._file_encoding}", remedy),
            (self._zero_vector_words, "Kept with a zero vector, which is never returned as a neighbour", ""),
            (self._words_with_spaces, "Kept with embedded spaces", ""),
            (self._overlong_words, f"Kept, but too long to query (over {MAX_WORD_LENGTH:,} characters)", ""),
            (self._uncounted_words, "Missing from the counts, so given the count 0", ""),
        ]
        notes = [f"{finding}: {summarise_words(words)}.{suffix}" for words, finding, suffix in findings if words]
        if self._empty_word_count:
            notes.append(f"Dropped for having no word: {self._empty_word_count:,} of the rows.")
        return notes

    def _decode_truncated(self, word: bytes) -> str | None:
        """Decode `word` without an incomplete last character. Return None if it has other invalid bytes."""
        try:
            return codecs.getincrementaldecoder(self._encoding)().decode(word, final=False)
        except UnicodeError:
            return None

    def _is_truncated_at_limit(self, word: bytes) -> bool:
        """Return whether `word` ends inside a character, and is too long or non-ASCII to decode by coincidence."""
        text = self._decode_truncated(word)
        return text is not None and (len(word) >= _MIN_TRUNCATED_WORD_BYTES or len(word) - len(text) > 8)

    def _make_encoding_error(self, word: bytes) -> FormatError:
        return FormatError(
            f"{len(self._undecodable):,} of the {len(self.originals):,} words read, such as {word[:30]!r}, are not "
            f"{self._file_encoding}. Set `encoding` to the file's encoding, such as cp1252, cp1251 or gbk."
        )

    def _make_entry(self, word: bytes) -> bytes:
        """Convert a non-ASCII word to valid UTF-8 that differs from every earlier entry."""
        self._non_ascii_count += 1
        try:
            entry, is_intact = word.decode(self._encoding).encode(), True
        except UnicodeError:
            entry, is_intact = word.decode(self._encoding, "replace").encode(errors="replace"), False
            self._undecodable.append(word)
        # Keep words distinct if they differ only in undecodable bytes, so that no vector is lost.
        while entry in self._changed_entries or (not is_intact and entry in self._seen):
            entry, is_intact = entry + _REPLACEMENT, False
            if entry.endswith(_REPLACEMENT * (len(word) + _MAX_COLLISIONS)):
                raise self._make_encoding_error(word)
        if not is_intact:
            self.damaged.append(entry.decode())
        if not is_intact or entry != word:
            self._changed_entries.add(entry)
        return entry
