"""Stores the stem or lemma of each word form in the training text, so that queries do not depend on the stemmer."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from os.path import commonprefix

import numpy as np

from firth.errors import UnsupportedVersionError
from firth.text.drift.english import EnglishStemInference, has_english_stems, stem_as_release
from firth.text.drift.errors import create_drift_error
from firth.text.morphology import Reduction
from firth.text.tokenizer import Tokenizer, get_reduction, is_unicode
from firth.utils.cache import memoize_by_word
from firth_store.draft import Draft
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary, make_vocabulary_arrays

FORMS_PREFIX = "forms"  # of the file names
_NEIGHBOUR_COUNT = 4  # on each side, in sorted order
_MIN_SHARED_LENGTH = 3  # characters


def write_word_forms(draft: Draft, entries_by_form: Mapping[str, str]) -> None:
    """Write the forms, their vocabulary entries, and the forms' order by suffix into `draft`."""
    forms = sorted(form.encode() for form in entries_by_form)
    entries = [entries_by_form[form.decode()].encode() for form in forms]
    arrays = make_vocabulary_arrays(forms, FORMS_PREFIX) | make_vocabulary_arrays(entries, f"{FORMS_PREFIX}.entries")
    suffix_order = sorted(range(len(forms)), key=lambda row: forms[row][::-1])
    for name, array in {**arrays, f"{FORMS_PREFIX}.suffix-order": np.array(suffix_order, np.int32)}.items():
        draft.add_array(name, array)


def load_reduction_hook(
    version: Version, words: Vocabulary, tokenizer: Tokenizer
) -> "WordForms | EnglishStemInference | None":
    """Return the hook that reproduces the version's stems or lemmas, or None if it has no way to do so."""
    if f"{FORMS_PREFIX}.order.npy" in version.manifest.files:
        return WordForms(version, tokenizer)
    if has_english_stems(tokenizer):
        return EnglishStemInference(version, words, tokenizer)
    return None


def list_reduction_libraries(tokenizer: Tokenizer) -> list[str]:
    """Return the distribution names of the stemmer and lemmatiser that `tokenizer` uses."""
    return [name for name, language in (("simplemma", tokenizer.lemmatise), ("PyStemmer", tokenizer.stem)) if language]


class WordForms:
    """A `ReductionHook` that looks tokens up in the stored forms.

    Other tokens go to the installed libraries, unless those have drifted on the most similar stored forms. That check
    reads only a few forms per token, so opening a version takes constant time.
    """

    def __init__(self, version: Version, tokenizer: Tokenizer) -> None:
        self._table = _FormTable(version, tokenizer)
        self._find_entry = memoize_by_word(self._table.find_entry)

    def reduce_token(self, token: str, installed: Reduction) -> str:
        """Return the entry for `token`. Raise UnsupportedVersionError if drift makes it uncertain."""
        return self._find_entry(token) or stem_as_release(token, installed, self._table.english_release)

    def check_files(self) -> None:
        """Raise DamagedVersionError unless the files, which may come from another store, are consistent."""
        table = self._table
        is_permutation = np.array_equal(np.sort(table.suffix_order), np.arange(len(table.forms)))
        if not (is_permutation and table.forms.is_valid() and table.entries.is_valid()):
            raise table.version.make_damaged_error(f"the {FORMS_PREFIX} files are inconsistent")

    def read_all(self) -> dict[str, str]:
        """Return the entry of every stored form."""
        forms, entries = self._table.forms, self._table.entries
        return dict(zip(forms.get_first_words(len(forms)), entries.get_first_words(len(forms)), strict=True))

    def check_all(self) -> None:
        """Raise UnsupportedVersionError if the installed libraries reduce any stored form differently."""
        reduce = get_reduction(self._table.tokenizer)
        if changed := [row for row, (form, entry) in enumerate(self.read_all().items()) if reduce(form) != entry]:
            consequence = (
                f"That affects {len(changed):,} of its {len(self._table.forms):,} stored word forms. Those keep their "
                "entries, but similar words that were not in its training text may be rejected"
            )
            raise self._table.create_error(changed[0], consequence)


class _FormTable:
    """The stored arrays. This is separate from `WordForms` so that its cache forms no reference cycle."""

    def __init__(self, version: Version, tokenizer: Tokenizer) -> None:
        self.version, self.tokenizer = version, tokenizer
        release = version.manifest.provenance.libraries.get("PyStemmer", "")
        self.english_release = ".".join(release.split(".")[:2]) if has_english_stems(tokenizer) else None
        self.suffix_order = version.load_array(f"{FORMS_PREFIX}.suffix-order", np.int32).data
        self.forms = version.load_strings(FORMS_PREFIX, len(self.suffix_order))  # sorted
        self.entries = version.load_strings(f"{FORMS_PREFIX}.entries", len(self.suffix_order))

    def find_entry(self, token: str) -> str | None:
        if not is_unicode(token):
            return None
        if (row := self.forms.find_row(token)) is not None:
            return self.entries[row]
        # A token that is itself an entry must stay valid in queries, and a stop word has no entry that could drift.
        if self.entries.find_row(token) is None and get_reduction(self.tokenizer)(token):
            for row in self._find_drifted_neighbours(token):
                raise self.create_error(row, f"So the entry of {token[:60]!r} cannot be determined")
        return None

    def create_error(self, row: int, consequence: str) -> UnsupportedVersionError:
        form, component = self.forms[row], "stemmer" if self.tokenizer.stem else "lemmatiser"
        problem = (
            f"the installed {component} reduces {form!r} to {get_reduction(self.tokenizer)(form)!r}, expected "
            f"{self.entries[row]!r}. {consequence}"
        )
        return create_drift_error(self.version, problem, list_reduction_libraries(self.tokenizer))

    def _find_drifted_neighbours(self, token: str) -> Iterator[int]:
        forms, encoded = self.forms, token.encode()
        # A form with the same stem as `token` has changed.
        for row in _get_neighbours(range(len(forms)), forms.find_sorted_index(token)):
            texts = token, self.entries[row]
            shared_length, stem_length = (len(commonprefix([forms[row], text])) for text in texts)  # noqa: RUF071
            if shared_length >= max(_MIN_SHARED_LENGTH, stem_length) and self._has_drifted(row):
                yield row
        # A suffix rule has changed, which affects most forms with that suffix.
        index = bisect_left(self.suffix_order, encoded[::-1], key=lambda row: forms.get_bytes(row)[::-1])
        suffix = token[-_MIN_SHARED_LENGTH:]
        rows = [row for row in _get_neighbours(self.suffix_order, index) if forms[row].endswith(suffix)]
        drifted = [row for row in rows if self._has_drifted(row)]
        if len(drifted) > max(1, len(rows) // 2):
            yield drifted[0]

    def _has_drifted(self, row: int) -> bool:
        installed = get_reduction(self.tokenizer)
        return stem_as_release(self.forms[row], installed, self.english_release) != self.entries[row]


def _get_neighbours(rows: Sequence[int], index: int) -> Sequence[int]:
    return rows[max(0, index - _NEIGHBOUR_COUNT) : index + _NEIGHBOUR_COUNT]
