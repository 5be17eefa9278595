"""Pools the dense word vectors of many texts at once. `Lookup.embed_text` is the reference that it agrees with.

A cache maps each whitespace-separated piece to its token ids, and one sparse product sums the rows of all texts.
"""

import weakref
from collections.abc import Sequence
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse._sparsetools import csr_matvecs  # The kernel of `csr_array @ table`, without 40 µs of validation.

from firth.core.embeddings import Embeddings
from firth.core.limits import MAX_WORD_LENGTH
from firth.core.piece_cache import PieceCache, TokenKind
from firth.core.requests import Weighting
from firth.search.scoring import compute_norms
from firth_store.matrix import DenseMatrix

_MAX_CHUNK_LENGTH = 32_768  # characters; bounds temporary memory, and the rounding error of a float32 sum
# The accepted squared norms of a sum, whose terms have norms up to 1. A smaller sum may be mostly rounding error.
_MIN_SQUARED_NORM, _MAX_SQUARED_NORM = 1e-6, 1e30
# BLAS selects its kernel, and so its rounding, by shape. With a fixed shape, a vector does not depend on its batch.
_WHITENING_BLOCK_ROWS = 4


class TokenWeights(NamedTuple):
    """The weights of one pooling method."""

    by_id: NDArray[np.float32]  # (words + 1,): the last value is 0, for every id outside the vocabulary
    scale: float  # the factor, included in `by_id`, that gives the longest weighted vector norm 1


class PooledTexts(NamedTuple):
    """The result for a batch of texts."""

    vectors: NDArray[np.float32]  # (texts, dim), of unit length
    deferred: list[int]  # the texts that need the reference implementation; their other results are invalid
    token_counts: list[int]  # zeros without details
    unknown: list[Sequence[str]]  # each text's unknown tokens; empty without details


