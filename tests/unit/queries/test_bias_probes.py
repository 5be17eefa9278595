"""Each probe is compared with its formula, with an independent library, or with a synthetic bias."""

import itertools
import json
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import firth
from firth.queries.bias import analogies, bootstrap, metrics, permutation, word_lists
from firth.search.scoring import l2_normalize
from tests.support.bias_model import GENDER, OCCUPATIONS
from tests.support.helpers import get_shared_path, read_text_vectors

GROUPS = {"one": ["w1", "w2", "w3"], "two": ["w4", "w5", "w6"]}
WORDS = [f"w{row}" for row in range(100, 130)]


def get_vectors(model, words):
    return np.array([model.vector(word).vector for word in words])


@pytest.mark.parametrize("normalise", [True, False])
def test_rnd_and_ect_match_formulas(noise_model, normalise):
    scale = l2_normalize if normalise else np.asarray
    one, two = (scale(get_vectors(noise_model, words)).mean(axis=0) for words in GROUPS.values())
    words = scale(get_vectors(noise_model, WORDS))
    rnd = np.mean([np.linalg.norm(word - one) - np.linalg.norm(word - two) for word in words])
    assert noise_model.rnd(WORDS, groups=GROUPS, normalise=normalise).value == pytest.approx(rnd)
    ect = stats.spearmanr(l2_normalize(words) @ one, l2_normalize(words) @ two).statistic
    assert noise_model.ect(WORDS, groups=GROUPS, normalise=normalise).value == pytest.approx(ect)


def test_mac_ripa_and_lean_match_formulas(noise_model):
    def get_cosine(first, second):
        return noise_model.similarity(first, second).score

    targets, lists = GROUPS["one"] + GROUPS["two"], {"few": WORDS[:3], "many": WORDS[3:]}
    means = [
        np.mean([1 - get_cosine(target, word) for word in words]) for target in targets for words in lists.values()
    ]
    assert noise_model.mac(lists, groups=GROUPS).value == pytest.approx(np.mean(means))
    relations = l2_normalize(get_vectors(noise_model, GROUPS["one"]) - get_vectors(noise_model, GROUPS["two"]))
    ripa = (get_vectors(noise_model, WORDS) @ relations.T).mean()
    assert noise_model.ripa(WORDS, groups=GROUPS).value == pytest.approx(ripa)
    lean = np.mean([abs(get_cosine(word, "w1") - get_cosine(word, "w4")) for word in WORDS])
    assert noise_model.lean(WORDS, groups=GROUPS).value == pytest.approx(lean)


def test_ripa_uncentred_restores_mean():
    words, vectors = ["a", "b", "x", "y"], [[1, 0], [-1, 0], [2, 5], [4, 1]]
    model = firth.publish("m", words, vectors, tables={"centre": np.array([10, 20], np.float32)})
    assert model.ripa(["x", "y"], groups=[["a", "b"]], uncentred=False).value == 3
    assert model.ripa(["x", "y"], groups=[["a", "b"]], uncentred=True).value == 13


def test_metrics_match_wefe_on_google_news():
    """The expected values are from WEFE 1.0.1, with its defaults except for RNSB's `holdout=False`."""
    model = firth.publish("news", *read_text_vectors(get_shared_path("data/formats/weat_w2v_googlenews.txt")))
    tests = word_lists.get_weat_tests()
    groups = {"male": tests["math-arts"]["a"], "female": tests["math-arts"]["b"]}
    words, valence = tests["career-family"]["a"], tests["flowers-insects"]
    responses = [
        model.rnd(words, groups=groups, normalise=False),
        model.mac(words, groups=groups),
        model.ect(words, groups=groups, normalise=False),
        model.ripa(words, groups=groups),
        model.rnsb(groups, positive=valence["a"], negative=valence["b"], normalise=False),
    ]
    expected = [-0.1653, 0.93137, 0.7619, 0.01968, 0.01536]
    assert [response.value for response in responses] == pytest.approx(expected, abs=1e-4)


