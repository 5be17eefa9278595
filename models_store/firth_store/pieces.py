"""The stored form of a static text model: a tokenizer, and a vector for each of its tokens (word pieces)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from firth_store.draft import Draft
from firth_store.manifest import MethodRecord
from firth_store.version import Version

METHOD_NAME = "static-text"
TABLE_PREFIX = "pieces."  # of the names of all the table's files
TOKENIZER_FILE = "pieces.tokenizer.json"
_VECTORS, _WEIGHTS, _MAPPING = "pieces", "pieces.weights", "pieces.mapping"
_MAX_MAGNITUDE = 1e8  # of a value or a weight; the squared norm of their product must fit in float32


class PieceSettings(BaseModel):
    """The encoding parameters, as the manifest records them."""

    max_length: int | None = Field(ge=1, lt=2**31)  # A text is truncated to this many tokens.
    normalize: bool  # whether a word's or a text's vector is scaled to unit length
    float16_output: bool = False  # model2vec rounds the output of a float16 table to float16.


@dataclass(frozen=True)
class PieceTable:
    """A static text model. A text's vector is the mean of `vectors[mapping[id]] * weights[id]` over its token ids.

    Attributes:
        tokenizer_json: The content of a Hugging Face tokenizer.json, as UTF-8.
        vectors: Shape (rows, dim), of type float32, float16 or int8.
        settings: The encoding parameters.
        weights: Each token's weight. None means 1.
        mapping: Each token's row. None means the token's id.
    """

    tokenizer_json: bytes
    vectors: NDArray[Any]
    settings: PieceSettings
    weights: NDArray[np.float32] | None = None
    mapping: NDArray[np.int64] | None = None

    @classmethod
    def load(cls, version: Version, settings: PieceSettings) -> Self:
        """Return the memory-mapped table of `version`. Raise DamagedVersionError if an array has the wrong type."""
        vectors, files = version.load_array(_VECTORS), version.manifest.files
        has_valid_shape = vectors.shape[1:] == (version.manifest.content.dim,) and vectors.flags.c_contiguous
        if not has_valid_shape or vectors.dtype not in (np.float32, np.float16, np.int8):
            raise version.make_damaged_error(f"{_VECTORS}.npy does not match its manifest")
        return cls(
            version.load_file(TOKENIZER_FILE).tobytes(),
            vectors,
            settings,
            version.load_array(_WEIGHTS, np.float32) if f"{_WEIGHTS}.npy" in files else None,
            version.load_array(_MAPPING, np.int64) if f"{_MAPPING}.npy" in files else None,
        )

    def write(self, draft: Draft) -> MethodRecord:
        """Add the table's files to `draft`, and return the record for its manifest."""
        (draft.directory / TOKENIZER_FILE).write_bytes(self.tokenizer_json)
        for name, array in {_VECTORS: self.vectors, _WEIGHTS: self.weights, _MAPPING: self.mapping}.items():
            if array is not None:
                draft.add_array(name, array)
        return MethodRecord(name=METHOD_NAME, settings=self.settings.model_dump())

    def get_token_vectors(self, ids: NDArray[np.int64] | list[int]) -> NDArray[np.float32]:
        """Return the vectors that the tokens `ids` add to a text: mapped and weighted, but not normalised."""
        vectors = self.vectors[ids if self.mapping is None else self.mapping[ids]].astype(np.float32, copy=False)
        return vectors if self.weights is None else vectors * self.weights[ids][:, None]

    @property
    def token_count(self) -> int:
        """The number of token ids."""
        return len(self.vectors if self.mapping is None else self.mapping)

    def has_valid_values(self) -> bool:
        """Return whether all values are finite, and small enough that pooling cannot overflow. Reads the table."""
        arrays = [self.vectors] if self.weights is None else [self.vectors, self.weights]
        extremes = [float(extreme) for array in arrays for extreme in (array.min(initial=0), array.max(initial=0))]
        return all(abs(extreme) <= _MAX_MAGNITUDE for extreme in extremes)
