"""Derives a smaller version of a model, and measures the loss in quality."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.core.lineage import reject_collection
from firth.core.responses import QueryResponse
from firth.errors import InputError, check_choice
from firth.evaluation.schemas import EvaluationResult
from firth.model import Model
from firth.operations.derivation import choose_child_name, derive_version, list_lost_abilities, measure_fidelity
from firth_store.manifest import Provenance
from firth_store.matrix import Precision
from firth_store.store import Store


class CompressionResult(QueryResponse):
    """The size and quality of a compressed version, which `model` names, compared with its parent."""

    parent: str
    lost_abilities: list[str] = Field(description="The parent's abilities that need more than word vectors.")
    words: int
    dim: int
    precision: Precision
    size: int = Field(description="Bytes on disk.")
    parent_size: int
    recall: float = Field(description="Recall@10 of the parent's exact neighbours among the retained words.")
    cosine_error: float = Field(description="The mean absolute change in a word's cosine with those neighbours.")
    scores: EvaluationResult | None
    parent_scores: EvaluationResult | None


def compress(
    ref: str,
    name: str | None = None,
    *,
    words: int | None = None,
    dim: int | None = None,
    precision: Precision = "int8",
    evaluate: Sequence[str | os.PathLike[str]] = (),
    store: str | os.PathLike[str] | None = None,
) -> CompressionResult:
    """Publish a smaller copy of a version: fewer words, fewer dimensions or a lower precision.

    Args:
        ref: The version to compress. It must have dense word vectors.
        name: The name to publish under. By default, the parent's name with the suffix "-compressed".
        words: The number of most frequent words to keep. By default, all. A static text model still encodes the
            others, but does not return them as neighbours.
        dim: The number of principal axes to project onto. By default, there is no projection.
        precision: The stored type: "int8", "float16" or "float32".
        evaluate: Evaluation files or BEIR-style directories on which to score both versions.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        The new version's REF, with its size, recall and scores.

    Raises:
        UnknownModelError: `ref` names no version.
        UnsupportedQueryError: The version has no dense word vectors.
        InputError: An argument is out of range, or publishing as `name` would remove abilities from that name.
    """
    target = Store(store)
    parent = Model(target.open(ref))
    embeddings = parent.embeddings
    reject_collection(parent.version, "compressing")
    embeddings.require_ability("dense")
    name = choose_child_name(target, embeddings, name, "compressed")
    check_choice("`precision`", precision, Precision)
    if words is not None and words < 1:
        raise InputError(f"`words` must be at least 1, got {words}.")
    if dim is not None and not 1 <= dim <= parent.dim:
        raise InputError(f"`dim` must be from 1 to {parent.dim}, the dimension of {parent.ref}, got {dim}.")
    parent_scores = parent.evaluate(*evaluate) if evaluate else None  # An invalid file must fail before publishing.
    rows = np.sort(embeddings.get_frequent_rows(words or len(parent)))
    encoded_rows = None if get_piece_encoder(embeddings) else rows  # A static text model keeps all its pieces.
    axes = _compute_principal_axes(embeddings, encoded_rows, dim) if dim and dim < parent.dim else None

    def project_block(block: NDArray[np.float32]) -> NDArray[np.float32]:
        with np.errstate(over="ignore", invalid="ignore"):
            block = block if axes is None else block @ axes
        if not np.isfinite(block).all():
            raise InputError(f"Some vectors of {parent.ref} overflow float32 when projected. Omit `dim`.")
        return block

    model = derive_version(
        target,
        embeddings,
        name,
        Provenance(algo="compressed", options={"words": len(rows), "dim": dim or parent.dim, "precision": precision}),
        rows=rows,
        vectors=map(project_block, embeddings.iter_blocks(rows)),
        transform_subwords=project_block,
        precision=precision,
        pooling=embeddings.pooling if axes is None else embeddings.pooling and embeddings.pooling.project(axes),
        erased_directions=embeddings.erased_directions if axes is None else embeddings.erased_directions @ axes,
    )
    recall, cosine_error = measure_fidelity(embeddings, rows, model.embeddings)
    return CompressionResult(
        model=model.ref,
        parent=parent.ref,
        lost_abilities=[*list_lost_abilities(embeddings)],
        words=len(model),
        dim=model.dim,
        precision=precision,
        size=model.version.size,
        parent_size=parent.version.size,
        recall=recall,
        cosine_error=cosine_error,
        scores=model.evaluate(*evaluate) if evaluate else None,
        parent_scores=parent_scores,
    )


def _compute_principal_axes(embeddings: Embeddings, rows: NDArray[np.int64] | None, dim: int) -> NDArray[np.float32]:
    """Return the (parent dim, dim) projection that best preserves cosines.

    The vectors are not centred, so the projection is linear and a word's vector remains the mean of its subwords'.
    """
    _, axes = np.linalg.eigh(embeddings.compute_second_moments(rows))
    return axes[:, ::-1][:, :dim].astype(np.float32)
