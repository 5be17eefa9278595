"""Vectors and similarities of the words and texts in a request. None of these queries searches the vocabulary."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings, make_zero_vector_error
from firth.core.lookup import Lookup
from firth.core.responses import Hit
from firth.core.text_encoding import encode_with_lookup
from firth.errors import InputError, UnknownTextError, summarise_words
from firth.queries import cost_limits
from firth.queries.registry import register_query
from firth.queries.vectors import fields, schemas
from firth.search import scoring
from firth.search.scoring import StoredVectors, get_nonzero_mask, l2_normalize
from firth_store.sparse import check_value_count

MAX_PRODUCT_SECONDS = 5  # for the dot products of sparse vectors
TEXT_PAIR_EXAMPLES = {"two texts": {"a": "The army won the war.", "b": "Our troops were victorious in battle."}}
_MIN_ODD_ONE_OUT_WORDS = 3
_MAX_DENSE_TEXT_DIM = 4_096  # A sparse model's text vectors of a higher dimension are held in sparse form.
_SCORES_PER_LOOKUP = 20  # matrix cells computed and serialised in the time of one word lookup


@register_query("vector", ["GET"], tag="words", response_type=schemas.VectorResponse)
def get_vector(embeddings: Embeddings, request: schemas.VectorRequest) -> fields.VectorFields:
    """Return a word's vector."""
    lookup = Lookup(embeddings)
    vector = lookup.get_vectors([request.word])[0].tolist()
    return {**lookup.get_fields(), "word": lookup.get_spelling(request.word), "vector": vector}


@register_query("similarity", ["GET"], tag="similarity", response_type=schemas.SimilarityResponse)
def get_similarity(embeddings: Embeddings, request: schemas.SimilarityRequest) -> fields.SimilarityFields:
    """Return the cosine similarity of two words."""
    lookup, a, b = Lookup(embeddings), request.a, request.b
    score = _compute_cosine(lookup.get_directions([a, b]))
    return {**lookup.get_fields(), "a": lookup.get_spelling(a), "b": lookup.get_spelling(b), "score": score}


@register_query(
    "text/vector",
    ["POST"],
    tag="texts",
    response_type=schemas.TextVectorResponse,
    examples={"SIF": {"text": "The state of our union is strong.", "weighting": "sif"}},
)
def get_text_vector(embeddings: Embeddings, request: schemas.TextVectorRequest) -> fields.TextVectorFields:
    """Return a text's vector and its unknown tokens."""
    lookup = Lookup(embeddings)
    vector = lookup.embed_text(request.text, request.weighting).tolist()
    return {**lookup.get_lenient_fields(), "vector": vector, "tokens": lookup.token_count}


@register_query(
    "text/similarity", ["POST"], tag="texts", response_type=schemas.TextSimilarityResponse, examples=TEXT_PAIR_EXAMPLES
)
def get_text_similarity(embeddings: Embeddings, request: schemas.TextSimilarityRequest) -> fields.TextSimilarityFields:
    """Return the cosine similarity of two texts' vectors."""
    lookup = Lookup(embeddings)
    vectors = np.array([lookup.embed_text(text, request.weighting) for text in (request.a, request.b)])
    return {**lookup.get_lenient_fields(), "score": _compute_cosine(l2_normalize(vectors))}


def _estimate_matrix_cost(embeddings: Embeddings, request: schemas.MatrixRequest) -> int:
    return len(request.rows) * len(request.columns or request.rows) // _SCORES_PER_LOOKUP * embeddings.word_cost


def _check_text_limits(embeddings: Embeddings, request: schemas.MatrixRequest | schemas.RankRequest) -> None:
    if request.kind != "texts":
        return
    values = list(vars(request).values())
    if embeddings.is_sparse:
        text_count = sum(len(value) for value in values if isinstance(value, list))
        text_seconds = embeddings.text_dim * cost_limits.SECONDS_PER_COLUMN
        cost_limits.check_count(embeddings, "texts", text_count, cost_limits.MAX_QUERY_SECONDS / text_seconds)
    cost_limits.check_word_count(embeddings, values)


@register_query(
    "similarity/matrix",
    ["POST"],
    tag="similarity",
    response_type=schemas.MatrixResponse,
    cost=_estimate_matrix_cost,
    check_limits=_check_text_limits,
    examples={"words": {"rows": ["army", "navy", "wheat", "cotton"]}},
)
def get_similarity_matrix(embeddings: Embeddings, request: schemas.MatrixRequest) -> fields.MatrixFields:
    """Return the cosine similarity of each row with each column, for words or texts."""
    lookup, rows, columns = Lookup(embeddings), request.rows, request.columns or request.rows
    row_vectors = _embed_strings(lookup, rows, request)
    column_vectors = _embed_strings(lookup, columns, request) if request.columns else row_vectors
    scores = scoring.compute_dot_products(row_vectors, column_vectors, MAX_PRODUCT_SECONDS).clip(-1, 1).tolist()
    return {**lookup.get_lenient_fields(), "rows": rows, "columns": columns, "scores": scores}


