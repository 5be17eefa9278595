"""Splits text into tokens. A version records its tokenizer, so these rules are part of the store format.

A change to the rules requires a new value of `Tokenizer.rules`, and must not affect the existing values.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, Protocol, Self

import regex
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, field_validator

from firth.errors import InputError
from firth.text import morphology
from firth.utils.cache import memoize_by_word

TokenizerName = Literal["words", "whitespace"]

_INVISIBLE = regex.compile(r"[\u00ad\u061c\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe00-\ufe0f\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_OTHER_WHITESPACE = re.compile(r"[^\S\n ]")
_TOKEN = re.compile(r"\S+")
TAGGED_WORD = re.compile(r"(?<!\S)(\S+)\|([A-Z_]+)(?![\w|])")  # duck|NOUN
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")  # In other scripts, marks are vowels or change a letter.
_MAX_INFLECTED_LENGTH = 100  # characters
_TATWEEL = "\u0640"
# Hebrew points and cantillation; Arabic harakat and Quranic marks, but not hamza and madda, which form letters.
_VOWEL_MARKS = re.compile(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u064b-\u0652\u0656-\u065e\u0670"
    "\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed\u08d3-\u08e1\u08e3-\u08ff]+"
)
_NON_CANONICAL = re.compile(f"{_INVISIBLE.pattern}|[{_TATWEEL}\u2019\u02bc]")
TURKIC_LANGUAGES = frozenset({"tr", "tur", "turkish", "az", "aze", "azerbaijani"})  # I pairs with ı, and İ with i.

# One pictograph, with any variation selector, skin tone or tag sequence. ©, ® and ™ are symbols, and ℹ is a letter.
_PICTOGRAPH = (
    r"[\p{Extended_Pictographic}\p{Emoji_Presentation}](?<![\u00a9\u00ae\u2122\p{L}])"
    r"[\ufe0e\ufe0f\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
)
EMOJI_PATTERN = rf"\p{{Regional_Indicator}}{{1,2}}|[#*]\ufe0f?\u20e3|{_PICTOGRAPH}(?:\u200d{_PICTOGRAPH})*"
# The signs that end c++, notepad++, c# and f#.
SIGN_SUFFIX_PATTERN = r"\+\+(?<=[A-Za-z]..)(?![+A-Za-z])|#(?<=(?<![\p{Latin}0-9])[A-Za-z].)(?![#A-Za-z0-9])"
_EMOJI_OR_SIGN_SUFFIX = regex.compile(rf"(?=[^\s\p{{L}}])({EMOJI_PATTERN}|{SIGN_SUFFIX_PATTERN})")

# \p{M} covers the vowel signs of Indic scripts, which \w does not match.
_LETTER = r"\p{L}\p{M}\p{N}"
# Part of a word only between letters: aren't, new_york, col·legi, Hebrew acronyms, Persian and Indic joiners.
_JOINER = r"'_\u00b7\u05f3\u05f4\u200c\u200d"
_NOT_WORD = regex.compile(rf"[^{_LETTER}{_JOINER}\n ]+|[{_JOINER}](?:(?<![{_LETTER}].)|(?![{_LETTER}]))")
# Equivalent to _NOT_WORD for ASCII text, and five times faster.
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:['_][A-Za-z0-9]+)*")

# Scripts written without spaces between words.
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED = regex.compile(f"[{UNSPACED_SCRIPTS}]")
_MAYBE_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]")  # a fast prefilter
_UNSEGMENTED = regex.compile(  # Katakana is excluded, because it is used for long loanwords.
    r"(?:[\p{Han}\p{Hiragana}][^\s\p{Han}\p{Hiragana}]{0,10}+){8,}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{24,}"
)
_REST_OF_PIECE = regex.compile(r"\S*")
_START_OF_PIECE = regex.compile(r"(?r)\S*")
# A whitespace-delimited piece with at most this many unspaced characters is treated as one pre-segmented word.
_MAX_PRESEGMENTED_LENGTH = 2


class Token(str):
    """A word that is already normalised. It must not be stemmed again: the stem of a stem can be another entry."""

    __slots__ = ()


class ReductionHook(Protocol):
    """Overrides stemming and lemmatisation, so that a version's results survive library upgrades."""

    def reduce_token(self, token: str, installed: morphology.Reduction) -> str:
        """Return the stem or lemma of `token`. `installed` computes it with the installed libraries."""


