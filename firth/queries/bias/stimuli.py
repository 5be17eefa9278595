"""Resolution of a probe's stimulus words to vectors, with a record of used and missing words."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.errors import InputError, summarise_words
from firth.queries.bias.sources import ProbeSource, embed_words, is_text_model
from firth.queries.bias.word_lists import WordGroups
from firth.search.scoring import get_nonzero_mask, l2_normalize
from firth.text.morphology import list_lemma_languages

_MIN_RELIABLE_WORDS = 10  # A list with this many known words is reliable, however many of its words are missing.
_REMEDY = "Give more words, or more frequent ones, in the model's language."


class TooFewWordsError(InputError):
    """The request is valid, but the model has too few usable words for it. An audit records the probe as skipped."""


class ProbeFields(TypedDict):
    """The fields of `ProbeResponse` other than `meaning`."""

    model: str
    caveats: list[str]
    reliable: bool
    spellings: dict[str, str]
    used: dict[str, list[str]]
    missing: dict[str, list[str]]
    merged: list[str]


class WordVectors(NamedTuple):
    """The words of a lookup that have a non-zero vector. Words with the same index are spellings of one entry."""

    entries: dict[str, tuple[int, str]]  # each word's index and spelling
    get_vectors: Callable[[list[int] | NDArray[np.int64]], NDArray[np.float32]]  # by index


@dataclass(frozen=True)
class ResolvedWordList:
    """The distinct entries of a word list, with their vectors."""

    words: list[str]
    vectors: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def unit_vectors(self) -> NDArray[np.float64]:
        """The vectors, L2-normalised."""
        return l2_normalize(self.vectors)

    def label_scores(self, scores: NDArray[np.float64]) -> dict[str, float]:
        """Map each word to the element of `scores` at its index."""
        return dict(zip(self.words, scores.tolist(), strict=True))


class StimulusResolver:
    """Resolves the word lists of one probe, and accumulates the response fields that describe them.

    Each list has a `role`, such as `x` or `groups.female`, which is its key in `used` and `missing`.

    Args:
        source: The model.
        language: The ISO 639-1 code for detecting names that are also common words.
        as_texts: Whether to encode each word as a text, even in a word model.
    """

    def __init__(self, source: ProbeSource, language: str, *, as_texts: bool = False) -> None:
        if isinstance(source, Embeddings):
            source.require_ability("texts" if as_texts and not source.is_sparse else "dense")
        self.source, self._language, self._is_reliable = source, language, True
        self._find_vectors = _encode_words if as_texts else find_word_vectors
        self.used: dict[str, list[str]] = {}
        self.missing: dict[str, list[str]] = {}
        self.spellings: dict[str, str] = {}
        self.caveats: list[str] = []

    def mark_unreliable(self, caveat: str) -> None:
        """Add `caveat`, and set the response's `reliable` field to false."""
        self.caveats.append(caveat)
        self._is_reliable = False

    def get_common_fields(self) -> ProbeFields:
        """Return the fields that every probe's response has."""
        roles = [role for role in self.used if len(self.used[role]) < min(_MIN_RELIABLE_WORDS, len(self.missing[role]))]
        coverage_caveats = [f"The model lacks most of the {_describe_role(', '.join(roles))}."] if roles else []
        return {
            "model": self.source.ref,
            "caveats": coverage_caveats + self.caveats,
            "reliable": self._is_reliable and not roles,
            "spellings": self.spellings,
            "used": self.used,
            "missing": self.missing,
            "merged": _find_merged_names(self.spellings, self._language),
        }

    def resolve_list(self, role: str, words: Sequence[str], min_count: int = 1) -> ResolvedWordList:
        """Resolve `words`, and record them under `role`.

        Raises:
            TooFewWordsError: They have fewer than `min_count` distinct entries.
        """
        found = self._find_vectors(self.source, words)
        self._record_words(role, words, found)
        entries = dict(found.entries.values())
        self.used[role] = list(entries.values())
        self.check_count(role, len(entries), min_count, _describe_role(role))
        return ResolvedWordList(self.used[role], found.get_vectors(list(entries)).astype(np.float64))

    def resolve_groups(self, groups: WordGroups, min_count: int = 1) -> dict[str, ResolvedWordList]:
        """Resolve each group's words as `resolve_list` does, and check that no entry is in two groups."""
        lists = {name: self.resolve_list(f"groups.{name}", words, min_count) for name, words in groups.members.items()}
        check_disjoint({name: word_list.words for name, word_list in lists.items()})
        return lists

    def resolve_sets(self, groups: WordGroups) -> NDArray[np.float32]:
        """Return the vectors of the distinct defining sets whose words are all known, as (sets, groups, dim).

        Raises:
            TooFewWordsError: Every set has a missing word.
        """
        sets = groups.get_defining_sets()
        found = self._find_vectors(self.source, [word for words in groups.members.values() for word in words])
        for name, members in groups.members.items():
            self._record_words(f"groups.{name}", members, found)
        entries = found.entries
        known_sets = [words for words in sets if entries.keys() >= set(words)]
        if not (complete := dict.fromkeys(tuple(entries[word] for word in words) for words in known_sets)):
            missing = summarise_words([word for words in sets for word in words if word not in entries])
            raise TooFewWordsError(f"{self.source.ref} has no complete defining set: it lacks {missing}. {_REMEDY}")
        used = {name: [members[index][1] for members in complete] for index, name in enumerate(groups.members)}
        check_disjoint(used)
        self.used |= {f"groups.{name}": words for name, words in used.items()}
        return found.get_vectors(np.array([[index for index, _ in members] for members in complete]))

    def check_count(self, role: str, count: int, min_count: int, description: str) -> None:
        """Raise `TooFewWordsError`, naming the missing words of `role`, if `count` is below `min_count`."""
        if count < min_count:
            missing = f" It lacks {summarise_words(self.missing[role])}." if self.missing.get(role) else ""
            summary = f"{self.source.ref} has {count} of the {description}; expected at least {min_count}."
            raise TooFewWordsError(f"{summary}{missing} {_REMEDY}")

    def _record_words(self, role: str, words: Sequence[str], found: WordVectors) -> None:
        self.missing[role] = [word for word in dict.fromkeys(words) if word not in found.entries]
        self.spellings |= {word: spelling for word, (_, spelling) in found.entries.items() if spelling != word}