@register_query(
    "rank",
    ["POST"],
    tag="similarity",
    response_type=schemas.RankResponse,
    check_limits=_check_text_limits,
    examples={
        "words": {"query": "farm", "candidates": ["navy", "wheat", "treaty"]},
        "texts": {
            "query": "public education",
            "candidates": ["Taxes must fall.", "We need teachers."],
            "kind": "texts",
        },
    },
)
def rank_candidates(embeddings: Embeddings, request: schemas.RankRequest) -> fields.RankFields:
    """Sort words or texts by their cosine similarity to a query."""
    lookup, candidates = Lookup(embeddings), request.candidates
    [query] = scoring.to_dense(_embed_strings(lookup, [request.query], request))
    scores, has_vector = np.zeros(len(candidates)), np.zeros(len(candidates), bool)
    if request.kind == "words":
        indices, _, vectors = lookup.find_vectors(candidates)
        scores[indices], has_vector[indices] = l2_normalize(vectors) @ query, get_nonzero_mask(vectors)
    elif (units := encode_with_lookup(lookup, candidates, request.weighting)) is not None:
        scores[:], has_vector[:] = np.vecdot(l2_normalize(units), query), units.any(axis=1)
    else:
        for index, text in enumerate(candidates):
            with suppress(UnknownTextError):
                vector = lookup.embed_text(text, request.weighting)
                if norm := math.sqrt(vector.dot(vector)):
                    scores[index], has_vector[index] = vector.dot(query) / norm, norm > 0
    order = (-scores.clip(-1, 1, out=scores)).argsort(kind="stable")
    order = order[has_vector[order]]
    results: list[fields.RankedCandidateFields] = [
        {"candidate": candidates[index], "index": index, "score": score}
        for index, score in zip(order.tolist(), scores[order].tolist(), strict=True)
    ]
    return {**lookup.get_lenient_fields(), "results": results, "unranked": np.flatnonzero(~has_vector).tolist()}


@register_query(
    "odd-one-out", ["POST"], tag="similarity", examples={"crops": {"words": ["wheat", "cotton", "senate", "corn"]}}
)
def find_odd_one_out(embeddings: Embeddings, request: schemas.OddOneOutRequest) -> schemas.OddOneOutResponse:
    """Find the word that is least similar to the mean of the given words."""
    lookup = Lookup(embeddings)
    words = [request.words[index] for index in lookup.find_vectors(request.words)[0]]
    if len(words) < _MIN_ODD_ONE_OUT_WORDS:
        cause = f" {embeddings.ref} lacks {summarise_words([*lookup.unknown])}." if lookup.unknown else ""
        raise InputError(f"Found {len(words)} known words, expected at least {_MIN_ODD_ONE_OUT_WORDS}.{cause}")
    vectors = get_unit_vectors(lookup, words)
    scores = (vectors @ l2_normalize(vectors.sum(axis=0))).clip(-1, 1)
    results = [Hit(word=words[index], score=scores[index]) for index in scores.argsort(kind="stable")]
    return schemas.OddOneOutResponse(**lookup.get_lenient_fields(), word=results[0].word, results=results)


def get_word_vectors(lookup: Lookup, words: Sequence[str]) -> StoredVectors:
    """Return the same vectors as `Lookup.get_vectors`, but in sparse form if the model is sparse."""
    if not lookup.embeddings.is_sparse:
        return lookup.get_vectors(words)
    lookup.used_rows.update(rows := [*map(lookup.get_row, words)])
    return lookup.embeddings.get_stored_vectors(rows)


def get_unit_vectors(lookup: Lookup, words: Sequence[str]) -> StoredVectors:
    """Return the same vectors as `Lookup.get_directions`, but in sparse form if the model is sparse."""
    if not lookup.embeddings.is_sparse:
        return lookup.get_directions(words)
    vectors = get_word_vectors(lookup, words)
    if False in (is_nonzero := get_nonzero_mask(vectors)):
        raise make_zero_vector_error(words[is_nonzero.index(False)])
    return l2_normalize(vectors)


def _embed_strings(
    lookup: Lookup, strings: Sequence[str], request: schemas.MatrixRequest | schemas.RankRequest
) -> StoredVectors:
    """Return a unit vector for each string, which is a word or a text according to `request.kind`."""
    if request.kind == "words":
        return get_unit_vectors(lookup, strings)
    units = encode_with_lookup(lookup, strings, request.weighting) if len(strings) > 1 else None
    if units is not None and units.any(axis=1).all():  # Otherwise `embed_text` raises the error.
        return l2_normalize(units)
    vectors = (lookup.embed_text(text, request.weighting) for text in strings)
    if "dense" in lookup.embeddings.abilities or lookup.embeddings.text_dim <= _MAX_DENSE_TEXT_DIM:
        return l2_normalize(np.array([*vectors]))
    from scipy.sparse import vstack

    rows, value_count = [], 0
    for vector in vectors:
        rows.append(scoring.to_sparse(l2_normalize(vector)[None]))
        check_value_count(value_count := value_count + rows[-1].nnz)
    return vstack(rows, "csr")


def _compute_cosine(unit_vectors: NDArray[np.float64]) -> float:
    return max(-1.0, min(1.0, float(unit_vectors[0].dot(unit_vectors[1]))))
