"""Matches a text against the vocabulary's entries, such as il-6, u.s., .net and route 66 (tokenizer rules 2)."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import regex

from firth.text.spelling import RowFinder
from firth.text.tokenizer import (
    EMOJI_PATTERN,
    SIGN_SUFFIX_PATTERN,
    TAGGED_WORD,
    UNSPACED_SCRIPTS,
    Token,
    Tokenizer,
    canonicalise_text,
    is_unicode,
    lower_text,
)
from firth.utils.cache import memoize_by_word
from firth_store.draft import Draft
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary, make_vocabulary_arrays

VocabularyMatch = tuple[int, str]  # the row and its spelling
SplitResult = tuple[list[str], list[str]]  # the tokens, and the symbols that are in no token

_ALIASES = "aliases"
_MAX_TERM_LENGTH = 200  # characters
_MAX_TERM_PIECES = 12

# A term begins and ends at the boundary of a unit: an emoji, a word, a clitic, or any other single character.
_WORD_CHARACTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}\u00ad\u2060]--[{UNSPACED_SCRIPTS}]]+"
_CLITIC = r"['\u2019][sS](?![\p{L}\p{N}])"
_JOINER = r"['_\u2019\u00b7\u05f3\u05f4\u200c\u200d]"
_UNIT = regex.compile(
    rf"(?V1)(?P<emoji>{EMOJI_PATTERN})"
    rf"|(?P<word>{_WORD_CHARACTERS}(?:(?!{_CLITIC}){_JOINER}{_WORD_CHARACTERS})*(?:{SIGN_SUFFIX_PATTERN})?)"
    rf"|(?P<unspaced>[{UNSPACED_SCRIPTS}\u30fc\p{{M}}]+)|(?P<clitic>{_CLITIC})|(?P<other>.)"
)
# :-) ;) :D :'( <3 ^_^
_EMOTICON = r"(?<![\p{L}\p{N}])(?:[:;=]['\-^]?(?:[()\[\]|/\\*]+|[DPpOo])|</?3|\^_*\^|-_+-)(?![\p{L}\p{N}])"
# Characters with a meaning of their own, unlike punctuation. The excluded ones are mostly markup.
_SYMBOLS = r"[[\p{S}\p{Co}%\u2030\u066a#&@\u00a7]--[`^|\u00b4]]+"
_MINUS_SIGN = r"(?<![\p{L}\p{N}\-])-(?=[0-9])"
_MEANINGFUL_SYMBOL = regex.compile(rf"(?V1){_EMOTICON}|{_SYMBOLS}")
_SYMBOL_OUTSIDE_TOKENS = regex.compile(
    rf"(?V1){EMOJI_PATTERN}|{SIGN_SUFFIX_PATTERN}|({_EMOTICON}|{_MINUS_SIGN}|(?:(?!{EMOJI_PATTERN}){_SYMBOLS[:-1]})+)"
)
_ALPHANUMERIC = regex.compile(r"[\p{L}\p{N}]")
_SKIN_TONE = regex.compile(r"\p{Emoji_Modifier}")
_HYPHENS = str.maketrans("\u2010\u2011\u2013", "---")
# An ASCII word between punctuation that can form no symbol or emoticon.
_PUNCTUATED_WORD = re.compile(r"""[("]*([A-Za-z0-9]+)[)"]*[,.;:!?]?"?""")
_OUTER_PUNCTUATION = b'()",.;:!?'
_PUNCTUATION = "\"'()[]{}«»“”‘’,;:!?…"


def write_entry_aliases(draft: Draft, words: Sequence[bytes]) -> None:
    """Store the canonical spelling of each entry that has another, such as an entry that is not in NFC."""
    rows: dict[bytes, int] = {}
    for row, encoded in enumerate(words):
        if not encoded.isascii():
            word = encoded.decode(errors="replace")
            if (canonical := canonicalise_text(word)) != word and canonical:
                rows.setdefault(canonical.encode(), row)
    if rows:
        for name, array in make_vocabulary_arrays(list(rows), _ALIASES).items():
            draft.add_array(name, array)
        draft.add_array(f"{_ALIASES}.rows", np.array(list(rows.values()), np.int32))


