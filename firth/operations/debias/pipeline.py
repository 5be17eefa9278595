"""Publishing a debiased version, with measurements of the removed bias, the residual bias and the quality loss."""

import os
from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.core.lineage import reject_collection
from firth.core.responses import QueryResponse
from firth.evaluation.datasets import AnalogyDataset
from firth.evaluation.evaluator import DEFAULT_TOP
from firth.evaluation.schemas import EvaluationResult
from firth.evaluation.scoring import create_target, score_analogies
from firth.model import Model
from firth.operations.debias.config import DebiasConfig, DebiasMethod, fit_transform
from firth.operations.derivation import (
    choose_child_name,
    derive_version,
    get_precision,
    list_lost_abilities,
    measure_fidelity,
)
from firth.operations.static_derivation import derive_encoder
from firth.queries.bias import audit
from firth.queries.bias.schemas import AuditRequest, AuditResponse, WeatConfig
from firth.queries.bias.word_lists import GroupsLike, WordGroups
from firth.utils.concurrency import parallel_map
from firth_store.manifest import Provenance
from firth_store.matrix import make_block_slices
from firth_store.store import Store

_MAX_ANALOGY_PAIRS = 60


class DebiasOptions(TypedDict, total=False):
    """The keyword options of `debias` and `debiased_vectors`.

    Attributes:
        groups: `"gender"` (the default), `"religion"`, defining sets such as `[("she", "he")]`, or words by group name.
        words: The neutral words that the audits measure. The default is the groups' built-in list.
        equalise: For `hard`, sets whose words should differ only by group. The default is the built-in sets, or else
            the defining sets.
        specific: Further words that belong to a group by definition, and keep their bias component.
        dimensions: The dimension of the bias subspace. The default is the number of groups minus 1.
        language: The ISO 639-1 code for detecting names that are also common words. The default is `"en"`.
        strength: For `soft`, the weight λ of the bias term. The default is 0.2.
        rounds: For `inlp`, the maximum number of classifiers whose directions are removed. The default is 35.
        learn_specific: For `hard` and `soft`, also treat as specific the words that a classifier selects.
    """

    groups: GroupsLike
    words: Iterable[str]
    equalise: Iterable[Sequence[str]]
    specific: Iterable[str]
    dimensions: int
    language: str
    strength: float
    rounds: int
    learn_specific: bool


class DebiasResult(QueryResponse):
    """The debiased version `model`, compared with its parent."""

    parent: str
    lost_abilities: list[str] = Field(description="The parent's abilities that need more than word vectors.")
    method: DebiasMethod
    details: dict[str, int]
    notes: list[str]
    before: AuditResponse = Field(description="The parent's audit, with the probes that apply to the groups.")
    after: AuditResponse = Field(description="The same audit of the new version, with its residual bias.")
    recall: float = Field(description="The fraction of the parent's ten nearest neighbours that are preserved.")
    cosine_error: float = Field(description="The mean change in a word's cosine with those neighbours.")
    analogies: float | None = Field(description="Accuracy on analogies between sets: she : he :: queen : king.")
    parent_analogies: float | None
    scores: EvaluationResult | None
    parent_scores: EvaluationResult | None


