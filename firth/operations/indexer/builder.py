"""Builds and publishes one version of a collection, from new records and an optional parent."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from firth.collection.collection import Collection
from firth.collection.lexical.analysis import LexicalSettings, create_settings
from firth.core.embeddings import Embeddings
from firth.core.lineage import find_origin_algo
from firth.corpus.fields import format_field_names
from firth.errors import ConflictError, InputError
from firth.operations.indexer.adaptation.adapter import ADAPTED_OPTION, AdaptationOptions, EncoderAdapter
from firth.operations.indexer.encoders import (
    RecordEncoder,
    StaticEncoder,
    create_encoder,
    link_encoder,
    write_empty_vocabulary,
)
from firth.operations.indexer.parser import RecordParser
from firth.operations.indexer.schemas import FieldSettings, IndexReport, RecordBatch
from firth.operations.indexer.segment_writer import SegmentWriter
from firth.operations.indexer.sources import RecordSource
from firth.operations.indexer.updates import CollectionUpdate
from firth.utils.concurrency import thread_map
from firth.utils.progress import log_progress, log_warning
from firth_store.collection import SEGMENT_PREFIX, CollectionRecord
from firth_store.draft import Draft
from firth_store.manifest import ParentVersion, Provenance, SourceFile
from firth_store.store import Store
from firth_store.version import Version

ALGO = "collection"
_ADAPTED_LEXICAL_WEIGHT = 0.5  # An adapted encoder knows the collection's terms, so BM25 adds less.
_LOG_INTERVAL_SECONDS = 10


class CollectionBuilder:
    """One run of `firth.index`. Call `write_records`, and then `publish`.

    Args:
        draft: Receives the files.
        source: The version that has the encoder. If it is not the parent of `update`, all records are encoded again.
            None for a new collection with its own vectors.
        settings: The fields to read.
        update: The changes to the parent, if there is one.

    Attributes:
        encoder: Encodes the new records. None if they have their own vectors.
        encodes_all: Whether the parent's records must be encoded again, because `encoder` is not the parent's.
        content: The manifest's content record for the files that are in `draft`.
        logs_progress: Whether to log the number of records periodically, because the progress bar is hidden.
    """

    def __init__(
        self, draft: Draft, source: Embeddings | None, settings: FieldSettings, update: CollectionUpdate | None
    ) -> None:
        self._start_time = time.perf_counter()
        self.draft, self.source, self.update = draft, source, update
        self.parser = RecordParser(settings, update.parent.record.dim if update else None, update is not None)
        self.encodes_all = bool(source and update and source.version is not update.parent.version)
        self.encoder: RecordEncoder | None = None
        if source and not settings.vector_field:
            self.encoder, self.content = create_encoder(source), link_encoder(draft, source)
        else:
            self.content = write_empty_vocabulary(draft)
        self.logs_progress = False
        self._zero_vector_count, self._zero_vector_id = 0, ""
        self._adapter: EncoderAdapter | None = None

    def enable_adaptation(self, options: AdaptationOptions) -> None:
        """Make `write_records` adapt the encoder to all live records. Raise InputError if it cannot be adapted."""
        if not isinstance(self.encoder, StaticEncoder):
            found = f"{self.source.ref} encodes texts with word vectors" if self.encoder and self.source else None
            raise InputError(
                f"`adapt=True` needs a static text model, but {found or 'the records have their own vectors'}. Omit "
                "it, or set `model` to one, such as an import of hf://minishlab/potion-retrieval-32M."
            )
        self._adapter = EncoderAdapter(self.draft, self.encoder, options)

    def write_records(self, sources: Iterable[RecordSource], compact: bool, language: str | None) -> None:
        """Write the new segment, and link the parent's other segments.

        Args:
            sources: The new records.
            compact: Whether to merge all segments.
            language: The language of the lexical index. None means the parent's, or the default.

        Raises:
            InputError: A record is invalid, or the collection would be empty.
        """
        update, parent = self.update, self.update.parent.record if self.update else None
        field_types, segments, lexical = parent.field_types if parent else {}, [], create_settings(language)
        if update:
            inherited = _read_lexical_settings(update.parent)
            lexical = inherited if language is None or lexical.language == inherited.language else lexical
            compact = compact or lexical is not inherited
        batches = self._iterate_batches(self._log_batches(self.parser.parse_sources(sources)), compact)
        if first_batch := next(batches, None):  # Reading it also determines the default fields.
            prefix = update.get_next_prefix() if update else f"{SEGMENT_PREFIX}0."
            writer = SegmentWriter(self.draft, prefix, self.parser.settings, field_types, lexical)
            segments = [writer.write(chain([first_batch], batches), self._adapter)]
            field_types = writer.field_types
        if not (segments := [*(update.link_kept_segments(self.draft) if update else ()), *segments]):
            raise InputError(
                "The update deletes every record, and a collection cannot be empty. To remove it, use `firth remove`."
                if update
                else f"{self.parser.input_label} has no records. A collection needs at least one."
            )
        settings = self.parser.settings
        self.content.collection = CollectionRecord(
            id_field=settings.id_field or "",
            text_fields=list(settings.text_fields or ()),
            stored_fields=list(settings.stored_fields),
            vector_field=settings.vector_field,
            field_types=field_types,
            dim=self.encoder.dim if self.encoder else self.parser.dim or 0,
            record_count=sum(segment.live_count for segment in segments),
            segments=segments,
            lexical=lexical.model_dump(),
            lexical_weight=_ADAPTED_LEXICAL_WEIGHT if self._is_adapted() else 1,
        )

    def publish(
        self, store: Store, name: str, number: int | None, files: list[SourceFile]
    ) -> tuple[Version, IndexReport]:
        """Publish the draft as the version `number` of `name`, by default the next one. `files` are the input files.

        Raises:
            ConflictError: Another writer has used `number`.
        """
        update, collection = self.update, self.content.collection
        assert collection is not None
        counts = {
            "added": update.added_count if update else collection.record_count,
            "changed": update.changed_count if update else 0,
            "unchanged": update.unchanged_count if update else 0,
            "removed": update.removed_count if update else 0,
        }
        self.draft.seal(self.content, self._create_provenance(counts, files), None)
        try:
            version = store.publish(name, self.draft, number)
        except ConflictError as error:
            if number is None:
                raise
            raise ConflictError(
                f"{name}@{number} was published during this update, which lacks its changes. Run the update again."
            ) from error
        self._log_omissions()
        return version, IndexReport(
            model=version.ref,
            parent=update.parent.version.ref if update else None,
            records=collection.record_count,
            **counts,
            absent=update.absent_ids if update else [],
            fields=collection.field_types,
            omitted_fields=self.parser.list_omitted_fields(),
            segments=len(collection.segments),
            adaptation=self._adapter.report if self._adapter else None,
            seconds=round(time.perf_counter() - self._start_time, 3),
        )

    def _log_batches(self, batches: Iterator[RecordBatch]) -> Iterator[RecordBatch]:
        log_time = time.perf_counter()
        for batch in batches:
            if self.logs_progress and time.perf_counter() - log_time > _LOG_INTERVAL_SECONDS:
                log_time = time.perf_counter()
                log_progress(f"Read {len(self.parser.ids):,} records")
            yield batch

    def _iterate_batches(self, batches: Iterator[RecordBatch], compact: bool) -> Iterator[RecordBatch]:
        """Yield the encoded new records, and then the records of the segments to merge."""
        if self.update:
            batches = self.update.filter_changed(batches)
        yield from thread_map(self._encode_batch, batches, 1) if self.encoder else batches
        if self.update:
            self.update.plan_merge(compact or self.encodes_all or self._adapter is not None)
            batches = self.update.read_live_records(self.update.merged_segments)
            yield from thread_map(self._encode_batch, batches, 1) if self.encodes_all else batches

    def _encode_batch(self, batch: RecordBatch) -> RecordBatch:
        assert self.encoder is not None
        assert self.source is not None
        batch = self.encoder.encode_batch(batch)
        assert batch.vectors is not None
        if not np.isfinite(squares := np.vecdot(batch.vectors, batch.vectors)).all():
            raise self.source.version.make_non_finite_error()
        if not squares.all():
            counts = [len((batch.passage_spans or {}).get(index, [()])) for index in range(len(batch.ids))]
            indexes = np.flatnonzero(np.add.reduceat(squares, np.cumsum([0, *counts[:-1]])) == 0).tolist()
            self._zero_vector_count += len(indexes)
            self._zero_vector_id = self._zero_vector_id or next((batch.ids[index] for index in indexes), "")
        return batch

    def _is_adapted(self) -> bool:
        """Return whether this run or an earlier one has adapted the encoder."""
        is_inherited = self.source and self.source.version.manifest.provenance.options.get(ADAPTED_OPTION)
        return bool(is_inherited or (self._adapter and self._adapter.report.applied))

    def _create_provenance(self, counts: dict[str, int], files: list[SourceFile]) -> Provenance:
        provenance = Provenance(algo=ALGO, sources=files, options=dict(counts))
        provenance.seconds["total"] = round(time.perf_counter() - self._start_time, 3)
        if self._adapter:
            provenance.options["adaptation"] = self._adapter.report.model_dump()
        if self.source:
            version, inherited = self.source.version, self.source.version.manifest.provenance
            if self._is_adapted():
                provenance.options[ADAPTED_OPTION] = True
            provenance.tokens, provenance.libraries = inherited.tokens, inherited.libraries
            if version.manifest.content.collection:
                provenance.encoder, provenance.origin_algo = inherited.encoder, inherited.origin_algo
            else:
                provenance.encoder = ParentVersion(ref=version.ref, digest=version.manifest.digest)
                provenance.origin_algo = find_origin_algo(version)
        if self.update:
            parent = self.update.parent.version
            provenance.parent = ParentVersion(ref=parent.ref, digest=parent.manifest.digest)
        return provenance

    def _log_omissions(self) -> None:
        if omitted := self.parser.list_omitted_fields():
            log_warning(f"These fields are not stored: {format_field_names(omitted)}. To keep one, add `field`.")
        if self._zero_vector_count:
            log_warning(
                f"Records without a vector: {self._zero_vector_count:,}, such as {self._zero_vector_id[:80]!r}. They "
                "are empty, or the encoder knows none of their words, so dense search never returns them."
            )


def _read_lexical_settings(collection: Collection) -> LexicalSettings:
    try:
        return LexicalSettings.model_validate(collection.record.lexical)
    except ValueError as error:
        raise collection.version.make_unsupported_error("support for the settings of its lexical index") from error
