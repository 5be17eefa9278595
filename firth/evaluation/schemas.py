"""The results of evaluating a model on analogies, similarity ratings and retrieval datasets."""

from typing import Literal

from pydantic import Field

from firth.core.responses import QueryResponse, Schema
from firth.queries.documents.schemas import SearchMode


class EvaluationScore(Schema):
    """The score on a dataset, or on one of its sections."""

    score: float | None = Field(description="100 times the accuracy, Spearman's rho or nDCG@10; null if undefined.")
    covered: int = Field(
        description="The number of items whose words are all known, which are the only ones scored. For sentence "
        "pairs, the number whose texts both have a vector; the others are scored with a cosine of 0. For retrieval, "
        "the number of judged queries that have results; the others score 0."
    )
    total: int


class FileScore(EvaluationScore):
    """The score on one file."""

    file: str
    kind: Literal["analogy", "similarity", "sentences", "retrieval"]
    coverage: float
    skipped: list[str] = Field(description="The lines that were skipped as titles or as a header.")
    sections: dict[str, EvaluationScore]


class RetrievalScore(FileScore):
    """The scores on a BEIR-style directory. Each is 100 times the mean over the judged queries."""

    ndcg_at_10: float = Field(description="With linear gains. It equals `score`.")
    recall_at_10: float
    recall_at_100: float
    mrr_at_10: float
    mode: SearchMode = Field(description="The search mode that was scored.")
    qrels: str = Field(description="The file of judgements, relative to the directory.")
    searched: Literal["version", "corpus"] = Field(
        description="Whether the documents were the version's own, or the directory's corpus."
    )
    documents: int = Field(description="The number of documents that were searched.")
    missing_ids: list[str] = Field(description="The judged ids that are not among those documents.")


class EvaluationResult(QueryResponse):
    """The scores of a model on several files."""

    results: list[RetrievalScore | FileScore]
    mean: float | None = Field(description="The mean of the files' scores.")
