"""Finds the clusters of near-duplicate records in a collection."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pyroaring import BitMap

from firth.collection.collection import open_collection
from firth.collection.duplicates.clustering import LeaderClustering
from firth.collection.duplicates.partition import Cell, Rows, partition_rows
from firth.collection.duplicates.record_vectors import RecordVectors
from firth.collection.duplicates.schemas import DuplicateCluster, DuplicateRecord, DuplicatesResponse
from firth.collection.fields import Filter, parse_filter
from firth.collection.segment import Segment, join_text_fields
from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth.utils.progress import create_progress_bar, log_warning

MAX_EXACT_RECORDS = 20_000
_SCORE_DIGITS = 5  # Rounding makes the float32 cosine of identical vectors 1.
_EXCERPT_LENGTH = 200


def find_duplicates(
    embeddings: Embeddings, min_score: float, filter: Mapping[str, Any] | None, exact: bool
) -> DuplicatesResponse:
    """Cluster the live records that match `filter`. See `Model.duplicates`."""
    collection = open_collection(embeddings)
    if not isinstance(min_score, int | float | np.floating) or not 0 < min_score <= 1:
        raise InputError(f"`min_score` is {min_score!r}, expected a cosine above 0 and up to 1, such as 0.9.")
    parsed_filter = None if filter is None else parse_filter(filter, collection.record.field_types)
    records = RecordVectors(collection.segments)
    vectors, segments = records.vectors, zip(records.offsets, collection.segments, strict=False)
    rows = np.concatenate([offset + _select_rows(segment, parsed_filter) for offset, segment in segments])
    has_vector = np.vecdot(vectors, vectors)[rows] > 0
    if skipped_count := int((~has_vector).sum()):
        log_warning(f"Skipped {skipped_count:,} of {len(rows):,} records, which have no known token")
    rows = rows[has_vector]

    exact = exact or len(rows) <= MAX_EXACT_RECORDS
    clustering = LeaderClustering(records, min_score - 0.5 * 10**-_SCORE_DIGITS)
    with create_progress_bar("Comparing", len(rows), " records") as progress_bar:
        for cell in [Cell(rows, rows[:0])] if exact else partition_rows(vectors, rows, min_score):
            clustering.add_cell(cell, progress_bar.update)

    def describe_record(row: int, score: float) -> DuplicateRecord:
        segment, row = records.locate_row(row)
        text = join_text_fields(segment.fields.get_texts(row), collection.record.text_fields)
        return DuplicateRecord(id=segment.ids[row], score=score, excerpt=text[:_EXCERPT_LENGTH])

    duplicates = np.flatnonzero(clustering.leaders >= 0)
    scores = clustering.scores[duplicates].astype(np.float64).round(_SCORE_DIGITS).clip(min_score, 1)
    records_by_leader: dict[int, list[DuplicateRecord]] = {}
    for index in np.argsort(-scores, kind="stable").tolist():
        row = duplicates.item(index)
        if (leader := clustering.leaders.item(row)) not in records_by_leader:
            records_by_leader[leader] = [describe_record(leader, 1)]
        records_by_leader[leader].append(describe_record(row, scores.item(index)))
    return DuplicatesResponse(
        model=collection.version.ref,
        clusters=[
            DuplicateCluster(records=members) for members in sorted(records_by_leader.values(), key=len, reverse=True)
        ],
        record_count=len(rows),
        duplicate_count=len(duplicates),
        exact=exact,
    )


def _select_rows(segment: Segment, filter: Filter | None) -> Rows:
    matches = BitMap(range(segment.row_count)) if filter is None else segment.fields.evaluate(filter)
    return np.array((matches - segment.deleted).to_array(), np.int64)
