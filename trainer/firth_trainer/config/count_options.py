"""The options of counts, PPMI and Brown clusters. docs/benchmarks.md justifies the defaults."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from firth_trainer.config.document_options import DocumentOptions
from firth_trainer.config.options import Centre, Dim, OptionValues, Sample, TrainingOptions, Window

WindowWeights = Literal["flat", "linear", "harmonic"]


class CountOptions(DocumentOptions):
    """Options of `counts`."""

    context: Literal["window", "sentence", "line", "document"] = Field(
        "window",
        description="What a column of counts or PPMI represents: a word within `window`, or a whole sentence, line or "
        "document. For where a window ends, see `contexts`.",
    )
    window: Window = 2
    window_weights: WindowWeights = Field(
        "flat",
        description="The weight of a word at distance d: 1, (window + 1 - d) / window, or 1 / d.  "
        "[default: flat; linear for ppmi-svd]",
    )
    sample: Sample = 0.0

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        context = user_options.get("context")
        return {"contexts": context} if context in ("sentence", "line", "document") else {}

    def get_inactive_options(self) -> dict[str, str]:
        inactive = dict.fromkeys(["id_field", "excerpt"], "`context` sentence, line or document")
        if self.has_documents:
            inactive = dict.fromkeys(["window", "window_weights", "sample"], '`context="window"`')
        return super().get_inactive_options() | inactive

    @model_validator(mode="after")
    def _check_context(self) -> Self:
        if self.context not in ("window", self.contexts):
            raise ValueError(
                f'`context="{self.context}"` makes each {self.context} a column, which conflicts with '
                f'`contexts="{self.contexts}"`. Remove `contexts`, or to count windows, remove `context`'
            )
        return self

    @property
    def has_documents(self) -> bool:
        return self.context != "window"


class PpmiOptions(CountOptions):
    """Options of `ppmi`."""

    context_smoothing: float = Field(0.75, gt=0, le=1, description="Exponent of context counts in PMI; 1 is plain PMI.")
    add_k: float = Field(0.0, ge=0, le=1e6, description="Add-k smoothing for PMI. Unseen pairs stay 0.  [default: 0]")
    shift: float = Field(1.0, ge=1, le=1e9, description="Subtract log(shift) from each PMI.  [default: 1]")


class PpmiSvdOptions(PpmiOptions):
    """Options of `ppmi-svd`."""

    dim: Dim
    centre: Centre = False
    singular_power: float = Field(0.5, ge=0, le=1, description="Scale dimensions by singular values to this power.")

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        defaults = super().get_defaults(user_options, token_count) | {"dim": 100 if token_count < 1_000_000 else 300}
        if "contexts" in defaults:
            return defaults
        # The corpus is subsampled only once, so a smaller corpus keeps more of its tokens.
        sample = 0 if token_count < 200_000 else round(1e-4 * max(16_000_000 / token_count, 1), 4)
        return defaults | {"window": 5, "window_weights": "linear", "sample": sample}


class BrownOptions(TrainingOptions):
    """Options of `brown`."""

    clusters: int = Field(ge=2, le=5_000, description="Number of Brown clusters.  [default: sqrt(token count) / 4]")

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        return {"clusters": min(max(round(token_count**0.5 / 4), 2), 1_000)}
