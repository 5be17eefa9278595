"""Requests and responses of the vector queries."""

from typing import Annotated, Any, ClassVar, Generic, Literal

from pydantic import Field, FiniteFloat

from firth.core.limits import MAX_WORD_LENGTH
from firth.core.requests import (
    MAX_K,
    MAX_LIST_ITEMS,
    InputKind,
    QueryRequest,
    Text,
    Weight,
    Weighting,
    Word,
    server_limit,
)
from firth.core.responses import ErrorDetail, Hit, LenientResponse, LookupResponse, QueryResponse, ResponseT, Schema

_Words = Annotated[list[Word], server_limit(maxItems=MAX_LIST_ITEMS)]
_LongWordList = Annotated[list[Word] | None, server_limit(maxItems=50_000)]
_Strings = Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]
_WeightedWords = Annotated[
    list[Word | tuple[Word, Weight]] | dict[Word, Weight],
    Field(description="A list of words or [word, weight] pairs, or an object that maps words to weights."),
    server_limit(maxItems=MAX_LIST_ITEMS, maxProperties=MAX_LIST_ITEMS),
]


class SearchRequest(QueryRequest):
    """The options of a nearest-neighbour search."""

    k: Annotated[int, server_limit(maximum=MAX_K)] = Field(10, ge=1, description="The maximum number of results.")
    most_frequent: int | None = Field(None, ge=1, description="Search only this many of the most frequent words.")
    min_score: FiniteFloat | None = Field(None, description="Omit results with a lower score.")
    allow: _LongWordList = Field(None, description="Search only these words.")
    exclude: _Words = Field(default_factory=list, description="Omit these words.")
    exclude_variants: bool = Field(False, description="Omit other letter cases and inflections of the query's words.")
    language: str = Field("en", max_length=10, description="The ISO 639-1 code of those inflections' language.")
    exact: bool = Field(False, description="Score every word, even if the model has an approximate index.")


class _NeighboursOptions(SearchRequest):
    metric: Literal["cosine", "dot"] = Field("cosine", description="dot is the dot product of unnormalised vectors.")


# Required fields are declared in base classes so that they precede the options in the OpenAPI document.
class _WordField(QueryRequest):
    word: Word = Field(examples=["war"])


class _AnalogyTerms(QueryRequest):
    a: Word = Field(examples=["france"])
    b: Word = Field(examples=["french"])
    c: Word = Field(examples=["spain"])


class WordNeighboursRequest(_NeighboursOptions, _WordField):
    """A search for the neighbours of one word."""


class NeighboursRequest(_NeighboursOptions):
    """Give exactly one of: `word`, `vector`, `text`, or `positive` and `negative`."""

    word: Word | None = None
    vector: list[FiniteFloat] | None = Field(None, fail_fast=True)
    text: Annotated[Text | None, server_limit(maxLength=100_000)] = None
    weighting: Weighting = None
    positive: _WeightedWords = Field(default_factory=list)
    negative: _WeightedWords = Field(default_factory=list)


class NeighboursResponse(LenientResponse):
    """The words nearest to the query."""

    results: list[Hit] = Field(
        description="Up to k words by descending score, excluding the query's own words. "
        "A sparse model omits words that share no context with the query."
    )
    exact: bool = Field(description="Whether every word was scored.")


class AnalogyRequest(SearchRequest, _AnalogyTerms):
    """The analogy "a is to b as c is to ?", with search options."""

    method: Literal["3cosadd", "3cosmul"] = Field("3cosadd", description="As defined by Levy & Goldberg (2014).")


class AnalogyResponse(NeighboursResponse):
    """The best completions of an analogy."""

    unrestricted: Hit = Field(description="The best match if a, b, c and the excluded words are candidates too.")


class VectorRequest(_WordField):
    """A request for one word's vector."""


class VectorResponse(LookupResponse):
    """A word's vector."""

    word: str
    vector: list[float] = Field(description="The stored vector, as in exports. It is not normalised.")


class SimilarityRequest(QueryRequest):
    """Two words to compare."""

    a: Word = Field(examples=["army"])
    b: Word = Field(examples=["navy"])


class SimilarityResponse(LookupResponse):
    """The similarity of two words."""

    a: str
    b: str
    score: float = Field(description="The cosine similarity.")


class TextVectorRequest(QueryRequest):
    """A text to embed."""

    text: Text
    weighting: Weighting = None


class TextVectorResponse(LenientResponse):
    """A text's vector."""

    vector: list[float] = Field(description="The text's vector. It is not normalised.")
    tokens: int = Field(description="The number of tokens in the text, including unknown ones.")


class TextSimilarityRequest(QueryRequest):
    """Two texts to compare by their vectors."""

    a: Text
    b: Text
    weighting: Weighting = None


class TextSimilarityResponse(LenientResponse):
    """The cosine similarity of two texts."""

    score: float = Field(description="The cosine similarity of the two texts' vectors.")


class DistanceRequest(QueryRequest):
    """Two texts to compare by word mover's distance."""

    a: Text
    b: Text


class DistanceResponse(LenientResponse):
    """The word mover's distance between two texts."""

    distance: float = Field(description="From 0, for the same words in the same proportions, to 2.")


