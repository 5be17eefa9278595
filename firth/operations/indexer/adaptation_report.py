"""The report of an adaptation, and its choice of devices."""

from typing import Literal

from pydantic import BaseModel, Field

Device = Literal["auto", "cpu", "cuda", "mps"]


class StageReport(BaseModel):
    """The result of training on one kind of example."""

    training_count: int = Field(description="The number of passages, or of queries, to train on.")
    validation_count: int = Field(description="The number that were held out.")
    steps: int = Field(description="The number of steps that were kept; 0 if none improved the validation score.")
    steps_run: int
    mrr_before: float = Field(description="The mean reciprocal rank of the held-out examples before this stage.")
    mrr_after: float


class AdaptationReport(BaseModel):
    """What adaptation did."""

    applied: bool = Field(description="Whether the encoder changed.")
    text: StageReport | None = None  # None if there are too few passages
    pairs: StageReport | None = None  # None if there are too few queries
    device: str | None = None
    seed: int
    seconds: float = 0
