"""Metrics of one query's ranking, as trec_eval defines them. A document is relevant if its grade is positive."""

import math
from collections.abc import Iterable, Mapping, Sequence


def compute_ndcg(ranking: Sequence[str], grades: Mapping[str, float], k: int) -> float:
    """Return nDCG@k with linear gains, or 0 if no document is relevant. `ranking` has distinct ids, best first."""
    ideal_dcg = _compute_dcg(sorted(grades.values(), reverse=True)[:k])
    return _compute_dcg(grades.get(document_id, 0) for document_id in ranking[:k]) / ideal_dcg if ideal_dcg else 0.0


def compute_recall(ranking: Sequence[str], grades: Mapping[str, float], k: int) -> float:
    """Return the fraction of the relevant documents that are among the first `k`, or 0 if none is relevant."""
    relevant_ids = {document_id for document_id, grade in grades.items() if grade > 0}
    return len(relevant_ids.intersection(ranking[:k])) / len(relevant_ids) if relevant_ids else 0.0


def compute_reciprocal_rank(ranking: Sequence[str], grades: Mapping[str, float], k: int) -> float:
    """Return 1 / the rank of the first relevant document, or 0 if there is none among the first `k`."""
    return next((1 / rank for rank, document_id in enumerate(ranking[:k], 1) if grades.get(document_id, 0) > 0), 0.0)


def _compute_dcg(grades: Iterable[float]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades, 1) if grade > 0)
