"""Splits a corpus into documents, and records their ids and excerpts."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firth.corpus.fields import format_id
from firth.corpus.files import PathIds
from firth.text.sentence_splitter import insert_sentence_breaks
from firth.utils.progress import log_warning
from firth_store.draft import Draft
from firth_store.errors import InputError
from firth_store.formats.chunked import ChunkedText, iterate_chunks, split_lines
from firth_store.matrix import DenseMatrix
from firth_store.vocabulary import make_vocabulary_arrays
from firth_trainer.corpus.blocks import split_sentences, split_text
from firth_trainer.corpus.records import Content, CorpusRecord

_EXCERPT_SCAN_FACTOR = 10  # Scan this many times the excerpt length, because runs of whitespace are collapsed.


class DocumentRegistry:
    """Collects ids and excerpts while the corpus is read. Document i is line i of `Corpus.ids`, which may be empty.

    Args:
        files: The corpus files. Generated ids use their paths relative to the common parent directory.
        contexts: The unit that becomes a document: "document", "line" or "sentence".
        id_field: The field that every record must have as its id. If None, an `id` field is used if present.
        excerpt_length: The maximum number of characters in an excerpt.
    """

    def __init__(self, files: list[Path], contexts: str, id_field: str | None, excerpt_length: int) -> None:
        self.id_field, self._contexts, self._excerpt_length = id_field, contexts, excerpt_length
        self._path_ids = PathIds(files)
        self.ids: dict[bytes, None] = {}
        self._excerpts, self._offsets = bytearray(), array("q", [0])

    def register_text(self, path: Path, chunks: Iterator[str]) -> Iterator[str]:
        """Return the documents of a text file. If it is the only file, each of its lines is a document."""
        if self._path_ids.has_multiple_files and self._contexts == "document":
            text = next(chunks, "")
            if second := next(chunks, ""):
                text = ChunkedText(text, chain([second], chunks))
            self._add_document(self._path_ids.get_file_id(path), text, f"{path}")
            return iter([text])
        return self._register_parts(self._path_ids.get_prefix(path), split_lines(chunks), f"{path}")

    def register_records(self, path: Path, records: Iterable[CorpusRecord]) -> Iterator[Content]:
        """Yield the documents of a structured file.

        Records without ids are numbered from 1. A record with neither id nor text is skipped, but uses up its number.

        Raises:
            InputError: An id is invalid or repeated, or only some records have one.
        """
        prefix, path_text = self._path_ids.get_prefix(path), str(path)
        first_location, first_has_id = "", False
        for count, (content, record_id, unit, number) in enumerate(records, 1):
            location = f"{path_text}, {unit} {number}"
            document_id = format_id(record_id, location)
            if document_id is None and (not content or (isinstance(content, str) and content.isspace())):
                continue
            if not first_location:
                first_location, first_has_id = location, document_id is not None
            if (document_id is not None) != first_has_id or (document_id is None and self.id_field):
                raise InputError(
                    f"{location if document_id is None else first_location}: found no {self.id_field or 'id'!r}. "
                    "Give every record an id, or set `id_field` to the field or column that contains the ids."
                )
            document_id = document_id or f"{prefix}{count}"
            if self._contexts == "document":
                self._add_document(document_id, content, location)
                yield content
            elif isinstance(content, str):
                yield from self._register_parts(f"{document_id}:", split_lines(iterate_chunks(content)), location)
            elif content:  # A token list is one line and one sentence.
                self._add_document(document_id + (":1" if self._contexts == "line" else ":1:1"), content, location)
                yield content

    def write_dense(self, draft: Draft, vectors: NDArray[np.float32]) -> dict[str, object]:
        """Add one vector per document to `draft`, with the norms and metadata. Return settings for the manifest."""
        draft.add_matrix("documents", DenseMatrix(vectors).iterate_blocks())
        settings = self.write_norms(draft, np.sqrt(np.vecdot(vectors, vectors)))
        return settings | {"dim": vectors.shape[1], "numbers": vectors.size}

    def write_norms(self, draft: Draft, norms: NDArray[np.float32]) -> dict[str, object]:
        """Add the norms of the document vectors to `draft`, with the metadata. Return settings for the manifest."""
        assert len(norms) == len(self.ids)
        if zero_rows := np.flatnonzero(norms == 0).tolist():
            first_id = list(self.ids)[zero_rows[0]].decode()
            log_warning(
                f"{len(zero_rows):,} of {len(norms):,} documents, such as {first_id[:80]!r}, have no vector, "
                "so no search will return them. They are empty, or all of their words have zero weight."
            )
        draft.add_array("documents.lengths", norms)
        self.write_metadata(draft)
        return {"documents": len(self.ids)}

    def write_metadata(self, draft: Draft) -> None:
        """Add the document ids and excerpts to `draft`."""
        for name, values in make_vocabulary_arrays(list(self.ids), "ids").items():
            draft.add_array(name, values)
        draft.add_array("excerpts.text", np.frombuffer(self._excerpts, np.uint8))
        draft.add_array("excerpts.offsets", np.array(self._offsets))

    def _register_parts(self, prefix: str, lines: Iterable[str], location: str) -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            if self._contexts == "sentence":
                for sentence_number, sentence in enumerate(_iterate_sentences(line, location), 1):
                    self._add_document(f"{prefix}{number}:{sentence_number}", sentence, location)
                    yield sentence
            elif line and not line.isspace():
                self._add_document(f"{prefix}{number}", line, location)
                yield line

    def _add_document(self, document_id: str, content: Content, location: str) -> None:
        if (key := document_id.encode(errors="replace")) in self.ids:
            raise InputError(
                f"{location}: the id {document_id[:80]!r} is already that of document "
                f"{list(self.ids).index(key) + 1:,}. Make the ids unique, or set `id_field` to another field or column."
            )
        self.ids[key], length = None, self._excerpt_length
        text = content if isinstance(content, str) else " ".join(content[:length])
        excerpt = " ".join(text[: _EXCERPT_SCAN_FACTOR * length].split(maxsplit=length)[:length])
        if len(excerpt) > length:
            excerpt = (excerpt[:length].rpartition(" ")[0] or excerpt[: length - 1]) + "…"
        self._excerpts += excerpt.encode(errors="ignore")
        self._offsets.append(len(self._excerpts))


def _iterate_sentences(line: str, source: str) -> Iterator[str]:
    if isinstance(line, ChunkedText):
        blocks = split_text(source, iterate_chunks(line), joins_lines=False)
        sentences: Iterable[str] = split_lines(split_sentences(blocks))
    else:
        sentences = insert_sentence_breaks(line).split("\n")
    return (sentence for sentence in sentences if sentence and not sentence.isspace())
