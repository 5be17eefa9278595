"""The manifest's description of a collection: its fields and its segments. Field names are stored keys."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, StringConstraints, model_validator

FEATURE_NAME = "collection"  # the entry of `content.requires`
SEGMENT_PREFIX = "segment-"
MAX_ROW_COUNT = 2**31 - 1
MAX_DIM = 16_384
_MAX_SEGMENT_COUNT = 64


class SegmentRecord(BaseModel):
    """An immutable set of records. Only `deleted_count` and the file of deleted rows differ between versions."""

    prefix: Annotated[str, StringConstraints(pattern=rf"^{SEGMENT_PREFIX}[0-9]{{1,9}}\.$")]  # of its file names
    row_count: int = Field(ge=1, le=MAX_ROW_COUNT)  # including the deleted rows
    passage_count: int = Field(ge=1, le=MAX_ROW_COUNT)
    deleted_count: int = Field(default=0, ge=0)
    dense: dict[str, Any] = Field(default_factory=dict)  # the settings that the index's writer returned

    @property
    def live_count(self) -> int:
        """The number of rows that are not deleted."""
        return self.row_count - self.deleted_count

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if not self.deleted_count < self.row_count <= self.passage_count:
            raise ValueError("a segment needs a live row, and a passage for each row")
        return self


class CollectionRecord(BaseModel):
    """The settings and segments of a collection. An update inherits the settings."""

    id_field: str  # "id" if the ids were generated from line numbers, record numbers or paths
    text_fields: list[str]  # joined in this order; empty if the records have only vectors
    stored_fields: list[str]  # the other fields that are stored
    vector_field: str | None = None  # set if the records carry their own vectors, and the version has no encoder
    field_types: dict[str, str]
    dim: int = Field(ge=1, le=MAX_DIM)
    record_count: int = Field(ge=1)
    segments: list[SegmentRecord] = Field(min_length=1, max_length=_MAX_SEGMENT_COUNT)  # oldest first
    lexical: dict[str, Any] = Field(default_factory=dict)
    # In the hybrid score, where the cosine's weight is 1.
    lexical_weight: float = Field(default=1, gt=0, allow_inf_nan=False, exclude_if=lambda weight: weight == 1)

    @model_validator(mode="after")
    def _check_segments(self) -> Self:
        if len({segment.prefix for segment in self.segments}) < len(self.segments):
            raise ValueError("two segments have the same prefix")
        if self.record_count != sum(segment.live_count for segment in self.segments):
            raise ValueError("record_count is not the number of live rows")
        return self
