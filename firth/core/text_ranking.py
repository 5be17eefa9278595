"""Ranks texts by their similarity to a query. Every rerank protocol goes through `rank_texts`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.core.requests import Weighting
from firth.core.text_encoding import encode_texts
from firth_store.matrix import make_block_slices


class TextRanking(NamedTuple):
    """Texts in descending order of similarity. Ties keep the input order, and texts without a vector come last."""

    indices: list[int]
    cosines: NDArray[np.float32]  # in the order of `indices`; -1 if the text or the query has no vector
    zero_indices: list[int]  # the texts that have no vector
    is_query_zero: bool


def rank_texts(embeddings: Embeddings, query: str, texts: Sequence[str], weighting: Weighting = None) -> TextRanking:
    """Rank `texts` by the cosine similarity of their vectors to that of `query`.

    Raises:
        UnsupportedQueryError: The version cannot embed texts.
    """
    [query_vector] = encode_texts(embeddings, [query], weighting).vectors
    cosines, is_zero = np.empty(len(texts), np.float32), np.empty(len(texts), bool)
    for block in make_block_slices(len(texts), len(query_vector)):
        vectors = encode_texts(embeddings, texts[block], weighting).vectors
        # Unlike a matrix product, `vecdot` rounds each row alike, so equal texts get equal scores.
        cosines[block], is_zero[block] = np.vecdot(vectors, query_vector), ~vectors.any(axis=1)
    is_query_zero = not query_vector.any()
    cosines = np.where(is_zero | is_query_zero, np.float32(-1), cosines.clip(-1, 1))
    order = np.lexsort((is_zero, -cosines))
    return TextRanking(order.tolist(), cosines[order], np.flatnonzero(is_zero).tolist(), is_query_zero)
