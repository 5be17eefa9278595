"""The result of `firth.align`."""

from pydantic import Field

from firth.core.responses import QueryResponse, Schema


class TranslationAccuracy(Schema):
    """Word translation accuracy on pairs that were held out of the fit."""

    words: int = Field(description="The number of held-out source words.")
    at_1: float = Field(description="The fraction whose top translation is correct.")
    at_5: float = Field(description="The fraction with a correct translation among the top five.")


class AlignmentResult(QueryResponse):
    """A report on an alignment. `model` is the new version."""

    parent: str = Field(description="The version that was rotated.")
    lost_abilities: list[str] = Field(description="The parent's abilities that need more than word vectors.")
    target: str = Field(description="The version whose vector space the new version is in.")
    pairs: int = Field(description="The number of word pairs that the rotation was fitted to, before refinement.")
    unknown: list[tuple[str, str]] = Field(description="Dictionary pairs with a word that its model lacks.")
    accuracy: TranslationAccuracy | None = Field(description="Null if there are too few pairs to hold any out.")
    unrefined: TranslationAccuracy | None = Field(description="The accuracy before refinement, if it was refined.")
    notes: list[str]
