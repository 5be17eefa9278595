"""The limits, cost estimates and scheduling that all embedding and rerank protocols share."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from firth.algorithms.static_text import StaticTextModel
from firth.core.embeddings import Embeddings
from firth.core.limits import MAX_EMBEDDED_TEXTS
from firth.core.requests import Weighting
from firth.core.text_arguments import to_text_list
from firth.core.text_encoding import EncodedTexts, encode_texts
from firth.core.truncation import check_dimensions, is_axis_order_cached
from firth.errors import InputError
from firth.queries import cost_limits
from firth_app.api.state import AppState

ResultT = TypeVar("ResultT")

MAX_RANKED_TEXTS = 10_000  # the same limit as Cohere's
_MAX_TEXT_LENGTH = 1_000_000
_FLOATS_PER_COST_UNIT = 200  # Processing this many floats takes as long as one word lookup.


def check_texts(field: str, texts: str | list[str], max_count: int = MAX_EMBEDDED_TEXTS) -> list[str]:
    """Return the request's `field` as a list of valid Unicode strings. Raise `InputError` if it exceeds a limit."""
    texts = [texts] if isinstance(texts, str) else texts
    if not 1 <= len(texts) <= max_count:
        raise InputError(f"{field} has {len(texts):,} texts, expected 1 to {max_count:,}.")
    if (length := max(map(len, texts))) > _MAX_TEXT_LENGTH:
        raise InputError(f"{field} has a text of {length:,} characters, and the limit is {_MAX_TEXT_LENGTH:,}.")
    return to_text_list(texts)


async def check_embedding_limits(
    state: AppState, embeddings: Embeddings, text_count: int, dimensions: int | None
) -> None:
    """Raise `InputError` if the response would be too large, or the vectors cannot be truncated to `dimensions`."""
    cost_limits.check_response_size(embeddings, text_count, embeddings.text_dim)
    if dimensions is not None:
        is_cheap = dimensions >= embeddings.text_dim or is_axis_order_cached(embeddings)
        cost = 0 if is_cheap else cost_limits.LARGE_COST
        await state.scheduler.run_task(cost, check_dimensions, embeddings, dimensions)


def encode_with_details(
    state: AppState, embeddings: Embeddings, texts: list[str], weighting: Weighting
) -> Awaitable[EncodedTexts]:
    """Schedule `encode_texts` with details. Small requests that arrive together share one call."""
    if (cost := _estimate_cost(embeddings, texts)) <= cost_limits.MAX_INLINE_COST:
        return state.scheduler.encode_inline(embeddings, texts, weighting)
    return _submit_task(state, embeddings, cost, lambda: encode_texts(embeddings, texts, weighting, with_details=True))


def run_encoding_task(
    state: AppState, embeddings: Embeddings, texts: list[str], task: Callable[[], ResultT]
) -> Awaitable[ResultT]:
    """Schedule `task`, which embeds `texts`.

    Raises:
        InputError: The texts exceed a limit of this model.
        BusyError: The queue for tasks of this cost is full.
    """
    return _submit_task(state, embeddings, _estimate_cost(embeddings, texts), task)


def run_ranking_task(
    state: AppState, embeddings: Embeddings, texts: list[str], task: Callable[[], bytes]
) -> Awaitable[bytes]:
    """Like `run_encoding_task`, for a task that returns only scores. `texts` includes the query."""
    max_count = cost_limits.MAX_QUERY_SECONDS / (embeddings.text_dim * cost_limits.SECONDS_PER_COLUMN)
    cost_limits.check_count(embeddings, "texts", len(texts), max_count)
    return run_encoding_task(state, embeddings, texts, task)


def estimate_vector_cost(text_count: int, dim: int) -> int:
    """Return the cost of serialising vectors. That step needs the GIL, so it is scheduled apart from encoding."""
    return text_count * (1 + dim // _FLOATS_PER_COST_UNIT)


def _estimate_cost(embeddings: Embeddings, texts: list[str]) -> int:
    """Return the cost of encoding `texts`. Raise `InputError` if it exceeds the model's limit."""
    cost = estimate_vector_cost(len(texts), embeddings.text_dim)
    if isinstance(model := embeddings.text_encoder, StaticTextModel):
        return cost + model.estimate_cost(texts)
    cost_limits.check_word_count(embeddings, texts)
    return cost + cost_limits.count_words(texts) * embeddings.word_cost


def _submit_task(state: AppState, embeddings: Embeddings, cost: int, task: Callable[[], ResultT]) -> Awaitable[ResultT]:
    if isinstance(embeddings.text_encoder, StaticTextModel):
        return state.scheduler.run_native_task(cost, task)
    return state.scheduler.run_task(cost, task)
