"""Requests and responses of the queries on a model's documents."""

from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat, StrictInt

from firth.core.requests import MAX_K, QueryRequest, Text, server_limit
from firth.core.responses import LenientResponse, QueryResponse, Schema
from firth.corpus.options import MAX_ID_LENGTH
from firth.queries.documents.filter_schema import FilterField
from firth.queries.vectors.schemas import BatchRequest

SearchMode = Literal["hybrid", "dense", "lexical"]


class RecordSearchRequest(QueryRequest):
    """A search of a version's records or documents. Set exactly one of `text`, `id` and `vector`."""

    text: Annotated[Text | None, server_limit(maxLength=1_000_000)] = None
    id: Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)] | StrictInt | None = Field(
        None, description="The id of a stored record, which is excluded from the results."
    )
    vector: list[FiniteFloat] | None = Field(None, fail_fast=True, description="Its norm does not matter.")
    k: Annotated[int, server_limit(maximum=MAX_K)] = Field(10, ge=1, description="The number of results.")
    filter: FilterField = None
    mode: SearchMode | None = Field(
        None, description="By default, hybrid for a text in a collection, and dense for any other query."
    )
    min_score: FiniteFloat | None = Field(None, description="Omit results with a lower score.")


class SimilarDocumentsRequest(RecordSearchRequest):
    """The same request as `search` takes. Set exactly one of `text`, `id` and `vector`."""


class RecordSearchBatchRequest(BatchRequest):
    """Several searches of records or documents."""

    item_type, positional_fields = RecordSearchRequest, ("text",)


class DocumentsRequest(QueryRequest):
    """A request for a page of the model's documents."""

    offset: int = Field(0, ge=0, description="The number of documents to skip.")
    limit: Annotated[int, server_limit(maximum=1_000)] = Field(100, ge=1, description="The maximum page size.")


_ID = Field(description="A record's id, a file's path or a line number in the corpus. Always a string.")
_FIELDS: Any = Field(default_factory=dict, description="The stored fields of a collection's record.")
_EXCERPT = Field(description="The start of the document. Empty unless the model was trained with `excerpt`.")


class DocumentSummary(Schema):
    """A collection's record, or a document of a model's corpus."""

    id: str = _ID
    fields: dict[str, Any] = _FIELDS
    excerpt: str = _EXCERPT


class DocumentHit(Schema):
    """A record or document that matches a query."""

    id: str = _ID
    score: float = Field(description="In dense mode, the cosine similarity with the query.")
    fields: dict[str, Any] = _FIELDS
    passage: str | None = Field(None, description="The best passage of a record that has several; otherwise null.")
    excerpt: str = _EXCERPT

    def get_text(self, text_fields: list[str]) -> str:
        """Return the best passage, or else the excerpt, or else the response's `text_fields` joined by a space."""
        return self.passage or self.excerpt or " ".join(filter(None, map(self.fields.get, text_fields)))


class SimilarDocumentsResponse(LenientResponse):
    """The records or documents that best match a query."""

    text_fields: list[str] = Field(default_factory=list, description="The `fields` that make up a record's text.")
    results: list[DocumentHit] = Field(
        description="Up to `k`, best first. `tfidf`, `lsa` and `doc2vec` omit documents that score 0."
    )


class DocumentsResponse(QueryResponse):
    """A page of the model's documents."""

    results: list[DocumentSummary] = Field(description="In corpus order.")
    total: int = Field(description="The number of documents in the model.")
    next_offset: int | None = Field(description="The offset of the next page; null on the last page.")
