"""Handlers for contextual word vectors, which an `elmo` model computes from a word's sentence."""

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.elmo import ElmoModel
from firth.algorithms.language_model_input import encode_sentences
from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.errors import InputError
from firth.queries.contextual import schemas
from firth.queries.contextual.token_offsets import find_token_offsets
from firth.queries.cost_limits import MAX_INLINE_COST
from firth.queries.registry import register_query
from firth.search.scoring import l2_normalize


def _estimate_vectors_cost(embeddings: Embeddings, request: schemas.InContextVectorsRequest) -> int:
    """Estimate the cost of serialising the vectors. `Embeddings.word_cost` covers running the network."""
    return 100 + len(request.text) * embeddings.version.manifest.content.dim // 100


@register_query(
    "in-context/vectors",
    ["POST"],
    tag="contextual",
    cost=_estimate_vectors_cost,
    examples={
        "a sentence": {"text": "He has a trust fund."},
        "the top layer": {"text": "He has a trust fund.", "layers": [0, 0, 1]},
    },
    example_model=None,
)
def get_vectors_in_context(
    embeddings: Embeddings, request: schemas.InContextVectorsRequest
) -> schemas.InContextVectorsResponse:
    """Return a vector for each token of a text, which depends on the token's sentence. Requires an `elmo` model."""
    model = embeddings.get_algorithm("in-context", ElmoModel)
    lookup, weights = Lookup(embeddings), _normalize_weights(request.layers)
    sentences = model.encode_text(lookup, request.text)
    tokens = [str(token) for sentence in sentences for token in sentence.tokens]
    blocks = (weights @ layers for sentence in sentences for layers in model.compute_layers(sentence.tokens))
    vectors = (vector for block in blocks for vector in block.tolist())
    offsets = find_token_offsets(tokens, request.text, embeddings.tokenizer)
    results = [
        schemas.TokenVector(token=token, start=start, end=end, vector=vector)
        for token, (start, end), vector in zip(tokens, offsets, vectors, strict=True)
    ]
    return schemas.InContextVectorsResponse(**lookup.get_fields(), layers=weights.tolist(), tokens=results)


@register_query(
    "in-context/similarity",
    ["POST"],
    tag="contextual",
    cost=MAX_INLINE_COST,
    examples={
        "two senses": {"word": "trust", "a": "I can't trust you.", "b": "He has a trust fund."},
        "two forms": {"word": "trust", "a": "I can't trust you.", "b": "She trusted him.", "word_b": "trusted"},
    },
    example_model=None,
)
def get_similarity_in_context(
    embeddings: Embeddings, request: schemas.InContextSimilarityRequest
) -> schemas.InContextSimilarityResponse:
    """Return the cosine similarity of a word's occurrences in two texts. Requires an `elmo` model."""
    model = embeddings.get_algorithm("in-context", ElmoModel)
    lookup, weights = Lookup(embeddings), _normalize_weights(request.layers)
    a, layers_a = _embed_occurrence(model, lookup, request.a, request.word, request.occurrence_a)
    b, layers_b = _embed_occurrence(model, lookup, request.b, request.word_b or request.word, request.occurrence_b)
    mixes = np.vstack([weights, np.eye(len(weights))])  # the requested mix, then each layer alone
    score, *scores = np.vecdot(l2_normalize(mixes @ layers_a), l2_normalize(mixes @ layers_b)).clip(-1, 1).tolist()
    return schemas.InContextSimilarityResponse(
        **lookup.get_fields(), layers=weights.tolist(), a=a, b=b, score=score, layer_scores=scores
    )


def _embed_occurrence(
    model: ElmoModel, lookup: Lookup, text: str, word: str, number: int
) -> tuple[schemas.TokenOccurrence, NDArray[np.float32]]:
    """Return the position and the (layers, dim) vectors of occurrence `number` of `word`, counted from 1.

    A word of several tokens, such as ice-cream, gets the mean of their vectors.
    """
    sentences = model.encode_text(lookup, text)
    target = [token for part in encode_sentences(lookup.embeddings, model, word) for token in part.tokens]
    tokens = [token for sentence in sentences for token in sentence.tokens]
    starts = [start for start in range(len(tokens)) if target and tokens[start : start + len(target)] == target]
    if not starts:
        raise InputError(
            f"{word[:60]!r} is not among the tokens of the text, which are {' '.join(tokens)[:200]!r}. "
            "Give the word as it is written there; use `word_b` for a different form in the second text."
        )
    if number > len(starts):
        raise InputError(
            f"Cannot use occurrence {number} of {word[:60]!r}: {text[:60]!r} has {len(starts)}. Count from 1."
        )
    span = slice(starts[number - 1], starts[number - 1] + len(target))
    layers = np.concatenate([layers for sentence in sentences for layers in model.compute_layers(sentence.tokens)])
    offsets = list(find_token_offsets(tokens[: span.stop], text, lookup.embeddings.tokenizer))[span]
    occurrence = schemas.TokenOccurrence(token=" ".join(target), start=offsets[0][0], end=offsets[-1][1])
    return occurrence, layers[span].mean(axis=0)


def _normalize_weights(weights: tuple[float, ...]) -> NDArray[np.float64]:
    return np.array([weight / sum(weights) for weight in weights])
