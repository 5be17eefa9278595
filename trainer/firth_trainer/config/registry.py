"""The algorithm registry. To add an algorithm, write its options class and its `build` function, and add an entry."""

from dataclasses import dataclass
from typing import Literal

from pydantic.fields import Field, FieldInfo

from firth.errors import InputError
from firth_trainer.config import count_options, document_options, language_model_options, word_vector_options
from firth_trainer.config.options import REFERENCE_TOKENS, OptionValues, TrainingOptions


@dataclass(frozen=True)
class AlgorithmSpec:
    """What the pipeline and the CLI know about an algorithm without importing its implementation.

    Attributes:
        options_class: Its options, with their defaults and validation.
        module: The module in `firth_trainer.algorithms` that defines `build(context) -> BuildResult`.
        supports_gpu: Whether it accepts a GPU as `device`, and `kernel="pytorch"`.
        sharding: What several ranks divide among themselves, or None if it trains in one process only.
        requires_torch: Whether it needs PyTorch on every device.
    """

    options_class: type[TrainingOptions]
    module: str
    supports_gpu: bool = False
    sharding: Literal["text", "cells"] | None = None
    requires_torch: bool = False

    @property
    def supports_warm_start(self) -> bool:
        """Whether it can continue training a parent model."""
        return "parent" in self.options_class.model_fields


ALGORITHMS = {
    "sgns": AlgorithmSpec(word_vector_options.SkipGramOptions, "word_vectors", supports_gpu=True, sharding="text"),
    "cbow": AlgorithmSpec(word_vector_options.CbowOptions, "word_vectors", supports_gpu=True, sharding="text"),
    "fasttext": AlgorithmSpec(word_vector_options.FasttextOptions, "word_vectors", supports_gpu=True, sharding="text"),
    "glove": AlgorithmSpec(word_vector_options.GloveOptions, "word_vectors", supports_gpu=True, sharding="cells"),
    "sense2vec": AlgorithmSpec(word_vector_options.Sense2vecOptions, "sense2vec", supports_gpu=True),
    "counts": AlgorithmSpec(count_options.CountOptions, "counts"),
    "ppmi": AlgorithmSpec(count_options.PpmiOptions, "ppmi"),
    "ppmi-svd": AlgorithmSpec(count_options.PpmiSvdOptions, "ppmi_svd"),
    "brown": AlgorithmSpec(count_options.BrownOptions, "brown"),
    "tfidf": AlgorithmSpec(document_options.TfidfOptions, "tfidf"),
    "lsa": AlgorithmSpec(document_options.LsaOptions, "lsa"),
    "doc2vec": AlgorithmSpec(document_options.Doc2vecOptions, "doc2vec"),
    "ngram": AlgorithmSpec(language_model_options.NgramOptions, "ngram"),
    "nnlm": AlgorithmSpec(language_model_options.NnlmOptions, "nnlm", supports_gpu=True, requires_torch=True),
    "elmo": AlgorithmSpec(language_model_options.ElmoOptions, "elmo", supports_gpu=True, requires_torch=True),
}


def _collect_option_fields() -> dict[str, FieldInfo]:
    algo_field = Field("sgns", description="The training algorithm. docs/methods.md compares them.")
    fields = {"algo": FieldInfo.from_annotated_attribute(Literal[*ALGORITHMS], algo_field)}  # type: ignore[arg-type]
    for spec in ALGORITHMS.values():
        fields |= {name: field for name, field in spec.options_class.model_fields.items() if name not in fields}
    return dict(sorted(fields.items(), key=lambda item: item[0] != "algo" and item[0] in TrainingOptions.model_fields))


# Every option of any algorithm, in the order of `--help`: `algo`, the algorithms' own options, then the common ones.
OPTION_FIELDS = _collect_option_fields()


def get_algorithm(user_options: OptionValues) -> AlgorithmSpec:
    """Return the algorithm that `user_options` selects.

    Raises:
        InputError: `algo` is not in `ALGORITHMS`.
    """
    if (algo := str(user_options.get("algo", "sgns"))) not in ALGORITHMS:
        raise InputError(f"`algo` is {algo[:80]}, expected one of {', '.join(ALGORITHMS)}.")
    return ALGORITHMS[algo]


def parse_options(user_options: OptionValues, token_count: int = REFERENCE_TOKENS) -> TrainingOptions:
    """Validate `user_options` as the options of the algorithm that they select.

    Args:
        user_options: The options that were set, by name. The others take their defaults.
        token_count: The corpus size, on which some defaults depend.

    Returns:
        An instance of the algorithm's `options_class`.

    Raises:
        InputError: An option is invalid, or does not apply to the algorithm or with the other options.
    """
    algorithm = get_algorithm(user_options)
    fields = algorithm.options_class.model_fields
    if unsupported := sorted(user_options.keys() & OPTION_FIELDS.keys() - fields.keys()):
        name, hint = unsupported[0], ""
        *others, last = (algo for algo, spec in ALGORITHMS.items() if name in spec.options_class.model_fields)
        if name == "context":
            hint = " To set where a window or a document ends, use `contexts`."
        elif name == "window" and "order" in fields:
            hint = " To set the number of words that a language model reads, use `order`."
        algos = f"{', '.join(others)} or {last}" if others else last
        raise InputError(f"`{name}` does not apply here; it needs `algo` {algos}.{hint}")
    options = algorithm.options_class.parse(user_options, token_count)
    if options.requests_pytorch and not algorithm.supports_gpu:
        raise InputError(f'`algo="{options.algo}"` runs only on the CPU. Remove `device` and `kernel`.')
    return options
