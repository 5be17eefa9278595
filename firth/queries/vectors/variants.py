"""Detection of a word's other letter cases and inflections, for `exclude_variants`."""

from collections.abc import Iterable
from functools import partial

from firth.text.morphology import create_stemmer, list_lemma_languages
from firth.text.tokenizer import TURKIC_LANGUAGES, lower_text, strip_tag
from firth_store.errors import InputError


class VariantMatcher:
    """Tests with `in` whether a word is another letter case or an inflection of one of `words`.

    Lemmas match irregular forms (mice, mouse), and stems match forms that are not in the lemma dictionary. A shared
    stem is not sufficient (universe, university): the stem of one word must equal the other word.

    Raises:
        InputError: `language` has neither a lemmatiser nor a stemmer, and is not "none".
    """

    def __init__(self, words: Iterable[str], language: str) -> None:
        from firth.text.lemma_dictionaries import lemmatise_word  # Importing simplemma would slow every other query.

        self._lemmatiser = partial(lemmatise_word, language=language) if language in list_lemma_languages() else None
        self._stemmer, self._lower = create_stemmer(language), partial(lower_text, turkic=language in TURKIC_LANGUAGES)
        if not self._lemmatiser and not self._stemmer and language != "none":
            raise InputError(
                f"No inflection data exists for the language {language!r}. Use 'none' to match letter case only, or "
                f"one of {', '.join(list_lemma_languages())}."
            )
        self._forms = {form for word in map(strip_tag, words) for form in self._get_forms(word)}
        self._forms_and_stems = self._forms | set(map(self._stem, self._forms))

    def __contains__(self, word: str) -> bool:
        word = strip_tag(word)
        shares_form = not self._forms_and_stems.isdisjoint(self._get_forms(word))
        return shares_form or self._stem(self._lower(word)) in self._forms

    def _get_forms(self, word: str) -> set[str]:
        lemmas = (self._lemmatiser(spelling) for spelling in {word, self._lower(word)} if self._lemmatiser)
        return {self._lower(form) for form in (word, *lemmas)}

    def _stem(self, word: str) -> str:
        return self._stemmer(word) if self._stemmer else word
