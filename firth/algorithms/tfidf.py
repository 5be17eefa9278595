"""Inference for bag-of-words and tf-idf models."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.document_model import DocumentModel
from firth.algorithms.document_search import SparseDocumentSearcher
from firth.algorithms.term_weighting import TermWeighter
from firth.core.lookup import Lookup
from firth.search.index_builder import INVERTED_ARRAY
from firth.search.searcher import Searcher
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary


class TfidfModel(DocumentModel):
    """A `tfidf` version. A text vector has a column for each word; a word vector has one for each document."""

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        self._weighter = TermWeighter(version, settings)
        self._by_word = version.load_sparse("vectors", len(words), len(self.ids))
        if (self.text_dim, version.manifest.content.dim) != (len(words), len(self.ids)):
            raise ValueError("the dimensions do not match the numbers of words and documents")

    @cached_property
    def searcher(self) -> Searcher:
        by_document = self.version.load_sparse(INVERTED_ARRAY, len(self.ids), len(self.words))
        return SparseDocumentSearcher(self.version, by_document, self._by_word, self._compute_inverse_norms())

    def _check_documents(self) -> None:
        self._check_range("idf", self._weighter.idf, minimum=0)  # The word vectors are checked like any version's.

    def _embed_tokens(self, lookup: Lookup, token_rows: NDArray[np.int64]) -> NDArray[np.float64]:
        vector, (rows, weights) = np.zeros(self.text_dim), self._weighter.weight_tokens(token_rows)
        vector[rows] = weights
        return vector