class EntryIndex:
    """Exact and prefix search over a version's entries and their aliases."""

    def __init__(self, version: Version, words: Vocabulary) -> None:
        self._version, self.words, self._aliases = version, words, None
        if f"{_ALIASES}.rows.npy" in version.manifest.files:
            self._alias_rows = version.load_array(f"{_ALIASES}.rows", np.int32)
            self._aliases = version.load_strings(_ALIASES, len(self._alias_rows))
            if not ((self._alias_rows >= 0) & (self._alias_rows < len(words))).all():
                raise version.make_damaged_error(f"{_ALIASES}.rows.npy has a row outside the vocabulary")

    def check(self) -> None:
        """Raise DamagedVersionError unless the aliases, which may come from another store, are consistent."""
        if self._aliases and not self._aliases.is_valid():
            raise self._version.make_damaged_error(f"the {_ALIASES} files are inconsistent")

    def find_row(self, spelling: str) -> int | None:
        """Return the row of the entry or alias that equals `spelling`, or None."""
        row = self.words.find_row(spelling)
        if row is None and self._aliases and (alias_index := self._aliases.find_row(spelling)) is not None:
            return int(self._alias_rows[alias_index])
        return row

    def has_prefix(self, prefix: str) -> bool:
        """Return whether any entry or alias starts with `prefix`."""
        return self.words.has_prefix(prefix) or bool(self._aliases and self._aliases.has_prefix(prefix))

    def is_more_frequent(self, row: int, other_row: int) -> bool:
        """Return whether `row` has the higher count. Ties go to the lower row."""
        return bool((self._counts[row], -row) > (self._counts[other_row], -other_row))

    def create_finder(
        self, find: Callable[[RowFinder, Tokenizer, str], VocabularyMatch | None], tokenizer: Tokenizer
    ) -> Callable[[str], VocabularyMatch | None]:
        """Bind `find` to this index. A word that matches an alias gets the entry's own spelling."""
        if not self._aliases:
            return partial(find, self.words.find_row, tokenizer)

        def find_with_aliases(word: str) -> VocabularyMatch | None:
            entry = find(self.find_row, tokenizer, word)
            return entry and (entry[0], type(entry[1])(self.words[entry[0]]))  # A Token stays a Token.

        return find_with_aliases

    @cached_property
    def has_spaced_entries(self) -> bool:
        """Whether any entry contains a space."""
        return bool((np.asarray(self.words.text) == ord(" ")).any())

    @cached_property
    def punctuated_words(self) -> frozenset[str]:
        """The entries and aliases that begin or end with `_OUTER_PUNCTUATION`, without it and in lower case."""
        is_punctuation, entries = np.isin(np.arange(256), list(_OUTER_PUNCTUATION)), list[bytes]()
        for strings in filter(None, (self.words, self._aliases)):
            text, offsets = np.asarray(strings.text), np.asarray(strings.offsets)
            rows = np.flatnonzero(is_punctuation[text[offsets[:-1]]] | is_punctuation[text[offsets[1:] - 1]])
            entries += map(strings.get_bytes, rows.tolist())
        return frozenset(entry.strip(_OUTER_PUNCTUATION).lower().decode() for entry in entries if entry.isascii())

    @cached_property
    def _counts(self) -> np.typing.NDArray[np.int64]:
        return self._version.load_array("counts", np.int64, len(self.words))


