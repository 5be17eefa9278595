"""Handlers for models that predict words."""

import math
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.language_model import END_TOKEN, LanguageModel, LogScores, WordPredictor
from firth.algorithms.language_model_input import encode_sentences, list_dropped_symbols, parse_blank
from firth.algorithms.word2vec import SkipGramModel
from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.core.requests import QueryRequest
from firth.errors import InputError, UnknownTextError
from firth.queries import cost_limits
from firth.queries.language_model import schemas
from firth.queries.language_model.perplexity import PerplexityFields, build_perplexity_fields
from firth.queries.registry import register_query

_BASE_COST = 100
_FLOATS_PER_LOOKUP = 10_000  # read from a table in the time of one word lookup
_SOFTMAX_COLUMNS = 50  # The softmax and the top-k selection take as long as reading this many more columns.
_MAX_OUTCOMES_PER_CHARACTER = 5  # NFKC expands one ligature to four words.


class TokenProbabilityFields(TypedDict):
    token: str
    log_probability: float
    known: bool


class ProbabilityFields(PerplexityFields):
    """A `ProbabilityResponse` as a dict. Constructing a model per token takes as long as scoring it with n-grams."""

    tokens: list[TokenProbabilityFields]


def _estimate_softmax_cost(embeddings: Embeddings, _: QueryRequest) -> int:
    content = embeddings.version.manifest.content
    return _BASE_COST + content.words * (content.dim + _SOFTMAX_COLUMNS) // _FLOATS_PER_LOOKUP


@register_query(
    "fill",
    ["POST"],
    tag="language",
    cost=_estimate_softmax_cost,
    examples={
        "the next word": {"text": "The state of our ___", "k": 5},
        "both sides": {"text": "We must ___ the budget.", "k": 5},
        "candidates": {"text": "The people of the United ___", "candidates": ["states", "nations", "kingdom"]},
    },
    example_model="sotu-ngram",
)
def fill_blank(embeddings: Embeddings, request: schemas.FillRequest) -> schemas.FillResponse:
    """Return the most probable words for the blank in a text. Requires a language model, CBOW or skip-gram."""
    model, lookup, rows = embeddings.get_algorithm("fill", WordPredictor), Lookup(embeddings), None
    blank = parse_blank(embeddings, model, request.text)
    for tokens, ids in (blank.left, blank.right):
        lookup.unknown |= {str(token): None for token, row in zip(tokens, ids, strict=True) if row == model.unknown_id}
    lookup.unknown |= dict.fromkeys(list_dropped_symbols(embeddings, request.text))
    if request.candidates:  # If none is known, `get_row` raises UnknownWordError for the first.
        rows = np.unique(lookup.find_filter_rows(request.candidates) or [lookup.get_row(request.candidates[0])])
    scores, context = model.score_blank(blank)
    results = _select_predictions(embeddings, scores, request.k, rows)
    return schemas.FillResponse(**lookup.get_lenient_fields(), results=results, context=[*map(str, context)])


@register_query("contexts", ["GET"], tag="language", cost=_estimate_softmax_cost)
def predict_contexts(embeddings: Embeddings, request: schemas.ContextsRequest) -> schemas.ContextsResponse:
    """Return the words that a skip-gram model predicts in a word's context window."""
    model, lookup = embeddings.get_algorithm("contexts", SkipGramModel), Lookup(embeddings)
    results = _select_predictions(embeddings, model.score_contexts(lookup, request.word), request.k)
    return schemas.ContextsResponse(**lookup.get_fields(), word=lookup.get_spelling(request.word), results=results)


def _estimate_probability_cost(embeddings: Embeddings, request: schemas.ProbabilityRequest) -> int:
    """Estimate the cost for a neural model, which scores the whole vocabulary for each token."""
    content = embeddings.version.manifest.content
    return _BASE_COST + content.words * content.dim // _FLOATS_PER_LOOKUP * (1 + len(request.text) // 50)


def _check_outcome_count(embeddings: Embeddings, request: schemas.ProbabilityRequest) -> None:
    model, max_seconds = embeddings.get_algorithm("probability", LanguageModel), cost_limits.MAX_QUERY_SECONDS
    if model.seconds_per_outcome * len(request.text) * _MAX_OUTCOMES_PER_CHARACTER > max_seconds:
        count = sum(len(sentence.ids) + 1 for sentence in encode_sentences(embeddings, model, request.text))
        if count > (limit := int(max_seconds / model.seconds_per_outcome)):
            raise InputError(
                f"Found {count:,} tokens and sentence ends, and the server's limit for {embeddings.ref} is {limit:,}. "
                "Send fewer sentences per request."
            )


@register_query(
    "probability",
    ["POST"],
    tag="language",
    response_type=schemas.ProbabilityResponse,
    cost=_estimate_probability_cost,
    check_limits=_check_outcome_count,
    examples={"a sentence": {"text": "The state of our union is strong."}},
    example_model="sotu-ngram",
)
def get_text_probability(embeddings: Embeddings, request: schemas.ProbabilityRequest) -> ProbabilityFields:
    """Return a text's log probability and perplexity under a language model, and each token's log probability."""
    model, ref = embeddings.get_algorithm("probability", LanguageModel), embeddings.ref
    if not (sentences := encode_sentences(embeddings, model, request.text)):
        raise UnknownTextError(f"{ref} finds no token in the text {request.text[:60]!r}. Give a text with words.")
    scores, unknown_id, end = model.score_sentences(sentences), model.unknown_id, (END_TOKEN, model.end_id)
    if not math.isfinite(total := float(scores.sum(dtype=np.float64))):
        raise embeddings.version.make_non_finite_error()
    outcomes = (outcome for tokens, ids in sentences for outcome in (*zip(tokens, ids, strict=True), end))
    tokens: list[TokenProbabilityFields] = [
        {"token": str(token), "log_probability": score, "known": token_id != unknown_id}
        for (token, token_id), score in (zip(outcomes, scores.tolist(), strict=True) if request.per_token else ())
    ]
    unknown_count = sum(sentence.ids.count(unknown_id) for sentence in sentences)
    totals = build_perplexity_fields(ref, total, len(sentences), len(scores) - len(sentences), unknown_count)
    return {**totals, "tokens": tokens}


def _select_predictions(
    embeddings: Embeddings, scores: LogScores, k: int, rows: NDArray[np.int64] | None = None
) -> list[schemas.WordPrediction]:
    """Return the `k` most probable words, among `rows` if given, with probabilities over the whole vocabulary.

    Ties go to the more frequent word. A word with probability 0 is returned only if it is in `rows`.
    """
    if not math.isfinite(max_score := float(scores.max())):
        raise embeddings.version.make_non_finite_error()
    log_total = max_score + math.log(np.exp(scores - max_score).sum(dtype=np.float64))
    if rows is None:
        kth = -min(k, len(scores))
        rows = np.flatnonzero(scores >= np.partition(scores, kth)[kth])
        rows = rows[scores[rows] > -np.inf]
    return [
        schemas.WordPrediction(word=embeddings.words[row], probability=math.exp(float(scores[row]) - log_total))
        for row in rows[np.argsort(-scores[rows], kind="stable")[:k]].tolist()
    ]
