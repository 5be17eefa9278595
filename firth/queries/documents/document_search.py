"""Turns a search request on a `tfidf`, `lsa` or `doc2vec` model into a query, and its result into a response."""

from dataclasses import dataclass

from firth.algorithms.document_model import DocumentModel
from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.errors import InputError, UnknownDocumentError
from firth.queries.documents.fields import DocumentHitFields, SimilarDocumentsFields
from firth.queries.documents.schemas import RecordSearchRequest
from firth.queries.vectors.neighbours import normalize_query, parse_vector
from firth.search.scoring import l2_normalize, to_sparse
from firth.search.searcher import Searcher, SearchQuery, SearchResult
from firth_store.matrix import DenseMatrix


@dataclass(slots=True)
class DocumentSearchPlan:
    """A prepared search of a model's documents. It implements `SearchPlan`."""

    request: RecordSearchRequest
    lookup: Lookup
    model: DocumentModel
    search: SearchQuery
    query_row: int | None  # the row of `request.id`

    @property
    def searcher(self) -> Searcher:
        """The searcher of the documents."""
        return self.model.searcher

    def build_response(self, result: SearchResult) -> SimilarDocumentsFields:
        """Apply `min_score`, and omit the query's own document and those that score 0."""
        model, min_score = self.model, -1 if self.request.min_score is None else self.request.min_score
        hits = [(row, score) for row, score in zip(result.rows, result.scores, strict=True) if row != self.query_row]
        results: list[DocumentHitFields] = [
            {"id": model.ids[row], "score": score, "fields": {}, "passage": None, "excerpt": model.get_excerpt(row)}
            for row, score in hits[: self.request.k]
            if score >= min_score and abs(score) > model.zero_tolerance
        ]
        return {**self.lookup.get_lenient_fields(), "text_fields": [], "results": results}


def plan_document_search(embeddings: Embeddings, request: RecordSearchRequest) -> DocumentSearchPlan:
    """Find the request's vector, and return the search that remains to be run."""
    model, lookup, query_row = embeddings.get_algorithm("documents", DocumentModel), Lookup(embeddings), None
    if request.filter or request.mode not in (None, "dense"):
        feature = "`filter`" if request.filter else f"A {request.mode} search"
        raise InputError(
            f"{feature} needs a collection, but {embeddings.ref} "
            f"is a {embeddings.version.manifest.provenance.algo} model. Create a collection with `firth index`."
        )
    if request.text is not None:
        vector = model.embed_text(lookup, request.text, "mean")
    elif request.vector is not None:
        vector = normalize_query(parse_vector(embeddings, request.vector, model.text_dim))
    elif (query_row := model.ids.find_row(document_id := str(request.id))) is None:
        raise UnknownDocumentError(
            f"{embeddings.ref} has no document {document_id[:80]!r}. Its ids look like {model.ids[0][:80]!r}; "
            "the documents query lists them."
        )
    elif not (vector := model.searcher.matrix[[query_row]][0]).any():
        raise InputError(
            f"The document {document_id[:80]!r} has no vector: it is empty, or all its words have zero weight in "
            f"{embeddings.ref}. Use another document."
        )
    search = SearchQuery(l2_normalize(vector)[None], min(request.k, len(model.ids)) + (query_row is not None))
    if not isinstance(model.searcher.matrix, DenseMatrix):  # A batch holds up to thousands of plans in memory.
        search.terms = to_sparse(search.terms)
    return DocumentSearchPlan(request, lookup, model, search, query_row)
