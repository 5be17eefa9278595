"""The options of word2vec, fastText, GloVe and sense2vec. docs/benchmarks.md justifies the defaults."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from firth_store.manifest import SubwordConfig
from firth_trainer.config.options import REFERENCE_TOKENS, Centre, Decay, GradientOptions, OptionValues, Sample, Window

SUBWORD_OPTIONS = {"min_n", "max_n", "buckets"}
_SMALL_TOKENS = 1_000_000  # A smaller corpus does not benefit from more than 100 dimensions.
_TINY_TOKENS = 200_000  # In a smaller corpus, every word exceeds the usual subsampling threshold.
_MIN_EPOCHS, _MAX_EPOCHS = 3, 30
_SHORT_RUN_EPOCHS = 5  # too few to overfit, so weight decay would only slow training


def _scale_epochs(epochs: float, token_count: int, large_corpus_exponent: float) -> int:
    """Scale the epoch count of the reference corpus to a corpus of `token_count` tokens."""
    ratio = max(token_count, 1) / REFERENCE_TOKENS
    scale: float = ratio ** (-0.25 if ratio < 1 else large_corpus_exponent)
    return min(max(round(epochs * scale), _MIN_EPOCHS), _MAX_EPOCHS)


class WindowOptions(GradientOptions):
    """Options of the algorithms that learn from context windows."""

    window: Window = 0
    sample: Sample
    centre: Centre = False

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        return {"dim": 100 if token_count < _SMALL_TOKENS else 200}


class WordTableOptions(WindowOptions):
    """Options of the algorithms that store their input and output tables, so that training can continue from them."""

    vectors: Literal["input", "output", "mean"] = Field(
        "input", description="The table to serve.  [default: input; mean for cbow and glove]"
    )
    parent: str | None = Field(None, description="Continue training this trained or imported version, with new words.")
    parent_rate: float = Field(0.1, ge=0, le=1, description="Learning rate factor for parent words; 0 freezes them.")

    def get_inactive_options(self) -> dict[str, str]:
        return super().get_inactive_options() | ({} if self.parent else {"parent_rate": "`parent`"})

    @property
    def is_warm_start(self) -> bool:
        return bool(self.parent)

    @property
    def ngrams(self) -> SubwordConfig | None:
        """The character n-gram settings, or None without subwords."""
        return None


class GloveOptions(WordTableOptions):
    """Options of `glove`."""

    x_max: float = Field(gt=0, description="The co-occurrence count at which a cell gets full weight.")

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        ratio = max(token_count, 1) / REFERENCE_TOKENS
        defaults = super().get_defaults(user_options, token_count) | {"window": 20, "lr": 0.1, "vectors": "mean"}
        # An epoch's cost follows the cell count, which grows more slowly than the corpus.
        defaults |= {"epochs": _scale_epochs(10, token_count, 0), "x_max": min(max(round(10 * ratio), 10), 100)}
        # GloVe subsamples only once, so dropped tokens are never seen. A smaller corpus keeps more of them.
        return defaults | {"sample": 0 if token_count < _TINY_TOKENS else round(1e-4 / min(ratio, 1), 4)}


class Word2vecOptions(WindowOptions):
    """Options of the algorithms that use `Word2vecTrainer`."""

    # The defaults with negative sampling, on the reference corpus.
    tuned_defaults: ClassVar = {"window": 5, "epochs": 13, "lr": 0.025, "negative": 13, "ns_exponent": 0.6, "decay": 11}

    loss: Literal["ns", "hs", "softmax"] = Field("ns", description="Negative sampling, hierarchical or full softmax.")
    decay: Decay
    negative: int = Field(0, ge=1, le=10_000, description="Number of negative samples per pair.")
    ns_exponent: float = Field(0, ge=-2, le=2, description="Negatives are sampled by their count to this power.")

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        defaults = super().get_defaults(user_options, token_count) | cls.tuned_defaults
        defaults |= {"centre": True, "sample": 1e-3 if token_count < _TINY_TOKENS else 1e-4}
        if user_options.get("loss", "ns") != "ns":  # The other losses cost more per word.
            defaults |= {"epochs": _SHORT_RUN_EPOCHS, "decay": 0}
            del defaults["negative"], defaults["ns_exponent"]
        defaults["epochs"] = _scale_epochs(defaults["epochs"], token_count, -0.5)
        if user_options.get("parent"):  # More epochs would overwrite what the parent learned.
            defaults |= {"epochs": min(defaults["epochs"], _SHORT_RUN_EPOCHS), "decay": 0}
        epochs = user_options.get("epochs", defaults["epochs"])
        return defaults | {"decay": 0} if isinstance(epochs, int) and epochs <= _SHORT_RUN_EPOCHS else defaults

    def get_inactive_options(self) -> dict[str, str]:
        inactive = [] if self.loss == "ns" else ["negative", "ns_exponent"]
        return super().get_inactive_options() | dict.fromkeys(inactive, '`loss="ns"`')


class SkipGramOptions(WordTableOptions, Word2vecOptions):
    """Options of `sgns`."""

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        if self.loss == "hs" and self.vectors != "input":
            raise ValueError('With `loss="hs"` the output table holds a tree, not words. Use `vectors="input"`')
        if self.ngrams and self.vectors != "input":
            raise ValueError('Subword vectors are comparable only with input vectors. Use `vectors="input"`')
        if self.parent and self.decay:
            raise ValueError(f"`decay` is {self.decay:g}, which would shrink the vectors of `parent`. Remove `decay`")
        return self


class FasttextOptions(SkipGramOptions):
    """Options of `fasttext`: skip-gram with character n-grams."""

    tuned_defaults: ClassVar = {"window": 5, "epochs": 7, "lr": 0.04, "negative": 5, "ns_exponent": 0.75, "decay": 3}

    min_n: int = Field(0, ge=1, le=32, description="Minimum character n-gram length. Enables subwords for CBOW.")
    max_n: int = Field(0, ge=1, le=32, description="Maximum character n-gram length.")
    buckets: int = Field(0, ge=1, le=100_000_000, description="Hash buckets for n-grams; only used ones are stored.")

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        defaults = super().get_defaults(user_options, token_count) | {"min_n": 4, "max_n": 5, "buckets": 2_000_000}
        for name, other, bound in (("min_n", "max_n", max), ("max_n", "min_n", min)):
            if isinstance(length := user_options.get(name), int) and length > 0:
                defaults[other] = bound(defaults[other], length)
        return defaults

    @model_validator(mode="after")
    def _check_ngram_lengths(self) -> Self:
        if self.min_n > self.max_n:
            raise ValueError(f"`min_n` is {self.min_n}, which is above `max_n` {self.max_n}. Swap them")
        return self

    @property
    def ngrams(self) -> SubwordConfig | None:
        return SubwordConfig(min_n=self.min_n, max_n=self.max_n, buckets=self.buckets) if self.max_n else None


class CbowOptions(FasttextOptions):
    """Options of `cbow`. It has subwords only if one of `SUBWORD_OPTIONS` is set."""

    tuned_defaults: ClassVar = {"window": 8, "epochs": 12, "lr": 0.05, "negative": 5, "ns_exponent": 0.75, "decay": 3}

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        defaults = super().get_defaults(user_options, token_count)
        if SUBWORD_OPTIONS.isdisjoint(user_options):
            defaults = {name: value for name, value in defaults.items() if name not in SUBWORD_OPTIONS}
            defaults["vectors"] = "mean" if user_options.get("loss", "ns") == "ns" else "input"
        return defaults

    def get_inactive_options(self) -> dict[str, str]:
        return super().get_inactive_options() | dict.fromkeys([] if self.max_n else SUBWORD_OPTIONS, "`min_n`")


class Sense2vecOptions(Word2vecOptions):
    """Options of `sense2vec`: skip-gram on tagged words."""

    tagger: str = Field("en_core_web_sm", pattern=r"^[\w.-]+$", description="The spaCy pipeline for untagged text.")

    @model_validator(mode="after")
    def _check_phrases(self) -> Self:
        if self.phrases:
            raise ValueError("sense2vec already joins the words of named entities. Remove `phrases`")
        return self

    @property
    def tagging(self) -> tuple[str, int]:
        return self.tagger, self.threads
