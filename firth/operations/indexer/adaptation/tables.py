"""Reads and replaces the vectors of some tokens in a `PieceTable` of any layout."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from firth_store.pieces import PieceTable

_MAX_INT8 = 127


def read_token_vectors(table: PieceTable, token_ids: NDArray[np.int32]) -> NDArray[np.float32]:
    """Return the vectors that these tokens add to a text, with their weights applied."""
    vectors = table.vectors[token_ids if table.mapping is None else table.mapping[token_ids]].astype(np.float32)
    return vectors if table.weights is None else vectors * table.weights[token_ids, None]


def replace_token_vectors(table: PieceTable, token_ids: NDArray[np.int32], vectors: NDArray[np.float32]) -> PieceTable:
    """Return a copy of `table`, with the same dtype, for which `read_token_vectors` gives `vectors`."""
    dtype, weights = table.vectors.dtype, table.weights
    if weights is not None or dtype != np.float32:
        # Each row uses the whole range of int8, and its scale becomes the token's weight.
        token_count = len(table.vectors if table.mapping is None else table.mapping)
        weights = np.ones(token_count, np.float32) if weights is None else weights.copy()
        weights[token_ids] = scales = np.abs(vectors).max(axis=1) / _MAX_INT8
        scaled = vectors / np.where(scales > 0, scales, 1)[:, None]
        vectors = (scaled.round() if dtype == np.int8 else scaled).astype(dtype)
    if table.mapping is None:
        rows = table.vectors.copy()
        rows[token_ids] = vectors
        return replace(table, vectors=rows, weights=weights)
    # Tokens that shared a row each get their own. Rows that are then unused are dropped.
    mapping = table.mapping.copy()
    mapping[token_ids] = len(table.vectors) + np.arange(len(token_ids))
    used_rows, mapping = np.unique(mapping, return_inverse=True)
    return replace(table, vectors=np.concatenate([table.vectors, vectors])[used_rows], weights=weights, mapping=mapping)
