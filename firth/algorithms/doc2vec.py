"""Text vectors from a paragraph vector model (Le & Mikolov 2014)."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from firth.algorithms.doc2vec_inference import Doc2vecInference
from firth.algorithms.document_model import DocumentModel
from firth.core.lookup import Lookup
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary

INFERENCE_ROWS = ("mean_hidden", "slope", "curvature", "mean")  # the `Doc2vecInference` fields in inference.npy


class _Doc2vecSettings(BaseModel):
    prior: float = Field(ge=1e-9, le=1e12)
    window: int = Field(ge=0, le=100_000)


class Doc2vecModel(DocumentModel):
    """A `doc2vec` version."""

    word_cost = 2

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        options = _Doc2vecSettings.model_validate(settings)
        self._inference_rows = self._load_table("inference", len(INFERENCE_ROWS))
        self._inference = Doc2vecInference(
            self._load_table("output", len(words)),
            version.load_array("keep", np.float32, len(words)),
            **dict(zip(INFERENCE_ROWS, self._inference_rows, strict=True)),
            **options.model_dump(),
        )
        if options.window and self.text_dim != version.manifest.content.dim:
            raise ValueError("text vectors and word vectors have different dimensions")
        is_centred = "centre.npy" in version.manifest.files
        self._centre = (
            version.load_array("centre", np.float32, self.text_dim) if is_centred else np.zeros(1, np.float32)
        )

    def check_files(self) -> None:
        super().check_files()
        self._check_range("output", self._inference.outputs)
        self._check_range("keep", self._inference.keep, minimum=1e-12)
        self._check_range("centre", self._centre)
        self._check_range("inference", self._inference_rows)
        self._check_range("inference", self._inference.curvature, minimum=0)

    def _embed_tokens(self, lookup: Lookup, token_rows: NDArray[np.int64]) -> NDArray[np.float64]:
        get_vectors = lookup.embeddings.get_vectors
        with np.errstate(all="ignore"):
            vector = self._inference.infer_vector(token_rows, lambda rows: get_vectors(rows) + self._centre)
        if not np.isfinite(vector).all():
            raise self.version.make_non_finite_error()
        return vector.astype(np.float64)
