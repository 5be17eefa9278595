"""The per-word cache, which must not retain long user input."""

from firth.utils.cache import memoize_by_word


def test_word_cache_skips_long_words():
    calls = []
    cached = memoize_by_word(calls.append)
    for word in ("a", "a", "b" * 100, "b" * 100):
        cached(word)
    assert calls == ["a", "b" * 100, "b" * 100]
