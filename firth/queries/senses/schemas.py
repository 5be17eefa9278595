"""The request and response of the `senses` query."""

from pydantic import Field

from firth.core.requests import QueryRequest, Word
from firth.core.responses import Schema, WordResponse


class SensesRequest(QueryRequest):
    """A request for the senses of a word."""

    word: Word = Field(examples=["duck"], description="The word, with or without a tag.")


class WordSense(Schema):
    """One sense of a word, with its corpus count."""

    word: str = Field(description="The vocabulary entry, which any other query accepts.", examples=["duck|NOUN"])
    sense: str = Field(description="A part of speech or an entity type.", examples=["NOUN"])
    count: int
    share: float | None = Field(description="`count` / `total_count`; null if `total_count` is null.")


class SensesResponse(WordResponse):
    """The senses of a word."""

    results: list[WordSense] = Field(description="Most frequent first. An untagged word resolves to the first.")
    total_count: int | None = Field(
        description="The word's occurrences under any tag, including senses too rare for the vocabulary. "
        "Null if the version dropped rare senses and does not store their counts."
    )
