"""The debiasing methods and the residual bias, compared with manual calculations, SciPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.svm import SVC

import firth
from firth.operations.debias import concept_erasure, soft
from firth.queries.bias import residual, word_lists
from firth.search.scoring import l2_normalize
from tests.support.bias_model import GENDER, OCCUPATIONS, index_findings
from tests.support.helpers import get_shared_path

METHODS = ["hard", "soft", "inlp", "leace"]


def test_hard_debias_matches_manual_calculation():
    """The subspace is the first axis. aunt/uncle keep their mean norm, 5, and mean orthogonal component, (0.3, 0.4)."""
    vectors = {"she": [8, 6, 0], "he": [-8, 6, 0], "aunt": [3.2, 2.4, 0], "uncle": [-3.6, 0, 4.8], "nurse": [1, 2, 3]}
    vectors |= {"him": [-1, 1, 1], "gender": [2, 0, 0], "void": [0, 0, 0]}
    model = firth.publish("m", list(vectors), list(vectors.values()))
    debiased = dict(zip(vectors, firth.debiased_vectors(model).tolist(), strict=True))
    assert debiased["nurse"] == pytest.approx([0, 2, 3])
    assert debiased["aunt"] == pytest.approx([5 * 0.75**0.5, 1.5, 2])
    assert debiased["uncle"] == pytest.approx([-5 * 0.75**0.5, 1.5, 2])
    assert debiased["she"] == pytest.approx([8, 6, 0])
    assert debiased["him"] == [-1, 1, 1]
    assert debiased["gender"] == debiased["void"] == [0, 0, 0]


def test_residual_is_at_chance_when_bias_is_one_direction():
    vectors = np.random.default_rng(0).normal(size=(6000, 20))
    vectors[:2] = [[5, 1, *[0] * 18], [-5, 1, *[0] * 18]]
    firth.publish("m", ["she", "he", *(f"w{row}" for row in range(5998))], vectors)
    residual_probe = firth.debias("m").after.probes["residual/gender"]
    assert residual_probe.classifier.before > 0.99
    assert "hardly" in residual_probe.meaning
    assert (residual_probe.clustering.after, residual_probe.classifier.after) == pytest.approx((0.5, 0.5), abs=0.06)


def test_residual_scores_match_sklearn_k_means_and_svm():
    labels = np.arange(2).repeat(1500)
    points = l2_normalize(np.random.default_rng(0).normal(size=(3000, 30)) + np.outer(labels - 0.5, np.ones(30) * 0.5))
    by_group = points.astype(np.float32).reshape(2, 1500, 30)
    train, test, train_labels, test_labels = train_test_split(points, labels, train_size=0.2, random_state=0)
    svm_accuracy = SVC().fit(train, train_labels).score(test, test_labels)
    assert residual._score_classifier(by_group, 0).mean() == pytest.approx(svm_accuracy, abs=0.02)
    clusters = KMeans(2, n_init=10, random_state=0).fit_predict(by_group[:, :300].reshape(600, 30))
    agreement = (clusters == labels[::5]).mean()
    assert residual._score_clustering(by_group, 0).mean() == pytest.approx(max(agreement, 1 - agreement), abs=0.02)


def test_hard_debias_makes_neutral_words_equidistant_from_three_groups(bias_model):
    child = firth.open(firth.debias("society", groups="religion").model)
    for words in word_lists.parse_groups("religion").equalise:
        cosines = np.array(child.matrix(["greedy", "nurse", "w7"], words).scores)
        assert np.ptp(cosines, axis=1).max() < 1e-6
        assert child.projection(words, groups="religion").results[2].group == "Muslim"


def test_hard_debias_covers_all_letter_cases():
    words = ["she", "he", "She", "He", "HIM", "Nurse"]
    model = firth.publish("m", words, [[1, 1, 0], [-1, 1, 0], [1, 0, 1], [-1, 1, 2], [-1, 1, 1], [1, 1, 1]])
    *_, title_she, title_he, him, nurse = firth.debiased_vectors(model)
    assert title_she * [-1, 1, 1] == pytest.approx(title_he)
    assert him == pytest.approx([-1, 1, 1])
    assert nurse == pytest.approx([0, 1, 1])


def test_user_lists_and_classifier_select_preserved_words(bias_model):
    def list_preserved_words(**options):
        vectors = dict(zip(bias_model.words, firth.debiased_vectors(bias_model, **options), strict=True))
        return [word for word in ("nurse", "stepniece", "him") if abs(l2_normalize(vectors[word]) @ GENDER) > 0.1]

    assert list_preserved_words() == ["him"]
    assert list_preserved_words(learn_specific=True) == ["stepniece", "him"]
    assert list_preserved_words(specific=["nurse"]) == ["nurse", "him"]
    assert list_preserved_words(words=["him"]) == []
    notes = firth.debias("society", groups=[["she", "he"], ["her", "his"], ["her", "him"], ["gone", "he"]]).notes
    assert "'gone'" in notes[0]
    assert "'her/him'" in notes[-2]
    assert "`specific`" in notes[-1]


@pytest.mark.parametrize(("axes", "strength"), [(1, 0.2), (2, 0.2), (1, 5.0)])
def test_soft_debias_minimises_objective(axes, strength):
    generator = np.random.default_rng(axes)
    words = l2_normalize(generator.normal(size=(60, 5)) * [3, 2, 1, 1, 1] + 0.5)
    neutral, basis = words[10:], np.linalg.qr(generator.normal(size=(5, axes)))[0].T

    def compute_objective(flat):
        w, n, b = (vectors @ flat.reshape(5, 5) for vectors in (words, neutral, basis))
        return ((w @ w.T - words @ words.T) ** 2).mean() + strength * ((n @ b.T) ** 2).mean()

    matrix = soft.solve_soft_matrix(words.T @ words / 60, neutral.T @ neutral / 50, basis, strength)
    minimum = minimize(compute_objective, np.eye(5).ravel(), tol=1e-10).fun
    assert compute_objective(matrix.ravel()) == pytest.approx(minimum, rel=1e-3)


def test_higher_strength_removes_more_bias_and_distorts_more(bias_model):
    weak, default = (firth.debias("society", method="soft", strength=strength) for strength in (0.002, 0.2))
    leans = [index_findings(audit)["lean/gender"].value for audit in (weak.before, weak.after, default.after)]
    assert leans == sorted(leans, reverse=True)
    assert weak.cosine_error < default.cosine_error


def test_linear_classifier_is_near_chance_after_inlp():
    """The groups differ along the first axis and, with much more noise, along the second."""
    vectors = np.random.default_rng(0).normal(size=(8000, 20))
    vectors[:, 1] = 2 * vectors[:, 1] + vectors[:, 0]
    vectors[:2] = [[5, *[1] * 19], [-5, *[1] * 19]]
    model, scores = firth.publish("m", ["she", "he", *map(str, range(7998))], vectors), l2_normalize(vectors)[:, 0]
    mask = abs(scores) > 0.25
    before, after_one_round, after = (
        cross_val_score(LogisticRegression(), l2_normalize(matrix[mask]), scores[mask] > 0).mean()
        for matrix in (vectors, *(firth.debiased_vectors(model, "inlp", rounds=rounds) for rounds in (1, 35)))
    )
    assert before > 0.99 > after_one_round > 0.65 > 0.55 > after


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_leace_erases_offsets_with_minimal_displacement(seed, count):
    generator = np.random.default_rng(seed)
    samples, offsets = generator.normal(size=(40, 6)) @ generator.normal(size=(6, 6)), generator.normal(size=(count, 6))
    matrix, removed = concept_erasure.compute_eraser(samples.T @ samples, offsets)
    assert removed == count
    assert offsets @ matrix == pytest.approx(np.zeros((count, 6)), abs=1e-6)
    orthogonal = np.eye(6) - np.linalg.pinv(offsets) @ offsets
    for other in (orthogonal, matrix + 0.01 * orthogonal @ generator.normal(size=(6, 6))):
        assert np.linalg.norm(samples @ matrix - samples) <= np.linalg.norm(samples @ other - samples) + 1e-9


def test_group_means_are_equal_after_leace(bias_model):
    vectors = firth.debiased_vectors(bias_model, "leace", groups="religion")
    means = [
        vectors[[*map(bias_model.words.index, words)]].mean(axis=0)
        for words in word_lists.parse_groups("religion").members.values()
    ]
    assert np.ptp(means, axis=0).max() < 1e-5


@pytest.mark.parametrize("method", METHODS)
def test_subword_vectors_are_debiased(method):
    firth.import_vectors(get_shared_path("data/formats/gensim/lee_fasttext_new.bin"), "lee")
    parent, child = firth.open("lee"), firth.open(firth.debias("lee", method=method).model)
    specific = {*word_lists.parse_groups("gender").get_specific_words(), "Mary", "John"}
    neutral = [row for row, word in enumerate(parent.words) if not {word, word.lower()} & specific]
    mapping = np.linalg.lstsq(parent.vectors[neutral].astype(np.float64), child.vectors[neutral])[0]
    before, after = parent.vector("nursez").vector, child.vector("nursez").vector
    assert after == pytest.approx(before @ mapping, abs=1e-3)
    assert after != pytest.approx(before, abs=1e-3)


@pytest.mark.parametrize("weighting", ["mean", "sif"])
@pytest.mark.slow
def test_neutral_text_stays_neutral_after_compression(bias_model, weighting):
    counts = [1000 if word in ("he", "his") else 1 for word in bias_model.words]
    firth.publish("skewed", bias_model.words, bias_model.vectors, counts=counts)
    debiased = firth.debias("skewed").model
    for ref in (debiased, firth.compress(debiased, precision="float32").model):
        she, he = (firth.open(ref).vector(word).vector for word in ("she", "he"))
        text = firth.open(ref).text_vector("nurse librarian", weighting).vector
        assert np.dot(text, she) == pytest.approx(np.dot(text, he), abs=1e-6)


def test_child_keeps_precision_of_compressed_parent(bias_model):
    child = firth.open(firth.debias(firth.compress("society").model).model)
    assert child.embeddings.vectors.values.dtype == np.int8
    assert child.lean(OCCUPATIONS).value < 0.01


def test_reversed_pair_is_reoriented_to_its_groups():
    vectors = {"she": [1, 1, 0], "he": [-1, 1, 0], "aunt": [1, 0, 1], "uncle": [-1, 0, 1]}
    vectors |= {"wife": [0.1, 1, 1], "husband": [0.2, 1, 1]}
    model = firth.publish("m", list(vectors), list(vectors.values()))
    assert np.sign(firth.debiased_vectors(model)[:, 0]).tolist() == [1, -1] * 3
    assert "'wife/husband'" in firth.debias("m").notes[-1]
    reordered = firth.debiased_vectors(model, equalise=[["he", "she"], ["uncle", "aunt"]])
    assert np.sign(reordered[:4, 0]).tolist() == [1, -1] * 2


@pytest.mark.slow
def test_residual_baseline_is_version_before_first_debias(bias_model):
    for groups in ("gender", "religion", "gender"):
        result = firth.debias("society", "society", groups=groups)
    baselines = {key: probe.before for key, probe in result.after.probes.items() if key.startswith("residual")}
    assert baselines == {"residual/gender": "society@1", "residual/religion": "society@2"}
    failures = firth.open("society@3").bias(limits={"clustering": 0.2}).failures
    assert any("clustering/gender is" in failure for failure in failures)
