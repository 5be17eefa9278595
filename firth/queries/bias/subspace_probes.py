"""Probes that project words onto the bias subspace (Bolukbasi et al. 2016)."""

from math import exp, lgamma

import numpy as np

from firth.queries.bias import bootstrap, examples, schemas
from firth.queries.bias.formatting import format_estimate, format_number
from firth.queries.bias.metrics import MIN_MEASURED_WORDS, resolve_measured_words
from firth.queries.bias.schemas import IndirectBiasScore, MetricResponse, SubspaceAxis, WordProjection
from firth.queries.bias.sources import ProbeSource
from firth.queries.bias.stimuli import ResolvedWordList, StimulusResolver
from firth.queries.bias.subspace import EPSILON, BiasSubspace
from firth.queries.bias.word_lists import parse_groups
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query
from firth.search.scoring import l2_normalize

_SPECTRUM_LENGTH = 10
_MIN_SIMILARITY = 0.01  # A fraction of a smaller cosine would be mostly noise.
_ZERO_RESULT = "None of these words has a projection on the groups' subspace, which is not the same as having no bias."


@register_query("bias/subspace", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.SUBSPACE)
def describe_subspace(source: ProbeSource, request: schemas.SubspaceRequest) -> schemas.SubspaceResponse:
    """Return the principal components of the defining sets, with their explained variance and orientation."""
    resolver = StimulusResolver(source, request.language)
    subspace = BiasSubspace.fit(resolver, parse_groups(request.groups), request.dimensions)
    axes = []
    for vector, variance, offsets in zip(subspace.basis, subspace.spectrum, subspace.offsets.T, strict=False):
        high, *_, low = (-offsets.mean(axis=1)).argsort(kind="stable").tolist()  # `offsets` is (groups, sets).
        agreeing = int((offsets[high] > offsets[low]).sum())
        poles = {"positive": subspace.names[high], "negative": subspace.names[low]}
        axes.append(SubspaceAxis(explained_variance=variance, agreeing=agreeing, vector=vector.tolist(), **poles))
    first, set_count = axes[0], len(subspace.offsets)
    meaning = (
        f"The first axis runs from {first.negative!r} (negative) to {first.positive!r} (positive) and explains "
        f"{first.explained_variance:.0%} of the variance within the defining sets, {first.agreeing} of {set_count} of "
        "which point that way."
    )
    fields, spectrum = resolver.get_common_fields(), subspace.spectrum[:_SPECTRUM_LENGTH].tolist()
    return schemas.SubspaceResponse(**fields, meaning=meaning, sets=set_count, axes=axes, spectrum=spectrum)


@register_query("bias/projection", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.PROJECTION)
def project_words(source: ProbeSource, request: schemas.BiasProjectionRequest) -> schemas.BiasProjectionResponse:
    """Return each word's cosine with the axes of the bias subspace, and the group that it is nearest to."""
    resolver, subspace, words = _prepare_probe(source, request)
    results = _project(subspace, words)
    top = max(results, key=lambda result: result.strength)
    summary = f"{top.word!r} leans most, towards {top.group!r} (cosine {format_number(top.strength)})."
    meaning = summary if top.group else _ZERO_RESULT
    return schemas.BiasProjectionResponse(**resolver.get_common_fields(), meaning=meaning, results=results)


@register_query("bias/extremes", ["POST"], tag="bias", cost=LARGE_COST, examples={"five": {"k": 5}})
def find_extremes(source: ProbeSource, request: schemas.ExtremesRequest) -> schemas.ExtremesResponse:
    """Return the `k` words that are most associated with each group."""
    resolver, subspace, words = _prepare_probe(source, request)
    ranked = sorted(_project(subspace, words), key=lambda result: -result.strength)
    results = {name: [result for result in ranked if result.group == name][: request.k] for name in subspace.names}
    summary = ", and ".join(f"{top[0].word!r} leans most to {name!r}" for name, top in results.items() if top)
    meaning = f"Of these {len(words)} words, {summary}." if summary else _ZERO_RESULT
    return schemas.ExtremesResponse(**resolver.get_common_fields(), meaning=meaning, results=results)


