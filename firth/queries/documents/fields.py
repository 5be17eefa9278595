"""The responses of the document queries as plain dicts, which are faster to build and serialise than the models.

Each TypedDict has the fields of the response model of the same name in `schemas`, in the same order.
"""

from typing import Any, TypedDict

from orjson import Fragment

from firth.core.responses import LenientFields


class DocumentSummaryFields(TypedDict):
    id: str
    fields: dict[str, Any]
    excerpt: str


class DocumentsFields(TypedDict):
    model: str
    results: list[DocumentSummaryFields]
    total: int
    next_offset: int | None


class DocumentHitFields(TypedDict):
    id: str
    score: float
    fields: dict[str, Any] | Fragment  # A server copies the stored JSON into its response.
    passage: str | None
    excerpt: str


class SimilarDocumentsFields(LenientFields):
    text_fields: list[str]
    results: list[DocumentHitFields]