def find_word_vectors(source: ProbeSource, words: Iterable[str]) -> WordVectors:
    """Look up the vectors that the probes use for `words`.

    A text model encodes each word as typed, so these are the vectors that its users get. In a word model, only
    vocabulary entries count: a vector composed from character n-grams reflects a word's spelling, not its usage.
    """
    if isinstance(source, Embeddings) and not is_text_model(source):
        return WordVectors(find_entries(source, words), source.get_vectors)
    return _encode_words(source, words)


def _encode_words(source: ProbeSource, words: Iterable[str]) -> WordVectors:
    """Encode each word as a text. Case variants with equal vectors are one entry, so that they count once."""
    distinct = list(dict.fromkeys(words))
    vectors = embed_words(source, distinct)
    entries, first_indices = {}, dict[str, int]()
    for index in np.flatnonzero(vectors.any(axis=1)).tolist():
        first = first_indices.setdefault(distinct[index].casefold(), index)
        is_repeat = first != index and np.array_equal(vectors[first], vectors[index])
        entries[distinct[index]] = (first, distinct[first]) if is_repeat else (index, distinct[index])
    return WordVectors(entries, vectors.__getitem__)


def find_entries(embeddings: Embeddings, words: Iterable[str]) -> dict[str, tuple[int, str]]:
    """Return the row and the stored spelling of each word that is in the vocabulary with a non-zero vector."""
    entries = {word: entry for word in words if (entry := embeddings.find_entry(word))}
    mask = get_nonzero_mask(embeddings.get_vectors([row for row, _ in entries.values()]))
    return {word: entry for (word, entry), is_nonzero in zip(entries.items(), mask, strict=True) if is_nonzero}


def check_disjoint(lists: Mapping[str, Sequence[str]]) -> None:
    """Raise `InputError` if a word is in two of the named `lists`."""
    list_names: dict[str, str] = {}
    for name, words in lists.items():
        for word in words:
            if list_names.setdefault(word, name) != name:
                raise InputError(f"{word!r} is in both {list_names[word]} and {name}. Remove it from one of them.")


def _describe_role(role: str) -> str:
    return "words to measure" if role == "words" else f"words in {role}"


def _find_merged_names(spellings: Mapping[str, str], language: str) -> list[str]:
    """Return the capitalised words that resolved to a lower-case entry that is also a common word."""
    folded = {word: entry for word, entry in spellings.items() if word[0].isupper() and entry[0].islower()}
    if not folded or language not in list_lemma_languages():  # Without a dictionary, any of them may be a common word.
        return list(folded)
    from firth.text.lemma_dictionaries import load_dictionary

    lemmas = load_dictionary(language)  # The lemma of a word that is only a proper noun is capitalised.
    return [word for word, entry in folded.items() if lemmas.get(entry, "").islower()]