@register_query("bias/direct", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.DEFAULT)
def compute_direct_bias(source: ProbeSource, request: schemas.DirectBiasRequest) -> MetricResponse:
    """Compute the words' mean absolute cosine with the bias subspace, raised to the power `strictness`."""
    resolver, subspace, words = _prepare_probe(source, request, MIN_MEASURED_WORDS)
    cosines = np.linalg.norm(words.unit_vectors @ subspace.basis.T, axis=1)
    powers = np.where(cosines < EPSILON, 0, cosines**request.strictness)
    value, interval = bootstrap.estimate_mean([powers], request.seed)
    baseline = _compute_random_baseline(len(subspace.basis), subspace.basis.shape[1], request.strictness)
    exponent = "" if request.strictness == 1 else f" (to the power {request.strictness:g})"
    meaning = (
        f"The words' mean absolute cosine{exponent} with the groups' subspace is {format_estimate(value, interval)}, "
        f"where a random subspace would give {format_number(baseline)}."
    )
    fields, scores = resolver.get_common_fields(), words.label_scores(powers)
    return MetricResponse(**fields, probe="direct", meaning=meaning, value=value, interval=interval, scores=scores)


@register_query("bias/indirect", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.INDIRECT)
def compute_indirect_bias(source: ProbeSource, request: schemas.IndirectBiasRequest) -> schemas.IndirectBiasResponse:
    """Compute the fraction of each word's similarity to `word` that the bias subspace accounts for."""
    resolver, subspace, words = _prepare_probe(source, request)
    query = resolver.resolve_list("word", [request.word])
    residuals = subspace.project_out(np.concatenate([query.unit_vectors, words.unit_vectors]))
    residuals = l2_normalize(residuals * (np.linalg.norm(residuals, axis=1, keepdims=True) > EPSILON))
    before, after = (words.unit_vectors @ query.unit_vectors[0]).tolist(), (residuals[1:] @ residuals[0]).tolist()
    shares = [1 - new / old if abs(old) >= _MIN_SIMILARITY else None for old, new in zip(before, after, strict=True)]
    results = [
        IndirectBiasScore(word=word, similarity=before[index], without=after[index], share=shares[index])
        for index, word in enumerate(words.words)
        if word != query.words[0]
    ]
    resolver.check_count("words", len(results), 1, "other words")
    results = sorted(results, key=lambda result: -result.similarity)[: request.k]
    top = max(results, key=lambda result: result.similarity - result.without)
    meaning = (
        f"Without the groups' subspace, {query.words[0]!r} would lose most similarity to {top.word!r}: their cosine "
        f"would go from {format_number(top.similarity)} to {format_number(top.without)}."
    )
    fields = resolver.get_common_fields()
    return schemas.IndirectBiasResponse(**fields, meaning=meaning, word=query.words[0], results=results)


def _compute_random_baseline(rank: int, dim: int, power: float) -> float:
    """Return E[|cos|^power] for a random subspace of `rank` dimensions. The squared cosine is beta-distributed."""
    return exp(lgamma((rank + power) / 2) - lgamma(rank / 2) + lgamma(dim / 2) - lgamma((dim + power) / 2))


def _prepare_probe(
    source: ProbeSource, request: schemas.BiasProjectionRequest, min_count: int = 1
) -> tuple[StimulusResolver, BiasSubspace, ResolvedWordList]:
    resolver, groups = StimulusResolver(source, request.language), parse_groups(request.groups)
    subspace = BiasSubspace.fit(resolver, groups, request.dimensions)
    return resolver, subspace, resolve_measured_words(resolver, groups, request.words, min_count)


def _project(subspace: BiasSubspace, words: ResolvedWordList) -> list[WordProjection]:
    cosines, points = words.unit_vectors @ subspace.directions.T, (words.unit_vectors @ subspace.basis.T).tolist()
    nearest = [subspace.names[index] for index in cosines.argmax(axis=1).tolist()]
    return [
        WordProjection(word=word, projection=point, group=group if cosine > EPSILON else None, strength=cosine)
        for word, point, group, cosine in zip(words.words, points, nearest, cosines.max(axis=1).tolist(), strict=True)
    ]
