"""Publishes a version derived from another's word vectors, and measures how closely it matches its parent."""

from collections.abc import Callable, Iterable
from typing import cast

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.sense2vec import WORD_TOTALS_ARRAY, Sense2vecModel
from firth.algorithms.static_text import get_piece_encoder
from firth.core.algorithm_registry import Ability
from firth.core.drift_reporting import copy_tokenizer_files
from firth.core.embeddings import ERASED_ARRAY, Embeddings
from firth.core.lineage import find_origin_algo, list_displaced_abilities
from firth.core.pooling import Pooling
from firth.errors import InputError
from firth.model import Model
from firth.operations.publisher import publish_draft
from firth.operations.static_derivation import TokenVectors, derive_encoder
from firth.operations.static_publisher import publish_static_model
from firth.search.scoring import l2_normalize
from firth.search.searcher import SearchQuery
from firth.utils.progress import log_warning
from firth_store.manifest import ParentVersion, Provenance
from firth_store.matrix import Precision
from firth_store.ngrams import SUBWORD_ROWS
from firth_store.refs import check_name
from firth_store.store import Store

Block = NDArray[np.float32]

_MAX_NAME_LENGTH = 64
_FIDELITY_SAMPLE_SIZE = 1_000
_K = 10
_TIE_TOLERANCE = 1e-6
_DERIVED_ABILITIES = {"vectors", "dense", "texts", "senses"}


def make_derived_name(parent_ref: str, name: str | None, suffix: str) -> str:
    """Return `name`, or by default PARENT-SUFFIX. A new name keeps the parent's clients on the parent."""
    return check_name(name or f"{parent_ref.partition('@')[0][: _MAX_NAME_LENGTH - len(suffix) - 1]}-{suffix}")


def list_lost_abilities(parent: Embeddings) -> list[Ability]:
    """Return the abilities that need more than word vectors, and that a version derived from `parent` thus lacks."""
    return [ability for ability in parent.abilities if ability not in _DERIVED_ABILITIES]


def choose_child_name(store: Store, parent: Embeddings, name: str | None, suffix: str) -> str:
    """Return the name to pass to `derive_version`. Call this before any long computation.

    Raises:
        InputError: The name is invalid, or it currently serves abilities that the derived version would lack.
    """
    name = store.check_writable_name(make_derived_name(parent.ref, name, suffix))
    if lost := list_displaced_abilities(store, name, _DERIVED_ABILITIES.intersection(parent.abilities)):
        raise InputError(
            f"A version derived from {parent.ref} keeps only its word vectors, so publishing it as {name!r} would "
            f"remove these abilities from that name: {', '.join(lost)}. Choose another `name`, or omit it."
        )
    return name


def get_precision(embeddings: Embeddings) -> Precision:
    """Return the stored type of the word vectors, or of a static text model's piece table."""
    encoder = get_piece_encoder(embeddings)
    return cast(Precision, (encoder.table.vectors if encoder else embeddings.vectors.values).dtype.name)


