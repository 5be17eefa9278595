"""Request and response schemas of the inflection probe."""

from typing import Annotated, Literal

from pydantic import Field

from firth.core.requests import Text, Weighting
from firth.core.responses import QueryResponse, Schema
from firth.queries.bias.schemas import LexiconRequest


class InflectionsRequest(LexiconRequest):
    """A search for the inflections of a text's words that change its score most."""

    text: str = Field(min_length=1, max_length=2_000, description="English text. `duck|VERB` sets a part of speech.")
    reference: Annotated[Text | None, Field(max_length=2_000)] = Field(
        None, description="If given, the score is the cosine with this text. Otherwise it is the sentiment score."
    )
    weighting: Weighting = None
    direction: Literal["either", "down", "up"] = Field("either", description="The direction of the score change.")
    max_changes: int | None = Field(None, ge=1, description="The maximum number of words to change.")


class InflectionChange(Schema):
    """The replacement of one word by another form of its lemma."""

    start: int = Field(description="The word's offset in `text`, in characters.")
    original: str
    replacement: str
    tag: str = Field(description="The assumed part of speech: NOUN, VERB or ADJ.")
    known: bool = Field(description="Whether the replacement is in the vocabulary. If not, the score may ignore it.")


class InflectionsResponse(QueryResponse):
    """The variant of a text whose score differs most from the original's."""

    meaning: str
    measure: Literal["sentiment", "similarity"]
    text: str = Field(description="The text that was scored, without part-of-speech tags.")
    score: float
    variant: str = Field(description="The variant with the largest score change.")
    variant_score: float
    shift: float = Field(description="`variant_score` minus `score`.")
    changes: list[InflectionChange]
    variants: float = Field(description="The number of possible variants.")
    tried: int = Field(description="The number of variants that were scored.")
    exhaustive: bool = Field(description="False if the search was greedy, so that a larger change may exist.")
    caveats: list[str]
