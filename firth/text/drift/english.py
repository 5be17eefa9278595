"""Reproduces another release's English stems, and infers that release for a version without word forms.

PyStemmer 3.1 added "inter" to the prefixes after which the algorithm's region R1 begins. Either release reproduces
the other's stem if that prefix is replaced: 3.1 has no rule for "imter", and 3.0 has the same rule for "gener".
It also stems "skis" to "ski", where 3.0 leaves it unchanged.
"""

from functools import cached_property

import numpy as np

from firth.text.morphology import Reduction
from firth.text.tokenizer import Tokenizer, get_reduction
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary

_PREFIX = "inter"
_ENGLISH_TOKENIZER = Tokenizer(stem="en")
# Stems that only that release gives for English words, such as interval, interstate and interfere.
_MARKER_STEMS = {
    "3.0": ("interv", "interst", "interf", "interc", "skis"),
    "3.1": ("internat", "internal", "interval", "interstat", "internment"),
}


def has_english_stems(tokenizer: Tokenizer) -> bool:
    """Return whether `tokenizer` applies the English stemmer and no lemmatiser."""
    return tokenizer.stem in ("en", "eng", "english") and not tokenizer.lemmatise


def detect_installed_release() -> str:
    """Return the release that the installed stemmer behaves like."""
    return "3.0" if get_reduction(_ENGLISH_TOKENIZER)("international") == "intern" else "3.1"


def stem_as_release(token: str, installed: Reduction, release: str | None) -> str:
    """Return the stem that `release` gives if it is "3.0" or "3.1", and otherwise the installed stemmer's."""
    if (_PREFIX in token or "skis" in token) and release in _MARKER_STEMS and release != detect_installed_release():
        return _stem_as_other_release(token, installed)
    return installed(token)


def _stem_as_other_release(token: str, installed: Reduction) -> str:
    stems = installed(token).split("_")
    if len(parts := token.split("_")) != len(stems) or stems == [""]:  # a stop word
        return installed(token)
    installed_release = detect_installed_release()
    substitute = "gener" if installed_release == "3.0" else "imter"
    for index, part in enumerate(parts):
        if part == "skis":
            stems[index] = "ski" if installed_release == "3.0" else part
        # The trailing underscore keeps the substitute from matching a stop word.
        if part.startswith(_PREFIX) and (stem := installed(f"{substitute}{part[len(_PREFIX) :]}_")[:-1]):
            stems[index] = _PREFIX[: len(stem)] + stem[len(_PREFIX) :]
    return "_".join(stems)


class EnglishStemInference:
    """A `ReductionHook` for a version that stores no word forms. It infers the release from the vocabulary."""

    def __init__(self, version: Version, words: Vocabulary, tokenizer: Tokenizer) -> None:
        self._version, self._words, self._tokenizer = version, words, tokenizer

    def reduce_token(self, token: str, installed: Reduction) -> str:
        """Return the stem of `token` under the inferred release, or under the installed one if that is unknown."""
        return stem_as_release(token, installed, self.training_release)

    def find_alternative_rows(self, word: str) -> list[int]:
        """Return the row that `word` has under the release that is not installed, if the vocabulary allows either."""
        if self.training_release or not word.startswith(_PREFIX):
            return []
        return self._find_rows(_stem_as_other_release(word, get_reduction(self._tokenizer)))

    @property
    def may_have_drifted(self) -> bool:
        """Whether the vocabulary has `intern`, which 3.0 also gives for international, and no marker of 3.1."""
        return self.training_release is None and detect_installed_release() != "3.0" and bool(self._find_rows("intern"))

    @cached_property
    def training_release(self) -> str | None:
        """The release whose marker stems are more frequent in the vocabulary; None if it has none."""
        counts = self._version.load_array("counts", np.int64, len(self._words))
        totals = {
            release: sum(int(counts[row]) for stem in stems for row in self._find_rows(stem))
            for release, stems in _MARKER_STEMS.items()
        }
        return None if len(set(totals.values())) == 1 else max(totals, key=totals.__getitem__)

    def _find_rows(self, stem: str) -> list[int]:
        if self._tokenizer.tagged:
            return list(map(int, self._words.find_prefix_rows(f"{stem}|")))
        return [] if (row := self._words.find_row(stem)) is None else [row]