def derive_version(
    store: Store,
    parent: Embeddings,
    name: str,
    provenance: Provenance,
    *,
    rows: NDArray[np.int64],
    vectors: Iterable[Block],
    transform_subwords: Callable[[Block], Block],
    precision: Precision,
    pooling: Pooling | None,
    erased_directions: NDArray[np.float64],
    token_vectors: TokenVectors | None = None,
) -> Model:
    """Publish a version that has new vectors for the parent's words, and inherits its tokenizer and counts.

    Args:
        store: The store to publish in.
        parent: The version to derive from.
        name: The result of `choose_child_name`.
        provenance: The operation and its options. The parent and its lineage are added.
        rows: The rows of the parent's words to keep.
        vectors: The new vectors of those rows, in blocks. Unused for a static text model, which encodes its words.
        transform_subwords: Applied to each block of n-gram or piece vectors. It must commute with taking a mean.
        precision: The stored type of both tables.
        pooling: The parent's pooling, adapted to the new vectors. None if the parent records none.
        erased_directions: The directions that hard debiasing has removed, in the new vector space. May be empty.
        token_vectors: For a static text model, the tokens that get these vectors instead of transformed ones.
    """
    manifest = parent.version.manifest
    lineage = {
        "parent": ParentVersion(ref=parent.ref, digest=manifest.digest),
        "origin_algo": find_origin_algo(parent.version),
        "libraries": manifest.provenance.libraries,
    }
    with store.create_draft() as draft:
        if len(erased_directions):
            draft.add_array(ERASED_ARRAY, erased_directions)
        if encoder := get_piece_encoder(parent):
            return publish_static_model(
                store,
                draft,
                name,
                derive_encoder(encoder.table, transform_subwords, precision, token_vectors),
                list(map(parent.words.__getitem__, rows.tolist())),
                provenance=provenance.model_copy(update=lineage),
                counts=parent.counts[rows],
                counts_estimated=manifest.content.counts_estimated,
                precision=precision,
            )
        copy_tokenizer_files(parent.version, draft)
        draft.add_matrix("vectors", vectors, precision)
        if parent.subwords:
            draft.add_matrix("subwords", map(transform_subwords, parent.subwords.table.iterate_blocks()), precision)
            if parent.subwords.rows is not None:
                draft.add_array(SUBWORD_ROWS, parent.subwords.rows)
        if isinstance(parent.algorithm, Sense2vecModel) and parent.algorithm.word_totals is not None:
            draft.add_array(WORD_TOTALS_ARRAY, parent.algorithm.word_totals[rows])
        model = publish_draft(
            store,
            draft,
            name,
            list(map(parent.words.get_bytes, rows.tolist())),
            counts=parent.counts[rows],
            counts_estimated=manifest.content.counts_estimated,
            tokenizer=parent.tokenizer,
            ngrams=manifest.content.subwords,
            provenance=provenance.model_copy(update=lineage),
            inherits_tokenizer_files=True,
            pooling=pooling and pooling.select_words(rows),
            inherits_stems=True,
        )
    if lost := ", ".join(list_lost_abilities(parent)):
        log_warning(f"{model.ref} keeps only the word vectors of {parent.ref}, and lacks these abilities: {lost}.")
    return model


def measure_fidelity(parent: Embeddings, kept_rows: NDArray[np.int64], child: Embeddings) -> tuple[float, float]:
    """Compare the child's default searches with the parent's exact ones, for uniformly sampled words.

    Row i of `child` corresponds to row `kept_rows[i]` of `parent`.

    Returns:
        Recall@10, and the mean absolute error of the cosines with the parent's true neighbours.
    """

    def get_parent_units(child_rows: list[int] | NDArray[np.int64]) -> NDArray[np.float64]:
        return l2_normalize(parent.get_vectors(kept_rows[child_rows]))

    sample = np.random.default_rng(0).choice(len(kept_rows), min(len(kept_rows), _FIDELITY_SAMPLE_SIZE), replace=False)
    sample = sample[parent.get_vectors(kept_rows[sample]).any(axis=1)]
    parent_units, child_units = get_parent_units(sample), l2_normalize(child.get_vectors(sample))
    rows = None if len(kept_rows) == len(parent.words) else kept_rows
    exact_queries = [SearchQuery(unit[None], _K + 1, row_filter=rows, exact=True) for unit in parent_units]
    expected = parent.searcher.search(exact_queries)
    actual = child.searcher.search([SearchQuery(unit[None], _K + 1, is_word=True) for unit in child_units])
    hit_count, errors = 0, []
    for index, query_row in enumerate(sample.tolist()):
        true_rows = [row for row in np.searchsorted(kept_rows, expected[index].rows).tolist() if row != query_row][:_K]
        true_scores = get_parent_units(true_rows) @ parent_units[index]
        scores = get_parent_units([row for row in actual[index].rows if row != query_row][:_K]) @ parent_units[index]
        hit_count += min(len(true_rows), int((scores >= true_scores.min(initial=1) - _TIE_TOLERANCE).sum()))
        errors += np.abs(l2_normalize(child.get_vectors(true_rows)) @ child_units[index] - true_scores).tolist()
    return (hit_count / len(errors), float(np.mean(errors))) if errors else (1.0, 0.0)
