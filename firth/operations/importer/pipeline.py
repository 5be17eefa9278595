"""`import_vectors`: publishing another tool's vector file as a version."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from firth.core.responses import QueryResponse
from firth.errors import check_choice
from firth.model import Model
from firth.operations.importer.sources import ImportSource, open_import_source, read_counts
from firth.operations.importer.static_import import find_static_source, import_static_model
from firth.operations.importer.vocabulary_builder import VocabularyBuilder
from firth.operations.publisher import publish_draft
from firth.search.index_builder import IndexChoice
from firth.text.tokenizer import Tokenizer, TokenizerName, parse_language
from firth.utils.concurrency import parallel_map
from firth.utils.files import StrPath, format_file_name, resolve_encoding
from firth.utils.progress import create_progress_bar, log_progress
from firth_store.draft import Draft
from firth_store.errors import InputError
from firth_store.formats import detection
from firth_store.formats.common import FormatError, TruncatedFileError
from firth_store.formats.tokenizer_json import check_whole_words
from firth_store.formats.validation import check_finite
from firth_store.formats.vector_file import VectorFile
from firth_store.manifest import IndexSummary, Provenance, SourceFile, SubwordConfig, compute_file_checksum
from firth_store.matrix import DenseMatrix, make_block_slices
from firth_store.ngrams import SubwordTable
from firth_store.npy import map_npy
from firth_store.store import Store

_FIRST_LOG_SECONDS = 1.0
_MAX_LOG_INTERVAL_SECONDS = 30


class ImportResult(QueryResponse):
    """The version that an import published, and any anomalies in the file."""

    format: str
    revision: str | None = Field(description="The commit that was downloaded, for a model from the Hugging Face Hub.")
    words: int
    dim: int
    subwords: bool
    index: IndexSummary | None
    duplicates: int = Field(description="The number of rows dropped because an earlier row has the same word.")
    damaged: list[str] = Field(description="Words kept with U+FFFD in place of undecodable bytes.")
    notes: list[str] = Field(description="Messages about anomalies in the file and how they were handled.")


def import_vectors(
    file: StrPath,
    name: str,
    *,
    limit: int | None = None,
    words: StrPath | None = None,
    counts: StrPath | None = None,
    member: str | None = None,
    tensor: str | None = None,
    encoding: str = "utf-8",
    tokenizer: TokenizerName = "words",
    language: str | None = None,
    index: IndexChoice = "auto",
    store: StrPath | None = None,
) -> ImportResult:
    """Publish word vectors or a static text model as the next version of `name`. The format is detected.

    Args:
        file: A word2vec, GloVe, fastText, .npy, safetensors or delimited text file. It may be compressed or in an
            archive. "-" is standard input. A model2vec or sentence-transformers static model is named by its directory,
            its model.safetensors, or "hf://OWNER/NAME[@REVISION]"; of the other options, only `index` applies to it.
        name: The model's name.
        limit: Import only the first `limit` words.
        words: The word list for a file that contains only numbers. By default it is searched for next to `file`.
        counts: A file of words and their counts. By default, counts come from the vector file or the word list if
            they have any, and are otherwise estimated from rank.
        member: The file to read from an archive that has several.
        tensor: The matrix to read from a safetensors file that has several.
        encoding: The encoding of the words, the word list and the counts.
        tokenizer: How the text of queries is split: "words" or "whitespace".
        language: The words' language. With "tr" or "az", queries use Turkic case mapping.
        index: The search index to build: "auto", "exact" or "approximate".
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        The new version's REF and size. Its `notes` report dropped rows and other anomalies.

    Raises:
        InputError: An argument is invalid, or a file is unreadable, malformed or ambiguous. Nothing is stored.
        ConflictError: `name` differs only in letter case from an existing name.
    """
    path, target, start_time = Path(file), Store(store), time.perf_counter()
    target.check_writable_name(name)
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise InputError(f"`limit` is {limit!r}, expected an integer of at least 1.")
    check_choice("`tokenizer`", tokenizer, TokenizerName)
    check_choice("`index`", index, IndexChoice)
    resolve_encoding(encoding)
    if static_source := find_static_source(file, is_bare_matrix=words is not None or tensor is not None):
        unused = {"limit": limit, "words": words, "counts": counts, "member": member, "tensor": tensor}
        unused |= {"tokenizer": tokenizer != "words", "language": language}
        if names := [f"`{option}`" for option, value in unused.items() if value]:
            raise InputError(f"A static text model is imported whole, with its own tokenizer. Omit {', '.join(names)}.")
        return _make_result(import_static_model(target, static_source, name, index))
    language = parse_language(language) if language else None
    user_counts = None if counts is None else read_counts(Path(counts), encoding)
    with target.create_draft() as draft, ThreadPoolExecutor(1) as executor:
        with open_import_source(path, member, None if words is None else Path(words), encoding) as source:
            vector_file = detection.read_vector_file(source.stream, str(path), source.word_lists, tensor, encoding)
            source.word_lists.check_words_option_used(vector_file.format)
            if not vector_file.is_transcoded and not detection.is_ascii_superset(encoding):
                raise FormatError(f"`encoding` must be an ASCII superset for {vector_file.format}, got {encoding}.")
            vocabulary = VocabularyBuilder(encoding, limit, is_transcoded=vector_file.is_transcoded)
            checksum = executor.submit(compute_file_checksum, path) if path.is_file() and limit is None else None
            _copy_vectors(vector_file, source, vocabulary, draft)
            if vector_file.ngrams:
                _average_subwords(vector_file.ngrams, vocabulary.originals, draft)
        known_counts = user_counts or vector_file.counts or source.word_lists.counts
        member = source.member and Path(source.member).name  # The full name could reveal the archiver's paths.
        options = {"format": vector_file.format, "member": member, "tensor": tensor, "limit": limit}
        size, sha256 = path.stat().st_size if path.is_file() else None, checksum.result() if checksum else None
        provenance = Provenance(
            algo="imported",
            options={option: value for option, value in options.items() if value is not None},
            sources=[SourceFile(name=format_file_name(path), size=size, sha256=sha256)],
            seconds={"reading": round(time.perf_counter() - start_time, 2)},
        )
        model = publish_draft(
            target,
            draft,
            name,
            vocabulary.entries,
            counts=vocabulary.align_counts(known_counts) if known_counts else None,
            tokenizer=Tokenizer(name=tokenizer, lowercase=False, language=language),
            provenance=provenance,
            index=index,
            ngrams=vector_file.ngrams and vector_file.ngrams.model_copy(update={"encoding": encoding}),
        )
    notes = [*source.word_lists.notes, *vector_file.notes, *vocabulary.make_notes()]
    return _make_result(model, notes, len(vocabulary.duplicates), vocabulary.damaged)


def _make_result(
    model: Model, notes: Sequence[str] = (), duplicate_count: int = 0, damaged: Sequence[str] = ()
) -> ImportResult:
    manifest = model.version.manifest
    return ImportResult(
        model=model.ref,
        format=manifest.provenance.options["format"],
        revision=manifest.provenance.options.get("revision"),
        words=len(model),
        dim=model.dim,
        subwords=model.embeddings.composes_words,
        index=manifest.index.to_summary() if manifest.index else None,
        duplicates=duplicate_count,
        damaged=list(damaged),
        notes=list(notes),
    )


def _copy_vectors(vector_file: VectorFile, source: ImportSource, vocabulary: VocabularyBuilder, draft: Draft) -> None:
    """Stream the word rows, and then any subword rows, into `draft`."""
    start_time, next_log_seconds = time.monotonic(), _FIRST_LOG_SECONDS
    with create_progress_bar("Reading", source.size, "B") as bar:

        def report_progress(block: NDArray[np.float32]) -> NDArray[np.float32]:
            nonlocal next_log_seconds
            offset = source.raw.tell() if source.size else 0
            bar.update(offset - bar.n)
            if bar.disable and (seconds := time.monotonic() - start_time) > next_log_seconds:
                fraction_text = f" ({offset / source.size:.0%} of the file)" if source.size else ""
                log_progress(f"Read {len(vocabulary.entries):,} words{fraction_text} in {seconds:.0f} s")
                next_log_seconds = min(2 * seconds, seconds + _MAX_LOG_INTERVAL_SECONDS)
            return block

        def iterate_kept_rows() -> Iterator[NDArray[np.float32]]:
            for block in vector_file.blocks:
                yield report_progress(vocabulary.add_block(block))
                if vocabulary.is_full and vector_file.subwords is None:  # Subword rows follow the last word's row.
                    return

        try:
            draft.add_matrix("vectors", iterate_kept_rows())
        except TruncatedFileError as error:
            if not (row_count := len(vocabulary.entries)) or vector_file.subwords:
                raise
            raise FormatError(f"{error} To import only its complete rows, use `limit={row_count}`.") from None
        vocabulary.check_encoding(is_binary=vector_file.format.endswith("-bin"))
        if not vocabulary.entries:
            raise FormatError("found no vectors that have a word.")
        check_whole_words(vocabulary.entries)
        if vector_file.subwords:
            draft.add_matrix("subwords", map(report_progress, vector_file.subwords))


def _average_subwords(config: SubwordConfig, words: list[bytes], draft: Draft) -> None:
    """Replace fastText's input rows in `draft` with word vectors: the mean of each row and its n-gram vectors."""
    subwords = SubwordTable(config, DenseMatrix.load(draft.directory, "subwords"))
    vectors = map_npy(draft.directory / "vectors.npy", "r+")
    if not all(np.isfinite(block).all() for block in subwords.iterate_blocks()):
        raise FormatError("its subword vectors contain NaN or infinity. Training diverged, or the file is damaged.")

    def update_block(rows: slice) -> None:
        vectors[rows] = check_finite(words[rows], subwords.compute_word_vectors(words[rows], vectors[rows]), rows.start)

    parallel_map(update_block, make_block_slices(*vectors.shape), "Adding subwords")
    vectors.flush()
