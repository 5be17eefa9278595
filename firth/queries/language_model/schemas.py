"""Requests and responses of the queries on models that predict words."""

import math
from typing import Annotated

from pydantic import Field

from firth.core.requests import MAX_K, MAX_LIST_ITEMS, QueryRequest, Word, server_limit
from firth.core.responses import LenientResponse, LookupResponse, QueryResponse, Schema

MAX_SERVED_TEXT_LENGTH = 20_000  # characters
_MAX_EXPONENT = 700  # `math.exp` overflows shortly above this.

ResultCount = Annotated[int, Field(ge=1, description="The number of results."), server_limit(maximum=MAX_K)]


class FillRequest(QueryRequest):
    """A request for the most probable words in a blank."""

    text: Annotated[str, server_limit(maxLength=MAX_SERVED_TEXT_LENGTH)] = Field(
        min_length=1, description="A text with one blank, ___ or [MASK]. A final full stop ends the sentence."
    )
    k: ResultCount = 10
    candidates: Annotated[list[Word] | None, server_limit(maxItems=MAX_LIST_ITEMS)] = Field(
        None, min_length=1, description="List only these words. Their probabilities are not renormalised."
    )


class ContextsRequest(QueryRequest):
    """A request for the words that a skip-gram model predicts around a word."""

    word: Word = Field(examples=["war"])
    k: ResultCount = 10


class ProbabilityRequest(QueryRequest):
    """A request for the probability of a text."""

    text: Annotated[str, server_limit(maxLength=MAX_SERVED_TEXT_LENGTH)] = Field(
        min_length=1, description="The text, which is split into sentences as the training text was."
    )
    per_token: bool = Field(True, description="Whether to list each token with its own probability.")


class WordPrediction(Schema):
    """A predicted word."""

    word: str
    probability: float = Field(description="These sum to 1 over the vocabulary.")


class FillResponse(LenientResponse):
    """The most probable words for a blank."""

    unknown: list[str] = Field(description="The tokens and candidates that are not in the vocabulary.")
    results: list[WordPrediction] = Field(description="In descending order of probability.")
    context: list[str] = Field(description="The tokens that the model used.")


class ContextsResponse(LookupResponse):
    """The most probable words in a word's context window."""

    word: str
    results: list[WordPrediction] = Field(description="Most probable first, excluding the word itself.")


class TokenProbability(Schema):
    """The probability of one token of a text."""

    token: str = Field(description="The token, or `</s>` for the end of a sentence.")
    log_probability: float = Field(description="Its natural log-probability, given the preceding tokens.")
    known: bool = Field(description="False if it is outside the vocabulary, and so was scored by its spelling.")


class PerplexityResponse(QueryResponse):
    """The total log-probability and the perplexity of a text."""

    log_probability: float = Field(description="The sum of the natural logs over all tokens and sentence ends.")
    perplexity: float = Field(description="exp(-log_probability / (words + sentences)). Lower is better.")
    sentences: int = Field(description="The number of sentences.")
    words: int = Field(description="The number of tokens, excluding sentence ends.")
    unknown_words: int = Field(description="The number of those words that are outside the vocabulary.")
    unknown_share: float = Field(description="`unknown_words` / `words`.")


class ProbabilityResponse(PerplexityResponse):
    """The probability of a text, and of each of its tokens."""

    tokens: list[TokenProbability] = Field(description="Empty if `per_token` is false.")


def compute_perplexity(log_probability: float, outcome_count: int) -> float:
    """Return the perplexity of `outcome_count` outcomes with this total log-probability, capped to stay finite."""
    return math.exp(min(-log_probability / outcome_count, _MAX_EXPONENT))
