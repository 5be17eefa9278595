"""Finding the word list for a vector file that contains only numbers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from firth.utils.files import get_uncompressed_name, get_uncompressed_suffix, open_buffered, translate_read_errors
from firth_store.errors import InputError
from firth_store.formats import word_lists
from firth_store.formats.common import FormatError
from firth_store.formats.tokenizer_json import check_whole_words
from firth_store.formats.vocabulary_table import VocabularyTable

# In these file name patterns, {} stands for the vector file's stem.
# The word lists that `firth export` writes, each with the suffixes of the vector files that it accompanies.
_EXPORTED_LISTS = {"{}.words.txt": (".npy", ".safetensors"), "{}.metadata.tsv": (".tsv",)}
_NAMED_LISTS = (*_EXPORTED_LISTS, "{}_metadata.tsv", "{}.words", "{}.vocab", "{}.vocab.txt")
_PROJECTOR_LISTS = ("metadata.tsv", "meta.tsv")
_GENERIC_LISTS = ("{}.txt", "words.txt", "words.npy", "vocab.txt", "vocab.json", "vocab.npy", "tokenizer.json")
_COMPRESSION_SUFFIXES = ("", ".gz", ".bz2", ".xz")


class ArchiveMember(NamedTuple):
    """A file in a zip or tar archive."""

    size: int
    open: Callable[[], Any]  # returns a binary file object


class WordListFinder:
    """A `WordSource` that reads the word list that the user named, or else finds one next to the vector file.

    Args:
        path: The vector file.
        words_path: The word list that the user named, if any.
        members: The files of the archive that contains `path`, or None if it is not in an archive.
        encoding: The encoding of the word list.

    Attributes:
        notes: Messages about which list was used and how it was interpreted.
        counts: The words' counts, if the list has them.
    """

    def __init__(
        self, path: Path, words_path: Path | None, members: dict[str, ArchiveMember] | None, encoding: str
    ) -> None:
        self._path, self._words_path, self._members, self._encoding = path, words_path, members, encoding
        self._stem, self._suffix = Path(get_uncompressed_name(path)).stem, get_uncompressed_suffix(path)
        self._was_read = False
        self.notes: list[str] = []
        self.counts: dict[bytes, int] | None = None

    def read_words(self, row_count: int | None) -> list[bytes]:
        """Return the words of the associated list, or else of a list with a generic name such as vocab.txt.

        Raises:
            FormatError: There is no word list, or several candidates differ.
        """
        paths = self._find_associated_lists() or self._find_existing([*_GENERIC_LISTS, *_PROJECTOR_LISTS])
        if not paths:
            expected = self._stem + (".metadata.tsv" if self._suffix == ".tsv" else ".words.txt")
            remedy = "" if row_count is not None else " If its first column is the words, add a first line 'ROWS DIM'."
            raise FormatError(
                f"this file has numbers but no words, and there is no word list such as {expected} next to it. "
                f"Pass a list with one word per line as `words`.{remedy}"
            )
        path, table = self._choose_list(paths, row_count)
        check_whole_words(table.words)  # An import with a `limit` might keep none of the pieces.
        self._was_read = True
        self.counts = dict(zip(table.words, table.counts, strict=True)) if table.counts else None
        self.notes += [] if self._words_path else [f"Read the words from {path}."]
        self.notes += [f"{path.name}: {note}" for note in table.notes]
        return table.words

    def read_associated_words(self) -> list[bytes] | None:
        """Return the words of a list that the user named or that is named after the vector file, or None."""
        paths = self._find_associated_lists()
        return self._choose_list(paths, None)[1].words if paths else None

    def check_words_option_used(self, format: str) -> None:
        """Raise `FormatError` if the user named a word list, but the file, in `format`, has its own words."""
        if self._words_path and not self._was_read:
            raise FormatError(f"this is a {format} file, which has its own words. Omit `words`.")

    def _find_associated_lists(self) -> list[Path]:
        if self._words_path:
            return [self._words_path]
        exported = [pattern for pattern, suffixes in _EXPORTED_LISTS.items() if self._suffix in suffixes]
        named = [pattern for pattern in _NAMED_LISTS if not self._belongs_to_another_file(pattern)]
        if self._suffix == ".tsv":  # gensim's word2vec2tensor writes NAME_tensor.tsv and NAME_metadata.tsv.
            named += [self._stem.removesuffix("_tensor") + "_metadata.tsv", *_PROJECTOR_LISTS]
        return self._find_existing(exported) or self._find_existing(named)

    def _belongs_to_another_file(self, pattern: str) -> bool:
        owners = [f"{{}}{suffix}{end}" for suffix in _EXPORTED_LISTS.get(pattern, ()) for end in _COMPRESSION_SUFFIXES]
        return bool(self._find_existing(owners))

    def _find_existing(self, patterns: list[str]) -> list[Path]:
        paths = dict.fromkeys(self._path.parent / pattern.replace("{}", self._stem) for pattern in patterns)
        paths.pop(self._path, None)
        return [path for path in paths if (path.is_file() if self._members is None else str(path) in self._members)]

    def _choose_list(self, paths: list[Path], row_count: int | None) -> tuple[Path, VocabularyTable]:
        """Read the candidate `paths` and choose one. All valid lists of `row_count` words must be equal."""
        lists, errors = {}, []
        for path in paths:
            try:
                lists[path] = self._read_list(path, row_count)
            except InputError as error:
                errors.append(error)
        matching = {path: table for path, table in lists.items() if row_count in (None, len(table.words))}
        if not lists or (errors and not matching):
            raise errors[0]
        chosen = next(iter((matching or lists).items()))
        if any(table.words != chosen[1].words for table in matching.values()):
            names = ", ".join(path.name for path in matching)
            raise FormatError(f"found several word lists next to it that differ: {names}. Choose one with `words`.")
        return chosen

    def _read_list(self, path: Path, row_count: int | None) -> VocabularyTable:
        member = (self._members or {}).get(str(path))
        with translate_read_errors(path), member.open() if member else path.open("rb") as raw:
            return word_lists.read_word_list(
                open_buffered(path, raw), get_uncompressed_name(path), row_count, self._encoding
            )
