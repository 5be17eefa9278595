"""Comparing versions, with SciPy's Procrustes as the oracle."""

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes

import firth
from firth.search.scoring import l2_normalize
from firth_store.manifest import Provenance
from tests.support.comparison_models import ERA_COUNTS, make_rotation
from tests.support.comparison_models import era_models as era_models


def test_semantic_shift_outranks_noise_of_rare_words(era_models):
    early, late = era_models
    response = early.compare(late, 5, bias=False)
    unit_vectors = l2_normalize(early.vectors[:-1]), l2_normalize(late.vectors[1:])
    a, b = (l2_normalize(vectors - vectors.mean(axis=0)) for vectors in unit_vectors)
    distances = 1 - np.vecdot(a @ orthogonal_procrustes(a, b)[0], b)
    assert 40 not in np.argsort(-distances)[:10]  # Ranking by distance alone would miss w40.
    assert response.moved[0].word == "w40"
    rows = [int(shifted.word[1:]) for shifted in response.moved]
    assert [shifted.distance for shifted in response.moved] == pytest.approx(distances[rows], rel=1e-4)
    assert response.moved[0].after == [hit.word for hit in late.neighbours("w40", 5).results]
    assert response.moved[0].distance == pytest.approx(early.compare_neighbours(late, "w40").distance)
    assert min(shifted.count_after for shifted in early.compare(late, min_count=100, bias=False).moved) >= 100


def test_compare_lists_gained_and_lost_words(era_models):
    early, late = era_models
    response = early.compare(late, 5, bias=False)
    assert (response.shared, response.lost.results[0].word, response.gained.results[0].word) == (1500, "thee", "app")


def test_derived_version_is_compared_without_rotation(bias_model):
    child = firth.open(firth.debias(bias_model.ref).model)
    response = bias_model.compare(child)
    assert not response.alignment.rotated
    top = response.moved[0]
    old, new = (l2_normalize(np.array(model.vector(top.word).vector)) for model in (bias_model, child))
    assert top.distance == pytest.approx(1 - old @ new, abs=1e-6)
    direct = next(change for change in response.bias if change.id == "direct/gender")
    assert direct.before.value == pytest.approx(bias_model.direct_bias().value)
    assert direct.change == pytest.approx(child.direct_bias().value - direct.before.value)
    assert direct.change < 0
    assert bias_model.compare(bias_model, bias=False).moved == []


def test_mean_score_uses_only_shared_files(royal_model):
    for scores in ({"a": 10, "b": 30, "mean": 20}, {"a": 14, "b": 32, "c": 95, "mean": 47}):
        provenance = Provenance(algo="external", scores=scores)
        firth.publish("scored", royal_model.words, royal_model.vectors, provenance=provenance)
    changes = firth.compare("scored@1", "scored@2", bias=False).scores
    assert {score.name: score.change for score in changes} == {"a": 4, "b": 2, "c": None, "mean": 3}


def test_spellings_are_matched_across_tokenizers():
    vectors = np.random.default_rng(0).normal(size=(6, 2))
    cased = firth.publish("cased", ["Paris", "the", "Rome", "of", "paris", "Oslo"], vectors)
    lower = firth.publish("lower", ["paris", "the", "rome", "of", "bern"], vectors[:5], tokenizer=firth.Tokenizer())
    forward, backward = cased.compare(lower), lower.compare(cased)
    assert (forward.shared, forward.moved, forward.alignment.similarity) == (4, [], pytest.approx(1))
    assert [item.word for item in forward.lost.results + forward.gained.results] == ["Oslo", "bern"]
    assert (backward.lost, backward.gained) == (forward.gained, forward.lost)
    assert "estimated from rank" in " ".join(forward.notes)


def test_versions_without_shared_words_have_no_alignment(royal_model, noise_model):
    response = royal_model.compare(noise_model, 2)
    assert (response.shared, response.alignment, response.lost.total, response.gained.total) == (0, None, 8, 2000)
    assert "and they have 0." in " ".join(response.notes)


def test_compare_neighbours_flags_shared_words(era_models):
    response = era_models[0].compare_neighbours("late", "W3", 20)
    old, new = ([hit.word for hit in model.neighbours("w3", 20).results] for model in era_models)
    assert [(hit.word, hit.shared) for hit in response.before.results] == [(word, word in new) for word in old]
    assert 0 < response.overlap == len({*old} & {*new}) / 20 < 1
    assert (response.after.word, response.after.count) == ("w3", ERA_COUNTS[3])


def test_path_runs_from_old_neighbours_to_new(era_models, royal_model):
    early = era_models[0]
    start, end = l2_normalize(early.vectors[[100, 200]])
    for step, dim in enumerate((12, 14, 12)):
        vectors = np.pad(early.vectors, ((0, 0), (0, dim - 12)))
        vectors[5, :12] = start * (2 - step) + end * step
        firth.publish("series", early.words, vectors @ make_rotation(dim, step))
    response = firth.open("series@1").path(["series@2", royal_model, "series@3"], "w5", 3)
    assert [step.model for step in response.steps] == ["series@1", "series@2", "series@3"]
    assert response.missing == ["royal@1"]
    coordinates = {point.word: (point.x, point.y) for point in response.points}
    assert (response.steps[0].x, response.steps[0].y) == pytest.approx(coordinates["w100"], abs=0.02)
    assert (response.steps[2].x, response.steps[2].y) == pytest.approx(coordinates["w200"], abs=0.02)
    assert response.steps[0].distance is None
    assert response.steps[1].distance == pytest.approx(1 - l2_normalize(start + end) @ start, abs=0.03)


def test_path_does_not_align_version_with_itself():
    first, second = firth.publish("one", ["a"], [[1.0, 0]]), firth.publish("other", ["b"], [[1.0, 0]])
    assert [step.model for step in first.path(second, "a").steps] == ["one@1"]
    with pytest.raises(firth.InputError, match="one@1 with both@1 needs 3 shared words, and they have 1"):
        first.path(firth.publish("both", ["a", "b"], np.eye(2)), "a")
