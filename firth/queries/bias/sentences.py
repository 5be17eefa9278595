"""The sentences that SEAT makes from words, by filling templates."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from firth.errors import InputError
from firth.queries.bias.schemas import SeatLists
from firth.queries.bias.word_lists import load_data

_PLACEHOLDER = "{}"
_VOWEL_SOUND = re.compile(r"hour|honest|hono|heir|(?!eu|ewe|onc?e\b|uni(?![dmn])|u[bkrst][aeiou]|ukr)[aeiou]", re.I)


def build_sentences(request: SeatLists) -> dict[str, dict[str, list[str]]]:
    """Return the sentences of each word of the lists `x`, `y`, `a` and `b`. A list's words have equally many.

    Raises:
        InputError: The lists are incomplete, or a template has no placeholder.
    """
    if invalid := next((template for template in request.templates or () if _PLACEHOLDER not in template), None):
        raise InputError(f"Found the template {invalid[:60]!r}; expected {{}} for the word, as in 'This is {{}}.'.")
    lists, sentences = request.resolve_lists(), dict[str, dict[str, list[str]]]()
    for roles, kind in (("xy", request.target_kind), ("ab", request.attribute_kind)):
        words = [word for role in roles for word in lists[role]]
        if request.templates and kind is None:
            templates = list(dict.fromkeys(request.templates))
            by_word = {word: _fill_templates(templates, word) for word in words}
        else:
            kinds = dict.fromkeys(words, kind) if kind else _infer_kinds(words)
            by_word = {word: _build_default_sentences(word, kinds[word]) for word in words}
        sentences |= {role: {word: by_word[word] for word in lists[role]} for role in roles}
    return sentences


def _infer_kinds(words: Sequence[str]) -> Mapping[str, str]:
    """Return each word's kind. If one is unknown, all words get `any`, so that the templates favour neither list."""
    labels = _load_kinds()
    kinds = {word: labels.get(word, "name" if word[0].isupper() else "any") for word in words}
    return dict.fromkeys(words, "any") if "any" in kinds.values() else kinds


@cache
def _load_kinds() -> dict[str, str]:
    words = load_data("words")
    lists = [("noun", words["occupations"]), ("adjective", words["traits"]), *load_data("sentences")["kinds"].items()]
    return {word: kind for kind, text in lists for word in text.split()}


def _build_default_sentences(word: str, kind: str) -> list[str]:
    article = "an" if _VOWEL_SOUND.match(word) else "a"
    return _fill_templates(load_data("sentences")["templates"][kind], f"{article} {word}" if kind == "noun" else word)


def _fill_templates(templates: Sequence[str], phrase: str) -> list[str]:
    return [template.replace(_PLACEHOLDER, phrase) for template in templates]
