"""Transforms the piece table of a static text model, so that its word and text vectors change together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.piece_encoder import PieceEncoder
from firth.errors import InputError
from firth_store.matrix import Precision, make_block_slices, quantise
from firth_store.pieces import PieceTable

Block = NDArray[np.float32]


class TokenVectors(NamedTuple):
    """New vectors for some tokens. Their norms are their pooling weights."""

    ids: NDArray[np.int64]
    vectors: Block


def derive_encoder(
    table: PieceTable, transform: Callable[[Block], Block], precision: Precision, replacements: TokenVectors | None
) -> PieceEncoder:
    """Return an encoder with the same tokenizer as `table`, and a new vector for each token.

    Args:
        table: The parent's table.
        transform: A linear map of a block of rows. It commutes with the weights and the mean, so it maps each text.
        precision: The type of the new table. Each row's scale is folded into the token weights.
        replacements: The tokens that are not transformed, with their new vectors.

    Raises:
        InputError: The new vectors are too large to pool in float32.
    """
    vectors = np.concatenate(
        [transform(table.vectors[block].astype(np.float32)) for block in make_block_slices(*table.vectors.shape)]
    )
    weights = None if table.weights is None else table.weights.copy()
    mapping = None if table.mapping is None else table.mapping.copy()
    if replacements is not None:
        if mapping is None:
            vectors[replacements.ids] = replacements.vectors
        else:  # Other tokens share these tokens' rows.
            mapping[replacements.ids] = np.arange(len(replacements.ids)) + len(vectors)
            vectors = np.concatenate([vectors, replacements.vectors])
        if weights is not None:
            weights[replacements.ids] = 1
    values, scales = quantise(vectors, precision)
    if precision != "float32":
        token_scales = scales if mapping is None else scales[mapping]
        weights = token_scales if weights is None else weights * token_scales
    # Rounding the output only reproduces model2vec's result for an imported float16 table.
    settings = table.settings.model_copy(update={"float16_output": False})
    derived = PieceTable(table.tokenizer_json, values, settings, weights, mapping)
    if not derived.has_valid_values():
        raise InputError("The new piece vectors are too large to pool. Scale the model down, and import it again.")
    return PieceEncoder(derived)
