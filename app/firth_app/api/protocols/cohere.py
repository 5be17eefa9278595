"""Cohere's rerank protocol. Version 2 is a subset of version 1, except for `max_tokens_per_doc`, so one handler serves
both."""

import secrets
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, Field

from firth.core.embeddings import Embeddings
from firth.core.text_ranking import TextRanking, rank_texts
from firth.errors import InputError
from firth_app.api.paths import RERANK_PATHS
from firth_app.api.protocols.route import ModelRequest, ProtocolRoute, TextList
from firth_app.api.protocols.text_tasks import MAX_RANKED_TEXTS, check_texts, run_ranking_task
from firth_app.api.state import AppState

_MAX_RANK_FIELDS = 20
_MAX_INDICES_LISTED = 20


class CohereRerankRequest(ModelRequest):
    """A request in Cohere's format, with the additional field `weighting`."""

    query: str
    documents: list[str | dict[str, Any]] = Field(
        fail_fast=True, description=f"Up to {MAX_RANKED_TEXTS:,} texts, or objects that have the `rank_fields`."
    )
    top_n: int | None = Field(None, ge=1, description="The number of results. By default, all documents.")
    rank_fields: Annotated[TextList, Field(max_length=_MAX_RANK_FIELDS)] | None = Field(
        None, description='The fields of an object that are joined into its text. By default, ["text"].'
    )
    return_documents: bool | None = Field(False, description="Whether each result includes its document.")
    max_tokens_per_doc: int | None = Field(
        None, ge=1, le=2**31, description="Truncates each document to this many whitespace-separated words."
    )


class CohereRerankResult(BaseModel):
    """One document's score."""

    index: int = Field(description="The zero-based index in `documents`.")
    relevance_score: float = Field(description="The cosine similarity to the query, or 0 if that is negative.")
    document: dict[str, Any] | None = Field(None, description="Present only with `return_documents`.")


class CohereMeta(BaseModel):
    """Information about the request."""

    warnings: list[str] = Field(description="Names the query and the documents that have no vector, and so score 0.")


class CohereRerankResponse(BaseModel):
    """The documents, most similar first."""

    id: str
    model: str = Field(description="The version that computed the scores.")
    results: list[CohereRerankResult]
    meta: CohereMeta


async def rerank_documents(state: AppState, embeddings: Embeddings, request: CohereRerankRequest) -> bytes:
    """Sort documents by their cosine similarity to a query, with Cohere's protocol."""
    [query] = check_texts("query", request.query)
    if (count := len(request.documents)) > MAX_RANKED_TEXTS:  # before the loop below, which runs on the event loop
        raise InputError(f"documents has {count:,} items, and the limit is {MAX_RANKED_TEXTS:,}.")
    fields = request.rank_fields or ["text"]
    texts = [
        document if isinstance(document, str) else _join_fields(document, index, fields)
        for index, document in enumerate(request.documents)
    ]
    texts = check_texts("documents", texts, MAX_RANKED_TEXTS)
    return await run_ranking_task(
        state, embeddings, [query, *texts], lambda: _build_response(embeddings, query, texts, request)
    )


def _join_fields(document: dict[str, Any], index: int, fields: list[str]) -> str:
    values = [value for field in fields if (value := document.get(field)) is not None]
    if not values or any(isinstance(value, list | dict) for value in values):
        raise InputError(
            f"documents.{index} has {'a list or object' if values else 'no value'} in the fields {fields!r:.200}, "
            "expected text. Name the fields to rank by in rank_fields."
        )
    return " ".join(map(str, values))


def _truncate_words(text: str, word_count: int) -> str:
    if len(text) <= 2 * word_count or len(parts := text.split(None, word_count)) <= word_count:
        return text
    return text[: -len(parts[-1])].rstrip()


def _build_response(embeddings: Embeddings, query: str, texts: list[str], request: CohereRerankRequest) -> bytes:
    if request.max_tokens_per_doc:
        texts = [_truncate_words(text, request.max_tokens_per_doc) for text in texts]
    ranking = rank_texts(embeddings, query, texts, request.weighting)
    indices, scores = ranking.indices[: request.top_n], ranking.cosines.clip(0).tolist()
    results: list[dict[str, Any]] = [
        {"index": index, "relevance_score": score} for index, score in zip(indices, scores, strict=False)
    ]
    for result in results if request.return_documents else ():
        document = request.documents[result["index"]]
        result["document"] = {"text": document} if isinstance(document, str) else document
    meta = {"warnings": _list_warnings(ranking)}
    try:
        return orjson.dumps({"id": secrets.token_hex(16), "model": embeddings.ref, "results": results, "meta": meta})
    except orjson.JSONEncodeError as error:  # a lone surrogate, an integer over 64 bits, or deep nesting
        raise InputError(f"A document cannot be returned as JSON: {error}. Omit return_documents.") from error


def _list_warnings(ranking: TextRanking) -> list[str]:
    warnings = ["The query has no known token, so every document scores 0."] if ranking.is_query_zero else []
    if indices := ranking.zero_indices:
        listed = ", ".join(map(str, indices[:_MAX_INDICES_LISTED]))
        remainder = f" and {len(indices) - _MAX_INDICES_LISTED:,} more" if len(indices) > _MAX_INDICES_LISTED else ""
        warnings.append(f"These documents have no known token, and score 0: {listed}{remainder}.")
    return warnings


_EXAMPLE = {"model": "sotu", "query": "public education", "documents": ["Taxes must fall.", "We need teachers."]}
ROUTES = [
    ProtocolRoute(
        path, name, "cohere", CohereRerankRequest, CohereRerankResponse, rerank_documents, {"two texts": _EXAMPLE}
    )
    for path, name in zip(RERANK_PATHS, ("rerank_documents_legacy", "rerank_documents"), strict=True)
]
