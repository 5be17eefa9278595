"""Memoisation of per-word results. Natural text repeats its words, so the hit rate is high."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

Result = TypeVar("Result")

_MAX_CACHED_WORDS = 65_536
_MAX_CACHED_LENGTH = 64  # characters; without this limit, a client could exhaust memory by sending long words


def memoize_by_word(function: Callable[[str], Result], typed: bool = False) -> Callable[[str], Result]:
    """Wrap `function` in an LRU cache that long words bypass. With `typed`, subclasses of str are cached separately."""
    cached = lru_cache(_MAX_CACHED_WORDS, typed)(function)
    return lambda word: cached(word) if len(word) <= _MAX_CACHED_LENGTH else function(word)
