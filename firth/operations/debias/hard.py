"""Hard debiasing: neutralise and equalise (Bolukbasi et al. 2016), for any number of groups (Manzini et al. 2019)."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.piece_encoder import PieceEncoder
from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.errors import summarise_words
from firth.operations.debias.transform import DebiasTransform
from firth.operations.static_derivation import TokenVectors
from firth.queries.bias.bootstrap import Float64Array
from firth.queries.bias.stimuli import find_entries
from firth.queries.bias.subspace import EPSILON, BiasSubspace, get_case_variants
from firth.queries.bias.word_lists import WordGroups
from firth.search.scoring import l2_normalize

_MAX_REORIENTED_FRACTION = 0.4


class _EqualiseSets(NamedTuple):
    rows: list[list[int]]  # of each set that is equalised
    names: list[str]  # of the same sets, such as "she/he"
    overlapping: list[str]  # the sets that are skipped, because an earlier set has one of their words
    incomplete: list[str]  # the sets that are skipped, because one of their words has no row


class _WordRows:
    """The rows that hard debiasing rewrites in a word model: its vocabulary entries."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings, self.row_count = embeddings, len(embeddings.words)

    def list_variants(self, words: Sequence[str]) -> list[list[str]]:
        return get_case_variants(words)

    def find_entries(self, words: Iterable[str]) -> dict[str, tuple[int, str]]:
        return find_entries(self._embeddings, words)

    def get_vectors(self, rows: list[int] | NDArray[np.int64]) -> NDArray[np.float32]:
        return self._embeddings.get_vectors(rows)


class _TokenRows:
    """The rows that hard debiasing rewrites in a static text model: its tokens, with their pooling weights as norms."""

    def __init__(self, encoder: PieceEncoder) -> None:
        self._encoder, self.row_count = encoder, encoder.table.token_count

    def list_variants(self, words: Sequence[str]) -> list[list[str]]:
        """Byte-level BPE has one token for a word at the start of a text, and another after a space."""
        return [[prefix + word for word in variant] for variant in get_case_variants(words) for prefix in (" ", "")]

    def find_entries(self, words: Iterable[str]) -> dict[str, tuple[int, str]]:
        """Return the id of each word that is one non-zero token. The pieces of the others are shared."""
        ids = self._encoder.find_single_tokens(spellings := list(words)).astype(np.int64)
        indices = np.flatnonzero((ids >= 0) & self.get_vectors(ids).any(axis=1)).tolist()
        return {spellings[index]: (int(ids[index]), spellings[index].strip()) for index in indices}

    def find_ids(self, words: Sequence[str]) -> NDArray[np.int64]:
        """Return the tokens of all variants of `words`."""
        return np.array([row for row, _ in self.find_entries(chain(*self.list_variants(words))).values()], np.int64)

    def get_vectors(self, rows: list[int] | NDArray[np.int64]) -> NDArray[np.float32]:
        return self._encoder.table.get_token_vectors(rows)