def _is_unset(value: object) -> bool:
    return not value


class Tokenizer(BaseModel):
    """The immutable rules by which a version's training text and queries are split into tokens.

    Attributes:
        name: "words" keeps runs of letters and digits. "whitespace" splits only at whitespace.
        lowercase: Convert tokens to lower case.
        rules: The revision of the rules. Revision 2 keeps emoji, c++ and c# as tokens, removes tatweel, has Turkic
            casing, treats Arabic and Hebrew vowel marks as accents, and matches texts against the vocabulary's entries.
        casefold: With `lowercase`, apply full Unicode case folding (ß becomes ss).
        normalise: A Unicode normalisation form. The "words" tokenizer always applies NFC.
        language: An ISO 639 code, which selects the casing rules.
        stop_words: Words to remove, in any case.
        lemmatise: The language of the lemmatiser to apply.
        stem: The language of the Snowball stemmer to apply.
        strip_accents: Remove accents from Latin and Greek letters.
        phrase_words: The number of tokens in the vocabulary's longest phrase, or 0 if it has none.
        tagged: The vocabulary contains tagged senses, such as duck|NOUN.

    Example:
        >>> Tokenizer().tokenize("The boys’ stories aren’t")
        ['the', 'boys', 'stories', "aren't"]
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: TokenizerName = "words"
    lowercase: bool = True
    # The remaining fields are omitted from the manifest when unset, so equal content has one digest in every release.
    rules: Literal[1, 2] = Field(default=2, exclude_if=lambda rules: rules == 1)
    casefold: bool = Field(default=False, exclude_if=_is_unset)
    normalise: Literal["NFC", "NFKC"] | None = Field(default=None, exclude_if=_is_unset)
    language: str | None = Field(default=None, exclude_if=_is_unset)
    stop_words: tuple[str, ...] = Field(default=(), exclude_if=_is_unset)
    lemmatise: str | None = Field(default=None, exclude_if=_is_unset)
    stem: str | None = Field(default=None, exclude_if=_is_unset)
    strip_accents: bool = Field(default=False, exclude_if=_is_unset)
    phrase_words: int = Field(default=0, exclude_if=_is_unset)
    tagged: bool = Field(default=False, exclude_if=_is_unset)

    _hook: ReductionHook | None = PrivateAttr(None)

    @field_validator("language")
    @classmethod
    def _parse_language(cls, language: str | None) -> str | None:
        return language and parse_language(language)

    @classmethod
    def from_manifest(cls, fields: Mapping[str, object]) -> Self:
        """Return the tokenizer that a manifest's `fields` describe. A missing `rules` key means revision 1."""
        return cls.model_validate({"rules": 1, **fields})

    def attach_hook(self, hook: ReductionHook | None) -> Self:
        """Return a copy that obtains stems and lemmas from `hook`. Equality and serialisation ignore the hook."""
        copy = self.model_copy()
        copy._hook = hook
        return copy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tokenizer) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    @property
    def has_options(self) -> bool:
        """Whether any option other than `name`, `lowercase` and `rules` affects tokens."""
        return bool(
            self.casefold or self.normalise or self.language or self.phrase_words or self.tagged or self._has_reduction
        )

    @property
    def is_turkic(self) -> bool:
        """Whether the casing rules pair I with ı, and İ with i."""
        return self.rules > 1 and not TURKIC_LANGUAGES.isdisjoint((self.language, self.stem, self.lemmatise))

    @property
    def has_morphology(self) -> bool:
        """Whether tokens are stemmed or lemmatised."""
        return bool(self.lemmatise or self.stem)

    @property
    def _has_reduction(self) -> bool:
        return bool(self.stop_words or self.has_morphology or self.strip_accents)

    def is_stop_word(self, word: str) -> bool:
        """Return whether the tokenizer removes `word` as a stop word."""
        return bool(self.stop_words and word.strip()) and not self.normalise_word(word)

    def tokenize(self, text: str) -> list[str]:
        """Return the normalised tokens of `text`. Phrases are not joined.

        Raises:
            InputError: The language of `stem` or `lemmatise` is not supported.
        """
        is_plain_ascii = text.isascii() and "++" not in text and "#" not in text
        if self.name == "words" and is_plain_ascii and not (self._has_reduction or self.tagged or self.is_turkic):
            return _ASCII_WORD.findall(text.lower() if self.lowercase else text)
        tokens = self.separate_tokens(text).split()
        return list(map(Token, tokens)) if self.has_morphology else tokens

    def separate_tokens(self, text: str) -> str:
        """Return `text` with each line replaced by its space-separated tokens. No rule spans whitespace."""
        if not self.tagged:
            return self._separate_untagged(text)
        parts = TAGGED_WORD.split(text)  # plain text, a word, its tag, plain text, ...
        for index in range(1, len(parts), 3):
            word = "_".join(self._separate_untagged(parts[index]).split())
            parts[index : index + 2] = word and f"{word}|{parts[index + 1]}", " "
        parts[::3] = (part if part.isspace() else self._separate_untagged(part) for part in parts[::3])
        return _OTHER_WHITESPACE.sub(" ", "".join(parts))

    def _separate_untagged(self, text: str) -> str:
        text = self._fold_text(text)
        if self.name == "whitespace":
            return self._reduce_tokens(_OTHER_WHITESPACE.sub(" ", text))
        parts = _EMOJI_OR_SIGN_SUFFIX.split(text) if self.rules > 1 else [text]
        parts[::2] = [_NOT_WORD.sub(" ", _segment_text(part)) for part in parts[::2]]
        parts[1::2] = [f"{part} " if part.isascii() else f" {part} " for part in parts[1::2]]
        return self._reduce_tokens("".join(parts))

    def normalise_word(self, word: str) -> str:
        """Normalise `word` as one vocabulary entry, without splitting: with stemming, "Ice Creams" is ice_cream."""
        return word if isinstance(word, Token) else "_".join(self._reduce_tokens(self._fold_text(word)).split())

    def apply_case(self, text: str) -> str:
        """Apply the `lowercase` and `casefold` options to `text`."""
        if not self.lowercase:
            return text
        text = lower_text(text, self.is_turkic)
        return unicodedata.normalize("NFC", text.casefold()) if self.casefold else text

    def _fold_text(self, text: str) -> str:
        if self.normalise:
            text = unicodedata.normalize(self.normalise, text)
        if self.rules > 1 and (self.name == "words" or self.strip_accents):
            text = self._strip_optional_marks(text)
        return self.apply_case(_normalise_text(text) if self.name == "words" else text)

    def _strip_optional_marks(self, text: str) -> str:
        """Remove tatweel and, with `strip_accents`, vowel marks. Stop lists and stemmers expect neither."""
        text = text.replace(_TATWEEL, "")
        return _VOWEL_MARKS.sub("", unicodedata.normalize("NFC", text)) if self.strip_accents else text

    def _reduce_tokens(self, text: str) -> str:
        if not self._has_reduction:
            return text
        reduce, hook = get_reduction(self), self._hook
        if hook:
            return _TOKEN.sub(lambda match: hook.reduce_token(match[0], reduce), text)
        return _TOKEN.sub(lambda match: reduce(match[0]), text)