def debias(
    ref: str,
    name: str | None = None,
    *,
    method: DebiasMethod = "hard",
    evaluate: Sequence[str | os.PathLike[str]] = (),
    store: str | os.PathLike[str] | None = None,
    **options: Unpack[DebiasOptions],
) -> DebiasResult:
    """Publish a debiased copy of a version, with the same words and precision.

    Args:
        ref: The parent version, as NAME, NAME@NUMBER or NAME@ALIAS.
        name: The model name of the new version. The default is the parent's name with the suffix `-debiased`.
        method: `"hard"`, `"soft"`, `"inlp"` or `"leace"`.
        evaluate: Evaluation files or BEIR-style directories on which to score both versions.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.
        **options: See `DebiasOptions`.

    Returns:
        The new version's REF, the audits of both versions, and measurements of the quality loss.

    Raises:
        UnknownModelError: The parent does not exist.
        UnsupportedQueryError: The parent has no dense vectors.
        InputError: An option or a file is invalid, or the parent lacks the groups' words. Nothing is published.
    """
    target, config = Store(store), DebiasConfig.parse({"method": method, **options})
    parent = Model(target.open(ref))
    embeddings = parent.embeddings
    reject_collection(parent.version, "debiasing")
    embeddings.require_ability("dense")
    name = choose_child_name(target, embeddings, name, "debiased")
    # Every step that can reject the input runs before the version is published.
    transform, subspace = fit_transform(embeddings, config)
    groups, groups_config = config.resolve_groups(), audit.extract_groups_config(dict(config))
    tests = {test: WeatConfig(test=test) for test in groups.weat}
    suite = AuditRequest(language=config.language, weat=tests, groups={audit.get_groups_name(config): groups_config})
    before = audit.run_suite(embeddings, suite, metrics_only=True)
    parent_scores = parent.evaluate(*evaluate) if evaluate else None
    rows, erased = np.arange(len(parent)), embeddings.erased_directions
    model = derive_version(
        target,
        embeddings,
        name,
        Provenance(algo=audit.DEBIASED_ALGORITHM, options=config.dump_options()),
        rows=rows,
        pooling=embeddings.pooling
        and embeddings.pooling.debias(subspace.basis, transform.matrix).detach_words(transform.rows),
        vectors=(transform.transform_rows(embeddings, span) for span in make_block_slices(len(rows), parent.dim)),
        transform_subwords=transform.apply_matrix,
        precision=get_precision(embeddings),
        erased_directions=np.concatenate([erased, subspace.basis]) if method == "hard" else erased,
        token_vectors=transform.token_vectors,
    )
    before, after = audit.add_baseline_findings(before, audit.run_suite(model.embeddings, suite, metrics_only=True))
    recall, cosine_error = measure_fidelity(embeddings, rows, model.embeddings)
    return DebiasResult(
        model=model.ref,
        parent=parent.ref,
        lost_abilities=[*list_lost_abilities(embeddings)],
        method=method,
        details=transform.details,
        notes=transform.notes,
        before=before,
        after=after,
        recall=recall,
        cosine_error=cosine_error,
        analogies=_score_set_analogies(model.embeddings, groups),
        parent_analogies=_score_set_analogies(embeddings, groups),
        scores=model.evaluate(*evaluate) if evaluate else None,
        parent_scores=parent_scores,
    )


def debiased_vectors(
    model: Model, method: DebiasMethod = "hard", **options: Unpack[DebiasOptions]
) -> NDArray[np.float32]:
    """Return the vectors that `debias` would publish, without publishing or auditing them.

    Args:
        model: A local model with dense vectors.
        method: `"hard"`, `"soft"`, `"inlp"` or `"leace"`.
        **options: See `DebiasOptions`.

    Returns:
        An array of shape (words, dim), whose row i is the vector of `model.words[i]`.

    Raises:
        UnsupportedQueryError: The model has no dense vectors.
        InputError: An option is invalid, or the model lacks the groups' words.
    """
    transform, _ = fit_transform(model.embeddings, DebiasConfig.parse({"method": method, **options}))
    if encoder := get_piece_encoder(model.embeddings):
        precision = get_precision(model.embeddings)
        debiased = derive_encoder(encoder.table, transform.apply_matrix, precision, transform.token_vectors)
        return debiased.encode(model.words)
    vectors = np.empty((len(model), model.dim), np.float32)
    parallel_map(
        lambda span: np.copyto(vectors[span], transform.transform_rows(model.embeddings, span)),
        make_block_slices(*vectors.shape),
    )
    return vectors


def _score_set_analogies(embeddings: Embeddings, groups: WordGroups) -> float | None:
    """Return the accuracy on analogies between the groups' pairs, whose differences debiasing should preserve."""
    pairs = [words[:2] for words in (groups.equalise or groups.get_defining_sets())[:_MAX_ANALOGY_PAIRS]]
    questions = [[*first, *second] for first, second in permutations(pairs, 2)]
    target, top = create_target(embeddings, pairs, DEFAULT_TOP)
    return (
        score_analogies(target, AnalogyDataset(questions, [""] * len(questions)), top)[0].score if questions else None
    )
