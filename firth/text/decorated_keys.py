"""Finds a word among keys that add a prefix or a tag to it, such as /c/en/tea_pot, ENTITY/Paris or дом_NOUN."""

import re
from collections import Counter

from firth.text.tokenizer import list_fallback_spellings
from firth_store.vocabulary import Vocabulary

Decoration = tuple[str, str]  # (prefix, suffix)

_FIRST_KEY_COUNT = 2_000
_SAMPLED_KEY_COUNT = 10_000
_MAX_DECORATIONS = 200
_MAX_KEY_LENGTH = 200
_PREFIX = re.compile(r"(?:/?[\w.:-]*/)+(?=.)|\w+:+(?=.)|__label__|##|[▁Ġ]")
_SUFFIX = re.compile(
    r"(?<=.)(?:[_|/#:]+[A-Z][A-Z_$]*\d*|[|#][a-z\d]+|[_/-](?:[nvajr]|nn|noun|verb|adj|adv)|\.[nvasr]\.\d\d|</w>)$"
)


def find_decorations(vocabulary: Vocabulary) -> list[Decoration]:
    """Return the most common decorations in a sample of the keys. Time and memory do not grow with the vocabulary."""
    stride = 1 + len(vocabulary) // _SAMPLED_KEY_COUNT
    rows = dict.fromkeys([*range(min(len(vocabulary), _FIRST_KEY_COUNT)), *vocabulary.order[::stride]])
    counts = Counter(_split_key(vocabulary[row])[0] for row in rows)
    return [
        (prefix, suffix)
        for (prefix, suffix), count in counts.most_common(_MAX_DECORATIONS)
        # A single key such as and/or does not make `and/` a prefix.
        if (prefix or suffix) and (count > 1 or not re.fullmatch(r"[a-z\d]+[/:]", prefix))
    ]


def find_decorated_rows(vocabulary: Vocabulary, decorations: list[Decoration], word: str) -> list[int]:
    """Return the rows of the keys that are `word` with one of `decorations`, the closest spelling first."""
    if not decorations:
        return []
    joined, lowered = list_fallback_spellings(word)
    spellings = [word, joined, lowered, lowered.capitalize(), lowered.title(), _split_key(joined)[1]]
    rows: list[int] = []
    for spelling in dict.fromkeys(spellings):
        candidate_rows = (vocabulary.find_row(prefix + spelling + suffix) for prefix, suffix in decorations)
        rows += sorted(row for row in candidate_rows if row is not None)
    return list(dict.fromkeys(rows))


def _split_key(key: str) -> tuple[Decoration, str]:
    if (key.isalnum() and not key.startswith("Ġ")) or len(key) > _MAX_KEY_LENGTH:
        return ("", ""), key
    suffix = match[0] if (match := _SUFFIX.search(key)) else ""
    stem = key.removesuffix(suffix)
    prefix = match[0] if (match := _PREFIX.match(stem)) else ""
    return (prefix, suffix), stem.removeprefix(prefix)
