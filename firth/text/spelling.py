"""Resolves a query's words and phrases to vocabulary entries."""

import unicodedata
from collections.abc import Callable, Iterator

from firth.errors import InputError
from firth.text.tokenizer import Token, Tokenizer, is_unicode, list_fallback_spellings

RowFinder = Callable[[str], int | None]  # exact lookup of a spelling's row


def find_entry(find_row: RowFinder, tokenizer: Tokenizer, word: str) -> tuple[int, str] | None:
    """Return the row and spelling of the entry for `word`, or None if it has none or is a stop word.

    The candidates are, in order: the word's stem or lemma, the word itself, and its fallback spellings.

    Raises:
        InputError: `word` contains lone surrogates.
    """
    if not word.isascii() and not is_unicode(word):
        raise InputError(f"{word!a} is not valid Unicode. Check the encoding of your terminal or client.")
    # The stem comes first: the query "provision" means the entry "provis", not the stem of "provisional".
    if tokenizer.has_morphology:
        if not (reduced := tokenizer.normalise_word(word)):  # a stop word
            return None
        if (row := find_row(reduced)) is not None:
            return row, Token(reduced)
    if (row := find_row(word)) is not None:
        return row, word
    spellings = (spelling for spelling in dict.fromkeys(_iter_spellings(tokenizer, word)) if spelling != word)
    return next(((row, spelling) for spelling in spellings if (row := find_row(spelling)) is not None), None)


def _iter_spellings(tokenizer: Tokenizer, word: str) -> Iterator[str]:
    if tokenizer.has_options:
        yield tokenizer.normalise_word(word)
    for spelling in list_fallback_spellings(word, tokenizer):
        yield spelling
        if not word.isascii():  # An imported entry may use combining accents.
            yield unicodedata.normalize("NFD", spelling)
    if tokenizer.phrase_words > 1 and len(tokens := tokenizer.tokenize(word)) > 1:  # St. Louis, ice-cream
        yield "_".join(tokens)


def join_phrases(find_row: RowFinder, tokenizer: Tokenizer, tokens: list[str]) -> list[str]:
    """Join `tokens` into the vocabulary's phrases, by greedy longest match from the left."""
    joined, start = [], 0
    while start < len(tokens):
        for length in range(min(tokenizer.phrase_words, len(tokens) - start), 0, -1):
            phrase = "_".join(tokens[start : start + length])
            if length == 1 or find_row(tokenizer.apply_case(phrase)) is not None:
                break
        joined.append(Token(phrase) if tokenizer.has_morphology else phrase)
        start += length
    return joined
