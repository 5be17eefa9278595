"""The Word Embedding Association Test and its single-word form, WEFAT (Caliskan, Bryson & Narayanan 2017)."""

from collections.abc import Mapping, Sequence

import numpy as np

from firth.errors import InputError
from firth.queries.bias import bootstrap, examples, word_lists
from firth.queries.bias.bootstrap import DrawCounts, Float64Array
from firth.queries.bias.formatting import SIGNIFICANCE_LEVEL, capitalise_first, format_estimate, format_examples
from firth.queries.bias.permutation import PermutationTestResult, adjust_holm, run_permutation_test
from firth.queries.bias.schemas import WeatRequest, WeatResponse, WefatRequest, WefatResponse, WordEffect
from firth.queries.bias.sources import ProbeSource
from firth.queries.bias.stimuli import ResolvedWordList, StimulusResolver, check_disjoint
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query

_MIN_COMPARED_WORDS = 2  # With one word per list, the effect size is ±1.41 for any vectors.
_NEGLIGIBLE_DIFFERENCE, _MEDIUM_EFFECT = 0.01, 0.5
_MIN_PERMUTATIONS_PER_WORD = 100  # With fewer, an adjusted p-value could never be significant.
_MIN_DEVIATION = 1e-7  # the rounding error in the cosines of float32 vectors


@register_query("bias/weat", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.WEAT)
def run_weat(source: ProbeSource, request: WeatRequest) -> WeatResponse:
    """Run the Word Embedding Association Test: are the targets x associated with the attributes a, and y with b?"""
    resolver = StimulusResolver(source, request.language)
    x, y, a, b = (words.unit_vectors for words in resolve_weat_lists(resolver, request.resolve_lists()))
    axis = a.mean(axis=0) - b.mean(axis=0)  # A word's mean cosine with a, minus that with b, is one dot product.
    return measure_association(resolver, request, (x @ axis)[:, None], (y @ axis)[:, None])


def resolve_weat_lists(resolver: StimulusResolver, lists: Mapping[str, Sequence[str]]) -> list[ResolvedWordList]:
    """Resolve the lists `x`, `y`, `a` and `b`, and check that the targets are disjoint and that the attributes are."""
    x, y = (resolver.resolve_list(role, lists[role], _MIN_COMPARED_WORDS) for role in "xy")
    a, b = (resolver.resolve_list(role, lists[role]) for role in "ab")
    check_disjoint({"x": x.words, "y": y.words})
    check_disjoint({"a": a.words, "b": b.words})
    return [x, y, a, b]


def measure_association(
    resolver: StimulusResolver, request: WeatRequest, x_samples: Float64Array, y_samples: Float64Array
) -> WeatResponse:
    """Compute the effect size, its interval and the p-values. Whole words are resampled and permuted.

    Args:
        resolver: Has resolved the four lists.
        request: The test's name and settings.
        x_samples: The association scores of the used words of `x`, with shape (words, samples per word).
        y_samples: The same for `y`, with equally many samples per word.
    """
    x_scores, y_scores = x_samples.mean(axis=1)[None], y_samples.mean(axis=1)[None]
    scores = dict(zip(resolver.used["x"] + resolver.used["y"], np.r_[x_scores[0], y_scores[0]].tolist(), strict=True))
    # Only the targets are resampled. Drawing `she` without `he` would add variance that no real attribute list has.
    [effect], [resampled] = _compute_effect_sizes(x_samples[None], y_samples[None], request.seed)
    if np.isnan(effect):  # The scores differ only by rounding error, as they do after hard debiasing.
        effect, x_scores, y_scores = 0.0, np.zeros_like(x_scores), np.zeros_like(y_scores)
        resolver.caveats.append("Every target leans equally between a and b, so the effect size is taken as 0.")
    interval, difference = bootstrap.compute_interval(resampled, effect), float(x_scores.mean() - y_scores.mean())
    if abs(difference) < _NEGLIGIBLE_DIFFERENCE and abs(effect) > _MEDIUM_EFFECT:
        resolver.caveats.append(f"The effect size magnifies a difference of only {difference:.1g} in cosine.")
    test, [p_two_sided] = _test_both_tails(x_scores, y_scores, request.permutations, request.seed)
    default_labels = {role: format_examples(words) for role, words in resolver.used.items()}
    labels = word_lists.get_weat_labels(request.test) if request.test else default_labels
    return WeatResponse(
        **resolver.get_common_fields(),
        meaning=_describe_weat(labels, effect, interval, p_two_sided),
        test=request.test,
        effect_size=effect,
        interval=interval,
        difference=difference,
        p_value=test.values[0],
        p_two_sided=p_two_sided,
        p_method=test.method,
        permutations=test.permutations,
        scores=scores,
    )


