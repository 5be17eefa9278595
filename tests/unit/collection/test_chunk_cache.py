"""The vectorised chunk lookup agrees with `bytes.split` and a dict."""

from collections import defaultdict
from itertools import count

import numpy as np

from firth.collection.lexical import chunk_cache


def test_numbers_equal_those_of_split_despite_collisions(monkeypatch):
    monkeypatch.setattr(chunk_cache, "_SLOT_BITS", 4)
    rng, numbers = np.random.default_rng(0), defaultdict(count().__next__)
    chunks = [b"a" * length + suffix for length in (0, 6, 7, 8, 14, 15, 16, 40) for suffix in (b"", b"b", b"\xff")]
    cache = chunk_cache.ChunkCache(numbers.__getitem__)
    for size in rng.integers(30, size=100):
        data = b" ".join(chunks[index] for index in rng.integers(len(chunks), size=size))
        assert cache.number_chunks(data).tolist() == [numbers[chunk] for chunk in data.split()]
