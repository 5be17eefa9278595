"""`firth.align`: derive a version in another version's vector space."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.core.lineage import reject_collection
from firth.errors import InputError
from firth.operations.alignment.dictionary import read_dictionary
from firth.operations.alignment.rotation import RotationFitter
from firth.operations.alignment.schemas import AlignmentResult
from firth.operations.derivation import choose_child_name, derive_version, get_precision, list_lost_abilities
from firth.queries.comparison.cross_version import ALIGNED_ALGO, list_same_space_digests
from firth.queries.comparison.procrustes import MAX_ANCHORS, MIN_ANCHORS
from firth.queries.comparison.vocabulary_match import RowPairs, match_vocabularies
from firth_store.manifest import Provenance
from firth_store.store import Store

WordPairs = list[tuple[str, str]]
DictionarySource = str | os.PathLike[str] | Mapping[str, str] | Iterable[tuple[str, str]]

_HELD_OUT_FRACTION, _MIN_HELD_OUT, _MAX_HELD_OUT = 0.2, 5, 500
_MAX_MATCHED_WORDS = 100_000  # the most frequent words of each version, among which shared words are sought
_LOW_ACCURACY = 0.2  # top-5 accuracy
_LOW_DICTIONARY_ACCURACY_NOTE = "Few held-out words were translated. Add more pairs, or train the models on more text."
_LOW_SHARED_WORD_ACCURACY_NOTE = (
    "Few held-out words were mapped to the same word. Between languages that is weak evidence, because one spelling "
    "often has two meanings. Pass `dictionary` to measure translation accuracy and to improve the alignment."
)


def align(
    ref: str,
    target: str,
    name: str | None = None,
    *,
    dictionary: DictionarySource | None = None,
    refine: bool = True,
    store: str | os.PathLike[str] | None = None,
) -> AlignmentResult:
    """Publish a copy of a version, rotated into the vector space of another.

    A rotation preserves the cosines among the version's own words, unless `target` has fewer dimensions.

    Args:
        ref: The version to rotate.
        target: The version whose space the result is in.
        name: The name to publish under. By default, the name of `ref` followed by `-aligned`.
        dictionary: Words of `ref` and their translations in `target`, as a file, a mapping or an iterable of pairs.
            By default, the words that both versions have.
        refine: Whether to refit repeatedly with frequent words that are each other's best translation.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        The new version's REF, and the translation accuracy on held-out pairs.

    Raises:
        UnknownModelError: If `ref` or `target` is not in the store.
        UnsupportedQueryError: If either version has no dense word vectors.
        InputError: If `dictionary` is invalid, or if fewer than three pairs are in both vocabularies.
    """
    local_store = Store(store)
    source, reference = Embeddings(local_store.open(ref)), Embeddings(local_store.open(target))
    reject_collection(source.version, "aligning")
    source.require_ability("dense")
    reference.require_ability("dense")
    name = choose_child_name(local_store, source, name, "aligned")
    if dictionary is not None:
        pairs, unknown, notes = _resolve_dictionary(source, reference, dictionary)
    else:
        pairs, unknown, notes = match_vocabularies(source, reference, _MAX_MATCHED_WORDS).pairs[:MAX_ANCHORS], [], []
    pairs = pairs[source.get_vectors(pairs[:, 0]).any(axis=1) & reference.get_vectors(pairs[:, 1]).any(axis=1)]
    if len(pairs) < MIN_ANCHORS:
        raise InputError(
            f"Found {len(pairs)} pairs of words for {source.ref} and {reference.ref}, expected at least {MIN_ANCHORS}. "
            "Pass `dictionary` with a few hundred common words that are in both vocabularies."
        )

    fitter = RotationFitter(source, reference)
    accuracy = unrefined = None
    shuffled_rows = np.random.default_rng(0).permutation(np.unique(pairs[:, 0]))
    if (held_out_count := min(_MAX_HELD_OUT, int(len(shuffled_rows) * _HELD_OUT_FRACTION))) >= _MIN_HELD_OUT:
        is_held_out = np.isin(pairs[:, 0], shuffled_rows[:held_out_count])
        training, held_out = pairs[~is_held_out], pairs[is_held_out]
        accuracy = fitter.measure_accuracy(fitter.fit(training), held_out)
        if refine:
            unrefined, accuracy = accuracy, fitter.measure_accuracy(fitter.fit_with_refinement(training), held_out)
    rotation = fitter.fit_with_refinement(pairs) if refine else fitter.fit(pairs)
    if accuracy and accuracy.at_5 < _LOW_ACCURACY:
        notes.append(_LOW_SHARED_WORD_ACCURACY_NOTE if dictionary is None else _LOW_DICTIONARY_ACCURACY_NOTE)
    if (dim := reference.vectors.dim) < source.vectors.dim:
        notes.append(f"The new version keeps {dim} of {source.vectors.dim} dimensions, so its neighbours change.")

    # Match the norms too, so that neither language dominates the vector of a mixed text.
    matrix = (rotation * _compute_mean_norm(reference) / _compute_mean_norm(source)).astype(np.float32)
    options = {"target": reference.ref, "space": list_same_space_digests(reference.version), "pairs": len(pairs)}
    options |= {"refine": refine, "accuracy": accuracy and accuracy.model_dump()}
    rows = np.arange(len(source.words))
    model = derive_version(
        local_store,
        source,
        name,
        Provenance(algo=ALIGNED_ALGO, options=options),
        rows=rows,
        vectors=(block @ matrix for block in source.iter_blocks(rows)),
        transform_subwords=lambda block: block @ matrix,
        precision=get_precision(source),
        erased_directions=source.erased_directions @ rotation,
        pooling=source.pooling and source.pooling.align(rotation, reference.pooling),
    )
    return AlignmentResult(
        model=model.ref,
        parent=source.ref,
        lost_abilities=[*list_lost_abilities(source)],
        target=reference.ref,
        pairs=len(pairs),
        unknown=unknown,
        accuracy=accuracy,
        unrefined=unrefined,
        notes=notes,
    )


def _resolve_dictionary(
    source: Embeddings, target: Embeddings, dictionary: DictionarySource
) -> tuple[RowPairs, WordPairs, list[str]]:
    """Return the rows of the known pairs, the pairs with an unknown word, and notes for the user."""
    if isinstance(dictionary, str | os.PathLike):
        word_pairs, notes = read_dictionary(Path(dictionary))
    else:
        word_pairs, notes = list(dictionary.items() if isinstance(dictionary, Mapping) else dictionary), []
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in word_pairs):
            raise InputError("`dictionary` must be a file, a mapping, or pairs of a word and its translation.")

    def find_rows(pairs: WordPairs) -> RowPairs:
        rows = [(source.find_row(word), target.find_row(translation)) for word, translation in pairs]
        return np.array([(-1, -1) if None in pair else pair for pair in rows], np.int64).reshape(-1, 2)

    def sum_log_counts(rows: RowPairs) -> float:
        known = rows[rows[:, 0] >= 0]
        return float(np.log1p(source.counts[known[:, 0]]).sum() + np.log1p(target.counts[known[:, 1]]).sum())

    # Each language's corpus contains many words of the other, so swapped columns would still find some pairs.
    rows, swapped = find_rows(word_pairs), find_rows([(second, first) for first, second in word_pairs])
    if sum_log_counts(swapped) > 1.5 * sum_log_counts(rows):
        rows = swapped
        notes.append(f"The dictionary's second column was read as the words of {source.ref}.")
    unknown = [pair for pair, row in zip(word_pairs, rows[:, 0].tolist(), strict=True) if row < 0]
    if unknown and (get_piece_encoder(source) or get_piece_encoder(target)):
        notes.append("A word of several pieces counts as unknown, because only vocabulary entries can be translations.")
    return np.unique(rows[rows[:, 0] >= 0], axis=0), unknown, notes


def _compute_mean_norm(embeddings: Embeddings) -> float:
    """Return the mean vector norm of the frequent words, weighted by their counts; 1 if that is 0."""
    rows = embeddings.get_frequent_rows(MAX_ANCHORS)
    norms = np.linalg.norm(embeddings.get_vectors(rows).astype(np.float64), axis=1)
    return float(np.average(norms, weights=embeddings.counts[rows].clip(1))) or 1