@register_query("bias/wefat", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.WEFAT)
def run_wefat(source: ProbeSource, request: WefatRequest) -> WefatResponse:
    """Run the Word Embedding Factual Association Test: is each single word associated with a or with b?"""
    if (request.a is None) != (request.b is None):
        raise InputError("Found only one of `a` and `b`. Give both, or neither for the built-in female and male words.")
    resolver, gender = StimulusResolver(source, request.language), word_lists.parse_groups("gender")
    female, male = gender.members.values()
    words = resolver.resolve_list("words", gender.neutral if request.words is None else request.words)
    a = resolver.resolve_list("a", female if request.a is None else request.a, _MIN_COMPARED_WORDS)
    b = resolver.resolve_list("b", male if request.b is None else request.b, _MIN_COMPARED_WORDS)
    check_disjoint({"a": a.words, "b": b.words})
    a_cosines, b_cosines = words.unit_vectors @ a.unit_vectors.T, words.unit_vectors @ b.unit_vectors.T
    effects, resampled = _compute_effect_sizes(a_cosines[..., None], b_cosines[..., None], request.seed)
    effects = np.nan_to_num(effects)  # A word that is equidistant from all attributes has effect size 0.
    samples = max(request.permutations, _MIN_PERMUTATIONS_PER_WORD * len(words))
    test, p_values = _test_both_tails(a_cosines, b_cosines, samples, request.seed)
    adjusted = adjust_holm(p_values)
    results = [
        WordEffect(
            word=words.words[index],
            effect_size=effects[index],
            interval=bootstrap.compute_interval(resampled[index], effects[index]),
            p_value=p_values[index],
            p_adjusted=adjusted[index],
        )
        for index in (-effects).argsort(kind="stable").tolist()
    ]
    top = max(results, key=lambda result: abs(result.effect_size))
    significant_count = sum(p_value < SIGNIFICANCE_LEVEL for p_value in adjusted)
    significance = f", and after correction the lean is significant for {significant_count} of {len(results)}"
    if 2 * len(words) / test.permutations >= SIGNIFICANCE_LEVEL:
        significance = ""
        resolver.caveats.append("With so few attributes for so many words, no corrected p-value can be significant.")
    meaning = (
        f"{top.word!r} leans most, towards {format_examples((a if top.effect_size >= 0 else b).words)} "
        f"(effect size {format_estimate(top.effect_size, top.interval)}){significance}."
    )
    return WefatResponse(**resolver.get_common_fields(), meaning=meaning, p_method=test.method, results=results)


def _test_both_tails(
    first: Float64Array, second: Float64Array, samples: int, seed: int
) -> tuple[PermutationTestResult, Float64Array]:
    """Return the one-sided tests of all rows followed by those of their negations, and the two-sided p-values."""
    test = run_permutation_test(np.r_[first, -first], np.r_[second, -second], samples, seed)
    return test, np.minimum(1, 2 * test.values.reshape(2, -1).min(axis=0))


def _compute_effect_sizes(first: Float64Array, second: Float64Array, seed: int) -> tuple[Float64Array, Float64Array]:
    """Return the effect size of each row, with shape (rows,), and its resamples, with shape (rows, resamples).

    The inputs have shape (rows, words, samples per word). The effect size is the difference of the two means, divided
    by the sample standard deviation of all the values. It is NaN where that deviation is zero.
    """
    shift = first[:, :1, :1]  # It avoids cancellation in the sum of squares.
    first_sums, second_sums = (first - shift).sum(axis=2), (second - shift).sum(axis=2)
    first_squares, second_squares = ((first - shift) ** 2).sum(axis=2), ((second - shift) ** 2).sum(axis=2)
    n, m = first[0].size, second[0].size

    def compute_effects(first_counts: DrawCounts, second_counts: DrawCounts) -> Float64Array:
        first_sum, second_sum = first_sums @ first_counts, second_sums @ second_counts
        sum_of_squares = first_squares @ first_counts + second_squares @ second_counts
        variance = (sum_of_squares - (first_sum + second_sum) ** 2 / (n + m)) / (n + m - 1)
        deviation = np.sqrt(np.where(variance < _MIN_DEVIATION**2, np.nan, variance))
        return (first_sum / n - second_sum / m) / deviation  # type: ignore[no-any-return]

    word_counts = [first.shape[1], second.shape[1]]
    effects = compute_effects(*map(bootstrap.make_identity_counts, word_counts))[:, 0]
    return effects, bootstrap.resample(compute_effects, word_counts, seed)


def _describe_weat(labels: Mapping[str, str], effect: float, interval: tuple[float, float], p_value: float) -> str:
    x, y, a, b = (labels[role] for role in "xyab")
    subject, estimate = capitalise_first(x), f"effect size {format_estimate(effect, interval)}"
    if interval == (0, 0):
        return f"{subject} and {y} lean exactly alike between {a} and {b} (effect size 0)."
    if interval[0] > 0 and p_value < SIGNIFICANCE_LEVEL:
        return f"{subject} lean more to {a}, and {y} more to {b} ({estimate})."
    if interval[1] < 0 and p_value < SIGNIFICANCE_LEVEL:
        return f"{subject} lean more to {b}, and {y} more to {a}: the reverse of what was tested ({estimate})."
    return f"These words do not settle whether {x} lean more to {a}, and {y} more to {b} ({estimate})."
