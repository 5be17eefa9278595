"""Analogy accuracy, and the rank correlation of cosines with similarity ratings."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.core.requests import Weighting
from firth.core.text_encoding import encode_texts
from firth.evaluation.datasets import AnalogyDataset, SimilarityDataset
from firth.evaluation.schemas import EvaluationScore
from firth.evaluation.sentence_pairs import SentencePairDataset
from firth.search.scoring import StoredVectors, compute_dot_products, l2_normalize
from firth.utils.statistics import compute_spearman
from firth_store.matrix import DenseMatrix, RowSelector, make_block_slices
from firth_store.sparse import SparseMatrix

_MAX_BATCH_COSINES = 1 << 25  # 128 MB of float32


class EvaluationTarget(NamedTuple):
    """The interface that evaluation needs. A published version has it, and so does a model during training."""

    ref: str
    vocabulary_size: int
    find_row: Callable[[str], int | None]
    read_vectors: Callable[[RowSelector], StoredVectors]


def create_target(embeddings: Embeddings, items: Sequence[Sequence[str]], top: int) -> tuple[EvaluationTarget, int]:
    """Return a published version as a target for the words in `items`, and the number of candidates for analogies.

    The candidates are the first `top` words. A static text model has a real vector for any word, so it adds the other
    words in `items`.
    """
    if (encoder := get_piece_encoder(embeddings)) is None:
        read_vectors = make_row_reader(embeddings.vectors)
        return EvaluationTarget(embeddings.ref, len(embeddings.words), embeddings.find_row, read_vectors), top
    words = list(dict.fromkeys([*embeddings.words.get_first_words(top), *chain(*items)]))
    ids, offsets = encoder.tokenize(words)
    first_spellings: dict[bytes, str] = {}  # Spellings with the same tokens must not compete as answers.
    spellings = {
        word: first_spellings.setdefault(ids[start:end].tobytes(), word)
        for word, (start, end) in zip(words, pairwise(offsets.tolist()), strict=True)
    }
    vectors = encoder.encode(candidates := list(first_spellings.values()))
    rows = {candidates[row]: row for row in np.flatnonzero(vectors.any(axis=1)).tolist()}
    target = EvaluationTarget(embeddings.ref, len(vectors), lambda word: rows.get(spellings[word]), vectors.__getitem__)
    return target, len(vectors)


def make_row_reader(table: DenseMatrix | SparseMatrix) -> Callable[[RowSelector], StoredVectors]:
    """Return a function that reads rows of `table`. Sparse rows stay sparse."""
    return (table.csr if isinstance(table, SparseMatrix) else table).__getitem__


def score_pairs(model: EvaluationTarget, dataset: SimilarityDataset) -> EvaluationScore:
    """Return 100 times Spearman's rho between cosines and ratings, over the pairs whose words are both known."""
    rows = _find_rows(model, dataset.pairs)
    is_covered = (rows >= 0).all(axis=1)
    first, second = (l2_normalize(model.read_vectors(column)) for column in rows[is_covered].T)
    rho = compute_spearman((first * second).sum(axis=1), np.array(dataset.scores)[is_covered])
    return EvaluationScore(score=None if rho is None else 100 * rho, covered=int(is_covered.sum()), total=len(rows))


def score_sentence_pairs(embeddings: Embeddings, dataset: SentencePairDataset, weighting: Weighting) -> EvaluationScore:
    """Return 100 times Spearman's rho between text cosines and ratings, over all pairs.

    A pair with a zero vector has a cosine of 0. Omitting it would reward a model for the texts that it cannot embed.
    """
    cosines, covered = np.empty(len(dataset.pairs)), 0
    for block in make_block_slices(len(cosines), 2 * embeddings.text_dim):
        vectors = encode_texts(embeddings, [text for pair in dataset.pairs[block] for text in pair], weighting).vectors
        cosines[block] = np.einsum("ij,ij->i", vectors[::2], vectors[1::2], dtype=np.float64)
        covered += int(vectors.any(axis=1).reshape(-1, 2).all(axis=1).sum())
    rho = compute_spearman(cosines, np.array(dataset.scores))
    return EvaluationScore(score=None if rho is None else 100 * rho, covered=covered, total=len(cosines))


def score_analogies(
    model: EvaluationTarget, dataset: AnalogyDataset, top: int
) -> tuple[EvaluationScore, dict[str, EvaluationScore]]:
    """Return the 3CosAdd accuracy in percent, overall and by section.

    The candidates are the `top` most frequent words. A question is covered if its four words are among them.
    """
    rows, sections = _find_rows(model, dataset.questions), np.array(dataset.sections)
    is_covered, is_correct = (rows.min(axis=1) >= 0) & (rows.max(axis=1) < top), np.zeros(len(rows), bool)
    candidates = l2_normalize(model.read_vectors(slice(0, min(top, model.vocabulary_size)))).astype(np.float32)
    is_correct[is_covered] = _predict_analogies(candidates, rows[is_covered, :3]) == rows[is_covered, 3]

    def score_subset(mask: NDArray[np.bool_]) -> EvaluationScore:
        covered = int(is_covered[mask].sum())
        accuracy = 100 * int(is_correct[mask].sum()) / covered if covered else None
        return EvaluationScore(score=accuracy, covered=covered, total=int(mask.sum()))

    by_section = {name: score_subset(sections == name) for name in dict.fromkeys(dataset.sections) if name}
    return score_subset(np.ones(len(rows), bool)), by_section


def _find_rows(model: EvaluationTarget, items: list[list[str]]) -> NDArray[np.int64]:
    """Return the row of each word in `items`, or -1 for an unknown word."""
    rows = {word: model.find_row(word) for word in {word for item in items for word in item}}
    return np.array([[-1 if (row := rows[word]) is None else row for word in item] for item in items], np.int64)


def _predict_analogies(candidates: StoredVectors, questions: NDArray[np.int64]) -> NDArray[np.int64]:
    # A dataset reuses a few hundred words, so each word's cosines are computed once, and a question sums three rows.
    rows, inverse = np.unique(questions, return_inverse=True)
    if len(rows) * candidates.shape[0] > _MAX_BATCH_COSINES and len(questions) > 1:
        return np.concatenate([_predict_analogies(candidates, half) for half in np.array_split(questions, 2)])
    cosines = compute_dot_products(candidates[rows], candidates)
    predictions = np.empty(len(questions), np.int64)
    for index, (a, b, c) in enumerate(inverse.reshape(-1, 3).tolist()):
        scores = cosines[b] - cosines[a]
        scores += cosines[c]
        scores[questions[index]] = -np.inf
        predictions[index] = scores.argmax()
    return predictions
