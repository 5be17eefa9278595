"""The base classes of all training options, and the fields that several algorithms share.

The CLI builds its flags and `--help` from these fields. Field names are stored in manifests and checkpoints.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ByteSize, ConfigDict, Field, ValidationError, field_validator, model_validator

from firth.corpus.options import CorpusFormat, Quoting
from firth.errors import InputError
from firth.text.tokenizer import Tokenizer, TokenizerName, get_reduction, parse_language
from firth.utils.resources import get_cpu_count, get_memory_limit

OptionValues = Mapping[str, Any]  # by option name; not yet validated


MACHINE_OPTIONS = {"threads", "device", "kernel", "memory", "checkpoint_every"}  # may change when a run resumes
REFERENCE_TOKENS = 16_000_000  # the corpus size on which the defaults were tuned
_MIN_MEMORY_BYTES = 16_000_000

Dim = Annotated[int, Field(ge=1, le=100_000, description="Dimension of the vectors.")]
Window = Annotated[int, Field(ge=1, le=100_000, description="Number of context words on each side.")]
Sample = Annotated[float, Field(ge=0, lt=1, description="Subsample words above this frequency; 0 keeps all.")]
Decay = Annotated[float, Field(ge=0, le=1000, description="Weight decay: the L2 penalty on one epoch's loss.")]
Centre = Annotated[bool, Field(description="Subtract the mean vector.  [default: on, except for glove and ppmi-svd]")]


def format_option_value(value: object) -> str:
    """Format an option's value for an error message, in at most 60 characters."""
    if isinstance(value, list | tuple):
        return f"a list of {len(value):,} words" if value else "none"
    return "none" if value is None else str(value)[:60]


def is_same_option(user_value: object, stored_value: object) -> bool:
    """Compare an unvalidated value, which may be a list, with a validated one, which would be a tuple."""
    return (tuple(user_value) if isinstance(user_value, list) else user_value) == stored_value


