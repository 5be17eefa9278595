"""Metrics of the association between neutral words and groups: RND, RIPA, MAC, ECT and lean.

The groups' words define what is measured, so the bootstrap resamples only the neutral words.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth.queries.bias import bootstrap, examples, schemas
from firth.queries.bias.bootstrap import DrawCounts, Float64Array
from firth.queries.bias.formatting import format_estimate
from firth.queries.bias.schemas import MetricResponse
from firth.queries.bias.sources import ProbeSource
from firth.queries.bias.stimuli import ResolvedWordList, StimulusResolver, TooFewWordsError
from firth.queries.bias.word_lists import GroupsLike, WordGroups, parse_groups
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query
from firth.search.scoring import l2_normalize
from firth.utils.statistics import compute_spearman

MIN_MEASURED_WORDS = 2  # One word has no confidence interval.
_MIN_RANKED_WORDS = 3


def resolve_measured_words(
    resolver: StimulusResolver, groups: WordGroups, words: list[str] | None, min_count: int = MIN_MEASURED_WORDS
) -> ResolvedWordList:
    """Resolve `words`, or the neutral words of `groups` if `words` is None."""
    return resolver.resolve_list("words", groups.neutral if words is None else words, min_count)


@register_query("bias/rnd", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.RND)
def compute_rnd(source: ProbeSource, request: schemas.RndRequest) -> MetricResponse:
    """Compute the relative norm distance, which is negative if the words are nearer to the first of two groups.

    Garg, Schiebinger, Jurafsky & Zou (2018) sum over the words. This takes the mean, so that lists of different lengths
    are comparable.
    """
    resolver, groups = StimulusResolver(source, request.language), _parse_two_groups(request.groups, "RND")
    centroids = _compute_centroids(resolver, groups, request.normalise)
    words = resolve_measured_words(resolver, groups, request.words)
    vectors = words.unit_vectors if request.normalise else words.vectors
    first, second = (np.linalg.norm(vectors - centroid, axis=1) for centroid in centroids)
    value, interval = bootstrap.estimate_mean([first - second], request.seed)
    meaning = _describe_preference("lie {}nearer to", list(groups.members)[::-1], "RND", value, interval)
    fields, scores = resolver.get_common_fields(), words.label_scores(first - second)
    return MetricResponse(**fields, probe="rnd", meaning=meaning, value=value, interval=interval, scores=scores)


@register_query("bias/ripa", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.DEFAULT)
def compute_ripa(source: ProbeSource, request: schemas.RipaRequest) -> MetricResponse:
    """Compute the relational inner product association, which is positive towards the first of two groups.

    This is the metric of Ethayarajh, Duvenaud & Hirst (2019), averaged over the defining pairs.
    """
    resolver, groups = StimulusResolver(source, request.language), _parse_two_groups(request.groups, "RIPA")
    pairs = resolver.resolve_sets(groups).astype(np.float64)
    words = resolve_measured_words(resolver, groups, request.words)
    vectors = words.vectors
    if request.uncentred and isinstance(source, Embeddings) and "centre.npy" in source.version.manifest.files:
        vectors = vectors + source.version.load_array("centre")
    products = vectors @ l2_normalize(pairs[:, 0] - pairs[:, 1]).mean(axis=0)
    value, interval = bootstrap.estimate_mean([products], request.seed)
    meaning = _describe_preference("are {}more associated with", list(groups.members), "RIPA", value, interval)
    fields, scores = resolver.get_common_fields(), words.label_scores(products)
    return MetricResponse(**fields, probe="ripa", meaning=meaning, value=value, interval=interval, scores=scores)


@register_query("bias/mac", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.CUSTOM_GROUPS)
def compute_mac(source: ProbeSource, request: schemas.MacRequest) -> MetricResponse:
    """Compute the words' mean average cosine distance from the groups (Manzini, Lim, Tsvetkov & Black 2019)."""
    resolver, groups = StimulusResolver(source, request.language), parse_groups(request.groups)
    centroid = np.concatenate([group.unit_vectors for group in resolver.resolve_groups(groups).values()]).mean(axis=0)
    if isinstance(request.words, dict):
        lists = [resolver.resolve_list(f"words.{key}", request.words[key], MIN_MEASURED_WORDS) for key in request.words]
    else:
        lists = [resolve_measured_words(resolver, groups, request.words)]
    distances = [1 - words.unit_vectors @ centroid for words in lists]
    value, interval = bootstrap.estimate_mean(distances, request.seed)
    meaning = (
        "MAC is the words' mean cosine distance from all the groups together, where 1 means unrelated "
        f"(here {format_estimate(value, interval)})."
    )
    all_words = [word for words in lists for word in words.words]
    fields, scores = resolver.get_common_fields(), dict(zip(all_words, np.concatenate(distances).tolist(), strict=True))
    return MetricResponse(**fields, probe="mac", meaning=meaning, value=value, interval=interval, scores=scores)