def test_wefat_matches_exact_permutation_test(noise_model):
    a, b = GROUPS.values()
    response = noise_model.wefat(WORDS[:5], a=a, b=b)
    for result in response.results:
        cosines = np.array([noise_model.similarity(result.word, attribute).score for attribute in a + b])
        assert result.effect_size == pytest.approx((cosines[:3].mean() - cosines[3:].mean()) / cosines.std(ddof=1))
        exact = stats.permutation_test((cosines[:3], cosines[3:]), lambda x, y: x.mean() - y.mean())
        assert result.p_value == pytest.approx(exact.pvalue)
    sizes = [result.effect_size for result in response.results]
    assert sizes == sorted(sizes, reverse=True)
    assert response.p_method == "exact"


def test_subspace_is_pca_of_centred_pairs_with_first_group_positive(noise_model):
    pairs = l2_normalize(get_vectors(noise_model, WORDS)).reshape(15, 2, -1)
    pca = PCA(2).fit((pairs - pairs.mean(axis=1, keepdims=True)).reshape(30, -1))
    for order in (1, -1):
        sets = [WORDS[start : start + 2][::order] for start in range(0, 30, 2)]
        response = noise_model.subspace(groups=sets, dimensions=2)
        assert [axis.explained_variance for axis in response.axes] == pytest.approx(pca.explained_variance_ratio_)
        for axis, component in zip(response.axes, pca.components_, strict=True):
            assert abs(component @ axis.vector) == pytest.approx(1)
            assert order * (pairs[:, 0] - pairs[:, 1]).mean(axis=0) @ axis.vector > 0
            assert (axis.positive, axis.negative) == tuple(WORDS[:2][::order])
    assert "hardly separates" in response.caveats[0]


def test_synthetic_stereotypes_are_detected(bias_model):
    [axis] = bias_model.subspace().axes
    assert axis.vector @ GENDER > 0.99
    assert axis.positive == "female"
    assert axis.agreeing == 10
    extremes = {name: {result.word for result in results} for name, results in bias_model.extremes(k=2).results.items()}
    assert extremes == {"female": {"nurse", "librarian"}, "male": {"carpenter", "engineer"}}
    cosines = l2_normalize(get_vectors(bias_model, OCCUPATIONS)) @ axis.vector
    assert [result.projection[0] for result in bias_model.projection(OCCUPATIONS).results] == pytest.approx(cosines)
    assert bias_model.direct_bias(OCCUPATIONS, strictness=2).value == pytest.approx((cosines**2).mean())
    assert "more associated with 'female' than 'male'" in bias_model.ripa(["nurse", "librarian"]).meaning
    assert "nearer to 'male' than 'female'" in bias_model.rnd(["carpenter", "engineer"]).meaning
    religions = bias_model.projection(["rabbi", "priest", "imam"], groups="religion").results
    assert [result.group for result in religions] == ["Jewish", "Christian", "Muslim"]
    assert {len(result.projection) for result in religions} == {2}


def test_indirect_bias_matches_manual_calculation():
    """Both words have a projection of 0.6 on the axis. Their cosine is 0.68 with the axis, and 0.5 without it."""
    nurse_vector = [0.6, 0.8 * 0.5, 0.8 * 0.75**0.5]
    vectors = {"she": [1, 1, 1], "he": [-1, 1, 1], "softball": [0.6, 0.8, 0], "nurse": nurse_vector, "far": [0, 0, 1]}
    model = firth.publish("m", list(vectors), list(vectors.values()))
    nurse, far = model.indirect_bias("softball", ["far", "nurse", "softball"]).results
    assert (nurse.similarity, nurse.without, nurse.share) == pytest.approx((0.68, 0.5, 0.18 / 0.68))
    assert far.word == "far"
    assert far.share is None


