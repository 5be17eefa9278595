"""Runs searches on a collection: selects each query's ranking by its mode, and runs batches of them."""

from collections.abc import Sequence
from functools import cached_property
from importlib import import_module

import numpy as np

from firth.collection.bm25 import Bm25Scorer
from firth.collection.collection import Collection, open_collection
from firth.collection.dense_ranking import DenseRanking, estimate_dense_seconds
from firth.collection.hybrid import TextRanking, estimate_text_seconds
from firth.collection.ranking import Ranking, RecordMatch, RecordQuery
from firth.collection.selection import SelectionCache
from firth.core.embeddings import Embeddings
from firth.search.batching import BatchSearcher

_TYPICAL_TEXT = " " * 500  # An estimate depends only on the length.


class CollectionSearcher(BatchSearcher[RecordQuery, list[RecordMatch]]):
    """Searches the live records of `collection`. Thread-safe.

    Attributes:
        selections: Evaluates and caches filters.
    """

    def __init__(self, collection: Collection) -> None:
        self.collection, self.selections = collection, SelectionCache(collection)

    @cached_property
    def typical_seconds(self) -> float:
        vector = np.zeros(self.collection.record.dim, np.float32)
        return self.estimate_seconds(RecordQuery("hybrid", 10, self.selections.select(None), vector, _TYPICAL_TEXT))

    def estimate_seconds(self, query: RecordQuery) -> float:
        return estimate_dense_seconds(query) if query.mode == "dense" else estimate_text_seconds(query)

    def create_job(self, queries: Sequence[RecordQuery]) -> "_RankingJob":
        return _RankingJob([self._create_ranking(query) for query in queries])

    def warm_up(self) -> None:
        """Run the lazy initialisation that would otherwise slow a server's first request."""
        self.collection.warm_up()
        self.typical_seconds, self._scorer  # noqa: B018
        import_module("scipy.sparse")  # BM25 uses it for long queries.

    def _create_ranking(self, query: RecordQuery) -> Ranking:
        if query.mode == "dense":
            return DenseRanking(query)
        return TextRanking(query, self._scorer, self.collection.record.lexical_weight)

    @cached_property
    def _scorer(self) -> Bm25Scorer:
        return Bm25Scorer(self.collection)


class _RankingJob:
    def __init__(self, rankings: list[Ranking]) -> None:
        self._rankings = rankings

    def run(self) -> None:
        for ranking in self._rankings:
            ranking.run()

    def get_results(self) -> list[list[RecordMatch]]:
        return [ranking.get_matches() for ranking in self._rankings]


def open_searcher(embeddings: Embeddings) -> CollectionSearcher:
    """Return the searcher of a collection, which is cached. Raise UnsupportedQueryError for any other version."""
    return embeddings.get_or_compute("collection searcher", lambda: CollectionSearcher(open_collection(embeddings)))