class MatrixRequest(QueryRequest):
    """The words or texts to compare pairwise."""

    rows: Annotated[_Strings, server_limit(maxItems=MAX_LIST_ITEMS)]
    columns: Annotated[_Strings | None, server_limit(maxItems=MAX_LIST_ITEMS)] = Field(
        None, description="Defaults to `rows`."
    )
    kind: InputKind = "words"
    weighting: Weighting = None


class MatrixResponse(LenientResponse):
    """The cosine similarity of each row with each column."""

    rows: list[str]
    columns: list[str]
    scores: list[list[float]] = Field(description="scores[i][j] is the cosine similarity of rows[i] and columns[j].")


class RankRequest(QueryRequest):
    """A query, and the candidates to sort by similarity to it."""

    query: Text
    candidates: Annotated[_Strings, server_limit(maxItems=10_000)]
    kind: InputKind = "words"
    weighting: Weighting = None


class RankedCandidate(Schema):
    """One candidate and its similarity to the query."""

    candidate: str
    index: int = Field(description="The zero-based index in `candidates`.")
    score: float = Field(description="The cosine similarity to the query.")


class RankResponse(LenientResponse):
    """The candidates, most similar first."""

    results: list[RankedCandidate] = Field(description="Sorted by descending score.")
    unranked: list[int] = Field(description="The indices of the candidates that have no vector.")


class OddOneOutRequest(QueryRequest):
    """The words among which to find an outlier."""

    words: _Words


class OddOneOutResponse(LenientResponse):
    """The word that is least similar to the others."""

    word: str = Field(description="The word least similar to the words' mean, spelled as in the request.")
    results: list[Hit] = Field(description="Each word's cosine similarity to that mean, in ascending order.")


class VocabularyRequest(QueryRequest):
    """A page of the vocabulary, optionally filtered by prefix."""

    prefix: str = Field("", max_length=MAX_WORD_LENGTH, description="List only the words that start with this.")
    offset: int = Field(0, ge=0, description="The number of words to skip.")
    limit: Annotated[int, server_limit(maximum=10_000)] = Field(100, ge=1, description="The page size.")


class VocabularyItem(Schema):
    """One vocabulary entry."""

    word: str
    count: int
    row: int = Field(description="The zero-based row in the model's matrix and in exports.")


class VocabularyResponse(QueryResponse):
    """A page of vocabulary entries."""

    results: list[VocabularyItem] = Field(description="Sorted by descending count.")
    total: int = Field(description="The number of matching words on all pages.")
    next_offset: int | None = Field(description="The offset of the next page, or null on the last page.")
    counts_estimated: bool = Field(description="Whether the counts are estimated from rank, because none were given.")


class SynonymsRequest(QueryRequest):
    """The words to find synonyms for, and the similarity threshold."""

    most_frequent: Annotated[int, server_limit(maximum=50_000)] = Field(
        10_000, ge=1, description="Take synonyms from this many of the most frequent words."
    )
    words: _LongWordList = Field(None, description="The words to expand. Defaults to those most frequent words.")
    k: Annotated[int, server_limit(maximum=20)] = Field(5, ge=1, description="The maximum number of synonyms per word.")
    min_score: FiniteFloat = Field(0.7, description="The minimum cosine similarity of a synonym.")


class SynonymsResponse(LenientResponse):
    """Near neighbours in bulk, for query expansion in a search engine."""

    synonyms: dict[str, list[str]] = Field(description="Each word that has synonyms, with them by descending score.")

    def solr(self) -> str:
        """Return the text of a synonyms file for Solr, Elasticsearch or OpenSearch."""
        from firth.text.solr import format_synonyms  # Its regular expressions would slow the client's import.

        return format_synonyms(self.model, self.synonyms)


class BatchRequest(QueryRequest):
    """Many queries of one type. Each is validated and run separately, so an invalid one does not fail the others."""

    item_type: ClassVar[type[QueryRequest]]
    positional_fields: ClassVar[tuple[str, ...]]  # the fields that a query given as a string or list fills, in order

    queries: Annotated[list[Any], server_limit(maxItems=MAX_LIST_ITEMS)] = Field(
        description="Each is an object with the fields of the single query, or only its word, text or list of words."
    )
    options: dict[str, Any] = Field(default_factory=dict, description="Default fields for every query, such as k.")


class NeighboursBatchRequest(BatchRequest):
    """Several neighbour queries."""

    item_type, positional_fields = NeighboursRequest, ("word",)


class AnalogyBatchRequest(BatchRequest):
    """Several analogies."""

    item_type, positional_fields = AnalogyRequest, ("a", "b", "c")


class SimilarityBatchRequest(BatchRequest):
    """Several pairs of words."""

    item_type, positional_fields = SimilarityRequest, ("a", "b")


class VectorBatchRequest(BatchRequest):
    """Several words to look up."""

    item_type, positional_fields = VectorRequest, ("word",)


class TextVectorBatchRequest(BatchRequest):
    """Several texts to embed."""

    item_type, positional_fields = TextVectorRequest, ("text",)


class BatchItem(Schema, Generic[ResponseT]):
    """The result of one query in a batch. Exactly one of the two fields is null."""

    answer: ResponseT | None = None
    error: ErrorDetail | None = None


class BatchResponse(QueryResponse, Generic[ResponseT]):
    """One response or error per query, in request order."""

    items: list[BatchItem[ResponseT]] = Field(description="One item per query, in the order of the request.")