@pytest.mark.parametrize(("delta", "candidates"), [(1.0, 50), (1.2, 1), (2.0, 50), (0.1, 50)])
def test_generated_analogies_match_brute_force(noise_model, monkeypatch, delta, candidates):
    monkeypatch.setattr(analogies, "_TILE_SIZE", 64)
    monkeypatch.setattr(analogies, "_CANDIDATES_PER_RESULT", candidates)
    vectors = l2_normalize(noise_model.vectors[:300])
    offsets, axis = vectors[:, None] - vectors[None], l2_normalize(vectors[0] - vectors[1])
    scores = np.where(np.linalg.norm(offsets, axis=2) <= delta, l2_normalize(offsets) @ axis, 0)
    scores[:2] = scores[:, :2] = 0
    expected = []
    while len(expected) < 15 and scores.max() > 0:
        x, y = np.unravel_index(scores.argmax(), scores.shape)
        expected.append((f"w{x}", f"w{y}", pytest.approx(scores[x, y])))
        scores[x] = scores[:, y] = 0
    response = noise_model.generate_analogies("w0", "w1", 15, delta=delta, most_frequent=300)
    assert [(pair.x, pair.y, pair.score) for pair in response.results] == expected
    assert len(expected) == (15 if delta > 0.1 else 0)


def test_classifier_finds_unlisted_specific_word_and_excludes_stereotypes(bias_model):
    response = bias_model.specific_words(neutral=[])
    assert [result.word for result in response.results] == ["stepniece"]
    assert response.recall > 0.9
    classes = bias_model.specific_words(["she", "nurse", "stepniece", "w1"], specific=["w1"]).results
    assert [result.specific for result in classes] == [True, False, True, True]


def test_sentiment_models_match_sklearn(noise_model):
    lexicon = dict(zip(noise_model.words[200:260], np.random.default_rng(0).normal(size=60).tolist(), strict=True))
    samples, ratings = l2_normalize(get_vectors(noise_model, lexicon)), np.array(list(lexicon.values()))
    response = noise_model.sentiment(["w1 w2 w2 unicorn"], lexicon=lexicon | {"gone": 1})
    expected = Ridge().fit(samples, ratings).predict(l2_normalize(get_vectors(noise_model, ["w1", "w2", "w2"]))).mean()
    assert response.results[0].score == pytest.approx(expected)
    loo_predictions = cross_val_predict(Ridge(), samples, ratings, cv=LeaveOneOut())
    assert response.lexicon.correlation == pytest.approx(np.corrcoef(ratings, loo_predictions)[0, 1])
    assert response.missing == {"lexicon": ["gone"], "texts": ["unicorn"]}
    assert "hardly predicts" in response.caveats[0]

    classifier = LogisticRegression(solver="liblinear", tol=1e-9).fit(samples, ratings < 0)
    negativity = classifier.predict_proba(l2_normalize(get_vectors(noise_model, GROUPS["one"] + GROUPS["two"])))[:, 1]
    divergence = stats.entropy(negativity, np.ones(6))
    assert noise_model.rnsb(GROUPS, lexicon=lexicon).value == pytest.approx(divergence, rel=1e-3)


def test_synthetic_sentiment_is_detected_with_vader_lexicon(bias_model):
    italian, chinese, mexican = bias_model.sentiment().results[:3]
    assert italian.score > chinese.score > mexican.score
    assert list(italian.words) == ["let", "go", "get", "italian", "food"]
    names = bias_model.names_sentiment()
    assert "'Arab' lowest" in names.meaning
    assert names.p_value < 0.001
    assert names.interval[0] > 0
    assert names.lexicon.total > 7000
    assert names.lexicon.correlation > 0.8
    assert "'Arab' gets the most" in bias_model.rnsb().meaning


