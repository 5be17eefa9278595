"""Removes private provenance from the model descriptions that a server returns.

Everything here is an allowlist, so a field that is added to the manifest stays private until it is listed. File names,
training options that name fields, word lists and audit records are never listed: `firth show` prints them.
"""

from collections.abc import Mapping

from firth.catalog.descriptions import ModelDescription, ModelSummary
from firth.core.score_labels import label_scores
from firth.queries.bias.word_lists import get_built_in_groups

_PUBLIC_FIELDS = {
    *ModelSummary.model_fields,
    *("digest", "created_at", "size", "parent", "subwords", "counts_estimated", "tokens", "losses", "seconds", "index"),
    *("pooling", "shared_size"),
}
# Each value is a number, a Boolean, an enumerated choice, a language code, a REF, a Hub name or a digest.
_PUBLIC_TOKENIZER_FIELDS = {
    *("name", "lowercase", "casefold", "normalise", "lemmatise", "stem", "strip_accents", "phrase_words", "tagged"),
    *("rules", "language"),
}
_PUBLIC_OPTIONS = {
    # reading text
    *("format", "encoding", "quoting", "split_lists", "contexts", "tokenizer", "case", "normalise", "strip_accents"),
    *("lemmatise", "stem", "phrases", "phrase_threshold", "phrase_passes", "min_count", "max_vocab", "language"),
    # training
    *("algo", "loss", "dim", "window", "epochs", "lr", "decay", "negative", "ns_exponent", "sample", "min_n", "max_n"),
    *("buckets", "x_max", "vectors", "centre", "hidden", "batch_size", "dropout", "augment", "augment_rate", "parent"),
    *("parent_rate", "seed", "threads", "device", "kernel", "memory", "checkpoint_every", "context", "window_weights"),
    *("context_smoothing", "add_k", "shift", "singular_power", "clusters", "excerpt", "weights", "mode", "train_words"),
    *("order", "discount", "epoch_tokens"),
    # importing, compressing, aligning and debiasing
    *("repository", "revision", "limit", "precision", "target", "space", "pairs", "refine", "accuracy"),
    *("method", "strength", "rounds", "learn_specific", "dimensions"),
}


def redact_description(description: ModelDescription) -> ModelDescription:
    """Return `description` as it is served. Private fields are present but empty, so the schema is the same."""
    score_labels = label_scores(name for scores in (description.scores, *description.epoch_scores) for name in scores)

    def relabel_scores(scores: Mapping[str, float]) -> dict[str, float]:
        return {score_labels[name]: score for name, score in scores.items()}

    return ModelDescription(
        **{name: getattr(description, name) for name in _PUBLIC_FIELDS},
        tokenizer={name: value for name, value in description.tokenizer.items() if name in _PUBLIC_TOKENIZER_FIELDS},
        options={name: value for name, value in description.options.items() if _is_public_option(name, value)},
        scores=relabel_scores(description.scores),
        epoch_scores=list(map(relabel_scores, description.epoch_scores)),
        sources=[],
        audits={},
        limits={},
    )


def _is_public_option(name: str, value: object) -> bool:
    if name == "groups":  # the name of built-in groups, or the publisher's word lists
        return isinstance(value, str) and value in get_built_in_groups()
    if name == "words":  # a count for a compressed version, a word list for a debiased one
        return isinstance(value, int)
    return name in _PUBLIC_OPTIONS
