"""Inflection paradigms of English nouns, verbs and adjectives, from LemmInflect's table of the SPECIALIST Lexicon."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from typing import NamedTuple

# The word lists in this module are model-written.
_BEFORE_NOUNS = frozenset(
    "a an the my your his her its our their no any some each every another of in on at by for from with into about "  # noqa: SIM905
    "under over between through without".split()
)
_BEFORE_VERBS = frozenset(
    "i you he she it we they who which to not never can cannot could may might must shall should will would please "  # noqa: SIM905
    "don't doesn't didn't can't won't couldn't wouldn't shouldn't i'll we'll you'll i'd".split()
)
# These are never inflected, although the table has rare nouns, verbs or adjectives with the same spelling.
_FUNCTION_WORDS = (_BEFORE_NOUNS | _BEFORE_VERBS) | frozenset(
    "all and as back but down even here how if just me more most much now off one only or other out so still than "  # noqa: SIM905
    "that then there this till too up us very well what when where while why yes".split()
)


class Paradigm(NamedTuple):
    """The inflected forms of one lemma with one part of speech."""

    lemma: str
    tag: str  # NOUN, VERB or ADJ
    forms: tuple[str, ...]  # The lemma is first.


_BE = Paradigm("be", "VERB", ("be", "am", "is", "are", "was", "were", "been", "being"))  # missing from the table


def get_paradigms(word: str) -> Sequence[Paradigm]:
    """Return every paradigm that contains the lower-case `word`."""
    return () if word in _FUNCTION_WORDS else _load_paradigms().get(word, ())


def guess_paradigm(previous_word: str, word: str, next_word: str) -> Paradigm | None:
    """Return the most likely paradigm of `word`, given its lower-case neighbours, or None if it has none.

    This is a heuristic, because a part-of-speech tagger would add hundreds of megabytes to a server.
    """
    if previous_word in _BEFORE_VERBS:
        order = ["VERB", "NOUN", "ADJ"]
    elif previous_word in _BEFORE_NOUNS and not any(paradigm.tag == "NOUN" for paradigm in get_paradigms(next_word)):
        order = ["NOUN", "ADJ", "VERB"]
    elif previous_word not in _BEFORE_NOUNS and (word.endswith(("ed", "ing")) or _is_likely_verb(word, next_word)):
        order = ["VERB", "ADJ", "NOUN"]
    else:
        order = ["ADJ", "NOUN", "VERB"]
    # A word that is both a lemma and an irregular form is usually the latter: saw, found, fell.
    return min(get_paradigms(word), key=lambda entry: (order.index(entry.tag), entry.lemma == word), default=None)


def _is_likely_verb(word: str, next_word: str) -> bool:
    paradigms = get_paradigms(word)
    has_object = next_word in {"a", "an", "the", "my", "your", "his", "our", "their", "me", "him", "us", "them"}
    is_irregular = any(paradigm.tag == "VERB" and not word.startswith(paradigm.lemma[:-1]) for paradigm in paradigms)
    return has_object or is_irregular or any(paradigm.lemma in {"be", "have", "do"} for paradigm in paradigms)


@cache
def _load_paradigms() -> dict[str, list[Paradigm]]:
    """Read LemmInflect's data file directly, because importing that package imports spaCy and then torch."""
    path = distribution("lemminflect").locate_file("lemminflect/resources/infl_lu.csv.gz")
    paradigms = defaultdict(list, {form: [_BE] for form in _BE.forms})
    with gzip.open(str(path), "rt", encoding="utf-8") as file:
        for lemma, category, *cells in csv.reader(file):
            if category != "adv" and lemma.islower():
                forms = tuple(dict.fromkeys([lemma, *(cell.partition("/")[0] for cell in cells if cell)]))
                for form in forms:
                    if form not in _BE.forms or form == "being":
                        paradigms[form].append(Paradigm(lemma, category.upper(), forms))
    return dict(paradigms)
