"""Splits a long text into passages at sentence or word boundaries."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

MAX_PASSAGE_TOKENS = 512
_MAX_WORD_CHARACTERS = 64  # for cutting a run of characters that has no word boundary

TokenCounter = Callable[[Sequence[str]], list[int]]


def split_passages(text: str, count_tokens: TokenCounter) -> list[tuple[int, int]]:
    """Return the character ranges of the passages of `text`. They partition it, so nothing is dropped.

    Passages have similar lengths, of at most `MAX_PASSAGE_TOKENS` tokens. They end between sentences, unless one
    sentence alone exceeds that limit.
    """
    lengths, token_counts = _split_units(text, count_tokens, 0)
    offsets, remaining_count = [0, *accumulate(lengths)], sum(token_counts)
    boundaries, passage_count = [0], 0
    target_count = _get_target_count(remaining_count)
    for offset, unit_count in zip(offsets, token_counts, strict=False):
        exceeds_target = passage_count + unit_count / 2 > target_count
        if passage_count and unit_count and (exceeds_target or passage_count + unit_count > MAX_PASSAGE_TOKENS):
            boundaries.append(offset)
            remaining_count -= passage_count
            passage_count, target_count = 0, _get_target_count(remaining_count)
        passage_count += unit_count
    return list(pairwise([*boundaries, len(text)]))


def _get_target_count(token_count: int) -> float:
    """Return the length of each passage if `token_count` tokens are divided into the fewest equal passages."""
    return token_count / max(1, -(-token_count // MAX_PASSAGE_TOKENS))


def _split_units(text: str, count_tokens: TokenCounter, level: int) -> tuple[list[int], list[int]]:
    """Return the character and token counts of consecutive parts of `text`, each of which fits in a passage."""
    parts = _SPLITTERS[level](text)
    lengths, token_counts = [], []
    for part, token_count in zip(parts, count_tokens(parts), strict=True):
        if token_count > MAX_PASSAGE_TOKENS and level + 1 < len(_SPLITTERS):
            part_lengths, part_counts = _split_units(part, count_tokens, level + 1)
            lengths += part_lengths
            token_counts += part_counts
        else:
            lengths.append(len(part))
            token_counts.append(token_count)
    return lengths, token_counts


def _split_sentences(text: str) -> list[str]:
    from icu4py.breakers import SentenceBreaker

    return _move_spaces(list(SentenceBreaker(text, "en@ss=standard")))


def _split_at_spaces(text: str) -> list[str]:
    first, *others = text.split(" ")
    return [first, *(f" {word}" for word in others)]


def _split_words(text: str) -> list[str]:
    from icu4py.breakers import WordBreaker

    return list(WordBreaker(text, "en"))


def _split_characters(text: str) -> list[str]:
    return [text[start : start + _MAX_WORD_CHARACTERS] for start in range(0, len(text), _MAX_WORD_CHARACTERS)]


def _move_spaces(parts: list[str]) -> list[str]:
    """Move each part's last space to the next part, because byte-level tokenizers attach a space to the next word."""
    for index in range(len(parts) - 1):
        if parts[index].endswith(" "):
            parts[index], parts[index + 1] = parts[index][:-1], f" {parts[index + 1]}"
    return parts


_SPLITTERS = (_split_sentences, _split_at_spaces, _split_words, _split_characters)
