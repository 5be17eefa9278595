"""The options of the n-gram model, the feed-forward language model and ELMo."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from firth.algorithms.ngram import MAX_ORDER
from firth_trainer.config.options import Centre, Decay, GradientOptions, OptionValues, TrainingOptions

Order = Annotated[int, Field(ge=1, le=MAX_ORDER, description="The n-gram length.  [default: 3; 5 for nnlm]")]

_ELMO_DIM = 256
_ELMO_RUN_TOKENS, _ELMO_EPOCH_TOKENS = 4_000_000, 8_000_000  # the target for a run, and the limit for an epoch
_ELMO_MAX_EPOCHS = 5  # More epochs overfit a small corpus.
_ELMO_SMALL_TOKENS = 500_000  # A smaller corpus needs small batches to get enough steps.


class LanguageModelOptions(TrainingOptions):
    """Options of every language model."""

    keeps_rare_words = True

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        # Pre-tokenised text already has one sentence per line.
        return {"contexts": "line" if user_options.get("tokenizer") == "whitespace" else "sentence"}


class NgramOptions(LanguageModelOptions):
    """Options of `ngram`."""

    order: Order = 3
    discount: float | None = Field(None, ge=1e-12, le=1, description="Kneser-Ney discount.  [default: from the counts]")


class NeuralOptions(LanguageModelOptions, GradientOptions):
    """Options of the algorithms that use `LanguageModelTrainer`."""

    decay: Decay = 0.0
    hidden: int = Field(ge=1, le=16_384, description="Size of a neural language model's hidden layers.")
    batch_size: int = Field(ge=1, le=1_000_000, description="Tokens per step of a neural language model.")
    dropout: float = Field(0.0, ge=0, lt=1, description="Dropout probability in nnlm and elmo.  [default: 0]")


class NnlmOptions(NeuralOptions):
    """Options of `nnlm`."""

    order: Order = 5

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        defaults = super().get_defaults(user_options, token_count) | {"dim": 64, "hidden": 128, "lr": 0.005}
        # A small corpus gets more steps through smaller batches, since more epochs would overfit.
        return defaults | {"epochs": 2, "batch_size": min(max(token_count // 1000, 32), 1024)}

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.order == 1:
            raise ValueError("`order` is 1, which leaves nnlm no context word as input. Use 2 or more")
        return self


class ElmoOptions(NeuralOptions):
    """Options of `elmo`."""

    centre: Centre = True
    epoch_tokens: int | None = Field(
        None,
        ge=1,
        description="Each epoch reads a new random sample of this many tokens.  "
        f"[default: {_ELMO_EPOCH_TOKENS:,}, or all if `epochs` is set]",
    )

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        dim = user_options["dim"] if isinstance(user_options.get("dim"), int) else _ELMO_DIM
        defaults = super().get_defaults(user_options, token_count) | {"dim": _ELMO_DIM, "hidden": max(1, dim // 2)}
        defaults |= {"lr": 0.005, "batch_size": 256 if token_count < _ELMO_SMALL_TOKENS else 1024}
        defaults["epochs"] = min(max(round(_ELMO_RUN_TOKENS / max(token_count, 1)), 1), _ELMO_MAX_EPOCHS)
        return defaults | {"epoch_tokens": None if "epochs" in user_options else _ELMO_EPOCH_TOKENS}

    @model_validator(mode="after")
    def _check_dim(self) -> Self:
        if self.dim % 2:
            raise ValueError(f"`dim` is {self.dim}, but ELMo splits it between two directions. Use an even number")
        return self