def get_reduction(tokenizer: Tokenizer) -> morphology.Reduction:
    """Return the cached function that applies `stop_words`, `lemmatise`, `stem` and `strip_accents` to one token.

    It maps a stop word to the empty string. It uses the installed libraries, not the tokenizer's hook.

    Raises:
        InputError: The language of `stem` or `lemmatise` is not supported.
    """
    return _create_reduction(tuple(vars(tokenizer).items()))  # The key omits the hook, which references mapped files.


@lru_cache(64)
def _create_reduction(fields: tuple[tuple[str, Any], ...]) -> morphology.Reduction:
    tokenizer = Tokenizer(**dict(fields))

    def get_stop_key(word: str) -> str:
        if tokenizer.rules > 1:
            word = lower_text(tokenizer._strip_optional_marks(word), tokenizer.is_turkic)
        return _normalise_text(word).casefold()

    stop_words = set(map(get_stop_key, tokenizer.stop_words))
    steps = []
    for option, language, create_step, list_codes in (
        ("lemmatise", tokenizer.lemmatise, morphology.create_lemmatiser, morphology.list_lemma_languages),
        ("stem", tokenizer.stem, morphology.create_stemmer, morphology.list_stem_languages),
    ):
        if language:
            if (step := create_step(language)) is None:
                raise InputError(f"Cannot {option} the language {language!r}. Use one of {', '.join(list_codes())}.")
            steps.append(step)

    @memoize_by_word
    def reduce(token: str) -> str:
        if stop_words and get_stop_key(token) in stop_words:
            return ""
        for step in steps if len(token) <= _MAX_INFLECTED_LENGTH else ():
            parts = (part and (step(part) or part) for part in token.split("_"))  # A phrase is reduced word by word.
            token = tokenizer.apply_case("_".join(parts).replace(" ", "_"))
        if tokenizer.strip_accents and not token.isascii():
            token = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", token)))
        return token

    return reduce


