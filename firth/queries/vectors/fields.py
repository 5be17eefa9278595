"""The responses of the vector queries as plain dicts.

These queries take microseconds per item, and constructing Pydantic models would add a large fraction of that. Their
handlers return dicts, which the server serialises directly. Each TypedDict has the fields of the response model of the
same name in `schemas`, and a handler must insert the keys in that order.
"""

from typing import TypedDict

from firth.core.responses import LenientFields, LookupFields
from firth.queries.spec import QueryResult


class HitFields(TypedDict):
    word: str
    score: float


class NeighboursFields(LenientFields):
    results: list[HitFields]
    exact: bool


class AnalogyFields(NeighboursFields):
    unrestricted: HitFields


class VectorFields(LookupFields):
    word: str
    vector: list[float]


class SimilarityFields(LookupFields):
    a: str
    b: str
    score: float


class TextVectorFields(LenientFields):
    vector: list[float]
    tokens: int


class TextSimilarityFields(LenientFields):
    score: float


class MatrixFields(LenientFields):
    rows: list[str]
    columns: list[str]
    scores: list[list[float]]


class RankedCandidateFields(TypedDict):
    candidate: str
    index: int
    score: float


class RankFields(LenientFields):
    results: list[RankedCandidateFields]
    unranked: list[int]


class VocabularyItemFields(TypedDict):
    word: str
    count: int
    row: int


class VocabularyFields(TypedDict):
    model: str
    results: list[VocabularyItemFields]
    total: int
    next_offset: int | None
    counts_estimated: bool


class BatchItemFields(TypedDict):
    answer: QueryResult | None
    error: dict[str, object] | None


class BatchFields(TypedDict):
    model: str
    items: list[BatchItemFields]