class TextSplitter:
    """Splits text by longest match against the entries, and passes the unmatched parts to the tokenizer."""

    def __init__(self, index: EntryIndex, tokenizer: Tokenizer) -> None:
        self._index, self._tokenizer, self._matcher = index, tokenizer, _TermMatcher(index, tokenizer)
        # The matcher is a separate object, so these caches form no reference cycle that would keep files mapped.
        self._split_piece = memoize_by_word(self._matcher.split_piece)
        self._begins_spaced_entry = memoize_by_word(self._matcher.begins_spaced_entry)
        self._keeps_ascii_words = not tokenizer.has_options
        self._lowercase, self._splits_punctuation = tokenizer.lowercase, tokenizer.name == "words"

    def split_text(self, text: str) -> SplitResult:
        """Return the tokens of `text`, and the symbols in it that are in no token."""
        if self._tokenizer.rules == 1 or not (text.isascii() or is_unicode(text)):
            return self._tokenizer.tokenize(text), []
        pieces = text.split()
        if self._index.has_spaced_entries:
            pieces = list(self._join_spaced_entries(pieces))
        tokens: list[str] = []
        symbols: list[str] = []
        has_fast_path, lowercase = self._keeps_ascii_words and text.isascii(), self._lowercase
        for piece in pieces:
            if has_fast_path and piece.isalnum():
                tokens.append(piece.lower() if lowercase else piece)
            else:
                piece_tokens, piece_symbols = self._split_piece(piece)
                tokens += piece_tokens
                symbols += piece_symbols
        return tokens, symbols

    def get_piece_splitter(self) -> Callable[[str], Iterable[str]] | None:
        """Return a function that splits a text into pieces that tokenize independently, or None if there is none."""
        if self._tokenizer.rules == 1 or self._tokenizer.phrase_words:
            return None
        return (lambda text: self._join_spaced_entries(text.split())) if self._index.has_spaced_entries else str.split

    def find_plain_word(self, piece: str) -> str | None:
        """Return the only token of a piece such as `Word` or `(word),`. None means that it needs `split_text`."""
        if not (self._keeps_ascii_words and piece.isascii()):
            return None
        if not piece.isalnum():
            match = self._splits_punctuation and _PUNCTUATED_WORD.fullmatch(piece)
            if not match or (piece := match[1]).lower() in self._index.punctuated_words:
                return None
        return piece.lower() if self._lowercase else piece

    def _join_spaced_entries(self, pieces: list[str]) -> Iterator[str]:
        """Yield `pieces`, with those that form one entry joined by a space."""
        start = 0
        while start < len(pieces):
            end, prefix = start + 1, pieces[start]
            for index in range(start + 1, min(len(pieces), start + _MAX_TERM_PIECES)):
                if not self._begins_spaced_entry(prefix):
                    break
                prefix += " " + pieces[index]
                if self._matcher.is_spaced_entry(prefix):
                    end = index + 1
            yield pieces[start] if end == start + 1 else " ".join(pieces[start:end])
            start = end


