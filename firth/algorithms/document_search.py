"""Exact search of a version's documents, with the searchers of word vectors."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from firth.search import flat_index
from firth.search.inverted_index import InvertedSearcher
from firth.search.ivf_index import IvfIndex
from firth.search.searcher import Searcher
from firth_store.manifest import IndexRecord
from firth_store.matrix import DenseMatrix
from firth_store.sparse import SparseMatrix
from firth_store.version import Version

if TYPE_CHECKING:
    from faiss import Index


class DenseDocumentSearcher(Searcher):
    """Searches dense document vectors, for which the version stores no index."""

    def __init__(self, version: Version, vectors: DenseMatrix, inverse_norms: NDArray[np.float32]) -> None:
        super().__init__(version, vectors)
        self._record, self.inverse_norms = None, inverse_norms

    def open_index(self) -> "Index | IvfIndex":
        """Build a half-precision copy, which is faster to scan. That pays off in a server, but not for one query."""
        if self._index is None:
            self._index = flat_index.build_flat_index(self.matrix)
            self._record = IndexRecord(kind=flat_index.KIND, exact=True, recall=1.0)
        return self._index


class SparseDocumentSearcher(InvertedSearcher):
    """Searches sparse document vectors. The word vectors, `by_word`, are their inverted index."""

    def __init__(
        self, version: Version, vectors: SparseMatrix, by_word: SparseMatrix, inverse_norms: NDArray[np.float32]
    ) -> None:
        super().__init__(version, vectors)
        self._inverted, self.inverse_norms = by_word, inverse_norms
