"""Stemming with Snowball, and lemmatisation with simplemma. Both libraries are imported on first use."""

from collections.abc import Callable, Mapping
from functools import partial

Reduction = Callable[[str], str]  # from a token to its stem or lemma


class LemmaDictionary(Mapping[str, str]):
    """A mapping from the word forms of one language to their lemmas."""

    def lemmatise_word(self, word: str) -> str:
        """Return the same as `simplemma.lemmatize`, which applies rules to a word that is not in the mapping."""
        raise NotImplementedError


# By language. `lemma_dictionaries` fills it; it is defined here so that reading it does not import simplemma.
LOADED_DICTIONARIES: dict[str, LemmaDictionary] = {}


def create_stemmer(language: str, cache_size: int = 10_000) -> Reduction | None:
    """Return the stemmer for `language`, a code or a name (en, english). Return None if Snowball lacks it.

    For distinct words, a `cache_size` of 0 is three times as fast.
    """
    import Stemmer

    try:
        stem: Reduction = Stemmer.Stemmer(language, cache_size).stemWord
    except (KeyError, UnicodeError):
        return None
    return stem


def create_lemmatiser(language: str) -> Reduction | None:
    """Return the lemmatiser for the code `language`. Return None if simplemma lacks it."""
    return partial(_lemmatise, language=language) if language in list_lemma_languages() else None


def _lemmatise(word: str, language: str) -> str:
    """Use the compressed dictionary if it is loaded, as in a server. simplemma's own is faster, but far larger."""
    if language in LOADED_DICTIONARIES:
        return LOADED_DICTIONARIES[language].lemmatise_word(word)
    import simplemma

    return simplemma.lemmatize(word, language)


def list_stem_languages() -> list[str]:
    """Return the names of Snowball's languages."""
    import Stemmer

    return sorted(Stemmer.algorithms())


def list_lemma_languages() -> list[str]:
    """Return the codes of simplemma's languages."""
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return sorted(SUPPORTED_LANGUAGES)