class _TermMatcher:
    def __init__(self, index: EntryIndex, tokenizer: Tokenizer) -> None:
        self._index, self._tokenizer = index, tokenizer
        # Punctuation and emoji repeat their short candidates. Caching bound methods would form a reference cycle.
        self._find_row = memoize_by_word(partial(_find_term_row, index, tokenizer))
        self._has_prefix = memoize_by_word(partial(_has_term_prefix, index, tokenizer))

    def begins_spaced_entry(self, text: str) -> bool:
        return self._has_prefix(f"{text} ") or self._has_prefix(f"{text.lstrip(_PUNCTUATION)} ")

    def is_spaced_entry(self, text: str) -> bool:
        return self._find_row(text) is not None or self._find_row(_strip_punctuation(text)) is not None

    def split_piece(self, piece: str) -> SplitResult:
        """Split a `piece` that has no whitespace, except within an entry."""
        tokenizer = self._tokenizer
        if tokenizer.tagged and TAGGED_WORD.match(piece):
            return tokenizer.tokenize(piece), []
        if tokenizer.name == "whitespace":
            if " " not in piece:
                return tokenizer.tokenize(piece), []
            return [self._create_token(piece if self._find_row(piece) is not None else _strip_punctuation(piece))], []
        if piece.isalpha() and (piece.isascii() or tokenizer.has_options):
            return tokenizer.tokenize(piece), []
        units = list(_UNIT.finditer(piece))
        tokens: list[str] = []
        symbols: list[str] = []
        index = offset = 0
        while index < len(units):
            if (end := self._find_term_end(piece, units, index)) is None:
                index += 1
                continue
            self._add_unmatched(piece[offset : units[index].start()], tokens, symbols)
            tokens.append(self._create_token(piece[units[index].start() : units[end - 1].end()]))
            index = end + (end < len(units) and units[end].lastgroup == "clitic")
            offset = units[index - 1].end()
        self._add_unmatched(piece[offset:], tokens, symbols)
        return tokens, symbols

    def _find_term_end(self, piece: str, units: list[regex.Match[str]], start: int) -> int | None:
        """Return the index after the last unit of the longest term that begins with `units[start]`."""
        first, longest = units[start], None
        if start and first.lastgroup in ("other", "clitic") and not _MEANINGFUL_SYMBOL.fullmatch(first[0]):
            previous = units[start - 1]
            if previous.lastgroup == "word" or previous[0] == first[0]:  # asp.net and ...net must not match .net
                return None
        for end in range(start + 1, len(units) + 1):
            last, candidate = units[end - 1], piece[first.start() : units[end - 1].end()]
            if len(candidate) > _MAX_TERM_LENGTH or not self._has_prefix(candidate):
                break
            precedes_word = end < len(units) and units[end].lastgroup == "word"
            if precedes_word and last.lastgroup == "other" and not _MEANINGFUL_SYMBOL.fullmatch(last[0]):
                continue  # u.s.a must not match u.s.
            is_single_word = end == start + 1 and first.lastgroup in ("word", "unspaced")
            if is_single_word and (candidate.isascii() or self._tokenizer.has_options):
                continue  # The tokenizer finds it, and applies its options.
            if first.lastgroup != "clitic" and self._is_term(candidate):
                longest = end
        return longest

    def _is_term(self, candidate: str) -> bool:
        if (row := self._find_row(candidate)) is None:
            return False
        if _MEANINGFUL_SYMBOL.fullmatch(canonicalise_text(candidate)):
            return True
        if not _ALPHANUMERIC.search(candidate):
            return _SYMBOL_OUTSIDE_TOKENS.search(candidate) is not None  # Punctuation alone is not a token.
        # A vocabulary may have both mr. and mr, or rose. and rose. The rarer one is an artefact of its tokenizer.
        bare = _strip_punctuation(candidate)
        if bare == candidate or ("." in bare and candidate == f"{bare}."):
            return True
        return (bare_row := self._find_row(bare)) is None or self._index.is_more_frequent(row, bare_row)

    def _add_unmatched(self, text: str, tokens: list[str], symbols: list[str]) -> None:
        def collect_symbol(match: regex.Match[str]) -> str:
            if not match[1]:  # an emoji or a sign suffix, which the tokenizer keeps
                return match[0]
            symbols.append(match[1])
            return _ALPHANUMERIC.sub("", match[1])  # The D of :D is not a word.

        text = _SYMBOL_OUTSIDE_TOKENS.sub(collect_symbol, text)
        for token in self._tokenizer.tokenize(text):
            # An emoji that the vocabulary lacks in this skin tone falls back to the plain one.
            tones = [] if token.isascii() else _SKIN_TONE.findall(token)
            if tones and self._find_row(plain := _SKIN_TONE.sub("", token)) is not None:
                token = plain
                symbols += tones
            tokens.append(token)

    def _create_token(self, term: str) -> str:
        """Return a token that `Embeddings.find_entry` resolves to the entry that `term` matched."""
        spellings = _list_spellings(self._tokenizer, term)
        spelling = next(candidate for candidate in spellings if self._index.find_row(candidate) is not None)
        if self._tokenizer.has_morphology:
            return Token(spelling)
        is_respelled = " " in term or spelling == term or term != term.translate(_HYPHENS)
        return spelling if is_respelled else self._tokenizer.apply_case(term)


def _find_term_row(index: EntryIndex, tokenizer: Tokenizer, term: str) -> int | None:
    return next((row for row in map(index.find_row, _list_spellings(tokenizer, term)) if row is not None), None)


def _has_term_prefix(index: EntryIndex, tokenizer: Tokenizer, prefix: str) -> bool:
    return any(map(index.has_prefix, _list_spellings(tokenizer, prefix)))


def _list_spellings(tokenizer: Tokenizer, term: str) -> list[str]:
    """Return the spellings to look up. `term` is first, because entries from token lists keep their case."""
    if term.isascii() and term.lower() == term:
        return [term]
    cased = tokenizer.apply_case(term)
    canonical = canonicalise_text(cased).translate(_HYPHENS)
    spellings = (term, cased, canonical, lower_text(canonical, tokenizer.is_turkic), lower_text(canonical))
    return list(dict.fromkeys(spellings))


def _strip_punctuation(text: str) -> str:
    return text.lstrip(_PUNCTUATION).rstrip(_PUNCTUATION + ".")