class TextOptions(BaseModel):
    """Options for reading a corpus and building its vocabulary."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    keeps_rare_words: ClassVar[bool] = False  # whether `Corpus.ids` keeps the words outside the vocabulary

    format: CorpusFormat | None = Field(
        None, description="The corpus format.  [default: detected from each file's suffix, or else its content]"
    )
    text_field: str = Field("text", description="The field or column with the text in JSON Lines, CSV or Parquet.")
    encoding: str = Field("utf-8", description="The text encoding of the corpus.")
    quoting: Quoting | None = Field(
        None, description="Whether quotation marks in CSV or TSV enclose cells, where ambiguous.  [default: inferred]"
    )
    split_lists: bool = Field(False, description="Tokenise a list's elements as text; by default each is one token.")
    contexts: Literal["sentence", "line", "document"] = Field(
        "line",
        description="The unit of text at which a window or a language model's sentence ends, and that gets a vector "
        "in tfidf, lsa and doc2vec. A document is a text file or one record. For the columns of counts, see "
        "`context`.  [default: line; sentence for language models; document for tfidf, lsa and doc2vec]",
    )
    tokenizer: TokenizerName = Field("words", description="Split text into words in any script, or at whitespace.")
    case: Literal["lower", "fold", "keep"] | None = Field(
        None, description="Case handling; fold also merges ß with ss.  [default: lower for words, keep for whitespace]"
    )
    normalise: Literal["nfc", "nfkc"] | None = Field(
        None, description="nfkc also unifies ligatures and wide letters.  [default: nfc for words, none for whitespace]"
    )
    strip_accents: bool = Field(False, description="Remove Latin and Greek accents, and Arabic and Hebrew vowel marks.")
    language: str | None = Field(
        None,
        description="The language code of the text. With tr or az, the lower case of I is ı.  "
        "[default: that of `stem` or `lemmatise`]",
    )
    stop_words: tuple[str, ...] = Field((), description="Words to remove: a language such as en, or a file of words.")
    lemmatise: str | None = Field(None, description="Reduce words to their lemmas in this language, such as en.")
    stem: str | None = Field(None, description="Reduce words to their Snowball stems in this language, such as en.")
    phrases: bool = Field(False, description="Learn phrases such as new_york, and treat them as words.")
    phrase_threshold: float = Field(0.5, gt=-1, lt=1, description="The NPMI above which two words form a phrase.")
    phrase_passes: int = Field(1, ge=1, le=3, description="Each pass doubles the maximum phrase length: 2, 4, 8 words.")
    min_count: int = Field(
        5, ge=1, lt=2**63, description="Exclude words with a lower count.  [default: 5; lower for document models]"
    )
    max_vocab: int | None = Field(None, ge=2, description="Keep only this many of the most frequent words.")
    memory: ByteSize = Field(
        default_factory=lambda: ByteSize(max(_MIN_MEMORY_BYTES, min(10**9, get_memory_limit() // 4))),
        description="Memory for counting; the rest spills to disk.  [default: 1GB, or at most 1/4 of the memory limit]",
    )

    @classmethod
    def parse(cls, user_options: OptionValues, token_count: int = REFERENCE_TOKENS) -> Self:
        """Validate `user_options`, and fill in the defaults for a corpus of `token_count` tokens.

        Raises:
            InputError: An option is unknown, out of range, inactive, or in conflict with another.
        """
        try:
            options = cls.model_validate({**cls.get_defaults(user_options, token_count), **user_options})
        except ValidationError as error:
            detail = error.errors()[0]
            prefix = f"`{detail['loc'][0]}` is {str(detail['input'])[:80]}. " if detail["loc"] else ""
            raise InputError(f"{prefix}{detail['msg'].removeprefix('Value error, ')}.") from error
        get_reduction(options.make_tokenizer())  # raises for an unknown language
        return options

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        """Return the defaults that depend on the algorithm, the other options or the corpus size.

        They must not include an option that `get_inactive_options` will list.
        """
        return {}

    def get_inactive_options(self) -> dict[str, str]:
        """Return the options that have no effect with these values, each with the setting that would activate it.

        Setting an inactive option is an error, and manifests do not record it.
        """
        return {} if self.phrases else dict.fromkeys(["phrase_threshold", "phrase_passes"], "`phrases=True`")

    @field_validator("stem", "lemmatise")
    @classmethod
    def _parse_none(cls, language: str | None) -> str | None:
        return None if language == "none" else language

    @field_validator("language")
    @classmethod
    def _parse_language(cls, language: str | None) -> str | None:
        return None if language in (None, "none") else parse_language(language)

    @model_validator(mode="after")
    def _check_text_options(self) -> Self:
        if self.memory < _MIN_MEMORY_BYTES:
            raise ValueError(f"`memory` is {self.memory:,} bytes. Expected at least 16MB, with its unit, as in 4GB")
        for name, condition in sorted(self.get_inactive_options().items()):
            if name in self.model_fields_set:
                raise ValueError(f"`{name}` does not apply here; it needs {condition}")
        return self

    @property
    def has_documents(self) -> bool:
        """Whether each line of `Corpus.ids` is a document with an id."""
        return False

    @property
    def tagging(self) -> tuple[str, int] | None:
        """The spaCy pipeline and its maximum process count, or None if words get no sense tags."""
        return None

    def make_tokenizer(self) -> Tokenizer:
        """Return the tokenizer that these options describe."""
        return Tokenizer(
            name=self.tokenizer,
            lowercase=self.case != "keep" if self.case else self.tokenizer == "words",
            casefold=self.case == "fold",
            normalise="NFKC" if self.normalise == "nfkc" else "NFC" if self.normalise else None,
            language=self.language,
            stop_words=self.stop_words,
            lemmatise=self.lemmatise,
            stem=self.stem,
            strip_accents=self.strip_accents,
            phrase_words=2**self.phrase_passes if self.phrases else 0,
            tagged=self.tagging is not None,
        )


def get_tokenizer_options(tokenizer: Tokenizer) -> dict[str, Any]:
    """Return the options for which `make_tokenizer` gives `tokenizer`, except those for phrases."""
    return {
        "tokenizer": tokenizer.name,
        "case": "fold" if tokenizer.casefold else "lower" if tokenizer.lowercase else "keep",
        "normalise": tokenizer.normalise and tokenizer.normalise.lower(),
        **{name: getattr(tokenizer, name) for name in ("language", "stop_words", "lemmatise", "stem", "strip_accents")},
    }


class TrainingOptions(TextOptions):
    """Options that every algorithm takes. Each algorithm has a subclass, which `registry.parse_options` selects."""

    algo: str = "sgns"
    augment: Literal["none", "inflections"] = Field("none", description="Swap the inflections of some English words.")
    augment_rate: float = Field(0.5, gt=0, le=1, description="The fraction of inflected words that are swapped.")
    seed: int = Field(1, ge=0, lt=2**63, description="Random seed. With `threads=1` on the CPU, runs are reproducible.")
    threads: int = Field(default_factory=get_cpu_count, ge=1, le=1024, description="CPU threads.  [default: all CPUs]")
    device: Literal["auto", "cpu", "cuda", "mps"] = Field("auto", description="auto selects CUDA for large jobs.")
    kernel: Literal["auto", "pytorch"] = Field("auto", description="The device's tuned kernel, or plain PyTorch.")
    checkpoint_every: float | None = Field(None, ge=0, description="Seconds between saves.  [default: 2% overhead]")

    def get_inactive_options(self) -> dict[str, str]:
        inactive = {"augment_rate": '`augment="inflections"`'} if self.augment == "none" else {}
        return super().get_inactive_options() | inactive

    @model_validator(mode="after")
    def _check_augment(self) -> Self:
        if self.augment != "none" and (self.stem or self.lemmatise):
            raise ValueError("`stem` and `lemmatise` leave no inflections to swap. Remove `augment`")
        return self

    @property
    def requests_pytorch(self) -> bool:
        """Whether `device` or `kernel` rules out the Numba kernels."""
        return self.device in {"cuda", "mps"} or self.kernel == "pytorch"

    def to_record(self) -> dict[str, Any]:
        """Return every active option as JSON values, so that the run can be repeated after the defaults change."""
        return self.model_dump(mode="json", exclude=set(self.get_inactive_options()), exclude_none=True)


class GradientOptions(TrainingOptions):
    """Options of the algorithms that train by gradient descent, in epochs."""

    dim: Dim
    epochs: int = Field(ge=1, le=100_000, description="Number of passes over the corpus.")
    lr: float = Field(gt=0, le=1000, description="Initial learning rate, or for GloVe the mean. It decreases to 0.")

    @property
    def is_warm_start(self) -> bool:
        """Whether the tables start from a parent model."""
        return False
