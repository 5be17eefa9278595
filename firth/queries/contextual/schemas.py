"""Requests and responses of the queries on contextual word vectors."""

from typing import Annotated

from pydantic import AfterValidator, Field

from firth.core.requests import QueryRequest, Word, server_limit
from firth.core.responses import LookupResponse, Schema

DEFAULT_LAYER_WEIGHTS = (1.0, 1.0, 1.0)


def _check_not_all_zero(weights: tuple[float, ...]) -> tuple[float, ...]:
    if not any(weights):
        raise ValueError("at least one layer needs a weight above 0")
    return weights


Passage = Annotated[str, Field(min_length=1), server_limit(maxLength=5_000)]
LayerWeights = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1e9)], ...],
    Field(
        min_length=len(DEFAULT_LAYER_WEIGHTS),
        max_length=len(DEFAULT_LAYER_WEIGHTS),
        description="The weights of the character layer and the two LSTM layers. They are normalised to sum to 1.",
    ),
    AfterValidator(_check_not_all_zero),
]


class InContextVectorsRequest(QueryRequest):
    """A request for the contextual vector of each token of a text."""

    text: Passage
    layers: LayerWeights = DEFAULT_LAYER_WEIGHTS


class InContextSimilarityRequest(QueryRequest):
    """A request for the similarity of a word's occurrences in two texts, `a` and `b`."""

    word: Word = Field(description="The word, as it is written in `a`.")
    a: Passage
    b: Passage
    word_b: Word | None = Field(None, description="The word as it is written in `b`, if that differs.")
    occurrence_a: int = Field(1, ge=1, description="The one-based index of its occurrence in `a`.")
    occurrence_b: int = Field(1, ge=1, description="The one-based index of its occurrence in `b`.")
    layers: LayerWeights = DEFAULT_LAYER_WEIGHTS


class TokenOccurrence(Schema):
    """A token and its span in a text, `text[start:end]`."""

    token: str = Field(description="The token after normalisation.")
    start: int = Field(description="Its start offset, in code points.")
    end: int = Field(description="Its exclusive end offset, in code points.")


class TokenVector(TokenOccurrence):
    """A token and its contextual vector."""

    vector: list[float] = Field(description="Not normalised to unit length.")


class _InContextResponse(LookupResponse):
    from_subwords: list[str] = Field(description="Out-of-vocabulary tokens. All tokens are encoded from characters.")
    layers: list[float] = Field(description="The normalised weight of each layer.")


class InContextVectorsResponse(_InContextResponse):
    """The contextual vectors of a text's tokens."""

    tokens: list[TokenVector]


class InContextSimilarityResponse(_InContextResponse):
    """The similarity of a word's occurrences in two texts."""

    a: TokenOccurrence
    b: TokenOccurrence
    score: float = Field(description="The cosine similarity of the two occurrences' vectors.")
    layer_scores: list[float] = Field(description="The cosine in each layer. The first layer ignores the context.")
