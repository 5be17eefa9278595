"""Tunes the IVF search parameters to a recall target, and measures the recall on held-out queries."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firth.search.brute_force import scan_rows
from firth.search.ivf_index import IvfIndex, IvfSearch, IvfSearchParams
from firth.search.scoring import QueryTerms, RankedRows, concatenate_ranked, l2_normalize
from firth.utils.concurrency import parallel_map
from firth_store.manifest import IndexTuning

MIN_RECALL = 0.99
_TARGET_RECALL = 0.995  # exceeds MIN_RECALL by more than the sampling error
_K = 10
_TUNING_QUERY_COUNT, _VALIDATION_QUERY_COUNT = 800, 500
_MIN_SHORTLIST, _MAX_SHORTLIST = 48, 1_500
_MAX_ATTEMPTS, _GROWTH_FACTOR = 7, 1.3
_THRESHOLD_MARGIN = 1e-3  # allows for rounding
_CODES_PER_RESCORED_ROW = 140  # Rescoring one row costs as much as scanning this many codes.
_TIE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class _TuningSample:
    """Queries built from uniformly sampled words, with their exact results."""

    query_rows: NDArray[np.int64]  # (queries, 1) for words, (queries, 3) for analogies
    terms: QueryTerms
    rows: NDArray[np.int64]  # (queries, _K)
    scores: NDArray[np.floating]

    def __getitem__(self, batch: slice) -> "_TuningSample":
        return _TuningSample(self.query_rows[batch], self.terms[batch], self.rows[batch], self.scores[batch])

    def split_batches(self) -> list["_TuningSample"]:
        return [self[start : start + 8] for start in range(0, len(self.rows), 8)]


def tune_ivf_index(index: IvfIndex, cluster_ids: NDArray[np.int64]) -> dict[str, IndexTuning] | None:
    """Find the cheapest search parameters that reach `MIN_RECALL`. `cluster_ids` holds each row's cluster.

    Returns:
        The parameters for single-word queries ("word") and for all others ("other"). None if either misses the recall.
    """
    tunings = {}
    for kind, words_per_query in (("word", 1), ("other", 3)):
        sample = _draw_sample(index, _TUNING_QUERY_COUNT + _VALIDATION_QUERY_COUNT, words_per_query)
        for params, scanned in _generate_candidates(index, cluster_ids, sample[:_TUNING_QUERY_COUNT]):
            if (recall := _measure_recall(index, sample[_TUNING_QUERY_COUNT:], params)) >= MIN_RECALL:
                tunings[kind] = IndexTuning(**params._asdict(), scanned=round(scanned, 4), recall=round(recall, 4))
                break
        else:
            return None
    return tunings


def _draw_sample(index: IvfIndex, query_count: int, words_per_query: int) -> _TuningSample:
    matrix, generator = index.matrix, np.random.default_rng(words_per_query)
    query_rows = generator.choice(np.flatnonzero(~np.isnan(index.inverse_norms)), (query_count, words_per_query))
    signs = [1, 1, -1][:words_per_query]
    terms = l2_normalize(np.einsum("qwd,w->qd", l2_normalize(matrix[query_rows]), signs))[:, None]
    batches = parallel_map(
        lambda batch: scan_rows(matrix, index.inverse_norms, "cosine", batch, _K + words_per_query, len(matrix)),
        np.array_split(terms, 4),
        "Tuning the index",
    )
    return _TuningSample(query_rows, terms, *_exclude_query_rows(query_rows, concatenate_ranked(batches)))


def _exclude_query_rows(query_rows: NDArray[np.int64], ranked: RankedRows) -> RankedRows:
    """Return each query's top `_K` results other than its own words."""
    order = (ranked[0][:, :, None] == query_rows[:, None]).any(axis=2).argsort(kind="stable")[:, :_K]
    return np.take_along_axis(ranked[0], order, 1), np.take_along_axis(ranked[1], order, 1)


def _generate_candidates(
    index: IvfIndex, cluster_ids: NDArray[np.int64], sample: _TuningSample
) -> Iterator[tuple[IvfSearchParams, float]]:
    """Yield the cheapest parameters that reach `_TARGET_RECALL` on `sample`, and then progressively wider ones.

    Each comes with the fraction of the index that it scans. One wide search gives the threshold and the shortlist size
    that each true neighbour requires, so the candidates are compared without searching again.
    """
    selector, queries = index.selector, sample.terms[:, 0].astype(np.float32)
    weights = selector.fit_weights(queries, cluster_ids[sample.rows])
    scores, _ = selector.score_clusters(queries, weights)
    required_thresholds = np.take_along_axis(scores, cluster_ids[sample.rows], 1).ravel() - _THRESHOLD_MARGIN

    def count_codes(threshold: float) -> float:
        return float(np.count_nonzero(scores > threshold, axis=0) @ selector.costs / len(scores))

    def find_ranks(batch: _TuningSample) -> NDArray[np.int64]:
        matches = IvfSearch(index, batch.terms, wide_params).run().rows[:, None] == batch.rows[:, :, None]
        return np.where(matches.any(axis=2), 1 + matches.argmax(axis=2), _MAX_SHORTLIST)

    required_hits = int(np.ceil(_TARGET_RECALL * len(required_thresholds)))
    thresholds = np.sort(required_thresholds)[: len(required_thresholds) - required_hits + 1].tolist()
    wide_params = IvfSearchParams(weights, thresholds[len(thresholds) // 4], _MAX_SHORTLIST)
    required_shortlists = np.concatenate(parallel_map(find_ranks, sample.split_batches())).ravel()
    candidates = [
        (threshold, int(np.sort(required_shortlists[required_thresholds >= threshold])[required_hits - 1]))
        for threshold in thresholds[len(thresholds) // 4 :]
    ]
    threshold, shortlist = min(candidates, key=lambda pair: count_codes(pair[0]) + _CODES_PER_RESCORED_ROW * pair[1])
    shortlist, total_cost = max(shortlist, _MIN_SHORTLIST), float(selector.costs.sum())
    for _ in range(_MAX_ATTEMPTS):
        yield IvfSearchParams(weights, round(threshold, 4), shortlist), count_codes(threshold) / total_cost
        probe_count = min(scores.size, int(_GROWTH_FACTOR * np.count_nonzero(scores > threshold)) + len(scores))
        threshold, shortlist = float(np.sort(scores, axis=None)[-probe_count]), int(_GROWTH_FACTOR * shortlist)


def _measure_recall(index: IvfIndex, sample: _TuningSample, params: IvfSearchParams) -> float:
    """Compare scores, not rows, so that any of several identical vectors counts as correct."""
    k = _K + sample.query_rows.shape[1]
    batches = parallel_map(lambda batch: index.search(batch.terms, k, params), sample.split_batches())
    _, scores = _exclude_query_rows(sample.query_rows, concatenate_ranked(batches))
    return float(np.mean(scores >= sample.scores[:, -1:] - _TIE_TOLERANCE))
