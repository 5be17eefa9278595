"""Turns a search request on a collection into a query, and its matches into a response."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firth.collection.ranking import RecordMatch, RecordQuery
from firth.collection.search import CollectionSearcher, open_searcher
from firth.collection.segment import Segment
from firth.core.embeddings import Embeddings
from firth.core.lookup import BatchTextEncoder, Lookup
from firth.core.served_embeddings import ServedEmbeddings
from firth.errors import InputError, UnknownDocumentError, UnknownTextError
from firth.queries.documents.fields import DocumentHitFields, SimilarDocumentsFields
from firth.queries.documents.schemas import RecordSearchRequest, SearchMode
from firth.queries.vectors.neighbours import normalize_query, parse_vector
from firth.search.scoring import l2_normalize


@dataclass(slots=True)
class RecordSearchPlan:
    """A prepared search of a collection. It implements `SearchPlan`."""

    request: RecordSearchRequest
    lookup: Lookup
    searcher: CollectionSearcher
    search: RecordQuery
    query_record: tuple[Segment, int] | None  # the segment and row of `request.id`

    def build_response(self, result: list[RecordMatch]) -> SimilarDocumentsFields:
        """Apply `min_score`, omit the query's own record, and read each result's id and fields."""
        if self.query_record:
            result = [match for match in result if (match.segment, match.row) != self.query_record][: self.request.k]
        if (min_score := self.request.min_score) is not None:
            result = [match for match in result if match.score >= min_score]
        hits: list[DocumentHitFields] = []
        is_served = isinstance(self.lookup.embeddings, ServedEmbeddings)
        for score, segment, row, passage_index in result:
            fields = segment.fields.get_json(row) if is_served else segment.fields.get_fields(row)
            passage = segment.get_passage(passage_index) if row in segment.split_rows else None
            hits.append({"id": segment.ids[row], "score": score, "fields": fields, "passage": passage, "excerpt": ""})
        text_fields = self.searcher.collection.record.text_fields
        return {**self.lookup.get_lenient_fields(), "text_fields": text_fields, "results": hits}


def plan_record_search(embeddings: Embeddings, request: RecordSearchRequest) -> RecordSearchPlan:
    """Evaluate the request's filter and find its vector, and return the search that remains to be run."""
    searcher, lookup, query_record = open_searcher(embeddings), Lookup(embeddings), None
    record, mode = searcher.collection.record, _choose_mode(embeddings, searcher, request)
    selections = searcher.selections.select(request.filter)
    query = RecordQuery(mode, min(request.k, record.record_count), selections)
    if request.text is not None:
        query.text = None if mode == "dense" else request.text
        query.vector = None if mode == "lexical" else _embed_text(lookup, request.text, is_required=mode == "dense")
    elif request.vector is not None:
        query.vector = normalize_query(parse_vector(embeddings, request.vector, record.dim)).astype(np.float32)
    elif query_record := searcher.collection.find_record(str(request.id)):
        query.k += 1
        _set_record_query(embeddings, query, *query_record)
    else:
        raise UnknownDocumentError(
            f"{embeddings.ref} has no record {str(request.id)[:80]!r}. The documents query lists its ids."
        )
    return RecordSearchPlan(request, lookup, searcher, query, query_record)


def _choose_mode(embeddings: Embeddings, searcher: CollectionSearcher, request: RecordSearchRequest) -> SearchMode:
    record, mode = searcher.collection.record, request.mode
    if request.text is None and mode in (None, "dense"):
        return "dense"
    if request.vector is not None:
        raise InputError(f"A {mode} search needs a text or an id, but found a vector. Omit `mode`.")
    if not record.text_fields:
        raise InputError(
            f"{embeddings.ref} has vectors but no text fields. Search it by `vector` or `id`, in dense mode."
        )
    if request.text is None or record.vector_field is None:
        return mode or "hybrid"
    if mode in (None, "lexical"):
        return "lexical"
    raise InputError(
        f"A {mode} search by text needs an encoder, but {embeddings.ref} was indexed with its records' own vectors. "
        "Give a `vector`, or omit `mode` to search the text fields with BM25."
    )


def _embed_text(lookup: Lookup, text: str, *, is_required: bool) -> NDArray[np.float32] | None:
    """Return the unit vector of `text`. Without one, raise UnknownTextError if `is_required`, or return None."""
    if isinstance(encoder := lookup.embeddings.text_encoder, BatchTextEncoder):
        # This is several times faster than `embed_text`, which tokenizes each word again to list the unknown ones.
        vector: NDArray[np.float32] = encoder.encode_texts([text], None)[0]
        if (squared_norm := float(vector.dot(vector))) > 0:  # A float16 model's vectors are only nearly unit length.
            return vector if abs(squared_norm - 1) < 1e-6 else vector / math.sqrt(squared_norm)
    try:
        return l2_normalize(lookup.embed_text(text, None)).astype(np.float32)
    except UnknownTextError:
        if is_required:
            raise
        return None


def _set_record_query(embeddings: Embeddings, query: RecordQuery, segment: Segment, row: int) -> None:
    """Give `query` the text of a stored record, and the direction of the mean of its passages' vectors."""
    if query.mode != "dense":
        query.text = segment.get_text(row)
    passages = segment.get_passage_range(row)
    total = segment.vectors[passages.start : passages.stop].sum(axis=0)
    if total.any():
        query.vector = None if query.mode == "lexical" else l2_normalize(total).astype(np.float32)
    elif query.mode == "dense":
        raise InputError(
            f"The record {segment.ids[row][:80]!r} has no vector: {embeddings.ref} knows none of its tokens. "
            "Use another record."
        )
