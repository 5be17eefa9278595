"""Character offsets of a text's tokens."""

import re
from collections.abc import Iterable, Iterator

from firth.text.tokenizer import Tokenizer

_NON_WHITESPACE = re.compile(r"\S+")
_APOSTROPHES = str.maketrans("\u2019\u02bc", "''")


def find_token_offsets(tokens: Iterable[str], text: str, tokenizer: Tokenizer) -> Iterator[tuple[int, int]]:
    """Yield the start and end offset in `text` of each of its `tokens`, which may be stems or joined phrases."""
    words = _locate_words(text, tokenizer)
    for token in tokens:
        fallback = (len(token), len(text), len(text))
        length, start, end = next(words, fallback)
        while length < len(token):  # The token is a phrase.
            next_length, _, end = next(words, fallback)
            length += 1 + next_length
        yield start, end


def _locate_words(text: str, tokenizer: Tokenizer) -> Iterator[tuple[int, int, int]]:
    """Yield each word's length as a token, and its start and end offsets. No tokenizer rule spans whitespace."""
    splitter = Tokenizer(name=tokenizer.name, lowercase=False, rules=tokenizer.rules, normalise=tokenizer.normalise)
    for match in _NON_WHITESPACE.finditer(text):
        chunk, offset = match[0].translate(_APOSTROPHES), 0
        for word in splitter.tokenize(match[0]):
            if (index := chunk.find(word, offset)) < 0:  # Normalisation changed the word: use the rest of the chunk.
                start, end = match.start() + offset, match.end()
            else:
                offset = index + len(word)
                start, end = match.start() + index, match.start() + offset
            yield from ((len(token), start, end) for token in tokenizer.tokenize(word))