def parse_language(language: str) -> str:
    """Return the lower-case primary subtag or name: tr-TR -> tr. Raise InputError if it is neither."""
    name = re.split("[-_]", language.strip().lower())[0]
    if not re.fullmatch("[a-z]{2,3}", name) and name not in {*TURKIC_LANGUAGES, *morphology.list_stem_languages()}:
        raise InputError(f"The language is {language[:40]!r}. Expected an ISO 639 code, such as en or tr.")
    return name


def find_unsegmented_runs(text: str) -> list[str]:
    """Return the runs of an unspaced script, such as Chinese or Thai, that are too long to be single words."""
    return [] if text.isascii() or not _MAYBE_UNSPACED.search(text) else _UNSEGMENTED.findall(text)


def strip_tag(word: str) -> str:
    """Return `word` without its sense tag: duck|NOUN becomes duck."""
    return match[1] if "|" in word and (match := TAGGED_WORD.fullmatch(word)) else word


def is_unicode(text: str) -> bool:
    """Return False if `text` contains lone surrogates, which is how Python represents undecodable bytes."""
    return _SURROGATE.search(text) is None


def list_fallback_spellings(word: str, tokenizer: Tokenizer | None = None) -> list[str]:
    """Return the spellings to try, in order, if `word` is not an entry: "New York" gives New_York and new_york."""
    joined = "_".join((canonicalise_text(word) if tokenizer and tokenizer.rules > 1 else _normalise_text(word)).split())
    turkic_spellings = [lower_text(joined, turkic=True)] if tokenizer and tokenizer.is_turkic else []
    return [joined, *turkic_spellings, lower_text(joined)]


def canonicalise_text(text: str) -> str:
    """Return `text` in NFC with ASCII apostrophes, and without tatweel or invisible characters."""
    if unicodedata.is_normalized("NFC", text) and not _NON_CANONICAL.search(text):
        return text
    return _normalise_text(text.replace(_TATWEEL, ""))


def has_unspaced_script(text: str) -> bool:
    """Return whether `text` contains a script that is written without spaces between words."""
    return _UNSPACED.search(text) is not None


def _normalise_text(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).replace("\u2019", "'").replace("\u02bc", "'")


def lower_text(text: str, turkic: bool = False) -> str:
    """Convert `text` to lower case. With `turkic`, I becomes ı."""
    if turkic:
        text = text.replace("I\u0307", "i").replace("I", "ı")
    # str.lower() would turn Turkish İ into an i with a second dot.
    return text.replace("İ", "i").lower()


def _segment_text(text: str) -> str:
    """Insert spaces between the words of unspaced scripts, using ICU's dictionaries."""
    parts, offset = [], 0
    while match := _UNSPACED.search(text, offset):
        from icu4py.breakers import WordBreaker  # This loads 40 MB of dictionaries, which most text does not need.

        before = _START_OF_PIECE.match(text, offset, match.start())
        after = _REST_OF_PIECE.match(text, match.start())
        assert before is not None
        assert after is not None
        piece = before[0] + after[0]
        is_segmented = len(_UNSPACED.findall(piece)) <= _MAX_PRESEGMENTED_LENGTH
        parts += [text[offset : before.start()], piece if is_segmented else " ".join(WordBreaker(piece, ""))]
        offset = after.end()
    return "".join([*parts, text[offset:]])
