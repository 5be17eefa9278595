"""Writes batches of records into a draft as one segment."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from firth.collection.dense.builder import write_dense_index
from firth.collection.fields import FieldWriter
from firth.collection.lexical.analysis import LexicalSettings
from firth.collection.lexical.postings import LexicalWriter
from firth.collection.segment import IDS_ARRAY, PASSAGE_SPANS_ARRAY, PASSAGE_STARTS_ARRAY, VECTORS_ARRAY
from firth.errors import InputError
from firth.operations.indexer.adaptation.adapter import EncoderAdapter
from firth.operations.indexer.schemas import FieldSettings, RecordBatch
from firth_store.collection import SegmentRecord
from firth_store.draft import Draft
from firth_store.vocabulary import make_vocabulary_arrays

# In a larger segment, the dense index waits for the tables, so that their peaks of memory do not add up.
_MAX_OVERLAPPED_PASSAGES = 500_000


class SegmentWriter:
    """Streams encoded records to disk. Only their ids and passage spans stay in memory.

    Attributes:
        field_types: The type of each field, including those of the records that were written.
    """

    def __init__(
        self,
        draft: Draft,
        prefix: str,
        settings: FieldSettings,
        field_types: Mapping[str, str],
        lexical: LexicalSettings,
    ) -> None:
        assert settings.id_field is not None
        self._draft, self._prefix, self.field_types = draft, prefix, dict(field_types)
        self._fields = FieldWriter(draft, prefix, settings.id_field, settings.text_fields or (), field_types)
        self._lexical = LexicalWriter(draft, prefix, lexical)
        self._ids: list[str] = []
        self._passage_counts, self._spans = array("q"), array("q")

    def write(self, batches: Iterable[RecordBatch], adapter: EncoderAdapter | None = None) -> SegmentRecord:
        """Write the segment's files and indexes. `batches` must have vectors, and at least one record.

        With an `adapter`, the stored vectors are those of the encoder that it adapts to `batches`.
        """
        draft, prefix = self._draft, self._prefix
        blocks = self._add_batches(adapter.observe_batches(batches) if adapter else batches)
        draft.add_matrix(prefix + VECTORS_ARRAY, adapter.replace_vectors(blocks) if adapter else blocks)
        row_count, passage_count = len(self._ids), len(self._spans) // 2
        with ThreadPoolExecutor(1) as executor:
            tables = executor.submit(self._write_tables)
            if passage_count > _MAX_OVERLAPPED_PASSAGES:
                tables.result()
            dense = write_dense_index(draft, prefix)
            tables.result()
        return SegmentRecord(prefix=prefix, row_count=row_count, passage_count=passage_count, dense=dense)

    def _add_batches(self, batches: Iterable[RecordBatch]) -> Iterator[NDArray[np.float32]]:
        for batch in batches:
            assert batch.vectors is not None
            try:
                self._fields.add(batch.ids, batch.fields, batch.values_are_text)
            except InputError as error:
                raise InputError(f"{batch.label}: {error}") from error
            self._lexical.add(batch.texts)
            self._ids += batch.ids
            split = batch.passage_spans or {}
            spans = [split.get(index) or ((0, len(text)),) for index, text in enumerate(batch.texts)]
            self._passage_counts.extend(map(len, spans))
            self._spans.extend(chain.from_iterable(chain.from_iterable(spans)))
            yield batch.vectors

    def _write_tables(self) -> None:
        """Write the lexical index, the fields and the ids, and release the memory of each."""
        self._lexical.finish()
        del self._lexical
        self.field_types = self._fields.finish()
        del self._fields
        arrays = make_vocabulary_arrays([record_id.encode() for record_id in self._ids], IDS_ARRAY)
        if len(self._spans) > 2 * len(self._ids):
            arrays[PASSAGE_STARTS_ARRAY] = np.append(0, np.cumsum(self._passage_counts, dtype=np.int64))
            arrays[PASSAGE_SPANS_ARRAY] = np.array(self._spans, np.int64)
        for name, values in arrays.items():
            self._draft.add_array(self._prefix + name, values)
