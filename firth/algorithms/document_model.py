"""Base class of the models that store documents: their ids, excerpts and vectors."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from firth.algorithms.document_search import DenseDocumentSearcher
from firth.core.lookup import Lookup, TextEncoder
from firth.core.requests import Weighting
from firth.errors import InputError, UnknownTextError
from firth.search.searcher import Searcher
from firth_store.matrix import DenseMatrix
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary

MAX_ABS_VALUE = 1e15  # in any stored array, so that no dot product overflows


class _DocumentModelSettings(BaseModel):
    documents: int = Field(ge=0, lt=2**31)  # the number of documents
    dim: int = Field(ge=1, lt=2**31)  # the dimension of a text vector
    numbers: int = Field(ge=0, lt=2**63)  # the approximate number of values that a search reads


class DocumentModel(TextEncoder):
    """A model that embeds texts and searches its training documents.

    Document vectors are dense unless a subclass overrides `searcher`.
    """

    zero_tolerance = 0.0  # A document whose |cosine| is at most this is unrelated to the query, and is not a result.

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        options = _DocumentModelSettings.model_validate(settings)
        self.text_dim = options.dim
        self._is_encoder_only = version.manifest.content.collection is not None  # It has no training documents.
        if self._is_encoder_only:
            return
        if not options.documents:
            raise ValueError("a document model needs a document")
        self.ids = version.load_strings("ids", options.documents)
        self._excerpts = version.load_array("excerpts.text", np.uint8).data
        self._excerpt_offsets = version.load_array("excerpts.offsets", np.int64, options.documents + 1).data
        self._norms = version.load_array("documents.lengths", np.float32, options.documents)  # 0 without a vector

    def check_files(self) -> None:
        if self._is_encoder_only:
            return
        if not self.ids.is_valid():
            raise self.version.make_damaged_error("its document ids are invalid")
        self._check_range("documents.lengths", self._norms, minimum=0)
        self._check_documents()

    def warm_up(self) -> None:
        if not self._is_encoder_only:
            self.ids.find_row("")
            self.searcher.open_index()

    def get_excerpt(self, row: int) -> str:
        """Return the stored start of the document at `row`, which is empty if the version stores no excerpts."""
        return str(self._excerpts[self._excerpt_offsets[row] : self._excerpt_offsets[row + 1]], "utf-8", "replace")

    def embed_text(self, lookup: Lookup, text: str, weighting: Weighting) -> NDArray[np.float64]:
        """Return the vector of `text`, in the space of the documents.

        Raises:
            InputError: If `weighting` is "sif".
            UnknownTextError: If `text` has no known token, or if all its tokens have zero weight.
        """
        if weighting == "sif":
            raise InputError(
                f"{self.version.ref} ({self.version.manifest.provenance.algo}) has its own term weighting, "
                f"so {weighting} does not apply. Omit `weighting`."
            )
        vector = self._embed_tokens(lookup, lookup.get_token_rows(text))
        if not vector.any():
            raise UnknownTextError(
                f"The text {text[:60]!r} has no vector: in {self.version.ref}, its words have zero weight, because "
                "they do not distinguish between documents. Use other words."
            )
        return vector

    @cached_property
    def searcher(self) -> Searcher:
        """The searcher of the documents. Its `matrix` holds their vectors."""
        vectors = DenseMatrix(self._load_table("documents", len(self.ids)))
        return DenseDocumentSearcher(self.version, vectors, self._compute_inverse_norms())

    def _embed_tokens(self, lookup: Lookup, token_rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the vector of a text, given the rows of its known tokens."""
        raise NotImplementedError

    def _check_documents(self) -> None:
        self._check_range("documents", self._load_table("documents", len(self.ids)))

    def _check_range(self, name: str, values: NDArray[np.float32], minimum: float = -MAX_ABS_VALUE) -> None:
        if not minimum <= values.min() <= values.max() <= MAX_ABS_VALUE:
            raise self.version.make_damaged_error(f"{name}.npy has a value that is out of range")

    def _load_table(self, name: str, row_count: int) -> NDArray[np.float32]:
        values = self.version.load_array(name)
        if values.dtype != np.float32 or values.shape != (row_count, self.text_dim):
            raise self.version.make_damaged_error(f"{name}.npy does not match its manifest")
        return values

    def _compute_inverse_norms(self) -> NDArray[np.float32]:
        """Return 1 / norm for each document, or NaN for a document without a vector."""
        return np.reciprocal(np.where(self._norms > 1 / MAX_ABS_VALUE, self._norms, np.nan), dtype=np.float32)
