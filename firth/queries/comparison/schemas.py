"""Requests and responses of the queries on several versions.

The queried version is `model` in a response, and a request names the other versions in `with`. In a comparison, the
queried version is the earlier one.
"""

from typing import Annotated

from pydantic import Field

from firth.core.requests import QueryRequest, Text, Weighting, Word, server_limit
from firth.core.responses import Hit, LenientResponse, QueryResponse, Schema
from firth.queries.bias.schemas import Finding
from firth.queries.vectors.schemas import TextVectorResponse

VersionRef = Annotated[str, Field(min_length=1, max_length=200)]

_MAX_COMPARED_WORDS = 200_000


class _VersionPairRequest(QueryRequest):
    other: VersionRef = Field(alias="with", description="The REF of the other version.", examples=["sotu-late"])

    @property
    def refs(self) -> list[str]:
        return [self.other]


class _VersionSeriesRequest(QueryRequest):
    others: Annotated[list[VersionRef], server_limit(maxItems=15)] = Field(
        alias="with", min_length=1, description="The REFs of the other versions, in order.", examples=[["sotu-late"]]
    )

    @property
    def refs(self) -> list[str]:
        return self.others


class CompareRequest(_VersionPairRequest):
    """A request for the differences between this version and a later one."""

    k: Annotated[int, server_limit(maximum=200)] = Field(20, ge=1, description="The number of words in each list.")
    min_count: int = Field(0, ge=0, description="The minimum count, in both versions, of a word in `moved`.")
    most_frequent: Annotated[int, server_limit(maximum=_MAX_COMPARED_WORDS)] = Field(
        _MAX_COMPARED_WORDS, ge=1, description="Compare this many of each version's most frequent words."
    )
    bias: bool = Field(True, description="Whether to run the built-in bias audit on both versions.")


class CompareNeighboursRequest(_VersionPairRequest):
    """A request for a word's neighbours in two versions."""

    word: Word = Field(examples=["power"])
    k: Annotated[int, server_limit(maximum=1_000)] = Field(10, ge=1, description="Neighbours per version.")


class WordPathRequest(_VersionSeriesRequest):
    """A request for a word's path through a series of versions."""

    word: Word = Field(examples=["power"])
    k: Annotated[int, server_limit(maximum=100)] = Field(8, ge=1, description="Neighbours per version.")


class TranslateRequest(_VersionPairRequest):
    """A request for the nearest words in another version. Set exactly one of `word` and `text`."""

    word: Word | None = Field(None, description="A word of this version.")
    text: Annotated[Text | None, server_limit(maxLength=100_000)] = Field(None, description="May mix both languages.")
    weighting: Weighting = None
    k: Annotated[int, server_limit(maximum=100)] = Field(10, ge=1, description="The number of results.")


class MixedVectorRequest(_VersionSeriesRequest):
    """A request for the vector of a text that mixes the languages of several versions."""

    text: Text
    weighting: Weighting = None


class WordCount(Schema):
    """A word and its corpus count."""

    word: str
    count: int


class VocabularyDiff(Schema):
    """The words that only one of two versions has."""

    total: int = Field(description="The number of such words.")
    results: list[WordCount] = Field(description="The `k` most frequent of them.")


class ShiftedWord(Schema):
    """A word whose vector moved between two versions."""

    word: str
    score: float = Field(description="Its excess distance over words of similar frequency, discounted if it is rare.")
    distance: float = Field(description="The cosine distance between its two vectors, after alignment.")
    usual: float = Field(description="The median distance of words of similar frequency.")
    count_before: int = Field(description="Its count in the earlier version.")
    count_after: int = Field(description="Its count in the later version.")
    before: list[str] = Field(description="Its nearest neighbours in the earlier version.")
    after: list[str] = Field(description="Its nearest neighbours in the later version.")


class AlignmentSummary(Schema):
    """The Procrustes alignment under which two versions were compared."""

    rotated: bool = Field(description="False if the versions were already in one space, as a parent and its child are.")
    anchors: int = Field(description="The number of frequent shared words that the rotation was fitted to.")
    similarity: float = Field(description="The mean cosine between an anchor's two vectors; 1 if none moved.")


class ScoreChange(Schema):
    """An evaluation score of two versions. A value is null if a score is missing."""

    name: str = Field(description="The evaluation file, or `mean` for the files that both versions were scored on.")
    before: float | None
    after: float | None
    change: float | None = Field(description="`after` minus `before`.")


class BiasChange(Schema):
    """A finding of the built-in audit in two versions. A value is null if a finding is missing."""

    id: str = Field(examples=["weat/career-family"])
    before: Finding | None
    after: Finding | None
    change: float | None = Field(description="The change in the distance from the ideal. Negative means less bias.")


class CompareResponse(QueryResponse):
    """The differences between an earlier version, `model`, and a later one."""

    other: str = Field(description="The later version.")
    shared: int = Field(description="The number of words that both versions have.")
    gained: VocabularyDiff = Field(description="The words that only the later version has.")
    lost: VocabularyDiff = Field(description="The words that only the earlier version has.")
    alignment: AlignmentSummary | None = Field(description="Null if the vectors cannot be compared; `notes` says why.")
    moved: list[ShiftedWord] = Field(description="The words that moved most, in descending order of score.")
    scores: list[ScoreChange]
    bias: list[BiasChange]
    notes: list[str] = Field(description="Caveats, and the reasons why any part was omitted.")


class ComparedNeighbour(Hit):
    """A neighbour of a word in one of two versions."""

    shared: bool = Field(description="Whether it is also among the neighbours in the other version.")


class VersionNeighbours(Schema):
    """A word's neighbours in one version."""

    model: str
    word: str = Field(description="The word's spelling in this version.")
    count: int = Field(description="Its corpus count; 0 if its vector was composed from subwords.")
    results: list[ComparedNeighbour]


class CompareNeighboursResponse(QueryResponse):
    """A word's neighbours in an earlier version, `model`, and in a later one."""

    other: str = Field(description="The later version.")
    word: str
    before: VersionNeighbours
    after: VersionNeighbours
    overlap: float = Field(description="The fraction of the neighbours that are in both lists.")
    distance: float | None = Field(description="The cosine distance of its two vectors, if the versions align.")


class PathStep(Schema):
    """A word's position in one version of a series."""

    model: str
    x: float
    y: float
    count: int = Field(description="Its corpus count; 0 if its vector was composed from subwords.")
    distance: float | None = Field(description="The cosine distance from the previous step, after alignment.")
    results: list[Hit] = Field(description="Its neighbours in this version.")


class PathNeighbour(Schema):
    """The position of a neighbour, averaged over the versions in which it is a neighbour."""

    word: str
    x: float
    y: float
    steps: list[int] = Field(description="The indices of those versions in the response's `steps`.")


class WordPathResponse(QueryResponse):
    """A word's path through a series of versions. All points share one plane, with x and y between -1 and 1."""

    word: str
    steps: list[PathStep] = Field(description="One for each version that has the word, in order.")
    points: list[PathNeighbour] = Field(description="The word's neighbours in any of the versions.")
    missing: list[str] = Field(description="The versions that lack the word.")


class TranslateResponse(LenientResponse):
    """The nearest words in another version."""

    other: str = Field(description="The version that the results come from.")
    results: list[Hit] = Field(description="Ranked by CSLS, which penalises hubs: words that are near to many others.")


class MixedVectorResponse(TextVectorResponse):
    """The vector of a multilingual text."""

    sources: dict[str, str] = Field(description="For each known token, the version that its vector came from.")
