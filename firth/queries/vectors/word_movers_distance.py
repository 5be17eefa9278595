"""The word mover's distance (Kusner et al. 2015), computed on unit vectors as in gensim."""

import os
import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.errors import InputError
from firth.queries.cost_limits import MAX_INLINE_COST, count_words
from firth.queries.registry import register_query
from firth.queries.vectors.schemas import DistanceRequest, DistanceResponse
from firth.queries.vectors.similarity import MAX_PRODUCT_SECONDS, TEXT_PAIR_EXAMPLES
from firth.search.scoring import compute_dot_products, l2_normalize

_MAX_DISTINCT_TOKENS = 2_000  # The solver's time is cubic in this number.
_PAIRS_PER_LOOKUP = 20  # token pairs processed in the time of one word lookup
_POT_BACKEND_VARIABLES = {f"POT_BACKEND_DISABLE_{name}" for name in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW")}
_IMPORT_LOCK = threading.Lock()


def _estimate_cost(embeddings: Embeddings, request: DistanceRequest) -> int:
    """Keep even short texts off the event loop, because the first request imports POT."""
    pair_count = count_words(request.a) * count_words(request.b)
    return (MAX_INLINE_COST + 1 + pair_count // _PAIRS_PER_LOOKUP) * embeddings.word_cost


@register_query("text/distance", ["POST"], tag="texts", cost=_estimate_cost, examples=TEXT_PAIR_EXAMPLES)
def get_text_distance(embeddings: Embeddings, request: DistanceRequest) -> DistanceResponse:
    """Return the word mover's distance: the minimum cost of moving one text's word vectors onto the other's."""
    lookup = Lookup(embeddings)
    _, vectors_a, weights_a = lookup.get_bag_of_words(request.a)
    _, vectors_b, weights_b = lookup.get_bag_of_words(request.b)
    if (token_count := max(len(weights_a), len(weights_b))) > _MAX_DISTINCT_TOKENS:
        raise InputError(
            f"Found a text of {token_count:,} distinct tokens; the limit for a distance is {_MAX_DISTINCT_TOKENS:,}. "
            "Compare shorter passages, or use text similarity."
        )
    squared = 2 - 2 * compute_dot_products(l2_normalize(vectors_a), l2_normalize(vectors_b), MAX_PRODUCT_SECONDS)
    # Between a word and itself, the square root would amplify rounding error to a distance of 1e-8.
    squared[squared < (1e-11 if embeddings.is_sparse else 1e-14)] = 0
    distance = _import_solver()(weights_a, weights_b, np.sqrt(squared), numItermax=10**9, check_marginals=False)
    return DistanceResponse(**lookup.get_lenient_fields(), distance=float(distance))


@cache
def _import_solver() -> Callable[..., float]:
    """Import POT without its optional backends, because torch and FAISS crash in one process on macOS.

    POT reads this setting only from the environment, which is restored after the import.
    """
    with _IMPORT_LOCK:
        variables = _POT_BACKEND_VARIABLES - set(os.environ)
        os.environ.update(dict.fromkeys(variables, "1"))
        try:
            import ot
        finally:
            for variable in variables:
                del os.environ[variable]
    return ot.emd2  # type: ignore[no-any-return]
