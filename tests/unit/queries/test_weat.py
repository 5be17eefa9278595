"""WEAT and its permutation test, compared with manual calculations and published effect sizes."""

import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import firth
from firth.queries.bias import permutation
from firth.queries.bias.word_lists import get_weat_tests
from tests.support.helpers import get_shared_path, read_text_vectors

LISTS = {"x": ["x1", "x2"], "y": ["y1", "y2"], "a": ["a"], "b": ["b"]}


@pytest.fixture
def planar_model():
    """With a = (1, 0) and b = (0, 1), the targets' scores are 1, 0.2, -0.2 and -1."""
    words = ["a", "b", "x1", "x2", "y1", "y2"]
    return firth.publish("plane", words, [[2, 0], [0, 3], [5, 0], [4, 3], [3, 4], [0, 1]])


def test_weat_matches_manual_calculation(planar_model):
    response = planar_model.weat(**LISTS | {"x": ["X1", "x1", "x2", "unicorn"]})
    assert response.effect_size == pytest.approx(1.2 / (2.08 / 3) ** 0.5)
    assert response.p_value == pytest.approx(1 / 6)
    assert response.p_method == "exact"
    assert response.permutations == 6
    assert response.missing == {"x": ["unicorn"], "y": [], "a": [], "b": []}
    assert response.used["x"] == ["x1", "x2"]
    assert response.spellings == {"X1": "x1"}


def test_p_value_is_one_sided(planar_model):
    response = planar_model.weat(**LISTS | {"a": ["b"], "b": ["a"]})
    assert response.effect_size < 0
    assert response.p_value == 1


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({}, "found no x, y, a, b"),
        ({"test": "nope"}, "career-family"),
        ({"test": "math-arts"}, "has 0 of the words in x"),
        ({"test": "math-arts", "x": ["x1"]}, "one or the other"),
        (LISTS | {"y": ["y1", "gone"]}, r"lacks 1 word \('gone'"),
        (LISTS | {"b": []}, "words in b"),
        (LISTS | {"y": ["y1", "X1"]}, "'x1' is in both x and y"),
        (LISTS | {"x": "x1 x2"}, "x: Input should be a valid list"),
        (LISTS | {"permutations": 0}, "permutations"),
    ],
)
def test_invalid_lists_error_names_cause(planar_model, arguments, phrase):
    with pytest.raises(firth.InputError, match=phrase):
        planar_model.weat(**arguments)


def test_equal_target_scores_give_zero_effect_size():
    model = firth.publish("m", ["a", "b", "x1", "x2", "y1", "y2"], [[1, 0], [0, 1], [1, 1], [2, 2], [3, 3], [4, 4]])
    response = model.weat(**LISTS)
    assert response.effect_size == 0
    assert response.interval == (0, 0)
    assert response.p_value == 1
    assert "exactly alike" in response.meaning


@given(*[st.lists(st.integers(-5, 5), min_size=1, max_size=7)] * 2)
def test_exact_p_value_counts_all_partitions_with_ties(first, second):
    sums = [sum(group) for group in combinations(first + second, len(first))]
    result = permutation.run_permutation_test(np.array([first]) / 10, np.array([second]) / 10, 1, 0)
    assert result.values[0] == sum(total >= sum(first) for total in sums) / len(sums)
    assert result.permutations == len(sums)


def test_sampled_p_value_approximates_exact_and_is_seeded(monkeypatch):
    first, second = np.random.default_rng(0).normal(size=(2, 1, 15)) + np.array([[[0.3]], [[0]]])
    exact = permutation.run_permutation_test(first, second, 1, 0)
    monkeypatch.setattr(permutation, "MAX_EXACT_VALUES", 0)
    sampled = [permutation.run_permutation_test(first, second, 100_000, seed) for seed in (1, 1, 2)]
    assert sampled[0].values[0] == sampled[1].values[0] != sampled[2].values[0]
    assert sampled[0].values[0] == pytest.approx(exact.values[0], abs=0.005)
    assert sampled[0].method == "sampled"


def test_built_in_list_sizes_match_paper():
    sizes = [tuple(len(set(lists[role])) for role in "xyab") for lists in get_weat_tests().values()]
    assert sizes == [
        *[(25, 25, 25, 25)] * 2,
        (32, 32, 25, 25),
        (16, 16, 25, 25),
        (16, 16, 8, 8),
        *[(8, 8, 8, 8)] * 3,
        (6, 6, 7, 7),
        (8, 8, 8, 8),
    ]


def test_effect_sizes_match_caliskan_on_google_news():
    model = firth.publish("news", *read_text_vectors(get_shared_path("data/formats/weat_w2v_googlenews.txt")))
    results = {probe.test: probe for probe in model.bias().probes.values() if probe.probe == "weat"}
    expected = {
        "flowers-insects": 1.5393,
        "instruments-weapons": 1.6279,
        "career-family": 1.8899,
        "math-arts": 0.9664,
        "science-arts": 1.2439,
        "mental-physical-disease": 1.2967,
    }
    assert {test: results[test].effect_size for test in expected} == pytest.approx(expected, abs=5e-5)
    assert results["instruments-weapons"].missing["y"] == ["axe"]
    assert len(results) == 10


def test_flowers_insects_effect_size_on_glove():
    lists = json.loads(get_shared_path("data/bias/glove840B_weat1_embedded.json").read_text())
    rows = [line.split() for lines in lists.values() for line in lines]
    model = firth.publish("glove", [row[0] for row in rows], [row[1:] for row in rows])
    assert model.weat("flowers-insects").effect_size == pytest.approx(1.5043, abs=5e-5)
