"""Exporting a version's vectors in other tools' formats."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from pydantic import Field

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.core.responses import QueryResponse
from firth.errors import check_choice, summarise_words
from firth.export.model2vec_export import MODEL2VEC_FORMAT, export_model2vec
from firth.export.sparse_writers import format_lines, plan_sparse_export
from firth.utils.files import format_path, get_uncompressed_name, get_uncompressed_suffix, wrap_compression
from firth.utils.outputs import OutputFiles
from firth_store.errors import InputError
from firth_store.formats import fasttext, tensors, text, word2vec
from firth_store.formats.vector_file import VectorBlock
from firth_store.matrix import make_block_slices
from firth_store.store import Store
from firth_store.vocabulary import Vocabulary

UnfitPolicy = Literal["refuse", "skip", "underscore"]


class ExportResult(QueryResponse):
    """The files that an export wrote, and the words that the format could not represent."""

    file: str
    word_list: str | None = Field(description="The side file with the words, for a format that has only numbers.")
    column_list: str | None = Field(default=None, description="The side file with the column names of sparse vectors.")
    format: str
    words: int
    skipped: list[str]
    changed: dict[str, str]
    notes: list[str] = Field(default_factory=list, description="What the exported model does differently.")


@dataclass(frozen=True)
class _ExportFormat:
    # Takes the file, the blocks, the row count and the dimension. None for fastText, which needs more arguments.
    write: Callable[[BinaryIO, Iterable[VectorBlock], int, int], None] | None
    unfit_pattern: str  # matches the words that the format cannot represent
    word_list_suffix: str | None = None  # None if the words are in the same file


@dataclass(frozen=True)
class _ExportPlan:
    format: str
    write: Callable[[BinaryIO], object]
    side_files: dict[str, bytes]  # content by suffix: first the word list, then the column list
    word_count: int
    skipped: list[str] = field(default_factory=list)
    changed: dict[str, str] = field(default_factory=dict)


_LOST_TOKENIZER_NOTE = (
    "This file has only the whole words. The tokenizer and word pieces are lost, so it cannot reproduce the model's "
    f'text vectors; `format="{MODEL2VEC_FORMAT}"` keeps them.'
)
_UNFIT_IN_RECORD = r"[\0 \t-\r]|^\ufeff"  # for formats that separate a word from its vector by a space
_UNFIT_IN_WORD_LIST = r"[\t\n\r]|^ | $|^\ufeff"  # for formats with one word per line
EXPORT_FORMATS = {
    "word2vec-bin": _ExportFormat(word2vec.write_binary, _UNFIT_IN_RECORD),
    "word2vec-text": _ExportFormat(text.write_word2vec, _UNFIT_IN_RECORD),
    "glove": _ExportFormat(text.write_glove, _UNFIT_IN_RECORD),
    "fasttext-vec": _ExportFormat(text.write_word2vec, _UNFIT_IN_RECORD),
    "fasttext-bin": _ExportFormat(None, _UNFIT_IN_RECORD),
    "npy": _ExportFormat(tensors.write_npy, _UNFIT_IN_WORD_LIST, ".words.txt"),
    "safetensors": _ExportFormat(tensors.write_safetensors, _UNFIT_IN_WORD_LIST, ".words.txt"),
    # The Projector drops blank lines, which would give every later word the wrong vector.
    "projector": _ExportFormat(text.write_projector, _UNFIT_IN_WORD_LIST + r"|^[\s\ufeff]+$", ".metadata.tsv"),
}
FORMAT_NAMES = [*EXPORT_FORMATS, MODEL2VEC_FORMAT]
_FORMAT_BY_SUFFIX = {
    **dict.fromkeys((".bin", ".w2v", ""), "word2vec-bin"),
    **dict.fromkeys((".txt", ".vec"), "word2vec-text"),
    ".npy": "npy",
    ".safetensors": "safetensors",
    ".tsv": "projector",
}


def export_vectors(
    embeddings: Embeddings, path: Path, format: str | None, unfit: UnfitPolicy, store: Store, force: bool
) -> ExportResult:
    """Write a version's vectors to a file, with any side files next to it.

    Args:
        embeddings: The version to export.
        path: The output file. A final .gz, .bz2 or .xz compresses it. For model2vec, a directory.
        format: The format's name. By default it is inferred from the suffix of `path`.
        unfit: What to do with words that the format cannot represent.
        store: The store, inside which no file may be written.
        force: Replace existing files even if they are not Firth's own unmodified output.

    Raises:
        InputError: The format is unknown or unsuitable, a word is unfit, or an output path cannot be written.
    """
    if format == MODEL2VEC_FORMAT:
        word_count, notes = export_model2vec(embeddings, path, store, force)
        return ExportResult(
            model=embeddings.ref,
            file=format_path(path),
            word_list=None,
            format=format,
            words=word_count,
            skipped=[],
            changed={},
            notes=notes,
        )
    if path.is_dir():
        raise InputError(f'{path} is a directory. Name a file, or use `format="{MODEL2VEC_FORMAT}"`.')
    if "dense" in embeddings.abilities:
        plan = _plan_dense_export(embeddings, _select_format(path, format), unfit)
    else:
        sparse = plan_sparse_export(embeddings, get_uncompressed_suffix(path), format)
        lists = {suffix: "\n".join([*format_lines(names), ""]).encode() for suffix, names in sparse.label_files.items()}
        plan = _ExportPlan(sparse.format, sparse.write, lists, len(embeddings.words))
    stem = Path(get_uncompressed_name(path)).stem
    side_files = {path.with_name(stem + suffix): content for suffix, content in plan.side_files.items()}
    outputs = OutputFiles(path, store, force=force, side_files=side_files)
    with outputs.open() as raw_file, wrap_compression(path, raw_file, "wb") as file:
        plan.write(file)
    side_paths = map(format_path, side_files)
    return ExportResult(
        model=embeddings.ref,
        file=format_path(path),
        word_list=next(side_paths, None),
        column_list=next(side_paths, None),
        format=plan.format,
        words=plan.word_count,
        skipped=plan.skipped,
        changed=plan.changed,
        notes=[_LOST_TOKENIZER_NOTE] if get_piece_encoder(embeddings) else [],
    )


def _select_format(path: Path, format: str | None) -> str:
    format = format or _FORMAT_BY_SUFFIX.get(get_uncompressed_suffix(path))
    if format not in EXPORT_FORMATS:
        problem = f"Unknown format {format!r}" if format else f"Cannot infer the format from the name {path.name}"
        raise InputError(f"{problem}. Choose one with `format`: {', '.join(FORMAT_NAMES)}.")
    return format


def _plan_dense_export(embeddings: Embeddings, format: str, unfit: UnfitPolicy) -> _ExportPlan:
    export_format, vectors = EXPORT_FORMATS[format], embeddings.vectors
    words_by_row, skipped, changed = _apply_unfit_policy(embeddings.words, format, unfit)
    rows, words = np.fromiter(words_by_row, np.int64), list(words_by_row.values())

    def write_file(file: BinaryIO) -> None:
        slices = make_block_slices(len(rows), vectors.dim)
        blocks = ((words[block], vectors[rows[block] if skipped else block]) for block in slices)
        if export_format.write:
            export_format.write(file, blocks, len(rows), vectors.dim)
        else:
            counts = dict(zip(words, embeddings.counts[rows].tolist(), strict=True))
            fasttext.write_model(file, blocks, vectors.dim, counts, embeddings.subwords)

    side_files = {suffix: b"\n".join(words) + b"\n"} if (suffix := export_format.word_list_suffix) else {}
    return _ExportPlan(format, write_file, side_files, len(rows), skipped, changed)


def _apply_unfit_policy(
    vocabulary: Vocabulary, format: str, unfit: UnfitPolicy
) -> tuple[dict[int, bytes], list[str], dict[str, str]]:
    """Return the encoded word for each exported row, the skipped words, and the new spelling of each changed word."""
    check_choice("`unfit`", unfit, UnfitPolicy)
    pattern, words = re.compile(EXPORT_FORMATS[format].unfit_pattern), vocabulary.get_first_words(len(vocabulary))
    unfit_words = {row: word for row, word in enumerate(words) if pattern.search(word)}
    encoded = dict(enumerate(map(str.encode, words)))
    if unfit_words and (unfit == "refuse" or (unfit == "skip" and len(unfit_words) == len(words))):
        raise InputError(
            f"{format} cannot represent the whitespace in {summarise_words(list(unfit_words.values()))}. Use "
            '`unfit="underscore"` to replace it with "_", `unfit="skip"` to omit such words, or a format such as npy.'
        )
    if unfit == "skip":
        return {row: word for row, word in encoded.items() if row not in unfit_words}, list(unfit_words.values()), {}
    changed = {word: re.sub(r"[\s\0\ufeff]", "_", word) for word in unfit_words.values()}
    encoded |= {row: changed[word].encode() for row, word in unfit_words.items()}
    if changed and len(set(encoded.values())) < len(encoded):
        [(word, _)] = Counter(encoded.values()).most_common(1)
        raise InputError(f'With "_" for whitespace, two words would both be {word.decode()!r}. Use `unfit="skip"`.')
    return encoded, [], changed