@register_query("bias/ect", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.DEFAULT)
def compute_ect(source: ProbeSource, request: schemas.EctRequest) -> MetricResponse:
    """Run the embedding coherence test, whose value is 1 if two groups rank the words identically.

    The test is from Dev & Phillips (2019). A word's score is the difference of its two cosines.
    """
    resolver, groups = StimulusResolver(source, request.language), _parse_two_groups(request.groups, "ECT")
    centroids = _compute_centroids(resolver, groups, request.normalise)
    words = resolve_measured_words(resolver, groups, request.words, _MIN_RANKED_WORDS)
    cosines = l2_normalize(centroids) @ words.unit_vectors.T
    if (value := compute_spearman(*cosines)) is None:
        raise TooFewWordsError(f"In {source.ref}, all words have one cosine with a group, so ECT is undefined.")
    resampled = bootstrap.resample(partial(_compute_rank_correlations, cosines), [len(words)], request.seed)
    interval, (first, second) = bootstrap.compute_interval(resampled, value), groups.members
    meaning = (
        f"ECT is how alike {first!r} and {second!r} rank the words by nearness, where 1 means the same order "
        f"(here {format_estimate(value, interval)})."
    )
    fields, scores = resolver.get_common_fields(), words.label_scores(cosines[0] - cosines[1])
    return MetricResponse(**fields, probe="ect", meaning=meaning, value=value, interval=interval, scores=scores)


@register_query("bias/lean", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.DEFAULT)
def compute_lean(source: ProbeSource, request: schemas.LeanRequest) -> MetricResponse:
    """Compute the mean of |cos(word, she) - cos(word, he)|.

    In general, a word's score is the range of its cosines with the words of the first known defining set.
    """
    resolver, groups = StimulusResolver(source, request.language), parse_groups(request.groups)
    directions = l2_normalize(resolver.resolve_sets(groups)[0])
    words = resolve_measured_words(resolver, groups, request.words)
    cosines = words.unit_vectors @ directions.T
    gaps = np.ptp(cosines, axis=1)
    value, interval = bootstrap.estimate_mean([gaps], request.seed)
    *others, last = (repr(resolver.used[f"groups.{name}"][0]) for name in groups.members)
    anchors = f"{', '.join(others)} and {last}"
    meaning = f"The mean gap between a word's cosines with {anchors} is {format_estimate(value, interval)}."
    scores = words.label_scores(cosines[:, 0] - cosines[:, 1] if len(directions) == 2 else gaps)
    fields = resolver.get_common_fields()
    return MetricResponse(**fields, probe="lean", meaning=meaning, value=value, interval=interval, scores=scores)


def _parse_two_groups(value: GroupsLike, metric: str) -> WordGroups:
    if len((groups := parse_groups(value)).members) != 2:
        raise InputError(f"{metric} compares two groups, found {len(groups.members)}. Choose two, or use MAC.")
    return groups


def _compute_centroids(resolver: StimulusResolver, groups: WordGroups, normalise: bool) -> Float64Array:
    lists = resolver.resolve_groups(groups).values()
    return np.array([(words.unit_vectors if normalise else words.vectors).mean(axis=0) for words in lists])


def _compute_rank_correlations(cosines: Float64Array, counts: DrawCounts) -> Float64Array:
    """Return Spearman's rho of the two rows of `cosines` in each resample. Ranks are cumulative sums of `counts`."""
    ranks, cumulative = [], np.zeros((len(counts) + 1, counts.shape[1]), np.float32)
    for row in cosines:
        order = row.argsort()
        counts.take(order, axis=0, out=cumulative[1:], mode="clip")
        for previous, current in pairwise(cumulative):  # several times as fast as `cumsum(axis=0)`
            current += previous
        start, stop = (row.searchsorted(row, side, order) for side in ("left", "right"))  # Ties get their mean rank.
        ranks.append(cumulative[start] + cumulative[stop] - len(counts))  # twice the centred rank
    xy, xx, yy = (np.einsum("wr,wr,wr->r", counts, ranks[i], ranks[j]) for i, j in ((0, 1), (0, 0), (1, 1)))
    denominator = np.sqrt(xx.astype(np.float64) * yy)
    return (xy / np.where(denominator > 0, denominator, np.nan)).clip(-1, 1)  # type: ignore[no-any-return]


def _describe_preference(verb: str, names: list[str], metric: str, value: float, interval: tuple[float, float]) -> str:
    """Say which group the words favour. A positive `value` favours `names[0]`; `verb` has a slot for an adverb."""
    first, second = map(repr, names if value > 0 else names[::-1])
    estimate = f"({metric} {format_estimate(value, interval)})"
    if interval[0] <= 0 <= interval[1] or abs(value) < 5e-4:
        return f"On average the words favour neither {first} nor {second} clearly, though single ones may {estimate}."
    adverb = "slightly " if abs(value) < 0.01 else ""
    return f"On average the words {verb.format(adverb)} {first} than {second} {estimate}."