def fit_hard(
    embeddings: Embeddings, groups: WordGroups, subspace: BiasSubspace, specific_rows: NDArray[np.int64]
) -> DebiasTransform:
    """Equalise the sets of `groups`, and project `subspace` out of all other words except `specific_rows`."""
    encoder, notes = get_piece_encoder(embeddings), []
    table = _TokenRows(encoder) if encoder else _WordRows(embeddings)
    sets, set_names, overlapping, incomplete = _resolve_equalise_sets(table, groups)
    if isinstance(table, _TokenRows):  # A compressed version's vocabulary may lack some of its tokens.
        listed_ids = np.setdiff1d(table.find_ids(groups.get_specific_words()), table.find_ids(groups.neutral))
        specific_rows = np.union1d(listed_ids, table.find_ids([embeddings.words[row] for row in specific_rows]))
        if incomplete:
            notes.append(f"Not equalised, because a word is not one token: {summarise_words(incomplete, 'set')}.")
    rows = np.union1d(specific_rows, np.array([row for members in sets for row in members], np.int64))
    vectors, set_vectors = table.get_vectors(rows), list(map(table.get_vectors, sets))
    directions, reoriented = _compute_directions(set_vectors, subspace)
    for members, originals, targets in zip(sets, set_vectors, directions, strict=True):
        vectors[rows.searchsorted(members)] = _equalise(originals.astype(np.float64), targets, subspace)
    if overlapping:
        notes.append(
            f"Not equalised, because an earlier set has one of the words: {summarise_words(overlapping, 'set')}."
        )
    if names := [set_names[index] for index in reoriented]:
        notes.append(f"Reoriented to match the order of the groups: {summarise_words(names, 'set')}.")
    if not groups.specific and groups.equalise is None:
        notes.append(
            "All words except the defining sets were neutralised, including any that belong to a group by definition. "
            "To preserve those, list them in `equalise` or `specific`."
        )
    count = sum(map(len, sets))
    details = {"neutralised": table.row_count - len(rows), "equalised": count, "unchanged": len(rows) - count}
    matrix = subspace.project_out(np.eye(embeddings.vectors.dim))
    if encoder:
        return DebiasTransform(matrix, token_vectors=TokenVectors(rows, vectors), details=details, notes=notes)
    return DebiasTransform(matrix, rows, vectors, details=details, notes=notes)


def _compute_directions(
    sets: list[NDArray[np.float32]], subspace: BiasSubspace
) -> tuple[list[Float64Array], list[int]]:
    """Return each word's target direction within the subspace, and the indices of the sets that were reoriented.

    The paper keeps each word's own direction. However, `husband` is often nearer to `she` than `wife` is, and would
    become the more female word. So if most sets follow the groups' order, the others get the groups' directions.
    """
    directions, group_directions = [], subspace.directions
    for vectors in map(l2_normalize, sets):
        offsets = vectors - vectors.mean(axis=0)
        components = offsets - subspace.project_out(offsets)
        # A word at its set's mean has no direction, so it gets an arbitrary one: the first axis.
        is_nonzero = np.linalg.norm(components, axis=1, keepdims=True) > EPSILON
        directions.append(l2_normalize(np.where(is_nonzero, components, subspace.basis[0])))
    order = list(range(len(group_directions)))
    full = [index for index, vectors in enumerate(sets) if len(vectors) == len(order)]
    reoriented = [index for index in full if (directions[index] @ group_directions.T).argmax(axis=1).tolist() != order]
    if len(reoriented) > _MAX_REORIENTED_FRACTION * len(full):
        return directions, []
    return [group_directions if index in reoriented else own for index, own in enumerate(directions)], reoriented


def _equalise(vectors: Float64Array, directions: Float64Array, subspace: BiasSubspace) -> Float64Array:
    """Give `vectors` one norm and one component outside `subspace`, so that neutral words are equidistant from them."""
    shared = subspace.project_out(l2_normalize(vectors).mean(axis=0))
    norm = np.linalg.norm(vectors, axis=1).mean()
    return norm * (shared + np.sqrt(max(0, 1 - float(shared @ shared))) * directions)  # type: ignore[no-any-return]


def _resolve_equalise_sets(table: _WordRows | _TokenRows, groups: WordGroups) -> _EqualiseSets:
    """Find each set in each variant. A word can be equalised in only one set, so the first one takes precedence."""
    word_sets = groups.get_defining_sets() if groups.equalise is None else groups.equalise
    sets, used_rows = _EqualiseSets([], [], [], []), set[int]()
    for words in word_sets:
        variants = table.list_variants(words)
        entries = table.find_entries(set(chain(*variants)))
        complete = [variant for variant in variants if entries.keys() >= set(variant)]
        for variant in complete:
            if len(set(rows := [entries[word][0] for word in variant]) - used_rows) == len(rows):
                sets.rows.append(rows)
                sets.names.append("/".join(entries[word][1] for word in variant))
                used_rows.update(rows)
        if not any([entries[word][0] for word in variant] in sets.rows for variant in complete):
            (sets.overlapping if complete else sets.incomplete).append("/".join(words))
    return sets
