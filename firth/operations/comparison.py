"""`firth.compare`: compare two versions in a store, optionally evaluating both on the user's files."""

import os
from collections.abc import Sequence

from firth import model
from firth.evaluation.schemas import RetrievalScore
from firth.queries.comparison.schemas import CompareResponse
from firth.queries.comparison.version_diff import compute_score_changes

_MIN_COVERAGE_DIFFERENCE = 0.02  # from which a note warns that two scores are not comparable


def compare(
    earlier: str,
    later: str,
    k: int = 20,
    *,
    evaluate: Sequence[str | os.PathLike[str]] = (),
    store: str | os.PathLike[str] | None = None,
    **options: int | bool,
) -> CompareResponse:
    """Report the differences in vocabulary, word meanings, evaluation scores and bias between two versions.

    Args:
        earlier: The REF of the earlier version.
        later: The REF of the later version.
        k: The number of words in each list of gained, lost and moved words.
        evaluate: Evaluation files or BEIR-style directories. If given, both versions are scored on them, and these
            scores replace those recorded in training.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.
        **options: `min_count`, `most_frequent` and `bias`, as in `Model.compare`.

    Returns:
        The same response as `Model.compare`.

    Raises:
        UnknownModelError: If either version is not in the store.
        InputError: If an option is unknown or invalid, or if a file in `evaluate` cannot be read.
    """
    first, second = model.open(earlier, store), model.open(later, store)
    evaluations = [version.evaluate(*evaluate).results for version in (first, second) if evaluate]
    response = first.compare(second, k, **options)
    if evaluations:
        response.scores = compute_score_changes(*({item.file: item.score for item in items} for items in evaluations))
        response.notes += [
            f"{old.file}: {first.ref} was scored on {old.coverage:.0%} of it, and {second.ref} on {new.coverage:.0%}."
            for old, new in zip(*evaluations, strict=True)
            if abs(old.coverage - new.coverage) >= _MIN_COVERAGE_DIFFERENCE
        ]
        response.notes += [
            f"{old.file}: {first.ref} searched {old.documents:,} documents in {old.mode} mode, and {second.ref} "
            f"{new.documents:,} in {new.mode} mode. The scores are nDCG@10."
            for old, new in zip(*evaluations, strict=True)
            if isinstance(old, RetrievalScore) and isinstance(new, RetrievalScore)
        ]
    return response
