"""The settings that select a collection's fields, and the report of an indexing run."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from firth.operations.indexer.adaptation_report import AdaptationReport


@dataclass(frozen=True)
class FieldSettings:
    """The fields to read from each record. A name matches in any letter case, and a.b selects a nested field."""

    id_field: str | None  # None until the default is chosen
    text_fields: tuple[str, ...] | None  # None until the default is chosen
    stored_fields: tuple[str, ...]
    vector_field: str | None


class RecordBatch(NamedTuple):
    """Consecutive validated records of one source."""

    label: str  # the source, for error messages
    ids: list[str]
    fields: list[dict[str, Any]]  # the stored fields, including the text fields
    texts: list[str]  # the joined text fields
    values_are_text: bool  # whether the values are cells of a delimited file, whose types must be inferred
    vectors: NDArray[np.float32] | None = None  # the unit vector of each passage; None until it is encoded
    passage_spans: dict[int, list[tuple[int, int]]] | None = None  # by index in the batch, for the split records

    def select(self, indexes: list[int]) -> "RecordBatch":
        """Return the records at `indexes`. No record may have been split."""
        return self._replace(
            ids=[self.ids[index] for index in indexes],
            fields=[self.fields[index] for index in indexes],
            texts=[self.texts[index] for index in indexes],
            vectors=None if self.vectors is None else self.vectors[indexes],
        )


class IndexReport(BaseModel):
    """What one call of `firth.index` did."""

    model: str = Field(description="The REF of the new version.")
    parent: str | None = Field(description="The REF of the version that was updated.")
    records: int = Field(description="The number of records in the new version.")
    added: int = Field(description="The number of input records with a new id.")
    changed: int = Field(description="The number of input records that replaced a different record with the same id.")
    unchanged: int = Field(description="The number of input records that were equal to the stored ones.")
    removed: int = Field(description="The number of records that were deleted.")
    absent: list[str] = Field(description="The ids to delete that the parent did not have.")
    fields: dict[str, str] = Field(description="The type of each stored field.")
    omitted_fields: list[str] = Field(description="The input's fields that are not stored.")
    segments: int = Field(description="The number of segments in the new version.")
    adaptation: AdaptationReport | None = Field(description="What `adapt=True` did.")
    seconds: float
