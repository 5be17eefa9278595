"""Inference for latent semantic analysis (Deerwester et al. 1990)."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.document_model import MAX_ABS_VALUE, DocumentModel
from firth.algorithms.term_weighting import TermWeighter, has_idf
from firth.core.lookup import Lookup
from firth.search.scoring import l2_normalize
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary


class LsaModel(DocumentModel):
    """An `lsa` version. With X ≈ U S Vᵀ, a word vector is a row of U S, and the vector of a text q is Uᵀ q."""

    zero_tolerance = 1e-5  # the rounding error of the float32 SVD

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        self._weighter = TermWeighter(version, settings)
        self._singular_values = version.load_array("singular-values", np.float32, self.text_dim)
        if self.text_dim != version.manifest.content.dim:
            raise ValueError("text vectors and word vectors have different dimensions")

    def check_files(self) -> None:
        super().check_files()
        self._check_range("idf", self._weighter.idf, minimum=0)
        self._check_range("singular-values", self._singular_values, minimum=1 / MAX_ABS_VALUE)

    def _embed_tokens(self, lookup: Lookup, token_rows: NDArray[np.int64]) -> NDArray[np.float64]:
        rows, weights = self._weighter.weight_tokens(token_rows)
        if has_idf(self._weighter.scheme):  # Training normalised the documents in this case only.
            weights = l2_normalize(weights)
        return np.asarray(weights @ lookup.embeddings.get_vectors(rows) / self._singular_values)
