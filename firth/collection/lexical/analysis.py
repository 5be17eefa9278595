"""Converts a text to the terms of the lexical index.

A text is first split into chunks with bytes methods, which is fast. Only distinct chunks need the slower rules.
Stored indexes depend on every rule here, so a change needs a new `revision`.
"""

import re
import threading
import unicodedata
from itertools import pairwise
from typing import Literal

import regex
from pydantic import BaseModel

from firth.errors import InputError
from firth.text.morphology import create_stemmer, list_stem_languages
from firth.text.tokenizer import UNSPACED_SCRIPTS

DEFAULT_LANGUAGE, NO_LANGUAGE = "english", "none"
TEXT_SEPARATOR = b"\xff"  # a chunk that no UTF-8 text contains

_ENGLISH_NAMES = ("english", "en", "eng")
# Articles, conjunctions, common prepositions, auxiliaries and question words (model-labelled).
_ENGLISH_STOP_WORDS = """
a about an and any are as at be been but by can could did do does for from had has have how if in into is it its
of on or should such than that the their then there these they this those to was were what when where which who why
will with would
"""
_JOINERS = b"-_./+#'"  # These can be inside a code or a word, so they do not end a chunk.
_CHUNK_TABLE = bytes(
    byte if byte > 0x7F or byte in _JOINERS else ord(chr(byte).lower() if chr(byte).isalnum() else " ")
    for byte in range(256)
)
_MAX_TERM_LENGTH = 100
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:[-_./'][a-z0-9]+)*(?:(?<=[a-z])(?:\+\+|#)(?![a-z]))?")
_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED_SCRIPTS}\u30fc]]+"
_WORD = regex.compile(rf"(?V1){_LETTERS}(?:[-_./']{_LETTERS})*(?:(?<=[a-z])(?:\+\+|#)(?![a-z]))?|\p{{So}}")
_UNSPACED_RUN = regex.compile(rf"(?V1)[[{UNSPACED_SCRIPTS}\u30fc]&&[\p{{L}}\p{{M}}\p{{N}}]]+")
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_PUNCTUATION = str.maketrans("\u2010\u2019\u2011", "-'-", "\u00ad\u200c\u200d\u2060\u0640\ufe0f")
_JOINER, _CODE_PART = re.compile(r"[-_./']"), re.compile(r"\d+|\D+")
_DIGIT, _DECIMAL = re.compile(r"\d"), re.compile(r"\d+\.\d+")


class LexicalSettings(BaseModel):
    """The analysis and BM25 parameters of a collection, as its manifest records them."""

    revision: Literal[1] = 1
    language: str  # a Snowball language, or NO_LANGUAGE
    stop_words: list[str]


def create_settings(language: str | None) -> LexicalSettings:
    """Return the settings for a new collection. Raise InputError if Snowball has no stemmer for `language`."""
    language = DEFAULT_LANGUAGE if language is None or language.lower() in _ENGLISH_NAMES else language.lower()
    if language != NO_LANGUAGE and create_stemmer(language) is None:
        names = ", ".join([NO_LANGUAGE, *list_stem_languages()])
        raise InputError(f"`language` is {language[:40]!r}, expected a code such as es, or one of: {names}.")
    stop_words = _ENGLISH_STOP_WORDS.split() if language == DEFAULT_LANGUAGE else []
    return LexicalSettings(language=language, stop_words=stop_words)


def normalize_ascii(text: str) -> bytes:
    """Return `text` as UTF-8 with its ASCII letters in lower case, ready for `bytes.split` to give its chunks."""
    return text.encode(errors="replace").translate(_CHUNK_TABLE)


class Analyzer:
    """Splits chunks into words, and reduces words to terms. It is thread-safe.

    Raises:
        ValueError: The installed Snowball lacks the language of `settings`.
    """

    def __init__(self, settings: LexicalSettings) -> None:
        self._stop_words, self._lock = frozenset(settings.stop_words), threading.Lock()
        self._stem = None if settings.language == NO_LANGUAGE else create_stemmer(settings.language, cache_size=0)
        if self._stem is None and settings.language != NO_LANGUAGE:
            raise ValueError(f"a stemmer for {settings.language[:40]!r}")

    def split_chunk(self, chunk: bytes) -> list[str]:
        """Return the words of `chunk`, without stop words.

        A code gives its parts and their concatenation, so "XJ-900", "xj900" and "XJ 900" match each other. A script
        without spaces gives each character and each pair of adjacent characters.
        """
        text = chunk.decode()
        if chunk.isalpha():
            return [] if text in self._stop_words else [text[:_MAX_TERM_LENGTH]]
        words: list[str] = []
        if is_ascii := chunk.isascii():
            compounds = _ASCII_WORD.findall(text)
        else:
            text = unicodedata.normalize("NFKC", text).casefold().translate(_PUNCTUATION)
            compounds = _WORD.findall(text)
        for run in () if is_ascii else _UNSPACED_RUN.findall(text):
            words += [*run, *map("".join, pairwise(run))]
        for compound in compounds:
            parts = _JOINER.split(compound.removesuffix("'s"))
            if _DECIMAL.fullmatch(compound):
                words.append(compound)
            elif _DIGIT.search(compound):
                parts = [run for part in parts for run in _CODE_PART.findall(part)]
                words += [*parts, "".join(parts)] if len(parts) > 1 else parts
            elif len(parts) > 1 and max(map(len, parts)) == 1:  # an abbreviation, such as u.s.a
                words.append("".join(parts))
            else:
                words += [part for part in parts if part not in self._stop_words]
        return [word[:_MAX_TERM_LENGTH] for word in words]

    def reduce_word(self, word: str) -> str:
        """Return the term of `word`: its stem, without accents."""
        if self._stem and word.isalpha():
            with self._lock:  # A PyStemmer object has mutable state.
                word = self._stem(word) or word
        return word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))
