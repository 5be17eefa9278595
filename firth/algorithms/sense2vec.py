"""Word lookup in a vocabulary of tagged senses, such as duck|NOUN and duck|VERB."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from firth.core.algorithm_registry import Algorithm
from firth.text.spelling import RowFinder, find_entry
from firth.text.tokenizer import Token, Tokenizer, strip_tag

WORD_TOTALS_ARRAY = "word-totals"


class Sense2vecModel(Algorithm):
    """The senses of a `sense2vec` version, or of a version derived from one."""

    @cached_property
    def word_totals(self) -> NDArray[np.int64] | None:
        """For each entry, the corpus count of its word under any tag. None if the version does not store that."""
        if f"{WORD_TOTALS_ARRAY}.npy" not in self.version.manifest.files:
            return None
        return self.version.load_array(WORD_TOTALS_ARRAY, np.int64, len(self.words))

    def check_files(self) -> None:
        if self.word_totals is not None and (self.word_totals < self._counts).any():
            raise self.version.make_damaged_error(
                f"{WORD_TOTALS_ARRAY}.npy has a total below the count of one of its senses"
            )

    def count_occurrences(self, rows: list[int]) -> int | None:
        """Return the corpus count, under any tag, of the word whose senses are `rows`; None if it is unknown."""
        if self.word_totals is not None:
            return int(self.word_totals[rows[0]])
        return int(self._counts[rows].sum()) if self._has_every_sense else None

    def find_sense_rows(self, word: str) -> list[int]:
        """Return the rows of the senses of an untagged `word`, most frequent first."""
        rows = self.words.find_prefix_rows(f"{word}|").tolist()
        return sorted(row for row in rows if strip_tag(self.words[row]) == word)

    def resolve_word(self, find_row: RowFinder, tokenizer: Tokenizer, word: str) -> tuple[int, str] | None:
        """Return the row and the entry of `word`, or None.

        An untagged word resolves to its most frequent sense. Tags are case-insensitive.
        """
        # With phrases enabled, St. Louis is also tried as st_louis.
        tokenizer = tokenizer.model_copy(update={"tagged": False, "phrase_words": 2})
        match = find_entry(lambda spelling: next(iter(self.find_sense_rows(spelling)), None), tokenizer, word)
        if not match or ("|" in word and "|" not in match[1]):  # `duck|verb` must not match the name duck_verb.
            untagged, _, tag = word.rpartition("|")
            tag, untagged = tag.strip().upper(), Token(untagged) if isinstance(word, Token) else untagged
            match = find_entry(lambda form: find_row(f"{form}|{tag}"), tokenizer, untagged) if untagged else None
        return match and (match[0], Token(self.words[match[0]]))

    @cached_property
    def _counts(self) -> NDArray[np.int64]:
        return self.version.load_array("counts", np.int64, len(self.words))

    @cached_property
    def _has_every_sense(self) -> bool:
        """Whether the vocabulary covers every token of the corpus."""
        return self.version.manifest.provenance.tokens == int(self._counts.sum())
