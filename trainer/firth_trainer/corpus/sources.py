"""Reads a corpus's files as blocks."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path

from firth.corpus.files import CorpusFile, FileOpener
from firth.utils.files import translate_read_errors
from firth_store.errors import InputError
from firth_store.manifest import SourceFile
from firth_trainer.config.options import TextOptions
from firth_trainer.corpus import blocks, records
from firth_trainer.corpus.blocks import Block, pack_blocks, split_sentences, split_text
from firth_trainer.corpus.documents import DocumentRegistry
from firth_trainer.corpus.records import Content, FieldSelection, Records


class SourceReader:
    """Reads the files of a corpus once, in order.

    Args:
        files: The result of `find_files`.
        options: Supplies the format, encoding, text field and context unit.
        scratch_directory: Receives a temporary copy of Parquet data that comes from a pipe.
        on_read: Called with the number of bytes after each read.
        documents: If given, each document is registered here and yielded as one line.
    """

    def __init__(
        self,
        files: list[Path],
        options: TextOptions,
        scratch_directory: Path,
        on_read: Callable[[int], object],
        documents: DocumentRegistry | None = None,
    ) -> None:
        self._files, self._options = files, options
        self._scratch_directory, self._documents = scratch_directory, documents
        self._opener = FileOpener(
            options.format, options.encoding, options.text_field, on_read, blocks.BLOCK_CHARACTERS
        )

    @property
    def sources(self) -> list[SourceFile]:
        """The name, size and checksum of each file that has been read to its end."""
        return self._opener.sources

    def read_text_blocks(self) -> Iterator[str]:
        """Return the corpus as text blocks only. List elements are joined into text."""
        return (block for block in self.read_blocks(split_lists=True) if isinstance(block, str))

    def read_blocks(self, split_lists: bool) -> Iterator[Block]:
        """Yield the corpus with a context or a document on each line. Lists stay tokens unless `split_lists`."""
        id_field = (self._documents.id_field or "id") if self._documents else None
        fields = FieldSelection(self._options.text_field, id_field, split_lists)
        if self._documents:  # A block can contain many documents, from several files.
            yield from pack_blocks("A document", self._read_documents(self._documents, fields), joins_lines=True)
            self._opener.combine_sources()
            return
        joins_lines = self._options.contexts == "document"
        for source in self._open_files():
            if source.format == "text":
                file_blocks: Iterator[Block] = split_text(source.path, source.chunks, joins_lines)
            else:
                contents = map(itemgetter(0), self._read_records(source, fields))
                file_blocks = pack_blocks(source.path, contents, joins_lines)
            splits_sentences = self._options.contexts == "sentence" and source.format != "conllu"
            yield from split_sentences(file_blocks) if splits_sentences else file_blocks

    def _open_files(self) -> Iterator[CorpusFile]:
        has_records = False
        for file_number, source in enumerate(self._opener.open_files(self._files), 1):
            has_records = has_records or source.format != "text"
            if file_number == len(self._files) and not has_records:
                self._reject_field_options()
            yield source

    def _reject_field_options(self) -> None:
        text_field = None if self._options.text_field == "text" else self._options.text_field
        for name, field in ("text_field", text_field), ("id_field", self._documents and self._documents.id_field):
            if field:
                raise InputError(
                    f"`{name}` is {field!r}, but the corpus would be read as plain text. "
                    "Set `format` to jsonl, csv or parquet."
                )

    def _read_documents(self, documents: DocumentRegistry, fields: FieldSelection) -> Iterator[Content]:
        for source in self._open_files():
            if source.format == "text":
                yield from documents.register_text(source.path, source.chunks)
            else:
                yield from documents.register_records(source.path, self._read_records(source, fields))

    def _read_records(self, source: CorpusFile, fields: FieldSelection) -> Records:
        path, format, chunks = source.path, source.format, source.chunks
        with translate_read_errors(path):
            if format == "parquet":
                with source.open_seekable(self._scratch_directory) as file:
                    yield from records.read_parquet_records(path, file, fields)
            elif format == "csv":
                yield from records.read_csv_records(path, chunks, fields, self._options.quoting)
            elif format == "conllu":
                yield from records.read_conllu_records(path, chunks, self._options.tagging is not None)
            elif format == "wikiextractor":
                yield from records.read_wikiextractor_records(path, chunks, fields)
            else:
                yield from records.read_json_records(path, chunks, fields, is_json_lines=format == "jsonl")