class BatchPooler:
    """Embeds texts with a version's dense word vectors. Thread-safe."""

    def __init__(self, embeddings: Embeddings) -> None:
        assert isinstance(embeddings.vectors, DenseMatrix)
        # `embeddings` owns this object, and a reference cycle would keep a closed version's files mapped.
        self._embeddings: Embeddings = weakref.proxy(embeddings)
        self._matrix, self._cache = embeddings.vectors, PieceCache(self._embeddings)
        self._has_subwords = embeddings.subwords is not None
        self._whitening = embeddings.pooling.whitening if embeddings.pooling else None
        self._stem_rows = embeddings.pooling.stem_rows if embeddings.pooling else None
        self._weights: dict[Weighting, TokenWeights] = {}

    def pool_texts(self, texts: Sequence[str], weighting: Weighting, with_details: bool) -> PooledTexts:
        """Pool `texts` in chunks of bounded length."""
        if sum(map(len, texts)) <= _MAX_CHUNK_LENGTH:
            return self._pool_chunk(texts, weighting, with_details)
        texts = [text if len(text) <= _MAX_CHUNK_LENGTH else "" for text in texts]  # An empty text is deferred.
        offsets = np.fromiter(accumulate(map(len, texts), initial=0), np.int64)
        result, start = PooledTexts(np.empty((len(texts), self._matrix.dim), np.float32), [], [], []), 0
        while start < len(texts):
            stop = int(offsets.searchsorted(offsets[start] + _MAX_CHUNK_LENGTH, "right")) - 1
            chunk = self._pool_chunk(texts[start:stop], weighting, with_details)
            result.vectors[start:stop] = chunk.vectors
            result.deferred.extend(start + index for index in chunk.deferred)
            result.unknown.extend(chunk.unknown)
            result.token_counts.extend(chunk.token_counts)
            start = stop
        return result

    def _pool_chunk(self, texts: Sequence[str], weighting: Weighting, with_details: bool) -> PooledTexts:
        if (cache := self._cache).is_full:  # Other threads keep the old cache, so their ids stay valid.
            cache = self._cache = PieceCache(self._embeddings)
        ids, offsets = cache.encode_texts(texts)
        embeddings, matrix, word_count = self._embeddings, self._matrix, len(self._matrix.values)
        weights = self._weights.get(weighting) or self._weights.setdefault(weighting, self._compute_weights(weighting))
        table, rows = matrix.values, np.minimum(ids, word_count - 1)
        if weighting is None and self._stem_rows is not None:
            rows = self._stem_rows.take(rows)
        if matrix.scales is not None:
            rows, inverse = np.unique(rows, return_inverse=True)
            table, rows = matrix[rows], inverse.astype(np.int32)
        text_count, dim = len(texts), table.shape[1]
        blocks = np.zeros((-(-text_count // _WHITENING_BLOCK_ROWS), _WHITENING_BLOCK_ROWS, dim), np.float32)
        sums = blocks.reshape(-1, dim)[:text_count]
        _add_rows(sums, offsets, rows, weights.by_id.take(ids, mode="clip"), table)

        token_counts = [0] * text_count
        unknown: list[Sequence[str]] = [()] * text_count
        if with_details or self._has_subwords:
            positions, composed = (ids >= word_count).nonzero()[0], set()
            if self._has_subwords and len(positions):
                composed = self._add_composed(sums, cache, ids[positions], positions.searchsorted(offsets), weighting)
            if with_details:
                token_counts, unknown = _list_details(cache, ids, offsets, positions, composed)

        with np.errstate(all="ignore"):
            if weighting == "sif":
                sums -= np.vecdot(sums, embeddings.common_direction)[:, None] * embeddings.common_direction
            elif weighting is None and self._whitening is not None:
                sums = (blocks @ self._whitening).reshape(-1, dim)[:text_count]
            squared_norms = np.vecdot(sums, sums)
            sums /= np.sqrt(squared_norms)[:, None]
        norm_list = enumerate(squared_norms.tolist())  # For a few values, Python is faster than NumPy.
        deferred = [index for index, value in norm_list if not _MIN_SQUARED_NORM < value < _MAX_SQUARED_NORM]
        return PooledTexts(sums, deferred, token_counts, unknown)

    def _compute_weights(self, weighting: Weighting) -> TokenWeights:
        embeddings = self._embeddings
        norms = 1 / embeddings.searcher.inverse_norms.astype(np.float64)  # NaN for a zero vector
        weights = embeddings.compute_token_weights(weighting, embeddings.counts, norms)
        scale = 1 / float(np.nanmax(weights * norms))
        if weighting is None and self._stem_rows is not None:  # A zero vector makes its text NaN, and so defers it.
            weights = weights[self._stem_rows]
        with np.errstate(over="ignore"):
            return TokenWeights(np.append(weights * scale, 0).astype(np.float32), scale)

    def _add_composed(
        self,
        sums: NDArray[np.float32],
        cache: PieceCache,
        ids: NDArray[np.int32],
        offsets: NDArray[np.intp],
        weighting: Weighting,
    ) -> set[int]:
        """Add the subword vectors of the tokens outside the vocabulary to `sums`. Return the ids that have one."""
        embeddings = self._embeddings
        distinct_ids, inverse = np.unique(ids, return_inverse=True)
        tokens = [cache.other_tokens[token_id] for token_id in distinct_ids.tolist()]
        vectors = embeddings.compose_from_subwords([token[:MAX_WORD_LENGTH] for _, token in tokens])
        norms = compute_norms(vectors)
        is_composed = (norms > 0) & [kind == TokenKind.MISSING for kind, _ in tokens]
        weights = np.zeros(len(tokens), np.float32)
        counts, scale = np.zeros(is_composed.sum(), np.int64), self._weights[weighting].scale
        with np.errstate(over="ignore"):
            weights[is_composed] = embeddings.compute_token_weights(weighting, counts, norms[is_composed]) * scale
        _add_rows(sums, offsets.astype(np.int32), inverse.astype(np.int32), weights[inverse], vectors)
        return set(distinct_ids[is_composed].tolist())


def _add_rows(
    sums: NDArray[np.float32],
    offsets: NDArray[np.int32],
    rows: NDArray[np.int32],
    weights: NDArray[np.float32],
    table: NDArray[np.float32],
) -> None:
    """Add the product of the CSR matrix (`weights`, `rows`, `offsets`) and `table` to `sums`. Bounds are unchecked."""
    csr_matvecs(len(sums), *table.shape, offsets, rows, weights, table, sums)


def _list_details(
    cache: PieceCache,
    ids: NDArray[np.int32],
    offsets: NDArray[np.int32],
    positions: NDArray[np.intp],
    composed_ids: set[int],
) -> tuple[list[int], list[Sequence[str]]]:
    """Return each text's token count and unknown tokens. `positions` indexes the `ids` outside the vocabulary."""
    token_counts: list[int] = (offsets[1:] - offsets[:-1]).tolist()
    unknown: list[Sequence[str]] = [()] * len(token_counts)
    tokens_by_text: dict[int, list[tuple[TokenKind, str]]] = {}
    if len(positions):
        text_indices = offsets[1:].searchsorted(positions, "right").tolist()
        for index, token_id in zip(text_indices, ids[positions].tolist(), strict=True):
            if token_id not in composed_ids:
                tokens_by_text.setdefault(index, []).append(token := cache.other_tokens[token_id])
                token_counts[index] -= token[0] is TokenKind.SYMBOL
    for index, tokens in tokens_by_text.items():
        unknown[index] = [*{token: None for _, token in sorted(tokens, key=itemgetter(0))}]
    return token_counts, unknown