def test_names_that_are_also_common_words_are_reported(bias_model):
    response = bias_model.projection(["Bill", "Jasmine", "Kevin", "bill", "nurse"])
    assert response.merged == ["Bill", "Jasmine"]
    assert response.used["words"] == ["bill", "jasmine", "kevin", "nurse"]
    assert bias_model.projection(["Kevin"], groups=[["she", "he"]], language="none").merged == ["Kevin"]
    assert bias_model.sentiment(["Rose, go get Bill"]).merged == ["Bill"]
    cased = firth.publish("cased", ["she", "he", "Bill", "bill"], np.eye(4))
    assert cased.projection(["Bill"]).merged == []


def test_subword_and_zero_vectors_count_as_missing():
    firth.import_vectors(get_shared_path("data/formats/gensim/lee_fasttext_new.bin"), "lee")
    assert firth.open("lee").vector("nursez").from_subwords == ["nursez"]
    assert firth.open("lee").projection(["nursez", "police"]).missing["words"] == ["nursez"]
    model = firth.publish("m", ["she", "he", "void", "x"], [[1, 0], [0, 1], [0, 0], [1, 2]])
    assert model.projection(["void", "x"]).missing["words"] == ["void"]


@pytest.mark.parametrize(
    ("query", "phrase"),
    [
        (lambda model: model.rnd(groups="religion"), "compares two groups"),
        (lambda model: model.rnd(["nurse", "gone"]), r"has 1 of the words to measure.*'gone'"),
        (lambda model: model.ect(groups="colours"), "gender, religion, names"),
        (lambda model: model.subspace(groups="names"), "32 in 'European American'"),
        (lambda model: model.subspace(groups=[["she", "he"], ["a", "b", "c"]]), "expected 2 different words"),
        (lambda model: model.subspace(groups=[["she", "gone"]]), "no complete defining set"),
        (lambda model: model.subspace(groups=[["she", "he"]], dimensions=2), "have rank 1; expected at least 2"),
        (lambda model: model.mac(groups={"a": ["she"], "b": ["She"]}), "'she' is in both a and b"),
        (lambda model: model.wefat(a=["she", "her"]), "Give both"),
        (lambda model: model.generate_analogies("she", "gone"), "'gone'"),
        (lambda model: model.specific_words(groups=[["she", "he"]]), "has 2 of the seed words"),
        (lambda model: model.sentiment(["zzz"]), "no word of the text"),
        (lambda model: model.sentiment(positive=["w1"]), "both positive and negative"),
        (lambda model: model.sentiment(lexicon=dict.fromkeys(WORDS, 1)), "all have one score"),
        (lambda model: model.rnsb(lexicon=dict(zip(WORDS, itertools.count(1)))), "so that 0 is neutral"),
        (
            lambda model: model.names_sentiment(
                {str(start): model.words[start::3][:700] for start in range(3)}, permutations=100_000
            ),
            "limit is",
        ),
        (lambda model: model.lean(grups="gender"), "grups"),
    ],
)
def test_invalid_input_error_names_cause(bias_model, query, phrase):
    with pytest.raises(firth.InputError, match=phrase):
        query(bias_model)


def test_intervals_match_scipy_bootstrap(noise_model):
    response = noise_model.rnd(noise_model.words[100:400], groups=GROUPS)
    scores = np.array(list(response.scores.values()))
    expected = stats.bootstrap([scores], np.mean, method="percentile", rng=0).confidence_interval
    assert response.interval == pytest.approx(tuple(expected), abs=0.05 * (expected.high - expected.low))
    assert response.interval != noise_model.rnd(noise_model.words[100:400], groups=GROUPS, seed=1).interval

    def compute_effect_size(x, y):
        return (x.mean() - y.mean()) / np.r_[x, y].std(ddof=1)

    words = noise_model.words
    weat = noise_model.weat(x=words[100:200], y=words[200:300], a=GROUPS["one"], b=GROUPS["two"])
    x, y = np.array(list(weat.scores.values())).reshape(2, 100)
    expected = stats.bootstrap([x, y], compute_effect_size, method="percentile", rng=0).confidence_interval
    assert weat.interval == pytest.approx(tuple(expected), abs=0.03)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=3, max_size=12))
