"""Counts a corpus's words in bounded memory, while the text is encoded to ids.

When the distinct words exceed the memory limit, they are spilled to a scratch database, and a new segment starts with
ids from 0. SQLite later sums the segments with an external sort. The result does not depend on the limit.
"""

import sqlite3
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firth_trainer.corpus.blocks import Block
from firth_trainer.corpus.encoder import CorpusEncoder
from firth_trainer.numba_utils.constants import LINE_BREAK

RARE = -2  # the token id of a word that is not in the vocabulary
_CHUNK_SIZE = 1 << 20

TokenIds = NDArray[np.int32]
WordFilter = Callable[[str], bool]


class WordCounter:
    """Wraps `encoder`, and spills its words to `scratch_directory` when they exceed half of `memory` bytes.

    Attributes:
        token_count: The number of tokens so far.
        list_token_count: How many of those came from token lists.
    """

    def __init__(self, encoder: CorpusEncoder, memory: int, scratch_directory: Path) -> None:
        self._encoder, self._memory, self._path = encoder, memory, scratch_directory / "words.sqlite"
        self._segments = [(0, 0)]  # the stream offset and the database row at which each segment starts
        self._length = self.token_count = self.list_token_count = 0

    def encode(self, block: Block) -> TokenIds:
        """Return provisional ids for `block`. Concatenate the results, and pass them to `build_vocabulary`."""
        if self._encoder.words.memory_bytes > self._memory // 2:
            self._spill()
        ids = self._encoder.encode(block)
        self._length += len(ids)
        token_count = int(np.count_nonzero(ids >= 0))
        self.token_count += token_count
        self.list_token_count += token_count if isinstance(block, list) else 0
        return ids

    def build_vocabulary(
        self, stream: TokenIds, min_count: int, is_required: WordFilter | None
    ) -> tuple[list[str], NDArray[np.int64]]:
        """Select the vocabulary, and convert `stream` to its ids in place. Other words become RARE.

        Args:
            stream: All results of `encode`, concatenated.
            min_count: The count that a word must reach.
            is_required: Selects words to keep regardless of their count.

        Returns:
            The words in order of first appearance, and their counts.
        """
        if len(self._segments) == 1:
            keep = self._select_in_memory(min_count, is_required)
            remap_ids(stream, np.where(keep, np.cumsum(keep) - 1, RARE))
            return self._encoder.words.get_strings(np.flatnonzero(keep)), self._encoder.counts[: len(keep)][keep]

        kept = self._select_on_disk(min_count, is_required)
        word_ids = {row[0]: index for index, row in enumerate(kept)}
        query = "SELECT word FROM seen WHERE rowid > ? AND rowid <= ? ORDER BY rowid"
        for (start, first_row), (stop, last_row) in pairwise(self._segments):
            rows = self._database.execute(query, (first_row, last_row))
            remap_ids(stream[start:stop], np.fromiter((word_ids.get(word, RARE) for (word,) in rows), np.int32))
        self._database.close()
        self._path.unlink()
        return list(word_ids), np.array([row[1] for row in kept], np.int64)

    def get_frequent_words(self, min_count: int, is_required: WordFilter | None) -> list[str]:
        """Return the words that `build_vocabulary` would select."""
        if len(self._segments) == 1:
            return self._encoder.words.get_strings(np.flatnonzero(self._select_in_memory(min_count, is_required)))
        return [row[0] for row in self._select_on_disk(min_count, is_required)]

    def _select_in_memory(self, min_count: int, is_required: WordFilter | None) -> NDArray[np.bool_]:
        words = self._encoder.words
        keep = self._encoder.counts[: words.count] >= min_count
        if is_required:
            keep |= np.fromiter(map(is_required, words.get_strings(np.arange(words.count))), bool)
        return keep

    def _select_on_disk(self, min_count: int, is_required: WordFilter | None) -> list[tuple[str, int, int]]:
        """Return (word, count, first row id) for each selected word, in order of first appearance."""
        self._spill()
        totals = self._database.execute("SELECT word, sum(count), min(rowid) FROM seen GROUP BY word")
        rows = (row for row in totals if row[1] >= min_count or (is_required and is_required(row[0])))
        return sorted(rows, key=itemgetter(2))

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path, check_same_thread=False)
        directory = str(self._path.parent).replace("'", "''")
        database.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -{self._memory // 4096};"
            f"PRAGMA temp_store_directory = '{directory}'; CREATE TABLE seen (word TEXT, count INTEGER);"
        )
        return database

    def _spill(self) -> None:
        words, counts = self._encoder.words, self._encoder.counts
        with self._database as database:
            for ids in np.array_split(np.arange(words.count), 1 + words.count // 10_000):
                rows = zip(words.get_strings(ids), counts[ids].tolist(), strict=True)
                database.executemany("INSERT INTO seen VALUES (?, ?)", rows)
        self._segments.append((self._length, self._segments[-1][1] + words.count))
        self._encoder.clear_words()


def remap_ids(stream: TokenIds, new_ids: NDArray[np.integer]) -> None:
    """Replace each id i in `stream` with `new_ids[i]`, in place. RARE and LINE_BREAK are unchanged."""
    table = np.concatenate([new_ids, [RARE, LINE_BREAK]]).astype(np.int32)
    for start in range(0, len(stream), _CHUNK_SIZE):
        stream[start : start + _CHUNK_SIZE] = table.take(stream[start : start + _CHUNK_SIZE])
