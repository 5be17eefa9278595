"""The pooling that a new version records: a weighted mean of unit word vectors, followed by whitening.

Its formula is part of the store format, because a version's text vectors never change. Fitting happens only when a
version is published, so it may change freely.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from firth.search.scoring import l2_normalize
from firth.text.morphology import create_stemmer
from firth.text.tokenizer import Tokenizer
from firth_store.draft import Draft
from firth_store.manifest import PoolingRecord
from firth_store.matrix import DenseMatrix, make_block_slices
from firth_store.sparse import SparseMatrix
from firth_store.version import Version

_WHITENING_ARRAY = "pooling.whitening"
_ISOLATED_ARRAY = "pooling.isolated"
_STEMS_ARRAY = "pooling.stems"

# Chosen on STS-B's development set and banking77's training set; see docs/algorithms.md.
_SMOOTHING = 0.05
_FIT_WORD_COUNT = 10_000
_SHRINKAGE = 0.1  # added to each eigenvalue, as a fraction of their mean; it limits the gain of a weak direction
# With few words per dimension, whitening would make them all orthogonal, and so erase their similarities.
_MIN_FIT_WORDS, _MIN_FIT_WORDS_PER_DIM = 1_000, 4
_MAX_WHITENED_DIM = 1_024  # Fitting takes dim³ operations, and each text dim².
_MIN_STEM_COSINE = 0.3  # after whitening; it separates "animation" from "animals"
_MAX_STEMMED_WORDS = 200_000  # the most frequent ones; bounds the time of publishing
_ROUNDING_STEP = 2.0**-16  # far above the differences between BLAS libraries, so that the digest is reproducible
_ORDER_SAMPLE_SIZE = 100
_MAX_FREQUENT_LENGTH_RATIO = 0.8  # of the most frequent words' mean length to all words'; about 0.5 in English
_MAX_ASCENDING_FRACTION = 0.8  # of adjacent words; about 0.5 unless they are sorted by spelling
_RANK_TOLERANCE = 1e-5
_MAX_STORED_VALUE = 1e3


@dataclass(frozen=True)
class Pooling:
    """The parameters of a version's pooling.

    Attributes:
        smoothing: A word of relative frequency p has the weight log(1 + `smoothing` / p).
        whitening: The symmetric (dim, dim) matrix that multiplies the weighted mean, or None.
        isolated: The (directions, dim) bias directions of a debiased version, or None. `whitening` only scales them.
        stem_rows: For each word, the row that is pooled instead of its own, or None. See `fit_stems`.
    """

    smoothing: float = _SMOOTHING
    whitening: NDArray[np.float32] | None = None
    isolated: NDArray[np.float32] | None = None
    stem_rows: NDArray[np.int32] | None = None

    @classmethod
    def load(cls, version: Version) -> Self | None:
        """Return the version's pooling, or None if it records none. Raise DamagedVersionError if it is invalid."""
        content = version.manifest.content
        if (record := content.pooling) is None:
            return None

        def load_rows(name: str, row_count: int | None) -> NDArray[np.float32]:
            array = version.load_array(name)
            has_valid_shape = array.shape[1:] == (content.dim,) and row_count in (None, len(array))
            if not (array.dtype == np.float32 and has_valid_shape and (abs(array) < _MAX_STORED_VALUE).all()):
                raise version.make_damaged_error(f"{name}.npy does not match its manifest")
            return array

        whitening = load_rows(_WHITENING_ARRAY, content.dim) if record.whitened else None
        isolated = load_rows(_ISOLATED_ARRAY, None) if f"{_ISOLATED_ARRAY}.npy" in version.manifest.files else None
        stem_rows = version.load_array(_STEMS_ARRAY, np.int32, content.words) if record.stemmed else None
        if stem_rows is not None and not 0 <= stem_rows.min(initial=0) <= stem_rows.max(initial=0) < content.words:
            raise version.make_damaged_error(f"{_STEMS_ARRAY}.npy has a row outside the vocabulary")
        return cls(record.smoothing, whitening, isolated, stem_rows)

    def save(self, draft: Draft) -> PoolingRecord:
        """Add the arrays to `draft`, and return the manifest's record."""
        arrays = {_WHITENING_ARRAY: self.whitening, _ISOLATED_ARRAY: self.isolated, _STEMS_ARRAY: self.stem_rows}
        for name, array in arrays.items():
            if array is not None:
                draft.add_array(name, array)
        return PoolingRecord(
            smoothing=self.smoothing, whitened=self.whitening is not None, stemmed=self.stem_rows is not None
        )

    def fit_stems(
        self,
        matrix: DenseMatrix | SparseMatrix,
        words: Sequence[bytes],
        counts: NDArray[np.int64],
        tokenizer: Tokenizer,
    ) -> Self:
        """Return the pooling in which a word stands for the most frequent word with its stem, if they are similar.

        "plays" and "playing" then match "play" exactly. The rows are stored, so queries never run the stemmer.
        """
        is_plain_text = tokenizer.name == "words" and not (tokenizer.has_morphology or tokenizer.tagged)
        stem = create_stemmer(tokenizer.language or "english") if is_plain_text else None
        if stem is None or self.whitening is None:
            return replace(self, stem_rows=None)
        stem_rows, first_rows = np.arange(len(words), dtype=np.int32), dict[str, int]()
        for row in (-counts).argsort(kind="stable")[:_MAX_STEMMED_WORDS].tolist():
            if (word := words[row].decode(errors="replace")).isalpha():
                stem_rows[row] = first_rows.setdefault(stem(word.lower()), row)
        linked = np.flatnonzero(stem_rows != np.arange(len(words)))
        for block in make_block_slices(len(linked), matrix.dim):
            rows = linked[block]
            pair = (l2_normalize(l2_normalize(matrix[side]) @ self.whitening) for side in (rows, stem_rows[rows]))
            dissimilar = rows[np.vecdot(*pair) < _MIN_STEM_COSINE]
            stem_rows[dissimilar] = dissimilar
        return replace(self, stem_rows=stem_rows if len(linked) else None)

    def select_words(self, rows: NDArray[np.int64]) -> Self:
        """Return the pooling for the words in the ascending `rows`. A word whose stem row is dropped keeps its own."""
        if self.stem_rows is None:
            return self
        indices = rows.searchsorted(targets := self.stem_rows[rows])
        is_kept = rows.take(indices, mode="clip") == targets
        return replace(self, stem_rows=np.where(is_kept, indices, np.arange(len(rows))).astype(np.int32))

    def detach_words(self, rows: NDArray[np.int64]) -> Self:
        """Return the pooling in which the words in `rows` neither stand for others nor are replaced by them."""
        if self.stem_rows is None:
            return self
        own_rows = np.arange(len(self.stem_rows), dtype=np.int32)
        is_detached = np.isin(own_rows, rows) | np.isin(self.stem_rows, rows)
        return replace(self, stem_rows=np.where(is_detached, own_rows, self.stem_rows))

    def compute_weights(
        self, counts: NDArray[np.int64], total_count: float, norms: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return the weights of word vectors with these `counts` and `norms`. A count of 0 is treated as 1."""
        weights: NDArray[np.float64] = np.log1p(self.smoothing * total_count / np.maximum(counts, 1)) / norms
        return weights

    def whiten(self, vector: NDArray[np.float64]) -> NDArray[np.float64]:
        """Map a weighted mean of word vectors to a text vector."""
        return vector if self.whitening is None else vector @ self.whitening

    def project(self, axes: NDArray[np.floating]) -> Self:
        """Return the pooling for the word vectors `vectors @ axes`, where `axes` has orthonormal columns."""
        return self._rebuild(None if self.whitening is None else axes.T @ self.whitening @ axes, self._map(axes))

    def align(self, rotation: NDArray[np.floating], target: "Pooling | None") -> Self:
        """Return the pooling for word vectors that `rotation` maps into the space of a version with `target`.

        It takes the target's whitening, so that the two versions' text vectors are comparable.
        """
        return self._rebuild(target.whitening if target else None, self._map(rotation))

    def debias(self, directions: NDArray[np.floating], matrix: NDArray[np.floating]) -> Self:
        """Return the pooling for the word vectors `vectors @ matrix`, debiased along the rows of `directions`."""
        _, singular_values, axes = np.linalg.svd(matrix)
        removed = axes[singular_values < _RANK_TOLERANCE]  # INLP and LEACE remove other directions than `directions`.
        inherited = [] if self.isolated is None else [self.isolated]
        return self._rebuild(self.whitening, np.concatenate([*inherited, directions, directions @ matrix, removed]))

    def _map(self, matrix: NDArray[np.floating]) -> NDArray[np.floating] | None:
        return None if self.isolated is None else self.isolated @ matrix

    def _rebuild(self, whitening: NDArray[np.floating] | None, directions: NDArray[np.floating] | None) -> Self:
        """Make `whitening` a multiple of the identity on the span of `directions`.

        Otherwise it would mix other components into those directions, and a neutral text would regain a bias.
        """
        basis = None
        if directions is not None:
            _, singular_values, axes = np.linalg.svd(directions.astype(np.float64), full_matrices=False)
            basis = axes[singular_values > _RANK_TOLERANCE]
        if whitening is not None and basis is not None and len(basis):
            inside, gain = basis.T @ basis, np.trace(basis @ whitening @ basis.T) / len(basis)
            outside = np.eye(len(inside)) - inside
            whitening = outside @ whitening @ outside + gain * inside
        return replace(
            self,
            whitening=None if whitening is None else whitening.astype(np.float32),
            isolated=None if basis is None else basis.astype(np.float32),
        )


def contradicts_frequency_order(words: Sequence[bytes]) -> bool:
    """Return whether `words` are evidently not sorted by frequency, so that counts estimated from rank are arbitrary.

    Frequent words are short in any language. A small vocabulary gives no evidence either way.
    """
    if len(words) < _MIN_FIT_WORDS:
        return False
    first_words = words[:_ORDER_SAMPLE_SIZE]
    is_alphabetical = fmean(a.lower() < b.lower() for a, b in pairwise(first_words)) > _MAX_ASCENDING_FRACTION
    return is_alphabetical or fmean(map(len, first_words)) > _MAX_FREQUENT_LENGTH_RATIO * fmean(map(len, words))


def fit_pooling(matrix: DenseMatrix | SparseMatrix, counts: NDArray[np.int64]) -> Pooling:
    """Fit the pooling of the word vectors `matrix`. Sparse, very wide or very small tables are not whitened.

    The whitening is ZCA of the unit vectors' second moments, weighted by frequency as in Yokoi et al. (2024).
    """
    if isinstance(matrix, SparseMatrix) or matrix.dim > _MAX_WHITENED_DIM:
        return Pooling()
    rows = (-counts).argsort(kind="stable")[:_FIT_WORD_COUNT]
    units = l2_normalize(matrix[rows])
    if units.any(axis=1).sum() < max(_MIN_FIT_WORDS, _MIN_FIT_WORDS_PER_DIM * matrix.dim):
        return Pooling()
    units *= np.sqrt(np.maximum(counts[rows], 1))[:, None]
    eigenvalues, axes = np.linalg.eigh(units.T @ units)
    whitening = (axes * (eigenvalues / eigenvalues.mean() + _SHRINKAGE) ** -0.5) @ axes.T
    # Adding 0 replaces -0.0, whose sign depends on rounding error.
    return Pooling(whitening=((whitening / _ROUNDING_STEP).round() * _ROUNDING_STEP + 0.0).astype(np.float32))
