"""The request and response of the `map` query."""

from typing import Annotated, Literal

from pydantic import Field

from firth.core.requests import MAX_K, QueryRequest, Word, server_limit
from firth.core.responses import LenientResponse, Schema
from firth.errors import InputError

ProjectionMethod = Literal["pca", "tsne"]

_MAX_SERVED_POINTS = 5_000
_DEFAULT_NEIGHBOUR_COUNT = 50
_DEFAULT_MOST_FREQUENT = 500


class MapRequest(QueryRequest):
    """A request for a map. Set at most one of `word`, `words` and `most_frequent`.

    With none of them, the 500 most frequent words are mapped.
    """

    word: Word | None = Field(None, description="Map this word and its neighbours.")
    words: Annotated[list[Word] | None, server_limit(maxItems=_MAX_SERVED_POINTS)] = Field(
        None, min_length=1, description="Map these words."
    )
    most_frequent: Annotated[int | None, server_limit(maximum=_MAX_SERVED_POINTS)] = Field(
        None, ge=1, description="Map this many of the most frequent words."
    )
    k: Annotated[int | None, server_limit(maximum=2 * MAX_K)] = Field(
        None, ge=0, description=f"Neighbours per word. Default: {_DEFAULT_NEIGHBOUR_COUNT} for `word`, 0 for `words`."
    )
    method: ProjectionMethod = Field("pca", description="pca preserves directions; tsne preserves neighbourhoods.")
    clusters: int | None = Field(None, ge=1, le=100, description="Cluster count. Default: up to 8, by map size.")
    perplexity: float = Field(30, ge=1, le=50, description="For tsne: the effective number of neighbours per word.")
    seed: int = Field(0, ge=0, lt=2**32, description="The random seed of t-SNE and k-means.")

    @property
    def neighbours_per_word(self) -> int:
        """`k`, or its default."""
        return self.k if self.k is not None else _DEFAULT_NEIGHBOUR_COUNT if self.word else 0

    @property
    def max_point_count(self) -> int:
        """An upper bound on the number of points on the map."""
        word_count = 1 if self.word else len(self.words or ())
        return word_count * (1 + self.neighbours_per_word) or self.most_frequent or _DEFAULT_MOST_FREQUENT

    def check_server_limits(self) -> None:
        super().check_server_limits()
        if (count := self.max_point_count) > _MAX_SERVED_POINTS:
            raise InputError(f"Found {count:,} points, and the server's limit is {_MAX_SERVED_POINTS:,}. Lower `k`.")


class MapPoint(Schema):
    """A word's position on a map. x and y have the same scale, and lie between -1 and 1."""

    word: str
    x: float
    y: float
    cluster: int = Field(description="The index of its cluster in `clusters`.")
    count: int = Field(description="Its corpus count; 0 if its vector was composed from subwords.")
    chosen: bool = Field(description="Whether the request named it.")


class MapCluster(Schema):
    """A k-means cluster of the words on a map."""

    size: int = Field(description="The number of words in the cluster.")
    words: list[str] = Field(description="Up to three words nearest to its centroid, as a label.")


class MapResponse(LenientResponse):
    """A two-dimensional map of words, with their clusters."""

    method: ProjectionMethod
    points: list[MapPoint] = Field(description="The requested words, then neighbours by rank; or most frequent first.")
    clusters: list[MapCluster] = Field(description="Computed on the full vectors, not on x and y. Largest first.")
    explained: list[float] | None = Field(description="For pca: the fractions of the variance that x and y explain.")
