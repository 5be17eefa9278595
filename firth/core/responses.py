"""The base classes and shared parts of query responses.

A response is the result of a Python method, the output of a command's `--json`, and the body of an HTTP response.
"""

from typing import TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from firth.errors import FirthError, UnknownWordError


class Schema(BaseModel):
    """A model whose validator is built on first use. A command uses few of them, and must start quickly."""

    model_config = ConfigDict(defer_build=True)


class QueryResponse(Schema):
    """The result of a query or an operation on one version."""

    model: str = Field(description="The version that produced this response.", examples=["sotu@1"])


ResponseT = TypeVar("ResponseT", bound=QueryResponse)


class WordResponse(QueryResponse):
    """A response to a query that looks words up in the vocabulary."""

    spellings: dict[str, str] = Field(
        description="Each word that matched under another spelling, with that spelling.", examples=[{"War": "war"}]
    )


class LookupResponse(WordResponse):
    """A response to a query that can compose vectors for words outside the vocabulary."""

    from_subwords: list[str] = Field(description="Out-of-vocabulary words whose vectors were composed from subwords.")


class LenientResponse(LookupResponse):
    """A response to a query that skips some unknown words instead of failing."""

    unknown: list[str] = Field(description="Tokens and listed words that were skipped because they have no vector.")


class LookupFields(TypedDict):
    """The fields of a `LookupResponse`, as returned by `Lookup.get_fields`."""

    model: str
    spellings: dict[str, str]
    from_subwords: list[str]


class LenientFields(LookupFields):
    """The fields of a `LenientResponse`, as returned by `Lookup.get_lenient_fields`."""

    unknown: list[str]


class Hit(Schema):
    """A word and its score."""

    word: str
    score: float = Field(description="The cosine similarity to the query, unless another metric or method was chosen.")


class ErrorDetail(Schema):
    """An error in machine-readable form."""

    code: str = Field(description="A stable identifier of the kind of error.", examples=["unknown_word"])
    detail: str = Field(description="What was found, what was expected and what to do.")
    model: str | None = Field(default=None, description="For an unknown word: the version that lacks it.")
    word: str | None = Field(default=None, description="For an unknown word: the word.")
    suggestions: list[str] | None = Field(default=None, description="For an unknown word: similarly spelled words.")
    stop_word: bool | None = Field(default=None, description="For an unknown word: whether it is a stop word.")


def make_error_detail(error: FirthError) -> ErrorDetail:
    """Convert an exception to the form that HTTP responses and batch items carry."""
    word_fields = vars(error) if isinstance(error, UnknownWordError) else {}
    return ErrorDetail(code=error.code, detail=str(error), **word_fields)
