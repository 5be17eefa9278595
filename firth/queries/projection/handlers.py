"""The handler for maps: two-dimensional projections of words, with clusters."""

from itertools import chain, zip_longest
from typing import TypedDict

import numpy as np

from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.core.responses import LenientFields
from firth.errors import InputError, summarise_words
from firth.queries.cost_limits import LARGE_COST
from firth.queries.projection.reduction import UnitVectors, cluster_k_means, normalize_coordinates, project_pca
from firth.queries.projection.schemas import MapCluster, MapRequest, MapResponse
from firth.queries.projection.tsne import project_tsne
from firth.queries.registry import register_query
from firth.queries.vectors.overlap import count_overlapping
from firth.search.scoring import StoredVectors, compute_dot_products, get_nonzero_mask, l2_normalize, to_dense
from firth.search.searcher import SearchQuery

_MAX_DEFAULT_CLUSTERS = 8
_LABEL_WORD_COUNT = 3  # per cluster
_MAX_SPARSE_POINTS, _MAX_SPARSE_SECONDS = 1_000, 3


class MapPointFields(TypedDict):
    word: str
    x: float
    y: float
    cluster: int
    count: int
    chosen: bool


class MapFields(LenientFields):
    """A `MapResponse` as a dict, which is faster to build and serialise for thousands of points."""

    method: str
    points: list[MapPointFields]
    clusters: list[MapCluster]
    explained: list[float] | None


def _estimate_cost(embeddings: Embeddings, request: MapRequest) -> int:
    is_slow = request.method == "tsne" or len(embeddings.words) > 100_000
    return LARGE_COST if is_slow else 200 + 10 * request.max_point_count


@register_query(
    "map",
    ["POST"],
    tag="words",
    response_type=MapResponse,
    cost=_estimate_cost,
    examples={
        "a neighbourhood": {"word": "railroad", "k": 20},
        "chosen words": {"words": ["army", "navy", "wheat", "cotton", "france", "spain"], "clusters": 3},
        "the most frequent, by t-SNE": {"most_frequent": 100, "method": "tsne"},
    },
)
def create_map(embeddings: Embeddings, request: MapRequest) -> MapFields:
    """Project a word's neighbours, given words, or the most frequent words to two dimensions, and cluster them."""
    lookup = Lookup(embeddings)
    words, rows, chosen_count, vectors = _select_points(lookup, request)
    if request.method == "pca":
        projected, explained = project_pca(vectors)
    else:
        projected, explained = project_tsne(vectors, request.perplexity, request.seed), None
    coordinates = normalize_coordinates(projected).tolist()
    cluster_count = request.clusters or min(_MAX_DEFAULT_CLUSTERS, round((len(words) / 2) ** 0.5))
    groups = [members.tolist() for members in cluster_k_means(vectors, cluster_count, request.seed)]
    cluster_ids = {member: cluster_id for cluster_id, members in enumerate(groups) for member in members}
    counts = np.where(np.array(rows) >= 0, embeddings.counts[rows], 0).tolist()
    points: list[MapPointFields] = [
        {"word": word, "x": x, "y": y, "cluster": cluster_ids[index], "count": count, "chosen": index < chosen_count}
        for index, (word, (x, y), count) in enumerate(zip(words, coordinates, counts, strict=True))
    ]
    clusters = [
        MapCluster(size=len(group), words=[words[index] for index in group[:_LABEL_WORD_COUNT]]) for group in groups
    ]
    fields = lookup.get_lenient_fields()
    return {**fields, "method": request.method, "points": points, "clusters": clusters, "explained": explained}


def _select_points(lookup: Lookup, request: MapRequest) -> tuple[list[str], list[int], int, UnitVectors]:
    """Return the map's words, their rows, the number of leading words that the request names, and unit vectors."""
    embeddings, point_count = lookup.embeddings, request.max_point_count
    embeddings.require_ability("vectors")
    if [request.word, request.words, request.most_frequent].count(None) < 2:
        raise InputError("Give only one of: a word, a list of words, or a number of most frequent words.")
    if embeddings.is_sparse and min(point_count, len(embeddings.words)) > _MAX_SPARSE_POINTS:
        raise InputError(
            f"Found {point_count:,} points; a sparse model maps up to {_MAX_SPARSE_POINTS:,}. Ask for fewer."
        )
    chosen, vectors = _find_chosen_words(lookup, request)
    if chosen:
        added = _find_neighbour_rows(embeddings, [*chosen.values()], vectors, request.neighbours_per_word)
    else:
        added = embeddings.get_frequent_nonzero_rows(point_count).tolist()
    words, rows = [*chosen, *map(embeddings.words.__getitem__, added)], [*chosen.values(), *added]
    if not words:
        raise InputError(f"The most frequent words of {embeddings.ref} have vectors of all zeros. Ask for more words.")
    if embeddings.is_sparse:
        return words, rows, len(chosen), _densify(l2_normalize(embeddings.get_stored_vectors(rows)))
    added_vectors = embeddings.get_unit_vectors(np.array(added, np.int64))
    return words, rows, len(chosen), np.concatenate([l2_normalize(vectors), added_vectors], dtype=np.float32)


def _find_chosen_words(lookup: Lookup, request: MapRequest) -> tuple[dict[str, int], StoredVectors]:
    """Return the distinct entries that the request names with their rows (-1 for subwords), and their vectors."""
    words = [request.word] if request.word else request.words or []
    if request.word:
        lookup.get_directions(words)  # A single word must be known and nonzero; those in a list are skipped if not.
    indices, rows, vectors = lookup.find_vectors(words)
    positions: dict[str, int] = {}  # in `rows` and `vectors`
    for position, (index, is_nonzero) in enumerate(zip(indices, get_nonzero_mask(vectors), strict=True)):
        if is_nonzero:
            positions.setdefault(lookup.get_spelling(words[index]), position)
        else:
            lookup.unknown[words[index]] = None
    if words and not positions:
        raise InputError(f"{lookup.embeddings.ref} knows none of the {summarise_words(words)}. Choose other words.")
    entry_rows = {entry: rows[position] for entry, position in positions.items()}
    return entry_rows, vectors[np.array([*positions.values()], np.int64)]


def _find_neighbour_rows(embeddings: Embeddings, rows: list[int], vectors: StoredVectors, k: int) -> list[int]:
    """Return up to `k` neighbours per row without duplicates: every row's nearest, then every second nearest, ..."""
    if not k:
        return []
    queries = (l2_normalize(to_dense(vectors[index : index + 1])) for index in range(len(rows)))
    results = embeddings.searcher.search([SearchQuery(query, k + 1, is_word=True) for query in queries])
    neighbours = [
        [row for row in result.rows[: count_overlapping(embeddings, result.scores)] if row != query_row][:k]
        for query_row, result in zip(rows, results, strict=True)
    ]
    excluded = {None, *rows}  # `zip_longest` pads with None.
    return [row for row in dict.fromkeys(chain.from_iterable(zip_longest(*neighbours))) if row not in excluded]


def _densify(vectors: StoredVectors) -> UnitVectors:
    """Return dense (n, n) vectors with the same pairwise cosine similarities as n sparse unit vectors."""
    eigenvalues, eigenvectors = np.linalg.eigh(compute_dot_products(vectors, vectors, _MAX_SPARSE_SECONDS))
    return np.asarray(eigenvectors * np.sqrt(eigenvalues.clip(0)), np.float32)
