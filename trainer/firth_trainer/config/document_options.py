"""The options of tf-idf, LSA and doc2vec."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from firth.algorithms.term_weighting import WeightingScheme
from firth_trainer.config.options import Dim, OptionValues, TrainingOptions
from firth_trainer.config.word_vector_options import Word2vecOptions

_TOY_TOKENS, _TINY_TOKENS, _SMALL_TOKENS = 2_000, 20_000, 1_000_000
_DOC2VEC_REFERENCE_TOKENS = 4_000_000


class DocumentOptions(TrainingOptions):
    """Options of the algorithms that can store an id and an excerpt for each document."""

    id_field: str | None = Field(
        None, min_length=1, description="The field or column with each document's id.  [default: id, if there is one]"
    )
    excerpt: int = Field(0, ge=0, le=10_000, description="Characters of each document to store.  [default: 0]")

    @property
    def has_documents(self) -> bool:
        return True


class TfidfOptions(DocumentOptions):
    """Options of `tfidf`."""

    weights: WeightingScheme = Field("tfidf", description="Term weighting.  [default: tfidf, or for lsa log-tfidf]")

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        return {"contexts": "document", "min_count": 1}


class LsaOptions(TfidfOptions):
    """Options of `lsa`."""

    dim: Dim

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        dim, min_count = min(max(int(token_count**0.5 / 2), 10), 200), 1 if token_count < _TINY_TOKENS else 2
        return {"contexts": "document", "weights": "log-tfidf", "dim": dim, "min_count": min_count}


class Doc2vecOptions(Word2vecOptions, DocumentOptions):
    """Options of `doc2vec`."""

    loss: ClassVar[Literal["ns"]] = "ns"  # type: ignore[misc]  # a constant here, not an option
    mode: Literal["dbow", "dm"] = Field("dbow", description="doc2vec's model: PV-DBOW, or PV-DM with word vectors.")
    train_words: bool = Field(False, description="Train skip-gram alongside PV-DBOW, which adds word vectors.")

    @classmethod
    def get_defaults(cls, user_options: OptionValues, token_count: int) -> dict[str, Any]:
        is_dm, ratio = user_options.get("mode") == "dm", max(token_count, 1) / _DOC2VEC_REFERENCE_TOKENS
        defaults = {"contexts": "document", "dim": 100, "negative": 5, "ns_exponent": 0.75, "sample": 1e-5}
        defaults["min_count"] = 1 if token_count < _TINY_TOKENS else 2 if token_count < _SMALL_TOKENS else 3
        defaults |= {"epochs": min(max(round(20 * ratio**-0.3), 10), 100), "lr": 0.15 if is_dm else 0.1}
        defaults["decay"] = 0.2 if token_count < _TOY_TOKENS else 1.5  # 1.5 would underfit a tiny corpus.
        return defaults | {"window": 3, "centre": True} if is_dm or user_options.get("train_words") else defaults

    def get_inactive_options(self) -> dict[str, str]:
        inactive = {"train_words": '`mode="dbow"`'} if self.mode == "dm" else {}
        if not self.has_word_vectors:
            inactive = dict.fromkeys(["window", "centre"], '`mode="dm"` or `train_words=True`')
        return super().get_inactive_options() | inactive

    @property
    def has_word_vectors(self) -> bool:
        """Whether the input rows of the words are trained."""
        return self.mode == "dm" or self.train_words
