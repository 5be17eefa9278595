"""Cost estimates and server limits that several queries share.

A cost is a running time, in lookups of a dense word vector. One lookup takes a few microseconds.

The limits here depend on the model. They apply to sparse vectors and neural text encoders, for which a request within
the limits of its schema could take minutes or gigabytes.
"""

from collections.abc import Mapping

from firth.core.algorithm_registry import SECONDS_PER_LOOKUP
from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest
from firth.errors import InputError
from firth.search.inverted_index import SECONDS_PER_VALUE
from firth_store.sparse import SparseMatrix

MAX_INLINE_COST = 150  # The server runs a request of up to this cost on its event loop.
MAX_MEDIUM_COST = 3_000  # Above this cost, the server uses its low-priority threads.
LARGE_COST = MAX_MEDIUM_COST + 1

MAX_QUERY_SECONDS = 5
SECONDS_PER_COLUMN = 5e-9  # to process one column of a sparse vector that was converted to dense form
_MAX_RESPONSE_FLOATS = 4_000_000
_MEAN_WORD_LENGTH = 6  # characters, for cost estimates
_SHORT_WORD_LENGTH = 4  # characters, for limits, which must not underestimate


def estimate_lookup_count(request: QueryRequest) -> int:
    """Return the number of words in `request`, plus one for every four results that it asks for."""
    fields = vars(request)
    lookup_count: int = ((fields.get("k") or 0) + fields.get("limit", 0)) // 4
    for name in request.model_fields_set:
        lookup_count += 0 if name == "vector" else count_words(fields[name])
    return lookup_count


def count_words(value: object) -> int:
    """Estimate the number of words in a string or in nested lists, quickly enough for the event loop."""
    if isinstance(value, str):
        return 1 + len(value) // _MEAN_WORD_LENGTH
    if isinstance(value, list) and len(value) <= MAX_MEDIUM_COST:
        return sum(map(count_words, value))
    return len(value) if isinstance(value, list | dict) else 0


def check_count(embeddings: Embeddings, noun: str, count: int, max_count: float) -> None:
    """Raise `InputError` if `count` exceeds `max_count`, a limit that follows from the model's dimension.

    Args:
        embeddings: The queried version.
        noun: What was counted, in the plural.
        count: The number in the request.
        max_count: The limit. A single item is always allowed.
    """
    if count > (limit := max(1, int(max_count))):
        raise InputError(
            f"Found {count:,} {noun}. {embeddings.ref} has so many dimensions that the server's limit is {limit:,}. "
            "Split the request, or use a dense model such as ppmi-svd or lsa."
        )


def check_response_size(embeddings: Embeddings, vector_count: int, dim: int) -> None:
    """Raise `InputError` if a model without dense word vectors would return too many floats."""
    if "dense" not in embeddings.abilities:
        check_count(embeddings, "vectors", vector_count, _MAX_RESPONSE_FLOATS / max(dim, 1))


def check_word_count(embeddings: Embeddings, texts: object) -> None:
    """Raise `InputError` if embedding the strings nested in `texts` could take over `MAX_QUERY_SECONDS`."""
    if embeddings.text_encoder:
        limit = int(MAX_QUERY_SECONDS / (embeddings.word_cost * SECONDS_PER_LOOKUP))
        if (word_count := _count_short_words(texts)) > limit:
            raise InputError(
                f"Found about {word_count:,} words, and the server's limit for {embeddings.ref} is {limit:,}. "
                "Split the request."
            )
    elif embeddings.is_sparse and isinstance(table := embeddings.vectors, SparseMatrix):
        # In the worst case, every word is the one with the most stored values.
        row_size = embeddings.get_or_compute("max row size", lambda: int((table.starts[1:] - table.starts[:-1]).max()))
        max_count = MAX_QUERY_SECONDS / (max(row_size, 1) * SECONDS_PER_VALUE)
        check_count(embeddings, "words (estimated)", _count_short_words(texts), max_count)


def _count_short_words(value: object, max_depth: int = 5) -> int:
    if isinstance(value, str):
        return 1 + len(value) // _SHORT_WORD_LENGTH
    if isinstance(value, Mapping):  # The words in `allow` are looked up, but their vectors are not read.
        value = [part for key in value if key != "allow" for part in (key, value[key])]
    if not max_depth or not isinstance(value, list | tuple):
        return 0
    return sum(_count_short_words(part, max_depth - 1) for part in value)
