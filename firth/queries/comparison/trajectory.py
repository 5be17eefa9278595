"""Queries on one word in several versions: its neighbours side by side, and its path."""

from contextlib import suppress

import numpy as np

from firth.core.embeddings import Embeddings
from firth.core.responses import Hit
from firth.errors import InputError, UnknownWordError
from firth.queries.comparison import schemas
from firth.queries.comparison.procrustes import Floats, ProcrustesAlignment
from firth.queries.comparison.registration import register_comparison
from firth.queries.comparison.schemas import CompareNeighboursRequest, CompareNeighboursResponse, PathStep
from firth.queries.comparison.vocabulary_match import have_same_tokenizer
from firth.queries.projection.reduction import normalize_coordinates, project_pca
from firth.queries.vectors.neighbours import plan_search
from firth.queries.vectors.schemas import WordNeighboursRequest
from firth.search.scoring import l2_normalize


class _WordNeighbourhood:
    """A word and its `k` nearest neighbours in one version."""

    def __init__(self, embeddings: Embeddings, word: str, k: int) -> None:
        plan = plan_search(embeddings, WordNeighboursRequest.parse({"word": word, "k": k}))
        self.embeddings, self.entry = embeddings, plan.lookup.get_spelling(word)
        self.count = sum(int(embeddings.counts[row]) for row in plan.lookup.used_rows)  # 0 if composed from subwords
        self.hits = [Hit(**hit) for hit in plan.run()["results"]]
        self.vector: Floats = plan.search.terms  # (1, dim)

    def project_into(self, other: Embeddings) -> Floats:
        """Return the vectors of the word and then of its neighbours, aligned with the space of `other`."""
        rows = np.array([self.embeddings.words.find_row(hit.word) for hit in self.hits], np.int64)
        vectors = np.vstack([self.vector, self.embeddings.get_vectors(rows)])
        if other.ref == self.embeddings.ref:
            return l2_normalize(vectors)
        alignment = ProcrustesAlignment.between(self.embeddings, other)
        return alignment.project(vectors, 0) @ alignment.axes[1].T

    def compute_distance(self, later: "_WordNeighbourhood") -> float:
        """Return the cosine distance between the word's two vectors, after aligning the versions."""
        alignment = ProcrustesAlignment.between(self.embeddings, later.embeddings)
        return float(alignment.compute_distances(self.vector, later.vector)[0, 0])

    def flag_shared(self, other: "_WordNeighbourhood") -> schemas.VersionNeighbours:
        """Return the neighbours, each flagged if `other` has it too."""
        shared = {hit.word for hit in other.hits}
        if not have_same_tokenizer(self.embeddings, other.embeddings):  # Match spellings in both directions.
            shared |= {entry[1] for word in shared if (entry := self.embeddings.find_entry(word))}
            entries = ((hit.word, other.embeddings.find_entry(hit.word)) for hit in self.hits)
            shared |= {word for word, entry in entries if entry and entry[1] in shared}
        hits = [schemas.ComparedNeighbour(**vars(hit), shared=hit.word in shared) for hit in self.hits]
        return schemas.VersionNeighbours(model=self.embeddings.ref, word=self.entry, count=self.count, results=hits)


@register_comparison("compare/neighbours", ["GET"], example_model="sotu-early")
def compare_neighbours(versions: list[Embeddings], request: CompareNeighboursRequest) -> CompareNeighboursResponse:
    """Return a word's neighbours in two versions."""
    first, second = (_WordNeighbourhood(embeddings, request.word, request.k) for embeddings in versions)
    before, after, distance = first.flag_shared(second), second.flag_shared(first), None
    with suppress(InputError):  # Sparse versions, and versions without shared words, cannot be aligned.
        distance = first.compute_distance(second)
    flags = [hit.shared for hit in before.results + after.results]
    return CompareNeighboursResponse(
        model=before.model,
        other=after.model,
        word=request.word,
        before=before,
        after=after,
        overlap=sum(flags) / max(1, len(flags)),
        distance=distance,
    )


@register_comparison("compare/path", ["GET"], example_model="sotu-early")
def get_word_path(versions: list[Embeddings], request: schemas.WordPathRequest) -> schemas.WordPathResponse:
    """Trace a word and its neighbours through a series of versions, in two dimensions. Repeat `with` for each version.

    Each version is rotated onto the last. A neighbour's position comes from the versions in which it is a neighbour.
    """
    series, errors = [], []
    for embeddings in versions:
        embeddings.require_ability("dense")
        try:
            series.append(_WordNeighbourhood(embeddings, request.word, request.k))
        except UnknownWordError as error:
            errors.append(error)
    if not series:
        raise errors[0]
    word_vectors, neighbour_vectors = [], dict[str, dict[int, Floats]]()
    for step, current in enumerate(series):
        word_vector, *vectors = current.project_into(series[-1].embeddings)
        word_vectors.append(word_vector)
        for hit, vector in zip(current.hits, vectors, strict=True):
            neighbour_vectors.setdefault(hit.word, {})[step] = vector
    all_vectors = [*word_vectors, *(np.mean([*by_step.values()], axis=0) for by_step in neighbour_vectors.values())]
    coordinates = normalize_coordinates(project_pca(l2_normalize(np.array(all_vectors)).astype(np.float32))[0]).tolist()
    steps = []
    for step, (current, (x, y)) in enumerate(zip(series, coordinates, strict=False)):
        ref, distance = current.embeddings.ref, series[step - 1].compute_distance(current) if step else None
        steps.append(PathStep(model=ref, x=x, y=y, count=current.count, distance=distance, results=current.hits))
    points = [
        schemas.PathNeighbour(word=word, x=x, y=y, steps=[*by_step])
        for (word, by_step), (x, y) in zip(neighbour_vectors.items(), coordinates[len(series) :], strict=True)
    ]
    ref, missing = versions[0].ref, [error.model for error in errors]
    return schemas.WordPathResponse(model=ref, word=request.word, steps=steps, points=points, missing=missing)
