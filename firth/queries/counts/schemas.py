"""Requests and responses of the queries on count-based models and Brown clusters."""

from typing import Annotated

from pydantic import Field

from firth.core.requests import MAX_K, QueryRequest, Word, server_limit
from firth.core.responses import LookupResponse, Schema
from firth.queries.vectors.schemas import SimilarityResponse


class ExplainRequest(QueryRequest):
    """A request for the contexts that contribute to the similarity of two words."""

    a: Word = Field(examples=["army"])
    b: Word = Field(examples=["navy"])
    k: Annotated[int, server_limit(maximum=MAX_K)] = Field(10, ge=1, description="The number of contexts.")


class ColumnsRequest(QueryRequest):
    """A request for a page of a count-based model's columns."""

    word: Word | None = Field(None, description="List only this word's non-zero columns.", examples=["army"])
    offset: int = Field(0, ge=0, description="The number of columns to skip.")
    limit: Annotated[int, server_limit(maximum=10_000)] = Field(20, ge=1, description="The maximum page size.")


class ClusterRequest(QueryRequest):
    """A request for a word's Brown cluster."""

    word: Word = Field(examples=["army"])
    k: Annotated[int, server_limit(maximum=MAX_K)] = Field(10, ge=1, description="The number of words to list.")
    bits: int | None = Field(None, ge=1, description="Use the subtree under this many leading bits of its path.")


class ContextColumn(Schema):
    """A column of a term-context matrix."""

    column: int = Field(description="Its zero-based index in the model's vectors.")
    context: str = Field(description="A word, or the id of a sentence, a line or a document.")
    excerpt: str | None = Field(description="The start of that sentence, line or document, if stored.")


class SharedContext(ContextColumn):
    """A context in which both words occur."""

    share: float = Field(description="Its fraction of the score. These sum to 1 over all shared contexts.")
    a: float = Field(description="The first word's count or PPMI in this context.")
    b: float = Field(description="The second word's count or PPMI in this context.")


class ExplainResponse(SimilarityResponse):
    """The cosine similarity of two words, decomposed by context."""

    results: list[SharedContext] = Field(description="In descending order of `share`.")
    total: int = Field(description="The number of contexts that the words share.")


class ColumnValue(ContextColumn):
    """A column, with the requested word's value in it."""

    value: float | None = Field(description="The word's count or PPMI in this context.")


class ColumnsResponse(LookupResponse):
    """A page of columns: all of them in order, or one word's in descending order of value."""

    word: str | None
    results: list[ColumnValue]
    total: int = Field(description="The number of matching columns, on all pages.")
    next_offset: int | None = Field(description="The offset of the next page; null on the last page.")


class ClusterMember(Schema):
    """A word in a Brown cluster, with its corpus count and bit string."""

    word: str
    count: int
    bits: str


class ClusterResponse(LookupResponse):
    """A word's bit string, and the other words in its cluster."""

    word: str
    bits: str = Field(description="The path from the tree's root to the word's cluster.", examples=["0110100"])
    prefix: str = Field(description="The leading bits that all results share.")
    results: list[ClusterMember] = Field(description="Most frequent first, excluding the word itself.")
    total: int = Field(description="The number of other words with that prefix.")
