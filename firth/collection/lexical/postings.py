"""A segment's inverted index: a SciPy CSC matrix of term frequencies, and a table from words to its columns.

The index stores frequencies, not BM25 weights, because the weights depend on the other segments. The table has each
word as well as each term, so a word that was indexed keeps its term even if a later stemmer reduces it differently.
"""

from array import array
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firth.collection.lexical.analysis import TEXT_SEPARATOR, Analyzer, LexicalSettings, normalize_ascii
from firth.collection.lexical.chunk_cache import ChunkCache
from firth.utils.arrays import concatenate_ranges
from firth_store.draft import Draft
from firth_store.version import Version

# Array names, after the segment's prefix.
_KEYS, _STARTS, _ROWS = "lexical.keys", "lexical.starts", "lexical.rows"
_FREQUENCIES, _LENGTHS = "lexical.frequencies", "lexical.lengths"

_MAX_FREQUENCY = 255  # BM25 has saturated long before this.
_MAX_CACHED_CHUNKS = 1 << 20
_WORD_TAG, _TERM_TAG = "w", "t"


def _hash_key(key: str) -> bytes:
    return blake2b(key.encode(), digest_size=8).digest()


class _ChunkTable(dict[bytes, int]):
    """Numbers chunks as they occur. Chunk i has the columns `columns[starts[i] : starts[i + 1]]`."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self.word_columns: dict[str, int] = {}
        self.term_columns: dict[str, int] = {}
        self.reset()

    def reset(self) -> None:
        """Forget the chunks, but not the words and terms."""
        self.clear()
        self[TEXT_SEPARATOR], self.starts, self.columns = 0, array("q", [0, 0]), array("i")

    def __missing__(self, chunk: bytes) -> int:
        for word in self._analyzer.split_chunk(chunk):
            if (column := self.word_columns.get(word)) is None:
                term = self._analyzer.reduce_word(word)
                column = self.word_columns[word] = self.term_columns.setdefault(term, len(self.term_columns))
            self.columns.append(column)
        self.starts.append(len(self.columns))
        number = self[chunk] = len(self)
        return number


class LexicalWriter:
    """Builds one segment's inverted index. It holds about 10 bytes for each distinct term of each record."""

    def __init__(self, draft: Draft, prefix: str, settings: LexicalSettings) -> None:
        self._draft, self._prefix, self._chunks = draft, prefix, _ChunkTable(Analyzer(settings))
        self._cache = ChunkCache(self._chunks.__getitem__)
        # The records' rows of a CSR matrix, and their numbers of words.
        self._sizes, self._columns, self._frequencies, self._lengths = array("i"), array("i"), array("B"), array("i")

    def add(self, texts: Sequence[str]) -> None:
        """Add the next records' texts."""
        table = self._chunks
        if len(table) > _MAX_CACHED_CHUNKS:
            table.reset()
            self._cache = ChunkCache(table.__getitem__)
        numbers = self._cache.number_chunks((b" %b " % TEXT_SEPARATOR).join(map(normalize_ascii, texts)))
        starts = np.frombuffer(table.starts, np.int64)
        firsts = starts.take(numbers)
        counts = starts[1:].take(numbers) - firsts
        positions = concatenate_ranges(firsts, counts)
        rows = np.repeat((numbers == 0).cumsum(), counts)
        cells, frequencies = np.unique(
            rows << 32 | np.frombuffer(table.columns, np.int32)[positions], return_counts=True
        )
        self._lengths.frombytes(np.bincount(rows, minlength=len(texts)).astype(np.int32).tobytes())
        self._sizes.frombytes(np.bincount(cells >> 32, minlength=len(texts)).astype(np.int32).tobytes())
        self._columns.frombytes(cells.astype(np.int32).tobytes())
        self._frequencies.frombytes(frequencies.clip(max=_MAX_FREQUENCY).astype(np.uint8).tobytes())

    def finish(self) -> None:
        """Write the index."""
        from scipy.sparse import csr_array

        table = self._chunks
        table.reset()
        offsets = np.append(0, np.cumsum(self._sizes, dtype=np.int64))
        offsets = offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets  # SciPy would widen the columns too.
        cells = np.frombuffer(self._frequencies, np.uint8), np.frombuffer(self._columns, np.int32), offsets
        matrix = csr_array(cells, shape=(len(self._sizes), len(table.term_columns))).tocsc()
        keys = [*map(_WORD_TAG.__add__, table.word_columns), *map(_TERM_TAG.__add__, table.term_columns)]
        hashes = np.frombuffer(b"".join(map(_hash_key, keys)), "<i8")
        columns = np.array([*table.word_columns.values(), *table.term_columns.values()], np.int64)
        order = hashes.argsort()
        arrays: dict[str, NDArray[Any]] = {
            _KEYS: np.concatenate([hashes[order], columns[order]]),
            _STARTS: matrix.indptr.astype(np.int64),
            _ROWS: matrix.indices.astype(np.int32, copy=False),
            _FREQUENCIES: matrix.data,
            _LENGTHS: np.frombuffer(self._lengths, np.int32),
        }
        for name, values in arrays.items():
            self._draft.add_array(self._prefix + name, values)


class LexicalIndex:
    """One segment's memory-mapped inverted index.

    Attributes:
        lengths: Each row's number of words, without stop words.
    """

    def __init__(self, version: Version, prefix: str, row_count: int) -> None:
        self._version, self._prefix = version, prefix
        self.lengths: NDArray[np.int32] = version.load_array(prefix + _LENGTHS, np.int32, row_count)
        self._hashes, self._columns = np.array_split(version.load_array(prefix + _KEYS, np.int64), 2)
        self._starts = version.load_array(prefix + _STARTS, np.int64)
        self._rows = version.load_array(prefix + _ROWS, np.int32)
        self._frequencies = version.load_array(prefix + _FREQUENCIES, np.uint8, len(self._rows))

    def find_postings(self, word: str, term: str) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
        """Return the rows that contain the term of `word`, and its frequencies. `term` applies to an unseen word."""
        for key in (_WORD_TAG + word, _TERM_TAG + term):
            key_hash = int.from_bytes(_hash_key(key), "little", signed=True)
            if (index := self._hashes.searchsorted(key_hash)) < len(self._hashes) and self._hashes[index] == key_hash:
                column = self._columns[index]
                cells = slice(self._starts[column], self._starts[column + 1])
                return self._rows[cells], self._frequencies[cells]
        return self._rows[:0], self._frequencies[:0]

    def check_files(self) -> None:
        """Raise DamagedVersionError unless the files, which may come from an untrusted store, are safe to query."""
        starts = self._starts
        checks = (
            len(self._hashes) == len(self._columns) and len(starts) > 0 and (starts[1:] >= starts[:-1]).all(),
            self._columns.min(initial=0) >= 0 and self._columns.max(initial=-1) < len(starts) - 1,
            self._rows.min(initial=0) >= 0 and self._rows.max(initial=0) < len(self.lengths),
            self.lengths.min() >= 0 and self._frequencies.all(),
        )
        if not all(checks):
            raise self._version.make_damaged_error(f"the lexical index of {self._prefix.removesuffix('.')} is invalid")
