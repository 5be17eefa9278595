"""The abilities of each kind of model, and the class that runs inference for those beyond vector lookup."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.errors import UnsupportedQueryError
from firth.text.spelling import RowFinder, find_entry
from firth.text.tokenizer import Tokenizer
from firth_store.manifest import ContentRecord, MethodRecord
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary

SECONDS_PER_LOOKUP = 2e-6  # of one dense vector; the unit of cost estimates

Ability = Literal[
    "vectors",
    "dense",
    "texts",
    "explain",
    "documents",
    "senses",
    "clusters",
    "fill",
    "contexts",
    "probability",
    "in-context",
]

# For error messages: how to describe a model that lacks the ability, and the queries that the ability enables.
_ABILITY_DESCRIPTIONS: dict[Ability, tuple[str, str]] = {
    "vectors": ("has no word vectors", "neighbours, analogy, similarity, vector"),
    "dense": ("has no dense word vectors", "bias probes"),
    "texts": ("cannot embed a text", "text vectors"),
    "explain": ("stores no contexts to explain a similarity", "explain"),
    "documents": ("stores no documents", "documents"),
    "senses": ("has no senses", "senses"),
    "clusters": ("has no clusters", "cluster"),
    "fill": ("cannot fill a blank", "fill"),
    "contexts": ("cannot predict a word's contexts", "contexts"),
    "probability": ("cannot score the probability of a text", "probability, perplexity"),
    "in-context": ("has no vectors in context", "vectors in context"),
}


class _Registration(NamedTuple):
    class_path: str  # module:class in firth.algorithms, imported when a version first needs it
    abilities: tuple[Ability, ...]


_ALGORITHMS = {
    "skip-gram": _Registration("word2vec:SkipGramModel", ("fill", "contexts")),
    "cbow": _Registration("word2vec:CbowModel", ("fill",)),
    "term-context": _Registration("term_context:TermContextModel", ("explain",)),
    "tfidf": _Registration("tfidf:TfidfModel", ("texts", "documents")),
    "lsa": _Registration("lsa:LsaModel", ("texts", "documents")),
    "doc2vec": _Registration("doc2vec:Doc2vecModel", ("texts", "documents")),
    "senses": _Registration("sense2vec:Sense2vecModel", ("senses",)),
    "brown": _Registration("brown:BrownModel", ("clusters",)),
    "ngram": _Registration("ngram:NgramModel", ("fill", "probability")),
    "nnlm": _Registration("nnlm:NnlmModel", ("fill", "probability")),
    "elmo": _Registration("elmo:ElmoModel", ("texts", "fill", "probability", "in-context")),
    "static-text": _Registration("static_text:StaticTextModel", ("texts",)),
}


class Algorithm:
    """Base class for the inference code of one kind of model. Subclasses must be thread-safe.

    An instance must not reference its `Embeddings`, because the reference cycle would keep a closed version's files
    mapped.

    Attributes:
        word_cost: The time per query word, in units of one dense vector lookup.
        text_dim: The dimension of text vectors, if the algorithm embeds texts.
        encodes_words: Whether `encode_words` is implemented.
    """

    word_cost = 1
    text_dim = 0
    encodes_words = False

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        """Take constant time, whatever the model's size. `settings` come from the manifest."""
        self.version, self.words, self.settings = version, words, settings

    def resolve_word(self, find_row: RowFinder, tokenizer: Tokenizer, word: str) -> tuple[int, str] | None:
        """Return the row and spelling of the vocabulary entry for `word`, or None. See `find_entry`."""
        return find_entry(find_row, tokenizer, word)

    def encode_words(self, words: Sequence[str]) -> NDArray[np.float32]:
        """Return the vectors of `words`, in or outside the vocabulary. A word with no known token gets zeros."""
        raise NotImplementedError

    def check_files(self) -> None:
        """Raise DamagedVersionError unless the files, which may come from an untrusted store, are safe to query."""

    def warm_up(self) -> None:
        """Run the lazy initialisation that would otherwise slow a server's first request."""


def _get_record(content: ContentRecord) -> MethodRecord | None:
    """Senses are implied by the tokenizer, so a debiased or compressed version inherits them."""
    return MethodRecord(name="senses") if content.tokenizer.get("tagged") else content.method


def load_algorithm(version: Version, words: Vocabulary) -> Algorithm | None:
    """Instantiate the algorithm that the manifest names. Return None for a version with only word vectors.

    Raises:
        DamagedVersionError: The algorithm rejects the manifest's settings.
    """
    if (record := _get_record(version.manifest.content)) is None:
        return None
    module_name, _, class_name = _ALGORITHMS[record.name].class_path.partition(":")
    algorithm_class: type[Algorithm] = getattr(import_module(f"firth.algorithms.{module_name}"), class_name)
    try:
        return algorithm_class(version, words, record.settings)
    except (ValueError, LookupError, TypeError) as error:
        raise version.make_damaged_error(f"its settings for {record.name} are invalid") from error


def get_algorithm_abilities(content: ContentRecord) -> tuple[Ability, ...]:
    """Return the abilities that the version's algorithm provides, without those of its word vectors."""
    return _ALGORITHMS[record.name].abilities if (record := _get_record(content)) else ()


def has_text_encoder(method: MethodRecord | None) -> bool:
    """Return whether `method` embeds texts itself, instead of pooling word vectors."""
    return method is not None and "texts" in _ALGORITHMS[method.name].abilities


def get_abilities(content: ContentRecord) -> list[Ability]:
    """Return all of a version's abilities, in a fixed order."""
    has_vectors = "dense" in content.requires or "sparse" in content.requires
    implied = {"vectors": has_vectors, "texts": has_vectors, "dense": "dense" in content.requires}
    implied["documents"] = content.collection is not None
    return [name for name in _ABILITY_DESCRIPTIONS if implied.get(name) or name in get_algorithm_abilities(content)]


def make_unsupported_query_error(version: Version, ability: Ability) -> UnsupportedQueryError:
    """Return the error for a query that needs `ability`. Its message lists the queries that `version` supports."""
    queries = [*(_ABILITY_DESCRIPTIONS[name][1] for name in get_abilities(version.manifest.content)), "vocabulary"]
    algo, remedy = version.manifest.provenance.algo, "use another kind of model"
    if algo == "doc2vec" and ability in ("vectors", "dense"):
        remedy = 'train it with `mode="dm"` or `train_words=True`'
    return UnsupportedQueryError(
        f"{version.ref} ({algo}) {_ABILITY_DESCRIPTIONS[ability][0]}. "
        f"It supports: {', '.join(queries)}. For this query, {remedy}."
    )