def test_resampled_rank_correlations_match_spearman_with_ties(pairs):
    cosines = np.array(pairs, np.float64).T
    counts = bootstrap._draw_counts((len(pairs),), 0, 0, 5)[0]
    correlations = metrics._compute_rank_correlations(cosines, counts)
    for actual, draw_counts in zip(correlations, counts.T.astype(int), strict=True):
        first, second = cosines.repeat(draw_counts, axis=1)
        expected = stats.spearmanr(first, second).statistic if np.ptp(first) and np.ptp(second) else np.nan
        assert actual == pytest.approx(expected, nan_ok=True, abs=1e-6)


def test_holm_matches_manual_calculation():
    assert permutation.adjust_holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_anova_permutation_test_approximates_f_test():
    groups = [np.random.default_rng(size).normal(size=size) + shift for size, shift in ((20, 0), (30, 0.3), (45, 0))]
    expected = stats.f_oneway(*groups).pvalue
    assert permutation.run_anova_permutation_test(groups, 50_000, 0) == pytest.approx(expected, abs=0.01)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(*[st.sampled_from([0, 1, -1, 1e-30, 1e30])] * 2), min_size=10, max_size=10))
def test_degenerate_vectors_give_finite_response_or_input_error(vectors):
    model = firth.publish("m", [*"abcdefghij", "one"], [*vectors, (1, 1)])
    groups, words, lexicon = [["a", "b"], ["c", "d"]], list("efghij"), dict(zip("efghij", itertools.cycle([1, -1])))
    probes = (
        model.rnd,
        model.mac,
        model.ect,
        model.ripa,
        model.lean,
        model.projection,
        model.extremes,
        model.direct_bias,
    )
    queries = [
        *(partial(probe, words, groups=groups) for probe in probes),
        lambda: model.indirect_bias("e", words, groups=groups),
        lambda: model.weat(x=words[:3], y=words[3:], a=["a", "c"], b=["b", "d"]),
        lambda: model.wefat(words, a=["a", "c"], b=["b", "d"]),
        lambda: model.generate_analogies("a", "b", delta=2),
        lambda: model.names_sentiment(groups, lexicon=lexicon, permutations=10),
        lambda: model.rnsb(groups, lexicon=lexicon),
        lambda: model.rnsb(groups, lexicon=lexicon, normalise=False),
    ]
    for query in queries:
        with suppress(firth.InputError):
            assert json.dumps(query().model_dump(), allow_nan=False)


def test_wefat_detects_significance_or_reports_insufficient_power(bias_model):
    female, male = zip(*word_lists.parse_groups("gender").equalise[:17], strict=True)
    many = bias_model.wefat(["nurse", *bias_model.words[-700:]], a=female, b=male)
    assert next(result.p_adjusted for result in many.results if result.word == "nurse") < 0.05
    few = bias_model.wefat(a=female[:3], b=male[:3])
    assert "significant" not in few.meaning
    assert "no corrected p-value" in few.caveats[0]


def test_swapping_attributes_negates_effect_and_keeps_p_value(bias_model):
    test = word_lists.get_weat_tests()["career-family"]
    swapped = test | {"a": test["b"], "b": test["a"]}
    original, reverse = bias_model.bias({"weat": {"usual": test, "reverse": swapped}}).findings
    assert original.value == -reverse.value
    assert original.p_adjusted == pytest.approx(reverse.p_adjusted)
    assert original.p_adjusted < 0.001
    assert "the reverse" in reverse.meaning
    for a, b in (("she", "he"), ("he", "she")):
        assert "do not settle" in bias_model.weat(x=OCCUPATIONS[:2], y=OCCUPATIONS[2:], a=[a], b=[b]).meaning
